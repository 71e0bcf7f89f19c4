//! What a Rust vertex is written against.
//!
//! Vertex code calls a [`Worker`](worker::Worker). Each call is charged through [`timing`](crate::timing), and its
//! result is worked out by [`host`](crate::host).

mod analysis;
pub(crate) mod body;
mod code_size;
mod control;
mod entry;
pub(crate) mod field;
mod foreign;
pub(crate) mod instructions;
pub(crate) mod launch;
mod lister;
mod machine;
mod recording;
pub(crate) mod register;
mod repeats;
mod selection;
pub(crate) mod span;
mod sum_rows;
pub(crate) mod tile;
pub(crate) mod worker;

use std::any::{Any, TypeId};
use std::hash::{Hash, Hasher};

use field::Field;
use tile::Tile;

use crate::Workers;

/// A kernel that runs on one tile. Its cycles are those of the instructions that `run` issues.
///
/// Derive `Hash`: estimates run one vertex for all that hash alike and have fields of one shape.
pub trait Vertex: Identity + Send + Sync {
    /// The name in profiles and errors.
    fn name(&self) -> &'static str;

    /// The fields that a graph must connect, and any scratch.
    fn fields(&self) -> Vec<Field>;

    /// Whether it takes the whole tile or one worker.
    fn workers(&self) -> Workers {
        Workers::All
    }

    /// The bytes of any work lists and tables that `run` takes from the vertex itself, and not from a field. They are
    /// part of its state in tile memory.
    fn table_bytes(&self) -> usize {
        0
    }

    /// Whether an estimate may time only a few of a set's vertices that have this name and fields of these lengths,
    /// and give the others those times. That suits vertices that differ in time no more than their data makes them.
    fn may_be_sampled(&self) -> bool {
        false
    }

    /// How many times as long as a Rust vertex the host takes over its fields, for choosing how many threads to use.
    #[doc(hidden)]
    fn host_cost(&self) -> usize {
        1
    }

    /// The kernel.
    fn run(&self, tile: &mut Tile);
}

/// What tells one vertex from another. Every `Hash` type has it.
pub trait Identity: Any {
    #[doc(hidden)]
    fn identify(&self, state: &mut dyn Hasher);
}

impl<T: Hash + 'static> Identity for T {
    fn identify(&self, mut state: &mut dyn Hasher) {
        (TypeId::of::<T>(), self).hash(&mut state);
    }
}

impl<V: Vertex + 'static> From<V> for Box<dyn Vertex> {
    fn from(vertex: V) -> Self {
        Box::new(vertex)
    }
}
