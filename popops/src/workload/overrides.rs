//! Settings from outside a workload, which win over its own.

use super::{ArgExtreme, Histogram, Median, Step, Workload};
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

    pub(crate) fn for_each_step(&mut self, change: &mut dyn FnMut(&mut Step)) {
        let mut pending: Vec<_> = self.steps.iter_mut().collect();
        while let Some(step) = pending.pop() {
            match step {
                Step::Repeat { steps, .. } => pending.extend(steps),
                step => change(step),
            }
        }
    }
}

impl Step {
    /// The plan and the arithmetic of an operation that has them.
    pub(super) fn settings(&mut self) -> Option<(&mut Option<String>, &mut Option<Arithmetic>)> {
        match self {
            Self::Histogram(Histogram { plan, arithmetic, .. })
            | Self::ArgMax(ArgExtreme { plan, arithmetic, .. })
            | Self::ArgMin(ArgExtreme { plan, arithmetic, .. })
            | Self::Median(Median { plan, arithmetic, .. }) => Some((plan, arithmetic)),
            _ => None,
        }
    }
}
