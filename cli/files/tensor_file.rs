//! A file of any format, as a list of named tensors.

use std::path::{Path, PathBuf};

use super::{FileError, Problem, StoredTensor, npy, npz, onnx, safetensors};

/// Tensors named in one message.
const LISTED: usize = 500;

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
            "pb" => onnx::open_tensor(path).map(|tensor| vec![tensor]),
            "onnx" => onnx::open_initializers(path),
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
            (Some(name), all) => {
                (all.binary_search_by(|tensor| tensor.name.as_str().cmp(name)).map(|at| &all[at]))
                    .map_err(|_| Problem::NoSuchTensor { name: name.to_owned(), listing: self.listing() })
            }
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
