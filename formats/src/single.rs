//! Jobs of one operation.

use popops::StoredType;
use popops::options::CountType;
use popops::workload::{Input, Loader, RunError, Step};

use crate::operation::UPSTREAM;
use crate::{Data, Error, Job, Operation};

/// What the operation's input is called in the workload and the profile.
const INPUT: &str = "input";

impl Job {
    /// Runs `operation` on `data`.
    pub fn single(operation: Operation, data: Data) -> Result<Self, Error> {
        let mut job = Self::default();
        job.given.push(INPUT.to_owned());
        job.add_input(INPUT, data)?;
        match &operation {
            Operation::Histogram { update: Some(running), counts, .. } => {
                job.add_counts(running.clone(), *counts)?
            }
            Operation::Median { grad: Some(upstream), .. } => {
                _ = job.add_input(UPSTREAM, upstream.clone())?
            }
            _ => {}
        }
        job.workload.steps = operation.steps(INPUT, None);
        job.workload.outputs.extend(job.workload.steps.iter().flat_map(Step::writes).cloned());
        job.operation = Some(operation);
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
