//! One worker's selection in a whole row of 32-bit or 64-bit elements, a digit at a time.

use sim::prelude::*;

use super::census::below;
use super::counting::{Column, Order, Test};
use super::find::find;
use super::radix::{BITS_BEFORE_KEEPING, Digit, Table, UNKNOWN_RANK, finish};
use crate::keys::Bits;

/// Bits in the first digit, which is the quickest to load.
const TOP_BITS: u32 = 8;
/// Bits in a digit of so few elements that clearing and searching a larger table would take longer than counting.
const SHORT_BITS: u32 = 4;
/// From this many elements, half as many passes repay the larger tables.
const MOST_FOR_SHORT_DIGITS: u32 = 32;

/// The words for a table and then a list of elements. They come to whole tables, so that each worker's is aligned.
pub(super) fn scratch_words(order: Order, len: usize) -> usize {
    ((1 << TOP_BITS) + len * order.key_words()).next_multiple_of(1 << TOP_BITS)
}

/// Counts the whole row by its first two digits, and by the others only the elements that match those two. Hands
/// `found` the number of each rank, and the index of its element.
pub(super) fn select(
    w: &mut Worker,
    row: Column,
    ranks: &[Reg<u32>],
    counts: DType,
    scratch: Span<u32, Write>,
    found: impl Fn(&mut Worker, usize, Reg<u32>),
) {
    let (order, len) = (row.order, row.data.len());
    let list = Bits::in_words(scratch.slice(1 << TOP_BITS..).slice(..len * order.key_words()), order.dtype);
    let cleared = |w: &mut Worker, digit: Digit| {
        let table = Table { bins: scratch.slice(..digit.bins()), in_floats: counts == DType::F32 };
        table.clear(w);
        table
    };
    let first = Digit { word: 0, shift: 32 - TOP_BITS, bits: TOP_BITS };
    let table = cleared(w, first);
    first.tally(w, (order, &[]), (row.data, len), table);
    let firsts = ranks.iter().map(|&rank| first.settle(w, (order, &[]), (table.read_only(), false), rank));
    let firsts = Vec::from_iter(firsts);

    let bits = if len >= 1 << TOP_BITS { BITS_BEFORE_KEEPING - TOP_BITS } else { SHORT_BITS };
    let second = Digit { word: 0, shift: first.shift - bits, bits };
    let later = |most_bits: u32| {
        let of_word = move |word, top: u32| {
            let shifts = (0..top).step_by(most_bits as usize).rev();
            shifts.map(move |shift| Digit { word, shift, bits: most_bits.min(top - shift) })
        };
        of_word(0, second.shift).chain(of_word(1, 32 * (order.key_words() as u32 - 1)))
    };
    w.each(firsts.into_iter().zip(ranks).enumerate(), |w, (number, ([key, mut skip], &rank))| {
        let (mut keys, table) = (vec![key; order.key_words()], cleared(w, second));
        second.tally(w, (order, &keys), (row.data, len), table);
        [keys[0], skip] = second.settle(w, (order, &keys), (table.read_only(), false), skip);
        let (next, none) = (later(SHORT_BITS).next().expect("there are more bits"), w.constant(0));
        let kept = next.keeper(w, (order, &keys))(w, row.data, list, none);
        let finish_in = |w: &mut Worker, bits, (mut keys, mut skip): ([Reg<u32>; 2], Reg<u32>)| {
            w.each(later(bits), |w, digit| {
                let table = cleared(w, digit);
                digit.tally(w, (order, &keys), (list, kept), table);
                [keys[digit.word], skip] = digit.settle(w, (order, &keys), (table.read_only(), false), skip);
            });
            (keys, skip)
        };
        // Many are left if the row is tied, or lies in a narrow range.
        let (are_few, state) = (w.ult(kept, MOST_FOR_SHORT_DIGITS), ([keys[0]; 2], skip));
        let (both, mut skip) = w.either(
            are_few,
            state,
            |w, state| finish_in(w, SHORT_BITS, state),
            |w, state| finish_in(w, TOP_BITS, state),
        );
        keys.copy_from_slice(&both[..order.key_words()]);
        if order.dtype.is_float() {
            [keys[0], skip] = finish(w, order, [keys[0], skip]);
            let is_unknown = w.ieq(skip, UNKNOWN_RANK);
            skip = w.when(is_unknown, skip, |w, _| {
                let below = below(w, row, &keys);
                w.isub(rank, below)
            });
        }
        let (column, key) = row.against(w, &keys);
        let index = find(w, column, Test::Equal(key), skip);
        found(w, number, index);
    });
}
