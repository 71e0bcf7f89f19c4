//! The commonest instructions on ordinary numbers, in the host's own float instructions.
//!
//! The chip's rules for NaN take most of the work in a row's meaning. So a column is first done without them, and is
//! done again from the table only if it turns out to need them.

use std::any::TypeId;

use super::simd::Simd;
use crate::isa::float::{AbsMax, Add, CmpEq, CmpLe, CmpLt, CmpNe, Max, Min, Mul, Sub, ToI32, ToUi32, Widen};
use crate::isa::{FloatBits, Lanewise};

/// From here to twice this, singles are the whole numbers.
const ROUNDER: f32 = (3 << 22) as f32;
/// From a half's exponent to a single's.
const REBIAS: f32 = (1u128 << (127 - 15)) as f32;

/// The result of `I`, and whether only the table can say what that and its flags are. `None` for other instructions.
#[inline(always)]
pub(super) fn apply<I: Lanewise>([a, b, _]: [u32; 3]) -> Option<(u32, bool)> {
    let (id, x, y) = (TypeId::of::<I>(), a.to_f32(), b.to_f32());
    let unordered = x.is_nan() | y.is_nan();
    let signals = a.is_signalling() | b.is_signalling();
    let number = |value: f32| (value.to_bits(), value.is_nan());
    let mask = |holds: bool| (u32::mask(holds), unordered);
    let whole = |least: f32| {
        ((x + ROUNDER).to_bits().wrapping_sub(ROUNDER.to_bits()), !((x >= least) & (x < ROUNDER / 4.0)))
    };
    macro_rules! forms {
        ($($row:ty => $form:expr,)*) => {
            $(if id == TypeId::of::<$row>() { Some($form) } else)* { None }
        };
    }
    forms! {
        Add<u32> => number(x + y),
        Sub<u32> => number(x - y),
        Mul<u32> => number(x * y),
        CmpEq<u32> => mask(x == y),
        CmpNe<u32> => mask(x != y),
        CmpLt<u32> => mask(x < y),
        CmpLe<u32> => mask(x <= y),
        // Equal numbers differ at most in the sign of a zero.
        Min<u32> => (if x == y { a | b } else if (x < y) | y.is_nan() { a } else { b }, signals),
        Max<u32> => (if x == y { a & b } else if (x > y) | y.is_nan() { a } else { b }, signals),
        AbsMax<u32> => (a.magnitude().max(b.magnitude()), unordered),
        ToUi32 => whole(0.0),
        ToI32 => whole(-ROUNDER / 4.0),
        Widen => {
            let magnitude = f32::from_bits((a & 0x7fff) << 13) * REBIAS;
            (magnitude.to_bits() | (a & 0x8000) << 16, a & 0x7fff >= u16::INFINITY.into())
        },
    }
}

/// Does `I` on columns of halves, and says whether it could: it must be arithmetic, and they must be finite.
#[inline(always)]
pub(super) fn on_halves<I: Lanewise>(simd: Simd, out: &mut [u16], inputs: [&[u16]; 2]) -> bool {
    match TypeId::of::<I>() {
        id if id == TypeId::of::<Add<u16>>() => simd.on_finite_halves(out, inputs, |x, y| x + y),
        id if id == TypeId::of::<Sub<u16>>() => simd.on_finite_halves(out, inputs, |x, y| x - y),
        id if id == TypeId::of::<Mul<u16>>() => simd.on_finite_halves(out, inputs, |x, y| x * y),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::isa::{INVALID, Mode};

    fn agrees<I: Lanewise>(values: &[u32], others: &[u32]) {
        let mut sure = 0;
        for operands in values.iter().flat_map(|&a| others.iter().map(move |&b| [a, b, 0])) {
            if let Some((bits, false)) = apply::<I>(operands) {
                let (exact, flags) = I::apply(Mode::RUST, operands);
                assert_eq!((bits, 0), (exact, flags & INVALID), "{} {operands:x?}", I::ROWS[0].mnemonic);
                sure += 1;
            }
        }
        assert!(4 * sure > values.len() * others.len(), "{}", I::ROWS[0].mnemonic);
    }

    #[test]
    fn arithmetic_on_halves_agrees_with_the_table_or_defers_to_it() {
        fn check<I: Lanewise>() {
            let finite = Vec::from_iter((1..=u16::MAX).filter(|x| x.is_finite()));
            for y in [0, 1, 0x3ff, 0x3555, 0x6401, 0x7bff, 0x7c00, 0x7e00]
                .into_iter()
                .flat_map(|y| [y, y | 1 << 15])
            {
                let (others, mut out) = (vec![y; finite.len()], vec![0; finite.len()]);
                if on_halves::<I>(Simd::default(), &mut out, [&finite, &others]) {
                    let exact = |&x: &u16| I::apply(Mode::RUST, [x.into(), y.into(), 0]);
                    let found = out.iter().map(|&bits| (u32::from(bits), 0));
                    assert!(
                        finite.iter().map(exact).map(|(bits, flags)| (bits, flags & INVALID)).eq(found),
                        "{y:x}"
                    );
                }
            }
        }
        check::<Add<u16>>();
        check::<Sub<u16>>();
        check::<Mul<u16>>();
    }

    #[test]
    fn each_form_agrees_with_the_table_or_defers_to_it() {
        let edges = [0.0, 1e-45, 1e-38, 0.5, 1.5, 2.5, 7.3, 3145727.5, 4194304.5, 2e9, 3e38, f32::INFINITY];
        let bits = edges.map(f32::to_bits).into_iter().chain([0x7f80_0001, u32::NAN]);
        let all = Vec::from_iter(bits.flat_map(|bits| [bits, bits | 1 << 31]));
        macro_rules! each {
            ($($row:ty),*) => { $(agrees::<$row>(&all, &all);)* };
        }
        each!(Add<u32>, Sub<u32>, Mul<u32>, CmpEq<u32>, CmpNe<u32>, CmpLt<u32>, CmpLe<u32>);
        each!(Min<u32>, Max<u32>, AbsMax<u32>, ToUi32, ToI32);
        agrees::<Widen>(&Vec::from_iter(0..=0xffff), &[0]);
    }
}
