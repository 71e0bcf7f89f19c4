//! A workload together with the data behind it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use popops::profile::{Profile, ProfileError};
use popops::workload::{Input, Loader, Overrides, RunError, Source, TensorType, Workload, WorkloadError};
use popops::{StoredType, ron_text};

use crate::files::{Format, StoredTensor};
use crate::onnx::Model;
use crate::{Data, FileError, FileLoader, OnnxError, Operation};

/// Why a job could not be made or run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Error {
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Onnx(#[from] OnnxError),
    #[error(transparent)]
    Workload(#[from] WorkloadError),
    #[error(transparent)]
    Run(#[from] RunError),
    #[error(
        "{0} holds tensors, and is not a workload or a model; give it to an operation, as in `ipusim argmax {0}`, \
         or to a workload with --input"
    )]
    NotAWorkload(String),
    #[error(transparent)]
    Profile(#[from] ProfileError),
    #[error(
        "{0} has no workload to run: it is the profile of `ipusim exchange`, or of a program built in code"
    )]
    NoWorkload(String),
    #[error("the vertex has no Input or InOut named `{0}`")]
    NoField(String),
    #[error("--tensor needs a file as the input, and `{0}` applies to none")]
    TensorOfNothing(String),
    #[error("--dtype {0} applies to no input; name one, as in --dtype NAME={0}")]
    TypeOfNothing(StoredType),
    #[error("--grad is for one tensor, so --tensor cannot be a pattern")]
    GradientOfSeveral,
}

/// A workload, a model or one operation, with its data.
#[derive(Default)]
pub struct Job {
    /// What will run. A model has no steps here: they depend on its inputs, and [`complete`](Self::complete)
    /// adds them.
    pub workload: Workload,
    /// Supplies its files and arrays.
    pub loader: FileLoader,
    /// Whether it is estimated whatever the settings say, as it is if it came from the profile of an estimate.
    pub is_estimate: bool,
    /// The file that it came from.
    origin: Option<PathBuf>,
    model: Option<Model>,
    /// What it does, if that is one operation.
    pub(crate) operation: Option<Operation>,
    /// The inputs that the user gave data to.
    pub(crate) given: Vec<String>,
    /// Whether the user said how random data is drawn.
    pub(crate) shapes_data: bool,
}

impl Job {
    /// Reads a RON workload, an ONNX model or a profile's workload, and gives data to the named `inputs`. Unless `outputs` is empty,
    /// it replaces the file's own. For a model, both may name any tensor, and the model is cut there.
    pub fn read(path: &Path, inputs: Vec<(String, Data)>, outputs: &[String]) -> Result<Self, Error> {
        let given = inputs.iter().map(|(name, _)| name.clone()).collect();
        let mut job = Self { origin: Some(path.to_owned()), given, ..Self::default() };
        match Format::of(path) {
            Some(Format::OnnxModel) => {
                let model = Model::cut(job.loader.open(path)?, &job.given, outputs)?;
                job.workload = model.open_workload()?;
                job.model = Some(model);
            }
            Some(_) if path.exists() => return Err(Error::NotAWorkload(path.display().to_string())),
            _ => {
                job.read_ron(path)?;
                if !outputs.is_empty() {
                    job.workload.outputs = outputs.to_vec();
                }
            }
        }
        job.bind(inputs)?;
        Ok(job)
    }

    /// Takes a workload, or the one in a profile, whose paths are already as they were for its run.
    fn read_ron(&mut self, path: &Path) -> Result<(), Error> {
        let (text, origin) =
            (ron_text::read_text(path).map_err(WorkloadError::from)?, path.display().to_string());
        match Workload::parse(&text, &origin) {
            Ok(workload) => {
                self.workload = workload;
                self.workload.rebase(path.parent().unwrap_or(path));
            }
            Err(error) if !Profile::is_meant_by(&text) => return Err(error.into()),
            Err(_) => {
                let profile = Profile::parse(&text, &origin)?;
                self.workload = profile.workload.ok_or(Error::NoWorkload(origin))?;
                self.is_estimate = profile.estimated;
            }
        }
        Ok(())
    }

    pub(crate) fn bind(&mut self, inputs: Vec<(String, Data)>) -> Result<(), WorkloadError> {
        let mut sources = Vec::new();
        for (name, data) in inputs {
            sources.push(match data {
                Data::Source(source) => (name, Some(source)),
                Data::Array(array) => {
                    self.loader.provide(&name, array);
                    (name, None)
                }
                Data::Declared(TensorType { dtype, shape }) => {
                    if let Some(input) = self.workload.inputs.iter_mut().find(|input| input.name == name) {
                        (input.dtype, input.shape) = (input.dtype.or(Some(dtype)), Some(shape));
                    }
                    (name, None)
                }
            });
        }
        self.workload.bind(sources)?;
        for input in self.workload.inputs.iter_mut().filter(|input| self.given.contains(&input.name)) {
            // The old name still picks from another checkpoint, but a file of one tensor leaves no choice.
            if let (Some(Source::File(file)), Some(_)) = (&input.source, &input.tensor)
                && self.loader.tensor_names(file).is_ok_and(|names| names.len() == 1)
            {
                input.tensor = None;
            }
        }
        Ok(())
    }

    /// Picks `tensor` from the file of the input `name`, or from each file that the user gave. For one operation it
    /// may be a pattern, in which `*` and `?` are wild.
    pub fn set_tensor(&mut self, name: Option<&str>, tensor: &str) -> Result<(), Error> {
        let files = self.chosen(name)?.filter(|input| matches!(input.source, Some(Source::File(_))));
        let changed = files.map(|input| input.tensor = Some(tensor.to_owned())).count();
        if changed > 0 { Ok(()) } else { Err(Error::TensorOfNothing(tensor.to_owned())) }
    }

    /// Has the input `name`, or each that the user gave, converted to `dtype` as it is loaded.
    pub fn set_dtype(&mut self, name: Option<&str>, dtype: StoredType) -> Result<(), Error> {
        let changed =
            self.chosen(name)?.map(|input| (input.dtype, input.exact) = (Some(dtype), false)).count();
        if changed > 0 { Ok(()) } else { Err(Error::TypeOfNothing(dtype)) }
    }

    fn chosen<'j>(&'j mut self, name: Option<&'j str>) -> Result<impl Iterator<Item = &'j mut Input>, Error> {
        name.map(|name| self.workload.find_input(name)).transpose()?;
        let given = &self.given;
        let is_chosen =
            move |input: &&mut Input| name.map_or(given.contains(&input.name), |name| name == input.name);
        Ok(self.workload.inputs.iter_mut().filter(is_chosen))
    }

    /// Lets `overrides` win over the workload's own settings.
    pub fn apply(&mut self, overrides: &Overrides) -> Result<(), Error> {
        overrides.apply(&mut self.workload)?;
        self.shapes_data |= overrides.shape_data();
        if self.origin.is_none() {
            // One operation's mapping is that of its data, and not of its counts or its upstream gradient.
            self.workload.inputs.iter_mut().skip(1).for_each(|input| input.mapping = None);
        }
        Ok(())
    }

    /// Gives `workload`, which is this job's or a variation of it, a model's steps for its inputs. Returns what
    /// the user should know of that. A study needs it at each point.
    pub fn complete(&self, workload: &mut Workload) -> Result<Vec<String>, RunError> {
        match self.model.as_ref().map_or(Ok(Vec::new()), |model| model.complete(workload, &self.loader)) {
            Err(OnnxError::Run(cause)) => Err(*cause),
            notes => notes.map_err(|cause| RunError::Model(cause.into())),
        }
    }

    /// Every file that running it may read.
    pub fn files(&self) -> BTreeSet<PathBuf> {
        self.origin.iter().cloned().chain(self.loader.files(&self.workload)).collect()
    }

    /// The files that no output may replace: those that it reads, and all of its models' weights.
    pub fn protected_files(&self) -> BTreeSet<PathBuf> {
        let mut files = self.files();
        files.extend(self.loader.paths(&self.workload, StoredTensor::external_path));
        files.extend(
            self.model.iter().flat_map(|model| model.file.tensors()).filter_map(StoredTensor::external_path),
        );
        files
    }

    /// Shows `error` in the workload's text, if it has one.
    pub(crate) fn locate(&self, error: RunError) -> RunError {
        match (&self.origin, &self.model) {
            (Some(path), None) => error.shown_in(path),
            _ => error,
        }
    }
}
