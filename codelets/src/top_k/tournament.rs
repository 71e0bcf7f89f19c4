//! One worker selects the best few of some elements, best first.
//!
//! It cuts them into blocks and notes each block's *head*: the key of its best element. Each selection then searches
//! only the heads and the winning block, which gets a new head.

use sim::prelude::*;

use super::Ranking;
use super::lists::fold;
use crate::keys::Bits;
use crate::number::Number;

/// A way to select from `len` elements or fewer.
#[derive(Clone, Copy)]
pub(super) struct Tournament {
    pub(super) ranking: Ranking,
    pub(super) len: usize,
    /// Elements in a block.
    pub(super) block: usize,
}

impl Tournament {
    /// Words for the heads, for a count of ties in each block, and for one block's keys with as many after them.
    fn sizes(self) -> [usize; 3] {
        let (blocks, words) = (self.len.div_ceil(self.block), self.ranking.words());
        if self.block == 1 {
            [blocks * words, 0, 0]
        } else {
            [blocks * words, blocks, 2 * self.block * words]
        }
    }

    pub(super) fn scratch_words(self) -> usize {
        self.sizes().iter().sum()
    }

    /// Fills `keys` and `positions` with those of the best of `data`, whose first element has position `first`.
    pub(super) fn select(
        self,
        w: &mut Worker,
        data: Bits,
        first: usize,
        scratch: Span<u32, Write>,
        keys: Bits<Write>,
        positions: Span<u32, Write>,
    ) {
        let Self { ranking, block, .. } = Self { block: self.block.min(data.len()), ..self };
        let [head_words, tie_words, window_words] = Self { ranking, len: data.len(), block }.sizes();
        let (head_words, rest) = (scratch.slice(..head_words), scratch.slice(head_words..));
        let (heads, ties) = (ranking.keys_in(head_words), rest.slice(..tie_words));
        let window = ranking.keys_in(rest.slice(tie_words..tie_words + window_words));
        if block == 1 {
            ranking.write_keys(w, data, heads);
        } else {
            self.find_heads(w, data, block, head_words);
            let (zero, worst) = (w.constant(0f32), ranking.worst(w));
            ties.cast().chunks(w.target().max_repeat_count).for_each(|piece| w.fill(piece, zero));
            fold(w, block, (), |op, ()| worst.put(op, window.slice(block..2 * block)));
        }
        let mut last = None;
        w.each(0..positions.len(), |w, entry| {
            let (key, winner) = self.best_of(w, heads);
            key.store(w, keys, entry);
            let (position, head) = match block {
                1 => (winner, ranking.worst(w)),
                _ => self.take_from_block(w, data, window, ties, winner, key),
            };
            head.store(w, heads, winner);
            let position = plus(w, position, first);
            w.store(positions, entry, position);
            last = Some(key);
        });
        if let Some(last) = last.filter(|_| !ranking.dtype.is_float()) {
            let worst = ranking.worst(w);
            let has_worst = last.equals(w, worst);
            if w.branch(has_worst) {
                self.place_worst(w, data, first, keys, positions);
            }
        }
    }

    fn find_heads(self, w: &mut Worker, data: Bits, block: usize, head_words: Span<u32, Write>) {
        let (ranking, heads) = (self.ranking, self.ranking.keys_in(head_words));
        let blocks = || {
            (0..data.len())
                .step_by(block)
                .map(|start| data.slice(start..data.len().min(start + block)))
                .enumerate()
        };
        if ranking.on_floats {
            w.clear_flags();
            match ranking.dtype {
                DType::F16 => extremes::<f16>(w, ranking.smallest, blocks(), head_words),
                _ => extremes::<f32>(w, ranking.smallest, blocks(), head_words),
            }
            let saw_nan = w.invalid_flag();
            if !w.branch(saw_nan) {
                return ranking.write_keys(w, Bits::in_words(head_words, ranking.dtype), heads);
            }
        }
        let maker = ranking.key_maker(w);
        w.each(blocks(), |w, (number, block)| {
            let worst = ranking.worst(w);
            let head = fold_keys(w, block.len(), worst, (), |op, best, ()| {
                (maker.next(op, block).least(op, best), ())
            });
            head.0.store(w, heads, number);
        });
    }

    /// The least key, and the first place that has it.
    fn best_of(self, w: &mut Worker, keys: Bits<Write>) -> (Number, Reg<u32>) {
        let (worst, none) = (self.ranking.worst(w), w.constant(0));
        fold_keys(w, keys.len(), worst, none, |op, best, at| {
            let (key, here) = (Number::next(op, keys), op.index());
            let is_better = key.is_below(op, best, false);
            let least =
                if key.low.is_some() { key.or_else(op, is_better, best) } else { key.least(op, best) };
            (least, op.select(is_better, here, at))
        })
    }

    /// The position of the next element of block `number` that has `key`, and the block's head after that. `ties`
    /// counts how many with its head's key each block has given.
    fn take_from_block(
        self,
        w: &mut Worker,
        data: Bits,
        window: Bits<Write>,
        ties: Span<u32, Write>,
        number: Reg<u32>,
        key: Number,
    ) -> (Reg<u32>, Number) {
        let block = window.len() / 2;
        let start = w.imul(number, block as u16);
        // A short last block is read with the elements before it, and searched with the worst keys after it.
        let latest = w.constant((data.len() - block) as u32);
        let from = w.imin(start, latest);
        let (elements, extra) = (data.slice_at(w, from, block), w.isub(start, from));
        self.ranking.write_keys(w, elements, window.slice(0..block));
        let keys = window.slice_at(w, extra, block);

        let (given, end) = (w.load(ties, number), w.iadd(start, block as u16));
        let (left, position) = fold(w, block, (given, end), |op, (left, position)| {
            let is_tied = Number::next(op, keys).equals(op, key);
            let left = op.isub(left, is_tied);
            let is_past = op.sar(left, 31);
            (left, op.iadd(position, is_past))
        });
        let worst = self.ranking.worst(w);
        let (next, ()) = fold_keys(w, block, worst, (), |op, next, ()| {
            let other = Number::next(op, keys);
            let is_left = key.is_below(op, other, false);
            // Keys of two words leave no registers for the worst.
            let otherwise = if key.low.is_some() { next } else { worst };
            (other.or_else(op, is_left, otherwise).least(op, next), ())
        });
        let (unseen, one_more, none) = (w.iadd(left, 1), w.iadd(given, 1), w.constant(0));
        let given = w.select(unseen, one_more, none);
        w.store(ties, number, given);
        (position, key.or_else(w, unseen, next))
    }

    /// An empty block's head is the worst key, which an integer can have too. So the entries that have it are
    /// given their positions again: those of the first elements with that key.
    fn place_worst(
        self,
        w: &mut Worker,
        data: Bits,
        first: usize,
        keys: Bits<Write>,
        positions: Span<u32, Write>,
    ) {
        let (maker, worst, len) =
            (self.ranking.key_maker(w), self.ranking.worst(w), w.constant(keys.len() as u32));
        let mut entry = len;
        w.each(0..keys.len(), |w, at| {
            let is_worst = Number::load(w, keys, at).equals(w, worst);
            entry = w.isub(entry, is_worst);
        });
        let mut position = w.constant(first as u32);
        for at in 0..data.len() {
            // An element that is not the worst is overwritten by the next.
            w.store(positions, entry, position);
            let element = Number::load(w, data, at);
            let is_worst = maker.of(w, element).equals(w, worst);
            (entry, position) = (w.iadd(entry, is_worst), w.iadd(position, 1));
            let has_room = w.ine(entry, len);
            if !w.branch(has_room) {
                break;
            }
        }
    }
}

/// Stores each block's largest or smallest float in a word, and sets the invalid flag if there is a NaN.
fn extremes<T: Float>(
    w: &mut Worker,
    smallest: bool,
    blocks: impl Iterator<Item = (usize, Bits)>,
    words: Span<u32, Write>,
) {
    let worst = w.constant(T::from_f32(if smallest { f32::INFINITY } else { f32::NEG_INFINITY }));
    w.each(blocks, |w, (number, block)| {
        let is_long = block.len() > w.target().max_repeat_count;
        let best = w.fold_over(block.floats::<T>(), worst, |op, best, x| {
            if is_long {
                op.long();
            }
            op.flag_nan(x);
            if smallest { op.min(best, x) } else { op.max(best, x) }
        });
        let bits = w.to_main(best);
        w.store(words, number, bits);
    });
}

/// A repeat that carries a key of either size, and `more`.
fn fold_keys<S: sim::Carried>(
    w: &mut Worker,
    trips: usize,
    key: Number,
    more: S,
    body: impl Fn(&mut Body, Number, S) -> (Number, S) + Sync,
) -> (Number, S) {
    let Some(low) = key.low else {
        let (high, more) = fold(w, trips, (key.high, more), |op, (high, more)| {
            let (key, more) = body(op, Number { high, low: None }, more);
            (key.high, more)
        });
        return (Number { high, low: None }, more);
    };
    let (high, low, more) = fold(w, trips, (key.high, low, more), |op, (high, low, more)| {
        let (key, more) = body(op, Number::pair(high, low), more);
        (key.high, key.low.expect("it keeps its size"), more)
    });
    (Number::pair(high, low), more)
}

fn plus(w: &mut Worker, register: Reg<u32>, amount: usize) -> Reg<u32> {
    if amount == 0 {
        return register;
    }
    let amount = w.constant(amount as u32);
    w.iadd(register, amount)
}
