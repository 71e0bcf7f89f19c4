//! What the compiler produces: steps, and the control flow between them.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::sync::Arc;

use crate::error::StepProblem;
use crate::tensor::Piece;
use crate::timing::exchange::Phase;
use crate::{Error, StepKind, Tensor};

/// The variables that a step reads, and those that it writes with how many elements of each.
#[derive(Clone, Default)]
pub(crate) struct Uses {
    pub(crate) reads: BTreeSet<usize>,
    pub(crate) writes: BTreeMap<usize, usize>,
}

impl Uses {
    pub(super) fn add(&mut self, piece: &Piece, reads: bool, writes: bool) {
        if reads {
            self.reads.insert(piece.variable);
        }
        if writes {
            *self.writes.entry(piece.variable).or_default() += piece.block.len();
        }
    }

    pub(super) fn variables(&self) -> impl Iterator<Item = usize> {
        self.reads.iter().chain(self.writes.keys()).copied()
    }
}

/// What a step does to the data. Exchanges that serve a compute set do nothing of their own: the host
/// hands each vertex its fields as it runs.
pub(crate) enum Effect {
    None,
    Copies(Vec<(Tensor, Tensor)>),
    Compute(usize),
    FromHost(String, Tensor),
    ToHost(String, Tensor),
}

pub(crate) struct CompiledStep {
    pub(crate) kind: StepKind,
    pub(crate) operation: String,
    pub(crate) name: String,
    pub(crate) effect: Effect,
    /// The cost of an exchange or an on-tile copy.
    pub(crate) phase: Arc<Phase>,
    /// The cost of a sync, a branch or a host transfer, which is the same on every tile.
    pub(crate) cycles: u64,
    pub(crate) uses: Uses,
    pub(crate) live_bytes: u64,
    pub(crate) gap_bytes: u64,
    /// Whether it is under a branch, and so may not run.
    pub(crate) conditional: bool,
    /// Variables whose values no later step reads.
    pub(crate) releases: Vec<usize>,
    /// The last step that its variables must last until.
    pub(super) needs_until: usize,
}

impl CompiledStep {
    pub(crate) fn path(&self) -> String {
        join([self.operation.as_str(), self.name.as_str()].into_iter())
    }

    pub(crate) fn error(&self, problem: StepProblem) -> Error {
        Error::Step { step: self.path(), problem }
    }
}

pub(super) fn join<'n>(names: impl Iterator<Item = &'n str>) -> String {
    names.filter(|name| !name.is_empty()).collect::<Vec<_>>().join("/")
}

/// The control flow between steps. A `test` is the steps that send a condition to every tile and
/// branch on it; the last of them is the branch.
pub(crate) enum Flow {
    Step(usize),
    Repeat { count: u64, body: Vec<Flow>, branch: usize },
    If { condition: Tensor, test: RangeInclusive<usize>, then: Vec<Flow>, otherwise: Vec<Flow> },
    While { condition: Tensor, test: RangeInclusive<usize>, body: Vec<Flow>, expected_trips: u64 },
}
