//! Why an operation cannot be built or run.

use sim::{DType, MappingError, ShapeError, ViewError};

use crate::levels::LevelsError;
use crate::ron_text::RonError;

/// The most bytes that one exchange pattern may deliver. A whole Mk2 chip holds less than half of this.
pub(crate) const TRAFFIC_BYTES: usize = 1 << 31;
/// The most messages in one exchange pattern: an all-to-all among five Mk2 chips has fewer.
pub(crate) const TRAFFIC_MESSAGES: usize = 1 << 26;

/// The result of building or running operations.
pub type Result<T> = std::result::Result<T, Error>;

/// Why an operation cannot be built or run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Error {
    #[error(transparent)]
    Sim(#[from] sim::Error),
    #[error(transparent)]
    View(#[from] ViewError),
    #[error(transparent)]
    Shape(#[from] ShapeError),
    #[error(transparent)]
    Mapping(#[from] MappingError),
    #[error(transparent)]
    Levels(#[from] LevelsError),
    #[error(transparent)]
    Ron(#[from] RonError),
    #[error(transparent)]
    Traffic(#[from] TrafficError),
    #[error(transparent)]
    Machine(#[from] crate::MachineError),
    #[error(transparent)]
    Assembly(#[from] sim::asm::Error),
    #[error("`{name}`: {rule}")]
    AssemblyField { name: String, rule: &'static str },
    #[error(
        "`{0}` is not a mapping; use linear, transposed, permuted:AXES, tile:N, cyclic:GRAIN, best or a .ron file"
    )]
    UnknownMapping(String),
    #[error("axis {axis} is out of range for a tensor of rank {rank}")]
    AxisOutOfRange { axis: i64, rank: usize },
    #[error("position {position} is out of range for an axis of length {len}")]
    PositionOutOfRange { position: i64, len: usize },
    #[error("axis {axis} has length {len}, so it cannot be squeezed")]
    NotSqueezable { axis: usize, len: usize },
    #[error("shape {from:?} cannot become {to:?}")]
    Reshape { from: Vec<usize>, to: Vec<i64> },
    #[error("axis {0} is named more than once")]
    RepeatedAxis(usize),
    #[error("axis {0} has length 0, so it cannot be reduced")]
    EmptyAxis(usize),
    #[error("a row of {0} elements is too long for an i32 index")]
    RowTooLong(usize),
    #[error("{what} must be {allowed}, not {found}")]
    WrongType { what: &'static str, allowed: &'static str, found: DType },
    #[error("{what} must have shape {needed:?}, not {found:?}")]
    WrongShape { what: &'static str, needed: Vec<usize>, found: Vec<usize> },
    #[error("the chip cannot cast to {0}")]
    NoSuchCast(crate::StoredType),
    #[error("q is {0}, and must be from 0 to 1; for a percentile, divide by 100")]
    QuantileOutOfRange(f64),
    #[error("K is {k}, but axis {axis} has only {len} elements")]
    TooFewToKeep { k: usize, axis: usize, len: usize },
    #[error("closed bins lie between levels, so they need at least two")]
    NoClosedBins,
    #[error("{0} elements could overflow a u32 bin; count them as f32 in float arithmetic, or in parts")]
    TooManyToCount(usize),
    #[error("{count} {what} are past the limit of {most}")]
    TooMany { what: &'static str, count: usize, most: usize },
    #[error(
        "the program does not fit, and {count} {what} are past the limit of {most} for running it anyway; \
         add chips"
    )]
    FarOversize { what: &'static str, count: usize, most: usize },
    #[error("invalid option: {0}")]
    InvalidOption(&'static str),
    #[error("`{0}` is not a plan; use auto, poplibs or a .ron file")]
    UnknownPlan(String),
    #[error("the plan does not suit this operation: {0}")]
    UnsuitablePlan(String),
}

/// Why an exchange pattern cannot be run, or did not deliver.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum TrafficError {
    #[error("the count must be from 1 to the machine's {tiles} tiles, not {count}")]
    Count { count: usize, tiles: usize },
    #[error("a message must have at least one byte")]
    Empty,
    #[error("{messages} messages of {bytes} bytes are more than the limit of {TRAFFIC_BYTES} bytes in all")]
    TooLarge { messages: usize, bytes: usize },
    #[error("{0} messages are more than the limit of {TRAFFIC_MESSAGES}")]
    TooMany(usize),
    #[error("message {0} did not arrive as it was sent")]
    Garbled(usize),
}

impl Error {
    /// Whether this says only that a plan does not suit the operation, or does not fit the machine.
    pub(crate) fn is_refusal(&self) -> bool {
        use sim::Fault::{Endless, Registers, RepeatBody, RepeatCount};
        match self {
            Self::UnsuitablePlan(_) | Self::TooMany { .. } | Self::FarOversize { .. } => true,
            Self::Sim(sim::Error::OutOfInterleavedMemory { .. }) => true,
            Self::Sim(sim::Error::Vertex(error)) => {
                matches!(
                    error.fault,
                    Registers { .. } | RepeatBody { .. } | RepeatCount { .. } | Endless { .. }
                )
            }
            _ => false,
        }
    }
}
