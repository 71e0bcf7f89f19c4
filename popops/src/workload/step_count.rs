//! Counts compiled steps while a workload is planned, so that one with too many is refused early.
//!
//! Only the compiler knows an operation's steps. It is asked once a bound on them passes the limit, so
//! other workloads pay nothing.

use std::collections::HashMap;

use sim::{Engine, Graph, Program, limits};

use super::{Step, Workload};
use crate::options::Arithmetic;

/// A sync, an exchange and a copy, both before and after a compute set.
const MOST_STEPS_OF_A_SET: usize = 7;

/// Medians that agree in these have the same plan.
type Likeness<'w> = (&'w str, &'w Option<Vec<i64>>, &'w Option<String>, Option<Arithmetic>);

pub(super) struct StepCount<'w> {
    /// How many medians are alike. One can take hundreds of steps, so the first is counted for all.
    alike: HashMap<Likeness<'w>, usize>,
    counted: usize,
    /// Programs that have not been compiled, each with how many it stands for, and a bound on their steps.
    uncounted: Vec<(Program, usize)>,
    bound: usize,
}

impl<'w> StepCount<'w> {
    pub(super) fn new(workload: &'w Workload) -> Self {
        let mut alike = HashMap::new();
        workload.leaves().filter_map(likeness).for_each(|key| *alike.entry(key).or_default() += 1);
        Self { alike, counted: workload.inputs.len(), uncounted: Vec::new(), bound: 0 }
    }

    /// Counts the `program` that `step` became.
    pub(super) fn add(&mut self, graph: &Graph, step: &'w Step, program: &[Program]) -> sim::Result<()> {
        let Some(times) = likeness(step).map_or(Some(1), |key| self.alike.remove(&key)) else {
            return Ok(());
        };
        self.bound += times * program.iter().map(most_steps).sum::<usize>();
        self.uncounted.extend(program.iter().map(|part| (part.clone(), times)));
        while self.counted + self.bound > limits::STEPS {
            let Some((part, times)) = self.uncounted.pop().filter(|_| self.counted <= limits::STEPS) else {
                return Err(sim::Error::TooManySteps);
            };
            self.counted += times * Engine::count_steps(graph, &part)?;
            self.bound -= times * most_steps(&part);
        }
        Ok(())
    }
}

fn likeness(step: &Step) -> Option<Likeness<'_>> {
    let Step::Median(median) = step else { return None };
    Some((&median.input, &median.axes, &median.plan, median.arithmetic))
}

fn most_steps(program: &Program) -> usize {
    match program {
        Program::Sequence(programs) => programs.iter().map(most_steps).sum(),
        Program::Named(_, program) => most_steps(program),
        _ => MOST_STEPS_OF_A_SET,
    }
}
