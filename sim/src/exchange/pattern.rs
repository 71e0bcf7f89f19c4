//! Prices a dense many-to-many exchange whole, with no list of its pairs.
//!
//! Many small messages can always be packed so that the busiest port never waits, so such an exchange
//! takes that port's bytes plus the receiver's own latency, and no less than its slowest message alone.

use std::collections::BTreeMap;

use super::links::{self, Loads};
use super::on_tile::Copies;
use super::position::Place;
use super::{Phase, Route, Traffic};
use crate::tensor::block::{Block, Dim};
use crate::worker::memory::WORD;

/// A route that touches more tiles than this is merged with its neighbours before its holders are counted.
const WIDE: usize = 8;

pub(super) fn price(traffic: &Traffic, copies: &mut Copies) -> Phase {
    let target = traffic.graph.target();
    let tiles = target.total_tiles();
    // Bytes at the tile that each route names, and at the holders of each variable.
    let mut named = [vec![0; tiles], vec![0; tiles]];
    let mut held: BTreeMap<(bool, usize), (Vec<u64>, usize)> = BTreeMap::new();
    let mut between_chips: BTreeMap<(usize, usize), u64> = BTreeMap::new();
    let mut latency = 0;
    let mut merged: Vec<Route> = Vec::new();
    for route in &traffic.routes {
        let layout = traffic.layout(route);
        if route.holders == 1 && layout.stretch(route.positions.offset).tile == route.tile {
            route.copy_on_tile(copies, route.tile, route.positions.len());
            continue;
        }
        named[usize::from(route.outbound)][route.tile] +=
            route.wire_bytes(route.positions.len(), route.splits_words);
        if route.splits_words {
            route.copy_on_tile(copies, route.tile, route.positions.len());
        }
        for position in [route.positions.offset, route.positions.last()] {
            let (from, to) = route.ends(layout.stretch(position).tile);
            let (from, to) = (Place::of(target, from), Place::of(target, to));
            latency = latency.max(from.lead(to, target).max(0) as u64 + to.arrival(target));
        }
        let same_chip = |other: &Route| other.tile / target.tiles == route.tile / target.tiles;
        if route.holders <= WIDE
            || !merged.last_mut().is_some_and(|last| same_chip(last) && widen(last, route))
        {
            merged.push(route.clone());
        }
    }
    for route in &merged {
        let (bytes, repeats) =
            held.entry((!route.outbound, route.variable)).or_insert_with(|| (vec![0; tiles], 1));
        *repeats = route.repeats.max(*repeats);
        traffic.layout(route).for_each_holder(&route.positions, |stretch, _, part| {
            let size = route.wire_bytes(part.len(), route.splits_words);
            bytes[stretch.tile] += size;
            if target.chips > 1 {
                let (from, to) = route.ends(stretch.tile);
                *between_chips.entry((from / target.tiles, to / target.tiles)).or_default() +=
                    size.max(target.link_packet_bytes);
            }
        });
    }
    let [mut heard, mut sent] = named;
    for ((sends, variable), (bytes, repeats)) in held {
        let size = traffic.graph.variables[variable].dtype.bytes().max(WORD);
        for &(tile, elements) in &traffic.graph.layout(variable).expect("routed variables are mapped").held {
            // Multicast is free, so no word is sent more often than one tile needs it.
            let once = (elements * size * repeats) as u64;
            if sends { sent[tile] += bytes[tile].min(once) } else { heard[tile] += bytes[tile] }
        }
    }

    between_chips.retain(|(from, to), _| from != to);
    let mut loads = Loads::default();
    between_chips.iter().for_each(|(&(from, to), &bytes)| loads.add(target, from, [to].into_iter(), bytes));
    let cycles = |bytes: u64| bytes.div_ceil(target.exchange_bytes_per_cycle);
    let slowest_sender = cycles(sent.iter().copied().max().unwrap_or(0));
    let mut off_chip = vec![None; target.chips];
    for &(from, to) in between_chips.keys() {
        off_chip[to] =
            off_chip[to].max(Some((loads.drained(target, from, to), links::latency(target, from, to))));
    }
    let end = |tile: usize| {
        if heard[tile] == 0 {
            return cycles(sent[tile]);
        }
        let streamed = cycles(heard[tile]).max(slowest_sender);
        let (drained, hops) = off_chip[tile / target.tiles].unwrap_or_default();
        (streamed.max(drained) + hops + Place::of(target, tile).arrival(target)).max(latency)
    };
    let active = || (0..tiles).filter(|&tile| heard[tile] + sent[tile] > 0);
    // Each tile's part of a regular pattern is a loop, not an instruction for each message.
    Phase {
        tile_cycles: active().map(|tile| (tile, end(tile))).collect(),
        messages: active().map(|tile| (tile, WIDE as u64)).collect(),
        bytes: heard.iter().sum(),
        crosses_chips: !between_chips.is_empty(),
    }
}

/// Extends each run of `route` by the run of `next` that follows it, if every one has such a run.
fn widen(route: &mut Route, next: &Route) -> bool {
    let outer = |block: &Block| block.dims.len() - usize::from(block.run_len() > 1);
    let (ours, theirs) = (&route.positions, &next.positions);
    let alike = |route: &Route| {
        (route.variable, route.outbound, route.repeats, route.splits_words.then_some(route.run))
    };
    if alike(route) != alike(next)
        || ours.offset + ours.run_len() != theirs.offset
        || ours.dims[..outer(ours)] != theirs.dims[..outer(theirs)]
    {
        return false;
    }
    let run = Dim { len: ours.run_len() + theirs.run_len(), stride: 1 };
    let wider = Block::new(ours.offset, ours.dims[..outer(ours)].iter().copied().chain([run]));
    wider.ascends() && {
        route.positions = wider;
        true
    }
}
