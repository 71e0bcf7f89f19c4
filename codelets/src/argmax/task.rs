//! What all the vertices of one argmax have in common, and a worker's work on one piece of a row.

use sim::prelude::*;
use sim::{Parameter, Target};

use super::layout::Extents;
use super::scan::{Best, Goal, Scan, key_block};
use super::{nan, packed};
use crate::keys::{Bits, words_each};

/// What to look for, how to compare, and what to keep.
///
/// The winner of part of a row is a *partial*. It is the value, in [`words_each`] words, and then the index; or, if
/// the task is packed, one word that has both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Task {
    pub(super) goal: Goal,
    pub(super) scan: Scan,
    pub(super) keeps_values: bool,
    is_packed: bool,
}

/// Some of a row.
#[derive(Clone, Copy)]
pub(super) enum Piece {
    /// The first has the index `origin`, plus any `more`.
    Elements { data: Bits, origin: u32, more: Option<More> },
    /// Every `pitch`th of the partials in these words.
    Partials { words: Span<u32>, pitch: usize },
}

/// What is added to the indices of a piece.
#[derive(Clone, Copy)]
pub(super) enum More {
    Parameter(Parameter),
    Register(Reg<u32>),
}

/// Where the winner of a piece goes.
#[derive(Clone, Copy)]
pub(super) enum Sink {
    Partial(Span<u32, Unclaimed>),
    Result { index: Span<u32, Unclaimed>, value: Option<Span<u32, Unclaimed>> },
}

impl Task {
    /// The task for rows of `row_len`. With `keeps_values`, each extreme is written beside its index, bit for bit.
    pub fn new(goal: Goal, scan: Scan, keeps_values: bool, row_len: usize) -> Self {
        let could_pack = goal.dtype == DType::F16 && scan != Scan::Keys && !keeps_values;
        Self { goal, scan, keeps_values, is_packed: could_pack && row_len <= packed::LONGEST_ROW }
    }

    /// The same task, an element at a time.
    pub fn without_vectors(self) -> Self {
        Self { scan: if self.scan == Scan::Keys { Scan::Keys } else { Scan::Floats }, ..self }
    }

    /// The words in a partial.
    pub fn partial_words(self) -> usize {
        if self.is_packed { 1 } else { words_each(self.goal.dtype) + 1 }
    }

    /// About the slots that it takes to compare two partials with the best so far.
    pub fn slots_for_two_partials(self) -> usize {
        match (self.scan, self.goal.dtype) {
            _ if self.is_packed => 1,
            (Scan::Keys, DType::I32) => 8,
            (Scan::Keys, DType::U32) => 10,
            (Scan::Keys, _) => 22,
            _ => 6,
        }
    }

    /// Where each worker's part of the rows starts, and where the last ends.
    pub(super) fn cuts(self, target: &Target, extents: Extents, workers: usize) -> Vec<usize> {
        let (lanes, each) = (target.lanes(self.goal.dtype), extents.len.min(extents.elements / workers));
        // About as many elements as take the time of starting on a piece and of locating its winner.
        let (grain, per_row) = match (self.scan, key_block(each).filter(|_| self.goal.dtype.bytes() <= 4)) {
            (Scan::Vectors(block), _) if block < each => (lanes, 20 * lanes + 3 * block / 2),
            (Scan::Vectors(_), _) => (lanes, 10 * lanes),
            (Scan::Keys, Some(block)) => (1, 12 + 2 * block),
            _ => (1, 6),
        };
        extents.cuts(workers, grain, per_row)
    }

    /// Whether a search may meet a NaN, and so need [mending](Self::mend).
    pub(super) fn may_meet_nan(self, is_of_partials: bool) -> bool {
        self.scan != Scan::Keys && !(is_of_partials && self.is_packed)
    }

    /// Writes the winner of `piece`. It is wrong if the piece has a NaN, which sets the invalid flag.
    pub(super) fn search(self, w: &mut Worker, piece: Piece, sink: Sink) {
        if let (true, Piece::Partials { words, pitch }) = (self.is_packed, piece) {
            let best = packed::best_of(w, self.goal, words, pitch);
            return match sink {
                Sink::Partial(word) => store(w, word.cast::<f32>(), best),
                Sink::Result { index, .. } => {
                    let found = packed::index_of(w, best);
                    store(w, index, found);
                }
            };
        }
        let (data, scan, origin) = self.values_of(piece);
        let (mut at, best) = self.goal.find(w, scan, data, origin);
        if self.keeps_values && matches!(scan, Scan::Vectors(_)) {
            // The element will be loaded, and a NaN can leave the position outside.
            at = if self.goal.last { w.imax(at, origin) } else { w.imin(at, origin + data.len() as u32 - 1) };
        }
        // A running extreme of floats does not keep the sign of a zero.
        let is_exact = !self.keeps_values || matches!(best, Best::Word(_));
        self.write(w, piece, at, if is_exact { best } else { Best::InMemory }, sink);
    }

    /// Writes the NaN that wins, if `piece` has one. `is_sure` says that it has.
    pub(super) fn mend(self, w: &mut Worker, piece: Piece, sink: Sink, is_sure: bool) {
        let (data, scan, origin) = self.values_of(piece);
        if let Some(at) = nan::find(w, self.goal, scan, data, origin, is_sure) {
            self.write(w, piece, at, Best::InMemory, sink);
        }
    }

    /// What to compare, how, and the number of its first position.
    fn values_of(self, piece: Piece) -> (Bits, Scan, u32) {
        match piece {
            Piece::Elements { data, origin, .. } => (data, self.scan, origin),
            Piece::Partials { words, pitch } => {
                let step = pitch * self.partial_words();
                let data = match self.goal.dtype.bytes() {
                    2 => Bits::Halves(words.cast().step_by(2 * step)),
                    4 => Bits::Words(words.step_by(step)),
                    _ => Bits::Pairs { low: words.step_by(step), high: words.slice(1..).step_by(step) },
                };
                (data, self.without_vectors().scan, 0)
            }
        }
    }

    fn write(self, w: &mut Worker, piece: Piece, at: Reg<u32>, best: Best, sink: Sink) {
        let value_words = words_each(self.goal.dtype);
        let found = match piece {
            Piece::Elements { more: None, .. } => at,
            Piece::Elements { more: Some(More::Register(more)), .. } => w.iadd(more, at),
            Piece::Elements { more: Some(More::Parameter(more)), .. } => {
                let more = w.parameter(more);
                w.iadd(more, at)
            }
            Piece::Partials { words, pitch } => {
                w.load(words.slice(value_words..).step_by(pitch * self.partial_words()), at)
            }
        };
        let (index, value) = match sink {
            Sink::Result { index, value } => (index, value),
            Sink::Partial(words) if !self.is_packed => {
                (words.slice(value_words..), Some(words.slice(..value_words)))
            }
            Sink::Partial(word) => {
                let both = match best {
                    Best::Half(value) => packed::pack(w, self.goal, value, found),
                    _ => packed::pack_nan(w, self.goal, found),
                };
                return store(w, word, both);
            }
        };
        store(w, index, found);
        match (value, best) {
            (None, _) => {}
            (Some(value), Best::Half(half)) => {
                let both_halves = w.to_main(half);
                store(w, value, both_halves);
            }
            (Some(value), Best::Single(single)) => store(w, value.cast::<f32>(), single),
            (Some(value), Best::Word(word)) => store(w, value, word),
            (Some(value), Best::InMemory) => {
                let ((data, _, origin), value) = (self.values_of(piece), w.claim(value));
                let at = if origin == 0 { at } else { w.isub(at, origin) };
                data.copy(w, at, value);
            }
        }
    }
}

fn store<T: sim::Loadable>(w: &mut Worker, word: Span<T, Unclaimed>, value: Reg<T::Value>) {
    let word = w.claim(word);
    w.store(word, 0, value);
}
