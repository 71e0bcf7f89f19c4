//! Runs a compiled program, with data or as an estimate.

mod clock;
mod estimate;
mod parallel;
mod quote;
mod read_ahead;
mod slowest;
mod staging;
mod store;
mod strided;
mod synthetic;
mod with_data;
mod workspace;

use std::collections::BTreeMap;
use std::rc::Rc;

use estimate::Estimate;
pub use quote::Quote;
use with_data::WithData;

use crate::compile::{Compiled, CompiledSet, CompiledStep, Flow, Scope, compile, count_steps};
use crate::error::{OutOfMemory, StepProblem};
use crate::timing::vertices::{Queue, SetTiming};
use crate::{
    Error, Execution, Graph, HostTensor, Listing, Memory, Program, Result, Target, Tensor, interrupt, limits,
};
use clock::Clock;

/// How an [`Engine`] runs. None of these changes a result or a cycle.
#[derive(Clone, Copy, Debug)]
pub struct RunOptions {
    /// The most host threads; 0 takes one for each core, which is also the limit.
    pub threads: usize,
    /// Runs a program that does not fit in tile memory, and reports the excess.
    pub allow_oversize: bool,
    /// The most trips that one `While` may make.
    pub max_trips: u64,
    /// Whether to use the host's widest SIMD rather than its baseline.
    pub simd: bool,
    /// Whether to track unwritten bytes and workers' claims inside vertices. Bounds are always checked.
    pub checks: bool,
    /// Whether the host may take short cuts: run like vertices together, and do many trips
    /// of a loop at once. Without them, each instruction is applied to one value at a time.
    pub replay: bool,
    /// The most instructions that one vertex may issue, besides [`limits::INSTRUCTIONS_A_BYTE`].
    pub max_instructions: u64,
    /// Whether each compute set's record keeps the listings of its [slowest tile](crate::SlowestTile).
    pub listings: bool,
}

impl Default for RunOptions {
    fn default() -> Self {
        Self {
            threads: 0,
            allow_oversize: false,
            max_trips: limits::TRIPS,
            simd: true,
            checks: true,
            replay: true,
            max_instructions: limits::INSTRUCTIONS,
            listings: false,
        }
    }
}

/// What a run produced.
#[derive(Clone, Debug, PartialEq)]
pub struct Run {
    /// The tensors sent to the host, by name.
    pub outputs: BTreeMap<String, HostTensor>,
    /// Cycles, memory and steps.
    pub execution: Execution,
}

/// A compiled program, with the graph as it was then. Each run starts from fresh variables.
pub struct Engine {
    program: GraphAndProgram,
    options: RunOptions,
}

self_cell::self_cell!(
    struct GraphAndProgram {
        owner: Graph,
        #[covariant]
        dependent: Compiled,
    }
);

/// What differs between a run and an estimate.
trait Mode {
    /// Has a step's effect. For a compute set, returns how long it took.
    fn perform(&mut self, step: &CompiledStep) -> Result<Option<Rc<SetTiming>>>;

    /// Whether a condition holds. `expected` is what the program said to assume.
    fn holds(&mut self, branch: &CompiledStep, condition: &Tensor, expected: bool) -> Result<bool>;
}

impl Engine {
    /// Compiles `program` with the default options.
    pub fn new(graph: &Graph, program: &Program) -> Result<Self> {
        Self::with_options(graph, program, RunOptions::default())
    }

    /// Checks and compiles `program`, and places it in tile memory.
    pub fn with_options(graph: &Graph, program: &Program, options: RunOptions) -> Result<Self> {
        Self::in_scope(graph, program, options, Scope::Whole)
    }

    fn in_scope(graph: &Graph, program: &Program, options: RunOptions, scope: Scope) -> Result<Self> {
        interrupt::check()?;
        let program = GraphAndProgram::try_new(graph.snapshot(), |graph| {
            compile(graph, program, scope, options.threads)
        })?;
        let compiled = program.borrow_dependent();
        let Memory { peak_tile, peak_step, peak_tile_bytes, excess_bytes, largest, .. } = &compiled.memory;
        tracing::debug!(steps = compiled.steps.len(), peak_tile_bytes, "compiled");
        if *excess_bytes > 0 && !options.allow_oversize {
            return Err(Error::OutOfMemory(Box::new(OutOfMemory {
                tile: *peak_tile,
                step: peak_step.clone(),
                needed_bytes: *peak_tile_bytes,
                tile_bytes: graph.target().tile_bytes,
                largest: largest.clone(),
            })));
        }
        Ok(Self { program, options })
    }

    fn graph(&self) -> &Graph {
        self.program.borrow_owner()
    }

    /// An empty queue for the vertices of `set`.
    fn queue(&self, set: &CompiledSet) -> Queue<'_> {
        let classes =
            set.wiring.classes.iter().enumerate().map(|(at, class)| (set.vertex(at).name(), class.workers));
        Queue::new(self.target(), classes.collect(), self.options.listings)
    }

    fn compiled(&self) -> &Compiled<'_> {
        self.program.borrow_dependent()
    }

    /// The machine.
    pub fn target(&self) -> &Target {
        self.graph().target()
    }

    /// Tile memory, which is known without running.
    pub fn memory(&self) -> &Memory {
        &self.compiled().memory
    }

    /// The steps that `program` compiles to, of which [`limits::STEPS`] are allowed.
    pub fn count_steps(graph: &Graph, program: &Program) -> Result<usize> {
        count_steps(graph, program)
    }

    /// Runs the program on the named inputs.
    pub fn run(&self, inputs: &[(&str, HostTensor)]) -> Result<Run> {
        self.run_with_progress(inputs, &mut |_, _| {})
    }

    /// [`run`](Self::run), calling `progress` with the steps done so far and the steps expected.
    pub fn run_with_progress(
        &self,
        inputs: &[(&str, HostTensor)],
        progress: &mut dyn FnMut(u64, u64),
    ) -> Result<Run> {
        self.run_listed(inputs, progress, None)
    }

    /// [`run_with_progress`](Self::run_with_progress), but `fetch` gives each input when the program reaches it,
    /// and the engine lets go of it after its last use.
    pub fn run_fetching(
        &self,
        fetch: &mut dyn FnMut(&str) -> Option<HostTensor>,
        progress: &mut dyn FnMut(u64, u64),
    ) -> Result<Run> {
        self.run_in(WithData::new(self, fetch, None)?, progress)
    }

    pub(crate) fn run_listed(
        &self,
        inputs: &[(&str, HostTensor)],
        progress: &mut dyn FnMut(u64, u64),
        listing: Option<&mut Listing>,
    ) -> Result<Run> {
        WithData::check_inputs(self, inputs)?;
        let mut fetch =
            |name: &str| inputs.iter().find(|(given, _)| *given == name).map(|(_, values)| values.clone());
        self.run_in(WithData::new(self, &mut fetch, listing)?, progress)
    }

    fn run_in(&self, mut mode: WithData, progress: &mut dyn FnMut(u64, u64)) -> Result<Run> {
        let execution = self.execution(&mut mode, progress)?;
        Ok(Run { outputs: mode.outputs, execution })
    }

    /// Predicts cycles with no data. Each distinct vertex runs once, on seeded synthetic values, unless it
    /// [may be sampled](crate::Vertex::may_be_sampled).
    pub fn estimate(&self) -> Result<Execution> {
        self.execution(&mut Estimate::new(self, true), &mut |_, _| {})
    }

    fn execution(&self, mode: &mut dyn Mode, progress: &mut dyn FnMut(u64, u64)) -> Result<Execution> {
        Ok(self.walk(mode, progress)?.finish(&self.compiled().steps, self.memory().clone()))
    }

    fn walk(&self, mode: &mut dyn Mode, progress: &mut dyn FnMut(u64, u64)) -> Result<Clock<'_>> {
        let Compiled { steps, flow, .. } = self.compiled();
        let clock = Clock::new(self.target(), steps.len());
        let (done, expected) = (0, expected_steps(flow));
        if expected > limits::STEPS_RUN {
            return Err(Error::TooLong);
        }
        let mut walk =
            Walk { steps, mode, clock, max_trips: self.options.max_trips, progress, done, expected };
        walk.all(flow)?;
        Ok(walk.clock)
    }
}

fn expected_steps(flow: &[Flow]) -> u64 {
    let each = |flow: &Flow| match flow {
        Flow::Step(_) => 1,
        Flow::Repeat { count: trips, body, .. } | Flow::While { expected_trips: trips, body, .. } => {
            expected_steps(body).saturating_add(1).saturating_mul(*trips)
        }
        Flow::If { then, otherwise, .. } => expected_steps(then).max(expected_steps(otherwise)),
    };
    flow.iter().map(each).fold(0, u64::saturating_add)
}

struct Walk<'w, 't> {
    steps: &'w [CompiledStep],
    mode: &'w mut dyn Mode,
    clock: Clock<'t>,
    max_trips: u64,
    progress: &'w mut dyn FnMut(u64, u64),
    done: u64,
    expected: u64,
}

impl Walk<'_, '_> {
    fn step(&mut self, index: usize) -> Result<()> {
        interrupt::check()?;
        let step = &self.steps[index];
        tracing::trace!(kind = ?step.kind, step.operation, step.name, "step");
        self.clock.charge(index, step, self.mode.perform(step)?);
        self.done += 1;
        (self.progress)(self.done, self.expected.max(self.done));
        Ok(())
    }

    fn test(
        &mut self,
        test: &std::ops::RangeInclusive<usize>,
        condition: &Tensor,
        expected: bool,
    ) -> Result<bool> {
        let holds = self.mode.holds(&self.steps[*test.end()], condition, expected)?;
        test.clone().try_for_each(|index| self.step(index))?;
        Ok(holds)
    }

    fn all(&mut self, flow: &[Flow]) -> Result<()> {
        for flow in flow {
            match flow {
                Flow::Step(index) => self.step(*index)?,
                Flow::Repeat { count, body, branch } => {
                    (0..*count).try_for_each(|_| self.all(body).and_then(|()| self.step(*branch)))?
                }
                Flow::If { condition, test, then, otherwise } => {
                    let holds = self.test(test, condition, true)?;
                    self.all(if holds { then } else { otherwise })?;
                }
                Flow::While { condition, test, body, expected_trips } => {
                    let mut trips = 0;
                    while self.test(test, condition, trips < *expected_trips)? {
                        if trips == self.max_trips {
                            return Err(self.steps[*test.end()].error(StepProblem::TripLimit(trips)));
                        }
                        self.all(body)?;
                        trips += 1;
                    }
                }
            }
        }
        Ok(())
    }
}
