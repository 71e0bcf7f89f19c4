//! Tensor files. Opening one reads headers alone; [`StoredTensor::load`] reads one tensor's data.

mod convert;
mod loader;
mod npy;
mod npz;
mod reorder;
mod safetensors;
mod stored;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use prost::bytes::Bytes;
use sim::{DType, ShapeError};

pub use convert::StoredType;
pub use loader::FileLoader;
pub use npy::npy_header;
pub use stored::{Data, StoredTensor};

/// Tensors named in one message.
const LISTED: usize = 500;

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

/// The tensors of one file, sorted by name.
pub struct TensorFile {
    path: PathBuf,
    tensors: Vec<StoredTensor>,
}

impl TensorFile {
    pub fn open(path: &Path) -> Result<Self, FileError> {
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
        let tensors = match extension.as_str() {
            "npy" => npy::open(path).map(|tensor| vec![tensor]),
            "npz" => npz::open(path),
            "safetensors" => safetensors::open(path),
            "pb" => crate::onnx::open_tensor(path).map(|tensor| vec![tensor]),
            "onnx" => crate::onnx::open_initializers(path),
            _ => Err(Problem::Extension),
        };
        let mut tensors = tensors.map_err(|problem| problem.at(path.display()))?;
        tensors.sort_by(|a, b| a.name.cmp(&b.name));
        if let Some(pair) = tensors.windows(2).find(|pair| pair[0].name == pair[1].name) {
            return Err(pair[0].error(Problem::corrupt("file", "two tensors have this name")));
        }
        Ok(Self { path: path.to_owned(), tensors })
    }

    pub fn tensors(&self) -> &[StoredTensor] {
        &self.tensors
    }

    /// The tensor called `name`, or the only one.
    pub fn tensor(&self, name: Option<&str>) -> Result<&StoredTensor, FileError> {
        let found = match (name, self.tensors()) {
            (_, []) => Err(Problem::Empty),
            (None, [only]) => Ok(only),
            (None, _) => Err(Problem::Several(self.listing())),
            (Some(name), all) => (all.iter().find(|tensor| tensor.name == name))
                .ok_or_else(|| Problem::NoSuchTensor { name: name.to_owned(), listing: self.listing() }),
        };
        found.map_err(|problem| problem.at(self.path.display()))
    }

    fn listing(&self) -> String {
        let line = |tensor: &StoredTensor| {
            let stored = tensor.stored.as_ref().map_or_else(String::as_str, |stored| stored.name());
            format!("\n  {}  {stored} {:?}", tensor.name.escape_debug(), tensor.shape)
        };
        let rest =
            (self.tensors.len() > LISTED).then(|| format!("\n  and {} more", self.tensors.len() - LISTED));
        self.tensors.iter().take(LISTED).map(line).chain(rest).collect()
    }
}

/// Opens a file and gives its length. Opening a pipe could block for ever, so those are refused first.
fn open_regular(path: &Path) -> Result<(File, u64), Problem> {
    let metadata = std::fs::metadata(path)?;
    if !metadata.is_file() {
        return Err(Problem::NotAFile);
    }
    Ok((File::open(path)?, metadata.len()))
}

/// Maps a whole file. Only the pages that are touched are read.
pub fn map_file(path: &Path) -> Result<Bytes, Problem> {
    map_range(path, 0, open_regular(path)?.1)
}

#[allow(unsafe_code)]
fn map_range(path: &Path, offset: u64, len: u64) -> Result<Bytes, Problem> {
    let (file, found) = open_regular(path)?;
    require_bytes(offset.saturating_add(len), found)?;
    if len == 0 {
        return Ok(Bytes::new());
    }
    // SAFETY: the map is read-only and within the file, and the manual asks that inputs not change during a run.
    let map = unsafe { memmap2::MmapOptions::new().offset(offset).len(len as usize).map(&file)? };
    Ok(Bytes::from_owner(map))
}

fn require_bytes(promised: u64, found: u64) -> Result<(), Problem> {
    if promised > found { Err(Problem::Length { promised, found }) } else { Ok(()) }
}
