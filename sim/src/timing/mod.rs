//! Every cycle: of instructions, loops, launches, exchanges and syncs. Nothing here knows how the host runs them.

pub(crate) mod exchange;
pub(crate) mod ledger;
pub(crate) mod loops;
pub(crate) mod schedule;
pub(crate) mod spills;
pub(crate) mod vectors;
pub(crate) mod vertices;

use crate::InstructionMix;
use crate::isa::integer::{Or, Setzi};
use crate::isa::{Lanewise, Pipe, Row};

/// Instructions, and the slots that they take.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Charge {
    pub(crate) slots: u64,
    pub(crate) mix: InstructionMix,
}

impl Charge {
    /// Instructions that each take a slot.
    pub(crate) fn of(mix: InstructionMix) -> Self {
        Self { slots: mix.total(), mix }
    }

    /// So many loads and stores, integer instructions, branches and float instructions, which each take a slot.
    #[inline]
    pub(crate) fn plain([memory, integer, branch, float]: [u64; 4]) -> Self {
        Self::of(InstructionMix { memory, integer, branch, float, added: 0 })
    }

    /// One instruction.
    #[inline]
    pub(crate) fn one(row: &Row, pipe: Pipe) -> Self {
        Self { slots: row.slots.into(), mix: InstructionMix::one(row, pipe) }
    }

    #[inline]
    pub(crate) fn add(&mut self, other: Self, times: u64) {
        self.slots += other.slots * times;
        self.mix += other.mix * times;
    }
}

/// How many instructions put `bits` in a register: one for 20 bits or for the top 12, and else two. A half is also
/// copied to the top of its register.
pub(crate) fn constant_slots(bits: u32, is_half: bool) -> u8 {
    let is_one = [&Setzi::ROWS[0], &Or::ROWS[0]].iter().any(|row| row.takes_immediate(bits));
    if bits == 0 || (is_one && !is_half) { 1 } else { 2 }
}
