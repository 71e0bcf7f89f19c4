//! Chooses how to do each job, by building candidates and having the simulator estimate them.
//!
//! It reads shapes, mappings and levels, and never an input's values.

mod best_mapping;
mod extreme;
mod histogram;
mod median;
mod median_rounds;
mod placement;
mod pricer;
mod search;
mod sketch;
mod sum_tree;
mod table;
#[cfg(test)]
mod tests;

use pricer::Pricer;
pub(crate) use search::Plannable;
use sim::{Graph, Program, Tensor};
use sketch::Sketch;

use crate::job::Baseline;
use crate::options::Arithmetic;
use crate::profile::Candidate;
use crate::split::split;
use crate::{Error, Plan, Result};

/// A job that has plans besides PopLibs'.
pub(crate) trait Buildable: Baseline + Sized {
    /// Where the input lies, which is worked out once for all candidates.
    type Placement;

    fn placement(&self, graph: &Graph) -> Result<Self::Placement>;

    /// Elements that are best kept on one tile.
    fn row_len(&self) -> usize;

    /// Builds one of this job's own plans, or says why it does not suit.
    fn build(&self, placement: &Self::Placement, plan: &Plan, sketch: &mut Sketch) -> Result<Self::Output>;
}

pub(crate) struct Planned<T> {
    pub(crate) output: T,
    pub(crate) program: Vec<Program>,
    pub(crate) plan: Plan,
    pub(crate) candidates: Vec<Candidate>,
    /// How the planner mapped the input, if it was asked to.
    pub(crate) mapping: Option<String>,
}

/// Builds `job` under `plan`. `unplaced` is its input's variable, if the planner is to map that.
pub(crate) fn plan<J: Plannable>(
    graph: &mut Graph,
    job: &J,
    plan: &Plan,
    unplaced: Option<&Tensor>,
    explain: bool,
) -> Result<Planned<J::Output>> {
    tracing::debug!("planning");
    let plan = if job.only_poplibs() && *plan == Plan::Auto { &Plan::Poplibs } else { plan };
    let explain = explain && !job.only_poplibs();
    let mapping = unplaced.map(|variable| best_mapping::place(graph, job, plan, variable)).transpose()?;
    let placement = job.placement(graph)?;
    let (plan, candidates) = if *plan == Plan::Auto || explain {
        Pricer::new(graph, job, &placement).choose(plan, explain)?
    } else {
        (plan.clone(), Vec::new())
    };
    tracing::debug!(?plan, ?mapping, candidates = candidates.len(), "planned");
    let mut sketch = Sketch::whole(graph);
    let output = build(job, &placement, &plan, &mut sketch)?;
    Ok(Planned { output, program: sketch.program, plan, candidates, mapping })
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
fn tile_counts(most: usize) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(most.max(1)), |&tiles| (tiles > 1).then(|| tiles.div_ceil(4)))
}

/// Divides a matrix between at most `tiles` tiles: as whole rows, or with each row cut the same way.
fn spread(rows: usize, len: usize, grain: usize, tiles: usize) -> sim::TileRanges {
    if rows >= tiles {
        return split(rows, 1, tiles, 1).map(|part| part.start * len..part.end * len).zip(0..).collect();
    }
    let cuts = split(len, grain, tiles / rows, grain);
    (0..rows)
        .flat_map(|row| cuts.clone().map(move |cut| row * len + cut.start..row * len + cut.end))
        .zip(0..)
        .collect()
}

fn unsuitable<T>(why: impl Into<String>) -> Result<T> {
    Err(Error::UnsuitablePlan(why.into()))
}

fn check_tiles(graph: &Graph, tiles: usize) -> Result<()> {
    match graph.target().total_tiles() {
        most if (1..=most).contains(&tiles) => Ok(()),
        most => unsuitable(format!("`tiles` is {tiles}, and must be from 1 to the machine's {most}")),
    }
}

fn check_fan_in(fan_in: usize) -> Result<()> {
    if fan_in < 2 { unsuitable("`fan_in` must be at least 2") } else { Ok(()) }
}

/// Whether elements are compared as floats. That is quicker than making keys wherever it is allowed.
fn compares_floats(input: &Tensor, arithmetic: Arithmetic) -> bool {
    input.dtype().has_float_instructions() && arithmetic != Arithmetic::Uint
}
