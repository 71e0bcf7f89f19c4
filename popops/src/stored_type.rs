//! The element types that files hold and that models declare. The chip widens those that it lacks.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use sim::DType;

/// Declares each type with its name, its other names, its bytes in a file and its type on the chip.
macro_rules! stored_types {
    ($($variant:ident: $name:literal $(| $alias:literal)*, $bytes:literal, $on_chip:ident;)*) => {
        /// An element type of a file or a model. Every one widens exactly to a type of the chip.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[allow(missing_docs)]
        pub enum StoredType {
            $(#[serde(rename = $name $(, alias = $alias)*)] $variant,)*
        }

        impl StoredType {
            /// Every stored type.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The name used in files and on the command line.
            pub fn name(self) -> &'static str {
                [$($name),*][self as usize]
            }

            /// Bytes in one element of a file.
            pub fn bytes(self) -> usize {
                [$($bytes),*][self as usize]
            }

            /// The type that holds it on the chip.
            pub fn on_chip(self) -> DType {
                [$(DType::$on_chip),*][self as usize]
            }
        }

        impl FromStr for StoredType {
            type Err = UnknownStoredType;

            fn from_str(name: &str) -> Result<Self, UnknownStoredType> {
                match name.trim().to_lowercase().as_str() {
                    $($name $(| $alias)* => Ok(Self::$variant),)*
                    other => other.parse::<DType>().map(Self::from).or(Err(UnknownStoredType(name.to_owned()))),
                }
            }
        }
    };
}

stored_types! {
    Bool: "bool", 1, U32;
    I8: "i8" | "int8", 1, I32;
    U8: "u8" | "uint8", 1, U32;
    I16: "i16" | "int16", 2, I32;
    U16: "u16" | "uint16", 2, U32;
    I32: "i32" | "int32", 4, I32;
    U32: "u32" | "uint32", 4, U32;
    I64: "i64" | "int64", 8, I64;
    U64: "u64" | "uint64", 8, U64;
    F8E4M3: "f8e4m3", 1, F16;
    F8E4M3Fnuz: "f8e4m3fnuz", 1, F16;
    F8E5M2: "f8e5m2", 1, F16;
    F8E5M2Fnuz: "f8e5m2fnuz", 1, F16;
    F8E8M0: "f8e8m0", 1, F32;
    F16: "f16" | "float16" | "half", 2, F16;
    Bf16: "bf16" | "bfloat16", 2, F32;
    F32: "f32" | "float32", 4, F32;
    F64: "f64" | "float64" | "double", 8, F64;
}

/// A name that is not a [`StoredType`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "`{0}` is not an element type; use f16, f32, f64, bool, or an integer type from i8 and u8 to i64 and u64"
)]
pub struct UnknownStoredType(pub String);

impl fmt::Display for StoredType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl From<sim::asm::Scalar> for StoredType {
    fn from(scalar: sim::asm::Scalar) -> Self {
        scalar.name().parse().expect("a file can hold every type of a vertex's state")
    }
}

impl From<DType> for StoredType {
    fn from(dtype: DType) -> Self {
        match dtype {
            DType::F16 => Self::F16,
            DType::F32 => Self::F32,
            DType::F64 => Self::F64,
            DType::I32 => Self::I32,
            DType::U32 => Self::U32,
            DType::I64 => Self::I64,
            DType::U64 => Self::U64,
        }
    }
}
