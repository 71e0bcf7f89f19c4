//! From Fortran order to row-major order.

use sim::random::for_each_chunk;
use sim::{HostTensor, ShapeError};

/// The side of a square copied at a time, so that both its reads and its writes use whole cache lines.
const SIDE: usize = 32;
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
    let chunk_rows = CHUNK.div_ceil(row_len).next_multiple_of(SIDE);
    // Where the first row keeps its element `column` in the source.
    let start_of = |mut column: usize| {
        let mut offset = 0;
        for &len in axes[1..].iter().rev() {
            offset = offset * len + column % len;
            column /= len;
        }
        offset * rows
    };
    for_each_chunk(out, chunk_rows * row_len, |chunk, out| {
        for first in (0..row_len).step_by(SIDE) {
            let starts: [usize; SIDE] = std::array::from_fn(|column| start_of(first + column));
            for (row, out) in (chunk * chunk_rows..).zip(out.chunks_exact_mut(row_len)) {
                out[first..].iter_mut().zip(&starts).for_each(|(slot, start)| *slot = source[start + row]);
            }
        }
    });
}
