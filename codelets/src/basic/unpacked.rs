//! Conversions that the chip has no instruction for, done in integer instructions: to and from 64-bit types.

use sim::prelude::*;

use crate::number::Number;

/// Stands for the exponent of an infinity, and its negative for that of zero. No finite number comes near.
const FAR_EXPONENT: u16 = 4096;

/// The bits of a float type's significand, counting the hidden one, and of its exponent.
fn format(dtype: DType) -> (u16, u16) {
    match dtype {
        DType::F16 => (11, 5),
        DType::F32 => (24, 8),
        _ => (53, 11),
    }
}

/// A 64-bit unsigned integer.
#[derive(Clone, Copy)]
struct Wide {
    high: Reg<u32>,
    low: Reg<u32>,
}

impl Wide {
    fn of(w: &mut Worker, number: Number) -> Self {
        match number.low {
            Some(low) => Self { high: number.high, low },
            None => Self { high: w.constant(0), low: number.high },
        }
    }

    /// By 1 to 63 places.
    fn shifted_up(self, w: &mut Worker, places: u16) -> Self {
        if places >= 32 {
            return Self { high: w.shl(self.low, places - 32), low: w.constant(0) };
        }
        let (high, carried) = (w.shl(self.high, places), w.shr(self.low, 32 - places));
        Self { high: w.ior(high, carried), low: w.shl(self.low, places) }
    }

    /// By 0 to 63 places. Also gives a word that is not zero if any set bit fell off.
    fn shifted_down(self, w: &mut Worker, places: Reg<u32>) -> (Self, Reg<u32>) {
        // A shift takes its count modulo 32, so one by 32 less `places` is done in two.
        let last = w.constant(31);
        let (rest, is_far) = (w.iand_not(last, places), w.iand(places, 32));
        let [(high, carried), (low, lost)] = [self.high, self.low].map(|word| {
            let doubled = w.shl(word, 1);
            (w.shr(word, places), w.shl(doubled, rest))
        });
        let (low, all_lost, zero) = (w.ior(low, carried), w.ior(self.low, carried), w.constant(0));
        let shifted = Self { low: w.select(is_far, high, low), high: w.select(is_far, zero, high) };
        (shifted, w.select(is_far, all_lost, lost))
    }
}

/// A number of any type as `significand * 2^(exponent - 63)`, with the significand's top bit set.
pub(super) struct Unpacked {
    /// All ones if it is negative.
    sign: Reg<u32>,
    exponent: Reg<u32>,
    significand: Wide,
    is_nan: Reg<u32>,
}

impl Unpacked {
    pub(super) fn new(w: &mut Worker, number: Number, dtype: DType) -> Self {
        if dtype.is_float() {
            return Self::of_float(w, number, dtype);
        }
        let is_nan = w.constant(0);
        let sign = if dtype.is_unsigned() { is_nan } else { w.sar(number.high, 31) };
        let magnitude = if dtype.is_unsigned() { number } else { number.negated_if(w, sign) };
        Self { sign, exponent: w.constant(63), significand: Wide::of(w, magnitude), is_nan }.normalised(w)
    }

    fn of_float(w: &mut Worker, number: Number, dtype: DType) -> Self {
        let ((_, exponent_bits), bits) = (format(dtype), 8 * dtype.bytes() as u16);
        let whole = Wide::of(w, number);
        let whole = if bits < 64 { whole.shifted_up(w, 64 - bits) } else { whole };
        let (sign, unsigned) = (w.sar(whole.high, 31), w.shl(whole.high, 1));
        let field = w.shr(unsigned, 32 - exponent_bits);
        // The exponent's lowest bit lands where the hidden bit goes.
        let (fraction, top) = (whole.shifted_up(w, exponent_bits), w.constant(1 << 31));
        let (high, normal) = (w.iand_not(fraction.high, top), w.ior(fraction.high, top));
        let (is_special, any_fraction) = (w.ieq(field, (1 << exponent_bits) - 1), w.ior(high, fraction.low));
        let is_nan = w.select(any_fraction, is_special, any_fraction);
        let significand = Wide { high: w.select(field, normal, high), ..fraction };
        let (least_normal, far) = (w.imax(field, 1), w.constant(FAR_EXPONENT.into()));
        let exponent = w.isub(least_normal, (1 << (exponent_bits - 1)) - 1);
        Self { sign, exponent: w.select(is_special, far, exponent), significand, is_nan }.normalised(w)
    }

    fn normalised(self, w: &mut Worker) -> Self {
        let (Wide { high, low }, zero, lower) = (self.significand, w.constant(0), w.isub(self.exponent, 32));
        let exponent = w.select(high, self.exponent, lower);
        let (top, low) = (w.select(high, high, low), w.select(high, low, zero));
        let (places, halved, last) = (w.leading_zeros(top), w.shr(low, 1), w.constant(31));
        let rest = w.iand_not(last, places);
        let (high, carried) = (w.shl(top, places), w.shr(halved, rest));
        let significand = Wide { high: w.ior(high, carried), low: w.shl(low, places) };
        let (exponent, of_zero) = (w.isub(exponent, places), w.isub(zero, FAR_EXPONENT));
        Self { exponent: w.select(top, exponent, of_zero), significand, ..self }
    }

    /// The nearest float, with ties to even.
    pub(super) fn to_float(&self, w: &mut Worker, dtype: DType) -> Number {
        let (precision, exponent_bits) = format(dtype);
        let (special, fraction_bits) = ((1 << exponent_bits) - 1, (precision - 1) % 32);
        let field = w.iadd(self.exponent, special / 2);
        // A subnormal loses more places. Two are kept to round by, and the lower says if any more were set.
        let least_normal = w.imax(field, 1);
        let lost_places = w.isub(least_normal, field);
        let places = w.iadd(lost_places, 62 - precision);
        let places = w.imin(places, 63);
        let (Wide { high, low }, lost) = self.significand.shifted_down(w, places);
        let (sticky, odd) = (w.ior(low, 1), w.shr(low, 2));
        let (low, odd) = (w.select(lost, sticky, low), w.iand(odd, 1));
        let half = w.iadd(odd, 1);
        let rounded = w.iadd(low, half);
        let mut number = Number { high: w.shr(rounded, 2), low: None };
        if dtype == DType::F64 {
            let carry = w.ult(rounded, low);
            let high = w.iadd(high, carry);
            let carried = w.shl(high, 30);
            number = Number::pair(w.shr(high, 2), w.ior(number.high, carried));
        }
        // The hidden bit adds one to the exponent, and so does a carry out of the fraction.
        let field_less_one = w.isub(least_normal, 1);
        let field_bits = w.shl(field_less_one, fraction_bits);
        number.high = w.iadd(number.high, field_bits);

        let (infinity, quiet) = (w.constant(special << fraction_bits), w.shl(self.is_nan, fraction_bits - 1));
        let beyond = Number { high: w.ior(infinity, quiet), low: number.low.map(|_| w.constant(0)) };
        let is_finite = w.ilt(field, special);
        let (number, sign) = (number.or_else(w, is_finite, beyond), w.shr(self.sign, 31));
        let sign = w.shl(sign, fraction_bits + exponent_bits);
        Number { high: w.ior(number.high, sign), ..number }
    }

    /// Truncates, and saturates at the ends of an integer of `bits` that is held as `dtype`. A NaN gives 0.
    pub(super) fn to_integer(&self, w: &mut Worker, dtype: DType, bits: u16) -> Number {
        let magnitude_bits = bits - u16::from(!dtype.is_unsigned());
        let last = w.constant(63);
        let places = w.isub(last, self.exponent);
        let (Wide { high, low }, _) = self.significand.shifted_down(w, places);
        let largest = u64::MAX >> (64 - magnitude_bits);
        let (number, largest) = match dtype.bytes() {
            8 => (
                Number::pair(high, low),
                Number::pair(w.constant((largest >> 32) as u32), w.constant(largest as u32)),
            ),
            _ => (Number { high: low, low: None }, Number { high: w.constant(largest as u32), low: None }),
        };
        let (number, end) = (number.negated_if(w, self.sign), largest.map(|word| w.ixor(word, self.sign)));
        let (fits, is_fraction) = (w.ilt(self.exponent, magnitude_bits), w.ilt(self.exponent, 0));
        let (number, mut is_zero) = (number.or_else(w, fits, end), w.ior(is_fraction, self.is_nan));
        if dtype.is_unsigned() {
            is_zero = w.ior(is_zero, self.sign);
        }
        let zero = w.constant(0);
        number.map(|word| w.select(is_zero, zero, word))
    }
}
