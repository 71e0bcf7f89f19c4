//! A worker's loads and stores, and the rules of banks.

use super::Shared;
use super::memory::{self, FETCH_AHEAD, INTERLEAVED, Memory};
use super::program::Instruction;
use super::worker::{Outcome, Worker, address_of};
use super::{Stale, Unset};
use crate::asm::Fault;
use crate::isa::memory::Port;

impl Worker {
    /// The address of a plain load or store. One that steps then advances its delta.
    #[inline(always)]
    pub(super) fn address(&mut self, instruction: &Instruction, bytes: u8) -> u32 {
        let steps = instruction.steps;
        let [_, base, delta, offset, _] = &instruction.arguments;
        let (base, old) = (self.word(base), self.word(delta));
        let moved = old.wrapping_add(self.word(offset).wrapping_mul(bytes.into()));
        if steps {
            self.registers[usize::from(delta.target)] = moved;
        }
        base.wrapping_add(if steps { old } else { moved })
    }

    #[inline(always)]
    fn check(&self, address: u32, bytes: u8, shared: &Shared) -> Outcome {
        Memory::check(address, bytes)?;
        if address < shared.program.data_range.start {
            let fetched = match self.trips {
                0 => [address_of(self.at) + 4, address_of(self.at) + FETCH_AHEAD],
                _ => [address_of(self.body.start), address_of(self.body.end)],
            };
            if fetched.map(memory::bank).contains(&memory::bank(address)) {
                return Err(Fault::FetchConflict(address).into());
            }
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn load(&self, address: u32, bytes: u8, shared: &mut Shared) -> Outcome<u128> {
        self.check(address, bytes, shared)?;
        let value = match bytes {
            4 => shared.memory.load::<4>(address),
            8 => shared.memory.load::<8>(address),
            2 => shared.memory.load::<2>(address),
            1 => shared.memory.load::<1>(address),
            _ => shared.memory.load::<16>(address),
        };
        while let Some(word) = shared.memory.newly_stale.pop() {
            shared.stale.push(Stale { what: Unset::Word(word), worker: self.id, at: self.at });
        }
        Ok(value)
    }

    #[inline(always)]
    pub(super) fn store(
        &self,
        address: u32,
        bytes: u8,
        value: u128,
        is_aux: bool,
        shared: &mut Shared,
    ) -> Outcome {
        self.check(address, bytes, shared)?;
        let stored = match bytes {
            _ if shared.stacks.contains(&address) && !self.stack.contains(&address) => Err(address),
            4 => shared.memory.store::<4>(address, value, is_aux),
            _ => shared.memory.store::<8>(address, value, is_aux),
        };
        stored.map_err(|stray| Fault::StrayStore((shared.describe)(stray)).into())
    }

    /// Runs an instruction that makes several accesses at once.
    pub(super) fn transfer(
        &self,
        apply: fn(&mut dyn Port, &mut [u128; 5]),
        values: &mut [u128; 5],
        shared: &mut Shared,
    ) -> Outcome {
        let mut port = Banks { worker: self, shared, used: [0; 3], count: 0, fault: None };
        apply(&mut port, values);
        port.fault.map_or(Ok(()), Err)
    }
}

/// Memory, to an instruction that makes several accesses at once.
struct Banks<'b, 's> {
    worker: &'b Worker,
    shared: &'b mut Shared<'s>,
    used: [u32; 3],
    count: usize,
    fault: Option<Box<Fault>>,
}

impl Banks<'_, '_> {
    fn access(&mut self, address: u32, outcome: Outcome<u128>) -> u128 {
        let outcome = outcome.and_then(|value| {
            let clash =
                self.used[..self.count].iter().find(|&&other| memory::bank(other) == memory::bank(address));
            clash.map_or(Ok(value), |&other| Err(Fault::BankConflict(other, address).into()))
        });
        if outcome.is_ok() {
            (self.used[self.count], self.count) = (address, self.count + 1);
        }
        outcome.map_err(|fault| self.fault.get_or_insert(fault)).unwrap_or(0)
    }
}

impl Port for Banks<'_, '_> {
    fn load(&mut self, address: u32, bytes: u8) -> u128 {
        let outcome = self.worker.load(address, bytes, self.shared);
        self.access(address, outcome)
    }

    fn store(&mut self, address: u32, value: u128) {
        let outcome = self.worker.store(address, 8, value, true, self.shared);
        self.access(address, outcome.map(|()| 0));
    }

    fn require_interleaved(&mut self, address: u32) {
        if address < INTERLEAVED {
            self.fault.get_or_insert(Fault::NotInterleaved(address).into());
        }
    }
}
