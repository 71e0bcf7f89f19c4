//! `median_locate`: one tile's share of the index and the value of a long row's median.

use sim::prelude::*;
use sim::{BenchRun, HostTensor};

use super::census::{CENSUS_WORDS, MedianCensus, zero_keys};
use super::counting::{Column, Order};
use super::rows::STATE_SLOTS;
use super::shared::{Board, elements_before, my_column};
use crate::entry::{CheckError, Entry, Request, expect};
use crate::keys::{Bits, words_each};

/// Writes `share`: how many elements of `data` come before the median, then the median's words if it
/// is one of them and zeros if not. Summed over a row's tiles, that is the index and the value.
///
/// `row_census` is the census of the whole row, `earlier` some that add up to that of the elements
/// before `data`, and `worker_census` the one that [`MedianCensus`] left for `data`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct MedianLocate {
    /// The type and the arithmetic.
    pub order: Order,
    /// The median's position in sorted order.
    pub rank: usize,
    /// The target's workers.
    pub workers: usize,
}

impl Vertex for MedianLocate {
    fn name(&self) -> &'static str {
        "median_locate"
    }

    fn fields(&self) -> Vec<Field> {
        let [board, other_board] = Board::fields(self.workers);
        vec![
            Field::input("data", self.order.dtype).random(),
            Field::input("keys", DType::U32).len(self.order.key_words()),
            Field::input("row_census", DType::U32).len(CENSUS_WORDS),
            Field::input("earlier", DType::U32),
            Field::input("worker_census", DType::U32).len(CENSUS_WORDS * self.workers),
            Field::output("share", DType::U32).len(1 + words_each(self.order.dtype)),
            board,
            other_board,
        ]
    }

    fn run(&self, tile: &mut Tile) {
        let row = Column::new(self.order, Bits::input(tile, "data", self.order.dtype));
        let [keys, row_census, earlier, own] =
            ["keys", "row_census", "earlier", "worker_census"].map(|name| tile.input::<u32>(name));
        let (share, mut board) = (tile.output::<u32>("share"), Board::new(tile));
        let add = |w: &mut Worker, mut sum: Reg<u32>, censuses: Span<u32>, word: usize| {
            for piece in censuses
                .slice(word.min(censuses.len())..)
                .step_by(CENSUS_WORDS)
                .chunks(w.target().max_repeat_count)
            {
                sum = w.fold(piece.len(), sum, |op, sum| {
                    let count = op.load(piece);
                    op.iadd(sum, count)
                });
            }
            sum
        };
        board.round(tile, |w, board| {
            w.add_slots("load the vertex state and exit", STATE_SLOTS);
            let keys: Vec<_> = (0..keys.len()).map(|word| w.load(keys, word)).collect();
            let (column, totals) = (my_column(w, row), [0, 2].map(|word| w.load(row_census, word)));
            let (before, skip) = elements_before(w, (column, &keys), self.rank, totals, |w, word| {
                let none = w.constant(0);
                let on_other_tiles = add(w, none, earlier, word);
                add(w, on_other_tiles, own.slice(..w.id() * CENSUS_WORDS), word)
            });
            board.post(w, &[before, skip]);
        });
        board.round(tile, |w, board| {
            if w.id() > 0 {
                return;
            }
            let (share, before, skip) = (w.claim(share), board.sum(w, 0, w.count()), board.own(w, 1));
            w.store(share, 0, before);
            // The median is on an earlier tile if `skip` is negative, and on a later one if all come before it.
            let (last, value) = (w.constant(row.data.len() as u32 - 1), share.slice(1..));
            let (is_later, is_earlier, at) = (w.ult(last, before), w.shr(skip, 31), w.imin(before, last));
            let (is_elsewhere, zero) = (w.ior(is_later, is_earlier), w.constant(0));
            row.data.copy_through(w, at, value, |w, bits| w.select(is_elsewhere, zero, bits));
        });
    }
}

pub(crate) const ENTRY: Entry = Entry {
    name: "median_locate",
    summary: "finds which of the elements that equal a key is the median: the middle one of some zeros, here",
    dtypes: &crate::entry::ALL_BUT_F64,
    has_uint_form: true,
    check,
};

fn check(request: &Request) -> Result<BenchRun, CheckError> {
    let (order, workers, len) = (request.order(), request.target.workers, request.row_len()?);
    let (zeros, keys) = (HostTensor::build(request.dtype, &[len], |_| {})?, zero_keys(request.dtype));
    let census = request.bench(MedianCensus { order, workers }, zeros.clone()).input("keys", &keys).run()?;
    let bench = request
        .bench(MedianLocate { order, rank: len / 2, workers }, zeros)
        .input("keys", &keys)
        .input::<u32>("earlier", &[]);
    let run = bench
        .input("row_census", census.output::<u32>("census"))
        .input("worker_census", census.output::<u32>("worker_census"))
        .run()?;
    expect(run, "share", HostTensor::vector(&[len as u32 / 2, 0, 0][..=words_each(request.dtype)]))
}

#[cfg(test)]
mod tests {
    #[test]
    fn finds_the_middle_of_equal_elements() {
        super::ENTRY.sweep(&[(1, 1), (7, 1), (200, 1)]);
    }
}
