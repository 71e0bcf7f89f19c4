//! Numbers written in a file, with integers kept exact.

use std::fmt;

use serde::de::Visitor;
use serde::{Deserialize, Deserializer, Serialize};
use sim::{DType, Element, HostTensor, f16, nearest_f16};

use super::InputProblem;
use crate::StoredType;

/// A number as it was written, or an element of any type exactly.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(untagged)]
#[allow(missing_docs)]
pub enum Number {
    Signed(i64),
    Unsigned(u64),
    Float(f64),
}

impl Number {
    /// The elements of `tensor`, in row-major order.
    pub fn all(tensor: &HostTensor) -> impl ExactSizeIterator<Item = Self> {
        fn at<T: Element>(tensor: &HostTensor, index: usize) -> T {
            tensor.values().unwrap_or_default()[index]
        }
        (0..tensor.len()).map(|index| match tensor.dtype() {
            DType::F16 => Self::Float(at::<f16>(tensor, index).into()),
            DType::F32 => Self::Float(at::<f32>(tensor, index).into()),
            DType::F64 => Self::Float(at(tensor, index)),
            DType::I32 => Self::Signed(at::<i32>(tensor, index).into()),
            DType::U32 => Self::Unsigned(at::<u32>(tensor, index).into()),
            DType::I64 => Self::Signed(at(tensor, index)),
            DType::U64 => Self::Unsigned(at(tensor, index)),
        })
    }

    /// The nearest `f32`.
    #[inline(always)]
    pub fn to_f32(self) -> f32 {
        match self {
            Self::Signed(x) => x as f32,
            Self::Unsigned(x) => x as f32,
            Self::Float(x) => x as f32,
        }
    }

    /// The nearest `f64`.
    #[inline(always)]
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Signed(x) => x as f64,
            Self::Unsigned(x) => x as f64,
            Self::Float(x) => x,
        }
    }

    /// Its value, if it has no fraction. A float that is too large saturates, far past every element type.
    pub fn whole(self) -> Option<i128> {
        match self {
            Self::Signed(x) => Some(x.into()),
            Self::Unsigned(x) => Some(x.into()),
            Self::Float(x) => (x.fract() == 0.0).then_some(x as i128),
        }
    }
}

/// By value, except that NaN equals itself.
impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        let (a, b) = (self.to_f64(), other.to_f64());
        self.whole() == other.whole() && (a == b || (a.is_nan() && b.is_nan()))
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Signed(x) => x.fmt(f),
            Self::Unsigned(x) => x.fmt(f),
            Self::Float(x) => write!(f, "{x:?}"),
        }
    }
}

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Spelling;
        impl Visitor<'_> for Spelling {
            type Value = Number;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a number")
            }

            fn visit_bool<E>(self, x: bool) -> Result<Number, E> {
                Ok(Number::Unsigned(x.into()))
            }

            fn visit_i64<E>(self, x: i64) -> Result<Number, E> {
                Ok(Number::Signed(x))
            }

            fn visit_u64<E>(self, x: u64) -> Result<Number, E> {
                Ok(Number::Unsigned(x))
            }

            fn visit_f64<E>(self, x: f64) -> Result<Number, E> {
                Ok(Number::Float(x))
            }
        }
        deserializer.deserialize_any(Spelling)
    }
}

/// The first of f32, f64, i64 and u64 that keeps every digit of `numbers`. So 0.1 is an f32, and 1e-60 is not.
pub(super) fn natural_type(numbers: &[Number]) -> StoredType {
    let suits_f32 = |&number: &Number| {
        let single = number.to_f32();
        number == Number::Float(single.into())
            || matches!(number, Number::Float(x) if single.to_string().parse() == Ok(x))
    };
    if numbers.iter().all(suits_f32) {
        return StoredType::F32;
    }
    let is_exact = |&dtype: &StoredType| matches!(vector(numbers, dtype), Ok((_, 0)));
    [StoredType::F64, StoredType::I64, StoredType::U64].into_iter().find(is_exact).unwrap_or(StoredType::F64)
}

/// `numbers` as a vector that holds `dtype`, and how many of them that rounded.
pub(super) fn vector(numbers: &[Number], dtype: StoredType) -> Result<(HostTensor, usize), InputProblem> {
    let number = |number: Number| dtype.nearest(number.to_f64());
    match dtype.on_chip() {
        DType::F16 => floats(numbers, dtype, |x| nearest_f16(number(x))),
        DType::F32 if dtype.is_native() => floats(numbers, dtype, Number::to_f32),
        DType::F32 => floats(numbers, dtype, |x| number(x) as f32),
        DType::F64 => floats(numbers, dtype, Number::to_f64),
        DType::I32 => integers::<i32>(numbers, dtype),
        DType::U32 => integers::<u32>(numbers, dtype),
        DType::I64 => integers::<i64>(numbers, dtype),
        DType::U64 => integers::<u64>(numbers, dtype),
    }
}

fn floats<T: Element + Into<f64>>(
    numbers: &[Number],
    dtype: StoredType,
    nearest: impl Fn(Number) -> T,
) -> Result<(HostTensor, usize), InputProblem> {
    let values: Vec<T> = numbers.iter().map(|&number| nearest(number)).collect();
    let pairs = numbers.iter().zip(&values).map(|(&number, &value)| (number, value.into()));
    let mut rounded = pairs.filter(|&(number, value)| number != Number::Float(value));
    let count = rounded.clone().count();
    match rounded.find(|(_, value)| !value.is_finite()) {
        Some((value, _)) => Err(InputProblem::Unrepresentable { value, dtype }),
        None => Ok((HostTensor::vector(&values), count)),
    }
}

fn integers<T: Element + TryFrom<i128>>(
    numbers: &[Number],
    dtype: StoredType,
) -> Result<(HostTensor, usize), InputProblem> {
    let exact = |&value: &Number| {
        let whole = value.whole().filter(|whole| dtype.integers().is_some_and(|range| range.contains(whole)));
        whole.and_then(|whole| T::try_from(whole).ok()).ok_or(InputProblem::Unrepresentable { value, dtype })
    };
    Ok((HostTensor::vector(&numbers.iter().map(exact).collect::<Result<Vec<T>, _>>()?), 0))
}

#[cfg(test)]
mod tests {
    use StoredType::*;

    use super::*;

    fn numbers(text: &str) -> Vec<Number> {
        crate::ron_text::parse(text, "values").unwrap()
    }

    #[test]
    fn large_integers_are_exact_or_counted_as_rounded() {
        let (exact, _) = vector(&numbers("[9007199254740993, 18446744073709551615, 2.0]"), U64).unwrap();
        assert_eq!(exact.values::<u64>().unwrap(), [(1 << 53) + 1, u64::MAX, 2]);
        assert_eq!(vector(&numbers("[9007199254740993, 0.5, 0.1, NaN, -inf]"), F32).unwrap().1, 2);
        for (text, dtype) in [("[-1]", U32), ("[0.5]", I64), ("[70000]", F16), ("[128]", I8), ("[2]", Bool)] {
            assert!(vector(&numbers(text), dtype).is_err(), "{text}");
        }
    }

    #[test]
    fn values_with_no_type_keep_their_digits() {
        for (text, dtype) in [
            ("[0.1, 16777216, 1e30, NaN, -inf]", F32),
            ("[1e-60]", F64),
            ("[16777217]", F64),
            ("[0.123456789]", F64),
            ("[9007199254740993, -1]", I64),
            ("[18446744073709551615]", U64),
        ] {
            assert_eq!(natural_type(&numbers(text)), dtype, "{text}");
        }
    }
}
