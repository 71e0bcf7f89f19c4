//! Runs a recorded loop on the host: in blocks of trips where it can, else a trip at a time.

use std::ops::Range;

use fearless_simd::Level;

use super::Accumulators;
use super::body::{Action, Node, Recording};
use super::kernels::{self, Lane, Second};
use super::passes::{Pass, Passes, is_fixed};
use crate::fault::{Fault, raise};
use crate::worker::memory::FieldMemory;
use crate::worker::op::{self, FloatBits, Kind, Op};
use crate::worker::span::RawSpan;

/// Columns are padded to this, so that no kernel has a scalar tail.
const VECTOR_BYTES: usize = 64;
/// All columns of a block should fit the first-level cache.
const BLOCK_BYTES: usize = 24 << 10;
const COLUMN_BYTES: Range<usize> = 256..4096;

/// One entry to a loop.
pub(crate) struct Run<'r, 'a> {
    pub(crate) recording: &'r mut Recording,
    pub(crate) fields: &'r mut [FieldMemory<'a>],
    pub(crate) accumulators: &'r mut Accumulators,
    pub(crate) invalid: &'r mut bool,
    pub(crate) level: Level,
    /// Elements in all, and in each of the chip's vectors.
    pub(crate) elements: usize,
    pub(crate) lanes: usize,
    /// Each lane of each sum that a vector loop carries.
    pub(crate) lane_sums: Vec<u32>,
}

impl Run<'_, '_> {
    pub(crate) fn all(mut self, passes: &Passes, columns: &mut Vec<u64>) {
        let Recording { nodes, values, spans, .. } = &*self.recording;
        let overlap = |&(a, b): &(usize, usize)| {
            let (a, b) = (spans[a].extent(), spans[b].extent());
            a.start < b.end && b.start < a.end
        };
        let one = if nodes[0].kind == Kind::Half { u16::from_f32(1.0).into() } else { 1f32.to_bits() };
        let miscounts = |pass: &Pass| matches!(*pass, Pass::Tally { one: node, .. } if values[node] != one);
        match &passes.order {
            Some(order) if !passes.hazards.iter().any(overlap) && !order.iter().any(miscounts) => {
                match nodes[0].kind {
                    Kind::Half => self.in_blocks::<u16>(order, &passes.broadcast, columns),
                    _ => self.in_blocks::<u32>(order, &passes.broadcast, columns),
                }
            }
            _ => self.trip_by_trip(),
        }
        for (carried, sums) in self.lane_sums.chunks(self.lanes).enumerate() {
            let node = self.recording.nodes[carried];
            if is_lane_sum(&self.recording.nodes, &node) {
                let state = &mut self.recording.values[carried];
                *state =
                    sums.iter().fold(*state, |sum, &lane| op::evaluate(Op::Add, node.kind, [sum, lane, 0]).0);
            }
        }
    }

    fn add_to_lane(&mut self, carried: usize, element: usize, bits: u32) {
        if self.lane_sums.len() < (carried + 1) * self.lanes {
            self.lane_sums.resize((carried + 1) * self.lanes, 0);
        }
        let sum = &mut self.lane_sums[carried * self.lanes + element % self.lanes];
        *sum = op::evaluate(Op::Add, self.recording.nodes[carried].kind, [*sum, bits, 0]).0;
    }

    fn trip_by_trip(&mut self) {
        let mut next = Vec::new();
        for element in 0..self.elements {
            let Recording { nodes, values, spans, .. } = &mut *self.recording;
            for (index, node) in nodes.iter().enumerate() {
                let [a, b, c] = node.operands.map(|operand| values[usize::from(operand)]);
                let at = if node.streams() { element } else { a as usize };
                let float = |count: usize| match node.kind {
                    Kind::Half => u16::from_f32(count as f32).into(),
                    _ => (count as f32).to_bits(),
                };
                match node.action {
                    Action::Nothing | Action::Invariant | Action::Immediate | Action::Carried => {}
                    Action::Compute(op) => {
                        let (bits, invalid) = op::evaluate(op, node.kind, [a, b, c]);
                        values[index] = bits;
                        *self.invalid |= invalid;
                    }
                    Action::Load | Action::LoadPaired | Action::LoadAt => {
                        values[index] =
                            self.fields[usize::from(node.field)].load(&spans[usize::from(node.span)], at);
                    }
                    Action::Store | Action::StoreAt => {
                        self.fields[usize::from(node.field)].store(&spans[usize::from(node.span)], at, b);
                    }
                    Action::Index => values[index] = element as u32,
                    Action::CountUp => values[index] = float(element + 1),
                    Action::CountDown => values[index] = float(self.elements - element),
                    Action::Accumulate => self.accumulators.add(element % self.lanes, as_f32(node.kind, a)),
                    Action::Watch => self.accumulators.non_finite |= !as_f32(node.kind, a).is_finite(),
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
                    let update = self.recording.nodes[usize::from(self.recording.nodes[carried].operands[0])];
                    let term = update.inputs().find(|&input| input != carried).unwrap_or(carried);
                    self.add_to_lane(carried, element, self.recording.values[term]);
                } else {
                    self.recording.values[carried] = bits;
                }
            }
        }
    }

    fn in_blocks<L: Lane>(&mut self, order: &[Pass], broadcast: &[usize], storage: &mut Vec<u64>) {
        let vector = VECTOR_BYTES / size_of::<L>();
        let count = self.recording.nodes.len();
        let longest =
            (BLOCK_BYTES / order.len().max(1)).clamp(COLUMN_BYTES.start, COLUMN_BYTES.end) / size_of::<L>();
        let block = self.elements.min(longest).next_multiple_of(vector);
        let words = (count * block * size_of::<L>() + VECTOR_BYTES) / 8;
        if storage.len() < words {
            storage.resize(words, 0);
        }
        let aligned = storage.as_ptr().addr().wrapping_neg() % VECTOR_BYTES / 8;
        let mut columns = Columns {
            all: bytemuck::cast_slice_mut(&mut storage[aligned..]),
            block,
            len: block,
            padded: block,
        };
        for &node in broadcast {
            columns.split(node).0.fill(L::truncate(self.recording.values[node]));
        }
        let mut first = 0;
        while first < self.elements {
            columns.len = block.min(self.elements - first);
            columns.padded = columns.len.next_multiple_of(vector);
            for &pass in order {
                self.pass(pass, first, &mut columns);
            }
            first += block;
        }
    }

    #[inline(always)]
    fn pass<L: Lane>(&mut self, pass: Pass, first: usize, columns: &mut Columns<L>) {
        let Recording { nodes, values, spans, .. } = &mut *self.recording;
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
                    kernels::reduce(self.level, op, nodes[carried].kind, values[carried], column);
            }
            Pass::Scan { carried, update } => {
                let Node { action: Action::Compute(op), kind, operands, .. } = nodes[update] else {
                    unreachable!()
                };
                let place = operands.iter().position(|&operand| usize::from(operand) == carried).unwrap_or(0);
                let (len, block) = (columns.len, columns.block);
                let (earlier, after) = columns.all.split_at_mut(update * block);
                let (lowest, rest) = earlier.split_at_mut(carried * block);
                let (before, between) = rest.split_at_mut(block);
                let inputs = operands.map(usize::from).map(|node| match node.checked_sub(carried + 1) {
                    Some(past) => &between[past * block..][..len],
                    None => &lowest[node % carried * block..][..len],
                });
                *self.invalid |=
                    kernels::scan((op, kind, place), &mut values[carried], [before, after], inputs);
                columns.pad(carried);
                columns.pad(update);
            }
            Pass::Tally { mask, .. } => {
                let masks = columns.padded(mask);
                let padding =
                    (masks.len() - columns.len) as u64 * u64::from(masks[columns.len - 1] != L::mask(false));
                self.accumulators.tally += kernels::tally(self.level, masks) - padding;
            }
            Pass::Bump { store, op, amount } => {
                let span = &spans[usize::from(nodes[store].span)];
                bump(
                    &mut self.fields[span.field],
                    span,
                    columns.exact(nodes[store].operands[0].into()),
                    op,
                    values[amount],
                );
            }
        }
    }

    #[inline(always)]
    fn plain<L: Lane>(&mut self, index: usize, first: usize, columns: &mut Columns<L>) {
        let Recording { nodes, values, spans, .. } = &*self.recording;
        let node = nodes[index];
        let [a, b, c] = node.operands.map(usize::from);
        let (len, block) = (columns.len, columns.block);
        let (out, earlier) = columns.split(index);
        let padded = out.len();
        let column = |node: usize| &earlier[node * block..][..padded];
        let span = || spans[usize::from(node.span)];
        let field = &mut self.fields.get_mut(usize::from(node.field));
        match (node.action, field) {
            (Action::Compute(op), _) => {
                let second = if is_fixed(&nodes[b]) {
                    Second::Fixed(L::truncate(values[b]))
                } else {
                    Second::Column(column(b))
                };
                *self.invalid |= L::compute(self.level, op, node.kind, out, column(a), second, column(c));
                return;
            }
            (Action::Load | Action::LoadPaired, Some(field)) => {
                load(self.level, field, &span().slice(first..first + len), &mut out[..len])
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
            (Action::CountUp, _) => kernels::count(self.level, out, first as i32 + 1, 1),
            (Action::CountDown, _) => kernels::count(self.level, out, (self.elements - first) as i32, -1),
            (Action::Accumulate, _) => {
                for (element, lane) in (first..).zip(&column(a)[..len]) {
                    self.accumulators.add(element & (self.lanes - 1), as_f32(node.kind, lane.extend()));
                }
                return;
            }
            (Action::Watch, _) => {
                return self.accumulators.non_finite |= kernels::any_non_finite(self.level, column(a));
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
        let len = self.len;
        let (trips, padding) = self.split(node).0.split_at_mut(len);
        padding.fill(trips[len - 1]);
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

#[inline(always)]
fn load<L: Lane>(level: Level, field: &FieldMemory, span: &RawSpan, out: &mut [L]) {
    fn strided<L: Lane, M: FloatBits>(memory: &[M], stride: usize, out: &mut [L]) {
        out.iter_mut()
            .zip(memory.chunks(stride))
            .for_each(|(lane, from)| *lane = L::truncate(from[0].extend()));
    }
    field.check_written(span);
    let bytes = &field.bytes()[span.extent()];
    match (span.stride, span.size) {
        (1, size) if size == size_of::<L>() => bytemuck::cast_slice_mut(out).copy_from_slice(bytes),
        (1, _) => kernels::extend(level, out, bytemuck::cast_slice(bytes)),
        (stride, 2) => strided::<L, u16>(bytemuck::cast_slice(bytes), stride, out),
        (stride, _) => strided::<L, u32>(bytemuck::cast_slice(bytes), stride, out),
    }
}

fn store<L: Lane>(field: &mut FieldMemory, span: &RawSpan, column: &[L]) {
    if span.stride == 1 && span.size == size_of::<L>() {
        field.bytes_mut()[span.extent()].copy_from_slice(bytemuck::cast_slice(column));
        field.mark_written(span);
    } else {
        column.iter().enumerate().for_each(|(index, lane)| field.store(span, index, lane.extend()));
    }
}

/// Whether indexed accesses can go straight to a slice, with no check but its bounds.
fn is_plain_table(field: &FieldMemory, span: &RawSpan) -> bool {
    span.stride == 1 && field.first_unwritten(span.extent()).is_none()
}

fn out_of_bounds(span: &RawSpan, index: usize) -> ! {
    raise(Some(span.field), Fault::OutOfBounds { index, len: span.len })
}

fn gather<L: Lane>(field: &FieldMemory, span: &RawSpan, indices: &[L], out: &mut [L]) {
    fn from_table<L: Lane, M: FloatBits>(table: &[M], span: &RawSpan, indices: &[L], out: &mut [L]) {
        for (lane, index) in out.iter_mut().zip(indices.iter().map(|index| index.extend() as usize)) {
            *lane = L::truncate(table.get(index).unwrap_or_else(|| out_of_bounds(span, index)).extend());
        }
    }
    let bytes = &field.bytes()[span.extent()];
    match (is_plain_table(field, span), span.size) {
        (true, 2) => from_table::<L, u16>(bytemuck::cast_slice(bytes), span, indices, out),
        (true, _) => from_table::<L, u32>(bytemuck::cast_slice(bytes), span, indices, out),
        _ => out
            .iter_mut()
            .zip(indices)
            .for_each(|(lane, index)| *lane = L::truncate(field.load(span, index.extend() as usize))),
    }
}

fn bump<L: Lane>(field: &mut FieldMemory, span: &RawSpan, indices: &[L], op: Op, amount: u32) {
    let indices = indices.iter().map(|index| index.extend() as usize);
    if !is_plain_table(field, span) {
        return indices.for_each(|at| {
            field.store(span, at, op::evaluate(op, Kind::Single, [field.load(span, at), amount, 0]).0)
        });
    }
    let table: &mut [u32] = bytemuck::cast_slice_mut(&mut field.bytes_mut()[span.extent()]);
    for index in indices {
        let cell = table.get_mut(index).unwrap_or_else(|| out_of_bounds(span, index));
        *cell = if op == Op::IAdd {
            cell.wrapping_add(amount)
        } else {
            (cell.to_f32() + amount.to_f32()).to_bits()
        };
    }
}
