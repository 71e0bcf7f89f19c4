//! Jobs of one operation, with the names that the commands give to their inputs and results.

use popops::StoredType;
use popops::options::{Bins, CountType};
use popops::workload::{
    ArgExtreme, Axes, Axis, Histogram, Input, LevelSource, Loader, Median, MedianGrad, Quantile, RunError,
    Step, TopK,
};

use crate::{Data, Error, Job};

/// What the operation's input is called in the workload and the profile.
const INPUT: &str = "input";

/// An operation on one tensor. The fields are the command's flags.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub enum Operation {
    /// Gives `counts`, which start from `update` if that is given.
    Histogram {
        levels: LevelSource,
        absolute: bool,
        bins: Bins,
        counts: Option<CountType>,
        update: Option<Data>,
    },
    /// Gives `indices`.
    ArgMax { axis: Axis, keepdims: bool, last_index: bool },
    /// Gives `indices`.
    ArgMin { axis: Axis, keepdims: bool, last_index: bool },
    /// Gives `values` and `indices`. From `grad`, the gradient of the medians, it also gives the input's `grad`.
    Median { axes: Axes, keepdims: bool, grad: Option<Data> },
    /// Gives `values` and `indices`.
    Quantile { q: Vec<f64>, axes: Axes, keepdims: bool },
    /// Gives `values` and `indices`.
    TopK { k: usize, axis: i64, smallest: bool },
}

impl Job {
    /// Runs `operation` on `data`.
    pub fn single(operation: Operation, data: Data) -> Result<Self, Error> {
        let mut job = Self::default();
        job.given.push(INPUT.to_owned());
        let input = job.add_input(INPUT, data)?.name.clone();
        let extreme = |axis, keepdims, last_index| {
            let (input, output) = (input.clone(), "indices".to_owned());
            ArgExtreme { input, output, axis, keepdims, last_index, ..ArgExtreme::default() }
        };
        let (values, indices) = (Some("values".to_owned()), Some("indices".to_owned()));
        job.workload.steps = match operation {
            Operation::Histogram { levels, absolute, bins, counts, update } => {
                let mut op = Histogram { absolute, bins, counts, ..Histogram::new(input, "counts", levels) };
                if let Some(running) = update {
                    job.add_counts(running, counts)?;
                    op.update = op.output.take();
                }
                vec![Step::Histogram(op)]
            }
            Operation::ArgMax { axis, keepdims, last_index } => {
                vec![Step::ArgMax(extreme(axis, keepdims, last_index))]
            }
            Operation::ArgMin { axis, keepdims, last_index } => {
                vec![Step::ArgMin(extreme(axis, keepdims, last_index))]
            }
            Operation::Median { axes: Axes(axes), keepdims, grad } => {
                let median = Median {
                    input: input.clone(),
                    values,
                    indices,
                    axes: axes.clone(),
                    keepdims,
                    ..Median::default()
                };
                let mut steps = vec![Step::Median(median)];
                if let Some(data) = grad {
                    let upstream = job.add_input("upstream", data)?.name.clone();
                    let [indices, output] = ["indices", "grad"].map(String::from);
                    steps.push(Step::MedianGrad(MedianGrad {
                        name: None,
                        input,
                        indices,
                        upstream,
                        output,
                        axes,
                    }));
                }
                steps
            }
            Operation::TopK { k, axis, smallest } => {
                vec![Step::TopK(TopK {
                    input,
                    values,
                    indices,
                    k,
                    axis: Some(axis),
                    smallest,
                    ..TopK::default()
                })]
            }
            Operation::Quantile { q, axes: Axes(axes), keepdims } => {
                vec![Step::Quantile(Quantile {
                    input,
                    values,
                    indices,
                    q,
                    axes,
                    keepdims,
                    ..Quantile::default()
                })]
            }
        };
        job.workload.outputs.extend(job.workload.steps.iter().flat_map(Step::writes).cloned());
        Ok(job)
    }

    fn add_input(&mut self, name: &str, data: Data) -> Result<&Input, Error> {
        self.workload.inputs.push(Input { name: name.to_owned(), ..Input::default() });
        self.bind(vec![(name.to_owned(), data)])?;
        Ok(self.workload.find_input(name)?)
    }

    /// Adds counts to go on from. They stay f32 if they are, and become u32 otherwise.
    fn add_counts(&mut self, data: Data, wanted: Option<CountType>) -> Result<(), Error> {
        let running = self.add_input("counts", data)?.clone();
        let found = self.loader.describe(&running).map_err(RunError::Load)?;
        let is_f32 = found.is_some_and(|found| found.dtype == StoredType::F32);
        let counts = wanted.unwrap_or(if is_f32 { CountType::F32 } else { CountType::U32 });
        self.workload.outputs.push(running.name.clone());
        self.set_dtype(Some(&running.name), counts.dtype().into())
    }
}
