//! Plans that do a job as two smaller ones, one after the other.

use sim::{HostTensor, Program, Tensor};

use super::{Buildable, Sketch, unsuitable};
use crate::job::{HistogramJob, MedianJob, Picked};
use crate::{Plan, Result};

/// Builds each half under its plan, with a name for its steps.
fn build_halves<J: Buildable>(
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

impl MedianJob {
    /// The rows before `at`, and the others.
    pub(super) fn halves(&self, at: usize) -> Result<[Self; 2]> {
        let count = self.rows.shape()[0];
        if !(1..count).contains(&at) {
            return unsuitable(format!("a `Split` must leave some of the {count} rows on each side"));
        }
        Ok([self.rows.slice(0, 0..at)?, self.rows.slice(0, at..count)?].map(|rows| Self {
            rows,
            ranks: self.ranks.clone(),
            ..*self
        }))
    }

    pub(super) fn split(&self, at: usize, plans: [&Plan; 2], sketch: &mut Sketch) -> Result<Picked> {
        let [first, rest] = build_halves(self.halves(at)?, plans, sketch)?;
        let values = first.values.zip(rest.values).map(|(first, rest)| Tensor::concat(&[first, rest], 0));
        Ok(Picked {
            values: values.transpose()?,
            indices: Tensor::concat(&[first.indices, rest.indices], 0)?,
        })
    }
}

impl HistogramJob {
    /// Both halves count all the data. They share level `at`, and each gives the bins on its own side of it.
    pub(super) fn split(&self, at: usize, plans: [&Plan; 2], sketch: &mut Sketch) -> Result<Tensor> {
        let (count, dtype) = (self.levels.len(), self.levels.dtype());
        if at == 0 || at >= count.saturating_sub(1) {
            return unsuitable(format!("a `Split` must leave some of the {count} levels on each side"));
        }
        let half = |range: std::ops::Range<usize>| -> Result<Self> {
            let bytes = &self.level_values.bytes()[range.start * dtype.bytes()..range.end * dtype.bytes()];
            Ok(Self {
                input: self.input.clone(),
                level_values: HostTensor::build(dtype, &[range.len()], |out| out.copy_from_slice(bytes))?,
                last_level_inclusive: self.last_level_inclusive && range.end == count,
                levels: self.levels.range(range)?,
                ..*self
            })
        };
        let [first, rest] = build_halves([half(0..at + 1)?, half(at..count)?], plans, sketch)?;
        Ok(Tensor::concat(&[first.range(0..at + 1)?, rest.range(1..rest.len())?], 0)?)
    }
}

/// A tree of splits that does `plan` on each of `slices` even slices of some `levels`.
pub(super) fn in_slices(plan: &Plan, levels: usize, slices: usize) -> Plan {
    if slices == 1 {
        return plan.clone();
    }
    let at = levels / 2;
    let [first, rest] = [at + 1, levels - at].map(|levels| Box::new(in_slices(plan, levels, slices / 2)));
    Plan::Split { at, first, rest }
}
