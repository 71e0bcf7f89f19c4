//! How a workload's inputs get their types, shapes and values.

use std::collections::BTreeMap;
use std::path::Path;

use sim::{DType, HostTensor, ShapeError};

use super::{Input, Number, RunError, Source, number};
use crate::StoredType;
use crate::levels::Levels;

/// Whatever a [`Loader`] has to report.
pub type LoadError = Box<dyn std::error::Error + Send + Sync>;

/// A tensor's declared type, which the chip may widen, and its shape.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct TensorType {
    pub dtype: StoredType,
    pub shape: Vec<usize>,
}

impl TensorType {
    /// The type of a view of `parts`, which have one type on the chip.
    pub(super) fn shared_dtype(parts: &[Self]) -> StoredType {
        let first = parts[0].dtype;
        if parts.iter().all(|part| part.dtype == first) { first } else { first.on_chip().into() }
    }
}

/// Supplies the inputs that a workload neither lists nor draws itself.
///
/// A map from names to tensors is one. The `formats` crate has one that reads files.
pub trait Loader: Sync {
    /// The declared type and the shape of what [`load`](Self::load) would give, without reading the data.
    /// `None` if there is nothing to load.
    fn describe(&self, input: &Input) -> Result<Option<TensorType>, LoadError>;

    /// The data, in its type on the chip, and a note for each conversion that it needed.
    fn load(&self, input: &Input) -> Result<(HostTensor, Vec<String>), LoadError>;

    /// A note of the conversion that [`load`](Self::load) would make, for an estimate.
    fn conversion(&self, _input: &Input) -> Option<String> {
        None
    }

    /// Fails if something that it has described or loaded has changed since, which makes a run's results void.
    fn check_unchanged(&self) -> Result<(), LoadError> {
        Ok(())
    }

    /// The histogram levels in a file.
    fn levels(&self, path: &Path) -> Result<Levels, LoadError> {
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
    fn describe(&self, input: &Input) -> Result<Option<TensorType>, LoadError> {
        let describe =
            |tensor: &HostTensor| TensorType { dtype: tensor.dtype().into(), shape: tensor.shape().into() };
        Ok(self.get(&input.name).map(describe))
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
    WrongType { found: StoredType, declared: StoredType },
    #[error("{dtype} cannot hold {value}")]
    Unrepresentable { value: Number, dtype: StoredType },
    #[error(
        "the declared type, {dtype}, would round {rounded} of its {count} values; save the data as {dtype} or, for a \
         model, ask for the rounding with --dtype NAME={dtype}"
    )]
    WouldRound { dtype: StoredType, rounded: usize, count: usize },
    #[error(transparent)]
    Shape(#[from] ShapeError),
}

impl Input {
    /// The tensor of a random source, in the type that holds the source's own on the chip. `None` for any
    /// other input.
    pub fn draw(&self) -> Option<Result<HostTensor, ShapeError>> {
        let Some(Source::Random { dtype, shape }) = &self.source else { return None };
        let (distribution, seed) = (self.distribution.unwrap_or_default(), self.seed.unwrap_or(0));
        let drawn = sim::random::tensor(dtype.on_chip(), shape, distribution, seed);
        Some(drawn.and_then(|drawn| narrowed(drawn, *dtype)))
    }

    /// The type and the shape. An input with no data has those that it declares, which serve an estimate.
    pub fn describe(&self, loader: &dyn Loader) -> Result<TensorType, RunError> {
        let found = match (&self.values, &self.source) {
            (Some(values), _) => TensorType {
                dtype: self.dtype.unwrap_or_else(|| number::natural_type(values)),
                shape: self.shape.clone().unwrap_or(vec![values.len()]),
            },
            (_, Some(Source::Random { dtype, shape })) => {
                TensorType { dtype: self.dtype.unwrap_or(*dtype), shape: shape.clone() }
            }
            _ => (loader.describe(self)?)
                .or_else(|| Some(TensorType { dtype: self.dtype?, shape: self.shape.clone()? }))
                .ok_or_else(|| self.error(InputProblem::Unbound))?,
        };
        if let Some(declared) = self.shape.clone().filter(|declared| *declared != found.shape) {
            return Err(self.error(InputProblem::WrongShape { found: found.shape, declared }));
        }
        match self.dtype.filter(|&declared| declared != found.dtype) {
            Some(declared) => Err(self.error(InputProblem::WrongType { found: found.dtype, declared })),
            None => Ok(found),
        }
    }

    /// The data, in its type on the chip, and a note for each conversion that it needed.
    pub fn load(&self, loader: &dyn Loader) -> Result<(HostTensor, Vec<String>), RunError> {
        let TensorType { dtype, shape } = self.describe(loader)?;
        if let Some(values) = &self.values {
            let (vector, rounded) = number::vector(values, dtype).map_err(|problem| self.error(problem))?;
            let (name, count) = (&self.name, values.len());
            if self.exact && rounded > 0 {
                return Err(self.error(InputProblem::WouldRound { dtype, rounded, count }));
            }
            let note = (rounded > 0 && self.dtype.is_some())
                .then(|| format!("`{name}`: {dtype} rounded {rounded} of {count} values"));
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

/// Keeps the top bits of random words, so that they are as even, or as sorted, over a narrow type's range.
fn narrowed(words: HostTensor, dtype: StoredType) -> Result<HostTensor, ShapeError> {
    let Some(range) = dtype.integers().filter(|_| !dtype.is_native()) else { return Ok(words) };
    let unused = 32 - (range.end() - range.start() + 1).ilog2();
    let is_signed = words.dtype() == DType::I32;
    HostTensor::build(words.dtype(), words.shape(), |out| {
        for (out, word) in out.as_chunks_mut().0.iter_mut().zip(words.bytes().as_chunks().0) {
            let word = u32::from_ne_bytes(*word);
            *out = (if is_signed { (word as i32 >> unused) as u32 } else { word >> unused }).to_ne_bytes();
        }
    })
}

#[cfg(test)]
mod tests {
    use sim::random::Distribution;

    use super::*;

    #[test]
    fn narrow_random_integers_span_their_own_range() {
        for (text, ends) in [("i8", [-128, 127]), ("uint8", [0, 255]), ("bool", [0, 1])] {
            let source = format!("random:{text}:4096").parse().ok();
            let input = Input { source, distribution: Some(Distribution::Sorted), ..Input::default() };
            let drawn =
                Vec::from_iter(Number::all(&input.draw().unwrap().unwrap()).filter_map(Number::whole));
            assert!(drawn.is_sorted() && [drawn[0], drawn[4095]] == ends, "{text}");
        }
    }
}
