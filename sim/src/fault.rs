//! Mistakes in a vertex that the chip would punish.

use std::fmt;

use crate::DType;

/// What a vertex did wrong.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Fault {
    #[error("element {index} is out of bounds for a span of {len}")]
    OutOfBounds { index: usize, len: usize },
    #[error("the access at byte {offset} is misaligned: it needs {needed} consecutive, aligned bytes")]
    Misaligned { offset: usize, needed: usize },
    #[error("byte {offset} is read but was never written")]
    ReadUnwritten { offset: usize },
    #[error("element {index} of this output was left unwritten")]
    LeftUnwritten { index: usize },
    #[error("workers {first} and {second} both write the 32-bit word at byte {offset}")]
    WorkersWriteOneWord { first: usize, second: usize, offset: usize },
    #[error(
        "worker {writer} writes the word at byte {offset}, which another worker reads with no join between"
    )]
    WorkerReadsWrite { writer: usize, offset: usize },
    #[error("it writes the 32-bit word that holds element {element} of `{variable}`, and so does {other}")]
    VerticesWriteOneWord { variable: String, element: usize, other: String },
    #[error("it reads element {element} of `{variable}`, which {other} writes in the same compute set")]
    VertexReadsWrite { variable: String, element: usize, other: String },
    #[error("it reads element {element} of `{variable}`, which was never written")]
    VariableUnwritten { variable: String, element: usize },
    #[error("it is not connected")]
    Unconnected,
    #[error("{0}")]
    BadMapping(String),
    #[error("it is connected twice")]
    ConnectedTwice,
    #[error("the vertex declares no {wanted} named `{name}`")]
    NoSuchField { name: &'static str, wanted: &'static str },
    #[error("it has type {declared}, not {found}")]
    WrongType { declared: DType, found: DType },
    #[error("it needs {needed} elements, not {found}")]
    WrongSize { needed: usize, found: usize },
    #[error("it writes the constant `{variable}`")]
    WritesConstant { variable: String },
    #[error("it is connected to a tensor of another graph")]
    ForeignTensor,
    #[error("it is not mapped to one of the machine's {tiles} tiles")]
    Unmapped { tiles: usize },
    #[error("a repeat of {trips} trips is past the target's limit of {limit}")]
    RepeatCount { trips: usize, limit: usize },
    #[error("a repeat body of {bundles} bundles is past the target's limit of {limit}")]
    RepeatBody { bundles: usize, limit: usize },
    #[error("a repeat body needs {needed} {file} registers, and the target has {limit}")]
    Registers { file: &'static str, needed: usize, limit: usize },
    #[error("{0}")]
    Unsupported(&'static str),
    #[error("it panicked: {0}")]
    Panicked(String),
    #[error("{0}")]
    Trapped(&'static str),
}

/// A [`Fault`] and where it happened.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub struct VertexError {
    pub compute_set: String,
    pub tile: usize,
    pub vertex: &'static str,
    pub field: Option<&'static str>,
    pub fault: Fault,
}

impl fmt::Display for VertexError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "compute set `{}`, tile {}, vertex `{}`", self.compute_set, self.tile, self.vertex)?;
        if let Some(field) = self.field {
            write!(f, ", field `{field}`")?;
        }
        write!(f, ": {}", self.fault)
    }
}

/// A fault on its way out of vertex code.
pub(crate) struct Raised {
    pub(crate) field: Option<usize>,
    pub(crate) fault: Fault,
}

/// Stops the vertex, as the chip would. Unwinding keeps `?` out of every instruction; unlike a panic
/// it prints nothing.
#[cold]
#[inline(never)]
pub(crate) fn raise(field: Option<usize>, fault: Fault) -> ! {
    std::panic::resume_unwind(Box::new(Raised { field, fault }))
}
