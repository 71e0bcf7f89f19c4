//! Elements of any type as one or two words in the main file, and the integer instructions that order them.

use sim::prelude::*;
use sim::{Index, Readable};

use crate::keys::Bits;

/// An element, or its key, in main registers.
#[derive(Clone, Copy)]
pub(crate) struct Number {
    pub(crate) high: Reg<u32>,
    /// Only 64-bit types have one.
    pub(crate) low: Option<Reg<u32>>,
}

impl Number {
    pub(crate) fn pair(high: Reg<u32>, low: Reg<u32>) -> Self {
        Self { high, low: Some(low) }
    }

    pub(crate) fn load<A: Readable>(w: &mut Worker, bits: Bits<A>, index: impl Index) -> Self {
        let low = if let Bits::Pairs { low, .. } = bits { Some(w.load(low, index)) } else { None };
        Self { high: bits.fetch(w, index), low }
    }

    /// Loads this trip's element.
    pub(crate) fn next<A: Readable>(op: &mut Body, bits: Bits<A>) -> Self {
        let low = if let Bits::Pairs { low, .. } = bits { Some(op.load(low)) } else { None };
        Self { high: bits.load(op), low }
    }

    /// Loads the element that `index` picks, in a repeat.
    pub(crate) fn next_at<A: Readable>(op: &mut Body, bits: Bits<A>, index: Reg<u32>) -> Self {
        match bits {
            Bits::Halves(span) => Self { high: op.load_at(span, index), low: None },
            Bits::Words(span) => Self { high: op.load_at(span, index), low: None },
            Bits::Pairs { low, high } => Self::pair(op.load_at(high, index), op.load_at(low, index)),
        }
    }

    pub(crate) fn store(self, w: &mut Worker, bits: Bits<Write>, index: impl Index) {
        match bits {
            Bits::Halves(span) => w.store(span, index, self.high),
            Bits::Words(span) | Bits::Pairs { high: span, .. } => w.store(span, index, self.high),
        }
        if let (Bits::Pairs { low: span, .. }, Some(low)) = (bits, self.low) {
            w.store(span, index, low);
        }
    }

    /// Stores this trip's element.
    pub(crate) fn put(self, op: &mut Body, bits: Bits<Write>) {
        if let (Bits::Pairs { low: span, .. }, Some(low)) = (bits, self.low) {
            op.store(span, low);
        }
        match bits {
            Bits::Halves(span) => op.store(span, self.high),
            Bits::Words(span) | Bits::Pairs { high: span, .. } => op.store(span, self.high),
        }
    }

    /// Whether this is below `other`: one instruction, or four for two words. Floats' keys are signed.
    pub(crate) fn is_below(self, op: &mut impl ScalarOps, other: Self, is_unsigned: bool) -> Reg<u32> {
        let by_high = if is_unsigned { op.ult(self.high, other.high) } else { op.ilt(self.high, other.high) };
        let Some((low, other_low)) = self.low.zip(other.low) else { return by_high };
        let (is_tied, by_low) = (op.ieq(self.high, other.high), op.ult(low, other_low));
        op.select(is_tied, by_low, by_high)
    }

    /// The lesser of two signed numbers: one instruction, or six for two words.
    pub(crate) fn least(self, op: &mut impl ScalarOps, other: Self) -> Self {
        if self.low.is_none() {
            return Self { high: op.imin(other.high, self.high), low: None };
        }
        let is_below = self.is_below(op, other, false);
        self.or_else(op, is_below, other)
    }

    /// Whether it equals `other`: one instruction, or three for two words.
    pub(crate) fn equals(self, op: &mut impl ScalarOps, other: Self) -> Reg<u32> {
        let by_high = op.ieq(self.high, other.high);
        let Some((low, other_low)) = self.low.zip(other.low) else { return by_high };
        let by_low = op.ieq(low, other_low);
        op.iand(by_high, by_low)
    }

    /// This if `condition` is not zero, else `other`.
    pub(crate) fn or_else(self, op: &mut impl ScalarOps, condition: Reg<u32>, other: Self) -> Self {
        let low = self.low.zip(other.low).map(|(low, other)| op.select(condition, low, other));
        Self { high: op.select(condition, self.high, other.high), low }
    }

    /// Each word through `change`.
    pub(crate) fn map(self, mut change: impl FnMut(Reg<u32>) -> Reg<u32>) -> Self {
        Self { high: change(self.high), low: self.low.map(change) }
    }

    /// Its negative if `sign` is all ones, and itself if that is zero.
    pub(crate) fn negated_if(self, op: &mut impl ScalarOps, sign: Reg<u32>) -> Self {
        let Self { high, low } = self.map(|word| op.ixor(word, sign));
        let Some(flipped) = low else { return Self { high: op.isub(high, sign), low } };
        let low = op.isub(flipped, sign);
        let carry = op.ult(low, flipped);
        Self::pair(op.iadd(high, carry), low)
    }

    /// The magnitude of a signed integer, which is right if it is read as unsigned.
    pub(crate) fn magnitude(self, op: &mut impl ScalarOps) -> Self {
        let sign = op.sar(self.high, 31);
        self.negated_if(op, sign)
    }
}

/// The sign bit and the infinity of a float type, as they lie in its high word.
pub(crate) fn sign_and_infinity(dtype: DType) -> (u32, u32) {
    match dtype {
        DType::F16 => (0x8000, f16::INFINITY.to_bits().into()),
        DType::F64 => (1 << 31, (f64::INFINITY.to_bits() >> 32) as u32),
        _ => (1 << 31, f32::INFINITY.to_bits()),
    }
}

/// Turns floats into keys: signed integers that are in the floats' order. Both zeros give 0, and a NaN's key
/// lies beyond that of the infinity of its sign.
#[derive(Clone, Copy)]
pub(crate) struct FloatKeys {
    sign: Reg<u32>,
    /// The high word of infinity, which is also that of its key.
    pub(crate) infinity: Reg<u32>,
}

impl FloatKeys {
    /// Loads two constants. An integer type needs none, and has no keys.
    pub(crate) fn new(w: &mut Worker, dtype: DType) -> Option<Self> {
        let (sign, infinity) = sign_and_infinity(dtype);
        dtype.is_float().then(|| Self { sign: w.constant(sign), infinity: w.constant(infinity) })
    }

    /// Takes three instructions, or seven for two words.
    pub(crate) fn of(self, op: &mut impl ScalarOps, float: Number) -> Number {
        if float.low.is_some() {
            let sign = op.sar(float.high, 31);
            return self.magnitude(op, float).negated_if(op, sign);
        }
        let (is_negative, negated) = (op.iand(float.high, self.sign), op.isub(self.sign, float.high));
        Number { high: op.select(is_negative, negated, float.high), low: None }
    }

    /// The key of the magnitude, under which every NaN is above infinity.
    pub(crate) fn magnitude(self, op: &mut impl ScalarOps, float: Number) -> Number {
        Number { high: op.iand_not(float.high, self.sign), ..float }
    }

    /// Takes two instructions, or four for two words.
    pub(crate) fn is_nan(self, op: &mut impl ScalarOps, float: Number) -> Reg<u32> {
        let mut magnitude = self.magnitude(op, float).high;
        if let Some(low) = float.low {
            let more = op.ior(magnitude, 1);
            magnitude = op.select(low, more, magnitude);
        }
        op.ult(self.infinity, magnitude)
    }
}
