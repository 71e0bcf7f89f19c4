//! Gives workloads their files and arrays.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::Hasher;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use popops::levels::{Levels, LevelsError, MAX_LEVELS};
use popops::workload::{
    Input, InputProblem, LoadError, Loader, Number, RunError, Source, TensorType, Workload,
};
use sim::HostTensor;

use crate::files::{Files, Format, StoredTensor, TensorFile, lock};
use crate::{Array, Converted, FileError, Problem};

/// Far more than the most levels take, at any precision.
const LONGEST_LEVELS_TEXT: u64 = 16 << 20;

/// A tensor, and notes of its conversions.
type TensorAndNotes = (HostTensor, Vec<String>);

/// A [`Loader`] of tensor files, and of arrays that it is given.
///
/// It opens each file once, and keeps the latest tensor, which a study's next point is likely to want. So make a
/// new one to see what has since become of a file.
#[derive(Default)]
pub struct FileLoader {
    /// What the inputs of these names hold if they have no source.
    arrays: BTreeMap<String, Array>,
    files: Files,
    headers: Mutex<HashMap<PathBuf, Arc<TensorFile>>>,
    latest: Mutex<Option<(Input, TensorAndNotes)>>,
}

/// An input's data, before it is converted.
struct Origin {
    /// What messages call it.
    name: String,
    found: TensorType,
}

impl FileLoader {
    /// Gives `array` to the input called `name`, if that has neither a source nor values.
    pub fn provide(&mut self, name: &str, array: Array) {
        self.arrays.insert(name.to_owned(), array);
        *lock(&self.latest) = None;
    }

    /// Every file that `workload` may read, shards and external ONNX data included.
    pub fn files(&self, workload: &Workload) -> BTreeSet<PathBuf> {
        let mut paths = self.paths(workload, |tensor| tensor.data_path().ok());
        paths.extend(workload.files().into_iter().map(
            |path| match path.is_dir().then(|| self.open(&path)) {
                Some(Ok(checkpoint)) => checkpoint.path().to_owned(),
                _ => path,
            },
        ));
        paths
    }

    /// Feeds `hasher` what tells the file at `path` from another version of it: its contents, or past 16 MiB its
    /// size and time.
    pub fn identify(&self, path: &Path, hasher: &mut impl Hasher) -> Result<(), FileError> {
        self.files
            .open(path)
            .and_then(|file| file.identify(hasher))
            .map_err(|problem| problem.at(path.display()))
    }

    /// The `path` of each tensor in an input's file, used or not.
    pub(crate) fn paths(
        &self,
        workload: &Workload,
        path: fn(&StoredTensor) -> Option<PathBuf>,
    ) -> BTreeSet<PathBuf> {
        let sources = workload.inputs.iter().filter_map(|input| match &input.source {
            Some(Source::File(file)) => Some(file),
            _ => None,
        });
        let files =
            Vec::from_iter(BTreeSet::from_iter(sources).into_iter().filter_map(|file| self.open(file).ok()));
        files.iter().flat_map(|file| file.tensors()).filter_map(path).collect()
    }

    pub(crate) fn open(&self, path: &Path) -> Result<Arc<TensorFile>, FileError> {
        let mut headers = lock(&self.headers);
        if !headers.contains_key(path) {
            headers.insert(path.into(), TensorFile::open(path, &self.files)?.into());
        }
        Ok(headers[path].clone())
    }

    fn origin(&self, input: &Input) -> Result<Option<Origin>, FileError> {
        let origin = |name, dtype, shape: &[usize]| Origin {
            name,
            found: TensorType { dtype, shape: shape.to_vec() },
        };
        Ok(match &input.source {
            _ if input.values.is_some() => None,
            Some(Source::File(path)) => {
                let file = self.open(path)?;
                let tensor = file.tensor(input.tensor.as_deref())?;
                Some(origin(tensor.origin(), tensor.checked_dtype(&self.files)?, &tensor.shape))
            }
            Some(Source::Random { dtype, shape }) => {
                Some(origin(format!("random data (`{}`)", input.name), *dtype, shape))
            }
            None => (self.arrays.get(&input.name))
                .map(|array| origin(format!("`{}`", input.name), array.dtype, &array.shape)),
        })
    }

    fn load_afresh(&self, input: &Input) -> Result<TensorAndNotes, LoadError> {
        let Origin { name, found } = self.origin(input)?.ok_or(InputProblem::Unbound)?;
        let (from, to) = (found.dtype, input.dtype.unwrap_or(found.dtype));
        let convert = |array: Array| array.convert(to).map_err(|problem| problem.at(&name));
        let Converted { tensor, rounded } = match (&input.source, input.draw()) {
            (Some(Source::File(path)), _) => {
                self.open(path)?.tensor(input.tensor.as_deref())?.load(Some(to), &self.files)?
            }
            (_, Some(drawn)) => convert(drawn?.into())?,
            (_, None) => convert(self.arrays[&input.name].clone())?,
        };
        let count = tensor.len();
        if rounded > 0 && must_be_exact(input) {
            let problem = InputProblem::WouldRound { dtype: to, rounded, count };
            return Err(RunError::Input { name: input.name.clone(), problem }.into());
        }
        let note = (from != to)
            .then(|| format!("{name}: converted {from} to {to}, which rounded {rounded} of {count} values"));
        Ok((tensor, note.into_iter().collect()))
    }

    fn levels_in_tensor(&self, tensor: &StoredTensor) -> Result<Levels, FileError> {
        // A row or a column of a matrix will do.
        let problem = match Vec::from_iter(tensor.shape.iter().copied().filter(|&len| len != 1))[..] {
            [count] if count > MAX_LEVELS => LevelsError::TooMany(count).into(),
            [] | [_] => match Number::levels(Number::all(&tensor.load(None, &self.files)?.tensor)) {
                Ok(levels) => return Ok(levels),
                Err(cause) => cause.into(),
            },
            _ => Problem::LevelsShape(tensor.shape.clone()),
        };
        Err(tensor.error(problem))
    }

    fn levels_in_text(&self, path: &Path) -> Result<Levels, Problem> {
        let file = self.files.open(path)?;
        if file.len() > LONGEST_LEVELS_TEXT {
            return Err(Problem::LevelsText);
        }
        Ok(Levels::from_file_text(str::from_utf8(&file.whole()?).or(Err(Problem::LevelsText))?)?)
    }
}

/// Random data is nobody's own, so rounding it changes no answer that was asked for.
fn must_be_exact(input: &Input) -> bool {
    input.exact && !matches!(input.source, Some(Source::Random { .. }))
}

impl Loader for FileLoader {
    fn describe(&self, input: &Input) -> Result<Option<TensorType>, LoadError> {
        let declared =
            |Origin { found, .. }| TensorType { dtype: input.dtype.unwrap_or(found.dtype), ..found };
        Ok(self.origin(input)?.map(declared))
    }

    fn load(&self, input: &Input) -> Result<TensorAndNotes, LoadError> {
        // Where the tensor goes changes nothing in it.
        let wanted = Input { mapping: None, ..input.clone() };
        lock(&self.latest).take_if(|(known, _)| *known != wanted);
        if let Some((_, loaded)) = lock(&self.latest).as_ref().filter(|(known, _)| *known == wanted) {
            return Ok(loaded.clone());
        }
        let loaded = self.load_afresh(input)?;
        *lock(&self.latest) = Some((wanted, loaded.clone()));
        Ok(loaded)
    }

    fn conversion(&self, input: &Input) -> Option<String> {
        let (Origin { name, found }, to) = (self.origin(input).ok()??, input.dtype?);
        let condition = if must_be_exact(input) { ", if that changes no value" } else { "" };
        (found.dtype != to).then(|| format!("{name}: a run converts {} to {to}{condition}", found.dtype))
    }

    fn check_unchanged(&self) -> Result<(), LoadError> {
        Ok(self.files.check_unchanged()?)
    }

    fn levels(&self, path: &Path) -> Result<Levels, LoadError> {
        Ok(match Format::of(path) {
            Some(_) => self.levels_in_tensor(self.open(path)?.tensor(None)?)?,
            None => self.levels_in_text(path).map_err(|problem| problem.at(path.display()))?,
        })
    }

    fn tensor_names(&self, path: &Path) -> Result<Vec<String>, LoadError> {
        Ok(self.open(path)?.listed().iter().map(|tensor| tensor.name.clone()).collect())
    }
}
