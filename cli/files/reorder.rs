//! From Fortran order to row-major order.

use sim::threads::for_each_chunk;
use sim::{HostTensor, ShapeError};

// The first and last axes are copied a tile at a time, so that both reads and writes use whole cache lines.
// Tall tiles read long runs, but shorter ones give threads more chunks to share.
const TILE_ELEMENTS: usize = 4096;
const LEAST_TILE_ROWS: usize = 64;
const MOST_TILE_ROWS: usize = 256;
const WANTED_CHUNKS: usize = 8;
/// The fewest elements worth handing to a thread.
const CHUNK: usize = 1 << 17;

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
