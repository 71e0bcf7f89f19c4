//! How the workers of one vertex divide a row, and tell each other what they found.

use std::ops::Range;

use sim::prelude::*;

use super::counting::Column;

/// Words that each worker posts for the others in one round.
const POSTED: usize = 3;

/// Where workers post words for each other. Rounds alternate between two boards, so that one meeting a
/// round is enough. Registers last from round to round on the chip, but here go through memory too.
#[derive(Clone, Copy)]
pub(super) struct Board {
    current: Span<u32, Unclaimed>,
    previous: Span<u32, Unclaimed>,
}

impl Board {
    pub(super) fn fields(workers: usize) -> [Field; 2] {
        ["board", "other_board"].map(|name| Field::scratch(name, DType::U32, POSTED * workers))
    }

    pub(super) fn new(tile: &Tile) -> Self {
        Self { current: tile.output("board"), previous: tile.output("other_board") }
    }

    /// Runs a round. `body` can read what was posted in the round before.
    pub(super) fn round(&mut self, tile: &mut Tile, body: impl Fn(&mut Worker, Self) + Sync) {
        std::mem::swap(&mut self.current, &mut self.previous);
        tile.each_worker(|w| body(w, *self));
    }

    pub(super) fn post(self, w: &mut Worker, words: &[Reg<u32>]) {
        let mine = w.claim(self.current.row(w.id(), POSTED));
        words.iter().enumerate().for_each(|(at, &word)| w.store(mine, at, word));
    }

    /// One word of each worker's last post.
    pub(super) fn posted(self, w: &mut Worker, word: usize) -> Span<u32> {
        w.share(self.previous).slice(word..).step_by(POSTED)
    }

    pub(super) fn own(self, w: &mut Worker, word: usize) -> Reg<u32> {
        let posted = self.posted(w, word);
        w.load(posted, w.id())
    }

    pub(super) fn sum(self, w: &mut Worker, word: usize) -> Reg<u32> {
        let posted = self.posted(w, word);
        sum(w, posted)
    }
}

/// Combines a few words, of which there is at least one, in unrolled code.
pub(super) fn combine(
    w: &mut Worker,
    words: Span<u32>,
    with: impl Fn(&mut Worker, Reg<u32>, Reg<u32>) -> Reg<u32>,
) -> Reg<u32> {
    let first = w.load(words, 0);
    (1..words.len()).fold(first, |all, at| {
        let next = w.load(words, at);
        with(w, all, next)
    })
}

pub(super) fn sum(w: &mut Worker, words: Span<u32>) -> Reg<u32> {
    if words.is_empty() { w.constant(0) } else { combine(w, words, |w, a, b| w.iadd(a, b)) }
}

/// A column cut into a piece for each worker. Only the first pieces are short, so a window as long as the last fits
/// at the start of any.
#[derive(Clone, Copy)]
pub(super) struct Pieces {
    len: usize,
    count: usize,
    each: usize,
}

impl Pieces {
    pub(super) fn of(target: &sim::Target, dtype: DType, len: usize) -> Self {
        let each = len.div_ceil(target.workers).next_multiple_of(target.lanes(dtype)).min(len);
        Self { len, count: target.workers, each }
    }

    pub(super) fn range(self, piece: usize) -> Range<usize> {
        let edge = |piece: usize| self.len.saturating_sub((self.count - piece) * self.each);
        edge(piece)..edge(piece + 1)
    }

    pub(super) fn longest(self) -> usize {
        self.each
    }

    /// The start of the piece that has match number `skip`, from 0, and the match's number within that piece.
    /// `counts` has the matches in each piece. If there is no such match, it is some other piece's start.
    pub(super) fn pick(self, w: &mut Worker, counts: Span<u32>, skip: Reg<u32>) -> [Reg<u32>; 2] {
        // With their top bits flipped, the signed minimum of these is the least that is not negative.
        let (top, mut passed) = (w.constant(1u32 << 31), w.constant(0));
        let mut left = w.ixor(skip, top);
        let mut least = left;
        for piece in 0..self.count - 1 {
            let count = w.load(counts, piece);
            left = w.isub(left, count);
            let is_passed = w.shr(left, 31);
            (passed, least) = (w.iadd(passed, is_passed), w.imin(least, left));
        }
        let start = w.imul(passed, self.each as u32);
        let start = w.iadd(start, (self.len as u32).wrapping_sub((self.count * self.each) as u32));
        [w.imax(start, 0), w.ixor(least, top)]
    }
}

/// This worker's piece of `len` elements.
pub(crate) fn my_range(w: &mut Worker, dtype: DType, len: usize) -> Range<usize> {
    // Finding and clamping the two ends costs the same whichever end has the short pieces.
    w.my_part(len, 1);
    Pieces::of(w.target(), dtype, len).range(w.id())
}

/// This worker's piece of a row.
pub(super) fn my_piece(w: &mut Worker, row: Column) -> Column {
    row.slice(my_range(w, row.order.dtype, row.data.len()))
}
