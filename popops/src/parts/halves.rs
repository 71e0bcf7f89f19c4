//! Plans that do a job as two smaller ones, one after the other.

use sim::{Program, Tensor};

use crate::planner::{Buildable, Plannable, Pricer, Sketch, unsuitable};
use crate::{Plan, Result, limits};

/// A split is not tried unless it could save one cycle in this many.
const LEAST_SAVING: u64 = 20;
/// No plan for the rows that are left over takes much less than this.
const LEAST_REST_SLOTS: u64 = 500;
/// Cutting rows between more tiles takes further stages, which cost about this much.
const FURTHER_CUT_SLOTS: u64 = 4000;
/// Rows whose copy does not fit are taken in at most this many slices.
const MOST_SLICES: usize = 16;

/// A job whose input is a matrix, each row of which has results of its own.
pub(crate) trait ByRows: Plannable {
    /// The same job on other rows.
    fn on_rows(&self, rows: Tensor) -> Self;

    /// The jobs for the rows before `at`, and for the others.
    fn halves(&self, at: usize) -> Result<[Self; 2]> {
        let (rows, count) = (self.input(), self.input().shape()[0]);
        if !(1..count).contains(&at) {
            return unsuitable(format!("a `Split` must leave some of the {count} rows on each side"));
        }
        Ok([rows.slice(0, 0..at)?, rows.slice(0, at..count)?].map(|rows| self.on_rows(rows)))
    }
}

fn split(at: usize, first: Plan, rest: Plan) -> Plan {
    Plan::Split { at, first: Box::new(first), rest: Box::new(rest) }
}

/// Offers to split the rows if the best plan so far, whose tiles take so many `at_once`, leaves tiles idle or does not fit.
pub(crate) fn offer_splits<J: ByRows>(pricer: &mut Pricer<J>, at_once: usize) {
    if let Some(plan) = with_rest_apart(pricer, at_once) {
        pricer.offer(plan);
    }
    let input = pricer.job.input();
    if pricer.is_part || !limits::could_hold(pricer.graph.target(), input.len() * input.dtype().bytes()) {
        return;
    }
    for slices in (1..=MOST_SLICES.ilog2()).map(|doublings| 1 << doublings) {
        if !pricer.fits()
            && let Some(plan) = in_slices(pricer, slices)
        {
            pricer.offer(plan);
        }
    }
}

/// Takes as many rows as keep every tile busy, and gives the few that are left a plan of their own.
fn with_rest_apart<J: ByRows>(pricer: &mut Pricer<J>, at_once: usize) -> Option<Plan> {
    let ((best, cycles), target) = (pricer.best()?, pricer.graph.target());
    let (rows, places) = (pricer.job.input().shape()[0], at_once * target.total_tiles());
    // Tiles either take turns at their rows, or each have a part of one.
    let has_turns = rows > places;
    let (at, room, most_left, least_slots) = match places / rows {
        _ if has_turns => {
            (rows / places * places, rows.next_multiple_of(places), places / 2, LEAST_REST_SLOTS)
        }
        parts if at_once == 1 => (places / (parts + 1), places / parts, rows, FURTHER_CUT_SLOTS),
        _ => return None,
    };
    let idle_cycles = (cycles as f64 * (1.0 - rows as f64 / room as f64)) as u64;
    if rows - at > most_left || idle_cycles < (cycles / LEAST_SAVING).max(least_slots * target.slot_cycles())
    {
        return None;
    }
    let [first, rest] = pricer.job.halves(at).ok()?;
    let first = if has_turns { best } else { pricer.plan_for(&first)? };
    Some(split(at, first, pricer.plan_for(&rest)?))
}

/// Takes the rows in so many slices, so that the buffers need hold only one.
fn in_slices<J: ByRows>(pricer: &mut Pricer<J>, slices: usize) -> Option<Plan> {
    let rows = pricer.job.input().shape()[0];
    let each = rows.div_ceil(slices);
    let whole_slices = rows.div_ceil(each) - 1;
    let ([first, _], [_, last]) =
        (pricer.job.halves(each).ok()?, pricer.job.halves(whole_slices * each).ok()?);
    let (first, last) = (pricer.plan_for(&first)?, pricer.plan_for(&last)?);
    Some((0..whole_slices).fold(last, |rest, _| split(each, first.clone(), rest)))
}

/// Builds each half under its plan, with a name for its steps.
pub(crate) fn build_halves<J: Buildable>(
    halves: [J; 2],
    plans: [&Plan; 2],
    sketch: &mut Sketch,
) -> Result<[J::Output; 2]> {
    let mut build = |at: usize, name: &str| -> Result<J::Output> {
        let (job, first) = (&halves[at], sketch.program.len());
        let output = job.build(&job.placement(sketch.graph)?, plans[at], sketch)?;
        let steps = Program::from(sketch.program.split_off(first));
        sketch.program.push(steps.named(name));
        Ok(output)
    };
    Ok([build(0, "first")?, build(1, "rest")?])
}
