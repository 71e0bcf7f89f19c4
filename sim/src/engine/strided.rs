//! Gathers the elements of a block into contiguous host memory.

use std::ops::Range;

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use crate::tensor::block::{Block, Dim};

/// Runs shorter than this are quicker copied element by element than by a call.
const SHORT_RUN: usize = 8;
/// A transposition goes in strips this wide, so that each cache line of the source is fetched once.
const STRIP: usize = 16;
/// How many columns are read ahead, and the longest for which they stay in the cache.
const READ_AHEAD: usize = 4 * STRIP;
const LONGEST_READ_AHEAD: usize = 4096;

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
            return transpose(from, rows, columns, plane);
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

/// Fills `plane` where the source runs down its columns. Whole squares go through registers.
fn transpose<T: Pod>(from: &[T], rows: Dim, columns: Dim, plane: &mut [T]) {
    for (strip, first) in plane.chunks_mut(STRIP * columns.len).zip((0..).step_by(STRIP)) {
        let (height, from) = (strip.len() / columns.len, &from[first * rows.stride..]);
        let in_squares = if height == STRIP && rows.stride == 1 { columns.len / STRIP * STRIP } else { 0 };
        for left in (0..in_squares).step_by(STRIP) {
            let square: [[T; STRIP]; STRIP] = std::array::from_fn(|column| {
                *from[(left + column) * columns.stride..].first_chunk().expect("inside the block")
            });
            for row in 0..STRIP {
                strip[row * columns.len + left..][..STRIP].copy_from_slice(&square.map(|column| column[row]));
            }
        }
        for column in in_squares..columns.len {
            let from = &from[column * columns.stride..];
            (0..height).for_each(|row| strip[row * columns.len + column] = from[row * rows.stride]);
        }
    }
}

/// Neighbouring tiles often want neighbouring columns of a matrix, a few each, which share cache lines.
/// This transposes a strip of columns at once, and serves those that follow from it.
#[derive(Default)]
pub(crate) struct ReadAhead {
    /// The variable, the first element of each column held, and the step down a column.
    held: Option<(usize, Range<usize>, Dim)>,
    columns: Vec<u64>,
}

impl ReadAhead {
    /// Variables may have changed.
    pub(crate) fn forget(&mut self) {
        self.held = None;
    }

    /// [`gather`] from the variable numbered `number`.
    pub(crate) fn gather(
        &mut self,
        size: usize,
        (number, variable): (usize, &[u8]),
        block: &Block,
        out: &mut [u8],
    ) {
        let (wanted, down) = match *block.dims {
            [Dim { len, stride: 1 }, down] => (block.offset..block.offset + len, down),
            [down] => (block.offset..block.offset + 1, down),
            _ => return gather(size, variable, block, out),
        };
        if wanted.len() >= STRIP || down.stride < READ_AHEAD || down.len > LONGEST_READ_AHEAD {
            return gather(size, variable, block, out);
        }
        let holds = |(held, starts, step): &&(usize, Range<usize>, Dim)| {
            (*held, *step) == (number, down) && starts.start <= wanted.start && wanted.end <= starts.end
        };
        let first =
            self.held.as_ref().filter(holds).map(|(_, starts, _)| starts.start).unwrap_or_else(|| {
                let len = READ_AHEAD.min(variable.len() / size - (down.len - 1) * down.stride - wanted.start);
                // Only a reader that moves along the columns gains, so the first request fetches no more than it needs.
                let follows = self.held.as_ref().is_some_and(|(held, starts, step)| {
                    (*held, *step) == (number, down) && starts.end.abs_diff(wanted.start) < STRIP
                });
                let len = if follows { len } else { wanted.len() };
                self.columns.resize(self.columns.len().max((len * down.len * size).div_ceil(8)), 0);
                let strip = Block::new(wanted.start, [Dim { len, stride: 1 }, down]);
                gather(
                    size,
                    variable,
                    &strip,
                    &mut cast_slice_mut(&mut self.columns)[..len * down.len * size],
                );
                self.held = Some((number, wanted.start..wanted.start + len, down));
                wanted.start
            });
        out.copy_from_slice(
            &cast_slice(&self.columns)[(wanted.start - first) * down.len * size..][..out.len()],
        );
    }
}
