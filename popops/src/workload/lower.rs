//! Turns a workload's steps into calls on a [`Builder`].

use std::collections::{BTreeMap, HashMap};

use sim::Tensor;

use super::liveness::Liveness;
use super::step_count::StepCount;
use super::steps::{Action, Names, Operation, Site};
use super::{Loader, Place, RunError, Step, TensorType, Workload};
use crate::levels::RoundedLevels;
use crate::options::Bins;
use crate::{Builder, Error, StoredType};

/// The workload has been validated, so every name that a step reads is in `tensors`.
pub(super) struct Lowering<'w> {
    workload: &'w Workload,
    loader: &'w dyn Loader,
    /// Each tensor with its declared type, which may be narrower than its type on the chip.
    pub(super) tensors: HashMap<&'w str, (Tensor, StoredType)>,
    pub(super) bins: BTreeMap<String, (RoundedLevels, Bins)>,
    names: Names,
    step_count: StepCount<'w>,
    liveness: Liveness<'w>,
    /// The outermost step in hand.
    outermost: usize,
}

impl<'w> Lowering<'w> {
    pub(super) fn new(workload: &'w Workload, loader: &'w dyn Loader) -> Self {
        let (tensors, bins, names) = Default::default();
        Self {
            workload,
            loader,
            tensors,
            bins,
            names,
            step_count: StepCount::new(workload),
            liveness: Liveness::new(workload),
            outermost: 0,
        }
    }

    pub(super) fn define(&mut self, name: &'w str, tensor: Tensor, dtype: StoredType) {
        self.tensors.insert(name, (tensor, dtype));
        self.liveness.define(name);
    }

    /// Adds the workload's own step of this `index`.
    pub(super) fn outermost(&mut self, builder: &mut Builder, index: usize) -> Result<(), RunError> {
        self.outermost = index;
        self.step(builder, &self.workload.steps[index], "", Place::default().item("steps", index))
    }

    /// `prefix` names the loops round this step.
    fn step(
        &mut self,
        builder: &mut Builder,
        step: &'w Step,
        prefix: &str,
        place: Place,
    ) -> Result<(), RunError> {
        match step.action() {
            Action::Run(operation) => {
                let (given, kind) = operation.names();
                let given = given.as_deref().filter(|name| !name.is_empty());
                let name = self.names.unique(format!("{prefix}{}", given.unwrap_or(kind)));
                let first = builder.program.len();
                self.run(builder, &*operation, &name).map_err(RunError::at(name, &place))?;
                self.step_count.add(&builder.graph, step, &builder.program[first..]).map_err(Error::from)?;
            }
            Action::View { inputs, output, view } => {
                let (tensors, types) = self.get(inputs);
                let view = view(&tensors).map_err(RunError::at(format_args!("view `{output}`"), &place))?;
                self.define(output, view, TensorType::shared_dtype(&types));
            }
            Action::Repeat { name, times, steps } => {
                let prefix = name.as_ref().map_or(prefix.to_owned(), |name| format!("{prefix}{name}/"));
                builder.repeat(times, |builder| {
                    steps.iter().enumerate().try_for_each(|(index, step)| {
                        self.step(builder, step, &prefix, place.item("steps", index))
                    })
                })?;
            }
        }
        Ok(())
    }

    fn run(
        &mut self,
        builder: &mut Builder,
        operation: &dyn Operation<'w>,
        name: &str,
    ) -> Result<(), RunError> {
        let (inputs, types) = self.get(operation.reads());
        let results = operation.results(&types, self.loader)?;
        if operation.plan().is_some() {
            builder.keep_live(
                self.liveness.after(self.outermost, &builder.graph, |name| &self.tensors[name].0)?,
            );
        }
        let Self { workload, loader, names, bins, .. } = self;
        let site = Site { builder, name, types: &types, workload, loader: *loader, names, bins };
        let tensors = operation.lower(&inputs, site)?;
        for ((name, tensor), result) in operation.writes().into_iter().zip(tensors).zip(results) {
            debug_assert_eq!(tensor.dtype(), result.dtype.on_chip());
            debug_assert!(tensor.shape() == result.shape || operation.has_rows_for_tiles());
            self.define(name, tensor, result.dtype);
        }
        Ok(())
    }

    fn get(&self, names: impl IntoIterator<Item = &'w String>) -> (Vec<Tensor>, Vec<TensorType>) {
        let typed = |(tensor, dtype): &(Tensor, StoredType)| {
            (tensor.clone(), TensorType { dtype: *dtype, shape: tensor.shape().to_vec() })
        };
        names.into_iter().map(|name| typed(&self.tensors[name.as_str()])).unzip()
    }
}
