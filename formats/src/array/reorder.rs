//! From strides and from Fortran order to row-major order.

use prost::bytes::Bytes;
use sim::threads::for_each_chunk;
use sim::{DType, HostTensor, ShapeError};

use super::{CHUNK, Layout, TensorBytes};
use crate::Problem;

// The first and last axes are copied a tile at a time, so that both reads and writes use whole cache lines.
// Tall tiles read long runs, but shorter ones give threads more chunks to share.
const TILE_ELEMENTS: usize = 4096;
const LEAST_TILE_ROWS: usize = 64;
const MOST_TILE_ROWS: usize = 256;
const WANTED_CHUNKS: usize = 8;

/// The elements of a strided view end to end, and their order. They are copied only if they have gaps or repeats.
pub fn packed(
    bytes: &Bytes,
    first: usize,
    strides: &[isize],
    shape: &[usize],
    width: usize,
) -> Result<(Bytes, Layout), Problem> {
    let len = shape.iter().product::<usize>() * width;
    let axes =
        Vec::from_iter(shape.iter().copied().zip(strides.iter().copied()).filter(|&(len, _)| len != 1));
    let reaches = axes.iter().map(|&(len, stride)| (len as i128 - 1) * stride as i128);
    let (back, on) = reaches.fold((0, 0), |(back, on), reach| (back + reach.min(0), on + reach.max(0)));
    let is_inside = first as i128 + back >= 0 && first as i128 + on + width as i128 <= bytes.len() as i128;
    if strides.len() != shape.len() || (len > 0 && !is_inside) {
        return Err(Problem::Strides(bytes.len()));
    }
    let dense =
        |size: usize, &(len, stride): &(usize, isize)| (stride == size as isize).then_some(size * len);
    Ok(match len {
        0 => (Bytes::new(), Layout::RowMajor),
        _ if axes.iter().rev().try_fold(width, dense).is_some() => {
            (bytes.slice(first..first + len), Layout::RowMajor)
        }
        _ if axes.iter().try_fold(width, dense).is_some() => {
            (bytes.slice(first..first + len), Layout::ColumnMajor)
        }
        _ => {
            let words = HostTensor::build(DType::U64, &[len.div_ceil(8)], |out| match width {
                1 => gather::<1>(bytes, first, &axes, &mut out[..len]),
                2 => gather::<2>(bytes, first, &axes, &mut out[..len]),
                4 => gather::<4>(bytes, first, &axes, &mut out[..len]),
                _ => gather::<8>(bytes, first, &axes, &mut out[..len]),
            })?;
            (Bytes::from_owner(TensorBytes(words)).slice(..len), Layout::RowMajor)
        }
    })
}

/// Copies elements of `N` bytes, at the lengths and strides of `axes`.
fn gather<const N: usize>(source: &[u8], first: usize, axes: &[(usize, isize)], out: &mut [u8]) {
    let (&(columns, step), _) = axes.split_last().expect("one element has no gaps");
    for_each_chunk(out.as_chunks_mut::<N>().0, CHUNK, |chunk, mut out| {
        let mut element = chunk * CHUNK;
        while let Some(run) =
            out.split_off_mut(..out.len().min(columns - element % columns)).filter(|run| !run.is_empty())
        {
            let place = |(start, rest): (usize, usize), &(len, stride): &(usize, isize)| {
                (start.wrapping_add_signed((rest % len) as isize * stride), rest / len)
            };
            let (start, _) = axes.iter().rev().fold((first, element), place);
            element += run.len();
            if step == N as isize {
                run.copy_from_slice(&source[start..].as_chunks().0[..run.len()]);
                continue;
            }
            for (slot, column) in run.iter_mut().zip(0..) {
                slot.copy_from_slice(&source[start.wrapping_add_signed(column * step)..][..N]);
            }
        }
    });
}

/// Reorders a tensor whose shape is right but whose data has the first axis varying fastest.
pub fn to_row_major(tensor: HostTensor) -> Result<HostTensor, ShapeError> {
    let axes: Vec<usize> = tensor.shape().iter().copied().filter(|&len| len != 1).collect();
    if axes.len() < 2 || tensor.is_empty() {
        return Ok(tensor);
    }
    HostTensor::build(tensor.dtype(), tensor.shape(), |out| {
        sim::with_element!(tensor.dtype(), T => {
            reverse_axes::<T>(bytemuck::cast_slice(tensor.bytes()), bytemuck::cast_slice_mut(out), &axes)
        });
    })
}

fn reverse_axes<T: sim::Element>(source: &[T], out: &mut [T], axes: &[usize]) {
    let &[rows, ref middle @ .., columns] = axes else { unreachable!("one axis has one order") };
    let (row_len, column_stride) = (source.len() / rows, source.len() / columns);
    let tile_rows = (rows / WANTED_CHUNKS).clamp(LEAST_TILE_ROWS, MOST_TILE_ROWS);
    let (tile_columns, chunk_rows) = (TILE_ELEMENTS / tile_rows, CHUNK.div_ceil(row_len).max(tile_rows));
    for_each_chunk(out, chunk_rows * row_len, |chunk, out| {
        for first in (0..columns).step_by(tile_columns) {
            let width = tile_columns.min(columns - first);
            for plane in 0..row_len / columns {
                let from = first * column_stride + plane * rows + chunk * chunk_rows;
                let to = row_major_index(plane, middle) * columns + first;
                for (row, out) in out.chunks_exact_mut(row_len).enumerate() {
                    let source = &source[from + row..];
                    for (column, slot) in out[to..][..width].iter_mut().enumerate() {
                        *slot = source[column * column_stride];
                    }
                }
            }
        }
    });
}

fn row_major_index(mut fortran_index: usize, axes: &[usize]) -> usize {
    let mut index = 0;
    for &len in axes {
        index = index * len + fortran_index % len;
        fortran_index /= len;
    }
    index
}
