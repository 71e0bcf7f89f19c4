//! Speed on the host. Nothing here changes a result or a cycle.
//!
//! Like vertices run as one [`Batch`]: their Rust code is called once, and each instruction is applied to all of
//! them. A loop runs as [passes](passes) over columns that hold many trips.

mod batch;
mod block;
pub(crate) mod body;
pub(crate) mod buffer;
pub(crate) mod kernel;
pub(crate) mod memory;
mod passes;
mod reductions;
mod registers;
mod run;
pub(crate) mod simd;
pub mod threads;

pub(crate) use batch::{Batch, Members, Room};
pub(crate) use passes::Plan;
pub(crate) use registers::{Evicted, Held};
