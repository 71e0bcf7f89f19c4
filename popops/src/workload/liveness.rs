//! Which of a workload's tensors hold memory while an operation runs.

use std::collections::HashMap;

use sim::{Graph, Tensor};

use super::{Step, Workload};
use crate::Result;

/// The planner is told of a tensor that takes more than one part in this many of a tile, and of at most as many.
const LARGE: usize = 128;

pub(super) struct Liveness<'w> {
    /// For each name, twice the index of the last outermost step that reads it, and 1 more if it must outlast that.
    needed_until: HashMap<&'w str, usize>,
    /// Names that have been defined since the last operation, and the large ones from before it.
    new: Vec<&'w str>,
    large: Vec<&'w str>,
}

impl<'w> Liveness<'w> {
    pub(super) fn new(workload: &'w Workload) -> Self {
        let mut needed_until = HashMap::new();
        for (index, outermost) in workload.steps.iter().enumerate() {
            let mut unseen = vec![outermost];
            while let Some(step) = unseen.pop() {
                if let Step::Repeat { steps, .. } = step {
                    unseen.extend(steps);
                }
                // The next trip of a loop needs again what this one read.
                let until = 2 * index + usize::from(matches!(outermost, Step::Repeat { .. }));
                needed_until.extend(step.reads().into_iter().map(|name| (name.as_str(), until)));
            }
        }
        for (before, transfers) in workload.transfers().into_iter().enumerate() {
            needed_until.extend(transfers.outputs.into_iter().map(|name| (name.as_str(), 2 * before)));
        }
        Self { needed_until, new: Vec::new(), large: Vec::new() }
    }

    pub(super) fn define(&mut self, name: &'w str) {
        self.new.push(name);
    }

    /// The large tensors that are needed after an operation in the outermost step of this `index`.
    pub(super) fn after<'t>(
        &mut self,
        index: usize,
        graph: &Graph,
        tensor: impl Fn(&str) -> &'t Tensor,
    ) -> Result<Vec<Tensor>> {
        let is_needed = |name: &&str| self.needed_until.get(name).is_some_and(|&until| until > 2 * index);
        self.large.retain(is_needed);
        for name in self.new.drain(..).filter(is_needed) {
            if self.large.len() < LARGE
                && graph.largest_share(tensor(name))? > graph.target().tile_bytes / LARGE as u64
            {
                self.large.push(name);
            }
        }
        Ok(self.large.iter().map(|name| tensor(name).clone()).collect())
    }
}
