//! What each arithmetic instruction computes. Straight-line code and loops both use these definitions.

use half::f16;

macro_rules! ops {
    ($($name:ident)*) => {
        /// An instruction that reads and writes only registers.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Op {
            $($name),*
        }

        impl Op {
            pub(crate) const ALL: &[Self] = &[$(Self::$name),*];
        }
    };
}

ops! {
    Add Sub Mul MulAdd Min Max AbsMax Abs Less LessEqual Equal NotEqual And AndNot Or
    Widen Narrow NarrowPair FloatToUint FloatToInt UintToFloat IntToFloat
    ToMain HalfToMain IAdd ISub IMul Shl Shr Sar IAnd IAndNot IOr IXor
    IEqual INotEqual ILess ULess IMin IMax PopCount LeadingZeros Select PackHalves
}

/// What a register holds, and so which file it is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Half,
    Single,
    Word,
}

impl Op {
    /// Whether it works lane by lane on floats, and so has a vector form.
    #[inline(always)]
    pub(crate) const fn is_lanewise(self) -> bool {
        self as u8 <= Self::Or as u8
    }

    #[inline(always)]
    pub(crate) const fn is_aux(self) -> bool {
        (self as u8) < Self::ToMain as u8
    }

    pub(crate) const fn is_comparison(self) -> bool {
        matches!(self, Self::Less | Self::LessEqual | Self::Equal | Self::NotEqual)
    }

    /// The name in Graphcore's instruction set, without the type prefix of a lanewise one.
    pub(crate) fn mnemonic(self) -> &'static str {
        const NAMES: &str = "add sub mul axpy min max absmax absmax cmplt cmple cmpeq cmpne and andc or \
            f16tof32 f32tof16 f32v2tof16 f32toui32 f32toi32 f32fromui32 f32fromi32 \
            atom atom add sub mul shl shr shrs and andc or xor \
            cmpeq cmpne cmpslt cmpult min max popc clz movz sort4x16lo";
        NAMES.split(' ').nth(self as usize).expect("every instruction is named")
    }
}

/// The bits of a float. Working on bits keeps NaN and signed zeros the same on every host.
pub(crate) trait FloatBits:
    bytemuck::Pod
    + Eq
    + std::ops::BitAnd<Output = Self>
    + std::ops::BitOr<Output = Self>
    + std::ops::Not<Output = Self>
{
    type Key: Copy + Ord;
    const LOWEST_KEY: Self::Key;
    const HIGHEST_KEY: Self::Key;
    const NAN: Self;

    fn truncate(word: u32) -> Self;
    fn extend(self) -> u32;
    fn mask(set: bool) -> Self;
    fn magnitude(self) -> Self;
    fn is_nan(self) -> bool;
    fn is_finite(self) -> bool;
    /// Orders numbers, with -0 below +0.
    fn total_key(self) -> Self::Key;
    fn from_total_key(key: Self::Key) -> Self;
    /// Orders numbers, with the zeros equal.
    fn compare_key(self) -> Self::Key;
    fn to_f32(self) -> f32;
    fn from_f32(value: f32) -> Self;
}

macro_rules! float_bits {
    ($bits:ty, $key:ty, infinity $infinity:expr, nan $nan:expr, $to_f32:expr, $from_f32:expr) => {
        impl FloatBits for $bits {
            type Key = $key;
            const LOWEST_KEY: $key = <$key>::MIN;
            const HIGHEST_KEY: $key = <$key>::MAX;
            const NAN: Self = $nan;

            #[inline(always)]
            fn truncate(word: u32) -> Self {
                word as Self
            }
            #[inline(always)]
            fn extend(self) -> u32 {
                self.into()
            }
            #[inline(always)]
            fn mask(set: bool) -> Self {
                Self::from(set).wrapping_neg()
            }
            #[inline(always)]
            fn magnitude(self) -> Self {
                self & (Self::MAX >> 1)
            }
            #[inline(always)]
            fn is_nan(self) -> bool {
                self.magnitude() as $key > $infinity
            }
            #[inline(always)]
            fn is_finite(self) -> bool {
                (self.magnitude() as $key) < $infinity
            }
            #[inline(always)]
            fn total_key(self) -> $key {
                self.magnitude() as $key ^ (self as $key >> (Self::BITS - 1))
            }
            #[inline(always)]
            fn from_total_key(key: $key) -> Self {
                (key ^ ((key >> (Self::BITS - 1)) & <$key>::MAX)) as Self
            }
            #[inline(always)]
            fn compare_key(self) -> $key {
                self.total_key().wrapping_sub(self as $key >> (Self::BITS - 1))
            }
            #[inline(always)]
            fn to_f32(self) -> f32 {
                $to_f32(self)
            }
            #[inline(always)]
            fn from_f32(value: f32) -> Self {
                $from_f32(value)
            }
        }
    };
}
float_bits!(u16, i16, infinity 0x7c00, nan 0x7e00, widen, |value| f16::from_f32_const(value).to_bits());
float_bits!(u32, i32, infinity 0x7f80_0000, nan 0x7fc0_0000, f32::from_bits, f32::to_bits);

/// Half to single with no branch, so that it vectorises on every instruction set.
#[inline(always)]
fn widen(half: u16) -> f32 {
    const REBIAS: u32 = (127 - 15) << 23;
    const SMALLEST_SUBNORMAL: f32 = 1.0 / (1 << 24) as f32;
    let magnitude = u32::from(half.magnitude());
    let normal = (magnitude << 13) + if half.is_finite() { REBIAS } else { 2 * REBIAS };
    let subnormal = (magnitude as i32 as f32 * SMALLEST_SUBNORMAL).to_bits();
    f32::from_bits(if magnitude < 0x400 { subnormal } else { normal } | u32::from(half & 0x8000) << 16)
}

/// A single's bits `as u32`, in a form that vectorises.
#[inline(always)]
fn truncate(single: u32) -> u32 {
    const ONE: u32 = 1f32.to_bits();
    let whole = (single << 8 | 1 << 31).wrapping_shr((127 + 31u32).wrapping_sub(single >> 23));
    let in_range = u32::mask(single.wrapping_sub(ONE) < 32 << 23);
    let too_large =
        u32::mask(single.wrapping_sub(ONE + (32 << 23)) <= f32::INFINITY.to_bits() - ONE - (32 << 23));
    whole & in_range | too_large
}

/// The bits of a whole number, of at most 2048 for a half. It is exact, so narrowing only moves the exponent.
#[inline(always)]
pub(crate) fn whole(kind: Kind, number: u32) -> u32 {
    let single = (number as i32 as f32).to_bits();
    if kind == Kind::Half { (single >> 13).saturating_sub((127 - 15) << 10) } else { single }
}

/// A lanewise instruction's result, and whether it sets the invalid flag.
#[inline(always)]
pub(crate) fn lanewise<B: FloatBits>(op: Op, a: B, b: B, c: B) -> (B, bool) {
    let unordered = a.is_nan() | b.is_nan();
    let rounded = |value: f32| {
        if value.is_nan() { (B::NAN, !unordered & !c.is_nan()) } else { (B::from_f32(value), false) }
    };
    let compared = |holds: bool| (B::mask(holds & !unordered), unordered);
    let extreme = |a: B, b: B, a_wins: bool| (if b.is_nan() | (a_wins & !a.is_nan()) { a } else { b }, false);
    match op {
        Op::Add => rounded(a.to_f32() + b.to_f32()),
        Op::Sub => rounded(a.to_f32() - b.to_f32()),
        Op::Mul => rounded(a.to_f32() * b.to_f32()),
        Op::MulAdd => rounded(a.to_f32() * b.to_f32() + c.to_f32()),
        Op::Min => extreme(a, b, a.total_key() < b.total_key()),
        Op::Max => extreme(a, b, a.total_key() > b.total_key()),
        Op::AbsMax => {
            extreme(a.magnitude(), b.magnitude(), a.magnitude().total_key() > b.magnitude().total_key())
        }
        Op::Abs => (a.magnitude(), false),
        Op::Less => compared(a.compare_key() < b.compare_key()),
        Op::LessEqual => compared(a.compare_key() <= b.compare_key()),
        Op::Equal => compared(a.compare_key() == b.compare_key()),
        Op::NotEqual => (B::mask(unordered | (a.compare_key() != b.compare_key())), unordered),
        Op::And => (a & b, false),
        Op::AndNot => (a & !b, false),
        Op::Or => (a | b, false),
        _ => unreachable!("{op:?} has no lanes"),
    }
}

/// The result of an instruction that has only a scalar form.
#[inline(always)]
pub(crate) fn scalar(op: Op, a: u32, b: u32, c: u32) -> u32 {
    match op {
        Op::Widen => widen(a as u16).to_bits(),
        Op::Narrow => u16::from_f32(a.to_f32()).into(),
        Op::NarrowPair => u32::from(u16::from_f32(a.to_f32())) | u32::from(u16::from_f32(b.to_f32())) << 16,
        Op::FloatToUint => truncate(a),
        Op::FloatToInt => a.to_f32() as i32 as u32,
        Op::UintToFloat => (a as f32).to_bits(),
        Op::IntToFloat => (a as i32 as f32).to_bits(),
        Op::ToMain => a,
        // A lone half is broadcast to both halves of its register.
        Op::HalfToMain => a << 16 | a,
        Op::IAdd => a.wrapping_add(b),
        Op::ISub => a.wrapping_sub(b),
        Op::IMul => a.wrapping_mul(b),
        Op::Shl => a.wrapping_shl(b),
        Op::Shr => a.wrapping_shr(b),
        Op::Sar => (a as i32).wrapping_shr(b) as u32,
        Op::IAnd => a & b,
        Op::IAndNot => a & !b,
        Op::IOr => a | b,
        Op::IXor => a ^ b,
        Op::IEqual => u32::from(a == b),
        Op::INotEqual => u32::from(a != b),
        Op::ILess => u32::from((a as i32) < b as i32),
        Op::ULess => u32::from(a < b),
        Op::IMin => (a as i32).min(b as i32) as u32,
        Op::IMax => (a as i32).max(b as i32) as u32,
        Op::PopCount => a.count_ones(),
        Op::LeadingZeros => a.leading_zeros(),
        Op::Select => {
            if a != 0 {
                b
            } else {
                c
            }
        }
        Op::PackHalves => a & 0xffff | b << 16,
        _ => unreachable!("{op:?} has lanes"),
    }
}

/// Any instruction on one element of `kind`, and whether it sets the invalid flag.
#[inline(always)]
pub(crate) fn evaluate(op: Op, kind: Kind, [a, b, c]: [u32; 3]) -> (u32, bool) {
    if !op.is_lanewise() {
        (scalar(op, a, b, c), false)
    } else if kind == Kind::Half {
        let (bits, invalid) = lanewise(op, a as u16, b as u16, c as u16);
        (bits.into(), invalid)
    } else {
        lanewise(op, a, b, c)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_half_widens_as_the_half_crate_does() {
        for bits in 0..=u16::MAX {
            let (ours, theirs) = (widen(bits), f16::from_bits(bits).to_f32());
            assert!(ours.to_bits() == theirs.to_bits() || (ours.is_nan() && theirs.is_nan()), "{bits:#x}");
            assert_eq!(u16::from_total_key(bits.total_key()), bits);
        }
    }

    #[test]
    fn compares_flag_nan_and_extremes_drop_it() {
        let run = |op, a: f32, b: f32| lanewise(op, a.to_bits(), b.to_bits(), 0);
        assert_eq!(run(Op::Less, f32::NAN, 1.0), (0, true));
        assert_eq!(run(Op::NotEqual, f32::NAN, f32::NAN), (u32::MAX, true));
        assert_eq!(run(Op::Equal, -0.0, 0.0), (u32::MAX, false));
        assert_eq!(run(Op::Max, f32::NAN, -1.0), ((-1.0f32).to_bits(), false));
        assert_eq!(run(Op::Min, 2.0, f32::NAN), (2.0f32.to_bits(), false));
        assert_eq!(run(Op::Max, -0.0, 0.0).0, 0);
        assert_eq!(run(Op::Min, 0.0, -0.0).0, (-0.0f32).to_bits());
        assert_eq!(Op::PackHalves.mnemonic(), "sort4x16lo");
    }

    #[test]
    fn truncation_is_a_saturating_cast() {
        let edges = [0f32, 1.0, 4_294_967_296.0, f32::INFINITY].map(f32::to_bits);
        let near_edges = edges.into_iter().flat_map(|bits| [bits.wrapping_sub(1), bits, bits + 1]);
        for bits in (0..=u32::MAX).step_by(65_521).chain(near_edges) {
            assert_eq!(super::truncate(bits), f32::from_bits(bits) as u32, "{bits:#x}");
        }
    }
}
