//! Integers of one or two words, for the scalar loops that PopLibs leaves to its compiler.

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
    #[inline(always)]
    pub(crate) fn load<A: Readable>(w: &mut Worker, bits: Bits<A>, index: impl Index) -> Self {
        let low = if let Bits::Pairs { low, .. } = bits { Some(w.load(low, index)) } else { None };
        Self { high: bits.fetch(w, index), low }
    }

    #[inline(always)]
    pub(crate) fn store(self, w: &mut Worker, bits: Bits<Write>, index: impl Index) {
        match bits {
            Bits::Halves(span) => w.store(span, index, self.high),
            Bits::Words(span) | Bits::Pairs { high: span, .. } => w.store(span, index, self.high),
        }
        if let (Bits::Pairs { low: span, .. }, Some(low)) = (bits, self.low) {
            w.store(span, index, low);
        }
    }

    /// Whether this is below `other`: one instruction, or four for two words. Floats' keys are signed.
    #[inline(always)]
    pub(crate) fn is_below(self, w: &mut Worker, other: Self, dtype: DType) -> Reg<u32> {
        let by_high = match dtype {
            DType::U32 | DType::U64 => w.ult(self.high, other.high),
            _ => w.ilt(self.high, other.high),
        };
        let Some((low, other_low)) = self.low.zip(other.low) else { return by_high };
        let (is_tied, by_low) = (w.ieq(self.high, other.high), w.ult(low, other_low));
        w.select(is_tied, by_low, by_high)
    }

    /// This if `condition` is not zero, else `other`.
    #[inline(always)]
    pub(crate) fn or_else(self, w: &mut Worker, condition: Reg<u32>, other: Self) -> Self {
        let low = self.low.zip(other.low).map(|(low, other)| w.select(condition, low, other));
        Self { high: w.select(condition, self.high, other.high), low }
    }
}
