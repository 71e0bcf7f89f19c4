//! The scalar loop that both of PopLibs' argmax vertices are built round.

use sim::prelude::*;

use super::scan::Goal;
use crate::basic::with_nan_payload;
use crate::entry::{CheckError, Request};
use crate::keys::{Bits, words_each};
use crate::number::{FloatKeys, Number};

/// What to look for, and how.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Search {
    /// What to look for.
    pub goal: Goal,
    /// Whether floats are compared as integer keys.
    pub uint: bool,
}

impl Search {
    /// The type of the values that the vertices write: halves are widened.
    pub fn partial_type(self) -> DType {
        if self.goal.dtype == DType::F16 { DType::F32 } else { self.goal.dtype }
    }

    /// PopLibs has assembly for float comparisons, and compiled C++ for the rest.
    pub(super) fn is_assembly(self) -> bool {
        self.goal.dtype.has_float_instructions() && !self.uint
    }

    /// Where the winner is in `data`, which is not empty.
    pub(super) fn find(self, w: &mut Worker, data: Bits) -> Winner {
        match (self.is_assembly(), self.goal.dtype) {
            (true, DType::F16) => self.among_floats::<f16>(w, data.floats()),
            (true, _) => self.among_floats::<f32>(w, data.floats()),
            (false, _) => Winner { at: self.among_integers(w, data), may_be_nan: true },
        }
    }

    /// Writes `index`, and the element at `at`. That is loaded again because a running maximum does not
    /// keep the sign of a zero.
    pub(super) fn write(
        self,
        w: &mut Worker,
        data: Bits,
        Winner { at, may_be_nan }: Winner,
        index: Reg<u32>,
        to: Partial,
    ) {
        let (value, slot) = (w.claim(to.value), w.claim(to.index));
        if self.goal.dtype == DType::F16 {
            let half = w.load(data.floats::<f16>(), at);
            let ((), wide) = w.bundle(|w| w.store(slot, 0, index), |w| w.widen(half));
            let wide = if may_be_nan { with_nan_payload(w, half, wide) } else { wide };
            w.store(value.cast::<f32>(), 0, wide);
        } else {
            w.store(slot, 0, index);
            data.copy(w, at, value);
        }
    }

    fn among_floats<T: Float>(self, w: &mut Worker, data: Span<T>) -> Winner {
        let longest = w.target().max_repeat_count;
        let (mut best, mut at) = (w.load(data, 0), w.constant(0));
        for (number, chunk) in data.chunks(longest).enumerate() {
            // `at` counts from the start of the current repeat.
            if number > 0 {
                let passed = w.constant(longest as u32);
                at = w.isub(at, passed);
                w.jump();
            }
            (best, at) = w.fold(chunk.len(), (best, at), |op, (best, at)| {
                let (x, here) = (op.load(chunk), op.index());
                self.goal.step(op, (best, at), x, here)
            });
        }
        if data.len() > longest {
            let passed = w.constant(((data.len() - 1) / longest * longest) as u32);
            at = w.iadd(at, passed);
        }
        let saw_nan = w.invalid_flag();
        let may_be_nan = w.branch(saw_nan);
        Winner { at: if may_be_nan { self.find_nan(w, data) } else { at }, may_be_nan }
    }

    /// The slow path: walks in from the end that ties favour until it meets a NaN.
    fn find_nan<T: Float>(self, w: &mut Worker, data: Span<T>) -> Reg<u32> {
        let mut at = w.constant(if self.goal.last { data.len() as u32 - 1 } else { 0 });
        loop {
            let x = w.load(data, at);
            let is_nan = w.not_equal(x, x);
            let is_nan = w.to_main(is_nan);
            if w.branch(is_nan) {
                return at;
            }
            at = if self.goal.last { w.isub(at, 1) } else { w.iadd(at, 1) };
            w.jump();
        }
    }

    fn among_integers(self, w: &mut Worker, data: Bits) -> Reg<u32> {
        // A minimum of floats is a maximum of flipped keys, so that NaN still comes last.
        let keys = FloatKeys::new(w, self.goal.dtype).map(|keys| (keys, w.constant(i32::MAX as u32)));
        let flip = (self.goal.smallest && keys.is_some()).then(|| w.constant(u32::MAX));
        let load = |w: &mut Worker, index: usize| {
            let number = Number::load(w, data, index);
            let Some((keys, last)) = keys else { return number };
            let (is_nan, key) = (keys.is_nan(w, number), keys.of(w, number));
            key.map(|word| {
                let word = flip.map_or(word, |ones| w.ixor(word, ones));
                w.select(is_nan, last, word)
            })
        };
        let wants_least = self.goal.smallest && keys.is_none();
        let (mut best, mut at, mut here) = (load(w, 0), w.constant(0), w.constant(0));
        w.each(0..data.len(), |w, index| {
            let (old, new) = ((best, at), (load(w, index), here));
            let (holder, challenger) = if self.goal.last { (new, old) } else { (old, new) };
            let (low, high) = if wants_least { (challenger.0, holder.0) } else { (holder.0, challenger.0) };
            let wins = low.is_below(w, high, self.goal.dtype.is_unsigned());
            (best, at) = (challenger.0.or_else(w, wins, holder.0), w.select(wins, challenger.1, holder.1));
            here = w.iadd(here, 1);
        });
        at
    }

    /// The first maximum of a request's data.
    pub(super) fn requested(request: &Request) -> Result<Self, CheckError> {
        if request.elements == 0 {
            return Err(CheckError::BadRequest("there must be at least one element to search".into()));
        }
        Ok(Self { goal: Goal { dtype: request.dtype, smallest: false, last: false }, uint: request.uint })
    }
}

/// Where the extreme is.
#[derive(Clone, Copy)]
pub(super) struct Winner {
    pub(super) at: Reg<u32>,
    may_be_nan: bool,
}

/// Where one winner goes.
pub(super) struct Partial {
    value: Span<u32, Unclaimed>,
    index: Span<i32, Unclaimed>,
}

impl Partial {
    /// Finds each partial in the fields `values` and `indices`.
    pub(super) fn of(tile: &Tile, search: Search) -> impl Fn(usize) -> Self + use<> {
        let dtype = search.partial_type();
        let (values, indices) = (crate::keys::result_words(tile, "values", dtype), tile.output("indices"));
        move |number| Self { value: values.row(number, words_each(dtype)), index: indices.row(number, 1) }
    }
}

/// Every search, for tests.
#[cfg(test)]
pub(super) fn all_searches() -> impl Iterator<Item = Search> {
    let with = |dtype, flags: u8| Search {
        goal: Goal { dtype, smallest: flags & 1 != 0, last: flags & 2 != 0 },
        uint: flags & 4 != 0,
    };
    DType::ALL.into_iter().flat_map(move |dtype| (0..8).map(move |flags| with(dtype, flags)))
}
