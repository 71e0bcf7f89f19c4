//! Loads and stores for a column of trips.

use super::kernels::Lane;
use crate::fault::{Fault, raise};
use crate::worker::memory::FieldMemory;
use crate::worker::op::FloatBits;
use crate::worker::span::RawSpan;

/// Compilers do not unroll a loop that has a bounds check in it.
pub(super) const UNROLLED: usize = 8;

#[inline(always)]
pub(super) fn load<L: Lane>(field: &FieldMemory, span: &RawSpan, out: &mut [L]) {
    fn strided<L: Lane, M: FloatBits>(memory: &[M], stride: usize, out: &mut [L]) {
        out.iter_mut()
            .zip(memory.chunks(stride))
            .for_each(|(lane, from)| *lane = L::truncate(from[0].extend()));
    }
    field.check_written(span);
    let bytes = &field.bytes()[span.extent()];
    match (span.stride, span.size) {
        (1, size) if size == size_of::<L>() => bytemuck::cast_slice_mut(out).copy_from_slice(bytes),
        (1, _) => {
            let halves: &[u16] = bytemuck::cast_slice(bytes);
            out.iter_mut().zip(halves).for_each(|(lane, &half)| *lane = L::truncate(half.into()))
        }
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
pub(super) fn is_plain_table(field: &FieldMemory, span: &RawSpan) -> bool {
    span.stride == 1 && field.first_unwritten(span.extent()).is_none()
}

#[cold]
pub(super) fn out_of_bounds(span: &RawSpan, index: usize) -> ! {
    raise(Some(span.field), Fault::OutOfBounds { index, len: span.len })
}

#[inline(never)]
pub(super) fn gather<L: Lane>(field: &FieldMemory, span: &RawSpan, indices: &[L], out: &mut [L]) {
    fn from_table<L: Lane, M: FloatBits>(table: &[M], span: &RawSpan, indices: &[L], out: &mut [L]) {
        let pick = |index: L| {
            let index = index.extend() as usize;
            L::truncate(table.get(index).unwrap_or_else(|| out_of_bounds(span, index)).extend())
        };
        let ((out, out_rest), (indices, rest)) =
            (out[..indices.len()].as_chunks_mut::<UNROLLED>(), indices.as_chunks::<UNROLLED>());
        for (out, indices) in out.iter_mut().zip(indices) {
            (0..UNROLLED).for_each(|at| out[at] = pick(indices[at]));
        }
        out_rest.iter_mut().zip(rest).for_each(|(lane, &index)| *lane = pick(index));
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
