//! Types that are narrower than those that hold them on the chip.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use half::bf16;
use popops::StoredType;
use popops::workload::Number;
use sim::threads::for_each_chunk;
use sim::{DType, HostTensor};

use super::{Array, CHUNK, Converted};
use crate::Problem;

/// The elements of a widened result as its declared type `dtype`, row-major and in the host's byte order.
///
/// # Panics
/// If the tensor's type is not the one that holds `dtype` on the chip.
pub fn narrow(tensor: &HostTensor, dtype: StoredType) -> Cow<'_, [u8]> {
    assert_eq!(tensor.dtype(), dtype.on_chip(), "the type that holds {dtype}");
    if dtype.is_native() {
        return tensor.bytes().into();
    }
    if let Some(values) = dtype.byte_values() {
        // All NaNs are one, and so are both zeros in a type that has only one.
        let key = |value: f64| if value.is_nan() { u64::MAX } else { value.to_bits() };
        let bytes =
            HashMap::<_, _>::from_iter(values.into_iter().map(|value| key(value.into())).zip(0..=u8::MAX));
        return Number::all(tensor)
            .map(|value| bytes.get(&key(value.to_f64())).copied().unwrap_or(0))
            .collect();
    }
    let words = tensor.bytes().as_chunks().0.iter().map(|&word| u32::from_ne_bytes(word));
    match (dtype, dtype.bytes()) {
        (StoredType::Bf16, _) => {
            words.flat_map(|word| bf16::from_f32(f32::from_bits(word)).to_ne_bytes()).collect()
        }
        (_, 2) => words.flat_map(|word| (word as u16).to_ne_bytes()).collect(),
        _ => words.map(|word| word as u8).collect(),
    }
}

/// Holds words to the range of the narrow integer `to`, or rounds doubles to the narrow float `to`.
pub(super) fn confine(wide: &HostTensor, to: StoredType) -> Result<Converted, Problem> {
    let overflow = |value: Number| Err(Problem::Overflow { value: value.to_string(), to });
    if let Some(range) = to.integers() {
        // Counted from the least value, signed and unsigned words are out of range alike.
        let (least, span) = (*range.start() as u32, (range.end() - range.start()) as u32);
        let words: &[u32] = bytemuck::cast_slice(wide.bytes());
        return match words.iter().position(|word| word.wrapping_sub(least) > span) {
            Some(at) => overflow(Number::all(wide).nth(at).expect("a word is an element")),
            None => Ok(Converted { tensor: wide.clone(), rounded: 0 }),
        };
    }
    let values = wide.values::<f64>().unwrap_or_default();
    let (rounded, first_lost) = (AtomicUsize::new(0), AtomicUsize::new(usize::MAX));
    let singles = HostTensor::build(DType::F32, wide.shape(), |out| {
        for_each_chunk(bytemuck::cast_slice_mut::<_, f32>(out), CHUNK, |chunk, out| {
            let mut count = 0;
            for (at, out) in (chunk * CHUNK..).zip(out) {
                let (value, nearest) = (values[at], to.nearest(values[at]));
                *out = nearest as f32;
                count += usize::from(nearest != value && !value.is_nan());
                if nearest.is_nan() && !value.is_nan() {
                    first_lost.fetch_min(at, Relaxed);
                }
            }
            rounded.fetch_add(count, Relaxed);
        });
    })?;
    match values.get(first_lost.into_inner()) {
        Some(&value) => overflow(Number::Float(value)),
        None => Ok(Converted {
            rounded: rounded.into_inner(),
            ..Array::from(singles).convert(to.on_chip().into())?
        }),
    }
}
