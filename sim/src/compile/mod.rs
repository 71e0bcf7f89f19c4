//! From a graph and a program to steps of sync, exchange and compute.

#[cfg(test)]
pub(crate) mod audit;
mod binding;
mod copies;
mod groups;
pub(crate) mod lowered;
mod lowering;
mod memory;
mod races;
mod resident;
mod segments;
mod set;
mod space;
mod step;
mod strides;
mod wiring;
mod wirings;

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::sync::Arc;

use copies::PendingCopies;
use memory::Allocation;
pub(crate) use segments::telling_tiles;
pub(crate) use set::{CompiledSet, Key};
use step::join;
pub(crate) use step::{CompiledStep, Effect, Flow, Uses};
pub(crate) use wiring::{Member, Wiring};
use wirings::Wirings;

use crate::error::StepProblem;
use crate::timing::exchange::{Alike, Phase, Traffic};
use crate::{
    ComputeSet, DType, Error, Graph, Memory, MemoryCategory, Program, Result, StepKind, Tensor, limits,
};

/// How much of a program a [`Quote`](crate::Quote) takes in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// Three telling tiles of each step. That is quick, and gives about the least that the program could cost: it
    /// does not see tiles compete for a sender or a link, nor the memory of other tiles or of vertices' code.
    Probe,
    /// Every tile.
    Whole,
}

pub(crate) struct Compiled<'g> {
    pub(crate) steps: Vec<CompiledStep>,
    pub(crate) flow: Vec<Flow>,
    pub(crate) sets: Vec<CompiledSet<'g>>,
    pub(crate) memory: Memory,
    /// [`Scope::Whole`] unless some tile was left out.
    pub(crate) scope: Scope,
    #[cfg(test)]
    pub(crate) placed: Vec<audit::Placed>,
}

struct Compiler<'g> {
    graph: &'g Graph,
    names: Vec<String>,
    conditional: bool,
    pending: PendingCopies,
    steps: Vec<CompiledStep>,
    flow: Vec<Flow>,
    sets: Vec<CompiledSet<'g>>,
    wirings: Wirings<'g>,
    scope: Scope,
    /// The tiles that were looked at in steps that left others out.
    probed: BTreeSet<usize>,
    loops: Vec<RangeInclusive<usize>>,
    allocations: Vec<Allocation>,
}

/// How many steps `program` compiles to.
pub(crate) fn count_steps(graph: &Graph, program: &Program) -> Result<usize> {
    Ok(Compiler::of(graph, program, Scope::Whole, 0)?.steps.len())
}

pub(crate) fn compile<'g>(
    graph: &'g Graph,
    program: &Program,
    scope: Scope,
    threads: usize,
) -> Result<Compiled<'g>> {
    let Compiler { mut steps, flow, sets, loops, mut allocations, probed, .. } =
        Compiler::of(graph, program, scope, threads)?;
    let lives = memory::lifetimes(graph, &steps, &loops);
    for (&variable, life) in
        lives.iter().filter(|&(&variable, _)| graph.variables[variable].constant.is_none())
    {
        let ends =
            life.iter().map(|steps| *steps.end()).filter(|end| !loops.iter().any(|body| body.contains(end)));
        ends.for_each(|end| steps[end].releases.push(variable));
    }
    let interleaved = sets
        .iter()
        .flat_map(|set| set.wiring.interleaved.slots.iter().map(|&slot| set.vertices.variables[slot]));
    allocations.extend(memory::of_variables(graph, &lives, &interleaved.collect())?);
    let resident = resident::of(graph, &steps, &sets);
    let placement = memory::place(graph, allocations, &resident, &probed, &mut steps)?;
    Ok(Compiled {
        steps,
        flow,
        sets,
        memory: placement.memory,
        scope: if probed.is_empty() { Scope::Whole } else { Scope::Probe },
        #[cfg(test)]
        placed: placement.placed,
    })
}

impl<'g> Compiler<'g> {
    /// The steps of `program`, not yet placed in memory.
    fn of(graph: &'g Graph, program: &Program, scope: Scope, threads: usize) -> Result<Self> {
        graph.check_size()?;
        let wirings = Wirings::new(graph, program, scope, threads);
        let (names, conditional, pending, steps, flow, sets, probed, loops, allocations) = Default::default();
        let mut compiler = Self {
            graph,
            names,
            conditional,
            pending,
            steps,
            flow,
            sets,
            wirings,
            scope,
            probed,
            loops,
            allocations,
        };
        compiler.flow = compiler.block(program, 0, false)?;
        Ok(compiler)
    }

    /// Compiles a program that control enters and leaves as a whole.
    fn block(&mut self, program: &Program, depth: usize, conditional: bool) -> Result<Vec<Flow>> {
        self.flush_copies()?;
        let outer = (std::mem::take(&mut self.flow), self.conditional);
        self.conditional |= conditional;
        self.program(program, depth)?;
        self.flush_copies()?;
        self.conditional = outer.1;
        Ok(std::mem::replace(&mut self.flow, outer.0))
    }

    fn program(&mut self, program: &Program, depth: usize) -> Result<()> {
        if depth > limits::NESTING {
            return Err(Error::TooDeep);
        }
        if !matches!(program, Program::Sequence(_) | Program::Named(..) | Program::Copy(..)) {
            self.flush_copies()?;
        }
        let first = self.steps.len();
        match program {
            Program::Sequence(programs) => {
                programs.iter().try_for_each(|program| self.program(program, depth + 1))?
            }
            Program::Named(name, program) => {
                self.names.push(name.clone());
                self.program(program, depth + 1)?;
                self.names.pop();
            }
            Program::Execute(set) => self.execute(*set)?,
            Program::Copy(from, to) => self.copy(from, to)?,
            Program::Repeat(count, body) => {
                let body = self.block(body, depth + 1, *count == 0)?;
                let branch = self.branch("repeat")?;
                if *count > limits::TRIPS {
                    return Err(self.steps[branch].error(StepProblem::TripLimit(limits::TRIPS)));
                }
                self.loops.push(first..=branch);
                self.flow.push(Flow::Repeat { count: *count, body, branch });
            }
            Program::If { condition, then, otherwise } => {
                let test = self.test("if", condition)?;
                let (then, otherwise) =
                    (self.block(then, depth + 1, true)?, self.block(otherwise, depth + 1, true)?);
                self.flow.push(Flow::If { condition: condition.clone(), test, then, otherwise });
            }
            Program::While { condition, body, expected_trips } => {
                let test = self.test("while", condition)?;
                let body = self.block(body, depth + 1, true)?;
                self.loops.push(first..=self.steps.len() - 1);
                self.flow.push(Flow::While {
                    condition: condition.clone(),
                    test,
                    body,
                    expected_trips: *expected_trips,
                });
            }
            Program::FromHost(name, tensor) => {
                self.host(name, tensor, Effect::FromHost(name.clone(), tensor.clone()))?
            }
            Program::ToHost(name, tensor) => {
                self.host(name, tensor, Effect::ToHost(name.clone(), tensor.clone()))?
            }
        }
        Ok(())
    }

    fn path(&self, label: &str) -> String {
        join(self.names.iter().map(String::as_str).chain([label]))
    }

    /// Appends a step that does nothing yet.
    fn step(&mut self, kind: StepKind, label: &str) -> Result<&mut CompiledStep> {
        let index = self.steps.len();
        if index == limits::STEPS {
            return Err(Error::TooManySteps);
        }
        self.steps.push(CompiledStep {
            kind,
            operation: self.names.first().cloned().unwrap_or_default(),
            name: join(self.names.iter().skip(1).map(String::as_str).chain([label])),
            effect: Effect::None,
            phase: Arc::default(),
            cycles: 0,
            uses: Uses::default(),
            live_bytes: 0,
            gap_bytes: 0,
            conditional: self.conditional,
            releases: Vec::new(),
            needs_until: index,
        });
        self.flow.push(Flow::Step(index));
        Ok(&mut self.steps[index])
    }

    /// Appends the sync, the exchange and the on-tile copies that some traffic needs, if any.
    fn moves(&mut self, label: &str, phases: &[Arc<Phase>; 2]) -> Result<()> {
        for (kind, phase) in [StepKind::Exchange, StepKind::Copy].into_iter().zip(phases) {
            if phase.tile_cycles.is_empty() {
                continue;
            }
            if kind == StepKind::Exchange {
                let sync = self.step(StepKind::Sync, label)?;
                sync.cycles = phase.sync_cycles;
                sync.phase = Arc::new(Phase { crosses_chips: phase.crosses_chips, ..Phase::default() });
            }
            self.step(kind, label)?.phase = Arc::clone(phase);
        }
        Ok(())
    }

    fn execute(&mut self, set: ComputeSet) -> Result<()> {
        let graph = self.graph;
        if set.graph != graph.id {
            return Err(Error::Foreign);
        }
        let vertices = &graph.compute_sets[set.index];
        if vertices.arrays.all.iter().all(|array| array.tiles.is_empty()) {
            return Ok(());
        }
        crate::interrupt::check()?;
        let path = self.path(&vertices.name);
        let wiring = self.wirings.of(set.index, &path)?;
        self.probed.extend(wiring.probed.into_iter().flatten());
        let compiled = CompiledSet::new(vertices, Arc::clone(&wiring), path);
        let (first, number) = (self.steps.len(), self.sets.len());
        self.moves(&vertices.name, &wiring.before)?;
        let compute = self.steps.len();
        self.step(StepKind::Compute, &vertices.name)?.effect = Effect::Compute(number);
        self.moves(&format!("{}/results", vertices.name), &wiring.after)?;
        let last = self.steps.len() - 1;
        (self.steps[compute].uses, self.steps[compute].needs_until) = (compiled.uses.clone(), last);

        for (what, category, steps, bytes, is_interleaved) in [
            (
                "exchange buffers",
                MemoryCategory::ExchangeBuffers,
                first..=last,
                &wiring.buffers,
                wiring.interleaved.buffers,
            ),
            (
                "scratch",
                MemoryCategory::Scratch,
                compute..=compute,
                &wiring.scratch,
                wiring.interleaved.scratch,
            ),
        ] {
            let name = format!("{what} of {}", compiled.path);
            self.allocations.push(Allocation {
                name,
                category,
                steps,
                units: bytes.clone(),
                unit_bytes: 1,
                is_interleaved,
            });
        }
        self.sets.push(compiled);
        Ok(())
    }

    /// Appends a branch, which the caller puts in the flow.
    fn branch(&mut self, label: &str) -> Result<usize> {
        let target = self.graph.target();
        self.step(StepKind::Branch, label)?.cycles = target.branch_cycles;
        self.flow.pop();
        Ok(self.steps.len() - 1)
    }

    fn test(&mut self, label: &str, condition: &Tensor) -> Result<RangeInclusive<usize>> {
        self.check(label, condition, false)?;
        if condition.len() != 1 || !matches!(condition.dtype(), DType::I32 | DType::U32) {
            return Err(Error::Step { step: self.path(label), problem: StepProblem::BadCondition });
        }
        let (piece, holder) = (&condition.pieces[0], self.graph.tile_of(condition, 0)?);
        let (mut traffic, held) = (Traffic::new(&self.graph.fabric), self.graph.held(piece.variable)?);
        for tile in (0..self.graph.target().total_tiles()).filter(|&tile| tile != holder) {
            traffic.add((held, &piece.block), (tile, 0), false, true, Alike::ALONE);
        }
        let (first, flow) = (self.steps.len(), self.flow.len());
        self.moves(label, &traffic.price())?;
        let branch = self.branch(label)?;
        self.flow.truncate(flow);
        self.steps[branch].uses.add(piece, true, false);
        Ok(first..=branch)
    }

    fn host(&mut self, name: &str, tensor: &Tensor, effect: Effect) -> Result<()> {
        let (target, writes) = (self.graph.target(), matches!(effect, Effect::FromHost(..)));
        let label = format!("{name} {} host", if writes { "from" } else { "to" });
        self.check(&label, tensor, writes)?;
        let step = self.step(StepKind::Host, &label)?;
        step.phase =
            Arc::new(Phase { bytes: (tensor.len() * tensor.dtype().bytes()) as u64, ..Phase::default() });
        step.cycles = target
            .cycles_in(1000.0 * target.host_latency_us + step.phase.bytes as f64 / target.host_gb_per_s);
        tensor.pieces.iter().for_each(|piece| step.uses.add(piece, !writes, writes));
        step.effect = effect;
        Ok(())
    }
}
