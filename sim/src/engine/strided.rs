//! Gathers the elements of a block into contiguous host memory.

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use crate::tensor::block::{Block, Dim};

/// Runs shorter than this are quicker copied element by element than by a call.
const SHORT_RUN: usize = 8;
/// A transposition goes in strips this wide, so that each cache line of the source is fetched once.
const STRIP: usize = 16;

/// Copies the elements of `block` out of `variable`.
pub(crate) fn gather(size: usize, variable: &[u8], block: &Block, out: &mut [u8]) {
    match size {
        2 => gather_as::<u16>(cast_slice(variable), block, cast_slice_mut(out)),
        4 => gather_as::<u32>(cast_slice(variable), block, cast_slice_mut(out)),
        _ => gather_as::<u64>(cast_slice(variable), block, cast_slice_mut(out)),
    }
}

fn gather_as<T: Pod>(variable: &[T], block: &Block, out: &mut [T]) {
    let one = Dim { len: 1, stride: 0 };
    let (rows, columns) = match *block.dims {
        [] => (one, one),
        [columns] => (one, columns),
        [.., rows, columns] => (rows, columns),
    };
    let mut planes = out.chunks_exact_mut(rows.len * columns.len);
    block.for_each_start(2, |start| {
        let (plane, from) = (planes.next().expect("room for the block"), &variable[start..]);
        if rows.len > 1 && rows.stride < columns.stride {
            for (strip, first) in plane.chunks_mut(STRIP * columns.len).zip((0..).step_by(STRIP)) {
                let height = strip.len() / columns.len;
                for column in 0..columns.len {
                    let from = &from[first * rows.stride + column * columns.stride..];
                    (0..height).for_each(|row| strip[row * columns.len + column] = from[row * rows.stride]);
                }
            }
            return;
        }
        for (row, index) in plane.chunks_exact_mut(columns.len).zip(0..) {
            let from = &from[index * rows.stride..];
            if columns.stride == 1 && columns.len >= SHORT_RUN {
                row.copy_from_slice(&from[..columns.len]);
            } else {
                // The stride is hidden, or the compiler would turn a short run back into a call.
                let stride = std::hint::black_box(columns.stride);
                row.iter_mut().zip(0..).for_each(|(element, column)| *element = from[column * stride]);
            }
        }
    });
}
