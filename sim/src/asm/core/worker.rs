//! One worker: its registers, and how it issues instructions.

use std::ops::Range;

use super::Shared;
use super::left_overs::{LEFT_OVER, LeftOvers};
use super::memory::BASE;
use super::program::{Argument, Instruction, Program, Spread};
use super::sprint::sprint;
use super::{Stale, Tally, Unset};
use crate::asm::Fault;
use crate::isa::control::Control;
use crate::isa::memory::Access;
use crate::isa::{self, FloatUnit, Meaning, Mode, operand};

/// Registers are numbered through both files, main first.
pub(in crate::asm) const AUX: u8 = 16;
pub(in crate::asm) const MAIN_ZERO: u8 = 15;
pub(super) const WORKER_BASE: usize = 12;
pub(super) const VERTEX_BASE: usize = 13;
/// The other state that a launch does not set is numbered after them.
pub(super) const ACCUMULATORS: u8 = 32;
pub(super) const SCALE: u8 = 33;
/// Where writes to the other registers go.
pub(super) const SINK: u8 = 64;

/// All but `$m12`, `$m13` and the zero registers.
const UNSET_AT_LAUNCH: u64 = 0x3_3fff_4fff;

/// Faults are rare, so they should not make every result large.
pub(super) type Outcome<T = ()> = Result<T, Box<Fault>>;

pub(super) struct Worker {
    pub(super) id: usize,
    /// Any `u8` is an index.
    pub(super) registers: [u32; 256],
    pub(super) unit: FloatUnit,
    pub(super) float_control: u32,
    pub(super) break_id: u32,
    /// A bit for each register that has been neither set nor read.
    pub(super) unset: u64,
    /// The index of its next step.
    pub(super) at: usize,
    /// The slots that it has taken.
    pub(super) clock: u64,
    pub(super) tally: Tally,
    pub(super) has_ended: bool,
    /// The steps of the repeat that is running, and the trips that it has left.
    pub(super) body: Range<usize>,
    pub(super) trips: u32,
    pub(super) stack: Range<u32>,
}

impl Worker {
    pub(super) fn new(id: usize, program: &Program, state: u32, stack: &super::Stack) -> Self {
        let mut registers = [0; 256];
        (0..ACCUMULATORS.into())
            .filter(|at| UNSET_AT_LAUNCH >> at & 1 != 0)
            .for_each(|at| registers[at] = LEFT_OVER);
        (registers[WORKER_BASE], registers[VERTEX_BASE]) = (stack.base, state);
        let mode = Mode { flushes: true, nan_on_overflow: false };
        Self {
            id,
            registers,
            unit: FloatUnit { mode, flags: 0, accumulators: [LEFT_OVER; 32], scale: LEFT_OVER },
            float_control: 0,
            break_id: 0,
            unset: UNSET_AT_LAUNCH,
            at: program.index_of(program.entry).expect("the linker checked it"),
            tally: Tally::new(program),
            clock: 0,
            has_ended: false,
            body: 0..0,
            trips: 0,
            stack: stack.range.clone(),
        }
    }

    /// Leaves other bits in a register before the launch.
    pub(super) fn leave(&mut self, register: u8, left_overs: LeftOvers) {
        // These numbers lie below that of any word of memory.
        let bits = |number: u8| left_overs.at((self.id as u32) << 8 | u32::from(number));
        match register {
            ACCUMULATORS => self.unit.accumulators = std::array::from_fn(|nth| bits(SINK + nth as u8)),
            SCALE => self.unit.scale = bits(register),
            _ => self.registers[usize::from(register)] = bits(register),
        }
    }

    /// Issues steps until it ends, or would use something shared after slot `horizon`. With `ONCE`, it issues one at most.
    pub(super) fn run<const ONCE: bool>(&mut self, shared: &mut Shared, horizon: u64) -> Outcome {
        let program = shared.program;
        let (mut at, mut clock) = (self.at, self.clock);
        loop {
            if !ONCE && program.quick[at].is_quick() {
                let start = (at, self.unset as u16, shared.max_slots.saturating_sub(clock));
                let (next, slots) = sprint(&program.quick, &mut self.tally.runs, &mut self.registers, start);
                (at, clock) = (next, clock + slots);
            }
            let step = &program.steps[at];
            (self.at, self.clock) = (at, clock);
            if step.is_shared && clock > horizon {
                return Ok(());
            }
            if (step.reads | step.writes) & self.unset != 0 {
                self.note_stale(step.reads, shared);
                self.unset &= !(step.reads | step.writes);
            }
            self.tally.runs[at] += 1;
            clock += u64::from(step.slots);
            let (jump, words) = match (&step.main, &step.aux) {
                (Some(main), None) => (self.main(main, shared)?, 1),
                (main, Some(aux)) => (self.bundle(main.as_ref(), aux, shared)?, step.words),
                (None, None) => {
                    return Err(step
                        .refusal
                        .clone()
                        .unwrap_or_else(|| Fault::NoInstruction(address_of(at)).into()));
                }
            };
            if let Some(address) = jump {
                let Some(target) = program.index_of(address).filter(|_| clock <= shared.max_slots) else {
                    self.clock = clock;
                    return match program.index_of(address) {
                        _ if self.has_ended => Ok(()),
                        Some(_) => Err(Fault::Endless(shared.max_slots).into()),
                        None => Err(Fault::NoInstruction(address).into()),
                    };
                };
                if program.steps[target].is_late {
                    (clock, self.tally.stalls[at]) = (clock + 1, self.tally.stalls[at] + 1);
                }
                at = target;
            } else {
                at += usize::from(words);
                if at == self.body.end {
                    at = self.end_trip();
                }
            }
            if ONCE {
                (self.at, self.clock) = (at, clock);
                return Ok(());
            }
        }
    }

    /// Where to go from the end of a repeat's body.
    fn end_trip(&mut self) -> usize {
        self.trips -= 1;
        if self.trips > 0 { self.body.start } else { std::mem::take(&mut self.body).end }
    }

    #[cold]
    fn note_stale(&self, reads: u64, shared: &mut Shared) {
        let registers = (0..=SCALE).filter(|register| (reads & self.unset) >> register & 1 != 0);
        shared.stale.extend(registers.map(|register| Stale {
            what: Unset::Register(register),
            worker: self.id,
            at: self.at,
        }));
    }

    /// Both instructions read the registers before either writes.
    #[inline(never)]
    fn bundle(
        &mut self,
        main: Option<&Instruction>,
        aux: &Instruction,
        shared: &mut Shared,
    ) -> Outcome<Option<u32>> {
        let result = if aux.is_idle { None } else { self.compute(aux)? };
        let jump = main.map_or(Ok(None), |main| self.main(main, shared))?;
        if let Some(result) = result {
            self.write(&aux.arguments[0], result);
        }
        Ok(jump)
    }

    /// What an instruction that neither branches nor touches memory gives its destination, if it has one.
    #[inline(always)]
    fn compute(&mut self, instruction: &Instruction) -> Outcome<Option<u128>> {
        let arguments = &instruction.arguments;
        let (apply, gives) = match instruction.row.meaning {
            Meaning::Lanes { whole: apply, .. } | Meaning::Whole(apply) => (apply, true),
            Meaning::Sums { gives, apply } => (apply, gives),
            Meaning::Control(Control::Get(from)) => {
                return Ok(Some(self.get(u32::from(from) + arguments[1].bits)?.into()));
            }
            Meaning::Control(Control::Put(from)) => {
                return self
                    .put(u32::from(from) + arguments[0].bits, self.word(&arguments[1]))
                    .map(|()| None);
            }
            _ => unreachable!("it is run by `main` or `general`"),
        };
        let sources = [0, 1, 2].map(|source| self.read(&arguments[source + usize::from(gives)]));
        let before = std::mem::take(&mut self.unit.flags);
        let result = apply(&mut self.unit, sources);
        let trapped = self.unit.flags & self.float_control;
        self.unit.flags |= before;
        match trapped {
            0 => Ok(gives.then_some(result)),
            _ if trapped & isa::INVALID != 0 => Err(Fault::Float("invalid operation").into()),
            _ if trapped & isa::DIVIDE_BY_ZERO != 0 => Err(Fault::Float("division by zero").into()),
            _ => Err(Fault::Float("overflow").into()),
        }
    }

    /// Runs a main instruction, and returns the address that it jumps to, if any.
    #[inline(always)]
    fn main(&mut self, instruction: &Instruction, shared: &mut Shared) -> Outcome<Option<u32>> {
        let data = &instruction.arguments[0];
        match instruction.row.meaning {
            Meaning::Memory(Access::Load(bytes, fill)) => {
                let address = self.address(instruction, bytes);
                let value = self.load(address, bytes, shared)?;
                shared.loads_data |= data.first < AUX && shared.memory.holds_data(address);
                self.write(data, fill.apply(value, bytes));
            }
            Meaning::Memory(Access::Store(bytes)) => {
                let value = self.read(data);
                let address = self.address(instruction, bytes);
                self.store(address, bytes, value, data.first >= AUX, shared)?;
            }
            _ if instruction.is_idle => {}
            _ => return self.general(instruction, shared),
        }
        Ok(None)
    }

    #[inline(never)]
    fn general(&mut self, instruction: &Instruction, shared: &mut Shared) -> Outcome<Option<u32>> {
        let (row, arguments) = (instruction.row, &instruction.arguments);
        let (first, last) = (self.word(&arguments[0]), self.word(&arguments[row.operands.len() - 1]));
        let next = self.at + usize::from(shared.program.steps[self.at].words);
        match row.meaning {
            Meaning::Control(Control::Branch(holds)) => return Ok(holds(first as i32).then_some(last)),
            Meaning::Control(Control::CountDown) => {
                self.write(&arguments[0], first.wrapping_sub(1).into());
                return Ok((first != 0).then_some(last));
            }
            Meaning::Control(Control::Call) => {
                self.write(&arguments[0], address_of(next).into());
                return Ok(Some(last));
            }
            Meaning::Control(Control::Repeat) => match (next..next + 2 * (last as usize + 1), first & 0xffff)
            {
                (body, 0) => return Ok(Some(address_of(body.end))),
                repeat => (self.body, self.trips) = repeat,
            },
            Meaning::Control(Control::Exit(_)) => {
                self.has_ended = true;
                return Ok(Some(0));
            }
            Meaning::Control(Control::Trap) => return Err(Fault::Trap(first).into()),
            Meaning::Control(Control::Get(_)) if instruction.uses_debug_data() => {
                self.write(&arguments[0], shared.debug_data.into());
            }
            Meaning::Control(Control::Put(_)) if instruction.uses_debug_data() => shared.debug_data = last,
            Meaning::Transfers(apply) => {
                let mut values = arguments.each_ref().map(|argument| self.read(argument));
                let list = values[1] as u32;
                self.transfer(apply, &mut values, shared)?;
                // Only `ldd16*` loads a main register as well: its next delta, from its list.
                let loads_delta = row.operands.iter().any(|forms| forms.allows(operand::RELOADED));
                shared.loads_data |= loads_delta && shared.memory.holds_data(list);
                for position in (0..row.operands.len()).filter(|&position| row.uses(position).1) {
                    self.write(&arguments[position], values[position]);
                }
            }
            _ => {
                if let Some(result) = self.compute(instruction)? {
                    self.write(&arguments[0], result);
                }
            }
        }
        Ok(None)
    }

    #[inline(always)]
    pub(super) fn word(&self, argument: &Argument) -> u32 {
        self.registers[usize::from(argument.first)] | argument.bits
    }

    #[inline(always)]
    fn read(&self, argument: &Argument) -> u128 {
        let first = usize::from(argument.first % SINK);
        let word = |at: usize| u128::from(self.registers[first + at]) << (32 * at);
        let low = self.word(argument);
        match (argument.count, argument.spread) {
            (1, None) => low.into(),
            (2, _) => word(0) | word(1),
            (_, Some(Spread::Single)) => (u64::from(low) * 0x1_0000_0001).into(),
            (_, Some(Spread::LowHalf)) => (u64::from(low & 0xffff) * 0x1_0001_0001_0001).into(),
            (_, Some(Spread::HighHalf)) => (u64::from(low >> 16) * 0x1_0001_0001_0001).into(),
            (count, None) => (0..count.into()).fold(0, |all, at| all | word(at)),
        }
    }

    #[inline(always)]
    fn write(&mut self, argument: &Argument, value: u128) {
        for at in (0..4).take_while(|&at| at == 0 || at < argument.count) {
            self.registers[usize::from(argument.target.wrapping_add(at))] = (value >> (32 * at)) as u32;
        }
    }
}

pub(super) fn address_of(index: usize) -> u32 {
    BASE + 4 * index as u32
}
