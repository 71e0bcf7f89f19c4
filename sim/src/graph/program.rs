//! What a graph is made to do, and in what order.

use crate::{ComputeSet, Tensor};

/// A device program. Tensors in a copy or transfer are matched element by element, in row-major order.
#[derive(Clone, Debug)]
pub enum Program {
    /// One program after another.
    Sequence(Vec<Program>),
    /// Gives a debug name to the steps inside. Names nest.
    Named(String, Box<Program>),
    /// Runs a compute set, with any exchanges and copies that its connections need.
    Execute(ComputeSet),
    /// Copies the first tensor to the second. Adjacent independent copies share one exchange.
    Copy(Tensor, Tensor),
    /// Runs a program a fixed number of times.
    Repeat(u64, Box<Program>),
    /// Runs one of two programs. Estimates take the first.
    If {
        /// One `i32` or `u32`, which is sent to every tile.
        condition: Tensor,
        /// Runs if the condition is not zero.
        then: Box<Program>,
        /// Runs if it is zero.
        otherwise: Box<Program>,
    },
    /// Runs a program for as long as a condition is not zero.
    While {
        /// One `i32` or `u32`, which is sent to every tile before each trip.
        condition: Tensor,
        /// It should change the condition.
        body: Box<Program>,
        /// The trips that an estimate assumes.
        expected_trips: u64,
    },
    /// Fills a tensor from the input of this name.
    FromHost(String, Tensor),
    /// Returns a tensor as the output of this name.
    ToHost(String, Tensor),
}

impl Program {
    /// This program under a debug name.
    pub fn named(self, name: impl Into<String>) -> Self {
        Self::Named(name.into(), Box::new(self))
    }

    /// This program, `count` times.
    pub fn repeated(self, count: u64) -> Self {
        Self::Repeat(count, Box::new(self))
    }

    /// A [`Copy`](Self::Copy).
    pub fn copy(from: &Tensor, to: &Tensor) -> Self {
        Self::Copy(from.clone(), to.clone())
    }

    /// A [`FromHost`](Self::FromHost).
    pub fn from_host(name: impl Into<String>, tensor: &Tensor) -> Self {
        Self::FromHost(name.into(), tensor.clone())
    }

    /// A [`ToHost`](Self::ToHost).
    pub fn to_host(name: impl Into<String>, tensor: &Tensor) -> Self {
        Self::ToHost(name.into(), tensor.clone())
    }
}

impl From<Vec<Program>> for Program {
    fn from(programs: Vec<Program>) -> Self {
        Self::Sequence(programs)
    }
}
