//! Floats as bits, which keeps NaN and signed zeros the same on every host.
//!
//! Nothing here branches, so that loops over it vectorise.

use super::{Flags, INVALID, Mode, OVERFLOW};

/// `u16` for a half, and `u32` for a single.
#[allow(missing_docs)]
pub trait FloatBits:
    bytemuck::Pod
    + Ord
    + std::ops::BitAnd<Output = Self>
    + std::ops::BitOr<Output = Self>
    + std::ops::Not<Output = Self>
{
    /// The signed integer of the same size.
    type Signed: bytemuck::Pod + Ord + Into<i32>;
    const INFINITY: Self;
    /// The one NaN that instructions give. The manual does not print the single's.
    const NAN: Self;

    fn truncate(word: u32) -> Self;
    fn extend(self) -> u32;
    fn mask(set: bool) -> Self;
    fn signed(self) -> Self::Signed;
    fn magnitude(self) -> Self;
    fn is_signalling(self) -> bool;
    /// Orders numbers, with -0 below +0.
    fn total_key(self) -> Self::Signed;
    /// Orders numbers, with the zeros equal.
    fn compare_key(self) -> Self::Signed;
    /// Its value, exactly.
    fn to_f32(self) -> f32;
    /// What an instruction takes it for.
    fn flushed(self, mode: Mode) -> Self;
    /// The result of arithmetic that gave `value`, which is not NaN.
    fn rounded(value: f32, mode: Mode) -> (Self, Flags);

    #[inline(always)]
    fn is_nan(self) -> bool {
        self.magnitude().signed() > Self::INFINITY.signed()
    }

    #[inline(always)]
    fn is_finite(self) -> bool {
        self.magnitude().signed() < Self::INFINITY.signed()
    }

    /// Whether arithmetic refuses it. That of halves takes an infinity for a signalling NaN.
    #[inline(always)]
    fn is_invalid_operand(self) -> bool {
        self.is_signalling() | (size_of::<Self>() == 2) & (self.magnitude() == Self::INFINITY)
    }
}

macro_rules! common {
    ($signed:ty, infinity $infinity:expr, quiet $quiet:expr, nan $nan:expr) => {
        type Signed = $signed;
        const INFINITY: Self = $infinity;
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
        fn signed(self) -> $signed {
            self as $signed
        }
        #[inline(always)]
        fn magnitude(self) -> Self {
            self & (Self::MAX >> 1)
        }
        #[inline(always)]
        fn is_signalling(self) -> bool {
            (self.magnitude() ^ $quiet).signed() > ($infinity | $quiet) as $signed
        }
        #[inline(always)]
        fn total_key(self) -> $signed {
            self.magnitude().signed() ^ (self.signed() >> (Self::BITS - 1))
        }
        #[inline(always)]
        fn compare_key(self) -> $signed {
            self.total_key().wrapping_sub(self.signed() >> (Self::BITS - 1))
        }
    };
}

/// From a half's exponent to a single's.
const REBIAS: u32 = (127 - 15) << 23;

impl FloatBits for u16 {
    common!(i16, infinity 0x7c00, quiet 0x200, nan 0x7ece);

    #[inline(always)]
    fn to_f32(self) -> f32 {
        const SMALLEST_SUBNORMAL: f32 = 1.0 / (1 << 24) as f32;
        let magnitude = u32::from(self.magnitude());
        let normal = (magnitude << 13) + if self.is_finite() { REBIAS } else { 2 * REBIAS };
        let subnormal = (magnitude as i32 as f32 * SMALLEST_SUBNORMAL).to_bits();
        f32::from_bits(if magnitude < 0x400 { subnormal } else { normal } | u32::from(self & 0x8000) << 16)
    }

    #[inline(always)]
    fn flushed(self, _: Mode) -> Self {
        self
    }

    #[inline(always)]
    fn rounded(value: f32, mode: Mode) -> (Self, Flags) {
        let (magnitude, sign) = (value.to_bits().magnitude(), value.to_bits() >> 16 & 0x8000);
        // Adding a half leaves a subnormal's bits at the bottom, rounded.
        let subnormal = (value.abs() + 0.5).to_bits().wrapping_sub(0.5f32.to_bits());
        let normal = (magnitude + 0xfff + (magnitude >> 13 & 1)).wrapping_sub(REBIAS) >> 13;
        let finite = if magnitude < REBIAS + (1 << 23) { subnormal } else { normal };
        match (finite >= 0x7c00, mode.nan_on_overflow) {
            (true, true) => (Self::NAN, OVERFLOW | INVALID),
            (overflows, _) => ((finite.min(0x7bff) | sign) as Self, OVERFLOW * Flags::from(overflows)),
        }
    }
}

impl FloatBits for u32 {
    common!(i32, infinity 0x7f80_0000, quiet 0x40_0000, nan 0x7fc0_0000);

    #[inline(always)]
    fn to_f32(self) -> f32 {
        f32::from_bits(self)
    }

    #[inline(always)]
    fn flushed(self, mode: Mode) -> Self {
        if mode.flushes && self & Self::INFINITY == 0 { self & 1 << 31 } else { self }
    }

    #[inline(always)]
    fn rounded(value: f32, mode: Mode) -> (Self, Flags) {
        (value.to_bits().flushed(mode), OVERFLOW * Flags::from(value.is_infinite()))
    }
}

#[cfg(test)]
mod tests {
    use half::f16;

    use super::*;

    #[test]
    fn halves_widen_and_round_as_the_half_crate_does() {
        for bits in 0..=u16::MAX {
            let (ours, theirs) = (bits.to_f32(), f16::from_bits(bits).to_f32());
            assert!(ours.to_bits() == theirs.to_bits() || (ours.is_nan() && theirs.is_nan()), "{bits:#x}");
            assert_eq!(bits.is_signalling(), theirs.is_nan() && bits & 0x200 == 0);
            if bits.magnitude() < 0x7bff {
                let tie = (ours + (bits + 1).to_f32()) / 2.0;
                for value in [ours, tie.next_down(), tie, tie.next_up()] {
                    assert_eq!(
                        u16::rounded(value, Mode::RUST),
                        (f16::from_f32(value).to_bits(), 0),
                        "{value}"
                    );
                }
            }
        }
        assert_eq!(u16::rounded(-65520.0, Mode::RUST), (0xfbff, OVERFLOW));
    }
}
