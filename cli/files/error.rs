//! What can be wrong with a tensor file.

use std::io;

use sim::{DType, ShapeError};

/// A problem, and the file or tensor that has it.
#[derive(Debug, thiserror::Error)]
#[error("{origin}: {problem}")]
pub struct FileError {
    pub origin: String,
    pub problem: Problem,
}

/// What is wrong with a file or a tensor in it.
#[derive(Debug, thiserror::Error)]
pub enum Problem {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Shape(#[from] ShapeError),
    #[error("not a regular file")]
    NotAFile,
    #[error("tensor files end in .npy, .npz, .safetensors, .pb or .onnx")]
    Extension,
    #[error("not a valid {format}: {cause}")]
    Corrupt { format: &'static str, cause: String },
    #[error("truncated or corrupt: the header promises {promised} bytes, but there are {found}")]
    Length { promised: u64, found: u64 },
    #[error("elements of type {0} are not supported; use floats of 16 bits or more, integers or booleans")]
    Type(String),
    #[error("{value} does not fit in {to}")]
    Overflow { value: String, to: DType },
    #[error("{value} is not a whole number, so it cannot become {to}")]
    Inexact { value: String, to: DType },
    #[error("external data `{0}` is outside the model's folder")]
    Outside(String),
    #[error("holds no tensors")]
    Empty,
    #[error("holds several tensors; choose one with --tensor:{0}")]
    Several(String),
    #[error("holds no tensor `{name}`; it has:{listing}")]
    NoSuchTensor { name: String, listing: String },
}

impl Problem {
    pub fn corrupt(format: &'static str, cause: impl ToString) -> Self {
        Self::Corrupt { format, cause: cause.to_string() }
    }

    pub fn at(self, origin: impl ToString) -> FileError {
        FileError { origin: origin.to_string(), problem: self }
    }
}

pub fn require_bytes(promised: u64, found: u64) -> Result<(), Problem> {
    if promised > found { Err(Problem::Length { promised, found }) } else { Ok(()) }
}
