//! A plan under construction, and a finished one that can be used again.

use sim::{ComputeSet, Fragment, Graph, Program, Renaming, Tensor};

use crate::Result;

pub(crate) struct Sketch<'g> {
    pub(crate) graph: &'g mut Graph,
    pub(crate) program: Vec<Program>,
}

impl Sketch<'_> {
    /// A new compute set, as the program's next step.
    pub(crate) fn stage(&mut self, name: impl Into<String>) -> ComputeSet {
        let set = self.graph.add_compute_set(name);
        self.program.push(Program::Execute(set));
        set
    }
}

/// What a plan gives: some tensors.
pub(crate) trait Results: Sized + Send + Sync + 'static {
    /// The same with each tensor changed.
    fn map(&self, change: &dyn Fn(&Tensor) -> Tensor) -> Self;
}

impl Results for Tensor {
    fn map(&self, change: &dyn Fn(&Tensor) -> Tensor) -> Self {
        change(self)
    }
}

impl<T: Results> Results for Vec<T> {
    fn map(&self, change: &dyn Fn(&Tensor) -> Tensor) -> Self {
        self.iter().map(|each| each.map(change)).collect()
    }
}

/// Steps that have been added to a graph.
pub(crate) struct Built<T> {
    fragment: Fragment,
    pub(crate) program: Vec<Program>,
    pub(crate) output: T,
}

impl<T: Results> Built<T> {
    /// Leaves nothing in the graph if it fails.
    pub(crate) fn new(graph: &mut Graph, build: impl FnOnce(&mut Sketch) -> Result<T>) -> Result<Self> {
        let (fragment, outcome) = graph.record(|graph| {
            let mut sketch = Sketch { graph, program: Vec::new() };
            build(&mut sketch).map(|output| (sketch.program, output))
        });
        // The planner's vertices derive `Eq`, so it is enough for tests to check them.
        if !cfg!(debug_assertions) {
            graph.vouch_for(&fragment);
        }
        match outcome {
            Ok((program, output)) => Ok(Self { fragment, program, output }),
            Err(error) => {
                graph.discard(fragment);
                Err(error)
            }
        }
    }

    pub(crate) fn discard(self, graph: &mut Graph) {
        graph.discard(self.fragment);
    }

    /// Its program and its output.
    pub(crate) fn steps(&self) -> (Vec<Program>, T) {
        (self.program.clone(), self.output.map(&Tensor::clone))
    }

    /// The same [`steps`](Self::steps) for other operands, if they lie as the `old` ones do.
    pub(crate) fn again(
        &self,
        graph: &mut Graph,
        old: &[Tensor],
        new: &[Tensor],
    ) -> Option<(Vec<Program>, T)> {
        let renaming: Renaming = graph.duplicate(&self.fragment, &Vec::from_iter(old.iter().zip(new)))?;
        let program = self.program.iter().map(|program| renaming.program(program)).collect();
        Some((program, self.output.map(&|tensor| renaming.tensor(tensor))))
    }
}
