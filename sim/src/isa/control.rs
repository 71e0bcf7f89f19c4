//! Branches, and control registers.

use super::operand::{A, LABEL, M, U4, U8, U12, UPDATED};
use super::{Meaning, rows};

/// What a control instruction does.
#[derive(Clone, Copy, Debug)]
pub enum Control {
    /// Goes to its last operand if its first passes the test.
    Branch(fn(i32) -> bool),
    /// Branches if its register is not zero, and takes 1 from it either way.
    CountDown,
    /// Puts the address after itself in its register, and jumps.
    Call,
    /// Runs the bundles after it, one more than its second operand, as many times as its first says.
    Repeat,
    /// Stops the worker. The test of its operand gives only the worker's status.
    Exit(fn(i32) -> bool),
    /// Reads the control register whose number is this much more than its operand.
    Get(u16),
    /// Writes one.
    Put(u16),
    /// Stops the tile at a breakpoint.
    Trap,
}

macro_rules! registers {
    ($($name:ident = $number:literal,)*) => {
        /// The numbers of the control registers.
        pub mod register {
            $(#[doc = concat!("`$", stringify!($name), "`.")] pub const $name: u32 = $number;)*

            /// Each one's name and number.
            pub const ALL: &[(&str, u32)] = &[$((stringify!($name), $name)),*];
        }
    };
}

registers! {
    PC = 0, WSR = 1, VERTEX_BASE = 2, WORKER_BASE = 3, REPEAT_COUNT = 4, REPEAT_FIRST = 5, REPEAT_END = 6,
    COUNT_L = 96, COUNT_U = 97, DBG_DATA = 112, DBG_BRK_ID = 113,
    FP_STS = 256, FP_CLR = 257, FP_CTL = 258,
    PRNG_0_0 = 259, PRNG_0_1 = 260, PRNG_1_0 = 261, PRNG_1_1 = 262, PRNG_SEED = 263, TAS = 264,
}

const fn does(control: Control) -> Meaning {
    Meaning::Control(control)
}

rows! {
    BRI = "bri", Main, 1, [LABEL], does(Control::Branch(|_| true));
    BR = "br", Main, 1, [M], does(Control::Branch(|_| true));
    BRZ = "brz", Main, 1, [M, LABEL], does(Control::Branch(|x| x == 0));
    BRNZ = "brnz", Main, 1, [M, LABEL], does(Control::Branch(|x| x != 0));
    BRNEG = "brneg", Main, 1, [M, LABEL], does(Control::Branch(|x| x < 0));
    BRPOS = "brpos", Main, 1, [M, LABEL], does(Control::Branch(|x| x >= 0));
    BRNZDEC = "brnzdec", Main, 1, [M.or(UPDATED), LABEL], does(Control::CountDown);
    CALL = "call", Main, 1, [M, LABEL], does(Control::Call);
    RPT = "rpt", Main, 1, [M.or(U12), U8], does(Control::Repeat);
    EXITZ = "exitz", Main, 1, [M], does(Control::Exit(|x| x == 0));
    EXITNZ = "exitnz", Main, 1, [M], does(Control::Exit(|x| x != 0));
    EXITNEG = "exitneg", Main, 1, [M], does(Control::Exit(|x| x < 0));
    EXITPOS = "exitpos", Main, 1, [M], does(Control::Exit(|x| x >= 0));
    // The manual does not print this latency. Hardware timings of kernels that use it in a loop show 2.
    GET = "get", Main, 2, [M, U8], does(Control::Get(0));
    PUT = "put", Main, 1, [U8, M], does(Control::Put(0));
    UGET = "uget", Aux, 1, [A, U8], does(Control::Get(256));
    UPUT = "uput", Aux, 1, [U8, A], does(Control::Put(256));
    TRAP = "trap", Main, 1, [U4], does(Control::Trap);
}
