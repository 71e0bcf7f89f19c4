//! How a workload's inputs get their types, shapes and values.

use std::collections::BTreeMap;
use std::path::Path;

use sim::{DType, HostTensor, ShapeError};

use super::{Input, Number, RunError, Source, number};

/// Whatever a [`Loader`] has to report.
pub type LoadError = Box<dyn std::error::Error + Send + Sync>;

/// Supplies the inputs that a workload neither lists nor draws itself.
///
/// A map from names to tensors is one. The `ipusim` command has one that reads files.
pub trait Loader: Sync {
    /// The type and shape that [`load`](Self::load) would give, without reading the data. `None` if
    /// there is nothing to load.
    fn describe(&self, input: &Input) -> Result<Option<(DType, Vec<usize>)>, LoadError>;

    /// The data, and a note for each conversion that it needed.
    fn load(&self, input: &Input) -> Result<(HostTensor, Vec<String>), LoadError>;

    /// A note of the conversion that [`load`](Self::load) would make, for an estimate.
    fn conversion(&self, _input: &Input) -> Option<String> {
        None
    }

    /// The histogram levels in a file.
    fn levels(&self, path: &Path) -> Result<Vec<f64>, LoadError> {
        Err(unreadable(path))
    }

    /// The names of the tensors in a file, for a study to choose among.
    fn tensor_names(&self, path: &Path) -> Result<Vec<String>, LoadError> {
        Err(unreadable(path))
    }
}

fn unreadable(path: &Path) -> LoadError {
    format!("this loader cannot read {}", path.display()).into()
}

impl Loader for BTreeMap<String, HostTensor> {
    fn describe(&self, input: &Input) -> Result<Option<(DType, Vec<usize>)>, LoadError> {
        Ok(self.get(&input.name).map(|tensor| (tensor.dtype(), tensor.shape().to_vec())))
    }

    fn load(&self, input: &Input) -> Result<(HostTensor, Vec<String>), LoadError> {
        Ok((self.get(&input.name).ok_or(InputProblem::Unbound)?.clone(), Vec::new()))
    }
}

/// Why an input cannot be supplied.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum InputProblem {
    #[error("it has no data; give it a file or a random source, as in --input NAME=x.npy")]
    Unbound,
    #[error("it has shape {found:?}, but {declared:?} is declared")]
    WrongShape { found: Vec<usize>, declared: Vec<usize> },
    #[error("it has type {found}, but {declared} is declared")]
    WrongType { found: DType, declared: DType },
    #[error("{dtype} cannot hold {value}")]
    Unrepresentable { value: Number, dtype: DType },
    #[error(transparent)]
    Shape(#[from] ShapeError),
}

impl Input {
    /// The tensor of a random source, in the source's own type. `None` for any other input.
    pub fn draw(&self) -> Option<Result<HostTensor, ShapeError>> {
        let Some(Source::Random { dtype, shape }) = &self.source else { return None };
        let (distribution, seed) = (self.distribution.unwrap_or_default(), self.seed.unwrap_or(0));
        Some(sim::random::tensor(*dtype, shape, distribution, seed))
    }

    /// The type and the shape. An input with no data has those that it declares, which serve an estimate.
    pub fn describe(&self, loader: &dyn Loader) -> Result<(DType, Vec<usize>), RunError> {
        let (dtype, shape) = match (&self.values, &self.source) {
            (Some(values), _) => {
                (self.dtype.unwrap_or(DType::F32), self.shape.clone().unwrap_or(vec![values.len()]))
            }
            (_, Some(Source::Random { dtype, shape })) => (self.dtype.unwrap_or(*dtype), shape.clone()),
            _ => (loader.describe(self)?.or_else(|| self.dtype.zip(self.shape.clone())))
                .ok_or_else(|| self.error(InputProblem::Unbound))?,
        };
        if let Some(declared) = self.shape.clone().filter(|declared| *declared != shape) {
            return Err(self.error(InputProblem::WrongShape { found: shape, declared }));
        }
        match self.dtype.filter(|&declared| declared != dtype) {
            Some(declared) => Err(self.error(InputProblem::WrongType { found: dtype, declared })),
            None => Ok((dtype, shape)),
        }
    }

    pub(super) fn load(&self, loader: &dyn Loader) -> Result<(HostTensor, Vec<String>), RunError> {
        let (dtype, shape) = self.describe(loader)?;
        if let Some(values) = &self.values {
            let (vector, rounded) = number::vector(values, dtype).map_err(|problem| self.error(problem))?;
            let (name, count) = (&self.name, values.len());
            let note =
                (rounded > 0).then(|| format!("`{name}`: {dtype} rounded {rounded} of {count} values"));
            return Ok((vector.reshape(&shape).map_err(|cause| self.error(cause))?, Vec::from_iter(note)));
        }
        let as_drawn = matches!(self.source, Some(Source::Random { dtype: drawn, .. }) if drawn == dtype);
        match as_drawn.then(|| self.draw()).flatten() {
            Some(drawn) => Ok((drawn.map_err(|cause| self.error(cause))?, Vec::new())),
            None if self.source.is_none() && loader.describe(self)?.is_none() => {
                Err(self.error(InputProblem::Unbound))
            }
            None => Ok(loader.load(self)?),
        }
    }

    fn error(&self, problem: impl Into<InputProblem>) -> RunError {
        RunError::Input { name: self.name.clone(), problem: problem.into() }
    }
}
