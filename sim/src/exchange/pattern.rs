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
    // For each pair of chips: the bytes, and the room that their packets take on a link.
    let mut between_chips: BTreeMap<(usize, usize), (u64, u64)> = BTreeMap::new();
    let mut latency = 0;
    // Each with how many routes it stands for.
    let mut merged: Vec<(Route, usize)> = Vec::new();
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
        if let Some((last, count)) = merged.last_mut()
            && route.holders > WIDE
            && same_chip(last)
            && widen(last, route)
        {
            *count += 1;
        } else {
            merged.push((route.clone(), 1));
        }
    }
    for (route, count) in &merged {
        let (bytes, repeats) =
            held.entry((!route.outbound, route.variable)).or_insert_with(|| (vec![0; tiles], 1));
        *repeats = route.repeats.max(*repeats);
        traffic.layout(route).for_each_holder(&route.positions, |stretch, _, part| {
            let size = route.wire_bytes(part.len(), route.splits_words);
            bytes[stretch.tile] += size;
            if target.chips > 1 {
                let (from, to) = route.ends(stretch.tile);
                let messages = part.len().div_ceil(route.run).min(*count) as u64;
                let pair = between_chips.entry((from / target.tiles, to / target.tiles)).or_default();
                *pair = (pair.0 + size, pair.1 + size.max(messages * target.link_packet_bytes));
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

    // A port is slower for the share of its bytes that leaves or enters the chip, taken as its chip's share.
    let mut totals = vec![[(0, 0); 2]; target.chips];
    for (&(from, to), &(bytes, _)) in &between_chips {
        for (chip, direction) in [(to, 0), (from, 1)] {
            let (all, off_chip) = &mut totals[chip][direction];
            (*all, *off_chip) = (*all + bytes, *off_chip + if from == to { 0 } else { bytes });
        }
    }
    let cycles = |tile: usize, direction: usize| {
        let (bytes, (all, off_chip)) =
            ([&heard, &sent][direction][tile], totals[tile / target.tiles][direction]);
        let on_chip = |bytes: u64| bytes.div_ceil(target.exchange_bytes_per_cycle);
        match (u128::from(bytes) * u128::from(off_chip)).checked_div(all.into()) {
            Some(far) => {
                on_chip(bytes - far as u64) + on_chip(far as u64).max(links::tile_cycles(target, far as u64))
            }
            None => on_chip(bytes),
        }
    };
    between_chips.retain(|(from, to), _| from != to);
    let mut loads = Loads::default();
    between_chips
        .iter()
        .for_each(|(&(from, to), &(_, room))| loads.add(target, from, [to].into_iter(), room));
    let slowest_sender = (0..tiles).map(|tile| cycles(tile, 1)).max().unwrap_or(0);
    let mut off_chip = vec![None; target.chips];
    for &(from, to) in between_chips.keys() {
        off_chip[to] =
            off_chip[to].max(Some((loads.drained(target, from, to), links::latency(target, from, to))));
    }
    let end = |tile: usize| {
        if heard[tile] == 0 {
            return cycles(tile, 1);
        }
        let streamed = cycles(tile, 0).max(slowest_sender);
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
