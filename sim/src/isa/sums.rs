//! Instructions that use the accumulators.

use super::float::{arithmetic, narrowed, widened};
use super::operand::{A, AA, AAAA, U4, U8, U12};
use super::{Flags, FloatBits, FloatUnit, INVALID, Meaning, Mode, OVERFLOW, WholeFn, rows};

/// What an accumulating instruction adds for each lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Terms {
    /// The lane.
    Values,
    /// Its magnitude, which is added to the accumulator's magnitude.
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
    let sum = if terms == Terms::Magnitudes { sum.magnitude() } else { sum };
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

/// Adds to even accumulator `at`. An overflow is seen only when the accumulator is read.
fn add(unit: &mut FloatUnit, at: usize, (term, flags): (u32, Flags)) {
    let sum = &mut unit.accumulators[2 * at];
    *sum = arithmetic::<u32, u32>(unit.mode, *sum, term, |sum, term| sum + term).0;
    unit.flags |= flags & INVALID;
}

/// Adds to each even accumulator in turn the product of a lane of `x` and a lane of `y`.
fn products(unit: &mut FloatUnit, x: u128, y: u128, lanes: &[(usize, usize)]) -> u128 {
    for (at, &(of_x, of_y)) in lanes.iter().enumerate() {
        add(unit, at, arithmetic::<u32, u32>(unit.mode, lane(x, of_x), lane(y, of_y), |x, y| x * y));
    }
    0
}

/// Adds to each even accumulator in turn the dot product of a pair of halves of `x` and of `y`.
fn dot_products(unit: &mut FloatUnit, x: u128, y: u128, pairs: usize) -> u128 {
    for at in 0..pairs {
        let halves = [lane(x, 2 * at), lane(y, 2 * at), lane(x, 2 * at + 1), lane(y, 2 * at + 1)];
        add(unit, at, scaled_sum::<u16>(unit.mode, halves));
    }
    0
}

/// `lanes` accumulators, every other one from `first`, as floats of `F`. An infinity counts as an overflow.
fn read<F: FloatBits>(unit: &mut FloatUnit, first: usize, lanes: usize) -> u128 {
    (0..lanes).fold(0, |all, at| {
        let sum = unit.accumulators[first + 2 * at];
        let sum = if sum.is_nan() { u32::NAN } else { sum.flushed(unit.mode) };
        let (bits, flags) = if size_of::<F>() == 2 { narrowed(unit.mode, sum) } else { (sum, 0) };
        unit.flags |= flags | (OVERFLOW * Flags::from(sum.magnitude() == u32::INFINITY));
        all | u128::from(bits) << (8 * size_of::<F>() * at)
    })
}

/// Gives the results of the instruction before, and starts on `scales` times `x` and `y`.
fn mix<F: FloatBits>(unit: &mut FloatUnit, [a, b]: [F; 2], x: u128, y: u128) -> u128 {
    let lanes = 8 / size_of::<F>();
    let before = read::<F>(unit, 0, lanes);
    for at in 0..lanes {
        let (sum, flags) = scaled_sum(unit.mode, [a, lane(x, at), b, lane(y, at)]);
        (unit.accumulators[2 * at], unit.flags) = (sum, unit.flags | flags);
    }
    before
}

/// Gives the first two of a chain of eight accumulators, moves the others down, and puts `x` in the last two. Bit 0
/// of `chain` picks the odd ones, and bit 1 the upper sixteen. The manual gives those bits only in a figure.
fn get_and_initialise<F: FloatBits>(unit: &mut FloatUnit, x: u128, chain: u128) -> u128 {
    let first = ((chain & 1) | (chain & 2) << 3) as usize;
    let before = read::<F>(unit, first, 2);
    (first..first + 12).step_by(2).for_each(|at| unit.accumulators[at] = unit.accumulators[at + 4]);
    for at in 0..2 {
        let (single, flags) = if size_of::<F>() == 2 {
            widened(lane(x, at))
        } else {
            arithmetic::<u32, u32>(unit.mode, lane(x, at), 0, |x, _| x)
        };
        (unit.accumulators[first + 12 + 2 * at], unit.flags) = (single, unit.flags | flags);
    }
    before
}

/// Gives the bits of two accumulators, and makes each `(to, from)` move in turn.
fn shuffle(unit: &mut FloatUnit, first: usize, moves: &[(usize, usize)]) -> u128 {
    let before = u128::from(unit.accumulators[first]) | u128::from(unit.accumulators[first + 2]) << 32;
    moves.iter().for_each(|&(to, from)| unit.accumulators[to] = unit.accumulators[from]);
    before
}

/// A step that takes a transposed 4 by 4 block of halves out of the accumulators.
fn sort_out(unit: &mut FloatUnit, phase: u128) -> u128 {
    match phase & 1 {
        0 => shuffle(unit, 0, &[(1, 4), (3, 6), (5, 8), (7, 10), (9, 12), (11, 14)]),
        _ => shuffle(unit, 1, &[(1, 5), (3, 7), (5, 9), (7, 11)]),
    }
}

/// A step that puts two rows of such a block in.
fn sort_in(unit: &mut FloatUnit, x: u128, y: u128, phase: u128) -> u128 {
    let before = shuffle(unit, 1, if phase & 1 == 0 { &[(1, 5), (3, 7)] } else { &[] });
    for at in 0..4 {
        let column = lane::<u16>(x, at).extend() | lane::<u16>(y, at).extend() << 16;
        unit.accumulators[4 * at + 2 * (phase & 1) as usize] = column;
    }
    before
}

const fn adds(apply: WholeFn) -> Meaning {
    Meaning::Sums { gives: false, apply }
}

const fn gives(apply: WholeFn) -> Meaning {
    Meaning::Sums { gives: true, apply }
}

rows! {
    F16V4ACC = "f16v4acc", Aux, 1, [AA], adds(|unit, [x, ..]| accumulate::<u16>(unit, x, 4, Terms::Values));
    F16V8ACC = "f16v8acc", Aux, 1, [AAAA], adds(|unit, [x, ..]| accumulate::<u16>(unit, x, 8, Terms::Values));
    F32V4ACC = "f32v4acc", Aux, 1, [AAAA], adds(|unit, [x, ..]| accumulate::<u32>(unit, x, 4, Terms::Values));
    F16V4ABSACC = "f16v4absacc", Aux, 1, [AA], adds(|unit, [x, ..]| accumulate::<u16>(unit, x, 4, Terms::Magnitudes));
    F16V8ABSACC = "f16v8absacc", Aux, 1, [AAAA], adds(|unit, [x, ..]| accumulate::<u16>(unit, x, 8, Terms::Magnitudes));
    F32V4ABSACC = "f32v4absacc", Aux, 1, [AAAA], adds(|unit, [x, ..]| accumulate::<u32>(unit, x, 4, Terms::Magnitudes));
    F16V8SQACC = "f16v8sqacc", Aux, 1, [AAAA], adds(|unit, [x, ..]| accumulate::<u16>(unit, x, 8, Terms::Squares));
    F32V4SQACC = "f32v4sqacc", Aux, 1, [AAAA], adds(|unit, [x, ..]| accumulate::<u32>(unit, x, 4, Terms::Squares));
    F32MAC = "f32mac", Aux, 1, [A, A], adds(|unit, [x, y, _]| products(unit, x, y, &[(0, 0)]));
    F32V2MAC = "f32v2mac", Aux, 1, [AA, AA], adds(|unit, [x, y, _]| products(unit, x, y, &[(0, 0), (1, 1)]));
    F32V2AOP = "f32v2aop", Aux, 1, [AA, AA, U8], adds(|unit, [x, y, _]| products(unit, x, y, &[(0, 0), (1, 0), (0, 1), (1, 1)]));
    F16V2CMAC = "f16v2cmac", Aux, 1, [A, A], adds(|unit, [x, y, _]| dot_products(unit, x, y, 1));
    F16V4CMAC = "f16v4cmac", Aux, 1, [AA, AA], adds(|unit, [x, y, _]| dot_products(unit, x, y, 2));
    F32V2GINA = "f32v2gina", Aux, 1, [AA, AA, U12], gives(|unit, [x, chain, _]| get_and_initialise::<u32>(unit, x, chain));
    F16V2GINA = "f16v2gina", Aux, 1, [A, A, U12], gives(|unit, [x, chain, _]| get_and_initialise::<u16>(unit, x, chain));
    F16V4GACC = "f16v4gacc", Aux, 1, [AA], gives(|unit, _| read::<u16>(unit, 0, 4));
    F16V4STACC = "f16v4stacc", Aux, 1, [AA, U4], gives(|unit, [phase, ..]| sort_out(unit, phase));
    F16V4ISTACC = "f16v4istacc", Aux, 1, [AA, AA, AA, U4], gives(|unit, [x, y, phase]| sort_in(unit, x, y, phase));
    F32V2AXPY = "f32v2axpy", Aux, 1, [AA, AA, AA], gives(|unit, [x, y, _]| mix(unit, [unit.scale, 1f32.to_bits()], x, y));
    F16V4MIX = "f16v4mix", Aux, 1, [AA, AA, AA], gives(|unit, [x, y, _]| {
        mix(unit, [unit.scale as u16, (unit.scale >> 16) as u16], x, y)
    });
}
