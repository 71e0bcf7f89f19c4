//! Float instructions that work lane by lane, and conversions.

use std::marker::PhantomData;

use super::operand::{A, AA, AAAA, B, BL, BOUNDS, BU, U4};
use super::{DIVIDE_BY_ZERO, Flags, FloatBits, INVALID, Lanewise, Mode, Operand, Row, lanewise};

/// Arithmetic on operands of `F` with a result of `R`. `exact` is right to `f32`, which rounds again harmlessly.
#[inline(always)]
pub(super) fn arithmetic<F: FloatBits, R: FloatBits>(
    mode: Mode,
    x: F,
    y: F,
    exact: impl Fn(f32, f32) -> f32,
) -> (R, Flags) {
    let value = exact(x.flushed(mode).to_f32(), y.flushed(mode).to_f32());
    let is_refused = x.is_invalid_operand() | y.is_invalid_operand();
    let is_invalid = is_refused | value.is_nan() & !x.is_nan() & !y.is_nan();
    let (result, flags) = R::rounded(value, mode);
    // An infinity that came from an infinity is no overflow.
    let flags = if x.is_finite() & y.is_finite() { flags } else { 0 };
    if is_refused | value.is_nan() { (R::NAN, INVALID * Flags::from(is_invalid)) } else { (result, flags) }
}

/// A function of one operand. The manual gives only error bounds for most, so they are rounded from `f64`.
#[inline(always)]
fn function<F: FloatBits>(mode: Mode, x: F, exact: fn(f64) -> f64) -> (F, Flags) {
    let value =
        |x: f32, _| if size_of::<F>() == 2 { to_odd(exact(x.into())) } else { exact(x.into()) as f32 };
    dividing(x.flushed(mode), arithmetic(mode, x, x, value))
}

/// Leaves a trace of the lost bits in the last one, so that rounding again to a half is as good as rounding once.
#[inline(always)]
fn to_odd(value: f64) -> f32 {
    const LOST: u64 = (1 << 29) - 1;
    f64::from_bits(value.to_bits() & !LOST | u64::from(value.to_bits() & LOST != 0) << 29) as f32
}

/// An infinite result from a zero is a division by it, and no overflow.
#[inline(always)]
fn dividing<F: FloatBits>(divisor: F, (result, flags): (F, Flags)) -> (F, Flags) {
    let by_zero = divisor.magnitude().extend() == 0 && flags & super::OVERFLOW != 0;
    (result, if by_zero { DIVIDE_BY_ZERO } else { flags })
}

/// A NaN makes every comparison but `cmpne` false, and sets the flag.
#[inline(always)]
fn comparison<F: FloatBits>(
    mode: Mode,
    x: F,
    y: F,
    holds: impl Fn(F::Signed, F::Signed) -> bool,
) -> (F, Flags) {
    let unordered = x.is_nan() | y.is_nan();
    let holds = holds(x.flushed(mode).compare_key(), y.flushed(mode).compare_key());
    (F::mask(holds & !unordered), INVALID * Flags::from(unordered))
}

/// A quiet NaN loses to a number, and a signalling one gives NaN.
#[inline(always)]
pub(super) fn extreme<F: FloatBits>(
    mode: Mode,
    x: F,
    y: F,
    wins: impl Fn(F::Signed, F::Signed) -> bool,
) -> (F, Flags) {
    let (x, y, signals) = (x.flushed(mode), y.flushed(mode), x.is_signalling() | y.is_signalling());
    let winner = if y.is_nan() | wins(x.total_key(), y.total_key()) & !x.is_nan() { x } else { y };
    (if signals { F::NAN } else { winner }, INVALID * Flags::from(signals))
}

/// Any NaN gives NaN, even in a bound. If the bounds cross, what is above `high` gives that, and the rest `low`.
#[inline(always)]
fn clamp<F: FloatBits>(mode: Mode, x: F, low: F, high: F) -> (F, Flags) {
    let is_above = x.flushed(mode).compare_key() > high.flushed(mode).compare_key();
    let (raised, flags) = extreme(mode, x, low, |x, y| x > y);
    let clamped = if is_above { high.flushed(mode) } else { raised };
    let any_nan = x.is_nan() | low.is_nan() | high.is_nan();
    (if any_nan { F::NAN } else { clamped }, flags | (INVALID * Flags::from(high.is_signalling())))
}

/// 1 and 2 for a signalling and a quiet NaN, then from 3 to 10 up the number line: infinity, normal, subnormal
/// and zero on the negative side, and the reverse on the positive.
#[inline(always)]
fn class<F: FloatBits>(x: F) -> (F, Flags) {
    let from_zero = u32::from(x.magnitude().extend() != 0)
        + u32::from((x & F::INFINITY).extend() != 0)
        + u32::from(!x.is_finite());
    let of_number = if x == x.magnitude() { 7 + from_zero } else { 6 - from_zero };
    (F::truncate(if x.is_nan() { 2 - u32::from(x.is_signalling()) } else { of_number }), 0)
}

/// Declares instructions that the chip has for both types. `F` is `u16` for halves and `u32` for singles. The forms
/// say which shapes exist, and what their operands are.
macro_rules! floats {
    ($($name:ident = $stem:literal, $forms:ident $(($($slots:literal),*))?, |$mode:pat_param, $x:pat_param, $y:pat_param, $z:pat_param| $meaning:expr;)*) => {
        $(#[doc = concat!("`f32", $stem, "` and its other shapes.")]
        pub struct $name<F>(PhantomData<F>);

        impl<F: FloatBits> $name<F> {
            #[inline(always)]
            fn lane($mode: Mode, [x, y, z]: [u32; 3]) -> (u32, Flags) {
                let ($x, $y, $z) = (F::truncate(x), F::truncate(y), F::truncate(z));
                let (result, flags): (F, Flags) = $meaning;
                (result.extend(), flags)
            }
        }

        floats!(@$forms $name $stem $($($slots)*)?);)*

        pub(super) const LANEWISE: &[&[Row]] = &[$($name::<u16>::ROWS, $name::<u32>::ROWS),*];
    };
    (@vectors $name:ident $stem:literal $to:expr, $half:expr, $single:expr) => {
        lanewise!($name<u16>, Aux, 1, (16, $to.0), [concat!("f16v2", $stem), 2, $half.0; concat!("f16v4", $stem), 4, $half.1;], |mode, lane| Self::lane(mode, lane));
        lanewise!($name<u32>, Aux, 1, (32, $to.1), [concat!("f32", $stem), 1, $single.0; concat!("f32v2", $stem), 2, $single.1;], |mode, lane| Self::lane(mode, lane));
    };
    (@plain $name:ident $stem:literal) => {
        floats!(@vectors $name $stem (16, 32), ([A; 3], [AA; 3]), ([A; 3], [AA; 3]));
    };
    (@broadcasting $name:ident $stem:literal) => {
        floats!(@vectors $name $stem (16, 32), ([A, A.or(HALF), A], [AA, AA.or(HALF), AA]), ([A; 3], [AA, AA.or(B), AA]));
    };
    (@bounded $name:ident $stem:literal) => {
        floats!(@vectors $name $stem (16, 32), ([A, A, A.or(BOUNDS)], [AA, AA, A.or(BOUNDS)]), ([A, A, AA.or(BOUNDS)], [AA, AA, AA.or(BOUNDS)]));
    };
    (@to_bytes $name:ident $stem:literal) => {
        floats!(@vectors $name $stem (8, 8), ([A, A], [A, AA]), ([A, A], [A, AA]));
    };
    (@one_register $name:ident $stem:literal $half_slots:literal $single_slots:literal) => {
        lanewise!($name<u16>, Aux, $half_slots, (16, 16), [concat!("f16v2", $stem), 2, [A, A];], |mode, lane| Self::lane(mode, lane));
        lanewise!($name<u32>, Aux, $single_slots, (32, 32), [concat!("f32", $stem), 1, [A, A];], |mode, lane| Self::lane(mode, lane));
    };
}

/// Either half of a register, in every lane.
const HALF: Operand = BL.or(BU);

floats! {
    Add = "add", broadcasting, |mode, x, y, _| arithmetic(mode, x, y, |x, y| x + y);
    Sub = "sub", broadcasting, |mode, x, y, _| arithmetic(mode, x, y, |x, y| x - y);
    Mul = "mul", broadcasting, |mode, x, y, _| arithmetic(mode, x, y, |x, y| x * y);
    AbsAdd = "absadd", plain, |mode, x, y, _| arithmetic(mode, x, y, |x, y| x.abs() + y.abs());
    CmpEq = "cmpeq", broadcasting, |mode, x, y, _| comparison(mode, x, y, |x, y| x == y);
    CmpNe = "cmpne", broadcasting, |mode, x, y, _| {
        let (equal, flags) = comparison(mode, x, y, |x, y| x == y);
        (!equal, flags)
    };
    CmpLt = "cmplt", broadcasting, |mode, x, y, _| comparison(mode, x, y, |x, y| x < y);
    CmpLe = "cmple", broadcasting, |mode, x, y, _| comparison(mode, x, y, |x, y| x <= y);
    CmpGt = "cmpgt", broadcasting, |mode, x, y, _| comparison(mode, x, y, |x, y| x > y);
    CmpGe = "cmpge", broadcasting, |mode, x, y, _| comparison(mode, x, y, |x, y| x >= y);
    Min = "min", plain, |mode, x, y, _| extreme(mode, x, y, |x, y| x < y);
    Max = "max", plain, |mode, x, y, _| extreme(mode, x, y, |x, y| x > y);
    AbsMax = "absmax", plain, |mode, x, y, _| extreme(mode, x.magnitude(), y.magnitude(), |x, y| x > y);
    Clamp = "clamp", bounded, |mode, x, low, high| clamp(mode, x, low, high);
    Class = "class", to_bytes, |mode, x, _, _| class(x.flushed(mode));
    Exp = "exp", one_register(2, 3), |mode, x, _, _| function(mode, x, libm::exp);
    Exp2 = "exp2", one_register(2, 3), |mode, x, _, _| function(mode, x, libm::exp2);
    Ln = "ln", one_register(2, 6), |mode, x, _, _| function(mode, x, libm::log);
    Log2 = "log2", one_register(2, 6), |mode, x, _, _| function(mode, x, libm::log2);
    Sigm = "sigm", one_register(2, 5), |mode, x, _, _| function(mode, x, |x| 1.0 / (1.0 + libm::exp(-x)));
    Tanh = "tanh", one_register(1, 5), |mode, x, _, _| function(mode, x, libm::tanh);
}

/// Rounds to a whole number: 0 to even, 1 up, 2 down, 3 towards zero and 4 to the nearest, with ties away from zero.
#[inline(always)]
fn whole(x: f32, rounding: u32) -> f32 {
    let directed = if rounding == 1 { x.ceil() } else { x.floor() };
    let by_size = if rounding == 3 { x.trunc() } else { x.round() };
    if (rounding == 0) | (rounding > 4) {
        x.round_ties_even()
    } else if rounding < 3 {
        directed
    } else {
        by_size
    }
}

/// The nearest integer from `least` to under `least + 2^32`. Any other sets the flag, and gives `least`.
#[inline(always)]
fn integer(x: u32, least: f32) -> (u32, Flags) {
    // The sum has the integer in its low bits, which unlike a cast needs no branch.
    const ROUNDER: f64 = (3u64 << 51) as f64;
    let rounded = x.to_f32().round_ties_even();
    let fits = (rounded >= least) & (rounded < least + 2f32.powi(32));
    ((f64::from(if fits { rounded } else { least }) + ROUNDER).to_bits() as u32, INVALID * Flags::from(!fits))
}

#[inline(always)]
pub(super) fn narrowed(mode: Mode, x: u32) -> (u32, Flags) {
    let (half, flags) = u16::rounded(x.flushed(mode).to_f32(), mode);
    let is_invalid = x.is_signalling() | (x.magnitude() == u32::INFINITY);
    if x.is_finite() { (half.into(), flags) } else { (u16::NAN.into(), INVALID * Flags::from(is_invalid)) }
}

#[inline(always)]
pub(super) fn widened(x: u16) -> (u32, Flags) {
    (if x.is_nan() { u32::NAN } else { x.to_f32().to_bits() }, INVALID * Flags::from(x.is_signalling()))
}

/// Spreads the unsigned integers of `bits` bits evenly between -1/2 and 1/2, missing both and zero.
#[inline(always)]
fn symmetric(x: u32, bits: i32) -> f32 {
    ((f64::from(x) + 0.5) / 2f64.powi(bits) - 0.5) as f32
}

/// Declares instructions that the chip has for one type.
macro_rules! conversions {
    ($($name:ident = $slots:literal, $bits:expr, [$($mnemonic:literal, $count:literal, $operands:expr);+], |$mode:pat_param, $x:pat_param, $y:pat_param| $meaning:expr;)*) => {
        $($(#[doc = concat!("`", $mnemonic, "`.")])+
        pub struct $name;
        lanewise!($name, Aux, $slots, $bits, [$($mnemonic, $count, $operands;)+], |$mode, [$x, $y, _]| $meaning);)*

        pub(super) const CONVERSIONS: &[&[Row]] = &[$($name::ROWS),*];
    };
}

conversions! {
    Div = 3, (32, 32), ["f32div", 1, [A, A, A]], |mode, x, y| dividing(y.flushed(mode), arithmetic(mode, x, y, |x, y| x / y));
    Oox = 3, (32, 32), ["f32oox", 1, [A, A]], |mode, x, _| function(mode, x, f64::recip);
    Oorx = 4, (32, 32), ["f32oorx", 1, [A, A]], |mode, x, _| function(mode, x, |x| x.sqrt().recip());
    Sqrt = 5, (32, 32), ["f32sqrt", 1, [A, A]], |mode, x, _| function(mode, x, f64::sqrt);
    Int = 1, (32, 32), ["f32int", 1, [A, A, U4]], |mode, x, rounding| arithmetic(mode, x, x, |x, _| whole(x, rounding));
    ToI32 = 1, (32, 32), ["f32toi32", 1, [A, A]], |_, x, _| integer(x, i32::MIN as f32);
    ToUi32 = 1, (32, 32), ["f32toui32", 1, [A, A]], |_, x, _| integer(x, 0.0);
    FromI32 = 1, (32, 32), ["f32fromi32", 1, [A, A]], |_, x, _| ((x as i32 as f32).to_bits(), 0);
    FromUi32 = 1, (32, 32), ["f32fromui32", 1, [A, A]], |_, x, _| ((x as f32).to_bits(), 0);
    Widen = 1, (16, 32), ["f16tof32", 1, [A, A]; "f16v2tof32", 2, [AA, A]], |_, x, _| widened(x as u16);
    Narrow = 1, (32, 16), ["f32tof16", 1, [A, A]; "f32v2tof16", 2, [A, AA]; "f32v4tof16", 4, [AA, AAAA]], |mode, x, _| narrowed(mode, x);
    SymmetricSingle = 1, (32, 32), ["f32sufromui", 1, [A, A]; "f32v2sufromui", 2, [AA, AA]], |_, x, _| (symmetric(x, 32).to_bits(), 0);
    SymmetricHalf = 1, (16, 16), ["f16v2sufromui", 2, [A, A]; "f16v4sufromui", 4, [AA, AA]], |mode, x, _| narrowed(mode, symmetric(x & 0xffff, 16).to_bits());
}
