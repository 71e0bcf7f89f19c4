//! When a workload's inputs go to the chip, and when its outputs come back.

use std::collections::HashMap;

use super::steps::Action;
use super::{Step, Workload};

/// What crosses before a step, or after the last.
#[derive(Clone, Default)]
pub(super) struct Transfers<'w> {
    pub(super) outputs: Vec<&'w String>,
    /// Positions in the workload's inputs.
    pub(super) inputs: Vec<usize>,
}

impl Workload {
    /// One for each step, and one for the end.
    pub(super) fn transfers(&self) -> Vec<Transfers<'_>> {
        let (end, mut first_read, mut made) = (self.steps.len(), HashMap::new(), HashMap::new());
        for (at, step) in self.steps.iter().enumerate().filter(|_| self.stream) {
            reads(step).into_iter().for_each(|name| _ = first_read.entry(name).or_insert(at));
            // A view shares its storage, which a later step may update.
            if let Action::Run(operation) = step.action() {
                made.extend(operation.writes().into_iter().map(|name| (name, at + 1)));
            }
        }
        let mut transfers = vec![Transfers::default(); end + 1];
        for (index, input) in self.inputs.iter().enumerate() {
            transfers[first_read.get(&input.name).copied().unwrap_or(0)].inputs.push(index);
        }
        for name in &self.outputs {
            let settled = made.get(name).filter(|_| !first_read.contains_key(name));
            transfers[settled.copied().unwrap_or(end)].outputs.push(name);
        }
        transfers
    }
}

fn reads(step: &Step) -> Vec<&String> {
    match step.action() {
        Action::Repeat { steps, .. } => steps.iter().flat_map(reads).collect(),
        Action::Run(_) | Action::View { .. } => step.reads(),
    }
}
