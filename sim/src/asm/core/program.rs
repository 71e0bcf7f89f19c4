//! Instructions as the core runs them.

use std::ops::Range;
use std::sync::Arc;

use super::memory::BASE;
use super::sprint::Quick;
use super::worker::{ACCUMULATORS, AUX, MAIN_ZERO, SCALE, SINK};
use crate::asm::{Error, Fault, Place, Problem};
use crate::isa::control::{self, Control, register};
use crate::isa::{Meaning, Pipe, Row, operand};

/// Which part of a register fills every lane.
#[derive(Clone, Copy)]
pub(in crate::asm) enum Spread {
    Single,
    LowHalf,
    HighHalf,
}

/// An operand. A number is the zero register with some bits added, so that reading either takes no branch.
#[derive(Clone, Copy)]
pub(in crate::asm) struct Argument {
    pub(super) first: u8,
    pub(super) count: u8,
    pub(super) spread: Option<Spread>,
    /// Where writes go, which for a register that cannot be written is nowhere.
    pub(super) target: u8,
    pub(super) bits: u32,
}

impl Argument {
    pub(in crate::asm) fn registers(first: u8, count: u8, spread: Option<Spread>) -> Self {
        let is_writable = first < 12 || (AUX..AUX + 8).contains(&first);
        Self { first, count, spread, target: if is_writable { first } else { SINK }, bits: 0 }
    }

    pub(in crate::asm) fn number(bits: u32) -> Self {
        Self { bits, ..Self::registers(MAIN_ZERO, 1, None) }
    }

    fn read_mask(self) -> u64 {
        ((1 << self.count) - 1) << self.first
    }

    fn write_mask(self) -> u64 {
        if self.target == SINK { 0 } else { self.read_mask() }
    }
}

#[derive(Clone, Copy)]
pub(in crate::asm) struct Instruction {
    pub(in crate::asm) row: &'static Row,
    pub(in crate::asm) pipe: Pipe,
    /// Whether it is `nop`, `fnop` or the like.
    pub(in crate::asm) is_idle: bool,
    /// Whether it advances a pointer by a stride.
    pub(super) steps: bool,
    /// The operands. Those that the row lacks are its first again, which is how `movz` reads its destination.
    pub(super) arguments: [Argument; 5],
}

impl Instruction {
    pub(in crate::asm) fn new(row: &'static Row, pipe: Pipe, given: &[Argument]) -> Self {
        let mut arguments = std::array::from_fn(|position| *given.get(position).unwrap_or(&given[0]));
        if let (Meaning::Memory(_), &[data, delta, offset]) = (row.meaning, given) {
            arguments[..4].copy_from_slice(&[data, Argument::number(0), delta, offset]);
        }
        let is_idle = row.mnemonic == "setzi" && given[0].target == SINK;
        let steps = row.operands.iter().any(|forms| forms.allows(operand::STEPPED));
        Self { row, pipe, is_idle, steps, arguments }
    }

    pub(super) fn mnemonic(&self) -> &'static str {
        match (self.is_idle, self.pipe) {
            (false, _) => self.row.mnemonic,
            (true, Pipe::Aux) => "fnop",
            (true, _) => "nop",
        }
    }

    /// Whether it gets or puts `$DBG_DATA`, of which a tile has only one.
    pub(super) fn uses_debug_data(&self) -> bool {
        let (from, position) = match self.row.meaning {
            Meaning::Control(Control::Get(from)) => (from, 1),
            Meaning::Control(Control::Put(from)) => (from, 0),
            _ => return false,
        };
        u32::from(from) + self.arguments[position].bits == register::DBG_DATA
    }

    /// The registers that it reads, and those that it writes.
    fn masks(&self) -> Result<(u64, u64), Problem> {
        let (mut reads, mut writes) = (0, 0);
        let lacks_base = matches!(self.row.meaning, Meaning::Memory(_)) && self.row.operands.len() == 3;
        for position in 0..self.row.operands.len() {
            let argument = self.arguments[position + usize::from(lacks_base && position > 0)];
            let (is_read, is_written) = self.row.uses(position);
            if is_written && writes & argument.write_mask() != 0 {
                let wanted = "a register that the instruction does not also write".to_owned();
                return Err(Problem::Operand { mnemonic: self.row.mnemonic, position: position + 1, wanted });
            }
            reads |= if is_read { argument.read_mask() } else { 0 };
            writes |= if is_written { argument.write_mask() } else { 0 };
        }
        if let Meaning::Sums { .. } = self.row.meaning {
            let is_scaled = ["f32v2axpy", "f16v4mix"].contains(&self.row.mnemonic);
            reads |= (1 << ACCUMULATORS) | u64::from(is_scaled) << SCALE;
        }
        Ok((reads, writes))
    }
}

/// What a worker issues in one turn: an instruction, or a bundle.
#[derive(Clone, Default)]
pub(in crate::asm) struct Step {
    pub(in crate::asm) main: Option<Instruction>,
    pub(in crate::asm) aux: Option<Instruction>,
    pub(super) refusal: Option<Box<Fault>>,
    /// How many instructions it has. None start at the second word of a bundle, or in data.
    pub(super) words: u8,
    pub(in crate::asm) slots: u8,
    /// Whether a jump to it takes a slot more, as one to a bundle that straddles 8 bytes does.
    pub(super) is_late: bool,
    /// Whether it uses something that the workers share, and so must wait for its turn.
    pub(super) is_shared: bool,
    pub(super) reads: u64,
    pub(super) writes: u64,
}

impl Step {
    pub(in crate::asm) fn new(instructions: &[Instruction], address: u32) -> Result<Self, Problem> {
        let words = instructions.len() as u8;
        let mut step = Self { words, is_late: words == 2 && address % 8 == 4, ..Self::default() };
        for instruction in instructions {
            let (reads, writes) = instruction.masks()?;
            if step.writes & writes != 0 {
                return Err(Problem::Bundle("both instructions write the same register"));
            }
            (step.reads, step.writes) = (step.reads | reads, step.writes | writes);
            step.slots = step.slots.max(instruction.row.slots);
            step.is_shared |= instruction.uses_debug_data()
                || matches!(instruction.row.meaning, Meaning::Memory(_) | Meaning::Transfers(_));
            *if instruction.pipe == Pipe::Aux { &mut step.aux } else { &mut step.main } = Some(*instruction);
        }
        Ok(step)
    }

    pub(in crate::asm) fn refused(refusal: Fault, words: usize) -> Self {
        Self { refusal: Some(refusal.into()), words: words as u8, ..Self::default() }
    }

    pub(in crate::asm) fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.main.iter().chain(&self.aux)
    }
}

/// Bytes that the source puts in memory.
pub(in crate::asm) struct Data {
    pub(in crate::asm) address: u32,
    pub(in crate::asm) bytes: Vec<u8>,
    pub(in crate::asm) is_writable: bool,
}

/// Linked code. Its steps and places have an entry for each word from the start of memory.
pub(in crate::asm) struct Program {
    pub(super) entry: u32,
    pub(in crate::asm) steps: Vec<Step>,
    pub(super) quick: Vec<Quick>,
    pub(in crate::asm) places: Vec<Option<Arc<Place>>>,
    pub(in crate::asm) data: Vec<Data>,
    /// Where the sections that are not code lie. They start on the first bank that is free of code.
    pub(in crate::asm) data_range: Range<u32>,
}

impl Program {
    pub(in crate::asm) fn new(entry: u32, code_bytes: usize, data_range: Range<u32>) -> Self {
        // A last, empty step stops a worker that runs off the end.
        let words = code_bytes / 4 + 1;
        Self {
            entry,
            steps: vec![Step::default(); words],
            quick: Vec::new(),
            places: vec![None; words],
            data: Vec::new(),
            data_range,
        }
    }

    pub(in crate::asm) fn set(&mut self, address: u32, step: Step, places: impl Iterator<Item = Arc<Place>>) {
        let index = (address - BASE) as usize / 4;
        self.steps[index] = step;
        self.places[index..].iter_mut().zip(places).for_each(|(slot, place)| *slot = Some(place));
    }

    /// The step that starts at `address`, if one does.
    #[inline]
    pub(in crate::asm) fn index_of(&self, address: u32) -> Option<usize> {
        let index = address.wrapping_sub(BASE).rotate_right(2) as usize;
        self.steps.get(index).is_some_and(|step| step.words > 0).then_some(index)
    }

    /// The line of the word at `index`, or of the last instruction before it.
    pub(in crate::asm) fn place(&self, index: usize) -> &Arc<Place> {
        self.places[..=index].iter().rev().flatten().next().expect("a worker starts at an instruction")
    }

    /// The bytes of its code and its data.
    pub(in crate::asm) fn bytes(&self) -> u64 {
        (4 * (self.steps.len() - 1) + self.data_range.len()) as u64
    }

    /// How many main registers it writes, and how many aux.
    pub(in crate::asm) fn registers(&self) -> [usize; 2] {
        let written = self.steps.iter().fold(0, |all, step| all | step.writes);
        [written as u16, (written >> AUX) as u16].map(|file| file.count_ones() as usize)
    }

    /// Readies the program, once every step is set.
    pub(in crate::asm) fn finish(mut self) -> Result<Self, Error> {
        self.quick = self.steps.iter().map(|step| Quick::new(step, &self).unwrap_or_default()).collect();
        self.check_repeats().map(|()| self)
    }

    fn check_repeats(&self) -> Result<(), Error> {
        for (index, step) in self.steps.iter().enumerate() {
            let Some(repeat) = step.main.filter(|main| main.row == control::RPT) else { continue };
            let first = index + usize::from(step.words);
            if !first.is_multiple_of(2) {
                let advice = "its body must start on an 8-byte boundary; add a `nop` before it, or bundle it with `fnop`";
                return Err(Problem::Repeat(advice).at(self.place(index)));
            }
            for at in (first..).step_by(2).take(repeat.arguments[1].bits as usize + 1) {
                let is_control = |one: &Instruction| matches!(one.row.meaning, Meaning::Control(_));
                if self.steps[at].words != 2 {
                    return Err(Problem::Repeat("its body may hold only bundles").at(self.place(at)));
                } else if self.steps[at].instructions().any(is_control) {
                    return Err(Problem::Repeat("its body may not branch, exit or use a control register")
                        .at(self.place(at)));
                }
            }
        }
        Ok(())
    }
}
