//! Plain host models, which vertices are checked against.

use std::cmp::Ordering;
use std::ops::Range;

use sim::{DType, HostTensor};

/// How elements `a` and `b` compare. `None` if either is a NaN.
pub(crate) fn compare(data: &HostTensor, a: usize, b: usize) -> Option<Ordering> {
    sim::with_element!(data.dtype(), T => {
        let values = data.values::<T>().expect("its own type");
        values[a].partial_cmp(&values[b])
    })
}

/// Where in `row` its lower median is under a stable sort. It has no NaN.
pub(crate) fn median(data: &HostTensor, row: Range<usize>) -> usize {
    let mut order = Vec::from_iter(row.clone());
    order.sort_by(|&a, &b| compare(data, a, b).expect("made-up data has no NaN"));
    order[(row.len() - 1) / 2] - row.start
}

/// The elements at `positions`, bit for bit.
pub(crate) fn pick(data: &HostTensor, positions: &[usize]) -> HostTensor {
    sim::with_element!(data.dtype(), T => {
        let values = data.values::<T>().expect("its own type");
        HostTensor::vector(&positions.iter().map(|&at| values[at]).collect::<Vec<_>>())
    })
}

/// `convert` of each element, which must be of type `T`.
pub(crate) fn map<T: sim::Element, U>(data: &HostTensor, convert: impl Fn(T) -> U) -> Vec<U> {
    data.values().expect("its own type").iter().map(|&x| convert(x)).collect()
}

/// Halves as floats, and any other type as it is.
pub(crate) fn widened(data: HostTensor) -> HostTensor {
    if data.dtype() != DType::F16 {
        return data;
    }
    HostTensor::vector(&data.floats())
}

/// The same elements, but with one pattern for every NaN.
pub(crate) fn with_one_nan(data: &HostTensor) -> HostTensor {
    let (size, copy) = (data.dtype().bytes(), |bytes: &mut [u8]| bytes.copy_from_slice(data.bytes()));
    let fill = |bytes: &mut [u8]| {
        copy(bytes);
        let nans = bytes.chunks_mut(size).enumerate().filter(|&(at, _)| compare(data, at, at).is_none());
        nans.for_each(|(_, nan)| nan.fill(u8::MAX));
    };
    HostTensor::build(data.dtype(), data.shape(), fill).expect("room for a copy")
}

/// Positions as `i32` indices.
pub(crate) fn indices(positions: impl IntoIterator<Item = usize>) -> HostTensor {
    HostTensor::vector(&positions.into_iter().map(|at| at as i32).collect::<Vec<_>>())
}

/// Data drawn from a few values: zeros of both signs, the ends of the type and, if asked, NaNs.
#[cfg(test)]
pub(crate) fn awkward(dtype: DType, len: usize, with_nan: bool) -> HostTensor {
    let floats = [0.0, -0.0, f32::INFINITY, f32::NEG_INFINITY, -1.5, 0.0, 2.0, f32::NAN, -f32::NAN];
    let floats = &floats[..if with_nan { 9 } else { 7 }];
    let wide = [0, 1, -1, i64::MIN, i64::MAX, 1 << 31, 1 << 32, (1 << 32) + (1 << 31), -(1 << 32)];
    let words = [0, 1, -1, i32::MIN, i32::MAX];
    let pool = match dtype {
        DType::F16 => HostTensor::vector(&floats.iter().map(|&x| sim::f16::from_f32(x)).collect::<Vec<_>>()),
        DType::F32 => HostTensor::vector(floats),
        DType::F64 => {
            // The last few differ only in their low words, or are below every `f32`.
            let close = [2.0 + 1e-12, -1.5 - 1e-12, -1.5f64.next_up(), 1e-300, -1e-300];
            HostTensor::vector(&Vec::from_iter(floats.iter().map(|&x| f64::from(x)).chain(close)))
        }
        DType::I32 => HostTensor::vector(&words),
        DType::U32 => HostTensor::vector(&words.map(|x| x as u32)),
        DType::I64 => HostTensor::vector(&wide),
        DType::U64 => HostTensor::vector(&wide.map(|x| x as u64)),
    };
    let draws =
        sim::random::tensor(DType::U32, &[len], sim::random::Distribution::Uniform, len as u64).unwrap();
    let draws = draws.values::<u32>().unwrap().iter();
    pick(&pool, &draws.map(|&draw| draw as usize % pool.len()).collect::<Vec<_>>())
}
