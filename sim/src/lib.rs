//! The simulated machine.

mod buffer;
mod dtype;
mod host_tensor;
pub mod limits;
pub mod random;
mod record;
mod target;

pub use dtype::{DType, Element, UnknownDType};
pub use half::f16;
pub use host_tensor::{HostTensor, ShapeError, element_count};
pub use record::{
    Cycles, Execution, InstructionMix, Memory, MemoryCategory, PerTile, Step, StepKind, VertexUse,
};
pub use target::{Target, TargetError};
