//! The scalar loop that both of PopLibs' argmax vertices are built round.

use std::cmp::Ordering;
use std::ops::Range;

use sim::HostTensor;
use sim::prelude::*;

use crate::keys::{Bits, Keys, words_each};
use crate::model;
use crate::number::Number;
use crate::registry::{CheckError, Request};

/// What to look for, and how. A NaN beats every number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Search {
    /// The type of the data.
    pub dtype: DType,
    /// Whether the smallest element wins.
    pub min: bool,
    /// Whether a tie goes to the last index.
    pub last_index: bool,
    /// Whether floats are compared as integer keys.
    pub uint: bool,
}

impl Search {
    /// The type of the values that the vertices write: halves are widened.
    pub fn partial_type(self) -> DType {
        if self.dtype == DType::F16 { DType::F32 } else { self.dtype }
    }

    /// PopLibs has assembly for float comparisons, and compiled C++ for the rest.
    pub(super) fn is_assembly(self) -> bool {
        self.dtype.is_float() && !self.uint
    }

    /// Where the winner is in `data`, which is not empty.
    pub(super) fn find(self, w: &mut Worker, data: Bits) -> Reg<u32> {
        match (self.is_assembly(), self.dtype) {
            (true, DType::F16) => self.among_floats::<f16>(w, data.floats()),
            (true, _) => self.among_floats::<f32>(w, data.floats()),
            (false, _) => self.among_integers(w, data),
        }
    }

    /// Writes `index`, and the element at `at`. That is loaded again because a running maximum does not
    /// keep the sign of a zero.
    pub(super) fn write(self, w: &mut Worker, data: Bits, at: Reg<u32>, index: Reg<u32>, to: Partial) {
        let (value, slot) = (w.claim(to.value), w.claim(to.index));
        if self.dtype == DType::F16 {
            let half = w.load(data.floats::<f16>(), at);
            let ((), wide) = w.bundle(|w| w.store(slot, 0, index), |w| w.widen(half));
            w.store(value.cast::<f32>(), 0, wide);
        } else {
            w.store(slot, 0, index);
            data.copy(w, at, value);
        }
    }

    fn among_floats<T: Float>(self, w: &mut Worker, data: Span<T>) -> Reg<u32> {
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
                let (low, high) = if self.min { (x, best) } else { (best, x) };
                let wins = if self.last_index { op.less_equal(low, high) } else { op.less_than(low, high) };
                let wins = op.to_main(wins);
                (if self.min { op.min(best, x) } else { op.max(best, x) }, op.select(wins, here, at))
            });
        }
        if data.len() > longest {
            let passed = w.constant(((data.len() - 1) / longest * longest) as u32);
            at = w.iadd(at, passed);
        }
        let saw_nan = w.invalid_flag();
        if w.branch(saw_nan) { self.find_nan(w, data) } else { at }
    }

    /// The slow path: walks in from the end that ties favour until it meets a NaN.
    fn find_nan<T: Float>(self, w: &mut Worker, data: Span<T>) -> Reg<u32> {
        let mut at = w.constant(if self.last_index { data.len() as u32 - 1 } else { 0 });
        loop {
            let x = w.load(data, at);
            let is_nan = w.not_equal(x, x);
            let is_nan = w.to_main(is_nan);
            if w.branch(is_nan) {
                return at;
            }
            at = if self.last_index { w.isub(at, 1) } else { w.iadd(at, 1) };
            w.jump();
        }
    }

    fn among_integers(self, w: &mut Worker, data: Bits) -> Reg<u32> {
        // A minimum of floats is a maximum of flipped keys, so that NaN still comes last.
        let keys = self.dtype.is_float().then(|| Keys::new(w, self.dtype).nan_last(w));
        let flip = (self.min && keys.is_some()).then(|| w.constant(u32::MAX));
        let load = |w: &mut Worker, index: usize| {
            let number = Number::load(w, data, index);
            Number { high: keys.map_or(number.high, |keys| keys.of(w, number.high, flip)), ..number }
        };
        let wants_least = self.min && keys.is_none();
        let (mut best, mut at, mut here) = (load(w, 0), w.constant(0), w.constant(0));
        w.each(0..data.len(), |w, index| {
            let (old, new) = ((best, at), (load(w, index), here));
            let (holder, challenger) = if self.last_index { (new, old) } else { (old, new) };
            let (low, high) = if wants_least { (challenger.0, holder.0) } else { (holder.0, challenger.0) };
            let wins = low.is_below(w, high, self.dtype);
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
        Ok(Self { dtype: request.dtype, min: false, last_index: false, uint: request.uint })
    }

    /// Where a plain host loop finds the winner among some of `data`.
    pub(super) fn on_host(self, data: &HostTensor, among: Range<usize>) -> usize {
        let is_nan = |at| model::compare(data, at, at).is_none();
        let beats = |a, b| match model::compare(data, a, b) {
            Some(order) => order == if self.min { Ordering::Less } else { Ordering::Greater },
            None => !is_nan(b),
        };
        let replaces = |best, at| if self.last_index { !beats(best, at) } else { beats(at, best) };
        among.reduce(|best, at| if replaces(best, at) { at } else { best }).expect("not empty")
    }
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
        dtype,
        min: flags & 1 != 0,
        last_index: flags & 2 != 0,
        uint: flags & 4 != 0,
    };
    DType::ALL.into_iter().flat_map(move |dtype| (0..8).map(move |flags| with(dtype, flags)))
}
