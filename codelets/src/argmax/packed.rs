//! A half and its index in one word, which as an `f32` is the smaller, or for `last` the larger, the better they are.
//!
//! The high half of the word has the value's magnitude, and a sign that puts the values on the winning side of zero
//! ahead. The low half has the index, inverted if the sign is set, since negative floats run backwards.

use sim::prelude::*;

use super::scan::Goal;

/// The longest row whose indices fit.
pub(super) const LONGEST_ROW: usize = 1 << 16;

/// Added to a magnitude, it keeps the word clear of the subnormals, which the chip takes for zero.
const BIAS: u16 = 0x100;
/// The word of a NaN at index 0, but for its sign. It is beyond an infinity's.
const NAN: u32 = 0x7e00_0000;

/// Up to this many words are quicker in straight-line code than in a repeat.
const MOST_UNROLLED: usize = 12;

pub(super) fn pack(w: &mut Worker, goal: Goal, value: Reg<f16>, index: Reg<u32>) -> Reg<u32> {
    let magnitude = w.abs(value);
    let (magnitude, zero) = w.bundle(|w| w.to_main(magnitude), |w| w.constant(f16::ZERO));
    let (low, high) = if goal.smallest == goal.last { (zero, value) } else { (value, zero) };
    let (magnitude, is_negative) = w.bundle(
        |w| w.iadd(magnitude, BIAS),
        |w| if goal.last { w.less_than(low, high) } else { w.less_equal(low, high) },
    );
    let is_negative = w.to_main(is_negative);
    let index = w.ixor(index, is_negative);
    let (word, sign) = (w.pack_halves(index, magnitude), w.shl(is_negative, 31));
    w.ior(word, sign)
}

pub(super) fn pack_nan(w: &mut Worker, goal: Goal, index: Reg<u32>) -> Reg<u32> {
    w.ixor(index, if goal.last { NAN } else { NAN | 0x8000_ffff })
}

pub(super) fn index_of(w: &mut Worker, word: Reg<f32>) -> Reg<u32> {
    let word = w.to_main(word);
    let is_negative = w.sar(word, 31);
    let index = w.ixor(word, is_negative);
    w.pack_halves(index, 0)
}

/// The best of every `pitch`th word.
pub(super) fn best_of(w: &mut Worker, goal: Goal, words: Span<u32>, pitch: usize) -> Reg<f32> {
    let (words, order) = (words.cast::<f32>().step_by(pitch), Goal { smallest: !goal.last, ..goal });
    let mut best = w.load(words, 0);
    if words.len() == 1 {
        return best;
    } else if words.len() <= MOST_UNROLLED {
        let mut next = w.load(words, 1);
        for at in 2..words.len() {
            (next, best) = w.bundle(|w| w.load(words, at), |w| order.better(w, best, next));
        }
        return order.better(w, best, next);
    }
    w.each(words.chunks(w.target().max_repeat_count), |w, words| {
        best = match pitch {
            1 => w.fold_over(words, best, |op, best, x| order.better(op, best, x)),
            _ => w.fold(words.len(), best, |op, best| {
                let x = op.load(words);
                order.better(op, best, x)
            }),
        };
    });
    best
}
