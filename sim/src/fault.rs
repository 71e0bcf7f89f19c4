//! Mistakes in a vertex that the chip would punish.

use std::fmt;
use std::panic::{Location, resume_unwind};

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
    #[error("a vector loop needs its spans aligned alike, but {first} and {second}")]
    OutOfStep { first: String, second: String },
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
    #[error("its declared type is {declared}, but the type given is {found}")]
    WrongType { declared: DType, found: DType },
    #[error("it needs {needed} elements, not {found}")]
    WrongSize { needed: usize, found: usize },
    #[error("its array has {members} members, and it is given a series of {found}")]
    WrongMembers { members: usize, found: usize },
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
    #[error("a repeat body needs {needed} {file} registers, and the target has {limit}; live at once are {}", live.join(", "))]
    Registers { file: &'static str, needed: usize, limit: usize, live: Vec<String> },
    #[error("a register or a claim is used outside the closure that made it")]
    Escaped,
    #[error(
        "it has issued more than {limit} instructions, so it may never end; `max_instructions` raises the limit"
    )]
    Endless { limit: u64 },
    #[error(
        "it equals other vertices of its kind, but gives other results; `Eq` and `Hash` must cover all that `run` uses"
    )]
    NotAlike,
    #[error("{0}")]
    Unsupported(&'static str),
    #[error("it panicked: {0}")]
    Panicked(String),
    #[error("{0}")]
    Trapped(&'static str),
    #[error("{0}")]
    Assembly(String),
}

/// A line of a vertex's source.
pub type Line = &'static Location<'static>;

/// Where in a vertex's code a fault happened, as far as that is known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Site {
    /// The instruction's line.
    pub line: Option<Line>,
    /// The worker that ran it.
    pub worker: Option<usize>,
    /// The line of the innermost loop round it.
    pub in_loop: Option<Line>,
}

/// A line as `FILE:LINE`.
pub(crate) fn file_and_line(line: Line) -> String {
    format!("{}:{}", line.file(), line.line())
}

/// A [`Fault`] and where it happened.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub struct VertexError {
    pub compute_set: String,
    pub tile: usize,
    pub vertex: &'static str,
    pub field: Option<&'static str>,
    pub site: Site,
    pub fault: Fault,
}

impl fmt::Display for VertexError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Site { line, worker, in_loop } = self.site;
        line.iter().try_for_each(|line| write!(f, "{}: ", file_and_line(line)))?;
        write!(f, "compute set `{}`, tile {}, vertex `{}`", self.compute_set, self.tile, self.vertex)?;
        worker.iter().try_for_each(|worker| write!(f, ", worker {worker}"))?;
        in_loop.iter().try_for_each(|line| write!(f, ", in the loop at {}", file_and_line(line)))?;
        self.field.iter().try_for_each(|field| write!(f, ", field `{field}`"))?;
        write!(f, ": {}", self.fault)
    }
}

/// A fault on its way out of vertex code.
pub(crate) struct Raised {
    pub(crate) field: Option<usize>,
    pub(crate) site: Site,
    pub(crate) fault: Fault,
}

/// Stops the vertex at the instruction in hand, as the chip would. Unwinding keeps `?` out of every instruction;
/// unlike a panic it prints nothing.
#[cold]
#[inline(never)]
pub(crate) fn raise(field: Option<usize>, fault: Fault) -> ! {
    resume_unwind(Box::new(Raised { field, site: Site::default(), fault }))
}

/// [`raise`], for the line of vertex code that called.
#[cold]
#[track_caller]
pub(crate) fn raise_here(field: Option<usize>, fault: Fault) -> ! {
    resume_unwind(Box::new(Raised {
        field,
        site: Site { line: Some(Location::caller()), ..Site::default() },
        fault,
    }))
}
