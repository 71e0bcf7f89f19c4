//! What can be wrong with a workload, and where in its text.

use std::path::Path;

use sim::{ShapeError, limits};

use super::{BadWord, InputProblem, LoadError, VERSION};
use crate::options::CountType;
use crate::ron_seek::{Key, Seek};
use crate::ron_text::{self, RonError};
use crate::{Error, MachineError, StoredType};

/// Loops inside loops. Each takes a few of the simulator's levels of nesting.
pub(super) const LOOP_DEPTH: usize = 16;
/// Operations that need a plan. This leaves each ten compiled steps, and is checked before any is planned.
pub(super) const PLANNED_OPERATIONS: usize = limits::STEPS / 10;

/// Why a workload could not be built or run.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum RunError {
    #[error(transparent)]
    Workload(#[from] WorkloadError),
    #[error("input `{name}`: {problem}")]
    Input { name: String, problem: InputProblem },
    #[error("{0}")]
    Load(LoadError),
    /// The model that the workload comes from does not take these inputs.
    #[error("{0}")]
    Model(LoadError),
    #[error("`update` must be {needed}, not {found}; give its input `dtype: {needed}`")]
    UpdateType { needed: CountType, found: StoredType },
    #[error("{name}: {cause}")]
    At { name: String, place: Place, cause: Box<RunError> },
    #[error(transparent)]
    Program(#[from] Error),
}

impl From<LoadError> for RunError {
    fn from(cause: LoadError) -> Self {
        Self::Load(cause)
    }
}

impl RunError {
    pub(super) fn at<E: Into<Self>>(name: impl ToString, place: &Place) -> impl FnOnce(E) -> Self {
        move |cause| Self::At { name: name.to_string(), place: place.clone(), cause: Box::new(cause.into()) }
    }

    /// Whether the same workload may yet run, once the host has room or can read its files.
    pub fn may_pass(&self) -> bool {
        match self {
            Self::At { cause, .. } => cause.may_pass(),
            Self::Input { problem: InputProblem::Shape(cause), .. }
            | Self::Program(Error::Shape(cause) | Error::Sim(sim::Error::Shape(cause))) => {
                matches!(cause, ShapeError::HostMemory(_))
            }
            Self::Program(Error::Ron(cause) | Error::Machine(MachineError::Ron(cause))) => {
                matches!(cause, RonError::Read { .. })
            }
            Self::Load(_) => true,
            Self::Workload(_)
            | Self::Model(_)
            | Self::Input { .. }
            | Self::UpdateType { .. }
            | Self::Program(_) => false,
        }
    }

    /// This error with its input or step underlined, if `path` is the RON file that they came from.
    pub fn shown_in(self, path: &Path) -> Self {
        let Self::At { place, .. } = &self else { return self };
        let seek = Seek { path: &place.0, word: None, message: &self.to_string() };
        let shown = ron_text::read_again(path)
            .and_then(|text| ron_text::underline(&text, &path.display().to_string(), seek));
        shown.map_or(self, |shown| WorkloadError::Ron(shown).into())
    }
}

/// Why a workload cannot run.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum WorkloadError {
    #[error(transparent)]
    Ron(#[from] RonError),
    #[error("this workload has format version {0}, and this ipusim reads version {VERSION}")]
    Version(u32),
    #[error("{place}: {problem}")]
    Invalid { place: Place, problem: Problem },
    #[error("there is no input `{name}`; the inputs are {inputs:?}")]
    UnknownInput { name: String, inputs: Vec<String> },
    #[error("input `{0}` is given twice")]
    BoundTwice(String),
    #[error("--seed and --distribution need a random input, such as random:f16:1024x4096")]
    NothingRandom,
}

impl WorkloadError {
    /// This error, underlined in the text that the workload came from.
    pub(super) fn shown_in(self, text: &str, origin: &str) -> Self {
        let Self::Invalid { place, problem } = &self else { return self };
        let word = match problem {
            Problem::Unknown(name) | Problem::Repeated(name) => Some(name.as_str()),
            Problem::Word(bad) => Some(bad.word.as_str()),
            _ => None,
        };
        let seek = Seek { path: &place.0, word, message: &self.to_string() };
        ron_text::underline(text, origin, seek).map_or(self, Self::Ron)
    }
}

/// A setting, an input, a step or the outputs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Place(Vec<Key>);

impl Place {
    pub(super) fn field(name: &'static str) -> Self {
        Self(vec![Key::Field(name)])
    }

    pub(super) fn item(&self, list: &'static str, index: usize) -> Self {
        Self([&self.0[..], &[Key::Field(list), Key::Item(index)]].concat())
    }
}

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        for (depth, key) in self.0.iter().enumerate() {
            match key {
                Key::Field(_) if depth > 0 => f.write_str(".")?,
                Key::Field(list) if self.0.len() == 1 => f.write_str(list)?,
                Key::Field(list) => write!(f, "{} ", list.trim_end_matches('s'))?,
                Key::Item(index) => write!(f, "{}", index + 1)?,
            }
        }
        Ok(())
    }
}

/// What is wrong with one input, step or output.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum Problem {
    #[error("no input or earlier step is named `{0}`")]
    Unknown(String),
    #[error("the name `{0}` is used twice")]
    Repeated(String),
    #[error("{0}")]
    Fields(&'static str),
    #[error("{found} values do not fill shape {shape:?}")]
    ValueCount { found: usize, shape: Vec<usize> },
    #[error(transparent)]
    Shape(#[from] ShapeError),
    #[error(transparent)]
    Word(#[from] BadWord),
    #[error("repeats nest past the limit of {LOOP_DEPTH}")]
    Nesting,
    #[error("a repeat runs from 1 to {} times, counting the repeats around it", limits::TRIPS)]
    Trips,
    #[error("the workload is past the limit of {} inputs", limits::STEPS)]
    Inputs,
    #[error("the workload is past the limit of {} steps", limits::STEPS)]
    Steps,
    #[error(
        "the workload is past the limit of {PLANNED_OPERATIONS} histograms, argmaxes, argmins and medians"
    )]
    Operations,
}
