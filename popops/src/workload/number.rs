//! Numbers written in a file, with integers kept exact.

use std::fmt;

use serde::de::Visitor;
use serde::{Deserialize, Deserializer, Serialize};
use sim::{DType, Element, HostTensor, nearest_f16};

use super::InputProblem;

/// A number as it was written.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(untagged)]
#[allow(missing_docs)]
pub enum Number {
    Signed(i64),
    Unsigned(u64),
    Float(f64),
}

impl Number {
    /// The nearest `f64`.
    pub(crate) fn to_f64(self) -> f64 {
        match self {
            Self::Signed(x) => x as f64,
            Self::Unsigned(x) => x as f64,
            Self::Float(x) => x,
        }
    }

    /// A float that is too large saturates, far past every element type.
    fn whole(self) -> Option<i128> {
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

/// `numbers` as a vector of `dtype`, and how many of them that rounded.
pub(super) fn vector(numbers: &[Number], dtype: DType) -> Result<(HostTensor, usize), InputProblem> {
    let single = |number| match number {
        Number::Signed(x) => x as f32,
        Number::Unsigned(x) => x as f32,
        Number::Float(x) => x as f32,
    };
    match dtype {
        DType::F16 => floats(numbers, |number| nearest_f16(number.to_f64())),
        DType::F32 => floats(numbers, single),
        DType::F64 => floats(numbers, Number::to_f64),
        DType::I32 => integers::<i32>(numbers),
        DType::U32 => integers::<u32>(numbers),
        DType::I64 => integers::<i64>(numbers),
        DType::U64 => integers::<u64>(numbers),
    }
}

fn floats<T: Element + Into<f64>>(
    numbers: &[Number],
    nearest: impl Fn(Number) -> T,
) -> Result<(HostTensor, usize), InputProblem> {
    let values: Vec<T> = numbers.iter().map(|&number| nearest(number)).collect();
    let pairs = numbers.iter().zip(&values).map(|(&number, &value)| (number, value.into()));
    let mut rounded = pairs.filter(|&(number, value)| number != Number::Float(value));
    let count = rounded.clone().count();
    match rounded.find(|(_, value)| value.is_infinite()) {
        Some((value, _)) => Err(InputProblem::Unrepresentable { value, dtype: T::DTYPE }),
        None => Ok((HostTensor::vector(&values), count)),
    }
}

fn integers<T: Element + TryFrom<i128>>(numbers: &[Number]) -> Result<(HostTensor, usize), InputProblem> {
    let exact = |&value: &Number| {
        let whole = value.whole().and_then(|whole| T::try_from(whole).ok());
        whole.ok_or(InputProblem::Unrepresentable { value, dtype: T::DTYPE })
    };
    Ok((HostTensor::vector(&numbers.iter().map(exact).collect::<Result<Vec<T>, _>>()?), 0))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str, dtype: DType) -> Result<(HostTensor, usize), InputProblem> {
        vector(&crate::ron_text::parse::<Vec<Number>>(text, "values").unwrap(), dtype)
    }

    #[test]
    fn large_integers_are_exact_or_counted_as_rounded() {
        let (exact, _) = read("[9007199254740993, 18446744073709551615, 2.0]", DType::U64).unwrap();
        assert_eq!(exact.values::<u64>().unwrap(), [(1 << 53) + 1, u64::MAX, 2]);
        assert_eq!(read("[9007199254740993, 0.5, 0.1, NaN, -inf]", DType::F32).unwrap().1, 2);
        for (text, dtype) in [("[-1]", DType::U32), ("[0.5]", DType::I64), ("[70000]", DType::F16)] {
            assert!(read(text, dtype).is_err(), "{text}");
        }
    }
}
