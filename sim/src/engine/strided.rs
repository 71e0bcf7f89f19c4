//! Gathers the elements of a block into contiguous host memory.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use crate::host::simd::{LINE_BYTES, prefetch};
use crate::tensor::block::{Block, Dim};
use crate::threads::for_each_chunk;
use crate::{HostTensor, ShapeError};

/// Runs shorter than this are quicker copied element by element than by a call.
const SHORT_RUN: usize = 8;
/// Runs up to this long are too short for the host's own prefetcher to follow.
const UNFOLLOWED_BYTES: usize = 512;
/// A transposition goes in strips of this many rows, whose lines stay in the cache until they are full.
const STRIP: usize = 256;
/// A thread reorders at least this many rows at a time, so that it reads whole lines, and at least this many elements.
const SHARED_ROWS: usize = 64;
const SHARED_ELEMENTS: usize = 1 << 16;

impl HostTensor {
    /// The row-major form of a tensor whose shape is right, but whose data has the first axis varying fastest.
    pub fn from_column_major(tensor: Self) -> Result<Self, ShapeError> {
        let (size, dims) = (tensor.dtype().bytes(), Block::row_major(tensor.shape().iter().rev().copied()));
        let block = Block::new(0, dims.into_iter().rev());
        let ([rows, _, ..], 1..) = (&*block.dims, tensor.len()) else { return Ok(tensor) };
        let row = tensor.len() / rows.len;
        let share = SHARED_ELEMENTS.div_ceil(row).max(SHARED_ROWS);
        Self::build(tensor.dtype(), tensor.shape(), |out| {
            for_each_chunk(out, share * row * size, |chunk, out| {
                let part = block.outer_slice(chunk * share..rows.len.min((chunk + 1) * share));
                gather(size, tensor.bytes(), &part, out);
            })
        })
    }
}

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
    if let [outer @ .., columns] = &*block.dims
        && let Some(down) = (0..outer.len()).min_by_key(|&at| (outer[at].stride == 0, outer[at].stride))
        && outer[down].stride < columns.stride
    {
        let places = Block::row_major(block.dims.iter().map(|dim| dim.len));
        let [from, to] = [(block.offset, outer), (0, &places)].map(|(offset, dims)| {
            Block::new(offset, (0..outer.len()).filter(|&at| at != down).map(|at| dims[at]))
        });
        for plane in 0..from.len() {
            let out = (&mut out[to.nth(plane)..], places[down].stride);
            transpose(&variable[from.nth(plane)..], outer[down], *columns, out);
        }
        return;
    }
    let one = Dim { len: 1, stride: 0 };
    let (rows, columns) = match *block.dims {
        [] => (one, one),
        [columns] => (one, columns),
        [.., rows, columns] => (rows, columns),
    };
    let mut planes = out.chunks_exact_mut(rows.len * columns.len);
    block.for_each_start(2, |start| {
        let (plane, from) = (planes.next().expect("room for the block"), &variable[start..]);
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

    fn in_squares(from: &[Self], height: usize, columns: Dim, out: (&mut [Self], usize));
}

macro_rules! transposed {
    ($($element:ty: $vector:ident, $side:expr;)*) => {$(
        impl Transposed for $element {
            const SIDE: usize = $side;

            fn in_squares(from: &[Self], height: usize, columns: Dim, out: (&mut [Self], usize)) {
                dispatch!(Level::new(), simd => in_squares::<_, fearless_simd::$vector<_>, $side>(simd, from, height, columns, out))
            }
        }
    )*};
}

transposed! {
    u16: u16x16, 16;
    u32: u32x16, 16;
    u64: u64x8, 8;
}

/// Fills a plane whose rows are `pitch` apart, where the source runs down its columns.
fn transpose<T: Transposed>(from: &[T], rows: Dim, columns: Dim, (plane, pitch): (&mut [T], usize)) {
    for first in (0..rows.len).step_by(STRIP) {
        let (height, from) = (STRIP.min(rows.len - first), &from[first * rows.stride..]);
        let strip = &mut plane[first * pitch..][..(height - 1) * pitch + columns.len];
        if rows.stride == 1 && height.min(columns.len) >= T::SIDE {
            T::in_squares(from, height, columns, (strip, pitch));
            continue;
        }
        match (rows.stride, columns.len, pitch) {
            (1, 2, 2) => interleave::<T, 2>(from, columns.stride, strip),
            (1, 3, 3) => interleave::<T, 3>(from, columns.stride, strip),
            (1, 4, 4) => interleave::<T, 4>(from, columns.stride, strip),
            _ => {
                for column in 0..columns.len {
                    let from = &from[column * columns.stride..];
                    (0..height).for_each(|row| strip[row * pitch + column] = from[row * rows.stride]);
                }
            }
        }
    }
}

/// A few columns that are `pitch` apart, of a width that the compiler knows.
fn interleave<T: Pod, const WIDTH: usize>(from: &[T], pitch: usize, strip: &mut [T]) {
    let rows = strip.as_chunks_mut::<WIDTH>().0;
    let columns: [&[T]; WIDTH] = std::array::from_fn(|column| &from[column * pitch..][..rows.len()]);
    rows.iter_mut().zip(0..).for_each(|(row, at)| *row = std::array::from_fn(|column| columns[column][at]));
}

/// The last square each way overlaps the one before it.
#[inline(always)]
fn in_squares<S: Simd, V: SimdBase<S>, const SIDE: usize>(
    simd: S,
    from: &[V::Element],
    height: usize,
    columns: Dim,
    (plane, pitch): (&mut [V::Element], usize),
) {
    let starts = |len: usize| (0..len).step_by(SIDE).map(move |start| start.min(len - SIDE));
    let next = SIDE * columns.stride * size_of::<V::Element>();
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
                vector.store_slice(&mut plane[(top + row) * pitch + left..][..SIDE]);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn column_major_data_is_reordered() {
        let shapes: [&[usize]; 7] =
            [&[], &[3, 0], &[1, 9], &[700, 3], &[300, 1, 517], &[130, 35, 19], &[2, 3, 17, 4]];
        for shape in shapes {
            let stored = Vec::from_iter(0..shape.iter().product::<usize>() as u32);
            let found = HostTensor::from_column_major(HostTensor::new(shape, &stored).unwrap()).unwrap();
            let place = |at: u32| {
                let step = |(place, rest), &len| (place * len as u32 + rest % len as u32, rest / len as u32);
                shape.iter().rev().fold((0, at), step).0
            };
            assert!(
                found.values::<u32>().unwrap().iter().copied().eq(stored.into_iter().map(place)),
                "{shape:?}"
            );
        }
    }
}
