//! A tile that runs linked code: six workers that take turns, slot by slot, over one memory.

mod access;
mod control;
mod left_overs;
mod memory;
mod program;
mod sprint;
mod worker;

use std::ops::Range;

use super::{Error, Fault, Place};
use crate::isa::control::register;
pub(super) use left_overs::LeftOvers;
pub(super) use memory::{BANK_BYTES, BASE, CODE_BYTES, END, FETCH_AHEAD, INTERLEAVED, Memory};
pub(super) use program::{Argument, Data, Instruction, Program, Spread, Step};
use worker::{ACCUMULATORS, SCALE, Worker};
pub(super) use worker::{AUX, MAIN_ZERO};

/// The workers of a tile, which is also the cycles in a slot.
pub(super) const WORKERS: usize = 6;

/// One worker's stack.
pub(super) struct Stack {
    pub(super) range: Range<u32>,
    /// `$mworker_base`. Compiled code works below it, and hand-written code above.
    pub(super) base: u32,
}

/// A vertex that is ready to start.
pub(super) struct Launch<'l> {
    pub(super) program: &'l Program,
    pub(super) memory: &'l Memory,
    pub(super) state: u32,
    /// One for each worker that runs, in order of address.
    pub(super) stacks: &'l [Stack],
    pub(super) float_control: u32,
    pub(super) max_slots: u64,
    /// Says what lies at an address.
    pub(super) describe: &'l dyn Fn(u32) -> String,
}

/// Something that a launch leaves as it was.
#[derive(Clone, Copy)]
enum Unset {
    Register(u8),
    Word(u32),
}

/// The first read of something that was never set.
#[derive(Clone, Copy)]
pub(super) struct Stale {
    what: Unset,
    worker: usize,
    at: usize,
}

impl Stale {
    pub(super) fn is_register(&self) -> bool {
        matches!(self.what, Unset::Register(_))
    }
}

/// What the workers of a running vertex share.
struct Shared<'s> {
    program: &'s Program,
    memory: Memory,
    stacks: Range<u32>,
    max_slots: u64,
    describe: &'s dyn Fn(u32) -> String,
    stale: Vec<Stale>,
    loads_data: bool,
    debug_data: u32,
}

/// For each step, how often it was issued, and how often its jump took a slot more.
#[derive(Clone, Default)]
pub(super) struct Tally {
    pub(super) runs: Vec<u64>,
    pub(super) stalls: Vec<u64>,
}

impl Tally {
    fn new(program: &Program) -> Self {
        Self { runs: vec![0; program.steps.len()], stalls: vec![0; program.steps.len()] }
    }

    fn add(mut self, other: &Self) -> Self {
        let counts = self.runs.iter_mut().zip(&other.runs).chain(self.stalls.iter_mut().zip(&other.stalls));
        counts.for_each(|(sum, count)| *sum += count);
        self
    }
}

/// A tile after every worker has ended.
pub(super) struct Finished {
    pub(super) memory: Memory,
    pub(super) worker_slots: Vec<u64>,
    /// What all the workers issued, and what the slowest did.
    pub(super) all: Tally,
    pub(super) critical: Tally,
    /// The worker that ended last, and the step at which it did.
    last_exit: (usize, usize),
    /// Whether a main register was loaded from a field, or from what an aux register stored.
    pub(super) loads_data: bool,
}

impl Finished {
    /// A fault of the whole vertex, at the line where it ended.
    pub(super) fn fault(&self, program: &Program, fault: Fault) -> Error {
        let (worker, at) = self.last_exit;
        Error::Fault { place: program.place(at).clone(), worker, fault }
    }
}

/// One instruction or bundle that a traced worker issued.
pub struct Traced<'t> {
    /// The slot in which it started.
    pub slot: u64,
    /// Each instruction's line and mnemonic.
    pub instructions: Vec<(&'t Place, &'static str)>,
    /// The registers that it wrote, with their new values.
    pub written: Vec<(String, u32)>,
}

/// The worker to trace, and what to do with each thing that it issues.
pub type Trace<'t> = (usize, &'t mut dyn FnMut(Traced));

fn register_name(register: u8) -> String {
    match register {
        ACCUMULATORS => "an accumulator".to_owned(),
        SCALE => "$TAS".to_owned(),
        AUX.. => format!("$a{}", register - AUX),
        _ => format!("$m{register}"),
    }
}

impl Launch<'_> {
    /// Runs the vertex, with `left_overs` in each of `varied`. It also gives what was read without having been set.
    pub(super) fn run(
        &self,
        varied: &[Stale],
        left_overs: LeftOvers,
        trace: Option<Trace>,
    ) -> (Result<Finished, Error>, Vec<Stale>) {
        let Self { program, max_slots, describe, stacks, .. } = *self;
        let mut workers: Vec<_> = stacks
            .iter()
            .enumerate()
            .map(|(id, stack)| Worker::new(id, program, self.state, stack))
            .collect();
        let mut memory = self.memory.clone();
        for stale in varied {
            match stale.what {
                Unset::Register(register) => workers[stale.worker].leave(register, left_overs),
                Unset::Word(address) => memory.leave(address, left_overs.at(address / 4)),
            }
        }
        let stacks = stacks[0].range.start..stacks[stacks.len() - 1].range.end;
        let mut shared = Shared {
            program,
            memory,
            stacks,
            max_slots,
            describe,
            stale: Vec::new(),
            loads_data: false,
            debug_data: 0,
        };
        let outcome = self.take_turns(&mut workers, &mut shared, trace);
        let Shared { memory, stale, loads_data, .. } = shared;
        let all = workers.iter().fold(Tally::new(program), |sum, worker| sum.add(&worker.tally));
        let last = workers.iter().rev().max_by_key(|worker| worker.clock).expect("one runs");
        let (critical, last_exit) = (last.tally.clone(), (last.id, last.at));
        let worker_slots = workers.iter().map(|worker| worker.clock).collect();
        (outcome.map(|()| Finished { memory, worker_slots, all, critical, last_exit, loads_data }), stale)
    }

    /// Workers see each other only through memory and `$DBG_DATA`, so each may run ahead until it would use one out of turn.
    fn take_turns(
        &self,
        workers: &mut [Worker],
        shared: &mut Shared,
        mut trace: Option<Trace>,
    ) -> Result<(), Error> {
        let fault = |worker: &Worker, fault: Box<Fault>| Error::Fault {
            place: self.program.place(worker.at).clone(),
            worker: worker.id,
            fault: *fault,
        };
        for worker in workers.iter_mut() {
            worker.put(register::FP_CTL, self.float_control).map_err(|problem| fault(worker, problem))?;
        }
        // The turns at which the workers will next issue, earliest first. A slot has eight, so that they divide quickly.
        let mut turns: Vec<u64> = (0..workers.len() as u64).collect();
        while let Some(&turn) = turns.first() {
            let worker = &mut workers[turn as usize % 8];
            let horizon = turns.get(1).map_or(u64::MAX, |next| (next - worker.id as u64) / 8);
            match &mut trace {
                Some((traced, report)) if *traced == worker.id => self.step_traced(worker, shared, report),
                _ => worker.run::<false>(shared, horizon),
            }
            .map_err(|problem| fault(worker, problem))?;
            if worker.has_ended {
                turns.remove(0);
                continue;
            }
            turns[0] = 8 * worker.clock + worker.id as u64;
            for at in 1..turns.len() {
                (turns[at - 1], turns[at]) = (turns[at - 1].min(turns[at]), turns[at - 1].max(turns[at]));
            }
        }
        Ok(())
    }

    fn step_traced(
        &self,
        worker: &mut Worker,
        shared: &mut Shared,
        report: &mut dyn FnMut(Traced),
    ) -> Result<(), Box<Fault>> {
        let (at, slot, step) = (worker.at, worker.clock, &self.program.steps[worker.at]);
        worker.run::<true>(shared, u64::MAX)?;
        let instructions =
            (at..).zip(step.instructions()).map(|(at, one)| (&**self.program.place(at), one.mnemonic()));
        let written = (0..ACCUMULATORS).filter(|register| step.writes >> register & 1 != 0);
        let written =
            written.map(|register| (register_name(register), worker.registers[usize::from(register)]));
        report(Traced { slot, instructions: instructions.collect(), written: written.collect() });
        Ok(())
    }

    /// The fault for a result that depends on a stale read.
    pub(super) fn blame(&self, Stale { what, worker, at }: Stale) -> Error {
        let what = match what {
            Unset::Register(register) => register_name(register),
            Unset::Word(address) => format!("the memory at {}", (self.describe)(address)),
        };
        Error::Fault { place: self.program.place(at).clone(), worker, fault: Fault::NeverSet(what) }
    }
}
