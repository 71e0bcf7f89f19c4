//! Packs an array that has any strides, such as a view of NumPy's.

use prost::bytes::Bytes;
use sim::threads::for_each_chunk;
use sim::{DType, HostTensor};

use super::{CHUNK, Layout, TensorBytes};
use crate::Problem;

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
