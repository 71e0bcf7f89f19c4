//! Types that are narrower than those that hold them on the chip.

use std::borrow::Cow;
use std::collections::HashMap;

use half::bf16;
use popops::StoredType;
use popops::workload::Number;
use sim::{DType, HostTensor};

use super::{Array, Converted};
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
        return match Number::all(wide).find(|value| value.whole().is_none_or(|whole| !range.contains(&whole)))
        {
            Some(value) => overflow(value),
            None => Ok(Converted { tensor: wide.clone(), rounded: 0 }),
        };
    }
    let (values, mut rounded, mut lost) = (wide.values::<f64>().unwrap_or_default(), 0, None);
    let doubles = HostTensor::build(DType::F64, wide.shape(), |out| {
        for (&value, out) in values.iter().zip(bytemuck::cast_slice_mut::<_, f64>(out)) {
            *out = to.nearest(value);
            if *out != value && !value.is_nan() {
                rounded += 1;
                lost = lost.or(out.is_nan().then_some(value));
            }
        }
    })?;
    match lost {
        Some(value) => overflow(Number::Float(value)),
        None => Ok(Converted { rounded, ..Array::from(doubles).convert(to.on_chip().into())? }),
    }
}
