//! Chooses how to do each job, by building candidates and having the simulator estimate them.
//!
//! It reads shapes, mappings and levels, and never an input's values.

mod best_mapping;
mod job;
mod pricer;
pub(crate) mod search;
mod sketch;
#[cfg(test)]
mod tests;

use std::any::Any;
use std::collections::HashMap;

pub(crate) use job::{Baseline, Buildable, Plannable};
pub(crate) use pricer::Pricer;
use pricer::{Choice, Room};
use sim::{Graph, Program, Tensor};
pub(crate) use sketch::{Built, Results, Sketch};

use crate::profile::Candidate;
use crate::split::split;
use crate::{Error, Plan, Result};

pub(crate) struct Planned<T> {
    pub(crate) output: T,
    pub(crate) program: Vec<Program>,
    pub(crate) plan: Plan,
    pub(crate) candidates: Vec<Candidate>,
    /// How the planner mapped the input, if it was asked to.
    pub(crate) mapping: Option<String>,
    /// What the user should know of the operation, which is its subject.
    pub(crate) warning: Option<String>,
}

/// A job is compared with at most this many earlier ones that have its shape and its settings.
const LIKE_JOBS_TRIED: usize = 8;

/// Plans the jobs of one graph.
#[derive(Default)]
pub(crate) struct Planner {
    pub(crate) explain: bool,
    /// For the next job.
    pub(crate) room: Room,
    /// A [`Precedent`] for each job so far that was like no other.
    precedents: HashMap<String, Vec<Box<dyn Any + Send + Sync>>>,
}

struct Precedent<T> {
    operands: Vec<Tensor>,
    /// About the most that the live tensors took of a tile.
    live_bytes: u64,
    choice: Choice<T>,
}

impl Planner {
    /// Builds `job` under `plan`. `unplaced` is its input's variable, if the planner is to map that.
    pub(crate) fn plan<J: Plannable>(
        &mut self,
        graph: &mut Graph,
        job: &J,
        plan: &Plan,
        unplaced: Option<&Tensor>,
    ) -> Result<Planned<J::Output>> {
        tracing::debug!("planning");
        let plan = if job.only_poplibs() && *plan == Plan::Auto { &Plan::Poplibs } else { plan };
        let explain = self.explain && !job.only_poplibs();
        let mapping = unplaced
            .map(|variable| best_mapping::place(graph, job, plan, variable, &self.room))
            .transpose()?;
        let planned = |choice: &Choice<J::Output>, (program, output)| {
            let Choice { plan, candidates, warning, .. } = choice;
            let (plan, candidates, mapping, warning) =
                (plan.clone(), candidates.clone(), mapping.clone(), warning.clone());
            Planned { output, program, plan, candidates, mapping, warning }
        };

        let live_bytes =
            self.room.live.iter().map(|tensor| graph.largest_share(tensor)).sum::<sim::Result<u64>>()?;
        let (operands, input, tile_bytes) = (job.operands(), job.input(), graph.target().tile_bytes);
        let key = format!(
            "{} {:?} {} {plan:?} {explain} {}",
            std::any::type_name::<J>(),
            input.shape(),
            job.settings(),
            self.room.reserved_bytes
        );
        let precedents = self.precedents.entry(key).or_default();
        for precedent in precedents.iter().rev().take(LIKE_JOBS_TRIED) {
            let Some(Precedent { operands: old, live_bytes: then, choice }) = precedent.downcast_ref() else {
                continue;
            };
            let has_room = choice.roomy_peak.is_some_and(|peak| peak + live_bytes <= tile_bytes);
            if (*plan != Plan::Auto || *then == live_bytes || has_room)
                && let Some(steps) = choice.built.again(graph, old, &operands)
            {
                return Ok(planned(choice, steps));
            }
        }

        let placement = job.placement(graph)?;
        let choice = if *plan == Plan::Auto || explain {
            Pricer::new(graph, job, &placement, &self.room).choose(plan, explain)?
        } else {
            let built = Built::new(graph, |sketch| build(job, &placement, plan, sketch))?;
            Choice { plan: plan.clone(), built, candidates: Vec::new(), roomy_peak: None, warning: None }
        };
        tracing::debug!(plan = ?choice.plan, ?mapping, candidates = choice.candidates.len(), "planned");
        let planned = planned(&choice, choice.built.steps());
        precedents.push(Box::new(Precedent { operands, live_bytes, choice }));
        Ok(planned)
    }
}

fn build<J: Buildable>(
    job: &J,
    placement: &J::Placement,
    plan: &Plan,
    sketch: &mut Sketch,
) -> Result<J::Output> {
    match plan {
        Plan::Poplibs => job.poplibs(sketch.graph, &mut sketch.program),
        _ if job.only_poplibs() => unsuitable("f64 takes only `Poplibs`"),
        _ => job.build(placement, plan, sketch),
    }
}

/// All the tiles, and ever fewer down to one.
pub(crate) fn tile_counts(most: usize) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(most.max(1)), |&tiles| (tiles > 1).then(|| tiles.div_ceil(4)))
}

/// Divides a matrix between at most `tiles` tiles: as whole rows, or with each row cut the same way.
pub(crate) fn spread(rows: usize, len: usize, grain: usize, tiles: usize) -> sim::TileRanges {
    if rows >= tiles {
        return split(rows, 1, tiles, 1).map(|part| part.start * len..part.end * len).zip(0..).collect();
    }
    let cuts = split(len, grain, tiles / rows, grain);
    (0..rows)
        .flat_map(|row| cuts.clone().map(move |cut| row * len + cut.start..row * len + cut.end))
        .zip(0..)
        .collect()
}

pub(crate) fn unsuitable<T>(why: impl Into<String>) -> Result<T> {
    Err(Error::UnsuitablePlan(why.into()))
}
