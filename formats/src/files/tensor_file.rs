//! A file of any format, as a list of named tensors.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use popops::StoredType;
use wildmatch::WildMatch;

use super::onnx::ModelFile;
use super::{Files, OpenFile, StoredTensor, npy, npz, onnx, safetensors};
use crate::{FileError, Problem};

/// Tensors named in one message.
const LISTED: usize = 500;

/// The kinds of file that hold tensors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Npy,
    Npz,
    Safetensors,
    ShardIndex,
    OnnxTensor,
    OnnxModel,
    Pickle,
}

impl Format {
    /// The format that a file's name stands for.
    pub fn of(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_string_lossy().to_ascii_lowercase();
        Some(match name.rsplit_once('.')?.1 {
            "npy" => Self::Npy,
            "npz" | "zip" => Self::Npz,
            "safetensors" => Self::Safetensors,
            "json" if name.ends_with("index.json") => Self::ShardIndex,
            "pb" => Self::OnnxTensor,
            "onnx" => Self::OnnxModel,
            "pt" | "pth" | "ckpt" => Self::Pickle,
            "bin" if name.starts_with("pytorch_model") => Self::Pickle,
            _ => return None,
        })
    }
}

/// The tensors of one file or one sharded checkpoint, sorted by name.
pub struct TensorFile {
    path: PathBuf,
    tensors: Vec<StoredTensor>,
    /// The rest of the file, if it is a model.
    pub model: Option<Arc<ModelFile>>,
}

impl TensorFile {
    /// Reads the headers of a file, or of the checkpoint in a folder.
    pub fn open(path: &Path, files: &Files) -> Result<Self, FileError> {
        let at = |problem: Problem| problem.at(path.display());
        let mut opened = match files.open(path) {
            Err(Problem::NotAFile) if path.is_dir() => {
                return Self::open(&safetensors::checkpoint_in(path).map_err(at)?, files);
            }
            file => file.and_then(|file| Self::read(&file, files)).map_err(at)?,
        };
        opened.tensors.sort_by(|a, b| a.name.cmp(&b.name));
        match opened.tensors.windows(2).find(|pair| pair[0].name == pair[1].name) {
            Some(pair) => Err(pair[0].error(Problem::corrupt("file", "two tensors have this name"))),
            None => Ok(opened),
        }
    }

    fn read(file: &Arc<OpenFile>, files: &Files) -> Result<Self, Problem> {
        let (path, mut model) = (file.path().to_owned(), None);
        let tensors = match Format::of(&path).ok_or(Problem::Extension)? {
            Format::Npy => vec![npy::open(file)?],
            Format::Npz => npz::open(file)?,
            Format::Safetensors => safetensors::open(file)?,
            Format::ShardIndex => safetensors::open_index(file, files)?,
            Format::OnnxTensor => vec![onnx::open_tensor(file)?],
            Format::OnnxModel => model.insert(Arc::new(ModelFile::open(file)?)).tensors(&path)?,
            Format::Pickle => return Err(Problem::Pickle),
        };
        Ok(Self { path, tensors, model })
    }

    /// The file itself, or a sharded checkpoint's index.
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn tensors(&self) -> &[StoredTensor] {
        &self.tensors
    }

    /// The tensor called `name`, if there is one.
    pub fn find(&self, name: &str) -> Option<&StoredTensor> {
        self.tensors
            .binary_search_by(|tensor| tensor.name.as_str().cmp(name))
            .ok()
            .map(|at| &self.tensors[at])
    }

    /// The tensors to choose among. A model's nodes hold many scalars and shapes, which would hide its weights, so
    /// those are left out if there is anything else. They can still be had by name.
    pub fn listed(&self) -> Vec<&StoredTensor> {
        let Some(model) = &self.model else { return self.tensors.iter().collect() };
        let initializers = HashSet::<_>::from_iter(model.graph.initializer.iter().map(|tensor| &tensor.name));
        let is_weight = |tensor: &&StoredTensor| match tensor.shape[..] {
            _ if initializers.contains(&tensor.name) => true,
            [] | [1] => false,
            [..=sim::limits::RANK] => !matches!(tensor.dtype, Ok(StoredType::I64)),
            _ => true,
        };
        let weights = Vec::from_iter(self.tensors.iter().filter(is_weight));
        if weights.is_empty() { self.tensors.iter().collect() } else { weights }
    }

    /// The tensor called `name`. With no name it is the only one that is listed, or a model's only initializer.
    pub fn tensor(&self, name: Option<&str>) -> Result<&StoredTensor, FileError> {
        let only_initializer = match self.model.as_ref().map(|model| &model.graph.initializer[..]) {
            Some([only]) => Some(only.name.as_str()),
            _ => None,
        };
        let found = match name.or(only_initializer) {
            _ if self.tensors.is_empty() => Err(Problem::Empty),
            Some(name) => self
                .find(name)
                .ok_or_else(|| Problem::NoSuchTensor { name: name.to_owned(), listing: self.listing() }),
            None => match self.listed()[..] {
                [only] => Ok(only),
                _ => Err(Problem::Several(self.listing())),
            },
        };
        found.map_err(|problem| problem.at(self.path.display()))
    }

    /// The names that match `pattern`, in order, unless it has no `*` or `?` or is itself a tensor's name.
    pub fn matching(&self, pattern: &str) -> Result<Option<Vec<String>>, FileError> {
        if !pattern.contains(['*', '?']) || self.find(pattern).is_some() {
            return Ok(None);
        }
        let (wanted, names) = (WildMatch::new(pattern), self.listed().into_iter().map(|tensor| &tensor.name));
        match Vec::from_iter(names.filter(|name| wanted.matches(name)).cloned()) {
            none if none.is_empty() => self.tensor(Some(pattern)).map(|_| None),
            // The only array of a `.npy` file has no name.
            one if one == [""] => self.tensor(Some(pattern)).map(|_| None),
            names => Ok(Some(names)),
        }
    }

    fn listing(&self) -> String {
        let line = |tensor: &StoredTensor| match &tensor.dtype {
            Ok(dtype) => format!("\n  {}  {dtype} {:?}", tensor.name.escape_debug(), tensor.shape),
            Err(problem) => format!("\n  {}  cannot be read: {problem}", tensor.name.escape_debug()),
        };
        let listed = self.listed();
        let rest = (listed.len() > LISTED).then(|| format!("\n  and {} more", listed.len() - LISTED));
        listed.into_iter().take(LISTED).map(line).chain(rest).collect()
    }
}
