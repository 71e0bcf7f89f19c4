//! Chooses how to do each job.

use sim::{Graph, Program};

use crate::job::Baseline;
use crate::profile::Candidate;
use crate::{Plan, Result};

pub(crate) struct Planned<T> {
    pub(crate) output: T,
    pub(crate) program: Vec<Program>,
    pub(crate) plan: Plan,
    pub(crate) candidates: Vec<Candidate>,
}

pub(crate) fn plan<J: Baseline>(graph: &mut Graph, job: &J, _: &Plan) -> Result<Planned<J::Output>> {
    let mut program = Vec::new();
    let output = job.poplibs(graph, &mut program)?;
    Ok(Planned { output, program, plan: Plan::Poplibs, candidates: Vec::new() })
}
