//! The arithmetic instructions, shared by straight-line code and loop bodies.

use half::f16;

use super::op::{Kind, Op};
use super::register::{Float, Operand, Private, Raw, Reg, Value};

/// Runs or records one instruction.
pub trait Issue {
    fn issue(&mut self, op: Op, result: Kind, operands: [Raw; 3], _: Private) -> Raw;
}

#[inline(always)]
fn issue<T: Value>(to: &mut (impl Issue + ?Sized), op: Op, a: Raw, b: Raw, c: Raw) -> Reg<T> {
    Reg::new(to.issue(op, T::KIND, [a, b, c], Private(())))
}

macro_rules! float_instructions {
    ($($(#[$doc:meta])* $name:ident = $op:ident,)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        fn $name<T: Float>(&mut self, a: Reg<T>, b: Reg<T>) -> Reg<T> {
            issue(self, Op::$op, a.raw, b.raw, Raw::NONE)
        }
    )*};
}

macro_rules! integer_instructions {
    ($($(#[$doc:meta])* $name:ident = $op:ident,)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        fn $name(&mut self, a: Reg<u32>, b: impl Operand) -> Reg<u32> {
            issue(self, Op::$op, a.raw, b.raw(Private(())), Raw::NONE)
        }
    )*};
}

macro_rules! unary_instructions {
    ($($(#[$doc:meta])* $name:ident($from:ty) -> $to:ty = $op:ident,)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        fn $name(&mut self, a: Reg<$from>) -> Reg<$to> {
            issue(self, Op::$op, a.raw, Raw::NONE, Raw::NONE)
        }
    )*};
}

/// Instructions of the aux pipe that have scalar and vector forms.
///
/// A comparison gives a mask of all ones or all zeros. On NaN it is false (`not_equal` is true) and
/// sets the worker's invalid flag. `min` and `max` return the other operand and set nothing.
pub trait FloatOps: Issue {
    float_instructions! {
        /// `a + b`.
        add = Add,
        /// `a - b`.
        sub = Sub,
        /// `a * b`.
        mul = Mul,
        /// The smaller; -0 before +0.
        min = Min,
        /// The larger; +0 before -0.
        max = Max,
        /// The larger magnitude.
        abs_max = AbsMax,
        /// The mask of `a < b`.
        less_than = Less,
        /// The mask of `a <= b`.
        less_equal = LessEqual,
        /// The mask of `a == b`.
        equal = Equal,
        /// The mask of `a != b`.
        not_equal = NotEqual,
        /// Bitwise `a & b`.
        and = And,
        /// Bitwise `a & !b`.
        and_not = AndNot,
        /// Bitwise `a | b`.
        or = Or,
    }

    /// The magnitude.
    #[inline(always)]
    fn abs<T: Float>(&mut self, a: Reg<T>) -> Reg<T> {
        issue(self, Op::Abs, a.raw, Raw::NONE, Raw::NONE)
    }

    /// `scale * x + y`.
    #[inline(always)]
    fn mul_add<T: Float>(&mut self, scale: Reg<T>, x: Reg<T>, y: Reg<T>) -> Reg<T> {
        issue(self, Op::MulAdd, scale.raw, x.raw, y.raw)
    }
}

/// Instructions that work on one element: integer arithmetic on the main pipe, conversions on the aux
/// pipe, and the move between the two files. Integers wrap, and comparisons give 1 or 0.
///
/// The chip has no integer SIMD, so a vector loop lacks these:
///
/// ```compile_fail,E0599
/// use sim::prelude::*;
/// fn cheat(w: &mut Worker, data: Span<f32>, n: Reg<u32>) {
///     w.repeat_over(data, |op, _| { op.iadd(n, 1); });
/// }
/// ```
pub trait ScalarOps: FloatOps {
    integer_instructions! {
        /// `a + b`.
        iadd = IAdd,
        /// `a - b`.
        isub = ISub,
        /// The low word of `a * b`.
        imul = IMul,
        /// `a << b`.
        shl = Shl,
        /// `a >> b`, filling with zeros.
        shr = Shr,
        /// `a >> b`, filling with the sign.
        sar = Sar,
        /// `a & b`.
        iand = IAnd,
        /// `a & !b`.
        iand_not = IAndNot,
        /// `a | b`.
        ior = IOr,
        /// `a ^ b`.
        ixor = IXor,
        /// `a == b`.
        ieq = IEqual,
        /// `a != b`.
        ine = INotEqual,
        /// `a < b`, signed.
        ilt = ILess,
        /// `a < b`, unsigned.
        ult = ULess,
        /// The signed minimum. There is no unsigned one.
        imin = IMin,
        /// The signed maximum. There is no unsigned one.
        imax = IMax,
        /// The low half of `a` under the low half of `b`.
        pack_halves = PackHalves,
    }

    unary_instructions! {
        /// The number of set bits.
        pop_count(u32) -> u32 = PopCount,
        /// The number of leading zero bits.
        leading_zeros(u32) -> u32 = LeadingZeros,
        /// Rounds to the nearest half.
        narrow(f32) -> f16 = Narrow,
        /// Truncates to a `u32`, whose bits stay in the aux file.
        float_to_uint(f32) -> f32 = FloatToUint,
        /// Truncates to an `i32`, whose bits stay in the aux file.
        float_to_int(f32) -> f32 = FloatToInt,
        /// Rounds the `u32` whose bits are in the aux file.
        uint_to_float(f32) -> f32 = UintToFloat,
        /// Rounds the `i32` whose bits are in the aux file.
        int_to_float(f32) -> f32 = IntToFloat,
    }

    /// Rounds two floats to the low and high half of a word, whose bits stay in the aux file.
    #[inline(always)]
    fn narrow_pair(&mut self, low: Reg<f32>, high: Reg<f32>) -> Reg<f32> {
        issue(self, Op::NarrowPair, low.raw, high.raw, Raw::NONE)
    }

    /// The value as an `f32`. That is no instruction for one that already is.
    #[inline(always)]
    fn widen<T: Float>(&mut self, a: Reg<T>) -> Reg<f32> {
        match T::KIND {
            Kind::Half => issue(self, Op::Widen, a.raw, Raw::NONE, Raw::NONE),
            _ => Reg::new(a.raw),
        }
    }

    /// Moves bits to the main file (`atom`). A half fills both halves of the word, so a mask is 0 or -1.
    #[inline(always)]
    fn to_main<T: Float>(&mut self, a: Reg<T>) -> Reg<u32> {
        let op = if T::KIND == Kind::Half { Op::HalfToMain } else { Op::ToMain };
        issue(self, op, a.raw, Raw::NONE, Raw::NONE)
    }

    /// `then` if `condition` is not zero, else `otherwise` (`movz`, which overwrites `otherwise`).
    #[inline(always)]
    fn select(&mut self, condition: Reg<u32>, then: Reg<u32>, otherwise: Reg<u32>) -> Reg<u32> {
        issue(self, Op::Select, condition.raw, then.raw, otherwise.raw)
    }
}
