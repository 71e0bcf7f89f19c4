//! What can be wrong with a file or an array.

use std::io;
use std::sync::Arc;

use popops::StoredType;
use popops::levels::LevelsError;
use sim::ShapeError;

/// A problem, and the file or tensor that has it.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{origin}: {problem}")]
#[allow(missing_docs)]
pub struct FileError {
    pub origin: String,
    pub problem: Problem,
}

/// What is wrong with a file, a tensor in it or an array.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Problem {
    #[error(transparent)]
    Io(Arc<io::Error>),
    #[error(transparent)]
    Shape(#[from] ShapeError),
    #[error(transparent)]
    Levels(#[from] LevelsError),
    #[error("not a regular file")]
    NotAFile,
    #[error("it was changed or cut short while it was in use")]
    Changed,
    #[error("this is a Git LFS pointer, not the file that it stands for; fetch that with `git lfs pull`")]
    LfsPointer,
    #[error("tensor files end in .npy, .npz, .safetensors, .safetensors.index.json, .pb or .onnx")]
    Extension,
    #[error(
        "PyTorch's own files are not read; save the tensors with safetensors.torch.save_file or numpy.save"
    )]
    Pickle,
    #[error("a folder must hold one checkpoint: a .safetensors.index.json, or else one .safetensors file{0}")]
    Folder(String),
    #[error("not a valid {format}: {cause}")]
    Corrupt { format: &'static str, cause: String },
    #[error("truncated or corrupt: the header promises {promised} bytes, but there are {found}")]
    Length { promised: u64, found: u64 },
    #[error(
        "it holds two arrays or more, one after another; save each to its own file, or all with numpy.savez"
    )]
    SeveralArrays,
    #[error("elements of type {0} are not supported; use floats, integers of 8 bits or more, or booleans")]
    Type(String),
    #[error(
        "NumPy saved its elements untyped, as `{descr}`, as it does with {likely}; \
         save x.astype(numpy.float32), or use safetensors"
    )]
    Untyped { descr: String, likely: &'static str },
    #[error("its strides do not match its shape, or lead outside its {0} bytes")]
    Strides(usize),
    #[error("{value} does not fit in {to}")]
    Overflow { value: String, to: StoredType },
    #[error("{value} is not a whole number, so it cannot become {to}")]
    Inexact { value: String, to: StoredType },
    #[error("`{0}` is outside the model's folder")]
    Outside(String),
    #[error("holds no tensors")]
    Empty,
    #[error("holds several tensors; choose one with --tensor:{0}")]
    Several(String),
    #[error("holds no tensor `{name}`; it has:{listing}")]
    NoSuchTensor { name: String, listing: String },
    #[error("levels must be a vector, not of shape {0:?}")]
    LevelsShape(Vec<usize>),
    #[error("levels must be in a tensor file, or be UTF-8 text of at most 16 MiB")]
    LevelsText,
    /// A problem of the file that holds a tensor's data, when that is not the one that describes it.
    #[error(transparent)]
    Elsewhere(Box<FileError>),
}

impl From<io::Error> for Problem {
    fn from(cause: io::Error) -> Self {
        Self::Io(cause.into())
    }
}

impl From<FileError> for Problem {
    fn from(cause: FileError) -> Self {
        Self::Elsewhere(cause.into())
    }
}

impl Problem {
    pub(crate) fn corrupt(format: &'static str, cause: impl ToString) -> Self {
        Self::Corrupt { format, cause: cause.to_string() }
    }

    pub(crate) fn at(self, origin: impl ToString) -> FileError {
        FileError { origin: origin.to_string(), problem: self }
    }
}

pub(crate) fn require_bytes(promised: u64, found: u64) -> Result<(), Problem> {
    if promised > found { Err(Problem::Length { promised, found }) } else { Ok(()) }
}
