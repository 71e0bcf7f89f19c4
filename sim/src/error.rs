//! Everything that can go wrong in building, compiling or running a graph.

use std::fmt;

use crate::{DType, MappingError, ShapeError, TargetError, VertexError, ViewError, limits};

/// The result of building, compiling or running a graph.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a graph could not be built, compiled or run.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Error {
    #[error(transparent)]
    Target(#[from] TargetError),
    #[error(transparent)]
    Shape(#[from] ShapeError),
    #[error(transparent)]
    View(#[from] ViewError),
    #[error(transparent)]
    Vertex(#[from] Box<VertexError>),
    #[error(transparent)]
    OutOfMemory(#[from] Box<OutOfMemory>),
    #[error("tile {tile} needs {needed} bytes of interleaved memory to place `{name}`, and has {available}")]
    OutOfInterleavedMemory { tile: usize, name: String, needed: u64, available: u64 },
    #[error("variable `{variable}`: {problem}")]
    Mapping { variable: String, problem: MappingError },
    #[error("a tensor or compute set of another graph was used")]
    Foreign,
    #[error("step `{step}`: {problem}")]
    Step { step: String, problem: StepProblem },
    #[error("the program nests more than {} deep", limits::NESTING)]
    TooDeep,
    #[error("the program has more than {} steps", limits::STEPS)]
    TooManySteps,
    #[error("the graph is past the limit of {} vertices", limits::VERTICES)]
    TooManyVertices,
    #[error("the program's loops would run more than {} steps", limits::STEPS_RUN)]
    TooLong,
    #[error("the run was interrupted")]
    Interrupted,
    #[error("at length {len}, with fields offset by {offsets:?} elements: {error}")]
    Sweep { len: usize, offsets: Vec<(&'static str, usize)>, error: Box<Error> },
    #[error("the vertex changed the guard bytes round field `{0}`")]
    GuardOverwritten(&'static str),
}

/// What is wrong with a copy, a host transfer or a device-side branch.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum StepProblem {
    #[error("{} {} elements cannot be copied to {} {} elements", from.1, from.0, to.1, to.0)]
    Mismatch { from: (DType, usize), to: (DType, usize) },
    #[error("it writes element {element} of `{variable}` more than once")]
    WritesTwice { variable: String, element: usize },
    #[error("it writes the constant `{0}`")]
    WritesConstant(String),
    #[error("it reads element {element} of `{variable}`, which was never written")]
    Unwritten { variable: String, element: usize },
    #[error("a condition must be one i32 or u32 element")]
    BadCondition,
    #[error("no data was given for this input")]
    MissingInput,
    #[error("the program has no input of this name")]
    UnknownInput,
    #[error("the device loop passed its limit of {0} trips")]
    TripLimit(u64),
}

/// A program that does not fit in tile memory.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub struct OutOfMemory {
    pub tile: usize,
    pub step: String,
    pub needed_bytes: u64,
    pub tile_bytes: u64,
    /// The largest variables on the tile at that step, with their bytes there.
    pub largest: Vec<(String, u64)>,
}

impl fmt::Display for OutOfMemory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { tile, step, needed_bytes, tile_bytes, largest } = self;
        let short = needed_bytes - tile_bytes;
        write!(f, "the program does not fit: tile {tile} needs {needed_bytes} bytes at step `{step}`, ")?;
        write!(f, "{short} more than its {tile_bytes}")?;
        for (index, (name, bytes)) in largest.iter().enumerate() {
            write!(
                f,
                "{} `{name}` ({bytes} bytes)",
                if index == 0 { "; the largest there are" } else { "," }
            )?;
        }
        Ok(())
    }
}
