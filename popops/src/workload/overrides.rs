//! Settings from outside a workload, which win over its own.

use std::collections::BTreeMap;

use super::{Source, Workload, WorkloadError};
use crate::Machine;
use crate::options::Arithmetic;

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

    /// The source that `--input NAME=...` gives to each input that it names.
    pub fn bind(&mut self, sources: impl IntoIterator<Item = (String, Source)>) -> Result<(), WorkloadError> {
        let mut bound = BTreeMap::new();
        for (name, source) in sources {
            if !self.inputs.iter().any(|input| input.name == name) {
                let inputs = self.inputs.iter().map(|input| input.name.clone()).collect();
                return Err(WorkloadError::UnknownInput { name, inputs });
            }
            if bound.insert(name.clone(), source).is_some() {
                return Err(WorkloadError::BoundTwice(name));
            }
        }
        for input in &mut self.inputs {
            if let Some(source) = bound.remove(&input.name) {
                match source {
                    Source::File(_) => (input.seed, input.distribution) = (None, None),
                    Source::Random { .. } => input.tensor = None,
                }
                (input.source, input.values) = (Some(source), None);
            }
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
