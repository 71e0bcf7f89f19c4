//! The element types that files hold.

use sim::DType;

/// An element type of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StoredType {
    Bool,
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    F16,
    Bf16,
    F32,
    F64,
}

impl StoredType {
    fn facts(self) -> (&'static str, usize, DType) {
        match self {
            Self::Bool => ("bool", 1, DType::U32),
            Self::I8 => ("i8", 1, DType::I32),
            Self::U8 => ("u8", 1, DType::U32),
            Self::I16 => ("i16", 2, DType::I32),
            Self::U16 => ("u16", 2, DType::U32),
            Self::I32 => ("i32", 4, DType::I32),
            Self::U32 => ("u32", 4, DType::U32),
            Self::I64 => ("i64", 8, DType::I64),
            Self::U64 => ("u64", 8, DType::U64),
            Self::F16 => ("f16", 2, DType::F16),
            Self::Bf16 => ("bf16", 2, DType::F32),
            Self::F32 => ("f32", 4, DType::F32),
            Self::F64 => ("f64", 8, DType::F64),
        }
    }

    pub fn name(self) -> &'static str {
        self.facts().0
    }

    pub fn bytes(self) -> usize {
        self.facts().1
    }

    /// The type that this becomes unless another is asked for.
    pub fn on_chip(self) -> DType {
        self.facts().2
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
