//! The arithmetic that vertex code can reach, in straight lines and in loops. Each line names a row of the table.

use half::f16;

use super::register::{Float, Operand, Private, Raw, Reg, Value};
use crate::host::body::Kind;
use crate::host::kernel::Folding::{ByExtremes, ByLane, Freely, Never};
use crate::host::kernel::Kernel;
use crate::isa::{Flags, Lanewise, Mode, Row, float, integer, sums};

/// Runs or records one instruction.
pub trait Issue {
    #[track_caller]
    fn issue(&mut self, kernel: &'static Kernel, result: Kind, operands: [Raw; 3], _: Private) -> Raw;
}

#[track_caller]
#[inline]
fn issue<T: Value>(to: &mut (impl Issue + ?Sized), kernel: &'static Kernel, given: &[Raw]) -> Reg<T> {
    let operands = std::array::from_fn(|at| given.get(at).copied().unwrap_or(Raw::NONE));
    Reg::new(to.issue(kernel, T::KIND, operands, Private(())))
}

/// The kernel of an instruction, or that of its form for `T`. They are statics so that only this crate compiles them.
macro_rules! kernel {
    ($row:ty $(, $folding:ident)?) => {{
        static KERNEL: Kernel = Kernel::of::<$row>([$($folding,)? Never][0]);
        &KERNEL
    }};
    ($T:ident: $half:ty, $single:ty, $folding:expr, $vector_row:expr) => {{
        static KERNELS: [Kernel; 2] =
            [Kernel::of_halves::<$half>($folding).in_vectors($vector_row), Kernel::of::<$single>($folding).in_vectors($vector_row)];
        &KERNELS[usize::from($T::KIND == Kind::Single)]
    }};
}

/// Methods for both types of float, with any way in which a loop may fold them.
macro_rules! of_floats {
    ($($(#[$doc:meta])* $name:ident($($operand:ident),+) = $row:ident $(, $folding:ident)?;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        fn $name<T: Float>(&mut self, $($operand: Reg<T>),+) -> Reg<T> {
            issue(self, kernel!(T: float::$row<u16>, float::$row<u32>, [$($folding,)? Never][0], None), &[$($operand.raw),+])
        }
    )*};
}

macro_rules! of_bits {
    ($($(#[$doc:meta])* $name:ident = $row:ident, $vector:ident, $folding:ident;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        fn $name<T: Float>(&mut self, a: Reg<T>, b: Reg<T>) -> Reg<T> {
            issue(self, kernel!(T: integer::$row, integer::$row, $folding, Some(integer::$vector)), &[a.raw, b.raw])
        }
    )*};
}

macro_rules! of_integers {
    ($($(#[$doc:meta])* $name:ident = $row:ident $(, $folding:ident)?;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        fn $name(&mut self, a: Reg<u32>, b: impl Operand) -> Reg<u32> {
            issue(self, kernel!(integer::$row $(, $folding)?), &[a.raw, b.raw(Private(()))])
        }
    )*};
}

/// Methods for one type.
macro_rules! of_one_type {
    ($($(#[$doc:meta])* $name:ident($($operand:ident: $from:ty),+) -> $to:ty = $row:ty;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        fn $name(&mut self, $($operand: Reg<$from>),+) -> Reg<$to> {
            issue(self, kernel!($row), &[$($operand.raw),+])
        }
    )*};
}

/// Instructions of the aux pipe, on one element or on a vector.
///
/// A comparison gives a mask of all ones or all zeros. On NaN it is false (`not_equal` is true) and sets the worker's
/// invalid flag. `min` and `max` give the other operand of a quiet NaN. Arithmetic on halves takes an infinity for a
/// NaN, and gives 65504 where it overflows.
pub trait FloatOps: Issue {
    of_floats! {
        /// `a + b`.
        add(a, b) = Add, ByLane;
        /// `a - b`.
        sub(a, b) = Sub;
        /// `a * b`.
        mul(a, b) = Mul;
        /// The smaller; -0 before +0.
        min(a, b) = Min, ByExtremes;
        /// The larger; +0 before -0.
        max(a, b) = Max, ByExtremes;
        /// The larger magnitude.
        abs_max(a, b) = AbsMax, ByExtremes;
        /// The sum of the magnitudes.
        abs_add(a, b) = AbsAdd;
        /// `x`, but no less than `low` and no more than `high`. NaN stays NaN. In a vector loop the bounds must come
        /// from outside it.
        clamp(x, low, high) = Clamp;
        /// The mask of `a < b`.
        less_than(a, b) = CmpLt;
        /// The mask of `a <= b`.
        less_equal(a, b) = CmpLe;
        /// The mask of `a == b`.
        equal(a, b) = CmpEq;
        /// The mask of `a != b`.
        not_equal(a, b) = CmpNe;
        /// The exponential.
        exp(x) = Exp;
        /// 2 to the power of `x`.
        exp2(x) = Exp2;
        /// The natural logarithm.
        ln(x) = Ln;
        /// The logarithm to base 2.
        log2(x) = Log2;
        /// The hyperbolic tangent.
        tanh(x) = Tanh;
        /// `1 / (1 + exp(-x))`.
        sigmoid(x) = Sigm;
    }

    of_bits! {
        /// Bitwise `a & b`.
        and = And, AND64, Freely;
        /// Bitwise `a & !b`.
        and_not = Andc, ANDC64, Never;
        /// Bitwise `a | b`.
        or = Or, OR64, Freely;
    }

    of_one_type! {
        /// `a / b`.
        div(a: f32, b: f32) -> f32 = float::Div;
        /// `1 / x`.
        reciprocal(x: f32) -> f32 = float::Oox;
        /// The square root.
        sqrt(x: f32) -> f32 = float::Sqrt;
        /// The reciprocal of the square root.
        reciprocal_sqrt(x: f32) -> f32 = float::Oorx;
        /// The nearest `u32`, whose bits stay in the aux file. Out of range, it gives 0 and sets the invalid flag.
        round_to_uint(x: f32) -> f32 = float::ToUi32;
        /// The nearest `i32`, whose bits stay in the aux file. Out of range, it gives the least and sets the flag.
        round_to_int(x: f32) -> f32 = float::ToI32;
        /// Rounds the `u32` whose bits are in the aux file.
        uint_to_float(bits: f32) -> f32 = float::FromUi32;
        /// Rounds the `i32` whose bits are in the aux file.
        int_to_float(bits: f32) -> f32 = float::FromI32;
    }

    /// The whole number that is next towards zero.
    #[track_caller]
    fn truncate(&mut self, x: Reg<f32>) -> Reg<f32> {
        issue(self, kernel!(float::Int), &[x.raw, Raw::number(3)])
    }

    /// [`truncate`](Self::truncate), and then [`round_to_uint`](Self::round_to_uint).
    #[track_caller]
    fn float_to_uint(&mut self, x: Reg<f32>) -> Reg<f32> {
        let whole = self.truncate(x);
        self.round_to_uint(whole)
    }

    /// [`truncate`](Self::truncate), and then [`round_to_int`](Self::round_to_int).
    #[track_caller]
    fn float_to_int(&mut self, x: Reg<f32>) -> Reg<f32> {
        let whole = self.truncate(x);
        self.round_to_int(whole)
    }

    /// The magnitude.
    #[track_caller]
    fn abs<T: Float>(&mut self, a: Reg<T>) -> Reg<T> {
        self.abs_max(a, a)
    }

    /// `scale * x + y`, worked out in `f32`. That is a multiplication and an addition, and for halves also three
    /// widenings and a narrowing. [`axpy`](crate::VectorBody::axpy) is one instruction.
    #[track_caller]
    fn mul_add<T: Float>(&mut self, scale: Reg<T>, x: Reg<T>, y: Reg<T>) -> Reg<T> {
        const WIDEN: &Row = &float::Widen::ROWS[1];
        const LEAD_UP: &[&Row] =
            &[WIDEN, WIDEN, &float::Mul::<u32>::ROWS[1], WIDEN, &float::Add::<u32>::ROWS[1]];
        static OF_HALVES: Kernel = Kernel::of_halves::<MulAddHalves>(Never).after(LEAD_UP);
        if T::KIND == Kind::Half {
            return issue(self, &OF_HALVES, &[scale.raw, x.raw, y.raw]);
        }
        let product = self.mul(scale, x);
        self.add(product, y)
    }
}

/// Instructions that work on one element: integer arithmetic on the main pipe, changes of size on the aux pipe, and
/// the move between the two files. Integers wrap, and comparisons give 1 or 0.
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
    of_integers! {
        /// `a + b`.
        iadd = Add, Freely;
        /// The low word of `a * b`.
        imul = Mul;
        /// `a << b`.
        shl = Shl;
        /// `a >> b`, filling with zeros.
        shr = Shr;
        /// `a >> b`, filling with the sign.
        sar = Shrs;
        /// `a & b`.
        iand = And, Freely;
        /// `a & !b`.
        iand_not = Andc;
        /// `a | b`.
        ior = Or, Freely;
        /// `a ^ b`.
        ixor = Xor, Freely;
        /// `a == b`.
        ieq = CmpEq;
        /// `a != b`.
        ine = CmpNe;
        /// `a < b`, signed.
        ilt = CmpSlt;
        /// `a < b`, unsigned.
        ult = CmpUlt;
        /// The signed minimum. There is no unsigned one.
        imin = Min, Freely;
        /// The signed maximum. There is no unsigned one.
        imax = Max, Freely;
        /// The low half of `a` under the low half of `b`.
        pack_halves = Sort4x16Lo;
        /// The high half of `a` under the high half of `b`.
        pack_high_halves = Sort4x16Hi;
        /// The high half of `a` under the low half of `b`.
        roll_halves = Roll16;
    }

    of_one_type! {
        /// The number of set bits.
        pop_count(a: u32) -> u32 = integer::Popc;
        /// The number of leading zero bits.
        leading_zeros(a: u32) -> u32 = integer::Clz;
        /// Rounds to the nearest half.
        narrow(a: f32) -> f16 = float::Narrow;
        /// Rounds two floats to the low and high half of a word, whose bits stay in the aux file.
        narrow_pair(low: f32, high: f32) -> f32 = NarrowPair;
        /// `then` if `condition` is not zero, else `otherwise`. It overwrites `otherwise` (`movz`), so it takes a
        /// copy too if that is still needed.
        select(condition: u32, then: u32, otherwise: u32) -> u32 = integer::Movz;
    }

    /// `a - b`.
    #[track_caller]
    fn isub(&mut self, a: Reg<u32>, b: impl Operand) -> Reg<u32> {
        match b.raw(Private(())).as_number() {
            Some(number) => self.iadd(a, number.wrapping_neg()),
            None => issue(self, &SUB, &[a.raw, b.raw(Private(()))]),
        }
    }

    /// The value as an `f32`. That is no instruction for one that already is.
    #[track_caller]
    fn widen<T: Float>(&mut self, a: Reg<T>) -> Reg<f32> {
        if T::KIND == Kind::Half { issue(self, &WIDEN, &[a.raw]) } else { Reg::new(a.raw) }
    }

    /// Moves bits to the main file (`atom`). A half fills both halves of the word, so a mask is 0 or -1.
    #[track_caller]
    fn to_main<T: Float>(&mut self, a: Reg<T>) -> Reg<u32> {
        issue(
            self,
            if T::KIND == Kind::Half { kernel!(HalfToMain) } else { kernel!(integer::Atom) },
            &[a.raw],
        )
    }

    /// What kind of float it is: 1 and 2 for a signalling and a quiet NaN, 3 to 6 for a negative infinity, normal,
    /// subnormal and zero, and 7 to 10 for the positive ones in reverse. It takes a move and a mask too.
    #[track_caller]
    fn classify<T: Float>(&mut self, a: Reg<T>) -> Reg<u32> {
        let class: Reg<f32> =
            issue(self, kernel!(T: float::Class<u16>, float::Class<u32>, Never, None), &[a.raw]);
        let bytes = self.to_main(class);
        self.iand(bytes, 0xff)
    }
}

static SUB: Kernel = Kernel::summed_by::<integer::Sub, integer::Add>();
pub(super) static WIDEN: Kernel = Kernel::of::<float::Widen>(Never);
pub(super) static NARROW: Kernel = Kernel::of::<float::Narrow>(Never);
pub(super) static AND: Kernel = Kernel::of::<integer::And>(Freely);

pub(super) fn axpy<T: Float>() -> &'static Kernel {
    static KERNELS: [Kernel; 2] = [Kernel::of_halves::<Mix>(Never), Kernel::of::<Axpy>(Never)];
    &KERNELS[usize::from(T::KIND == Kind::Single)]
}

/// Declares what rows do to one element, where a Rust register holds other lanes than the chip's.
macro_rules! by_element {
    ($($name:ident = $rows:expr, |$mode:pat_param, $operands:pat_param| $meaning:expr;)*) => {$(
        struct $name;

        impl Lanewise for $name {
            const ROWS: &'static [Row] = $rows;

            #[inline(always)]
            fn apply($mode: Mode, $operands: [u32; 3]) -> (u32, Flags) {
                $meaning
            }
        }
    )*};
}

/// The result of `I` on that of an instruction before it, and the flags of both.
#[inline(always)]
fn then<I: Lanewise>(mode: Mode, (x, before): (u32, Flags), (y, beside): (u32, Flags)) -> (u32, Flags) {
    let (bits, flags) = I::apply(mode, [x, y, 0]);
    (bits, flags | before | beside)
}

by_element! {
    HalfToMain = integer::Atom::ROWS, |_, [half, ..]| (half << 16 | half, 0);
    NarrowPair = float::Narrow::ROWS.split_at(1).1, |mode, [low, high, _]| {
        let [low, high] = [low, high].map(|x| float::Narrow::apply(mode, [x, 0, 0]));
        then::<integer::Sort4x16Lo>(mode, low, high)
    };
    MulAddHalves = float::Narrow::ROWS, |mode, operands| {
        let [scale, x, y] = operands.map(|x| float::Widen::apply(mode, [x, 0, 0]));
        then::<float::Narrow>(mode, then::<float::Add<u32>>(mode, then::<float::Mul<u32>>(mode, scale, x), y), (0, 0))
    };
    Axpy = std::slice::from_ref(sums::F32V2AXPY), |mode, [scale, x, y]| {
        sums::scaled_sum(mode, [scale, x, 1f32.to_bits(), y])
    };
    Mix = std::slice::from_ref(sums::F16V4MIX), |mode, [scale, x, y]| {
        let sum = sums::scaled_sum(mode, [scale as u16, x as u16, f16::ONE.to_bits(), y as u16]);
        then::<float::Narrow>(mode, sum, (0, 0))
    };
}
