//! What a hardware repeat costs: its schedule, and then each entry to it.

use super::schedule::{Files, Instruction, Need, Schedule, carried_chain, file_of};
use super::{Charge, spills};
use crate::isa::{Pipe, control};
use crate::{InstructionMix, Target};

/// Bytes of code in one instruction. A bundle has two.
pub(crate) const INSTRUCTION_BYTES: u64 = 4;

/// How often an instruction of a body issues.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rate {
    EveryTrip,
    /// One of this wider row reads the operands of two trips.
    TakesTwo(&'static crate::isa::Row),
    /// One of this wider row gives the results of two trips.
    GivesTwo(&'static crate::isa::Row),
}

/// A loop as instructions of the chip.
#[derive(Default)]
pub(crate) struct Body {
    pub(crate) instructions: Vec<Instruction>,
    pub(crate) rates: Vec<Rate>,
    /// The registers that hold pointers and values from outside for the whole loop.
    pub(crate) held: Files,
    /// The instructions before each entry, such as those that set its pointers, and those after it.
    pub(crate) before: InstructionMix,
    pub(crate) after: InstructionMix,
    /// Whether each instruction takes a slot of its own.
    pub(crate) is_unbundled: bool,
    /// Whether it ends in a branch rather than being a repeat, and keeps on the stack what the registers cannot hold.
    pub(crate) is_long: bool,
}

/// Why a loop cannot run on a target.
#[derive(Clone, Debug)]
pub(crate) enum Refusal {
    Bundles(usize),
    /// The origins of the values that are live in a file at its fullest.
    Registers {
        file: usize,
        needed: usize,
        live: Vec<usize>,
    },
}

/// A scheduled loop.
#[derive(Clone, Debug)]
pub(crate) struct Loop {
    /// The instructions of `trips` trips, and when they issue.
    pub(crate) instructions: Vec<Instruction>,
    pub(crate) trips: u64,
    pub(crate) schedule: Schedule,
    /// The slots for those trips once the loop is running, and for the first of them.
    pub(crate) steady_slots: u64,
    first_slots: u64,
    steady_mix: InstructionMix,
    /// A trip on its own: an odd one, or one on part of a vector.
    pub(crate) lone_slots: u64,
    lone_mix: InstructionMix,
    before: InstructionMix,
    after: InstructionMix,
    pub(crate) registers: Files,
    pub(crate) code_bytes: u64,
    pub(crate) bound_by: &'static str,
}

fn mix_of(instructions: &[Instruction]) -> InstructionMix {
    let mut mix = InstructionMix::default();
    instructions.iter().for_each(|instruction| mix += InstructionMix::one(instruction.row, instruction.pipe));
    mix
}

/// The slots beyond one that slow instructions hold up their bundles for.
fn stalls(instructions: &[Instruction]) -> u64 {
    instructions.iter().map(|instruction| u64::from(instruction.row.slots) - 1).sum()
}

impl Body {
    /// Two trips, with the instructions that serve both.
    fn twice(&self) -> Vec<Instruction> {
        let mut places = vec![[0; 2]; self.instructions.len()];
        let mut order = Vec::new();
        for trip in 0..2 {
            for (at, rate) in self.rates.iter().enumerate() {
                match (rate, trip) {
                    (Rate::TakesTwo(_), 0) => {}
                    (Rate::GivesTwo(_), 1) => places[at][1] = places[at][0],
                    _ => {
                        places[at][trip] = order.len();
                        order.push((at, trip));
                    }
                }
            }
        }
        let in_trip = |trip: usize, need: &Need| {
            let back = need.distance + 1 - trip;
            Need { from: places[need.from][1 - back % 2], distance: back / 2, ..*need }
        };
        let copy = |(at, trip): (usize, usize)| {
            let original = &self.instructions[at];
            let mut copy = Instruction {
                needs: original.needs.iter().map(|need| in_trip(trip, need)).collect(),
                ..*original
            };
            match self.rates[at] {
                Rate::EveryTrip => {}
                Rate::TakesTwo(row) => {
                    copy.row = row;
                    copy.needs.extend(original.needs.iter().map(|need| in_trip(0, need)));
                }
                Rate::GivesTwo(row) => {
                    (copy.row, copy.result) = (row, copy.result.map(|registers| 2 * registers))
                }
            }
            copy
        };
        order.into_iter().map(copy).collect()
    }

    /// The quickest schedule found that the target has the registers and the bundles for.
    pub(crate) fn schedule(mut self, target: &Target) -> Result<Loop, Refusal> {
        let limits = [target.main_registers, target.aux_registers];
        self.held[0] += usize::from(self.is_long);
        let free = [0, 1].map(|file| limits[file].saturating_sub(self.held[file]));
        let is_doubled = !self.is_long && self.rates.iter().any(|rate| *rate != Rate::EveryTrip);
        let mut lone = std::mem::take(&mut self.instructions);
        if self.is_long {
            lone = spills::with_spills(&lone, free);
            let (needs, result, origin) = Default::default();
            lone.push(Instruction {
                row: control::BRNZDEC,
                pipe: Pipe::Main,
                needs,
                result,
                is_delayed: false,
                origin,
            });
        }
        let (lone_mix, alone) = (mix_of(&lone), Schedule::in_order(&lone, !self.is_unbundled));
        let lone_slots = alone.interval as u64 + stalls(&lone);
        self.instructions = lone;
        let instructions = if is_doubled { self.twice() } else { std::mem::take(&mut self.instructions) };

        let most_bundles = if self.is_long { usize::MAX } else { target.max_repeat_body };
        let plain = Schedule::in_order(&instructions, !self.is_unbundled);
        let short = (0..2).find(|&file| plain.registers[file] + self.held[file] > limits[file]);
        let slowest = if short.is_some() { instructions.len() } else { plain.interval }
            .min(most_bundles.saturating_add(1));
        let has_room = (0..2).all(|file| self.held[file] <= limits[file]) && !self.is_unbundled;
        let schedule = match (
            has_room.then(|| Schedule::overlapped(&instructions, free, most_bundles, slowest)).flatten(),
            short,
        ) {
            (Some(overlapped), _) => overlapped,
            (_, Some(file)) => {
                let live = plain
                    .fullest(&instructions, file)
                    .into_iter()
                    .filter_map(|at| instructions[at].origin)
                    .collect();
                return Err(Refusal::Registers {
                    file,
                    needed: plain.registers[file] + self.held[file],
                    live,
                });
            }
            _ if plain.interval > most_bundles => return Err(Refusal::Bundles(plain.interval)),
            _ => plain,
        };

        let (trips, stalls) = (1 + u64::from(is_doubled), stalls(&instructions));
        // A body that holds several trips has to test for those that are left over.
        let tests = u64::from((schedule.copies as u64 * trips).next_power_of_two().ilog2());
        self.before += InstructionMix { integer: tests, branch: tests + 1, ..InstructionMix::default() };
        let (interval, depth) = (schedule.interval as u64, schedule.depth() as u64);
        let ramps = 2 * (depth.div_ceil(interval) - 1) * interval;
        let bundles =
            (2 * schedule.copies as u64 - 1) * interval + ramps + (trips - 1) * alone.interval as u64;
        Ok(Loop {
            trips,
            steady_slots: interval + stalls,
            first_slots: depth.max(interval) + stalls,
            steady_mix: mix_of(&instructions),
            lone_slots,
            lone_mix,
            before: self.before,
            after: self.after,
            registers: [0, 1].map(|file| schedule.registers[file] + self.held[file]),
            code_bytes: INSTRUCTION_BYTES * (2 * bundles + self.before.total() + self.after.total()),
            bound_by: bound_by(&instructions, schedule.interval, self.is_unbundled),
            instructions,
            schedule,
        })
    }
}

fn bound_by(instructions: &[Instruction], interval: usize, is_unbundled: bool) -> &'static str {
    let fills = |file| {
        instructions.iter().filter(|instruction| file_of(instruction.pipe) == file).count() == interval
    };
    match (fills(0), fills(1)) {
        (true, true) => "two pipes",
        (true, false) => "main pipe",
        (false, true) => "aux pipe",
        _ if is_unbundled => "lack of bundles",
        _ if carried_chain(instructions) >= interval => "loop-carried chain",
        _ => "registers",
    }
}

impl Loop {
    /// One entry, for `whole` trips and `partial` ones on parts of vectors, after `tests` on the main pipe. Setting
    /// up the two pipes shares bundles.
    #[inline]
    pub(crate) fn entry(&self, mut tests: InstructionMix, whole: u64, partial: u64) -> Charge {
        let (bodies, odd) = (whole >> (self.trips - 1), whole & (self.trips - 1));
        tests += self.before;
        let mut charge = Charge { slots: tests.float.max(tests.total() - tests.float), mix: tests };
        charge.add(Charge::of(self.after), 1);
        charge.add(Charge { slots: self.steady_slots, mix: self.steady_mix }, bodies);
        // A head or a tail overlaps with the trips beside it, unless those are unrolled.
        let slots = if bodies > 0 && self.trips == 1 { self.steady_slots } else { self.lone_slots };
        charge.add(Charge { slots, mix: self.lone_mix }, odd + partial);
        charge.slots += if bodies > 0 { self.first_slots - self.steady_slots } else { 0 };
        charge
    }
}
