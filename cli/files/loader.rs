//! Gives workloads their files.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use popops::levels::{LevelsError, MAX_LEVELS};
use popops::workload::{Input, InputProblem, LoadError, Loader, Source, Workload};
use prost::bytes::Bytes;
use sim::{DType, HostTensor};

use super::paging::Mapped;
use super::{Data, FileError, StoredTensor, TensorFile};

/// A tensor, and notes of its conversions.
type TensorAndNotes = (HostTensor, Vec<String>);

/// Reads each file's headers once, and keeps the latest tensor, which a study's next point is likely to want.
#[derive(Default)]
pub struct FileLoader {
    /// What the inputs of these names hold if they have no source.
    constants: BTreeMap<String, StoredTensor>,
    opened: Mutex<HashMap<PathBuf, Arc<TensorFile>>>,
    latest: Mutex<Option<(Input, TensorAndNotes)>>,
}

impl FileLoader {
    pub fn with_constants(constants: BTreeMap<String, StoredTensor>) -> Self {
        Self { constants, ..Self::default() }
    }

    /// Every file that `workload` may read, external ONNX data included.
    pub fn files(&self, workload: &Workload) -> Vec<PathBuf> {
        self.paths(workload, |tensor| tensor.data_path().ok()).into_iter().chain(workload.files()).collect()
    }

    /// Every file that a model of `workload` keeps data in, even one that it would be refused to read.
    pub fn external_files(&self, workload: &Workload) -> BTreeSet<PathBuf> {
        self.paths(workload, StoredTensor::external_path)
    }

    /// The `path` of each constant and of each tensor in an input's file, used or not.
    fn paths(&self, workload: &Workload, path: fn(&StoredTensor) -> Option<PathBuf>) -> BTreeSet<PathBuf> {
        let sources = workload.inputs.iter().filter_map(|input| match &input.source {
            Some(Source::File(file)) => Some(file),
            _ => None,
        });
        let files =
            Vec::from_iter(BTreeSet::from_iter(sources).into_iter().filter_map(|file| self.open(file).ok()));
        files.iter().flat_map(|file| file.tensors()).chain(self.constants.values()).filter_map(path).collect()
    }

    /// The tensor in a file that `input` stands for, if it does.
    pub fn stored(&self, input: &Input) -> Result<Option<StoredTensor>, FileError> {
        Ok(match &input.source {
            Some(Source::File(path)) => Some(self.open(path)?.tensor(input.tensor.as_deref())?.clone()),
            Some(Source::Random { .. }) => None,
            None => self.constants.get(&input.name).cloned(),
        })
    }

    /// Loads `input` ahead of its run, if that only maps its file.
    pub fn map_ahead(&self, input: &Input) -> Option<Mapped> {
        self.stored(input).ok()?.filter(|stored| stored.is_used_in_place(input.dtype))?;
        Some(Mapped(self.load(input).ok()?.0))
    }

    fn load_afresh(&self, input: &Input) -> Result<TensorAndNotes, LoadError> {
        let stored = match input.draw().transpose()? {
            Some(drawn) => {
                let (stored, shape) = (Ok(drawn.dtype().into()), drawn.shape().to_vec());
                let data = Data::Memory(Bytes::from_owner(TensorBytes(drawn)));
                StoredTensor::new(Path::new("random data"), &input.name, stored, shape, data)
            }
            None => self.stored(input)?.ok_or(InputProblem::Unbound)?,
        };
        let loaded = stored.load(input.dtype)?;
        Ok((loaded.tensor, loaded.notes))
    }

    fn open(&self, path: &Path) -> Result<Arc<TensorFile>, FileError> {
        let mut opened = self.opened.lock().expect("no panic under this lock");
        if !opened.contains_key(path) {
            opened.insert(path.into(), TensorFile::open(path)?.into());
        }
        Ok(opened[path].clone())
    }
}

/// Lets a tensor in memory be converted as one in a file is.
struct TensorBytes(HostTensor);

impl AsRef<[u8]> for TensorBytes {
    fn as_ref(&self) -> &[u8] {
        self.0.bytes()
    }
}

impl Loader for FileLoader {
    fn describe(&self, input: &Input) -> Result<Option<(DType, Vec<usize>)>, LoadError> {
        let Some(stored) = self.stored(input)? else { return Ok(None) };
        Ok(Some((stored.dtype(input.dtype)?, stored.shape)))
    }

    fn load(&self, input: &Input) -> Result<TensorAndNotes, LoadError> {
        let latest = || self.latest.lock().expect("no panic under this lock");
        // Where the tensor goes changes nothing in it.
        let wanted = Input { mapping: None, ..input.clone() };
        latest().take_if(|(known, _)| *known != wanted);
        if let Some((_, loaded)) = latest().as_ref().filter(|(known, _)| *known == wanted) {
            return Ok(loaded.clone());
        }
        let loaded = self.load_afresh(input)?;
        *latest() = Some((wanted, loaded.clone()));
        Ok(loaded)
    }

    fn conversion(&self, input: &Input) -> Option<String> {
        self.stored(input).ok()??.conversion(input.dtype)
    }

    fn levels(&self, path: &Path) -> Result<Vec<f64>, LoadError> {
        let file = self.open(path)?;
        let stored = file.tensor(None)?;
        let problem = match stored.shape[..] {
            [count] if count > MAX_LEVELS => LevelsError::TooMany(count).to_string(),
            [] | [_] => return Ok(stored.load_doubles()?),
            _ => format!("levels must be a vector, not of shape {:?}", stored.shape),
        };
        Err(format!("{}: {problem}", path.display()).into())
    }

    fn tensor_names(&self, path: &Path) -> Result<Vec<String>, LoadError> {
        Ok(self.open(path)?.tensors().iter().map(|tensor| tensor.name.clone()).collect())
    }
}
