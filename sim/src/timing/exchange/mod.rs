//! The cost of moving data: from what must go where, to each tile's cycles.

mod columns;
mod links;
mod on_tile;
mod pattern;
mod position;
mod schedule;
mod streams;

use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::Arc;

use on_tile::Copies;
use pattern::Pattern;
pub(crate) use position::Fabric;
use rustc_hash::FxBuildHasher;
use streams::{Streams, Words};

use crate::Ports;
use crate::dtype::WORD;
use crate::tensor::block::Block;
use crate::tensor::mapping::Layout;

/// A message in a schedule, for the compiler's tests.
#[cfg(test)]
#[derive(Clone, Debug)]
pub(crate) struct Sent {
    pub(crate) from: usize,
    pub(crate) to: Vec<usize>,
    /// Its slot in the compute set.
    pub(crate) variable: usize,
    pub(crate) elements: Vec<usize>,
    pub(crate) cycles: std::ops::Range<u64>,
}

/// An exchange with more messages for each tile than this is priced as one pattern.
const DENSE_MESSAGES_PER_TILE: usize = 16;
/// However few tiles it has, an exchange with no more messages than this is scheduled.
const FEW_MESSAGES: usize = 4096;

/// What one exchange, or one round of on-tile copies, costs.
#[derive(Default)]
pub(crate) struct Phase {
    /// The tiles that take part, in order, each with its cycles.
    pub(crate) tile_cycles: Vec<(usize, u64)>,
    /// The same tiles, each with the messages that its exchange code spells out.
    pub(crate) messages: Vec<(usize, u64)>,
    pub(crate) bytes: u64,
    pub(crate) ports: Ports,
    pub(crate) crosses_chips: bool,
    /// The sync before it, if it is an exchange.
    pub(crate) sync_cycles: u64,
    /// The schedule, if it has one.
    #[cfg(test)]
    pub(crate) sent: Vec<Sent>,
}

/// A variable that elements move to or from.
#[derive(Clone, Copy)]
pub(crate) struct Held<'g> {
    /// Any number that tells it from the step's other variables.
    pub(crate) variable: usize,
    pub(crate) layout: &'g Layout,
    /// Bytes in an element.
    pub(crate) size: usize,
}

/// How a route stands for others. They are a run, in which each is `stride` positions on from the one before and has
/// as many elements on each tile. Only a [dense](Traffic::is_dense) exchange takes a run of more than one.
#[derive(Clone, Copy)]
pub(crate) struct Alike {
    /// How many of the run have this one's alignment.
    pub(crate) times: usize,
    /// The length of the run, if this is its first.
    pub(crate) leads: Option<usize>,
    pub(crate) stride: usize,
}

impl Alike {
    pub(crate) const ALONE: Self = Self { times: 1, leads: Some(1), stride: 0 };
}

impl Phase {
    /// The sync before this exchange. A tile far from the controller is released later and reports back
    /// later, which shows only as far as that makes it the last. Tiles with no part hold nothing up.
    fn sync(&self, fabric: &Fabric) -> u64 {
        let (target, places) = (fabric.target(), fabric.places());
        let (mut last, mut last_heard) = (0, 0);
        for &(tile, cycles) in &self.tile_cycles {
            last = last.max(cycles);
            last_heard = last_heard.max(cycles + places[tile].sync_delay(target));
        }
        let between_chips = if self.crosses_chips { links::sync_cycles(target) } else { 0 };
        target.sync_cycles + (last_heard - last) + between_chips
    }
}

/// Elements of one variable that go to, or come from, one tile.
#[derive(Clone)]
struct Route<'g> {
    held: Held<'g>,
    /// Ascending positions in the variable's layout, and about how many tiles hold them.
    positions: Block,
    holders: usize,
    repeats: usize,
    tile: usize,
    outbound: bool,
    /// Elements in each unbroken run, and the alignment in bytes of all runs at both ends.
    run: usize,
    alignment: usize,
    /// Whether runs of halves start or end inside a word, and whether the last may spill into padding.
    splits_words: bool,
    is_last: bool,
}

impl Route<'_> {
    fn ends(&self, holder: usize) -> (usize, usize) {
        if self.outbound { (self.tile, holder) } else { (holder, self.tile) }
    }

    /// The exchange moves whole words, so a run that splits one takes up to a word more.
    fn wire_bytes(&self, elements: usize, splits_words: bool) -> u64 {
        let run = self.run.min(elements);
        let bytes = if splits_words {
            elements.div_ceil(run) * (run / 2 + 1) * WORD
        } else {
            elements * self.held.size
        };
        (bytes.next_multiple_of(WORD) * self.repeats) as u64
    }

    /// A hash of what fixes some of its positions, given the first and the last of them.
    fn gaps(&self, part: &Range<usize>) -> u64 {
        let Some((outer, inner)) = self.positions.dims.split_first() else { return 0 };
        let phase = part.start % (self.positions.len() / outer.len);
        FxBuildHasher.hash_one((part.len(), (part.len() > 2).then_some((phase, outer.stride, inner))))
    }

    fn copy_on_tile(&self, copies: &mut Copies, tile: usize, elements: usize, times: usize) {
        let run = self.run.min(elements);
        copies.add(
            tile,
            (elements.div_ceil(run) * self.repeats) as u64,
            (run * self.held.size) as u64,
            self.alignment,
            times as u64,
        );
    }
}

/// Everything that has to move in one step.
pub(crate) struct Traffic<'g> {
    fabric: &'g Fabric,
    routes: Vec<Route<'g>>,
    messages: usize,
    /// Takes the place of `routes` once the messages are too many to schedule.
    pattern: Option<Pattern<'g>>,
    copies: Copies<'g>,
}

impl<'g> Traffic<'g> {
    pub(crate) fn new(fabric: &'g Fabric) -> Self {
        Self { fabric, routes: Vec::new(), messages: 0, pattern: None, copies: Copies::new(fabric.target()) }
    }

    /// Whether it has too many messages to schedule, and is priced as one pattern.
    pub(crate) fn is_dense(&self) -> bool {
        self.pattern.is_some()
    }

    #[inline]
    fn push(&mut self, route: Route<'g>, alike: Alike) {
        if let Some(pattern) = &mut self.pattern {
            return pattern.add(route, alike, &mut self.copies);
        }
        assert!(alike.leads == Some(1), "a schedule lists each message");
        self.messages += route.holders;
        self.routes.push(route);
        if self.messages > FEW_MESSAGES.max(DENSE_MESSAGES_PER_TILE * self.fabric.target().total_tiles()) {
            let pattern = self.pattern.insert(Pattern::new(self.fabric));
            std::mem::take(&mut self.routes)
                .into_iter()
                .for_each(|route| pattern.add(route, Alike::ALONE, &mut self.copies));
        }
    }

    /// Brings elements to `tile`, where they land `landing` elements past a vector boundary; or, if
    /// `outbound`, takes them from there. `is_last` says that padding follows them.
    pub(crate) fn add(
        &mut self,
        (held, block): (Held<'g>, &Block),
        (tile, landing): (usize, usize),
        outbound: bool,
        is_last: bool,
        alike: Alike,
    ) {
        let Held { layout, size, .. } = held;
        let run = block.run_len();
        let outer = &block.dims[..block.dims.len() - usize::from(run > 1)];
        let steps = outer.iter().fold(0, |bits, dim| bits | dim.stride | run);
        let bits = steps | layout.address(block.offset).1 | landing | self.fabric.target().data_path_bytes;
        let alignment = size << bits.trailing_zeros();
        layout.positions(block, &mut |positions, _, repeats| {
            let holders = (layout.stretch_at(positions.last()) - layout.stretch_at(positions.offset) + 1)
                .min(positions.len());
            let splits_words = alignment < WORD;
            let route = Route {
                held,
                positions,
                holders,
                repeats,
                tile,
                outbound,
                run,
                alignment,
                splits_words,
                is_last,
            };
            self.push(route, alike);
        });
    }

    /// The exchange, and the on-tile copies that follow it. Either may be empty.
    pub(crate) fn price(self) -> [Arc<Phase>; 2] {
        let Self { fabric, routes, messages, pattern, mut copies } = self;
        let exchange = match pattern {
            Some(pattern) => pattern.price(),
            None => Self::price_messages(fabric, &routes, messages, &mut copies),
        };
        let exchange = Phase { sync_cycles: exchange.sync(fabric), ..exchange };
        [exchange, Phase { tile_cycles: copies.tile_cycles(), bytes: copies.bytes, ..Phase::default() }]
            .map(Arc::new)
    }

    fn price_messages(fabric: &Fabric, routes: &[Route], messages: usize, copies: &mut Copies) -> Phase {
        let target = fabric.target();
        let mut streams = Streams::with_capacity(messages);
        let mut local = Vec::new();
        let mut tiles = 0;
        for route in routes {
            route.held.layout.for_each_holder(&route.positions, |stretch, first, part| {
                let (from, to) = route.ends(stretch.tile);
                let is_last = route.is_last && part.end == route.positions.len();
                let packed = stretch.packed + first - stretch.positions.start;
                let odd =
                    [packed, part.start, if is_last { 0 } else { part.end }].iter().any(|edge| edge % 2 == 1);
                let splits_words = route.held.size < WORD && (route.splits_words || odd);
                let bytes = route.wire_bytes(part.len(), splits_words);
                let (variable, last) = (route.held.variable as u32, route.positions.nth(part.end - 1));
                let gaps = if last - first < part.len() { 0 } else { route.gaps(&part) };
                let words = Words { from: from as u32, variable, first, last, gaps, bytes };
                tiles = tiles.max(from.max(to) + 1);
                if from == to {
                    return local.push((route, part, splits_words, words));
                }
                if splits_words {
                    route.copy_on_tile(copies, to, part.len(), 1);
                }
                match streams.find(words, to) {
                    Some(stream) => stream.to.push(to as u32),
                    None => streams.start(words, to, route, part),
                }
            });
        }

        // A tile can hear itself. That beats a call to the copy code if there is little to move.
        let mut own_bytes = vec![0; if local.is_empty() { 0 } else { tiles }];
        local.iter().for_each(|(.., words)| own_bytes[words.from as usize] += words.bytes);
        let (is_needed, cheaper) =
            (!streams.all.is_empty(), Copies::call_cycles(target) * target.exchange_bytes_per_cycle);
        for (route, part, splits_words, words) in local {
            let tile = words.from as usize;
            match streams.find(words, tile) {
                Some(stream) if !splits_words => stream.to.push(words.from),
                _ if !splits_words && is_needed && own_bytes[tile] <= cheaper => {
                    streams.start(words, tile, route, part)
                }
                _ => route.copy_on_tile(copies, tile, part.len(), 1),
            }
        }
        streams.all.iter_mut().for_each(|stream| stream.to.sort_unstable());
        schedule::schedule(fabric, &streams.all, tiles)
    }
}
