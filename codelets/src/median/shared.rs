//! `median_shared`: all of a tile's workers select the median of one row after another.

use sim::BenchRun;
use sim::prelude::*;

use super::counting::{Column, Order, Test, Word, raise, with_bit};
use super::rows::{STATE_SLOTS, check_rows, row_fields};
use crate::entry::{CheckError, Entry, Request};
use crate::keys::{Bits, result_words, words_each};

/// Words that each worker posts for the others in one round.
const POSTED: usize = 3;

/// Where workers post words for each other. Rounds alternate between two boards, so that one meeting a
/// round is enough. Registers last from round to round on the chip, but here go through memory too.
#[derive(Clone, Copy)]
pub(crate) struct Board {
    current: Span<u32, Unclaimed>,
    previous: Span<u32, Unclaimed>,
}

impl Board {
    pub(crate) fn fields(workers: usize) -> [Field; 2] {
        ["board", "other_board"].map(|name| Field::scratch(name, DType::U32, POSTED * workers))
    }

    pub(crate) fn new(tile: &Tile) -> Self {
        Self { current: tile.output("board"), previous: tile.output("other_board") }
    }

    /// Runs a round. `body` can read what was posted in the round before.
    pub(crate) fn round(&mut self, tile: &mut Tile, body: impl Fn(&mut Worker, Self) + Sync) {
        std::mem::swap(&mut self.current, &mut self.previous);
        tile.each_worker(|w| body(w, *self));
    }

    pub(crate) fn post(self, w: &mut Worker, words: &[Reg<u32>]) {
        let mine = w.claim(self.current.row(w.id(), POSTED));
        words.iter().enumerate().for_each(|(at, &word)| w.store(mine, at, word));
    }

    fn last_round(self, w: &mut Worker) -> Span<u32> {
        w.share(self.previous)
    }

    pub(crate) fn own(self, w: &mut Worker, word: usize) -> Reg<u32> {
        let posted = self.last_round(w);
        w.load(posted, w.id() * POSTED + word)
    }

    /// Combines one word of the first `workers` workers.
    fn fold(
        self,
        w: &mut Worker,
        word: usize,
        workers: usize,
        with: impl Fn(&mut Worker, Reg<u32>, Reg<u32>) -> Reg<u32>,
    ) -> Reg<u32> {
        let posted = self.last_round(w);
        let first = if workers == 0 { w.constant(0) } else { w.load(posted, word) };
        (1..workers).fold(first, |all, worker| {
            let next = w.load(posted, worker * POSTED + word);
            with(w, all, next)
        })
    }

    pub(crate) fn sum(self, w: &mut Worker, word: usize, workers: usize) -> Reg<u32> {
        self.fold(w, word, workers, |w, a, b| w.iadd(a, b))
    }
}

/// This worker's part of a row.
pub(crate) fn my_column(w: &mut Worker, row: Column) -> Column {
    row.slice(w.my_part(row.data.len(), w.target().lanes(row.order.dtype)))
}

/// How many of a column's elements are below the one with `keys`, how many equal it, and whether any is NaN.
pub(crate) fn census(w: &mut Worker, column: Column, keys: &[Reg<u32>]) -> [Reg<u32>; POSTED] {
    let (relative, key) = column.against(w, keys);
    [relative.count(w, Test::Below(key)), relative.count(w, Test::Equal(key)), column.has_nan(w)]
}

/// How many of a worker's elements come before the median, given the row's census: its `below` and
/// `nans`, and the equal elements and the NaNs that come `before` this worker's.
pub(crate) fn elements_before(
    w: &mut Worker,
    (column, keys): (Column, &[Reg<u32>]),
    rank: usize,
    [below, nans]: [Reg<u32>; 2],
    before: impl Fn(&mut Worker, usize) -> Reg<u32>,
) -> (Reg<u32>, Reg<u32>) {
    let (column, test, wanted, word) = if column.order.dtype.is_float() && w.branch(nans) {
        (column, Test::Nan, w.constant(0), 2)
    } else {
        let ((relative, key), rank) = (column.against(w, keys), w.constant(rank as u32));
        (relative, Test::Equal(key), w.isub(rank, below), 1)
    };
    let earlier = before(w, word);
    let skip = w.isub(wanted, earlier);
    (column.position(w, test, skip), skip)
}

/// Writes each row's elements of `ranks`, in [`words_each`] words each, and their indices under a stable sort.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct MedianShared {
    /// The type and the arithmetic.
    pub order: Order,
    /// Whether workers divide the elements to rank, rather than the counting for each bit of the key.
    pub by_rank: bool,
    /// Rows in `data`.
    pub rows: usize,
    /// Elements in each.
    pub len: usize,
    /// The positions in sorted order of the elements to select.
    pub ranks: Vec<usize>,
    /// The target's workers.
    pub workers: usize,
}

impl Vertex for MedianShared {
    fn name(&self) -> &'static str {
        "median_shared"
    }

    fn fields(&self) -> Vec<Field> {
        let mut fields = row_fields(self.order.dtype, self.rows * self.len, self.rows * self.ranks.len());
        fields.extend(Board::fields(self.workers));
        fields.push(Field::scratch("found", DType::U32, 2 * self.workers));
        fields.extend(self.order.stores_keys().then(|| Field::scratch("keys", DType::U32, self.len)));
        fields
    }

    fn run(&self, tile: &mut Tile) {
        let dtype = self.order.dtype;
        let (data, values, indices) = (
            Bits::input(tile, "data", dtype),
            result_words(tile, "values", dtype),
            tile.output::<i32>("indices"),
        );
        let (found, mut board) = (tile.output::<u32>("found"), Board::new(tile));
        let keys = |w: &mut Worker, words: usize| {
            let mine = w.claim(found.row(w.id(), 2));
            (0..words).map(|word| w.load(mine, word)).collect::<Vec<_>>()
        };
        let wanted =
            (0..self.rows).flat_map(|row| self.ranks.iter().map(move |&rank| (row * self.len, rank)));
        for (number, (start, rank)) in wanted.enumerate() {
            let row = Column::new(self.order, data.slice(start..start + self.len));
            for word in 0..self.order.key_words() {
                let column = |w: &mut Worker| Column {
                    word: if word == 0 { Word::High } else { Word::Low(keys(w, 1)[0]) },
                    ..row
                };
                self.select(tile, &mut board, rank as u32, column, |w, key| {
                    let mine = w.claim(found.row(w.id(), 2));
                    w.store(mine, word, key);
                });
            }
            board.round(tile, |w, board| {
                w.add_slots("load the vertex state and exit", if number == 0 { STATE_SLOTS } else { 2 });
                let (column, keys) = (my_column(w, row), keys(w, self.order.key_words()));
                let counts = census(w, column, &keys);
                board.post(w, &counts);
            });
            board.round(tile, |w, board| {
                let (column, keys) = (my_column(w, row), keys(w, self.order.key_words()));
                let totals = [0, 2].map(|word| board.sum(w, word, w.count()));
                let (before, _) =
                    elements_before(w, (column, &keys), rank, totals, |w, word| board.sum(w, word, w.id()));
                board.post(w, &[before]);
            });
            board.round(tile, |w, board| {
                if w.id() == 0 {
                    let index = board.sum(w, 0, w.count());
                    let (value, out) =
                        (w.claim(values.row(number, words_each(dtype))), w.claim(indices.row(number, 1)));
                    row.data.copy(w, index, value);
                    w.store(out, 0, index);
                }
            });
        }
    }
}

impl MedianShared {
    /// Finds the key of `rank` in a column, and hands it to `keep` on every worker.
    fn select(
        &self,
        tile: &mut Tile,
        board: &mut Board,
        rank: u32,
        column: impl Fn(&mut Worker) -> Column + Sync,
        keep: impl Fn(&mut Worker, Reg<u32>) + Sync,
    ) {
        let scratch = self.order.stores_keys().then(|| tile.output::<u32>("keys"));
        if let Some(scratch) = scratch {
            tile.each_worker(|w| {
                let mine = w.my_part(self.len, 1);
                let out = w.claim(scratch.slice(mine.clone()));
                column(w).slice(mine).prepared(w, Some(out));
            });
        }
        let whole = |w: &mut Worker| match scratch {
            Some(scratch) => Column::stored(w.share(scratch)),
            None => column(w),
        };
        if self.by_rank {
            board.round(tile, |w, board| {
                let (column, mine) = (whole(w), w.my_part(self.len, 1));
                let (mut best, rank) = (w.constant(self.order.lowest_key()), w.constant(rank));
                w.each(mine, |w, element| {
                    let pivot = column.key_at(w, element);
                    let below = column.count(w, Test::Below(pivot));
                    best = raise(w, best, pivot, below, rank);
                });
                board.post(w, &[best]);
            });
            return board.round(tile, |w, board| {
                let best = board.fold(w, 0, w.count(), |w, a, b| w.imax(a, b));
                keep(w, best);
            });
        }
        let bits = self.order.key_bits();
        for settled in 0..=bits {
            board.round(tile, |w, board| {
                let mut best =
                    if settled == 0 { w.constant(self.order.lowest_key()) } else { board.own(w, 1) };
                if settled > 0 {
                    let (pivot, below, rank) =
                        (board.own(w, 2), board.sum(w, 0, w.count()), w.constant(rank));
                    best = raise(w, best, pivot, below, rank);
                }
                w.jump();
                if settled == bits {
                    return keep(w, best);
                }
                let (pivot, column) = (with_bit(w, best, bits - 1 - settled), whole(w));
                let below = my_column(w, column).count(w, Test::Below(pivot));
                board.post(w, &[below, best, pivot]);
            });
        }
    }
}

pub(crate) const ENTRY: Entry = Entry {
    name: "median_shared",
    summary: "the median of each row, with all workers counting for it (rows: --regions)",
    dtypes: &crate::entry::ALL_BUT_F64,
    has_uint_form: true,
    check,
};

fn check(request: &Request) -> Result<BenchRun, CheckError> {
    let (len, workers) = (request.row_len()?, request.target.workers);
    check_rows(
        request,
        MedianShared {
            order: request.order(),
            by_rank: len < 64,
            rows: request.regions,
            len,
            ranks: vec![(len - 1) / 2],
            workers,
        },
    )
}

#[cfg(test)]
mod tests {
    #[test]
    fn agrees_with_a_stable_sort() {
        super::ENTRY.sweep(&[(1, 1), (2, 2), (33, 2), (64, 1), (501, 2)]);
    }
}
