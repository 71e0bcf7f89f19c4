//! A cycle-approximate model of Graphcore's IPU.
//!
//! Build a [`Graph`] of variables and [`Vertex`] kernels on a [`Target`], say what to do with a
//! [`Program`], and run or estimate it with an [`Engine`]. A vertex reaches its data only through a
//! [`Worker`], whose methods are the chip's instructions, so its cycles are counted from the code that
//! computes its answer. A [`Bench`] runs one vertex alone.
//!
//! ```
//! use sim::prelude::*;
//!
//! /// Counts the values below a level.
//! #[derive(Clone, Hash)]
//! struct CountBelow;
//!
//! impl Vertex for CountBelow {
//!     fn name(&self) -> &'static str {
//!         "count_below"
//!     }
//!
//!     fn fields(&self) -> Vec<Field> {
//!         vec![Field::input("data", DType::F32), Field::output("count", DType::F32).len(1)]
//!     }
//!
//!     fn workers(&self) -> Workers {
//!         Workers::One
//!     }
//!
//!     fn run(&self, tile: &mut Tile) {
//!         let (data, count) = (tile.input::<f32>("data"), tile.output::<f32>("count"));
//!         tile.each_worker(|w| {
//!             let (level, one) = (w.constant(2.5), w.constant(1.0));
//!             w.repeat_over(data, |op, x| {
//!                 let mask = op.less_than(x, level);
//!                 let ones = op.and(mask, one);
//!                 op.accumulate(ones);
//!             });
//!             let (count, below) = (w.claim(count), w.take_sum());
//!             w.store(count, 0, below);
//!         });
//!     }
//! }
//!
//! let run = Bench::new(CountBelow).input("data", &[1f32, 2.0, 3.0, 4.0, 0.0]).run()?;
//! assert_eq!(run.output::<f32>("count"), [3.0]);
//! assert_eq!(run.listing.loops()[0].slots_per_trip(), 3.0);
//! # Ok::<(), sim::Error>(())
//! ```

pub mod asm;
mod bench;
mod compile;
mod dtype;
mod engine;
mod error;
mod execution;
mod fault;
mod graph;
mod host;
mod host_tensor;
pub mod interrupt;
pub mod isa;
pub mod limits;
mod per_tile;
pub mod random;
mod shared;
mod target;
mod tensor;
mod timing;
mod vertex;

pub use bench::{Bench, BenchRun};
pub use compile::Scope;
pub use dtype::{DType, Element, UnknownDType, nearest_f16};
pub use engine::{Engine, Quote, Run, RunOptions};
pub use error::{Error, OutOfMemory, Result, StepProblem};
pub use execution::{
    Cycles, Execution, InstructionMix, ListedVertex, Listing, LoopListing, Memory, MemoryCategory, Ports,
    Slots, SlowestTile, Step, StepKind, VertexUse,
};
pub use fault::{Fault, Line, Site, VertexError};
pub use graph::compute_set::{ComputeSet, Connector};
pub use graph::fragment::{Fragment, Renaming};
pub use graph::program::Program;
pub use graph::{Graph, TileRanges};
pub use half::f16;
pub use host::threads;
pub use host_tensor::{HostTensor, ShapeError, element_count};
pub use per_tile::PerTile;
pub use target::{Target, TargetError};
pub use tensor::mapping::{MappingError, TileMapping};
pub use tensor::series::{Part, Series, Stepped};
pub use tensor::{Tensor, ViewError};
pub use timing::vertices::Workers;
pub use vertex::body::{Body, VectorBody};
pub use vertex::field::Field;
pub use vertex::instructions::{FloatOps, ScalarOps};
pub use vertex::register::{Carried, Float, Index, Loadable, Operand, Parameter, Reg, Value};
pub use vertex::span::{Read, Readable, Regions, Span, Unclaimed, Vectors, Write};
pub use vertex::tile::Tile;
pub use vertex::worker::Worker;
pub use vertex::{Identity, Vertex};

/// What writing and testing a vertex needs.
pub mod prelude {
    pub use crate::{
        Bench, Body, DType, Field, Float, FloatOps, Reg, ScalarOps, Span, Tile, Unclaimed, VectorBody,
        Vertex, Worker, Workers, Write, f16,
    };
}
