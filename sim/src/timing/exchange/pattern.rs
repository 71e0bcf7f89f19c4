//! Prices a dense many-to-many exchange whole, with no list of its pairs.
//!
//! Many small messages can always be packed so that the busiest port never waits, so such an exchange
//! takes that port's bytes plus the receiver's own latency, and no less than its slowest message alone.

use std::collections::BTreeMap;

use super::links::{self, Loads};
use super::on_tile::Copies;
use super::{Alike, Fabric, Held, Phase, Route, columns};
use crate::dtype::WORD;
use crate::tensor::block::{Block, Dim};
use crate::{Ports, Target};

/// A route that touches more tiles than this is merged with its neighbours before its holders are counted.
const WIDE: usize = 8;
/// Routes that can merge with no more neighbours wait to be counted together, up to this many.
const MOST_WAITING: usize = 1 << 14;

/// What the tiles that hold one variable send of it, or else what they hear.
struct Holders<'g> {
    held: Held<'g>,
    /// At each tile, counting each listener.
    bytes: Vec<u64>,
    /// The most times that one tile needs an element.
    repeats: usize,
    /// For each pair of chips: the bytes, and the room that their packets take on a link.
    between_chips: Vec<(u64, u64)>,
}

/// Running totals of the routes so far. It takes host memory for each tile, not for each route.
pub(super) struct Pattern<'g> {
    fabric: &'g Fabric,
    /// Bytes at the tile that each route names, and at the holders of each variable.
    named: [Vec<u64>; 2],
    held: BTreeMap<(bool, usize), Holders<'g>>,
    /// The messages at each tile. Each is a change of source or of pointer, which its code must spell out.
    messages: Vec<u64>,
    latency: u64,
    /// The route that the next may merge with, and how many it stands for.
    open: Option<(Route<'g>, usize)>,
    waiting: Vec<(Route<'g>, usize)>,
}

impl<'g> Pattern<'g> {
    pub(super) fn new(fabric: &'g Fabric) -> Self {
        let named = [(); 2].map(|()| vec![0; fabric.target().total_tiles()]);
        let (held, latency, open, waiting) = Default::default();
        Self { fabric, messages: named[0].clone(), named, held, latency, open, waiting }
    }

    pub(super) fn add(&mut self, mut route: Route<'g>, alike: Alike, copies: &mut Copies) {
        let (target, places, layout) = (self.fabric.target(), self.fabric.places(), route.held.layout);
        let (len, Alike { times, leads, stride }) = (route.positions.len(), alike);
        if route.holders == 1 && layout.stretch(route.positions.offset).tile == route.tile {
            return route.copy_on_tile(copies, route.tile, len, times);
        }
        self.named[usize::from(route.outbound)][route.tile] +=
            times as u64 * route.wire_bytes(len, route.splits_words);
        self.messages[route.tile] += (times * route.holders * route.repeats) as u64;
        if route.splits_words {
            route.copy_on_tile(copies, route.tile, len, times);
        }
        for position in [route.positions.offset, route.positions.last()] {
            let (from, to) = route.ends(layout.stretch(position).tile);
            let (from, to) = (places[from], places[to]);
            self.latency = self.latency.max(from.lead(to, target).max(0) as u64 + to.arrival(target));
        }
        if leads != Some(1) {
            // Routes that lie side by side are counted as one wider route, by the first of them.
            if route.holders <= WIDE || stride != route.positions.run_len() {
                self.close();
                return self.count_holders(&route, 1, times);
            }
            let Some(count) = leads else { return };
            route.positions = widened(&route.positions, count * stride);
        }
        let count = leads.unwrap_or(1);
        if let Some((open, merged)) = &mut self.open
            && route.holders > WIDE
            && widen(target, open, &route)
        {
            *merged += count;
        } else {
            self.close();
            self.open = Some((route, count));
        }
    }

    fn close(&mut self) {
        match self.open.take() {
            Some((route, count)) if route.holders > WIDE && as_columns(&route.positions).is_some() => {
                self.waiting.push((route, count));
                if self.waiting.len() == MOST_WAITING {
                    self.count_waiting();
                }
            }
            Some((route, count)) => self.count_holders(&route, count, 1),
            None => {}
        }
    }

    /// Counts the holders of a route that stands for `count`, so many `times`.
    fn count_holders(&mut self, route: &Route<'g>, count: usize, times: usize) {
        let (layout, mut tally) = (route.held.layout, self.tally(route));
        layout.for_each_holder(&route.positions, |stretch, _, part| {
            tally(stretch.tile, part.len(), part.len().div_ceil(route.run).min(count), times)
        });
    }

    fn count_waiting(&mut self) {
        let (target, mut waiting) = (self.fabric.target(), std::mem::take(&mut self.waiting));
        let key = |(route, count): &(Route, usize)| {
            (as_columns(&route.positions), kind(target, route), (*count > 1).then_some((*count, route.run)))
        };
        waiting.sort_unstable_by_key(key);
        for routes in waiting.chunk_by(|a, b| key(a) == key(b)) {
            let ((first, count), (pitch, width)) = (&routes[0], key(&routes[0]).0.expect("only those wait"));
            let tiles = first.held.layout.held.nonzero().map(|(tiles, _)| tiles.len()).sum::<usize>();
            if routes.iter().map(|(route, _)| route.holders).sum::<usize>() < 4 * width * tiles {
                routes.iter().for_each(|(route, _)| self.count_holders(route, *count, 1));
                continue;
            }
            let (parts, mut tally) = (routes.iter().map(|(route, _)| &route.positions), self.tally(first));
            columns::for_each_share(first.held.layout, (pitch, width), parts, |tile, elements, times| {
                tally(tile, elements, elements.div_ceil(first.run).min(*count), times)
            });
        }
    }

    /// Counts, for routes of this one's kind, that a tile holds some elements in some messages, so many times.
    fn tally(&mut self, route: &Route<'g>) -> impl FnMut(usize, usize, usize, usize) {
        let (target, places, all_messages) = (self.fabric.target(), self.fabric.places(), &mut self.messages);
        let Holders { bytes, repeats, between_chips, .. } =
            self.held.entry((!route.outbound, route.held.variable)).or_insert_with(|| Holders {
                held: route.held,
                bytes: vec![0; target.total_tiles()],
                repeats: 1,
                between_chips: vec![(0, 0); target.chips.pow(2)],
            });
        *repeats = route.repeats.max(*repeats);
        move |tile, elements, messages, times| {
            let (size, times) = (route.wire_bytes(elements, route.splits_words), times as u64);
            bytes[tile] += times * size;
            all_messages[tile] += times * messages as u64;
            if target.chips > 1 {
                let (from, to) = route.ends(tile);
                let pair = &mut between_chips[places[from].chip * target.chips + places[to].chip];
                let room = size.max(messages as u64 * target.link_packet_bytes);
                *pair = (pair.0 + times * size, pair.1 + times * room);
            }
        }
    }

    pub(super) fn price(mut self) -> Phase {
        self.close();
        self.count_waiting();
        let Self { fabric, named: [mut heard, mut sent], held, messages, latency, .. } = self;
        let (target, tiles) = (fabric.target(), fabric.target().total_tiles());
        let mut between_chips = BTreeMap::<_, (u64, u64)>::new();
        for ((sends, _), Holders { held: Held { layout, size, .. }, bytes, repeats, between_chips: pairs }) in
            held
        {
            // Multicast is free, so no word is sent, or crosses to a chip, more often than one tile needs it.
            let mut distinct = vec![if sends { 0 } else { u64::MAX }; target.chips];
            for (tile, elements) in layout.held.iter().enumerate() {
                if sends {
                    let once = bytes[tile].min(elements * (size.max(WORD) * repeats) as u64);
                    sent[tile] += once;
                    distinct[fabric.places()[tile].chip] += once;
                } else {
                    heard[tile] += bytes[tile];
                }
            }
            for (pair, (bytes, room)) in pairs.into_iter().enumerate().filter(|&(_, (bytes, _))| bytes > 0) {
                let (from, to) = (pair / target.chips, pair % target.chips);
                // At worst, each word that crosses fills a packet of its own.
                let most_padding = (distinct[from] / WORD as u64).saturating_mul(target.link_packet_bytes);
                let crossing = bytes.min(distinct[from]) + (room - bytes).min(most_padding);
                let load = between_chips.entry((from, to)).or_default();
                *load = (load.0 + bytes, load.1 + crossing);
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
                    on_chip(bytes - far as u64)
                        + on_chip(far as u64).max(links::tile_cycles(target, far as u64))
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
            (streamed.max(drained) + hops + fabric.places()[tile].arrival(target)).max(latency)
        };
        let active = || (0..tiles).filter(|&tile| heard[tile] + sent[tile] > 0);
        // A word that is multicast is sent once, however many listen.
        let most = |tile: usize| (heard[tile] + sent[tile]) / WORD as u64;
        Phase {
            tile_cycles: active().map(|tile| (tile, end(tile))).collect(),
            messages: active().map(|tile| (tile, messages[tile].min(most(tile)))).collect(),
            bytes: heard.iter().sum(),
            ports: Ports::busiest(sent.iter().zip(&heard).map(|(&sent, &heard)| [sent, heard])),
            crosses_chips: !between_chips.is_empty(),
            ..Phase::default()
        }
    }
}

/// Routes of one kind cost the same for the same elements of a holder.
fn kind(target: &Target, route: &Route) -> impl Ord + use<> {
    let chip = route.tile / target.tiles;
    (chip, route.held.variable, route.outbound, route.repeats, route.splits_words.then_some(route.run))
}

/// The pitch and the width of `block`, if it is neighbouring columns of a matrix.
fn as_columns(block: &Block) -> Option<(usize, usize)> {
    match *block.dims {
        [down] => Some((down.stride, 1)),
        [down, Dim { len, stride: 1 }] => Some((down.stride, len)),
        _ => None,
    }
}

/// The dimensions that step from run to run.
fn outer(block: &Block) -> &[Dim] {
    &block.dims[..block.dims.len() - usize::from(block.run_len() > 1)]
}

/// `block` with runs of `len`.
fn widened(block: &Block, len: usize) -> Block {
    Block::new(block.offset, outer(block).iter().copied().chain([Dim { len, stride: 1 }]))
}

/// Extends each run of `route` by the run of `next` that follows it, if every one has such a run.
fn widen(target: &Target, route: &mut Route, next: &Route) -> bool {
    let (ours, theirs) = (&route.positions, &next.positions);
    if kind(target, route) != kind(target, next)
        || ours.offset + ours.run_len() != theirs.offset
        || outer(ours) != outer(theirs)
    {
        return false;
    }
    let wider = widened(ours, ours.run_len() + theirs.run_len());
    wider.ascends() && {
        route.positions = wider;
        true
    }
}
