//! Why a model cannot run.

use popops::levels::LevelsError;
use popops::workload::{RunError, WorkloadError};

use super::lowering::HOST_ELEMENTS;
use super::node::label;
use crate::files::onnx::proto;
use crate::{FileError, Problem};

/// What is wrong with a model, or with the inputs given to it.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum OnnxError {
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Run(Box<RunError>),
    #[error("the model is malformed: {0}")]
    Workload(#[from] WorkloadError),
    #[error("the model is malformed: `{0}` is made twice")]
    MadeTwice(String),
    #[error("the model is malformed: `{0}` is used, but is no input and is made by no earlier node")]
    NeverMade(String),
    #[error("the model has no tensor `{name}`; {advice}")]
    NoSuchTensor { name: String, advice: String },
    /// `inputs` are the tensors to cut at, and `outputs` some that can be had with no cut.
    #[error(
        "the model needs operators that ipusim lacks: {}{}{}\n  \
         Its weights can be read as they are, with --tensor",
        operators.join(", "),
        if inputs.is_empty() { String::new() } else {
            format!("\n  To run what follows them, cut it with{}", flags(inputs, "--input", "=FILE"))
        },
        if outputs.is_empty() { String::new() } else {
            format!("\n  To run only what does not need them, give{}", flags(outputs, "--output", ""))
        },
    )]
    Unsupported { operators: Vec<String>, inputs: Vec<String>, outputs: Vec<String> },
    #[error("the model imports version {0} of ai.graphcore, and only version 1 is supported")]
    GraphcoreVersion(i64),
    #[error("{operator} node `{name}`: {problem}")]
    Node { operator: String, name: String, problem: NodeProblem },
    #[error("input `{name}` has shape {found:?}, but the model declares [{declared}]")]
    Shape { name: String, found: Vec<usize>, declared: String },
    #[error(
        "`{0}` gives a shape, axes or indices, and is past the limit of {HOST_ELEMENTS} elements for those"
    )]
    TooManyValues(String),
}

impl OnnxError {
    pub(super) fn at(node: &proto::Node, problem: NodeProblem) -> Self {
        Self::Node { operator: node.op_type.clone(), name: label(node).unwrap_or_default(), problem }
    }
}

impl From<RunError> for OnnxError {
    fn from(cause: RunError) -> Self {
        Self::Run(cause.into())
    }
}

/// Flags to paste into a shell. A name that is more than a word is quoted.
fn flags(names: &[String], flag: &str, suffix: &str) -> String {
    let is_plain = |name: &str| name.chars().all(|c| c.is_alphanumeric() || "_./:-".contains(c));
    let quoted = |name: &String| match is_plain(name) {
        true => format!(" {flag} {name}{suffix}"),
        false => format!(" {flag} '{}'{suffix}", name.replace(char::is_control, "?").replace('\'', r"'\''")),
    };
    names.iter().map(quoted).collect()
}

/// What is wrong with a node.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum NodeProblem {
    #[error("it has no {0}")]
    Missing(&'static str),
    #[error("attribute `{name}` is not one that ipusim knows; it takes {known:?}")]
    UnknownAttribute { name: String, known: &'static [&'static str] },
    #[error("attribute `{0}` has the wrong type")]
    AttributeType(&'static str),
    #[error("it has {0} outputs, which is more than the operator gives")]
    Outputs(usize),
    #[error("`{0}` must hold integers")]
    NotIntegers(String),
    #[error("{0}")]
    Operands(&'static str),
    #[error("its result is past the limit of {HOST_ELEMENTS} elements that are worked out on the host")]
    TooManyValues,
    #[error(transparent)]
    Levels(#[from] LevelsError),
    #[error(transparent)]
    Tensor(#[from] Problem),
    #[error(transparent)]
    Step(Box<RunError>),
}

impl From<RunError> for NodeProblem {
    fn from(cause: RunError) -> Self {
        Self::Step(cause.into())
    }
}
