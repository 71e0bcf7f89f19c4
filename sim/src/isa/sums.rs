//! Instructions that use the accumulators.

use super::Meaning::Whole;
use super::float::{arithmetic, narrowed};
use super::operand::{AA, AAAA, U12};
use super::{Flags, FloatBits, FloatUnit, INVALID, Mode, rows};

/// What an accumulating instruction adds for each lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Terms {
    /// The lane.
    Values,
    /// Its magnitude.
    Magnitudes,
    /// Its square, rounded to `f32`.
    Squares,
}

/// An accumulator with one more term. Only a refused operand sets a flag, and a half's infinity is one.
#[inline(always)]
pub fn accumulated<F: FloatBits>(mode: Mode, terms: Terms, sum: u32, x: F) -> (u32, Flags) {
    let value = x.flushed(mode).to_f32();
    let term = match terms {
        Terms::Values => value,
        Terms::Magnitudes => value.abs(),
        Terms::Squares => (value * value).to_bits().flushed(mode).to_f32(),
    };
    let (sum, _) = arithmetic::<u32, u32>(mode, sum, term.to_bits(), |sum, term| sum + term);
    if x.is_invalid_operand() { (u32::NAN, INVALID) } else { (sum, 0) }
}

/// `a * x + b * y` as a single, with each product rounded.
#[inline(always)]
pub fn scaled_sum<F: FloatBits>(mode: Mode, [a, x, b, y]: [F; 4]) -> (u32, Flags) {
    let (ax, first) = arithmetic::<F, u32>(mode, a, x, |a, x| a * x);
    let (by, second) = arithmetic::<F, u32>(mode, b, y, |b, y| b * y);
    (arithmetic::<u32, u32>(mode, ax, by, |ax, by| ax + by).0, (first | second) & INVALID)
}

fn lane<F: FloatBits>(register: u128, lane: usize) -> F {
    F::truncate((register >> (8 * size_of::<F>() * lane)) as u32)
}

fn accumulate<F: FloatBits>(unit: &mut FloatUnit, x: u128, lanes: usize, terms: Terms) -> u128 {
    for at in 0..lanes {
        let (sum, flags) = accumulated(unit.mode, terms, unit.accumulators[2 * at], lane::<F>(x, at));
        (unit.accumulators[2 * at], unit.flags) = (sum, unit.flags | flags);
    }
    0
}

/// The first `lanes` even accumulators, as floats of `F`.
fn read<F: FloatBits>(unit: &mut FloatUnit, lanes: usize) -> u128 {
    (0..lanes).fold(0, |all, at| {
        let sum = unit.accumulators[2 * at];
        let (bits, flags) = if size_of::<F>() == 2 { narrowed(unit.mode, sum) } else { (sum, 0) };
        unit.flags |= flags;
        all | u128::from(bits) << (8 * size_of::<F>() * at)
    })
}

/// Gives the results of the instruction before, and starts on `scales` times `x` and `y`.
fn mix<F: FloatBits>(unit: &mut FloatUnit, [a, b]: [F; 2], x: u128, y: u128) -> u128 {
    let lanes = 8 / size_of::<F>();
    let before = read::<F>(unit, lanes);
    for at in 0..lanes {
        let (sum, flags) = scaled_sum(unit.mode, [a, lane(x, at), b, lane(y, at)]);
        (unit.accumulators[2 * at], unit.flags) = (sum, unit.flags | flags);
    }
    before
}

/// Gives the first two even accumulators, moves the others down, and puts `x` in the last two.
fn get_and_initialise(unit: &mut FloatUnit, x: u128) -> u128 {
    let first = read::<u32>(unit, 2);
    (0..12).step_by(2).for_each(|at| unit.accumulators[at] = unit.accumulators[at + 4]);
    (unit.accumulators[12], unit.accumulators[14]) = (lane(x, 0), lane(x, 1));
    first
}

rows! {
    F16V4ACC = "f16v4acc", Aux, 1, [AA], Whole(|unit, [x, ..]| accumulate::<u16>(unit, x, 4, Terms::Values));
    F16V8ACC = "f16v8acc", Aux, 1, [AAAA], Whole(|unit, [x, ..]| accumulate::<u16>(unit, x, 8, Terms::Values));
    F32V4ACC = "f32v4acc", Aux, 1, [AAAA], Whole(|unit, [x, ..]| accumulate::<u32>(unit, x, 4, Terms::Values));
    F16V4ABSACC = "f16v4absacc", Aux, 1, [AA], Whole(|unit, [x, ..]| accumulate::<u16>(unit, x, 4, Terms::Magnitudes));
    F16V8ABSACC = "f16v8absacc", Aux, 1, [AAAA], Whole(|unit, [x, ..]| accumulate::<u16>(unit, x, 8, Terms::Magnitudes));
    F32V4ABSACC = "f32v4absacc", Aux, 1, [AAAA], Whole(|unit, [x, ..]| accumulate::<u32>(unit, x, 4, Terms::Magnitudes));
    F16V8SQACC = "f16v8sqacc", Aux, 1, [AAAA], Whole(|unit, [x, ..]| accumulate::<u16>(unit, x, 8, Terms::Squares));
    F32V4SQACC = "f32v4sqacc", Aux, 1, [AAAA], Whole(|unit, [x, ..]| accumulate::<u32>(unit, x, 4, Terms::Squares));
    F32V2GINA = "f32v2gina", Aux, 1, [AA, AA, U12], Whole(|unit, [x, ..]| get_and_initialise(unit, x));
    F32V2AXPY = "f32v2axpy", Aux, 1, [AA, AA, AA], Whole(|unit, [x, y, _]| mix(unit, [unit.scale, 1f32.to_bits()], x, y));
    F16V4MIX = "f16v4mix", Aux, 1, [AA, AA, AA], Whole(|unit, [x, y, _]| {
        mix(unit, [unit.scale as u16, (unit.scale >> 16) as u16], x, y)
    });
}
