//! `median_shared`: all of a tile's workers select the median of one row after another.

use sim::BenchRun;
use sim::prelude::*;

use super::board::{Board, Pieces, combine, my_piece, my_range};
use super::census::{BELOW, EQUAL, NANS, below, equal_and_nans};
use super::counting::{Best, Column, Order, Test, Word};
use super::find::{Sought, find_together};
use super::rows::{STATE_SLOTS, check_rows, row_fields};
use crate::entry::{CheckError, Entry, Request};
use crate::keys::{Bits, result_words, words_each};

/// Finding the next row and rank, and going round.
const NEXT_SLOTS: usize = 3;
/// What each worker notes for itself. First come its elements below the greatest pivot that was not too high, and
/// below the least that was, so that a comparison picks the word. Then come whether it has a NaN, and the keys.
const NOTES: usize = KEYS + 2;
const BELOW_FLOOR: usize = 0;
const BELOW_CEILING: usize = 1;
const HAS_NAN: usize = 2;
const KEYS: usize = 3;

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
        fields.push(Field::scratch("notes", DType::U32, NOTES * self.workers));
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
        let mut board = Board::new(tile);
        let wanted =
            (0..self.rows).flat_map(|row| self.ranks.iter().map(move |&rank| (row * self.len, rank)));
        tile.each(wanted.enumerate(), |tile, (number, (start, rank))| {
            let search = Search {
                row: Column::new(self.order, data.slice(start..start + self.len)),
                rank: rank as u32,
                notes: tile.output("notes"),
                stored: self.order.stores_keys().then(|| tile.output("keys")),
                set_up_slots: if number == 0 { STATE_SLOTS } else { NEXT_SLOTS },
            };
            for word in 0..self.order.key_words() {
                search.store_keys(tile, word);
                if self.by_rank {
                    search.by_rank(tile, &mut board, word)
                } else {
                    search.by_bisection(tile, &mut board, word)
                }
            }
            search.locate(tile, &mut board, |w, index| {
                let (value, out) =
                    (w.claim(values.row(number, words_each(dtype))), w.claim(indices.row(number, 1)));
                search.row.data.copy(w, index, value);
                w.store(out, 0, index);
            });
        });
    }
}

/// The search for one rank of one row. Each way to find its keys ends with a census on the board.
struct Search {
    row: Column,
    rank: u32,
    notes: Span<u32, Unclaimed>,
    /// Room for the keys of the elements, if it pays to make them once.
    stored: Option<Span<u32, Unclaimed>>,
    set_up_slots: usize,
}

impl Search {
    fn notes(&self, w: &mut Worker) -> Span<u32, Write> {
        w.claim(self.notes.row(w.id(), NOTES))
    }

    fn note(&self, w: &mut Worker, word: usize) -> Reg<u32> {
        let notes = self.notes(w);
        w.load(notes, word)
    }

    fn keys(&self, w: &mut Worker) -> Vec<Reg<u32>> {
        (0..self.row.order.key_words()).map(|word| self.note(w, KEYS + word)).collect()
    }

    fn store_keys(&self, tile: &mut Tile, word: usize) {
        let Some(stored) = self.stored else { return };
        tile.each_worker(|w| {
            let word = if word == 0 { Word::High } else { Word::Low(self.note(w, KEYS)) };
            let mine = w.my_part(stored.len(), 1);
            let out = w.claim(stored.slice(mine.clone()));
            Column { word, ..self.row }.slice(mine).prepared(w, Some(out));
        });
    }

    /// The column whose keys are being selected among.
    fn column(&self, w: &mut Worker) -> Column {
        self.stored.map_or(self.row, |stored| Column::stored(w.share(stored)))
    }

    /// Notes a key and, if it is the last, posts a census that takes passes of its own.
    fn count_against(&self, w: &mut Worker, board: Board, word: usize, key: Reg<u32>) {
        let notes = self.notes(w);
        w.store(notes, KEYS + word, key);
        if word + 1 == self.row.order.key_words() {
            let (piece, keys) = (my_piece(w, self.row), self.keys(w));
            let (below, [equal, nans]) = (below(w, piece, &keys), equal_and_nans(w, piece, &keys));
            board.post(w, &[below, equal, nans]);
        }
    }

    fn by_rank(&self, tile: &mut Tile, board: &mut Board, word: usize) {
        board.round(tile, |w, board| {
            w.add_slots("load the vertex state and exit", self.set_up_slots);
            let (column, mine) = (self.column(w), w.my_part(self.row.data.len(), 1));
            let (mut best, rank) = (Best::lowest(w, self.row.order), w.constant(self.rank));
            w.each(mine, |w, element| {
                let pivot = column.key_at(w, element);
                let below = column.count(w, Test::Below(pivot));
                best = best.raised(w, pivot, below, rank);
            });
            board.post(w, &[best.key]);
        });
        board.round(tile, |w, board| {
            let posted = board.posted(w, 0);
            let key = combine(w, posted, |w, a, b| w.imax(a, b));
            self.count_against(w, board, word, key);
        });
    }

    /// Each round posts a pivot and the elements below it. The pivots on either side of the key give its census.
    fn by_bisection(&self, tile: &mut Tile, board: &mut Board, word: usize) {
        let order = self.row.order;
        board.round(tile, |w, board| {
            w.add_slots("load the vertex state and exit", self.set_up_slots);
            let (column, notes, zero) = (self.column(w), self.notes(w), w.constant(0));
            let piece = column.slice(my_range(w, order.dtype, column.data.len()));
            let [below, mut has_nan] = piece.count_noting_nan(w, Test::Below(zero));
            if self.stored.is_some() && order.dtype.is_float() {
                has_nan = my_piece(w, self.row).has_nan(w);
            }
            let all = w.constant(piece.data.len() as u32);
            for (note, value) in [(BELOW_FLOOR, zero), (BELOW_CEILING, all), (HAS_NAN, has_nan)] {
                w.store(notes, note, value);
            }
            board.post(w, &[below, zero]);
        });
        for bit in (0..order.key_bits()).rev() {
            board.round(tile, |w, board| {
                let (total, notes) = (board.sum(w, 0), self.notes(w));
                let ([own, pivot], rank) = ([0, 1].map(|word| board.own(w, word)), w.constant(self.rank));
                let too_high = w.ult(rank, total);
                w.store(notes, too_high, own);
                let step_back = w.shl(too_high, bit as u16);
                let floor = w.isub(pivot, step_back);
                if bit > 0 {
                    // The piece's pointer and length are still in registers. Entering the loop pays to copy them.
                    let mine = Pieces::of(w.target(), order.dtype, self.row.data.len()).range(w.id());
                    let pivot = w.iadd(floor, 1u32 << (bit - 1));
                    let below = self.column(w).slice(mine).count(w, Test::Below(pivot));
                    board.post(w, &[below, pivot]);
                } else if order.key_words() == 1 {
                    w.store(notes, KEYS, floor);
                    let [below, not_above, has_nan] =
                        [BELOW_FLOOR, BELOW_CEILING, HAS_NAN].map(|note| w.load(notes, note));
                    let equal = w.isub(not_above, below);
                    board.post(w, &[below, equal, has_nan]);
                } else {
                    // The least and the greatest low key stand for other high keys too, so the counts are no census.
                    self.count_against(w, board, word, floor);
                }
            });
        }
    }

    /// Hands worker 0 the index of the element, or of the first NaN.
    fn locate(&self, tile: &mut Tile, board: &mut Board, found: impl Fn(&mut Worker, Reg<u32>) + Sync) {
        let is_float = self.row.order.dtype.is_float();
        let has_nan = |w: &mut Worker| {
            let nans = is_float.then(|| self.note(w, HAS_NAN));
            nans.is_some_and(|nans| w.branch(nans))
        };
        let sought = |w: &mut Worker| {
            if has_nan(w) {
                return Sought { row: self.row, test: Test::Nan };
            }
            let keys = self.keys(w);
            let (row, key) = self.row.against(w, &keys);
            Sought { row, test: Test::Equal(key) }
        };
        let start = |w: &mut Worker, board: Board| {
            if is_float {
                let (nans, notes) = (board.sum(w, NANS), self.notes(w));
                w.store(notes, HAS_NAN, nans);
            }
            if has_nan(w) {
                return (board.posted(w, NANS), w.constant(0));
            }
            let (rank, below) = (w.constant(self.rank), board.sum(w, BELOW));
            (board.posted(w, EQUAL), w.isub(rank, below))
        };
        find_together(tile, board, sought, start, found);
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
        super::ENTRY.sweep(&[(1, 1), (2, 2), (33, 2), (64, 1), (501, 2), (4099, 1)]);
    }
}
