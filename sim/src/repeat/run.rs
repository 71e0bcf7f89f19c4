//! Runs a recorded loop on the host: in blocks of trips where it can, else a trip at a time.

use std::ops::Range;

use fearless_simd::{Level, dispatch};

use super::Accumulators;
use super::access::{gather, load, store};
use super::bump::bump;
use super::idioms::Idiom;
use super::kernels::{self, CHUNK, Lane, Second};
use super::known::Analysis;
use super::passes::{Pass, Passes, is_fixed};
use super::recording::{Action, Node};
use crate::cache::{AHEAD_BYTES, LINE_BYTES, prefetch, to_line};
use crate::worker::memory::FieldMemory;
use crate::worker::op::{self, FloatBits, Kind, Op};
use crate::worker::span::RawSpan;

/// All columns of a block should fit the first-level cache.
const BLOCK_BYTES: usize = 16 << 10;
pub(super) const COLUMN_BYTES: Range<usize> = 256..4096;

/// One entry to a loop.
pub(crate) struct Run<'r, 'a> {
    pub(crate) values: &'r mut [u32],
    pub(crate) spans: &'r [RawSpan],
    pub(crate) fields: &'r mut [FieldMemory<'a>],
    pub(crate) accumulators: &'r mut Accumulators,
    pub(crate) invalid: &'r mut bool,
    pub(crate) level: Level,
    /// Elements in all, and in each of the chip's vectors.
    pub(crate) elements: usize,
    pub(crate) lanes: usize,
}

impl Run<'_, '_> {
    #[inline(always)]
    pub(crate) fn all(self, analysis: &Analysis, columns: &mut Vec<u64>) {
        let Self { spans, level, elements, .. } = self;
        let by_idiom =
            |idiom: &Idiom| idiom.run(level, self.fields, (spans, elements), self.values, self.accumulators);
        if elements > 0 && !analysis.idiom.as_ref().is_some_and(by_idiom) {
            Interpreter { run: self, nodes: &analysis.host_nodes, lane_sums: Vec::new() }
                .all(&analysis.passes, columns);
        }
    }
}

/// Runs a loop that is no idiom.
struct Interpreter<'n, 'r, 'a> {
    run: Run<'r, 'a>,
    nodes: &'n [Node],
    /// Each lane of each sum that a vector loop carries.
    lane_sums: Vec<u32>,
}

impl Interpreter<'_, '_, '_> {
    fn all(mut self, passes: &Passes, columns: &mut Vec<u64>) {
        let (nodes, values, spans) = (self.nodes, &*self.run.values, self.run.spans);
        let overlap = |&(a, b): &(usize, usize)| {
            let (a, b) = (spans[a].extent(), spans[b].extent());
            a.start < b.end && b.start < a.end
        };
        let one = op::whole(nodes[0].kind, 1);
        let miscounts = |pass: &Pass| matches!(*pass, Pass::Tally { one: node, .. } if values[node] != one);
        match &passes.order {
            Some(order) if !passes.hazards.iter().any(overlap) && !order.iter().any(miscounts) => {
                match nodes[0].kind {
                    Kind::Half => self.in_blocks::<u16>(order, &passes.broadcast, columns),
                    _ => {
                        dispatch!(self.run.level, _simd => self.in_blocks::<u32>(order, &passes.broadcast, columns))
                    }
                }
            }
            _ => self.trip_by_trip(),
        }
        if self.lane_sums.is_empty() {
            return;
        }
        for (carried, sums) in self.lane_sums.chunks(self.run.lanes).enumerate() {
            let node = self.nodes[carried];
            if is_lane_sum(self.nodes, &node) {
                let state = &mut self.run.values[carried];
                *state =
                    sums.iter().fold(*state, |sum, &lane| op::evaluate(Op::Add, node.kind, [sum, lane, 0]).0);
            }
        }
    }

    fn add_to_lane(&mut self, carried: usize, element: usize, bits: u32) {
        if self.lane_sums.len() < (carried + 1) * self.run.lanes {
            self.lane_sums.resize((carried + 1) * self.run.lanes, 0);
        }
        let sum = &mut self.lane_sums[carried * self.run.lanes + element % self.run.lanes];
        *sum = op::evaluate(Op::Add, self.nodes[carried].kind, [*sum, bits, 0]).0;
    }

    fn trip_by_trip(&mut self) {
        let mut next = Vec::new();
        for element in 0..self.run.elements {
            let (nodes, values, spans) = (self.nodes, &mut *self.run.values, self.run.spans);
            for (index, node) in nodes.iter().enumerate() {
                let [a, b, c] = node.operands.map(|operand| values[usize::from(operand)]);
                let at = if node.streams() { element } else { a as usize };
                let float = |count: usize| op::whole(node.kind, count as u32);
                match node.action {
                    Action::Nothing | Action::Invariant | Action::Immediate | Action::Carried => {}
                    Action::Compute(op) => {
                        let (bits, invalid) = op::evaluate(op, node.kind, [a, b, c]);
                        values[index] = bits;
                        *self.run.invalid |= invalid;
                    }
                    Action::Load | Action::LoadPaired | Action::LoadAt => {
                        values[index] =
                            self.run.fields[usize::from(node.field)].load(&spans[usize::from(node.span)], at);
                    }
                    Action::Store | Action::StoreAt => {
                        self.run.fields[usize::from(node.field)].store(&spans[usize::from(node.span)], at, b);
                    }
                    Action::Index => values[index] = element as u32,
                    Action::CountUp => values[index] = float(element + 1),
                    Action::CountDown => values[index] = float(self.run.elements - element),
                    Action::Accumulate => {
                        self.run.accumulators.add(element % self.run.lanes, as_f32(node.kind, a))
                    }
                    Action::Watch => self.run.accumulators.non_finite |= !as_f32(node.kind, a).is_finite(),
                }
            }
            // Carried nodes come first, and all move on together.
            next.clear();
            next.extend(
                nodes[1..]
                    .iter()
                    .take_while(|node| node.action == Action::Carried)
                    .map(|node| (values[usize::from(node.operands[0])], is_lane_sum(nodes, node))),
            );
            for (carried, &(bits, is_sum)) in (1..).zip(&next) {
                if is_sum {
                    let update = self.nodes[usize::from(self.nodes[carried].operands[0])];
                    let term = update.inputs().find(|&input| input != carried).unwrap_or(carried);
                    self.add_to_lane(carried, element, self.run.values[term]);
                } else {
                    self.run.values[carried] = bits;
                }
            }
        }
    }

    #[inline(always)]
    fn in_blocks<L: Lane>(&mut self, order: &[Pass], broadcast: &[usize], storage: &mut Vec<u64>) {
        let count = self.nodes.len();
        let longest = (BLOCK_BYTES >> order.len().max(1).ilog2()).clamp(COLUMN_BYTES.start, COLUMN_BYTES.end)
            / size_of::<L>();
        let block = self.run.elements.min(longest).next_multiple_of(CHUNK);
        let words = (count * block * size_of::<L>() + LINE_BYTES) / 8;
        if storage.len() < words {
            storage.resize(words, 0);
        }
        let aligned = to_line(storage);
        let mut columns = Columns {
            all: bytemuck::cast_slice_mut(&mut storage[aligned..]),
            block,
            len: block,
            padded: block,
        };
        for &node in broadcast {
            columns.split(node).0.fill(L::truncate(self.run.values[node]));
        }
        let lead = self
            .nodes
            .iter()
            .find(|node| node.action == Action::Load)
            .map(|node| self.run.spans[usize::from(node.span)]);
        let mut first = 0;
        while first < self.run.elements {
            columns.len = block.min(self.run.elements - first);
            columns.padded = columns.len.next_multiple_of(CHUNK);
            // Asking for a few lines before each pass lets them arrive while the host computes.
            let (start, bytes) = lead.map_or((0, 0), |span| {
                (
                    (span.start + first * span.stride) * span.size,
                    columns.len * span.size * span.stride.min(LINE_BYTES / span.size),
                )
            });
            let mut lines = (start..start + bytes).step_by(LINE_BYTES);
            let each = lines.len().div_ceil(order.len().max(1));
            for &pass in order {
                if let Some(span) = lead {
                    let data = self.run.fields[span.field].bytes();
                    lines.by_ref().take(each).for_each(|line| prefetch(data, line + bytes.max(AHEAD_BYTES)));
                }
                self.pass(pass, first, &mut columns);
            }
            first += block;
        }
    }

    #[inline(always)]
    fn pass<L: Lane>(&mut self, pass: Pass, first: usize, columns: &mut Columns<L>) {
        let (nodes, values, spans) = (self.nodes, &mut *self.run.values, self.run.spans);
        match pass {
            Pass::Plain(index) => self.plain(index, first, columns),
            Pass::Reduce { carried, op: Op::Add, input } => {
                for (element, lane) in (first..).zip(columns.exact(input)) {
                    self.add_to_lane(carried, element, lane.extend());
                }
            }
            Pass::Reduce { carried, op, input } => {
                let column = if op == Op::IAdd { columns.exact(input) } else { columns.padded(input) };
                values[carried] =
                    kernels::reduce(self.run.level, op, nodes[carried].kind, values[carried], column);
            }
            Pass::Scan { carried, update } => {
                let Node { action: Action::Compute(op), kind, operands, .. } = nodes[update] else {
                    unreachable!()
                };
                let place = operands.iter().position(|&operand| usize::from(operand) == carried).unwrap_or(0);
                let (len, padded, block) = (columns.len, columns.padded, columns.block);
                let (earlier, after) = columns.all.split_at_mut(update * block);
                let (lowest, rest) = earlier.split_at_mut(carried * block);
                let (before, between) = rest.split_at_mut(block);
                let inputs = operands.map(usize::from).map(|node| match node.checked_sub(carried + 1) {
                    Some(past) => &between[past * block..][..padded],
                    None => &lowest[node % carried * block..][..padded],
                });
                *self.run.invalid |= kernels::scan(
                    self.run.level,
                    (op, kind, place),
                    (&mut values[carried], len),
                    [&mut before[..padded], &mut after[..padded]],
                    inputs,
                );
                columns.pad(carried);
                columns.pad(update);
            }
            Pass::Tally { mask, .. } => {
                let masks = columns.padded(mask);
                let padding =
                    (masks.len() - columns.len) as u64 * u64::from(masks[columns.len - 1] != L::mask(false));
                self.run.accumulators.tally += kernels::tally(self.run.level, masks) - padding;
            }
            Pass::Bump { store, op, amount } => {
                let span = &spans[usize::from(nodes[store].span)];
                *self.run.invalid |= bump(
                    self.run.level,
                    &mut self.run.fields[span.field],
                    span,
                    // Only a scalar loop has indices, and its lanes are words.
                    bytemuck::cast_slice(columns.exact(nodes[store].operands[0].into())),
                    op,
                    values[amount],
                );
            }
        }
    }

    #[inline(always)]
    fn plain<L: Lane>(&mut self, index: usize, first: usize, columns: &mut Columns<L>) {
        let (nodes, values, spans) = (self.nodes, &*self.run.values, self.run.spans);
        let node = &nodes[index];
        let [a, b, c] = node.operands.map(usize::from);
        let (len, block) = (columns.len, columns.block);
        let (out, earlier) = columns.split(index);
        let padded = out.len();
        let column = |node: usize| &earlier[node * block..][..padded];
        let span = || spans[usize::from(node.span)];
        let field = &mut self.run.fields.get_mut(usize::from(node.field));
        match (node.action, field) {
            (Action::Compute(op), _) => {
                let second = if is_fixed(&nodes[b]) {
                    Second::Fixed(L::truncate(values[b]))
                } else {
                    Second::Column(column(b))
                };
                *self.run.invalid |=
                    L::compute(self.run.level, op, node.kind, out, column(a), second, column(c));
                return;
            }
            (Action::Load | Action::LoadPaired, Some(field)) => {
                load(field, &span().slice(first..first + len), &mut out[..len])
            }
            (Action::LoadAt, Some(field)) => gather(field, &span(), &column(a)[..len], out),
            (Action::Store, Some(field)) => {
                return store(field, &span().slice(first..first + len), &column(b)[..len]);
            }
            (Action::StoreAt, Some(field)) => {
                let pairs = column(a).iter().zip(column(b)).take(len);
                return pairs
                    .for_each(|(at, value)| field.store(&span(), at.extend() as usize, value.extend()));
            }
            (Action::Index, _) => {
                out.iter_mut().zip(first as u32..).for_each(|(lane, trip)| *lane = L::truncate(trip))
            }
            (Action::CountUp, _) => kernels::count(self.run.level, out, first as i32 + 1, 1),
            (Action::CountDown, _) => {
                kernels::count(self.run.level, out, (self.run.elements - first) as i32, -1)
            }
            (Action::Accumulate, _) => {
                for (element, lane) in (first..).zip(&column(a)[..len]) {
                    self.run
                        .accumulators
                        .add(element & (self.run.lanes - 1), as_f32(node.kind, lane.extend()));
                }
                return;
            }
            (Action::Watch, _) => {
                return self.run.accumulators.non_finite |=
                    kernels::any_non_finite(self.run.level, column(a));
            }
            _ => unreachable!("{node:?} has no pass of its own"),
        }
        columns.pad(index);
    }
}

/// Each node's values for a block of trips. Lanes past `len` repeat the last trip, so that they
/// neither set flags nor change an extreme.
struct Columns<'s, L> {
    all: &'s mut [L],
    block: usize,
    len: usize,
    padded: usize,
}

impl<L: Copy> Columns<'_, L> {
    fn exact(&self, node: usize) -> &[L] {
        &self.all[node * self.block..][..self.len]
    }

    fn padded(&self, node: usize) -> &[L] {
        &self.all[node * self.block..][..self.padded]
    }

    /// A node's column, and all those before it.
    fn split(&mut self, node: usize) -> (&mut [L], &[L]) {
        let (earlier, rest) = self.all.split_at_mut(node * self.block);
        (&mut rest[..self.padded], earlier)
    }

    #[inline(always)]
    fn pad(&mut self, node: usize) {
        let (len, padded) = (self.len, self.padded);
        if len < padded {
            let last = &mut self.split(node).0[padded - CHUNK..];
            let (trips, padding) = last.split_at_mut(len % CHUNK);
            padding.fill(trips[trips.len() - 1]);
        }
    }
}

/// Whether a node is a sum that a vector loop carries, which the chip keeps lane by lane.
fn is_lane_sum(nodes: &[Node], node: &Node) -> bool {
    nodes[0].kind != Kind::Word
        && node.action == Action::Carried
        && nodes[usize::from(node.operands[0])].action == Action::Compute(Op::Add)
}

fn as_f32(kind: Kind, bits: u32) -> f32 {
    if kind == Kind::Half { (bits as u16).to_f32() } else { bits.to_f32() }
}
