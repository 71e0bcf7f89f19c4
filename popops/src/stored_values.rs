//! The values that each [`StoredType`] holds.

use std::ops::RangeInclusive;

use crate::StoredType;

/// A float type that is narrower than the one that holds it on the chip.
struct SmallFloat {
    fraction_bits: u32,
    /// The exponent of its least normal number.
    least_exponent: i32,
    largest: f64,
    has_infinity: bool,
}

impl StoredType {
    /// Whether the chip has this very type.
    pub fn is_native(self) -> bool {
        self == self.on_chip().into()
    }

    /// The values of an integer or boolean type.
    pub fn integers(self) -> Option<RangeInclusive<i128>> {
        let count = 1i128 << (8 * self.bytes());
        match self.on_chip() {
            _ if self == Self::Bool => Some(0..=1),
            float if float.is_float() => None,
            unsigned if unsigned.is_unsigned() => Some(0..=count - 1),
            _ => Some(-count / 2..=count / 2 - 1),
        }
    }

    fn small_float(self) -> Option<SmallFloat> {
        let (fraction_bits, least_exponent, largest, has_infinity) = match self {
            Self::Bf16 => (7, -126, half::bf16::MAX.to_f64(), true),
            Self::F8E4M3 => (3, -6, 448.0, false),
            Self::F8E4M3Fnuz => (3, -7, 240.0, false),
            Self::F8E5M2 => (2, -14, 57_344.0, true),
            Self::F8E5M2Fnuz => (2, -15, 57_344.0, false),
            Self::F8E8M0 => (0, -127, power_of_two(127), false),
            _ => return None,
        };
        Some(SmallFloat { fraction_bits, least_exponent, largest, has_infinity })
    }

    /// Rounds `value` to bf16 or an 8-bit float, with ties to even, or gives NaN if it is out of range. Every other
    /// type leaves it as it is.
    pub fn nearest(self, value: f64) -> f64 {
        let Some(float) = self.small_float() else { return value };
        let exponent = ((value.abs().to_bits() >> 52) as i32 - 1023).clamp(float.least_exponent, 1023);
        let unit = power_of_two(exponent - float.fraction_bits as i32);
        let rounded = (value / unit).round_ties_even() * unit;
        let is_held = rounded.abs() <= float.largest && (self != Self::F8E8M0 || rounded > 0.0);
        if is_held || (value.is_infinite() && float.has_infinity) { rounded } else { f64::NAN }
    }

    /// What each byte stands for, if this is an 8-bit float.
    pub fn byte_values(self) -> Option<[f32; 256]> {
        let float = self.small_float().filter(|_| self.bytes() == 1)?;
        let value = |byte: usize| {
            let (exponent, fraction) =
                ((byte & 0x7f) >> float.fraction_bits, byte % (1 << float.fraction_bits));
            let units = fraction + (usize::from(exponent > 0) << float.fraction_bits);
            let scale = float.least_exponent + exponent.max(1) as i32 - 1 - float.fraction_bits as i32;
            let size = match (self, byte) {
                (Self::F8E8M0, ..0xff) => return power_of_two(byte as i32 - 127),
                (Self::F8E8M0, _) | (Self::F8E4M3Fnuz | Self::F8E5M2Fnuz, 0x80) => return f64::NAN,
                _ => match units as f64 * power_of_two(scale) {
                    size if size <= float.largest => size,
                    _ if float.has_infinity && fraction == 0 => f64::INFINITY,
                    _ => f64::NAN,
                },
            };
            if byte < 0x80 { size } else { -size }
        };
        Some(std::array::from_fn(|byte| value(byte) as f32))
    }
}

fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

#[cfg(test)]
mod tests {
    use sim::f16;

    use super::*;

    #[test]
    fn e5m2_is_the_top_half_of_an_f16() {
        for (byte, value) in (0..).zip(StoredType::F8E5M2.byte_values().unwrap()) {
            let half = f16::from_bits(byte << 8).to_f32();
            assert!(value.to_bits() == half.to_bits() || (value.is_nan() && half.is_nan()), "{byte}");
        }
    }

    #[test]
    fn eight_bit_floats_round_to_their_own_values() {
        for (dtype, values) in StoredType::ALL.iter().filter_map(|dtype| Some((dtype, dtype.byte_values()?)))
        {
            let positive =
                Vec::from_iter(values.map(f64::from).into_iter().filter(|x| *x > 0.0 && x.is_finite()));
            for pair in positive.windows(2) {
                let tie = (pair[0] + pair[1]) / 2.0;
                assert_eq!([tie.next_down(), tie.next_up()].map(|x| dtype.nearest(x)), pair, "{dtype}");
            }
            assert!(dtype.nearest(2.0 * positive[positive.len() - 1]).is_nan(), "{dtype}");
        }
        assert_eq!(
            [257.0, 259.0, -f64::INFINITY].map(|x| StoredType::Bf16.nearest(x)),
            [256.0, 260.0, -f64::INFINITY]
        );
    }
}
