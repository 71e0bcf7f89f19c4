//! Prices a program for a planner, which compares many and runs one.

use super::estimate::Estimate;
use super::{Engine, RunOptions};
use crate::{Graph, Program, Result, Scope};

/// A program that has been compiled only to learn its cost. It may be too large for the tiles.
///
/// The graph keeps what a quote works out, so compiling the program again for an [`Engine`] costs much less.
pub struct Quote(Engine);

impl Quote {
    /// Compiles as much of `program` as `scope` says.
    pub fn new(graph: &Graph, program: &Program, scope: Scope) -> Result<Self> {
        let options = RunOptions { allow_oversize: true, ..RunOptions::default() };
        Engine::in_scope(graph, program, options, scope).map(Self)
    }

    /// How much it took in. A probe of a small program is whole.
    pub fn scope(&self) -> Scope {
        self.0.compiled().scope
    }

    /// The peak of the fullest tile.
    pub fn peak_tile_bytes(&self) -> u64 {
        self.0.memory().peak_tile_bytes
    }

    /// The estimated total of cycles, and whether other data could give another.
    ///
    /// Where a step has many different vertices, timing them all takes as long as a run. So unless it is to be
    /// `exact`, only those on the step's telling tiles are timed.
    pub fn cycles(&self, exact: bool) -> Result<(u64, bool)> {
        Ok(self.0.walk(&mut Estimate::new(&self.0, exact), &mut |_, _| {})?.total(&self.0.compiled().steps))
    }
}
