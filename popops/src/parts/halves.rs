//! Plans that do a job as two smaller ones, one after the other.

use sim::Program;

use crate::planner::{Buildable, Sketch};
use crate::{Plan, Result};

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
