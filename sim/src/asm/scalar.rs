//! The types of a vertex's state, and numbers of them.

use std::fmt;
use std::str::FromStr;

use serde::Deserialize;

use super::FieldProblem;
use crate::{DType, nearest_f16};

/// The type of a value, or of a field's elements. Outside the tile, one of under 32 bits that is no float is widened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs)]
pub enum Scalar {
    F16,
    F32,
    Bool,
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
}

impl Scalar {
    /// Its name, its bytes in tile memory, and the type of a tensor of it.
    const fn facts(self) -> (&'static str, usize, DType) {
        match self {
            Self::F16 => ("f16", 2, DType::F16),
            Self::F32 => ("f32", 4, DType::F32),
            Self::Bool => ("bool", 1, DType::U32),
            Self::I8 => ("i8", 1, DType::I32),
            Self::U8 => ("u8", 1, DType::U32),
            Self::I16 => ("i16", 2, DType::I32),
            Self::U16 => ("u16", 2, DType::U32),
            Self::I32 => ("i32", 4, DType::I32),
            Self::U32 => ("u32", 4, DType::U32),
            Self::I64 => ("i64", 8, DType::I64),
            Self::U64 => ("u64", 8, DType::U64),
        }
    }

    /// Its name in a description.
    pub const fn name(self) -> &'static str {
        self.facts().0
    }

    /// Its size in tile memory.
    pub const fn bytes(self) -> usize {
        self.facts().1
    }

    /// The type of the tensors that a field of it takes and gives.
    pub const fn dtype(self) -> DType {
        self.facts().2
    }

    fn is_signed(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    /// The bytes of `number`. A float is rounded, and any other must fit exactly.
    pub(super) fn encode(self, number: Number) -> Result<Vec<u8>, FieldProblem> {
        let (float, integer) = match number {
            Number::Integer(integer) => (integer as f64, Some(integer)),
            Number::Float(float) => (float, (float.fract() == 0.0).then_some(float as i128)),
        };
        let count = if self == Self::Bool { 2 } else { 1i128 << (8 * self.bytes()) };
        let least = if self.is_signed() { -count / 2 } else { 0 };
        let bits = match self {
            Self::F16 => Some(nearest_f16(float))
                .filter(|half| half.is_finite() == float.is_finite())
                .map(|half| half.to_bits().into()),
            Self::F32 => Some(float as f32)
                .filter(|single| single.is_finite() == float.is_finite())
                .map(|single| single.to_bits().into()),
            _ => integer.filter(|integer| (least..least + count).contains(integer)),
        };
        let bits =
            bits.ok_or_else(|| FieldProblem::Overflows { value: number.to_string(), room: self.name() })?;
        Ok(bits.to_le_bytes()[..self.bytes()].to_vec())
    }

    /// A tensor's elements, as they lie in tile memory.
    pub(super) fn pack(self, elements: &[u8]) -> Result<Vec<u8>, FieldProblem> {
        if self.bytes() == self.dtype().bytes() {
            return Ok(elements.to_vec());
        }
        let narrow = elements.as_chunks().0.iter().map(|word| self.encode(i32::from_le_bytes(*word).into()));
        Ok(narrow.collect::<Result<Vec<_>, _>>()?.concat())
    }

    /// The reverse of [`pack`](Self::pack).
    pub(super) fn unpack(self, packed: &[u8], elements: &mut Vec<u8>) {
        if self.bytes() == self.dtype().bytes() {
            return elements.extend_from_slice(packed);
        }
        for element in packed.chunks(self.bytes()) {
            let fill = if self.is_signed() && element[element.len() - 1] >= 0x80 { 0xff } else { 0 };
            elements.extend(element.iter().copied().chain([fill; 3]).take(4));
        }
    }
}

/// A value, before it has a type.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(from = "WrittenNumber")]
#[allow(missing_docs)]
pub enum Number {
    Integer(i128),
    Float(f64),
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a number")]
enum WrittenNumber {
    Bool(bool),
    Signed(i64),
    Unsigned(u64),
    Float(f64),
}

impl From<WrittenNumber> for Number {
    fn from(written: WrittenNumber) -> Self {
        match written {
            WrittenNumber::Bool(number) => number.into(),
            WrittenNumber::Signed(number) => number.into(),
            WrittenNumber::Unsigned(number) => number.into(),
            WrittenNumber::Float(number) => number.into(),
        }
    }
}

macro_rules! numbers {
    ($($variant:ident: $($from:ty),*;)*) => {
        $($(impl From<$from> for Number {
            fn from(number: $from) -> Self {
                Self::$variant(number.into())
            }
        })*)*
    };
}

numbers! {
    Integer: bool, i32, u32, i64, u64;
    Float: f32, f64;
}

impl FromStr for Number {
    type Err = std::num::ParseFloatError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim().replace('_', "");
        let integer =
            text.strip_prefix("0x").map_or_else(|| text.parse(), |digits| i128::from_str_radix(digits, 16));
        // An integer has no negative zero.
        integer
            .ok()
            .filter(|_| text != "-0")
            .map_or_else(|| text.parse().map(Self::Float), |integer| Ok(Self::Integer(integer)))
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(integer) => write!(f, "{integer}"),
            Self::Float(float) => write!(f, "{float:?}"),
        }
    }
}
