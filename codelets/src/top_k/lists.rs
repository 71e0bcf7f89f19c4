//! What one worker does with lists: it merges its slice of two, and copies the entries that were chosen.

use std::ops::Range;

use sim::prelude::*;
use sim::{Carried, Readable};

use super::Ranking;
use crate::keys::{Bits, elements_each, result_words};
use crate::number::Number;

/// The output fields `keys`, `values` and `indices`, as words.
pub(super) struct List<A = Unclaimed> {
    pub(super) keys: Span<u32, A>,
    pub(super) values: Span<u32, A>,
    pub(super) indices: Span<u32, A>,
}

impl List {
    pub(super) fn fields(ranking: Ranking, len: usize) -> Vec<Field> {
        vec![
            Field::output("keys", DType::U32).len(len * ranking.words()),
            Field::output("values", ranking.dtype).len(len * elements_each(ranking.dtype)),
            Field::output("indices", DType::I32).len(len),
        ]
    }

    pub(super) fn new(tile: &Tile, ranking: Ranking) -> Self {
        let values = result_words(tile, "values", ranking.dtype);
        Self { keys: tile.output("keys"), values, indices: tile.output::<i32>("indices").cast() }
    }

    /// Takes some entries for this worker to write.
    pub(super) fn claim(&self, w: &mut Worker, ranking: Ranking, entries: Range<usize>) -> List<Write> {
        let words = entries.start * ranking.words()..entries.end * ranking.words();
        let (keys, values) = (w.claim(self.keys.slice(words.clone())), w.claim(self.values.slice(words)));
        List { keys, values, indices: w.claim(self.indices.slice(entries)) }
    }
}

/// Writes to `order` where in `keys` the entries `first..` of the merge of two lists are. Equal keys come from
/// the earlier list first. Only the later list may be empty, and both end below 2^15.
pub(super) fn merge(
    w: &mut Worker,
    keys: Bits,
    [earlier, later]: [Range<usize>; 2],
    first: usize,
    order: Span<u32, Write>,
) {
    if later.is_empty() {
        let start = w.constant((earlier.start + first) as u32);
        return fill_with(w, order, start, |op, at| (at, op.iadd(at, 1)));
    }
    let a = start_in_earlier(w, keys, [&earlier, &later], first);
    let sum = w.constant((earlier.start + later.start + first) as u32);
    let (b, end) = (w.isub(sum, a), first + order.len());
    fill_with(w, order, (a, b), |op, (a, b)| {
        // A list that has as many entries as are wanted cannot run out.
        let mut head = |at, list: &Range<usize>| {
            let clamped = (list.len() < end).then(|| op.imin(at, list.end as u16 - 1));
            (Number::next_at(op, keys, clamped.unwrap_or(at)), clamped.map(|clamped| op.ine(clamped, at)))
        };
        let ((a_key, a_is_out), (b_key, b_is_out)) = (head(a, &earlier), head(b, &later));
        let takes_b = b_key.is_below(op, a_key, false);
        let takes_b = a_is_out.map_or(takes_b, |is_out| op.ior(takes_b, is_out));
        let takes_b = b_is_out.map_or(takes_b, |is_out| op.iand_not(takes_b, is_out));
        let (taken, next_a) = (op.select(takes_b, b, a), op.iadd(a, 1));
        (taken, (op.isub(next_a, takes_b), op.iadd(b, takes_b)))
    });
}

/// A hardware repeat, or a loop with a branch if that cannot make so many trips.
pub(super) fn fold<S: Carried>(
    w: &mut Worker,
    trips: usize,
    start: S,
    body: impl Fn(&mut Body, S) -> S + Sync,
) -> S {
    let is_long = trips > w.target().max_repeat_count;
    w.fold(trips, start, |op, state| {
        if is_long {
            op.long();
        }
        body(op, state)
    })
}

/// Fills `out` with what `next` gives.
fn fill_with<S: Carried>(
    w: &mut Worker,
    out: Span<u32, Write>,
    start: S,
    next: impl Fn(&mut Body, S) -> (Reg<u32>, S) + Sync,
) {
    fold(w, out.len(), start, |op, state| {
        let (word, state) = next(op, state);
        op.store(out, word);
        state
    });
}

/// Where the earlier list stands once `merged` entries have been taken from the two: a binary search.
fn start_in_earlier(
    w: &mut Worker,
    keys: Bits,
    [earlier, later]: [&Range<usize>; 2],
    merged: usize,
) -> Reg<u32> {
    let (least, most) = (merged.saturating_sub(later.len()), merged.min(earlier.len()));
    let mut at = w.constant((earlier.start + least) as u32);
    if let Some(top_bit) = (most - least).checked_ilog2() {
        let sum = w.constant((earlier.start + later.start + merged) as u32);
        w.each((0..=top_bit).rev(), |w, bit| {
            let further = w.iadd(at, 1u16 << bit);
            let further = w.imin(further, (earlier.start + most) as u16);
            let (last_taken, first_left) = (w.isub(further, 1), w.isub(sum, further));
            let [taken, left] = [last_taken, first_left].map(|at| Number::load(w, keys, at));
            let is_too_far = left.is_below(w, taken, false);
            at = w.select(is_too_far, at, further);
        });
    }
    at
}

/// Copies the elements of `from` that `order` picks. A half fills its word.
pub(super) fn gather(
    w: &mut Worker,
    from: Bits<impl Readable>,
    order: Span<u32, impl Readable>,
    to: Span<u32, Write>,
) {
    let to = Bits::in_words(to, if matches!(from, Bits::Pairs { .. }) { DType::U64 } else { DType::U32 });
    fold(w, order.len(), (), |op, ()| {
        let at = op.load(order);
        let (element, is_half) = (Number::next_at(op, from, at), matches!(from, Bits::Halves(_)));
        element.map(|bits| if is_half { op.pack_halves(bits, bits) } else { bits }).put(op, to);
    });
}
