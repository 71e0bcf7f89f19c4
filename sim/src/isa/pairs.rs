//! Instructions that make one result of each pair of halves.

use super::Meaning::Whole;
use super::float::{arithmetic, extreme};
use super::operand::{A, AA};
use super::{Flags, FloatBits, FloatUnit, Mode, rows};

fn each_pair<R: FloatBits>(
    unit: &mut FloatUnit,
    x: u128,
    pairs: usize,
    join: fn(Mode, u16, u16) -> (R, Flags),
) -> u128 {
    (0..pairs).fold(0, |all, at| {
        let (result, flags) = join(unit.mode, (x >> (32 * at)) as u16, (x >> (32 * at + 16)) as u16);
        unit.flags |= flags;
        all | u128::from(result.extend()) << (8 * size_of::<R>() * at)
    })
}

fn sum(mode: Mode, x: u16, y: u16) -> (u32, Flags) {
    arithmetic(mode, x, y, |x, y| x + y)
}

fn larger(mode: Mode, x: u16, y: u16) -> (u16, Flags) {
    extreme(mode, x, y, |x, y| x > y)
}

rows! {
    F16V2SUM = "f16v2sum", Aux, 1, [A, A], Whole(|unit, [x, ..]| each_pair(unit, x, 1, sum));
    F16V4SUM = "f16v4sum", Aux, 1, [AA, AA], Whole(|unit, [x, ..]| each_pair(unit, x, 2, sum));
    F16V2MAXC = "f16v2maxc", Aux, 1, [A, A], Whole(|unit, [x, ..]| each_pair(unit, x, 1, larger));
    F16V4MAXC = "f16v4maxc", Aux, 1, [A, AA], Whole(|unit, [x, ..]| each_pair(unit, x, 2, larger));
}
