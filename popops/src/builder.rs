//! Builds a graph and its program, an operation at a time, and runs it to a profile.

use std::collections::BTreeMap;

use sim::{DType, Engine, Execution, Graph, HostTensor, Program, RunOptions, Target, Tensor};

use crate::parts::overlap::Overlap;
use crate::planner::{Plannable, Planner};
use crate::profile::{self, Candidate, InputInfo, OperationInfo, Override, Profile};
use crate::{Mapping, Plan, Result};

/// A graph and its program under construction.
///
/// Operations are its methods. [`graph`](Self::graph) and [`push`](Self::push) add vertices of your own
/// beside them.
pub struct Builder {
    pub(crate) graph: Graph,
    pub(crate) program: Vec<Program>,
    inputs: Vec<InputInfo>,
    /// Inputs mapped `best` that no operation has placed yet, each with its place in `inputs`.
    unplaced: Vec<(usize, Tensor)>,
    operations: Vec<OperationInfo>,
    warnings: Vec<String>,
    checks: Vec<Check>,
    /// Constants that operations share, since each takes memory for the whole program.
    constants: Vec<(HostTensor, Tensor)>,
    planner: Planner,
    /// For some operations by name, the bytes of a tile that the planner must leave free.
    pub(crate) reserves: BTreeMap<String, u64>,
    /// The bytes of a tile that plans so far may have put in interleaved memory.
    pub(crate) interleaved_bytes: u64,
    /// How often the steps now being added will run.
    runs: u64,
}

/// A warning that depends on what a tensor holds when the program ends.
#[derive(Clone)]
struct Check {
    /// The output that brings the tensor to the host. The caller never sees it.
    output: String,
    tensor: Tensor,
    warning: String,
    applies: fn(&HostTensor) -> bool,
}

/// What a run produced.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// The tensors sent to the host, by name.
    pub outputs: BTreeMap<String, HostTensor>,
    /// Where the cycles and memory went.
    pub profile: Profile,
}

impl Builder {
    /// An empty program for `target`.
    pub fn new(target: &Target) -> Result<Self> {
        let graph = Graph::new(target)?;
        let (program, inputs, unplaced, operations, warnings, checks, constants) = Default::default();
        Ok(Self {
            graph,
            program,
            inputs,
            unplaced,
            operations,
            warnings,
            checks,
            constants,
            planner: Planner::default(),
            reserves: BTreeMap::new(),
            interleaved_bytes: 0,
            runs: 1,
        })
    }

    /// Has the planner work out every candidate's cycles and memory in full, for the profile. That takes
    /// longer, and does not change its choice.
    pub fn explain(&mut self, explain: bool) {
        self.planner.explain = explain;
    }

    /// Says which tensors hold values now that are needed after the operations that follow, until it is called again.
    /// The planner leaves room for them.
    pub fn keep_live(&mut self, tensors: Vec<Tensor>) {
        self.planner.room.live = tensors;
    }

    /// The graph, for adding variables and vertices.
    pub fn graph(&mut self) -> &mut Graph {
        &mut self.graph
    }

    /// Appends a program. Give it a [name](Program::named) to find it in the profile.
    pub fn push(&mut self, program: Program) {
        self.program.push(program);
    }

    /// Adds a warning to the profile.
    pub(crate) fn warn(&mut self, warning: impl Into<String>) {
        let warning = warning.into();
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    /// Adds a warning to the profile of a run in which `applies` holds for `tensor`'s last contents.
    pub(crate) fn warn_after_run(
        &mut self,
        tensor: &Tensor,
        warning: String,
        applies: fn(&HostTensor) -> bool,
    ) {
        if self.runs > 0 {
            let output = format!("(check {})", self.checks.len() + 1);
            self.checks.push(Check { output, tensor: tensor.clone(), warning, applies });
        }
    }

    /// A constant on tile 0 that holds `values`.
    pub(crate) fn constant(&mut self, name: String, values: &HostTensor) -> Result<Tensor> {
        if let Some((_, known)) = self.constants.iter().find(|(known, _)| known == values) {
            return Ok(known.clone());
        }
        let constant = self.graph.add_constant(name, values.clone())?;
        self.graph.set_tile_mapping(&constant, 0)?;
        self.constants.push((values.clone(), constant.clone()));
        Ok(constant)
    }

    /// A new variable, not yet written.
    pub fn variable(
        &mut self,
        name: &str,
        dtype: DType,
        shape: &[usize],
        mapping: &Mapping,
    ) -> Result<Tensor> {
        let mapping = mapping.on(self.graph.target(), dtype, shape)?;
        Ok(self.graph.add_mapped(name, dtype, shape, mapping)?)
    }

    /// A new variable that the host fills at this point of the program.
    pub fn input(&mut self, name: &str, dtype: DType, shape: &[usize], mapping: &Mapping) -> Result<Tensor> {
        let tensor = self.variable(name, dtype, shape, mapping)?;
        if *mapping == Mapping::Best {
            self.unplaced.push((self.inputs.len(), tensor.clone()));
        }
        self.inputs.push(InputInfo {
            name: name.to_owned(),
            dtype,
            shape: shape.to_vec(),
            mapping: mapping.to_string(),
        });
        self.push(Program::from_host(name, &tensor));
        Ok(tensor)
    }

    /// Sends a tensor to the host at this point of the program.
    pub fn output(&mut self, name: &str, tensor: &Tensor) {
        self.push(Program::to_host(name, tensor));
    }

    /// Puts what `body` adds in a device loop of `count` trips.
    pub fn repeat<T, E>(
        &mut self,
        count: u64,
        body: impl FnOnce(&mut Self) -> std::result::Result<T, E>,
    ) -> std::result::Result<T, E> {
        let (before, runs) = (std::mem::take(&mut self.program), self.runs);
        self.runs = runs.saturating_mul(count);
        let outcome = body(self);
        let body = std::mem::replace(&mut self.program, before);
        self.runs = runs;
        self.push(Program::from(body).repeated(count));
        outcome
    }

    /// Plans a job, appends its steps under `name`, and lists it in the profile as `what`.
    pub(crate) fn planned<J: Plannable>(
        &mut self,
        name: &str,
        what: String,
        job: &J,
        plan: &Plan,
    ) -> Result<J::Output> {
        let unplaced = self.unplaced.iter().position(|(_, input)| self.graph.is_all_of(job.input(), input));
        let unplaced = unplaced.map(|at| self.unplaced.remove(at));
        let variable = unplaced.as_ref().map(|(_, input)| input);
        self.planner.room.reserved_bytes = self.reserves.get(name).copied().unwrap_or(0);
        let planned = self.planner.plan(&mut self.graph, job, plan, variable)?;
        planned.warning.into_iter().for_each(|warning| self.warn(format!("`{name}` {warning}")));
        self.graph.check_size()?;
        if let (Some((at, _)), Some(mapping)) = (unplaced, planned.mapping) {
            self.inputs[at].mapping = format!("{}: {mapping}", Mapping::Best);
        }
        self.push(Program::from(planned.program).named(name));
        self.list(name, what, job.input(), &planned.plan, planned.candidates);
        Ok(planned.output)
    }

    /// Appends an operation that has only one plan, and lists it in the profile as `what`.
    pub(crate) fn unplanned(&mut self, name: &str, what: String, input: &Tensor, program: Program) {
        self.push(program.named(name));
        self.list(name, what, input, &Plan::Auto, Vec::new());
    }

    /// Lists an operation in the profile.
    pub(crate) fn list(
        &mut self,
        name: &str,
        what: String,
        input: &Tensor,
        plan: &Plan,
        candidates: Vec<Candidate>,
    ) {
        let (plan, floor_cycles) = (plan.to_ron(), self.floor_cycles(input));
        self.operations.push(OperationInfo { name: name.to_owned(), what, plan, floor_cycles, candidates });
    }

    /// Cycles for every tile to load an even share of `input` once, at the two vectors a slot of the widest load.
    /// Windows overlap, so only the elements under them count.
    fn floor_cycles(&self, input: &Tensor) -> u64 {
        let (target, windows) = (self.graph.target(), Some(input).filter(|rows| rows.shape().len() == 2));
        let elements = windows.and_then(Overlap::of).map_or(input.len(), |overlap| overlap.source.len());
        let loads = (elements * input.dtype().bytes()).div_ceil(2 * target.data_path_bytes);
        loads.div_ceil(target.total_tiles() * target.workers) as u64 * target.slot_cycles()
    }

    /// Checks the program and places it in tile memory. No data is needed yet.
    pub fn compile(&self, options: RunOptions) -> Result<Executable> {
        let fetches = self.checks.iter().map(|check| Program::to_host(&check.output, &check.tensor));
        let program: Vec<_> = self.program.iter().cloned().chain(fetches).collect();
        Ok(Executable {
            engine: Engine::with_options(&self.graph, &program.into(), options)?,
            inputs: self.inputs.clone(),
            operations: self.operations.clone(),
            warnings: self.warnings.clone(),
            checks: self.checks.clone(),
        })
    }

    /// The reserves with which to plan again, if a plan that would fit in less might have avoided this refusal. The
    /// planner does not see other operations' code, small tensors or the holes between tensors.
    pub(crate) fn reserves_after(&self, refusal: &sim::OutOfMemory) -> Option<BTreeMap<String, u64>> {
        let is_at = |name: &str| refusal.step.strip_prefix(name).is_some_and(|rest| rest.starts_with('/'));
        let operation = self
            .operations
            .iter()
            .filter(|operation| is_at(&operation.name))
            .max_by_key(|operation| operation.name.len())?;
        // No plan can give up more than all that this one takes.
        let shortfall = refusal.needed_bytes - refusal.tile_bytes;
        let priced = operation.candidates.first()?.peak_tile_bytes?;
        (shortfall..=refusal.tile_bytes).contains(&priced).then_some(())?;
        let mut reserves = self.reserves.clone();
        *reserves.entry(operation.name.clone()).or_default() += refusal.needed_bytes - priced;
        Some(reserves)
    }

    /// Compiles with the default options and runs.
    pub fn run(&self, inputs: &[(&str, HostTensor)]) -> Result<Outcome> {
        self.compile(RunOptions::default())?.run(inputs)
    }
}

/// A compiled [`Builder`], which may outlive it.
pub struct Executable {
    engine: Engine,
    inputs: Vec<InputInfo>,
    operations: Vec<OperationInfo>,
    warnings: Vec<String>,
    checks: Vec<Check>,
}

impl Executable {
    /// Runs the program on the named inputs.
    pub fn run(&self, inputs: &[(&str, HostTensor)]) -> Result<Outcome> {
        Ok(self.outcome(self.engine.run(inputs)?))
    }

    /// As [`Engine::run_fetching`].
    pub(crate) fn run_fetching(
        &self,
        fetch: &mut dyn FnMut(&str) -> Option<HostTensor>,
        progress: &mut dyn FnMut(u64, u64),
    ) -> Result<Outcome> {
        Ok(self.outcome(self.engine.run_fetching(fetch, progress)?))
    }

    fn outcome(&self, run: sim::Run) -> Outcome {
        let (mut outputs, mut profile) = (run.outputs, self.profile(run.execution, false));
        for Check { output, warning, applies, .. } in &self.checks {
            if outputs.remove(output).is_some_and(|values| applies(&values))
                && !profile.warnings.contains(warning)
            {
                profile.warnings.push(warning.clone());
            }
        }
        Outcome { outputs, profile }
    }

    /// Predicts cycles and memory with no data.
    pub fn estimate(&self) -> Result<Profile> {
        Ok(self.profile(self.engine.estimate()?, true))
    }

    fn profile(&self, execution: Execution, estimated: bool) -> Profile {
        let Self { engine, inputs, operations, warnings, .. } = self;
        let (chip, overrides) = Override::all_of(self.engine.target());
        Profile {
            chip,
            overrides,
            version: profile::VERSION,
            simulator: env!("CARGO_PKG_VERSION").to_owned(),
            estimated,
            target: engine.target().clone(),
            workload: None,
            inputs: inputs.clone(),
            operations: operations.clone(),
            warnings: warnings.clone(),
            execution,
        }
    }
}
