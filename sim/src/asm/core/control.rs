//! A worker's own control registers.

use super::worker::{ACCUMULATORS, Outcome, SCALE, VERTEX_BASE, WORKER_BASE, Worker, address_of};
use crate::asm::Fault;
use crate::isa::control::register;

/// The bits of `$FP_CTL` above those that enable exceptions.
const ROUNDING_MODE: u32 = 7 << 16;
const STOCHASTIC_ROUNDING: u32 = 1 << 19;
const NAN_ON_OVERFLOW: u32 = 1 << 20;
/// The bit of `$FP_CLR` that zeroes the accumulators.
const CLEAR_ACCUMULATORS: u32 = 1 << 3;

impl Worker {
    pub(super) fn get(&self, number: u32) -> Outcome<u32> {
        let cycles = self.clock * super::WORKERS as u64 + self.id as u64;
        Ok(match number {
            register::PC => address_of(self.at),
            register::WSR => self.id as u32,
            register::VERTEX_BASE => self.registers[VERTEX_BASE],
            register::WORKER_BASE => self.registers[WORKER_BASE],
            register::REPEAT_COUNT | register::FP_CLR => 0,
            register::COUNT_L => cycles as u32,
            register::COUNT_U => (cycles >> 32) as u32,
            register::DBG_BRK_ID => self.break_id,
            register::FP_STS => self.unit.flags,
            register::FP_CTL => self.float_control,
            register::TAS => self.unit.scale,
            _ => return Err(unusable(number)),
        })
    }

    pub(super) fn put(&mut self, number: u32, value: u32) -> Outcome {
        match number {
            register::DBG_BRK_ID => self.break_id = value,
            register::FP_CLR => {
                self.unit.flags &= !value;
                if value & CLEAR_ACCUMULATORS != 0 {
                    (self.unit.accumulators, self.unset) = ([0; 32], self.unset & !(1 << ACCUMULATORS));
                }
            }
            register::FP_CTL if value & STOCHASTIC_ROUNDING != 0 => {
                return Err(random("stochastic rounding"));
            }
            register::FP_CTL => {
                // The chip ignores a mode that it lacks, and it has only mode 0.
                self.float_control = value & !ROUNDING_MODE;
                self.unit.mode.nan_on_overflow = value & NAN_ON_OVERFLOW != 0;
            }
            register::TAS => (self.unit.scale, self.unset) = (value, self.unset & !(1 << SCALE)),
            _ => return Err(unusable(number)),
        }
        Ok(())
    }
}

fn random(name: &str) -> Box<Fault> {
    Fault::Unmodelled { name: name.to_owned(), part: "the random number unit" }.into()
}

fn unusable(number: u32) -> Box<Fault> {
    match register::ALL.iter().find(|(name, known)| *known == number && name.starts_with("PRNG")) {
        Some((name, _)) => random(&format!("${name}")),
        None => Fault::ControlRegister(number).into(),
    }
}
