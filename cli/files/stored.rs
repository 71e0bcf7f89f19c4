//! A tensor whose header has been read, and whose data has not.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use prost::bytes::Bytes;
use sim::{DType, Element, HostTensor};

use super::error::{FileError, Problem, require_bytes};
use super::mapped::{map_range, open_regular};
use super::zip_member::ZipMember;
use super::{StoredType, convert, reorder};

/// Where a tensor's bytes are.
#[derive(Clone, Debug)]
pub enum Data {
    Memory(Bytes),
    /// `len` bytes from `offset` in the tensor's file.
    File {
        offset: u64,
        len: u64,
    },
    /// A member of the tensor's zip archive, after `skip` bytes of header.
    Zipped {
        member: ZipMember,
        skip: u64,
        len: u64,
    },
    /// Bytes in another file, which must be inside the folder of the tensor's file.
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
    /// Or the name of an unsupported type, which spoils this tensor but not its neighbours.
    pub stored: Result<StoredType, String>,
    pub shape: Vec<usize>,
    pub big_endian: bool,
    pub column_major: bool,
    pub data: Data,
}

/// A tensor in one of the chip's types.
#[derive(Clone, Debug)]
pub struct Loaded {
    pub tensor: HostTensor,
    /// Names the conversion, if there was one, and counts the values that it rounded.
    pub notes: Vec<String>,
}

impl StoredTensor {
    /// A little-endian, row-major tensor.
    pub fn new(
        path: &Path,
        name: &str,
        stored: Result<StoredType, String>,
        shape: Vec<usize>,
        data: Data,
    ) -> Self {
        Self {
            path: path.into(),
            name: name.into(),
            stored,
            shape,
            big_endian: false,
            column_major: false,
            data,
        }
    }

    /// The type that [`Self::load`] would give. Checks the shape and the length, and reads no data.
    pub fn dtype(&self, wanted: Option<DType>) -> Result<DType, FileError> {
        let (stored, _) = self.checked().map_err(|problem| self.error(problem))?;
        Ok(wanted.unwrap_or(stored.on_chip()))
    }

    /// Reads the data as `wanted`, or as the chip's nearest type.
    pub fn load(&self, wanted: Option<DType>) -> Result<Loaded, FileError> {
        self.read(wanted).map_err(|problem| self.error(problem))
    }

    /// Reads the data as f64, so that levels are rounded only once.
    pub fn load_doubles(&self) -> Result<Vec<f64>, FileError> {
        fn widen<T: Element>(loaded: Loaded, to_f64: impl Fn(T) -> f64) -> Vec<f64> {
            loaded.tensor.values().into_iter().flatten().map(|&value| to_f64(value)).collect()
        }
        if self.stored == Ok(StoredType::F64) {
            let bits = Self { stored: Ok(StoredType::U64), ..self.clone() };
            return Ok(widen(bits.load(None)?, f64::from_bits));
        }
        Ok(match self.dtype(None)? {
            DType::F16 | DType::F32 => widen::<f32>(self.load(Some(DType::F32))?, f64::from),
            DType::U64 => widen(self.load(None)?, |value: u64| value as f64),
            _ => widen(self.load(Some(DType::I64))?, |value: i64| value as f64),
        })
    }

    /// The file that holds the data, which no output may replace.
    pub fn data_path(&self) -> Result<PathBuf, Problem> {
        let Data::External { location, .. } = &self.data else { return Ok(self.path.clone()) };
        let folder = std::path::absolute(&self.path)?.with_file_name("").canonicalize()?;
        let missing = |cause| Problem::corrupt("ONNX tensor", format!("external data `{location}`: {cause}"));
        let path = folder.join(location).canonicalize().map_err(missing)?;
        if path.starts_with(folder) { Ok(path) } else { Err(Problem::Outside(location.clone())) }
    }

    /// Where a model says that the data is, whether or not that is allowed.
    pub fn external_path(&self) -> Option<PathBuf> {
        let Data::External { location, .. } = &self.data else { return None };
        Some(self.path.with_file_name("").join(location))
    }

    /// Whether [`Self::load`] would give a map of the file, and so read nothing.
    pub(super) fn is_used_in_place(&self, wanted: Option<DType>) -> bool {
        let is_as_stored = self.dtype(wanted).is_ok_and(|to| self.stored == Ok(to.into()));
        let is_in_order = self.big_endian == cfg!(target_endian = "big") && !self.column_major;
        is_as_stored
            && is_in_order
            && matches!(self.data, Data::File { offset, .. } if offset.is_multiple_of(8))
    }

    /// Names the conversion that loading would make, if any.
    pub fn conversion(&self, wanted: Option<DType>) -> Option<String> {
        let (from, to) = (*self.stored.as_ref().ok()?, self.dtype(wanted).ok()?);
        (from != to.into()).then(|| format!("{}: a run converts {} to {to}", self.origin(), from.name()))
    }

    pub(super) fn error(&self, problem: Problem) -> FileError {
        problem.at(self.origin())
    }

    fn origin(&self) -> String {
        match self.name.as_str() {
            "" => self.path.display().to_string(),
            name => format!("{} (`{}`)", self.path.display(), name.escape_debug()),
        }
    }

    /// The stored type and the data's length, once they agree with the shape.
    fn checked(&self) -> Result<(StoredType, u64), Problem> {
        let stored = self.stored.clone().map_err(Problem::Type)?;
        let promised = (sim::element_count(&self.shape)? * stored.bytes()) as u64;
        let found = match self.data {
            Data::Memory(ref bytes) => bytes.len() as u64,
            Data::File { len, .. } | Data::Zipped { len, .. } => len,
            Data::External { offset, len, .. } => {
                require_bytes(offset.saturating_add(promised), open_regular(&self.data_path()?)?.1)?;
                len.unwrap_or(promised)
            }
        };
        if promised == found { Ok((stored, promised)) } else { Err(Problem::Length { promised, found }) }
    }

    fn read(&self, wanted: Option<DType>) -> Result<Loaded, Problem> {
        let (stored, len) = self.checked()?;
        let bytes = match self.data {
            Data::Memory(ref bytes) => bytes.clone(),
            Data::File { offset, .. } | Data::External { offset, .. } => {
                map_range(&self.data_path()?, offset, len)?
            }
            Data::Zipped { member, skip, .. } => member.read(&self.path)?.slice(skip as usize..),
        };
        let to = wanted.unwrap_or(stored.on_chip());
        let same_type = stored == StoredType::from(to);
        let swap = self.big_endian != cfg!(target_endian = "big");
        let (mut tensor, rounded) = if same_type && !swap {
            (HostTensor::shared(to, &self.shape, Arc::new(bytes), 0..len as usize)?, 0)
        } else {
            convert::convert(bytes, stored, swap, to, &self.shape)?
        };
        if self.column_major {
            tensor = reorder::to_row_major(tensor)?;
        }
        let note = (!same_type).then(|| {
            let (origin, from, count) = (self.origin(), stored.name(), tensor.len());
            format!("{origin}: converted {from} to {to}, which rounded {rounded} of {count} values")
        });
        Ok(Loaded { tensor, notes: note.into_iter().collect() })
    }
}
