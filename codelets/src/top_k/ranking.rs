//! The order of a top-k, as keys: signed integers of which the least is the best.

use sim::HostTensor;
use sim::prelude::*;

use super::lists::fold;
use crate::entry::Request;
use crate::keys::{Bits, words_each};
use crate::model;
use crate::number::{FloatKeys, Number, sign_and_infinity};

/// Which elements are best. NaN is larger than every number, and -0 equals +0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ranking {
    /// The elements' type.
    pub dtype: DType,
    /// Whether the smallest are best.
    pub smallest: bool,
    /// Whether float instructions may compare elements that are not NaN.
    pub on_floats: bool,
}

impl Ranking {
    /// The type of a key.
    pub fn key_type(self) -> DType {
        if self.words() == 1 { DType::I32 } else { DType::I64 }
    }

    /// Words in a key, and in a value of a list.
    pub fn words(self) -> usize {
        words_each(self.dtype)
    }

    pub(super) fn keys_in<A>(self, words: Span<u32, A>) -> Bits<A> {
        Bits::in_words(words, self.key_type())
    }

    /// The greatest key. No float has it.
    pub(super) fn worst(self, w: &mut Worker) -> Number {
        Number { high: w.constant(i32::MAX as u32), low: (self.words() > 1).then(|| w.constant(u32::MAX)) }
    }

    /// Loads the constants that making keys takes.
    pub(super) fn key_maker(self, w: &mut Worker) -> KeyMaker {
        let floats = FloatKeys::new(w, self.dtype);
        let floats = floats.map(|keys| (keys, w.constant(sign_and_infinity(self.dtype).1 + 1)));
        let ones = (!self.smallest).then(|| w.constant(u32::MAX));
        let sign_flip = if self.smallest { 1 << 31 } else { u32::MAX >> 1 };
        let high_flip = if self.dtype.is_unsigned() { Some(w.constant(sign_flip)) } else { ones };
        KeyMaker { floats, high_flip, low_flip: ones }
    }

    /// Writes the key of each element of `data`.
    pub(super) fn write_keys(self, w: &mut Worker, data: Bits<impl sim::Readable>, keys: Bits<Write>) {
        let maker = self.key_maker(w);
        fold(w, data.len(), (), |op, ()| maker.next(op, data).put(op, keys));
    }

    /// The plain host model: the positions in `row`, best first.
    pub(super) fn sorted(self, data: &HostTensor, row: std::ops::Range<usize>) -> Vec<usize> {
        let is_nan = |at| model::compare(data, at, at).is_none();
        let mut positions = Vec::from_iter(row);
        positions.sort_by(|&a, &b| {
            let ascending = model::compare(data, a, b).unwrap_or(is_nan(a).cmp(&is_nan(b)));
            if self.smallest { ascending } else { ascending.reverse() }
        });
        positions
    }
}

impl Request {
    pub(super) fn ranking(&self) -> Ranking {
        let on_floats = self.dtype.has_float_instructions() && !self.uint;
        Ranking { dtype: self.dtype, smallest: self.absolute, on_floats }
    }
}

/// Turns elements into keys.
#[derive(Clone, Copy)]
pub(super) struct KeyMaker {
    /// With the word that stands for every NaN.
    floats: Option<(FloatKeys, Reg<u32>)>,
    high_flip: Option<Reg<u32>>,
    low_flip: Option<Reg<u32>>,
}

impl KeyMaker {
    pub(super) fn of(self, op: &mut impl ScalarOps, element: Number) -> Number {
        let ascending = self.floats.map_or(element, |(keys, nan)| {
            let (is_nan, key) = (keys.is_nan(op, element), keys.of(op, element));
            key.map(|word| op.select(is_nan, nan, word))
        });
        let mut flipped = |word, flip: Option<_>| flip.map_or(word, |flip| op.ixor(word, flip));
        Number {
            high: flipped(ascending.high, self.high_flip),
            low: ascending.low.map(|low| flipped(low, self.low_flip)),
        }
    }

    /// The key of this trip's element.
    pub(super) fn next(self, op: &mut Body, data: Bits<impl sim::Readable>) -> Number {
        let element = Number::next(op, data);
        self.of(op, element)
    }
}
