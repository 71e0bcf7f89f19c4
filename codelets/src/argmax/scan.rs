//! Ways for one worker to find where the extreme of some elements is.

use std::cmp::Ordering;
use std::ops::Range;

use sim::HostTensor;
use sim::prelude::*;

use crate::keys::{Bits, Keys, LOWEST_KEY};
use crate::model;

/// Halves count exactly to here, so no longer block can be searched with a vector of positions.
const LONGEST_BLOCK: usize = 2048;

/// Up to this many elements are quicker compared one at a time than in two vector loops.
pub(super) const SHORTEST_IN_VECTORS: usize = 12;

/// A comparison of the length, and a branch.
const CHOICE_SLOTS: usize = 2;

/// Blocks of keys are at least this long.
const SHORTEST_KEY_BLOCK: usize = 96;

/// How elements are compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scan {
    /// One at a time, as integer keys.
    Keys,
    /// One at a time, as floats.
    Floats,
    /// A vector at a time: find the block of this many elements that holds the extreme, then search it.
    Vectors(usize),
}

/// What to look for. A NaN beats every number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Goal {
    /// The elements' type.
    pub dtype: DType,
    /// The smallest rather than the largest.
    pub smallest: bool,
    /// The last of equal extremes rather than the first.
    pub last: bool,
}

impl Goal {
    /// The position of the extreme in `data`, which is not empty.
    pub(crate) fn find(self, w: &mut Worker, scan: Scan, data: Bits) -> Reg<u32> {
        // One piece of code serves every length, so it tests for a lone element.
        w.add_slots("choose the loop by the length", CHOICE_SLOTS);
        match (scan, self.dtype) {
            _ if data.len() == 1 => w.constant(0),
            (Scan::Floats, DType::F16) => self.among_floats::<f16>(w, data),
            (Scan::Floats, DType::F32) => self.among_floats::<f32>(w, data),
            (Scan::Vectors(block), DType::F16) => self.among_vectors::<f16>(w, data, block),
            (Scan::Vectors(block), DType::F32) => self.among_vectors::<f32>(w, data, block),
            _ => self.among_keys(w, data),
        }
    }

    /// Where a plain host loop finds the winner among some of `data`.
    pub(super) fn on_host(self, data: &HostTensor, among: Range<usize>) -> usize {
        let is_nan = |at| model::compare(data, at, at).is_none();
        let beats = |a, b| match model::compare(data, a, b) {
            Some(order) => order == if self.smallest { Ordering::Less } else { Ordering::Greater },
            None => !is_nan(b),
        };
        let replaces = |best, at| if self.last { !beats(best, at) } else { beats(at, best) };
        among.reduce(|best, at| if replaces(best, at) { at } else { best }).expect("not empty")
    }

    fn worst<T: Float>(self, w: &mut Worker) -> Reg<T> {
        w.constant(T::from_f32(if self.smallest { f32::INFINITY } else { f32::NEG_INFINITY }))
    }

    pub(super) fn better<T: Float>(self, op: &mut impl FloatOps, a: Reg<T>, b: Reg<T>) -> Reg<T> {
        if self.smallest { op.min(a, b) } else { op.max(a, b) }
    }

    /// Keeps `here` in place of `at` if `x` wins over `best`.
    pub(super) fn step<T: Float>(
        self,
        op: &mut impl ScalarOps,
        (best, at): (Reg<T>, Reg<u32>),
        x: Reg<T>,
        here: Reg<u32>,
    ) -> (Reg<T>, Reg<u32>) {
        let wins = self.float_wins(op, best, x);
        (self.better(op, best, x), op.select(wins, here, at))
    }

    /// All ones if `x` wins over `best`.
    pub(super) fn float_wins<T: Float>(self, op: &mut impl ScalarOps, best: Reg<T>, x: Reg<T>) -> Reg<u32> {
        let (low, high) = if self.smallest { (x, best) } else { (best, x) };
        let wins = if self.last { op.less_equal(low, high) } else { op.less_than(low, high) };
        op.to_main(wins)
    }

    fn among_floats<T: Float>(self, w: &mut Worker, data: Bits) -> Reg<u32> {
        let start = (self.worst::<T>(w), w.constant(0));
        let (_, at) = fold_positions(w, data, start, |op, state, piece| {
            let (x, here) = (op.load(piece.floats::<T>()), op.index());
            self.step(op, state, x, here)
        });
        self.unless_nan::<T>(w, data, at)
    }

    fn among_vectors<T: Float>(self, w: &mut Worker, data: Bits, block: usize) -> Reg<u32> {
        w.add_slots(
            "choose the loop by the length",
            CHOICE_SLOTS * (1 + usize::from(data.len() > SHORTEST_IN_VECTORS)),
        );
        if data.len() <= SHORTEST_IN_VECTORS {
            return self.among_floats::<T>(w, data);
        }
        let (span, worst) = (data.floats::<T>(), self.worst::<T>(w));
        let block = block.min(LONGEST_BLOCK).min(w.target().max_repeat_count * w.target().lanes(self.dtype));
        if span.len() <= block {
            let best = w.fold_over(span, worst, |op, best, x| self.better(op, best, x));
            let at = self.locate(w, span, best);
            return self.unless_nan::<T>(w, data, at);
        }
        let mut state = (worst, w.constant(0));
        w.each(span.chunks(block).zip((0..).step_by(block)), |w, (piece, start)| {
            let extreme = w.fold_over(piece, worst, |op, best, x| {
                op.flag_nan(x);
                self.better(op, best, x)
            });
            // A short last block is searched with the end of the one before, which cannot hold the answer.
            let here = w.constant(start as u32);
            let here = w.imin(here, (span.len() - block) as u32);
            state = self.step(w, state, extreme, here);
        });
        let (best, start) = state;
        let winner = w.slice_at(span, start, block);
        let within = self.locate(w, winner, best);
        let at = w.iadd(start, within);
        self.unless_nan::<T>(w, data, at)
    }

    /// The position of the first or last element that equals `best`.
    fn locate<T: Float>(self, w: &mut Worker, span: Span<T>, best: Reg<T>) -> Reg<u32> {
        let zero = w.constant(T::from_f32(0.0));
        let count = w.fold_over(span, zero, |op, most, x| {
            if self.last { op.last_equal(most, x, best) } else { op.first_equal(most, x, best) }
        });
        let count = w.widen(count);
        let count = w.round_to_uint(count);
        let count = w.to_main(count);
        if self.last {
            return w.isub(count, 1);
        }
        let len = w.constant(span.len() as u32);
        w.isub(len, count)
    }

    /// `at`, unless a comparison has met a NaN: then the position of the first or last NaN.
    fn unless_nan<T: Float>(self, w: &mut Worker, data: Bits, at: Reg<u32>) -> Reg<u32> {
        let invalid = w.invalid_flag();
        if !w.branch(invalid) {
            return at;
        }
        let start = (w.constant(0), w.constant(0));
        let (_, at) = fold_positions(w, data, start, |op, (seen, at), piece| {
            let (x, here) = (op.load(piece.floats::<T>()), op.index());
            let is_nan = op.not_equal(x, x);
            let is_nan = op.to_main(is_nan);
            let wins = if self.last { is_nan } else { op.iand_not(is_nan, seen) };
            (op.ior(seen, is_nan), op.select(wins, here, at))
        });
        w.clear_flags();
        at
    }

    /// The better of two keys, and 1 if `key` wins over `best`.
    pub(super) fn key_wins(
        self,
        op: &mut impl ScalarOps,
        smallest: bool,
        best: Reg<u32>,
        key: Reg<u32>,
    ) -> (Reg<u32>, Reg<u32>) {
        let (low, high) = if smallest { (key, best) } else { (best, key) };
        let wins = (!self.last).then(|| op.ilt(low, high));
        let next = if smallest { op.imin(best, key) } else { op.imax(best, key) };
        (next, wins.unwrap_or_else(|| op.ieq(next, key)))
    }

    fn among_keys(self, w: &mut Worker, data: Bits) -> Reg<u32> {
        let keys = Keys::new(w, self.dtype).nan_last(w);
        // Floats are flipped, so that NaN stays on top. Integers just compare the other way.
        let flip = (self.smallest && self.dtype.is_float()).then(|| w.constant(u32::MAX));
        let smallest = self.smallest && flip.is_none();
        let worst = if smallest { !LOWEST_KEY } else { LOWEST_KEY };
        let step =
            |op: &mut Body, (best, at): (Reg<u32>, Reg<u32>), key: Reg<u32>, only_if: Option<Reg<u32>>| {
                let (here, (next, wins)) = (op.index(), self.key_wins(op, smallest, best, key));
                let wins = only_if.filter(|_| self.last).map_or(wins, |allowed| op.iand(wins, allowed));
                (next, op.select(wins, here, at))
            };
        let key_of = |op: &mut Body, piece: Bits| {
            let bits = piece.load(op);
            keys.of(op, bits, flip)
        };
        let start = (w.constant(worst), w.constant(0));
        // Keeping a position doubles a trip, so in a long row only the best block keeps one.
        let block = (3 * data.len()).isqrt().max(SHORTEST_KEY_BLOCK).min(w.target().max_repeat_count);
        if data.len() >= 3 * block && !matches!(data, Bits::Pairs { .. }) {
            let better = |op: &mut Body, a, b: Reg<u32>| if smallest { op.imin(a, b) } else { op.imax(a, b) };
            let (mut best, mut first) = start;
            w.each((0..data.len()).step_by(block), |w, at| {
                let piece = data.slice(at..data.len().min(at + block));
                let extreme = w.fold(piece.len(), start.0, |op, extreme| {
                    let key = key_of(op, piece);
                    better(op, extreme, key)
                });
                let here = w.constant(at as u32);
                let here = w.imin(here, (data.len() - block) as u32);
                let (next, wins) = self.key_wins(w, smallest, best, extreme);
                (best, first) = (next, w.select(wins, here, first));
            });
            let winner = data.slice_at(w, first, block);
            let within = self.among_keys(w, winner);
            return w.iadd(first, within);
        }
        let (_, at) = fold_positions(w, data, start, |op, state, piece| {
            let key = key_of(op, piece);
            step(op, state, key, None)
        });
        let Bits::Pairs { low, high } = data else { return at };
        // The low words decide among the elements that have the best high word.
        let (best_high, first_low, sign) = (w.load(high, at), w.load(low, at), w.constant(LOWEST_KEY));
        let (start, worst) = ((w.ixor(first_low, sign), at), w.constant(worst));
        let (_, at) = fold_positions(w, data, start, |op, state, piece| {
            let Bits::Pairs { low, high } = piece else { unreachable!("a piece of pairs") };
            let (low, high) = (op.load(low), op.load(high));
            let (is_candidate, key) = (op.ieq(high, best_high), op.ixor(low, sign));
            let key = op.select(is_candidate, key, worst);
            step(op, state, key, Some(is_candidate))
        });
        at
    }
}

/// A fold whose state includes a position in `data`, in as many repeats as the target needs.
fn fold_positions<T>(
    w: &mut Worker,
    data: Bits,
    mut state: (Reg<T>, Reg<u32>),
    body: impl Fn(&mut Body, (Reg<T>, Reg<u32>), Bits) -> (Reg<T>, Reg<u32>) + Sync,
) -> (Reg<T>, Reg<u32>) {
    // Each repeat counts from 0, so the position is kept relative to the current one.
    let (mut done, mut previous) = (0, 0);
    for piece in data.repeats(w) {
        if previous > 0 {
            let shift = w.constant(previous);
            (state.1, done) = (w.isub(state.1, shift), done + previous);
            w.jump();
        }
        state = w.fold(piece.len(), state, |op, state| body(op, state, piece));
        previous = piece.len() as u32;
    }
    if done > 0 {
        let shift = w.constant(done);
        state.1 = w.iadd(state.1, shift);
    }
    state
}
