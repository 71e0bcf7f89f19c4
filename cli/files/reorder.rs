//! From Fortran order to row-major order.

use sim::random::for_each_chunk;
use sim::{HostTensor, ShapeError};

/// A tile is copied at a time. Its columns are long runs of the source, and few enough to stay in the cache.
const TILE_ROWS: usize = 256;
const TILE_COLUMNS: usize = 8;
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
    let rows = axes[0];
    let row_len = source.len() / rows;
    let chunk_rows = CHUNK.div_ceil(row_len).next_multiple_of(TILE_ROWS);
    // Where the first row keeps its element `column` in the source.
    let start_of = |mut column: usize| {
        let mut offset = 0;
        for &len in axes[2..].iter().rev() {
            offset = offset * len + column % len;
            column /= len;
        }
        (offset * axes[1] + column) * rows
    };
    for_each_chunk(out, chunk_rows * row_len, |chunk, out| {
        let (first_row, height) = (chunk * chunk_rows, out.len() / row_len);
        let column = |index| &source[start_of(index) + first_row..][..height];
        let tiled = row_len - row_len % TILE_COLUMNS;
        for first in (0..tiled).step_by(TILE_COLUMNS) {
            let columns: [&[T]; TILE_COLUMNS] = std::array::from_fn(|index| column(first + index));
            for row in 0..height {
                out[row * row_len + first..][..TILE_COLUMNS]
                    .copy_from_slice(&columns.map(|column| column[row]));
            }
        }
        for index in tiled..row_len {
            out[index..].iter_mut().step_by(row_len).zip(column(index)).for_each(|(slot, &x)| *slot = x);
        }
    });
}
