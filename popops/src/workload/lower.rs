//! Turns a workload's steps into calls on a [`Builder`].

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use sim::{DType, Tensor};

use super::step_count::StepCount;
use super::{
    ArgExtreme, Axis, Histogram, LevelSource, Loader, Median, Place, RunError, Step, Workload, views,
};
use crate::levels::{Levels, RoundedLevels};
use crate::options::{Arithmetic, Bins, CountType, Extreme};
use crate::{ArgOptions, Builder, Error, Fill, HistogramOptions, MedianOptions, Plan, Result};

/// The workload has been validated, so every name that a step reads is in `tensors`.
pub(super) struct Lowering<'w> {
    workload: &'w Workload,
    loader: &'w dyn Loader,
    pub(super) tensors: HashMap<&'w str, Tensor>,
    pub(super) bins: BTreeMap<String, (RoundedLevels, Bins)>,
    names: HashSet<String>,
    /// The last number given to each name, so that many operations of one kind take linear time.
    uses: HashMap<String, usize>,
    step_count: StepCount<'w>,
}

impl<'w> Lowering<'w> {
    pub(super) fn new(workload: &'w Workload, loader: &'w dyn Loader) -> Self {
        let (tensors, bins, names, uses) = Default::default();
        Self { workload, loader, tensors, bins, names, uses, step_count: StepCount::new(workload) }
    }

    /// `prefix` names the loops round these steps, and `within` is the innermost one.
    pub(super) fn steps(
        &mut self,
        builder: &mut Builder,
        steps: &'w [Step],
        prefix: &str,
        within: &Place,
    ) -> std::result::Result<(), RunError> {
        for (index, step) in steps.iter().enumerate() {
            let (place, first) = (within.item("steps", index), builder.program.len());
            let mut name = |given: &Option<String>, kind| {
                let given = given.as_deref().filter(|name| !name.is_empty());
                self.unique(format!("{prefix}{}", given.unwrap_or(kind)))
            };
            let (label, lowered) = match step {
                Step::Repeat { name, times, steps } => {
                    let prefix = name.as_ref().map_or(prefix.to_owned(), |name| format!("{prefix}{name}/"));
                    builder.repeat(*times, |builder| self.steps(builder, steps, &prefix, &place))?;
                    continue;
                }
                Step::Histogram(op) => {
                    let (name, levels) = (name(&op.name, "histogram"), self.levels(&op.levels, &place)?);
                    (name.clone(), self.histogram(builder, &name, op, &levels))
                }
                Step::ArgMax(op) => {
                    let name = name(&op.name, "argmax");
                    (name.clone(), self.arg_extreme(builder, &name, op, Extreme::Max))
                }
                Step::ArgMin(op) => {
                    let name = name(&op.name, "argmin");
                    (name.clone(), self.arg_extreme(builder, &name, op, Extreme::Min))
                }
                Step::Median(op) => {
                    let name = name(&op.name, "median");
                    (name.clone(), self.median(builder, &name, op))
                }
                Step::MedianGrad(op) => {
                    let name = name(&op.name, "median_grad");
                    let [input, indices, upstream] =
                        [&op.input, &op.indices, &op.upstream].map(|n| self.get(n));
                    let grad =
                        builder.median_grad(&name, input.shape(), op.axes.as_deref(), indices, upstream);
                    (name, grad.map(|grad| self.set(&op.output, grad)))
                }
                Step::Cast { name: given, input, output, to } => {
                    let name = name(given, "cast");
                    let cast = builder.cast(&name, self.get(input), *to);
                    (name, cast.map(|cast| self.set(output, cast)))
                }
                Step::Abs { name: given, input, output } => {
                    let name = name(given, "abs");
                    let magnitudes = builder.abs(&name, self.get(input));
                    (name, magnitudes.map(|magnitudes| self.set(output, magnitudes)))
                }
                view => {
                    let inputs: Vec<_> =
                        view.reads().into_iter().map(|name| self.get(name).clone()).collect();
                    let output = view.writes()[0];
                    (
                        format!("view `{output}`"),
                        views::apply(view, &inputs).map(|view| self.set(output, view)),
                    )
                }
            };
            lowered.map_err(RunError::at(label, &place))?;
            self.step_count.add(&builder.graph, step, &builder.program[first..]).map_err(Error::from)?;
        }
        Ok(())
    }

    fn get(&self, name: &str) -> &Tensor {
        &self.tensors[name]
    }

    fn set(&mut self, name: &'w str, tensor: Tensor) {
        self.tensors.insert(name, tensor);
    }

    /// `wanted`, or else `wanted_2` and so on.
    fn unique(&mut self, wanted: String) -> String {
        let uses = self.uses.entry(wanted.clone()).or_insert(1);
        let mut name = wanted.clone();
        while !self.names.insert(name.clone()) {
            *uses += 1;
            name = format!("{wanted}_{uses}");
        }
        name
    }

    /// An operation's own settings, or else the workload's.
    fn settings(&self, plan: &Option<String>, arithmetic: Option<Arithmetic>) -> Result<(Plan, Arithmetic)> {
        let plan = plan.as_deref().or(self.workload.plan.as_deref()).unwrap_or("auto");
        Ok((Plan::parse(plan, Path::new(""))?, arithmetic.or(self.workload.arithmetic).unwrap_or_default()))
    }

    fn levels(&self, source: &LevelSource, place: &Place) -> std::result::Result<Levels, RunError> {
        match source {
            LevelSource::Given(levels) => Ok(levels.clone()),
            LevelSource::File(path) => Levels::new(self.loader.levels(path)?)
                .map_err(Error::from)
                .map_err(RunError::at(path.display(), place)),
        }
    }

    fn histogram(
        &mut self,
        builder: &mut Builder,
        name: &str,
        op: &'w Histogram,
        levels: &Levels,
    ) -> Result<()> {
        let (plan, arithmetic) = self.settings(&op.plan, op.arithmetic)?;
        let input = self.get(&op.input).clone();
        let running = op.update.as_ref().map(|name| self.get(name).clone());
        let counts = match (op.counts, running.as_ref().map(Tensor::dtype)) {
            (Some(counts), Some(found)) if counts.dtype() != found => {
                return Err(Error::WrongType { what: "`update`", allowed: counts.dtype().name(), found });
            }
            (_, Some(DType::F32)) => CountType::F32,
            (counts, _) => counts.unwrap_or_default(),
        };
        let options = HistogramOptions { absolute: op.absolute, bins: op.bins, counts, arithmetic, plan };
        if let Some(running) = &running {
            builder.histogram_into(name, &input, levels, running, Fill::Add, &options)?;
        }
        if let Some(output) = &op.output {
            self.set(output, builder.histogram(name, &input, levels, &options)?);
        }
        for counted in op.output.iter().chain(&op.update) {
            self.bins.insert(counted.clone(), (levels.rounded(input.dtype())?, op.bins));
        }
        Ok(())
    }

    fn arg_extreme(
        &mut self,
        builder: &mut Builder,
        name: &str,
        op: &'w ArgExtreme,
        extreme: Extreme,
    ) -> Result<()> {
        let (plan, arithmetic) = self.settings(&op.plan, op.arithmetic)?;
        let axis = match op.axis {
            Axis::One(axis) => Some(axis),
            Axis::All => None,
        };
        let ArgExtreme { keepdims, last_index, .. } = *op;
        let options = ArgOptions { extreme, axis, keepdims, last_index, values: false, arithmetic, plan };
        let mut indices = builder.arg_extreme(name, self.get(&op.input), &options)?.indices;
        if op.wide_indices {
            indices = builder.cast(&self.unique(format!("{name}/widen")), &indices, DType::I64)?;
        }
        self.set(&op.output, indices);
        Ok(())
    }

    fn median(&mut self, builder: &mut Builder, name: &str, op: &'w Median) -> Result<()> {
        let (plan, arithmetic) = self.settings(&op.plan, op.arithmetic)?;
        let options = MedianOptions { axes: op.axes.clone(), keepdims: op.keepdims, arithmetic, plan };
        let medians = builder.median(name, self.get(&op.input), &options)?;
        for (name, tensor) in [(&op.values, medians.values), (&op.indices, medians.indices)] {
            if let Some(name) = name {
                self.set(name, tensor);
            }
        }
        Ok(())
    }
}
