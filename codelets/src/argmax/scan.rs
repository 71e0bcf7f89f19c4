//! Ways for one worker to find where the extreme of some elements is.

use std::cmp::Ordering;
use std::ops::Range;

use sim::HostTensor;
use sim::prelude::*;

use super::vectors;
use crate::keys::{Bits, Keys, LOWEST_KEY};
use crate::model;

/// Up to this many floats are quicker in straight-line code than in a repeat. They take a slot more each, and a repeat
/// takes about this many to start and to drain.
const MOST_UNROLLED: usize = 10;

/// Main registers that straight-line code needs besides one for each key.
const SPARE_REGISTERS: usize = 5;

/// Keeping a position doubles the slots of a key, so a long row is cut into blocks and only the best keeps one. This
/// is the length of those blocks, if they pay.
pub(super) fn key_block(len: usize) -> Option<usize> {
    // A block takes about ten slots of its own, and a key four when it is searched. Somewhat longer blocks than that
    // suggests cost the chip little, and save the host many loops.
    let block = (10 * len / 4).isqrt().max((len / 4).min(96));
    (len >= 64).then(|| len.div_ceil(len.div_ceil(block)))
}

/// How elements are compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scan {
    /// One at a time, as integer keys.
    Keys,
    /// One at a time, as floats.
    Floats,
    /// A vector at a time: find the block of about this many elements that holds the extreme, then search it.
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

/// The winning value, if a search leaves it in a register. The sign of a zero may be another element's.
#[derive(Clone, Copy)]
pub(super) enum Best {
    Half(Reg<f16>),
    Single(Reg<f32>),
    Word(Reg<u32>),
    InMemory,
}

/// A type of float that a search can leave in a register.
pub(super) trait Searched: Float {
    fn best(value: Reg<Self>) -> Best;
}

impl Searched for f16 {
    fn best(value: Reg<Self>) -> Best {
        Best::Half(value)
    }
}

impl Searched for f32 {
    fn best(value: Reg<Self>) -> Best {
        Best::Single(value)
    }
}

impl Goal {
    /// The position of the extreme in `data`, which is not empty, counted from `origin`. If floats are compared as
    /// floats and one is a NaN, the invalid flag is set, and the position may be one beyond either end.
    pub(super) fn find(self, w: &mut Worker, scan: Scan, data: Bits, origin: u32) -> (Reg<u32>, Best) {
        match (scan, self.dtype) {
            (Scan::Keys, _) => {
                let (at, best) = self.among_keys(w, data);
                (
                    counted_from(w, origin, at),
                    if self.dtype == DType::I32 { Best::Word(best) } else { Best::InMemory },
                )
            }
            (_, DType::F16) => self.among_floats::<f16>(w, scan, data, origin),
            _ => self.among_floats::<f32>(w, scan, data, origin),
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
        let wins = self.beats(op, best, x);
        op.to_main(wins)
    }

    /// The mask of a later `x` winning over `best`.
    pub(super) fn beats<T: Float>(self, op: &mut impl FloatOps, best: Reg<T>, x: Reg<T>) -> Reg<T> {
        let (low, high) = if self.smallest { (x, best) } else { (best, x) };
        if self.last { op.less_equal(low, high) } else { op.less_than(low, high) }
    }

    /// [`step`](Self::step) outside a repeat, for the element at `position`. It takes four slots.
    pub(super) fn take_one<T: Float>(
        self,
        w: &mut Worker,
        (at, best): (Reg<u32>, Reg<T>),
        span: Span<T>,
        position: usize,
        origin: u32,
    ) -> (Reg<u32>, Reg<T>) {
        let x = w.load(span, position);
        let (here, wins) = w.bundle(|w| w.constant(origin + position as u32), |w| self.beats(w, best, x));
        let (wins, best) = w.bundle(|w| w.to_main(wins), |w| self.better(w, best, x));
        (w.select(wins, here, at), best)
    }

    fn among_floats<T: Searched>(
        self,
        w: &mut Worker,
        scan: Scan,
        data: Bits,
        origin: u32,
    ) -> (Reg<u32>, Best) {
        let span = data.floats::<T>();
        let (at, best) = match scan {
            Scan::Vectors(block) if vectors::suits(span) => vectors::find(w, self, span, block, origin),
            _ if span.len() <= MOST_UNROLLED => self.among_few_floats(w, span, origin),
            _ => {
                let start = (w.load(span, 0), w.constant(0));
                let (best, at) = fold_positions(w, data, start, |op, state, piece| {
                    let (x, here) = (op.load(piece.floats::<T>()), op.index());
                    self.step(op, state, x, here)
                });
                (counted_from(w, origin, at), best)
            }
        };
        (at, T::best(best))
    }

    fn among_few_floats<T: Float>(self, w: &mut Worker, span: Span<T>, origin: u32) -> (Reg<u32>, Reg<T>) {
        let best = w.load(span, 0);
        if span.len() == 1 {
            // The comparison is for the flag.
            return (w.bundle(|w| w.constant(origin), |w| w.equal(best, best)).0, best);
        }
        let first = (w.constant(origin), best);
        (1..span.len()).fold(first, |found, position| self.take_one(w, found, span, position, origin))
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

    /// The position, and the best key or high word.
    fn among_keys(self, w: &mut Worker, data: Bits) -> (Reg<u32>, Reg<u32>) {
        let keys = Keys::new(w, self.dtype).nan_last(w);
        // Floats are flipped, so that NaN stays on top. Integers just compare the other way.
        let flip = (self.smallest && self.dtype.is_float()).then(|| w.constant(u32::MAX));
        let smallest = self.smallest && flip.is_none();
        let is_wide = matches!(data, Bits::Pairs { .. });
        if !is_wide && (data.len() == 1 || data.len() + SPARE_REGISTERS <= w.target().main_registers) {
            return self.among_few_keys(w, smallest, data.len(), |w, at| {
                let bits = data.fetch(w, at);
                keys.of(w, bits, flip)
            });
        }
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
        if let Some(block) = key_block(data.len()).filter(|_| !is_wide) {
            let block = block.min(w.target().max_repeat_count);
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
            let (within, _) = self.among_keys(w, winner);
            return (w.iadd(first, within), best);
        }
        let (best, at) = fold_positions(w, data, start, |op, state, piece| {
            let key = key_of(op, piece);
            step(op, state, key, None)
        });
        let Bits::Pairs { low, high } = data else { return (at, best) };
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
        (at, best)
    }

    /// Keeps each running extreme in a register. Those that fall short of the final one come before the winner.
    fn among_few_keys(
        self,
        w: &mut Worker,
        smallest: bool,
        len: usize,
        key: impl Fn(&mut Worker, usize) -> Reg<u32>,
    ) -> (Reg<u32>, Reg<u32>) {
        let position = |nth: usize| if self.last { len - 1 - nth } else { nth };
        let (mut best, mut earlier) = (key(w, position(0)), Vec::with_capacity(len));
        for nth in 1..len {
            earlier.push(best);
            let key = key(w, position(nth));
            best = if smallest { w.imin(best, key) } else { w.imax(best, key) };
        }
        let mut at = self.last.then(|| w.constant(position(0) as u32));
        for running in earlier {
            let is_short = w.ine(running, best);
            at =
                Some(at.map_or(is_short, |at| {
                    if self.last { w.isub(at, is_short) } else { w.iadd(at, is_short) }
                }));
        }
        (at.unwrap_or_else(|| w.constant(0)), best)
    }
}

pub(super) fn counted_from(w: &mut Worker, origin: u32, at: Reg<u32>) -> Reg<u32> {
    if origin == 0 { at } else { w.iadd(at, origin) }
}

/// A fold whose state includes a position in `data`, in as many repeats as the target needs.
pub(super) fn fold_positions<T>(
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
