//! Loads and stores for a column of trips.

use fearless_simd::Level;

use super::kernels::{self, Lane};
use crate::cache::{AHEAD_BYTES, LINE_BYTES, prefetch};
use crate::fault::{Fault, raise};
use crate::worker::memory::FieldMemory;
use crate::worker::op::{self, FloatBits, Kind, Op};
use crate::worker::span::RawSpan;

/// The longest table whose scattered updates are counted apart first.
const FEW_BINS: usize = 128;
/// Every float from here up is whole, and whole ones below it can take a column's worth of ones exactly.
const WHOLE_FLOATS: f32 = (1 << 23) as f32;

#[inline(always)]
pub(super) fn load<L: Lane>(level: Level, field: &FieldMemory, span: &RawSpan, out: &mut [L]) {
    fn strided<L: Lane, M: FloatBits>(memory: &[M], stride: usize, out: &mut [L]) {
        out.iter_mut()
            .zip(memory.chunks(stride))
            .for_each(|(lane, from)| *lane = L::truncate(from[0].extend()));
    }
    field.check_written(span);
    let bytes = &field.bytes()[span.extent()];
    if span.stride == 1 {
        bytes.chunks(LINE_BYTES).for_each(|line| prefetch(line, AHEAD_BYTES));
    }
    match (span.stride, span.size) {
        (1, size) if size == size_of::<L>() => bytemuck::cast_slice_mut(out).copy_from_slice(bytes),
        (1, _) => kernels::extend(level, out, bytemuck::cast_slice(bytes)),
        (stride, 2) => strided::<L, u16>(bytemuck::cast_slice(bytes), stride, out),
        (stride, _) => strided::<L, u32>(bytemuck::cast_slice(bytes), stride, out),
    }
}

pub(super) fn store<L: Lane>(field: &mut FieldMemory, span: &RawSpan, column: &[L]) {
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

#[inline(never)]
pub(super) fn gather<L: Lane>(field: &FieldMemory, span: &RawSpan, indices: &[L], out: &mut [L]) {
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

#[inline(never)]
pub(super) fn bump<L: Lane>(
    level: Level,
    field: &mut FieldMemory,
    span: &RawSpan,
    column: &[L],
    op: Op,
    amount: u32,
) {
    let indices = column.iter().map(|index| index.extend() as usize);
    if !is_plain_table(field, span) {
        return indices.for_each(|at| {
            field.store(span, at, op::evaluate(op, Kind::Single, [field.load(span, at), amount, 0]).0)
        });
    }
    let table: &mut [u32] = bytemuck::cast_slice_mut(&mut field.bytes_mut()[span.extent()]);
    let add = |cell: &mut u32| {
        *cell = if op == Op::IAdd {
            cell.wrapping_add(amount)
        } else {
            (cell.to_f32() + amount.to_f32()).to_bits()
        }
    };
    if table.len() > FEW_BINS
        || column.len() < 2 * table.len()
        || kernels::largest(level, column) as usize >= table.len()
    {
        return indices
            .for_each(|index| add(table.get_mut(index).unwrap_or_else(|| out_of_bounds(span, index))));
    }
    // Few bins are hit again and again, and each hit would wait for the last. So count them apart first.
    let mut hits = [[0u32; FEW_BINS]; 4];
    let (fours, rest) = column.as_chunks::<4>();
    for four in fours {
        hits.iter_mut().zip(four).for_each(|(hits, index)| hits[index.extend() as usize % FEW_BINS] += 1);
    }
    rest.iter().for_each(|index| hits[0][index.extend() as usize % FEW_BINS] += 1);
    let count = |bin: usize| hits[0][bin] + hits[1][bin] + hits[2][bin] + hits[3][bin];
    let is_exact = |cell: &u32| {
        *cell < WHOLE_FLOATS.to_bits() && (cell.to_f32() + WHOLE_FLOATS) - WHOLE_FLOATS == cell.to_f32()
    };
    if op == Op::IAdd {
        table
            .iter_mut()
            .zip(0..FEW_BINS)
            .for_each(|(cell, bin)| *cell = cell.wrapping_add(amount.wrapping_mul(count(bin))));
    } else if amount.to_f32() == 1.0 && table.iter().fold(true, |all, cell| all & is_exact(cell)) {
        table
            .iter_mut()
            .zip(0..FEW_BINS)
            .for_each(|(cell, bin)| *cell = (cell.to_f32() + count(bin) as i32 as f32).to_bits());
    } else {
        table.iter_mut().zip(0..FEW_BINS).for_each(|(cell, bin)| (0..count(bin)).for_each(|_| add(cell)));
    }
}
