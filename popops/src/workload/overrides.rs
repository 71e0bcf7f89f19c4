//! Settings from outside a workload, which win over its own.

use std::collections::BTreeMap;

use sim::random::Distribution;

use super::{Input, Source, Workload, WorkloadError};
use crate::Machine;
use crate::options::Arithmetic;

/// Settings that win over a workload's own. Each is named after the command's flag, and spelled as that is.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    /// The parts of the machine to change.
    pub machine: Machine,
    /// The mapping of every input.
    pub mapping: Option<String>,
    /// The plan of every operation.
    pub plan: Option<String>,
    /// The arithmetic of every operation.
    pub arithmetic: Option<Arithmetic>,
    /// Whether to run a program that does not fit, even if the workload does not ask for that.
    pub allow_oversize: bool,
    /// How every random input is drawn.
    pub distribution: Option<Distribution>,
    /// The seed of the first random input. The next takes one more, and so on.
    pub seed: Option<u64>,
}

impl Overrides {
    /// Changes `workload`.
    pub fn apply(&self, workload: &mut Workload) -> Result<(), WorkloadError> {
        let is_random = |input: &Input| matches!(input.source, Some(Source::Random { .. }));
        if self.shape_data() && !workload.inputs.iter().any(is_random) {
            return Err(WorkloadError::NothingRandom);
        }
        for (input, place) in workload.inputs.iter_mut().filter(|input| is_random(input)).zip(0..) {
            input.distribution = self.distribution.or(input.distribution);
            input.seed = self.seed.map(|seed| seed.wrapping_add(place)).or(input.seed);
        }
        for input in &mut workload.inputs {
            input.mapping = self.mapping.clone().or(input.mapping.take());
        }
        workload.set_machine(self.machine.clone());
        self.plan.iter().for_each(|plan| workload.set_plan(plan));
        self.arithmetic.into_iter().for_each(|arithmetic| workload.set_arithmetic(arithmetic));
        workload.allow_oversize = self.allow_oversize.then_some(true).or(workload.allow_oversize);
        Ok(())
    }

    /// Whether they say how data is drawn, which an estimate ignores.
    pub fn shape_data(&self) -> bool {
        self.seed.is_some() || self.distribution.is_some()
    }
}

impl Workload {
    /// Overrides the parts of the machine that `machine` gives.
    pub fn set_machine(&mut self, machine: Machine) {
        let assigns = |assignment: &str, field| assignment.split('=').next().map(str::trim) == Some(field);
        for (field, own, given) in
            [("tiles", &mut self.tiles, machine.tiles), ("chips", &mut self.chips, machine.chips)]
        {
            if given.is_some() || machine.set.iter().any(|assignment| assigns(assignment, field)) {
                *own = given;
                self.set.retain(|assignment| !assigns(assignment, field));
            }
        }
        self.target = machine.target.or(self.target.take());
        self.set.extend(machine.set);
    }

    /// Gives every operation this plan, spelled as for `--plan`.
    pub fn set_plan(&mut self, plan: &str) {
        self.plan = Some(plan.to_owned());
        self.for_each_step(&mut |step| step.settings().into_iter().for_each(|(own, _)| *own = None));
    }

    /// Gives every operation this arithmetic.
    pub fn set_arithmetic(&mut self, arithmetic: Arithmetic) {
        self.arithmetic = Some(arithmetic);
        self.for_each_step(&mut |step| step.settings().into_iter().for_each(|(_, own)| *own = None));
    }

    /// The input called `name`.
    pub fn find_input(&self, name: &str) -> Result<&Input, WorkloadError> {
        self.inputs.iter().find(|input| input.name == name).ok_or_else(|| {
            let inputs = self.inputs.iter().map(|input| input.name.clone()).collect();
            WorkloadError::UnknownInput { name: name.to_owned(), inputs }
        })
    }

    /// Replaces the data of the named inputs. One that is given no source is left open, for the loader to supply.
    pub fn bind(
        &mut self,
        sources: impl IntoIterator<Item = (String, Option<Source>)>,
    ) -> Result<(), WorkloadError> {
        let mut bound = BTreeMap::new();
        for (name, source) in sources {
            self.find_input(&name)?;
            if bound.insert(name.clone(), source).is_some() {
                return Err(WorkloadError::BoundTwice(name));
            }
        }
        for input in &mut self.inputs {
            let Some(source) = bound.remove(&input.name) else { continue };
            if !matches!(source, Some(Source::Random { .. })) {
                (input.seed, input.distribution) = (None, None);
            }
            input.tensor.take_if(|_| !matches!(source, Some(Source::File(_))));
            (input.source, input.values) = (source, None);
        }
        Ok(())
    }
}

impl From<&Workload> for Machine {
    fn from(workload: &Workload) -> Self {
        let Workload { target, tiles, chips, set, .. } = workload;
        Self { target: target.clone(), tiles: *tiles, chips: *chips, set: set.clone() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flags_override_a_workloads_machine() {
        let set = ["tiles=8", "workers=2", "rows=3"].map(String::from).into();
        let mut workload = Workload { target: Some("mk1".into()), set, ..Workload::default() };
        workload.set_machine(Machine {
            tiles: Some(4),
            set: vec!["workers = 3".into()],
            ..Machine::default()
        });
        let target = Machine::from(&workload).resolve().unwrap();
        assert_eq!((target.name.as_str(), target.tiles, target.workers, target.rows), ("mk1", 4, 3, 3));
    }
}
