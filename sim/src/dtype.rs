//! Element types.

use std::fmt;
use std::str::FromStr;

use half::f16;
use serde::{Deserialize, Serialize};

/// Bytes in a register, and the least that the chip stores or exchanges.
pub(crate) const WORD: usize = 4;

/// The type of a tensor's elements. The chip holds a 64-bit element as two words, low first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs)]
pub enum DType {
    #[serde(alias = "float16", alias = "half")]
    F16,
    #[serde(alias = "float32")]
    F32,
    #[serde(alias = "float64", alias = "double")]
    F64,
    I32,
    U32,
    I64,
    U64,
}

impl DType {
    /// Every element type.
    pub const ALL: [Self; 7] = [Self::F16, Self::F32, Self::F64, Self::I32, Self::U32, Self::I64, Self::U64];

    /// Bytes in one element.
    pub const fn bytes(self) -> usize {
        match self {
            Self::F16 => 2,
            Self::F32 | Self::I32 | Self::U32 => 4,
            Self::F64 | Self::I64 | Self::U64 => 8,
        }
    }

    /// Whether this is `f16`, `f32` or `f64`.
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32 | Self::F64)
    }

    /// Whether the chip has float instructions for it. It has none for `f64`.
    pub const fn has_float_instructions(self) -> bool {
        matches!(self, Self::F16 | Self::F32)
    }

    /// Whether this is `u32` or `u64`.
    pub const fn is_unsigned(self) -> bool {
        matches!(self, Self::U32 | Self::U64)
    }

    /// The name used in files and on the command line.
    pub const fn name(self) -> &'static str {
        ["f16", "f32", "f64", "i32", "u32", "i64", "u64"][self as usize]
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A name that is not one of the element types.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{0}` is not an element type; use f16, f32, f64, i32, u32, i64 or u64")]
pub struct UnknownDType(pub String);

impl FromStr for DType {
    type Err = UnknownDType;

    fn from_str(name: &str) -> Result<Self, UnknownDType> {
        // NumPy, PyTorch and Poplar disagree on the sizes of `float` and `int`, so those are not taken.
        Ok(match name.trim().to_lowercase().as_str() {
            "f16" | "float16" | "fp16" | "half" => Self::F16,
            "f32" | "float32" | "fp32" | "single" => Self::F32,
            "f64" | "float64" | "fp64" | "double" => Self::F64,
            "i32" | "int32" => Self::I32,
            "u32" | "uint32" => Self::U32,
            "i64" | "int64" => Self::I64,
            "u64" | "uint64" => Self::U64,
            _ => return Err(UnknownDType(name.to_owned())),
        })
    }
}

/// A Rust type that a tensor can hold.
pub trait Element: bytemuck::Pod + PartialOrd + fmt::Debug + fmt::Display + Send + Sync {
    /// The matching tag.
    const DTYPE: DType;
}

macro_rules! elements {
    ($($rust:ty => $dtype:ident),*) => {
        $(impl Element for $rust {
            const DTYPE: DType = DType::$dtype;
        })*
    };
}
elements!(f16 => F16, f32 => F32, f64 => F64, i32 => I32, u32 => U32, i64 => I64, u64 => U64);

/// Evaluates an expression with a type alias bound to the Rust type of a [`DType`].
///
/// ```
/// let bytes = sim::with_element!(sim::DType::F16, T => size_of::<T>());
/// assert_eq!(bytes, 2);
/// ```
#[macro_export]
macro_rules! with_element {
    ($dtype:expr, $T:ident => $body:expr) => {
        match $dtype {
            $crate::DType::F16 => {
                type $T = $crate::f16;
                $body
            }
            $crate::DType::F32 => {
                type $T = f32;
                $body
            }
            $crate::DType::F64 => {
                type $T = f64;
                $body
            }
            $crate::DType::I32 => {
                type $T = i32;
                $body
            }
            $crate::DType::U32 => {
                type $T = u32;
                $body
            }
            $crate::DType::I64 => {
                type $T = i64;
                $body
            }
            $crate::DType::U64 => {
                type $T = u64;
                $body
            }
        }
    };
}

/// The nearest f16, ties to even. `f16::from_f64` can round twice, through f32.
pub fn nearest_f16(value: f64) -> f16 {
    // Rounding to odd first leaves a trace of the lost bits for the second rounding to see.
    let single = value as f32;
    if f64::from(single) == value || !single.is_finite() {
        return f16::from_f32(single);
    }
    let toward_zero = single.to_bits() - u32::from(f64::from(single).abs() > value.abs());
    f16::from_f32(f32::from_bits(toward_zero | 1))
}
