//! Speed on the host. Nothing here changes a result or a cycle.
//!
//! Like vertices run as one [`Batch`]: their Rust code is called once, and each instruction is applied to all of
//! them. [`run`] says how a loop is run.

mod batch;
mod block;
pub(crate) mod body;
pub(crate) mod buffer;
mod claims;
mod counts;
mod interpreter;
pub(crate) mod kernel;
mod lines;
mod matrices;
pub(crate) mod memory;
mod ordinary;
mod passes;
pub(crate) mod place;
mod registers;
mod run;
pub(crate) mod simd;
mod sums;
mod sweeps;
mod tables;
pub mod threads;
mod trips;
mod written;

pub(crate) use batch::{Batch, Members, Room};
pub(crate) use registers::{Evicted, Held};
pub(crate) use run::{Entry, Plan};
