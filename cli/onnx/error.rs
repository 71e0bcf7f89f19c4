//! Why a model cannot run.

use popops::levels::LevelsError;
use popops::workload::WorkloadError;

use crate::files::{FileError, Problem};

/// What is wrong with a model, or with the inputs given to it.
#[derive(Debug, thiserror::Error)]
pub enum OnnxError {
    #[error(transparent)]
    File(#[from] FileError),
    #[error("the model is malformed: {0}")]
    Workload(#[from] WorkloadError),
    #[error("the model uses operators that ipusim lacks: {}; its initializers can still be read, with --tensor", .0.join(", "))]
    Unsupported(Vec<String>),
    #[error("the model imports version {0} of ai.graphcore, and only version 1 is supported")]
    GraphcoreVersion(i64),
    #[error("{operator} node `{name}`: {problem}")]
    Node { operator: String, name: String, problem: NodeProblem },
    #[error("input `{name}` has shape {found:?}, but the model declares [{declared}]")]
    Shape { name: String, found: Vec<usize>, declared: String },
}

/// What is wrong with a node.
#[derive(Debug, thiserror::Error)]
pub enum NodeProblem {
    #[error("it has no {0}")]
    Missing(&'static str),
    #[error("attribute `{name}` is not one that ipusim knows; it takes {known:?}")]
    UnknownAttribute { name: String, known: &'static [&'static str] },
    #[error("attribute `{0}` has the wrong type")]
    AttributeType(&'static str),
    #[error("`{0}` must be a constant list of at most {max} integers", max = sim::limits::RANK)]
    NotConstant(String),
    #[error("the chip has no {0} to cast to")]
    Cast(String),
    #[error(transparent)]
    Levels(#[from] LevelsError),
    #[error(transparent)]
    Tensor(#[from] Problem),
    #[error(transparent)]
    File(#[from] Box<FileError>),
}
