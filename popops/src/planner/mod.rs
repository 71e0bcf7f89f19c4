//! Chooses how to do each job, by building candidates and having the simulator estimate them.
//!
//! It reads shapes, mappings and levels, and never an input's values.

mod extreme;
mod histogram;
mod median;
mod median_rounds;
mod pricer;
mod sketch;
mod sum_tree;

use pricer::Pricer;
use sim::{Graph, Program, Tensor};
use sketch::Sketch;

use crate::job::Baseline;
use crate::mapping::linear_parts;
use crate::options::Arithmetic;
use crate::profile::Candidate;
use crate::split::split;
use crate::{Error, Plan, Result};

/// A job that has plans besides PopLibs'.
pub(crate) trait Plannable: Baseline + Sized {
    /// Where the input lies, which is worked out once for all candidates.
    type Placement;

    /// Why PopLibs' plan must not stand in for the others, if it must not.
    const POPLIBS_DIFFERS: Option<&'static str> = None;

    fn placement(&self, graph: &Graph) -> Result<Self::Placement>;

    /// Elements that are best kept on one tile.
    fn row_len(&self) -> usize;

    /// Builds one of this job's own plans, or says why it does not suit.
    fn build(&self, placement: &Self::Placement, plan: &Plan, sketch: &mut Sketch) -> Result<Self::Output>;

    /// Offers candidates. It varies one choice at a time from the best so far.
    fn search(&self, pricer: &mut Pricer<Self>);
}

pub(crate) struct Planned<T> {
    pub(crate) output: T,
    pub(crate) program: Vec<Program>,
    pub(crate) plan: Plan,
    pub(crate) candidates: Vec<Candidate>,
}

/// Builds `job` under `plan`. `unplaced` is its input's variable, if the planner is to map that.
pub(crate) fn plan<J: Plannable>(
    graph: &mut Graph,
    job: &J,
    plan: &Plan,
    unplaced: Option<&Tensor>,
    explain: bool,
) -> Result<Planned<J::Output>> {
    if let Some(variable) = unplaced {
        place(graph, job, plan, variable)?;
    }
    let placement = job.placement(graph)?;
    let (plan, candidates) = if *plan == Plan::Auto || explain {
        Pricer::new(graph, job, &placement).choose(plan, explain)?
    } else {
        (plan.clone(), Vec::new())
    };
    tracing::debug!(?plan, candidates = candidates.len(), "planned");
    let mut sketch = Sketch::whole(graph);
    let output = build(job, &placement, &plan, &mut sketch)?;
    Ok(Planned { output, program: sketch.program, plan, candidates })
}

fn build<J: Plannable>(
    job: &J,
    placement: &J::Placement,
    plan: &Plan,
    sketch: &mut Sketch,
) -> Result<J::Output> {
    match plan {
        Plan::Poplibs => job.poplibs(sketch.graph, &mut sketch.program),
        _ => job.build(placement, plan, sketch),
    }
}

/// Maps the input in whichever of a few ways makes the job quickest: in the job's own order, on all
/// tiles or on fewer, and with rows kept whole, cut evenly or cut as a linear mapping would.
fn place<J: Plannable>(graph: &mut Graph, job: &J, plan: &Plan, variable: &Tensor) -> Result<()> {
    let (input, target) = (job.input(), graph.target().clone());
    let (rows, lanes) = (input.len() / job.row_len(), target.lanes(input.dtype()));
    let mut proposals: Vec<Vec<usize>> =
        vec![linear_parts(&target, input.dtype(), input.len()).map(|part| part.end).collect()];
    for tiles in tile_counts(target.total_tiles()).chain([rows.min(target.total_tiles())]) {
        proposals
            .push(spread(rows, job.row_len(), lanes, tiles).into_iter().map(|(part, _)| part.end).collect());
    }
    // The linear mapping that it came with is a proposal too, since a strided job's order is not the variable's.
    let placement = job.placement(graph)?;
    let mut best = (Pricer::new(graph, job, &placement).standing(plan), None);
    for (number, ends) in
        proposals.iter().enumerate().filter(|&(number, ends)| !proposals[..number].contains(ends))
    {
        graph.map_in_order(input, ends.iter().copied())?;
        let placement = job.placement(graph)?;
        best = best.min((Pricer::new(graph, job, &placement).standing(plan), Some(number)));
    }
    let (view, number) = best.1.map_or((variable, 0), |number| (input, number));
    Ok(graph.map_in_order(view, proposals[number].iter().copied())?)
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

/// Fan-ins that combine `leaves` in one stage, two, and so on, while that could pay.
fn fan_ins(leaves: usize, most: usize) -> Vec<usize> {
    let root = |stages: u32| (2..).find(|fan_in: &usize| fan_in.pow(stages) >= leaves).unwrap_or(2);
    let mut fan_ins: Vec<usize> = (1..=5).map(root).filter(|&fan_in| fan_in <= most).collect();
    fan_ins.truncate(1 + fan_ins.iter().skip(1).take_while(|&&fan_in| fan_in >= 8).count());
    if fan_ins.is_empty() { vec![most] } else { fan_ins }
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
    input.dtype().is_float() && arithmetic != Arithmetic::Uint
}
