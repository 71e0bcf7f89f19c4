//! The cost of moving data: from what must go where, to each tile's cycles.

mod columns;
mod links;
mod on_tile;
mod pattern;
mod position;
mod schedule;
mod streams;

use on_tile::Copies;
use pattern::Pattern;
use position::Place;
use streams::{Streams, Words};

use crate::dtype::WORD;
use crate::graph::for_each_part;
use crate::tensor::block::Block;
use crate::tensor::mapping::Layout;
use crate::{Graph, Ports, Result, Target, Tensor};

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
}

impl Phase {
    /// The sync before this exchange. A tile far from the controller is released later and reports back
    /// later, which shows only as far as that makes it the last. Tiles with no part hold nothing up.
    pub(crate) fn sync_cycles(&self, target: &Target) -> u64 {
        let (mut last, mut last_heard) = (0, 0);
        for &(tile, cycles) in &self.tile_cycles {
            last = last.max(cycles);
            last_heard = last_heard.max(cycles + Place::of(target, tile).sync_delay(target));
        }
        let between_chips = if self.crosses_chips { links::sync_cycles(target) } else { 0 };
        target.sync_cycles + (last_heard - last) + between_chips
    }
}

/// Elements of one variable that go to, or come from, one tile.
#[derive(Clone)]
struct Route {
    variable: usize,
    /// Ascending positions in the variable's layout, and about how many tiles hold them.
    positions: Block,
    holders: usize,
    repeats: usize,
    tile: usize,
    outbound: bool,
    size: usize,
    /// Elements in each unbroken run, and the alignment in bytes of all runs at both ends.
    run: usize,
    alignment: usize,
    /// Whether runs of halves start or end inside a word, and whether the last may spill into padding.
    splits_words: bool,
    is_last: bool,
}

impl Route {
    fn layout<'g>(&self, graph: &'g Graph) -> &'g Layout {
        graph.layout(self.variable).expect("routed variables are mapped")
    }

    fn ends(&self, holder: usize) -> (usize, usize) {
        if self.outbound { (self.tile, holder) } else { (holder, self.tile) }
    }

    /// The exchange moves whole words, so a run that splits one takes up to a word more.
    fn wire_bytes(&self, elements: usize, splits_words: bool) -> u64 {
        let run = self.run.min(elements);
        let bytes =
            if splits_words { elements.div_ceil(run) * (run / 2 + 1) * WORD } else { elements * self.size };
        (bytes.next_multiple_of(WORD) * self.repeats) as u64
    }

    fn copy_on_tile(&self, copies: &mut Copies, tile: usize, elements: usize) {
        let run = self.run.min(elements);
        copies.add(
            tile,
            (elements.div_ceil(run) * self.repeats) as u64,
            (run * self.size) as u64,
            self.alignment,
        );
    }
}

/// Everything that has to move in one step.
pub(crate) struct Traffic<'g> {
    graph: &'g Graph,
    routes: Vec<Route>,
    messages: usize,
    /// Takes the place of `routes` once the messages are too many to schedule.
    pattern: Option<Pattern<'g>>,
    copies: Copies<'g>,
}

impl<'g> Traffic<'g> {
    pub(crate) fn new(graph: &'g Graph) -> Self {
        Self { graph, routes: Vec::new(), messages: 0, pattern: None, copies: Copies::new(graph.target()) }
    }

    fn push(&mut self, route: Route) {
        self.messages += route.holders;
        self.routes.push(route);
        if self.messages > FEW_MESSAGES.max(DENSE_MESSAGES_PER_TILE * self.graph.target().total_tiles()) {
            let pattern = self.pattern.get_or_insert_with(|| Pattern::new(self.graph));
            self.routes.drain(..).for_each(|route| pattern.add(route, &mut self.copies));
        }
    }

    /// Brings elements to `tile`, where they land `landing` elements past a vector boundary; or, if
    /// `outbound`, takes them from there. `is_last` says that padding follows them.
    pub(crate) fn add(
        &mut self,
        (variable, block): (usize, &Block),
        (tile, landing): (usize, usize),
        outbound: bool,
        is_last: bool,
    ) -> Result<()> {
        let (layout, size) = (self.graph.layout(variable)?, self.graph.variables[variable].dtype.bytes());
        let run = block.run_len();
        let outer = &block.dims[..block.dims.len() - usize::from(run > 1)];
        let steps = outer.iter().fold(0, |bits, dim| bits | dim.stride | run);
        let bits = steps | layout.address(block.offset).1 | landing | self.graph.target().data_path_bytes;
        let alignment = size << bits.trailing_zeros();
        layout.positions(block, &mut |positions, _, repeats| {
            let holders = (layout.stretch_at(positions.last()) - layout.stretch_at(positions.offset) + 1)
                .min(positions.len());
            let splits_words = alignment < WORD;
            self.push(Route {
                variable,
                positions,
                holders,
                repeats,
                tile,
                outbound,
                size,
                run,
                alignment,
                splits_words,
                is_last,
            });
        });
        Ok(())
    }

    /// Moves each element of `from` to its place in `to`.
    pub(crate) fn add_copy(&mut self, from: &Tensor, to: &Tensor) -> Result<()> {
        let mut outcome = Ok(());
        for piece in &to.pieces {
            let (layout, start) = (self.graph.layout(piece.variable)?, piece.end - piece.block.len());
            let len = self.graph.variables[piece.variable].len;
            for_each_part(layout, &piece.block, |tile, places| {
                let mut landing = layout.address(piece.block.nth(places.offset)).1;
                let is_last = piece.block.nth(places.last()) + 1 == len;
                from.select(
                    &Block { offset: places.offset + start, dims: places.dims },
                    &mut |variable, block| {
                        if outcome.is_ok() {
                            outcome = self.add((variable, &block), (tile, landing), false, is_last);
                        }
                        landing += block.len();
                    },
                );
            });
        }
        outcome
    }

    /// The exchange, and the on-tile copies that follow it. Either may be empty.
    pub(crate) fn price(self) -> [Phase; 2] {
        let Self { graph, routes, messages, pattern, mut copies } = self;
        let exchange = match pattern {
            Some(pattern) => pattern.price(),
            None => Self::price_messages(graph, &routes, messages, &mut copies),
        };
        [exchange, Phase { tile_cycles: copies.tile_cycles(), bytes: copies.bytes, ..Phase::default() }]
    }

    fn price_messages(graph: &Graph, routes: &[Route], messages: usize, copies: &mut Copies) -> Phase {
        let target = graph.target();
        let mut streams = Streams::with_capacity(messages);
        let mut local = Vec::new();
        let mut tiles = 0;
        for route in routes {
            route.layout(graph).for_each_holder(&route.positions, |stretch, first, part| {
                let (from, to) = route.ends(stretch.tile);
                let is_last = route.is_last && part.end == route.positions.len();
                let packed = stretch.packed + first - stretch.positions.start;
                let odd =
                    [packed, part.start, if is_last { 0 } else { part.end }].iter().any(|edge| edge % 2 == 1);
                let splits_words = route.size < WORD && (route.splits_words || odd);
                let bytes = route.wire_bytes(part.len(), splits_words);
                let (variable, last) = (route.variable as u32, route.positions.nth(part.end - 1));
                let words = Words { from: from as u32, variable, first, last, bytes };
                tiles = tiles.max(from.max(to) + 1);
                if from == to {
                    return local.push((route, part.len(), splits_words, words));
                }
                if splits_words {
                    route.copy_on_tile(copies, to, part.len());
                }
                match streams.find(words, to) {
                    Some(stream) => stream.to.push(to as u32),
                    None => streams.start(words, to),
                }
            });
        }

        // A tile can hear itself. That beats a call to the copy code if there is little to move.
        let mut own_bytes = vec![0; if local.is_empty() { 0 } else { tiles }];
        local.iter().for_each(|(.., words)| own_bytes[words.from as usize] += words.bytes);
        let (is_needed, cheaper) =
            (!streams.all.is_empty(), Copies::call_cycles(target) * target.exchange_bytes_per_cycle);
        for (route, elements, splits_words, words) in local {
            let tile = words.from as usize;
            match streams.find(words, tile) {
                Some(stream) if !splits_words => stream.to.push(words.from),
                _ if !splits_words && is_needed && own_bytes[tile] <= cheaper => streams.start(words, tile),
                _ => route.copy_on_tile(copies, tile, elements),
            }
        }
        streams.all.iter_mut().for_each(|stream| stream.to.sort_unstable());
        schedule::schedule(target, &streams.all, tiles)
    }
}
