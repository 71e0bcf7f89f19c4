//! What the planner needs to know of a job: an operation with its options settled and its arguments checked.

use sim::{DType, Graph, Program, Tensor};

use super::{Pricer, Results, Sketch};
use crate::{Plan, Result};

/// A job that PopLibs has a way of doing.
pub(crate) trait Baseline {
    type Output;

    fn input(&self) -> &Tensor;

    /// Whether no other plan takes its type.
    fn only_poplibs(&self) -> bool {
        self.input().dtype() == DType::F64
    }

    /// Adds PopLibs' vertices to `graph` and its steps to `program`.
    fn poplibs(&self, graph: &mut Graph, program: &mut Vec<Program>) -> Result<Self::Output>;
}

/// A job that has plans besides PopLibs'.
pub(crate) trait Buildable: Baseline<Output: Results> + Sized {
    /// Where the input lies, which is worked out once for all candidates.
    type Placement;

    fn placement(&self, graph: &Graph) -> Result<Self::Placement>;

    /// The tensors that its plans read.
    fn operands(&self) -> Vec<Tensor> {
        vec![self.input().clone()]
    }

    /// All else that its plans depend on. Jobs that agree in this, on operands that lie alike, are planned once.
    fn settings(&self) -> String;

    /// Elements that are best kept on one tile.
    fn row_len(&self) -> usize;

    /// Builds one of this job's own plans, or says why it does not suit.
    fn build(&self, placement: &Self::Placement, plan: &Plan, sketch: &mut Sketch) -> Result<Self::Output>;
}

/// A job that the planner can choose a plan for.
pub(crate) trait Plannable: Buildable {
    /// Why PopLibs' plan must not stand in for the others, if it must not.
    fn poplibs_differs(&self) -> Option<&'static str> {
        None
    }

    /// Whether PopLibs' plan is worth pricing with the rivals.
    fn poplibs_could_win(&self, _: &Pricer<Self>) -> bool {
        self.poplibs_differs().is_none()
    }

    /// Offers the few plans that could be quickest. It varies one choice at a time from the best so far.
    fn search(&self, pricer: &mut Pricer<Self>);

    /// A wider field, for when memory is short or the choice is to be explained.
    fn rivals(&self, pricer: &Pricer<Self>) -> Vec<Plan>;
}
