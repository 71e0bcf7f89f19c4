//! Runs of common integer instructions and branches, which need none of the checks of other steps.

use super::program::{Program, Step};
use crate::isa::control::{BRI, BRNZ, BRNZDEC, BRZ};
use crate::isa::{Lanewise, Mode, integer};

/// A step in few bytes. Its operands are a register and some bits to add, as an `Argument`'s are.
#[derive(Clone, Copy, Default)]
pub(super) struct Quick {
    kind: Kind,
    target: u8,
    registers: [u8; 3],
    /// The main registers that it reads or writes.
    uses: u16,
    /// For a branch, the first is the step that it goes to.
    bits: [u32; 2],
}

/// Declares the rows whose meanings are compiled into the loop.
macro_rules! sprint {
    ($($name:ident),*) => {
        #[derive(Clone, Copy, Default)]
        enum Kind {
            $($name,)*
            IfZero,
            UnlessZero,
            CountDown,
            #[default]
            Other,
        }

        const INTEGERS: &[(&str, Kind)] = &[$((integer::$name::ROWS[0].mnemonic, Kind::$name)),*];

        /// Issues steps from `at` until one is not quick or uses an `unset` register, or a branch passes `budget`.
        /// Gives the next step, and how many were issued.
        #[inline(never)]
        pub(super) fn sprint(
            steps: &[Quick],
            runs: &mut [u64],
            registers: &mut [u32; 256],
            (mut at, unset, budget): (usize, u16, u64),
        ) -> (usize, u64) {
            let (runs, mut issued) = (&mut runs[..steps.len()], 0u64);
            while let Some(step) = steps.get(at).filter(|step| step.uses & unset == 0) {
                let read = |operand: usize| registers[usize::from(step.registers[operand])];
                let mut next = at.wrapping_add(1);
                // Keeps a jump a branch on the host too, so that the next step need not wait for the test.
                let mut jump = || (next, _) = (step.bits[0] as usize, std::hint::black_box(()));
                match step.kind {
                    $(Kind::$name => {
                        let operands = [read(0) | step.bits[0], read(1) | step.bits[1], read(2)];
                        registers[usize::from(step.target)] = integer::$name::apply(Mode::RUST, operands).0;
                    })*
                    Kind::IfZero if issued < budget => if read(2) == 0 { jump() },
                    Kind::UnlessZero if issued < budget => if read(2) != 0 { jump() },
                    Kind::CountDown if issued < budget => {
                        let count = read(2);
                        registers[usize::from(step.target)] = count.wrapping_sub(1);
                        if count != 0 { jump() }
                    }
                    _ => break,
                }
                (runs[at], issued) = (runs[at].wrapping_add(1), issued.wrapping_add(1));
                at = next;
            }
            (at, issued)
        }
    };
}

sprint!(
    Add, Sub, Mul, Shl, Shr, Shrs, Min, Max, CmpEq, CmpNe, CmpSlt, CmpUlt, Movz, Setzi, And, Andc, Or, Xor
);

impl Quick {
    pub(super) fn new(step: &Step, program: &Program) -> Option<Self> {
        let main = step.main.filter(|_| step.aux.is_none())?;
        let [to, x, y, ..] = main.arguments;
        let (registers, uses) = ([x.first, y.first, to.first], (step.reads | step.writes) as u16);
        let quick = |kind, bits| Self { kind, target: to.target, registers, uses, bits };
        if let Some(&(_, kind)) = INTEGERS.iter().find(|(mnemonic, _)| *mnemonic == main.row.mnemonic) {
            return Some(quick(kind, [x.bits, y.bits]));
        }
        // The operand of `bri` is a number, whose register is the zero one.
        let branches =
            [(BRI, Kind::IfZero), (BRZ, Kind::IfZero), (BRNZ, Kind::UnlessZero), (BRNZDEC, Kind::CountDown)];
        let &(_, kind) = branches.iter().find(|(row, _)| *row == main.row)?;
        let destination = program.index_of(x.bits).filter(|&at| !program.steps[at].is_late)?;
        Some(quick(kind, [destination as u32, 0]))
    }

    pub(super) fn is_quick(&self) -> bool {
        !matches!(self.kind, Kind::Other)
    }
}
