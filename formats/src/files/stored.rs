//! A tensor whose header has been read, and whose data has not.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use popops::StoredType;
use prost::bytes::Bytes;

use super::zip_member::ZipMember;
use super::{Files, OpenFile};
use crate::error::require_bytes;
use crate::{Array, ByteOrder, Converted, FileError, Layout, Problem};

/// Where a tensor's bytes are.
#[derive(Clone, Debug)]
pub enum Place {
    Memory(Bytes),
    /// `len` bytes from `offset`.
    File {
        file: Arc<OpenFile>,
        offset: u64,
        len: u64,
    },
    /// A member of a zip archive, after `skip` bytes of header.
    Zipped {
        file: Arc<OpenFile>,
        member: ZipMember,
        skip: u64,
        len: u64,
    },
    /// Bytes in a file beside a model, which is opened when they are first needed.
    External {
        location: String,
        offset: u64,
        len: Option<u64>,
    },
}

/// A tensor as its file describes it.
#[derive(Clone, Debug)]
pub struct StoredTensor {
    pub path: PathBuf,
    /// Empty where the format has no names.
    pub name: String,
    /// Or why it cannot be read, which spoils this tensor but not its neighbours.
    pub dtype: Result<StoredType, Problem>,
    pub shape: Vec<usize>,
    pub byte_order: ByteOrder,
    pub layout: Layout,
    pub place: Place,
}

impl StoredTensor {
    /// A little-endian, row-major tensor.
    pub fn new(
        path: &Path,
        name: &str,
        dtype: Result<StoredType, Problem>,
        shape: Vec<usize>,
        place: Place,
    ) -> Self {
        let (byte_order, layout) = (ByteOrder::Little, Layout::RowMajor);
        Self { path: path.into(), name: name.into(), dtype, shape, byte_order, layout, place }
    }

    /// Its type, once its shape and its length are seen to agree. No data is read.
    pub fn checked_dtype(&self, files: &Files) -> Result<StoredType, FileError> {
        self.checked(files).map(|(dtype, _)| dtype).map_err(|problem| self.error(problem))
    }

    /// Reads the data as `wanted`, or as its own type.
    pub fn load(&self, wanted: Option<StoredType>, files: &Files) -> Result<Converted, FileError> {
        let convert = |array: Array| {
            let to = wanted.unwrap_or(array.dtype);
            array.convert(to)
        };
        self.read(files).and_then(convert).map_err(|problem| self.error(problem))
    }

    /// The file that holds the data. A model may keep it only in the model's own folder, or in the folder that
    /// the model links into, as in the Hugging Face cache.
    pub fn data_path(&self) -> Result<PathBuf, Problem> {
        let (Place::External { location, .. }, Some(path)) = (&self.place, self.external_path()) else {
            return Ok(self.path.clone());
        };
        let real = path
            .canonicalize()
            .map_err(|cause| Problem::from(cause).at(format!("external data `{location}`")))?;
        let given_folder = std::path::absolute(&self.path)?.with_file_name("").canonicalize()?;
        if real.starts_with(given_folder) || real.starts_with(self.path.canonicalize()?.with_file_name("")) {
            Ok(path)
        } else {
            Err(Problem::Outside(location.clone()).at("external data").into())
        }
    }

    /// Where a model says that the data is, whether or not that is allowed.
    pub fn external_path(&self) -> Option<PathBuf> {
        let Place::External { location, .. } = &self.place else { return None };
        Some(self.path.with_file_name("").join(location))
    }

    pub fn origin(&self) -> String {
        match self.name.as_str() {
            "" => self.path.display().to_string(),
            name => format!("{} (`{}`)", self.path.display(), name.escape_debug()),
        }
    }

    pub fn error(&self, problem: Problem) -> FileError {
        problem.at(self.origin())
    }

    /// The type, and the bytes that the header asks for.
    pub(super) fn promised(&self) -> Result<(StoredType, u64), Problem> {
        let dtype = self.dtype.clone()?;
        Ok((dtype, (sim::element_count(&self.shape)? * dtype.bytes()) as u64))
    }

    fn checked(&self, files: &Files) -> Result<(StoredType, u64), Problem> {
        let (dtype, promised) = self.promised()?;
        let found = match self.place {
            Place::Memory(ref bytes) => bytes.len() as u64,
            Place::File { len, .. } | Place::Zipped { len, .. } => len,
            Place::External { offset, len, .. } => {
                require_bytes(offset.saturating_add(promised), self.external_file(files)?.len())?;
                len.unwrap_or(promised)
            }
        };
        if promised == found { Ok((dtype, promised)) } else { Err(Problem::Length { promised, found }) }
    }

    fn external_file(&self, files: &Files) -> Result<Arc<OpenFile>, Problem> {
        let path = self.data_path()?;
        Ok(files.open(&path).map_err(|problem| problem.at(path.display()))?)
    }

    fn read(&self, files: &Files) -> Result<Array, Problem> {
        let (dtype, len) = self.checked(files)?;
        let bytes = match &self.place {
            Place::Memory(bytes) => bytes.clone(),
            Place::File { file, offset, .. } => file.range(*offset, len)?,
            Place::External { offset, .. } => self.external_file(files)?.range(*offset, len)?,
            Place::Zipped { file, member, skip, .. } => member.read(file)?.slice(*skip as usize..),
        };
        Ok(Array {
            bytes,
            dtype,
            shape: self.shape.clone(),
            byte_order: self.byte_order,
            layout: self.layout.clone(),
        })
    }
}
