//! Gathers the elements of a block into contiguous host memory.

use std::ops::Range;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use crate::cache::{LINE_BYTES, prefetch, to_line};
use crate::tensor::block::{Block, Dim};

/// Runs shorter than this are quicker copied element by element than by a call.
const SHORT_RUN: usize = 8;
/// Runs up to this long are too short for the host's own prefetcher to follow.
const UNFOLLOWED_BYTES: usize = 512;
/// A transposition goes in strips of this many rows, whose lines stay in the cache until they are full.
const STRIP: usize = 256;
/// The most that is read ahead, and the fewest columns that are worth it.
const READ_AHEAD_BYTES: usize = 256 << 10;
const FEW_COLUMNS: usize = 16;

/// Copies the elements of `block` out of `variable`.
#[inline]
pub(crate) fn gather(size: usize, variable: &[u8], block: &Block, out: &mut [u8]) {
    if let Some(range) = block.as_range() {
        return out.copy_from_slice(&variable[range.start * size..range.end * size]);
    }
    match size {
        2 => gather_as::<u16>(cast_slice(variable), block, cast_slice_mut(out)),
        4 => gather_as::<u32>(cast_slice(variable), block, cast_slice_mut(out)),
        _ => gather_as::<u64>(cast_slice(variable), block, cast_slice_mut(out)),
    }
}

fn gather_as<T: Transposed>(variable: &[T], block: &Block, out: &mut [T]) {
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
                let bytes = size_of_val(row);
                if bytes <= UNFOLLOWED_BYTES {
                    // The next tile most likely wants the columns beside these.
                    (1..=bytes.div_ceil(LINE_BYTES))
                        .for_each(|line| prefetch(from, bytes + line * LINE_BYTES));
                }
                row.copy_from_slice(&from[..columns.len]);
            } else {
                // The stride is hidden, or the compiler would turn a short run back into a call.
                let stride = std::hint::black_box(columns.stride);
                row.iter_mut().zip(0..).for_each(|(element, column)| *element = from[column * stride]);
            }
        }
    });
}

/// An element that whole squares of can be transposed in registers.
trait Transposed: Pod {
    const SIDE: usize;

    fn in_squares(from: &[Self], columns: Dim, plane: &mut [Self]);
}

macro_rules! transposed {
    ($($element:ty: $vector:ident, $side:expr;)*) => {$(
        impl Transposed for $element {
            const SIDE: usize = $side;

            fn in_squares(from: &[Self], columns: Dim, plane: &mut [Self]) {
                dispatch!(Level::new(), simd => in_squares::<_, fearless_simd::$vector<_>, $side>(simd, from, columns, plane))
            }
        }
    )*};
}

transposed! {
    u16: u16x16, 16;
    u32: u32x16, 16;
    u64: u64x8, 8;
}

/// Fills `plane` where the source runs down its columns.
fn transpose<T: Transposed>(from: &[T], rows: Dim, columns: Dim, plane: &mut [T]) {
    for (strip, first) in plane.chunks_mut(STRIP * columns.len).zip((0..).step_by(STRIP)) {
        let (height, from) = (strip.len() / columns.len, &from[first * rows.stride..]);
        if rows.stride == 1 && height.min(columns.len) >= T::SIDE {
            T::in_squares(from, columns, strip);
            continue;
        }
        for column in 0..columns.len {
            let from = &from[column * columns.stride..];
            (0..height).for_each(|row| strip[row * columns.len + column] = from[row * rows.stride]);
        }
    }
}

/// The last square each way overlaps the one before it.
#[inline(always)]
fn in_squares<S: Simd, V: SimdBase<S>, const SIDE: usize>(
    simd: S,
    from: &[V::Element],
    columns: Dim,
    plane: &mut [V::Element],
) {
    let starts = |len: usize| (0..len).step_by(SIDE).map(move |start| start.min(len - SIDE));
    let (height, next) = (plane.len() / columns.len, SIDE * columns.stride * size_of::<V::Element>());
    for left in starts(columns.len) {
        for top in starts(height) {
            let mut square = [V::from_slice(simd, &from[..SIDE]); SIDE];
            for (column, vector) in square.iter_mut().enumerate() {
                let source = &from[(left + column) * columns.stride + top..][..SIDE];
                prefetch(source, next);
                *vector = V::from_slice(simd, source);
            }
            for _ in 0..SIDE.ilog2() {
                let before = square;
                for pair in 0..SIDE / 2 {
                    (square[2 * pair], square[2 * pair + 1]) =
                        before[pair].interleave(before[pair + SIDE / 2]);
                }
            }
            for (row, vector) in square.iter().enumerate() {
                vector.store_slice(&mut plane[(top + row) * columns.len + left..][..SIDE]);
            }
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
        let ahead = (READ_AHEAD_BYTES / size / down.len).min(down.stride).min(STRIP);
        if wanted.len() >= FEW_COLUMNS || ahead < FEW_COLUMNS {
            return gather(size, variable, block, out);
        }
        let holds = |(held, starts, step): &&(usize, Range<usize>, Dim)| {
            (*held, *step) == (number, down) && starts.start <= wanted.start && wanted.end <= starts.end
        };
        let first =
            self.held.as_ref().filter(holds).map(|(_, starts, _)| starts.start).unwrap_or_else(|| {
                let len = ahead.min(variable.len() / size - (down.len - 1) * down.stride - wanted.start);
                // Only a reader that moves along the columns gains, so the first request fetches no more than it needs.
                let follows = self.held.as_ref().is_some_and(|(held, starts, step)| {
                    (*held, *step) == (number, down) && starts.end.abs_diff(wanted.start) < FEW_COLUMNS
                });
                let len = if follows { len } else { wanted.len() };
                self.columns
                    .resize(self.columns.len().max((len * down.len * size + LINE_BYTES).div_ceil(8)), 0);
                let skipped = to_line(&self.columns);
                let strip = Block::new(wanted.start, [Dim { len, stride: 1 }, down]);
                gather(
                    size,
                    variable,
                    &strip,
                    &mut cast_slice_mut(&mut self.columns[skipped..])[..len * down.len * size],
                );
                self.held = Some((number, wanted.start..wanted.start + len, down));
                wanted.start
            });
        out.copy_from_slice(
            &cast_slice(&self.columns[to_line(&self.columns)..])[(wanted.start - first) * down.len * size..]
                [..out.len()],
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_come_out_as_they_do_one_by_one() {
        let variable = Vec::from_iter((0..40_000u64).map(|word| word.wrapping_mul(0x9e37_79b9_7f4a_7c15)));
        let (variable, pitch) = (cast_slice(&variable), 700);
        for (size, (across, down)) in [2, 4, 8]
            .into_iter()
            .flat_map(|size| [(3, 50), (16, 16), (37, 21), (290, 33)].map(|shape| (size, shape)))
        {
            let mut read_ahead = ReadAhead::default();
            for left in (1..pitch - across).step_by(across) {
                let block =
                    Block::new(left, [Dim { len: across, stride: 1 }, Dim { len: down, stride: pitch }]);
                let mut out = vec![0u64; block.len()];
                let out = &mut cast_slice_mut(&mut out)[..block.len() * size];
                read_ahead.gather(size, (0, variable), &block, out);
                let expected = (0..block.len()).flat_map(|at| &variable[block.nth(at) * size..][..size]);
                assert!(out.iter().eq(expected), "{size} bytes, {block:?}");
            }
        }
    }
}
