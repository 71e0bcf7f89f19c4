//! `median_locate`: one tile's share of the index and the value of a long row's median.

use sim::prelude::*;
use sim::{BenchRun, HostTensor};

use super::board::{Board, sum};
use super::census::{BELOW, CENSUS_WORDS, EQUAL, MedianCensus, NANS, zero_state};
use super::counting::{Column, Order, Test};
use super::earlier::Earlier;
use super::find::{Sought, find_together};
use super::radix::UNKNOWN_RANK;
use super::rows::STATE_SLOTS;
use super::state::State;
use crate::entry::{CheckError, Entry, Request, expect};
use crate::keys::{Bits, words_each};

/// Writes `share`: the median's index and then its words if it is in `data`, and zeros if not. Summed over a row's
/// tiles, that is the index and the value.
///
/// `row_census` is the census of the whole row, and `worker_census` the one that [`MedianCensus`] left for `data`,
/// whose first element has `first_index`. The [`LEVEL_FIELDS`](super::LEVEL_FIELDS) give those of earlier tiles.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct MedianLocate {
    /// The type and the arithmetic.
    pub order: Order,
    /// The median's position in sorted order.
    pub rank: usize,
    /// Levels in the tree that summed the censuses.
    pub levels: usize,
    /// The target's workers.
    pub workers: usize,
}

impl Vertex for MedianLocate {
    fn name(&self) -> &'static str {
        ENTRY.name
    }

    fn fields(&self) -> Vec<Field> {
        let mut fields = vec![
            Field::input("data", self.order.dtype).random(),
            State::field(self.order),
            Field::input("row_census", DType::U32).len(CENSUS_WORDS),
            Field::input("worker_census", DType::U32).len(CENSUS_WORDS * self.workers),
            Field::parameter("first_index"),
            Field::output("share", DType::U32).len(1 + words_each(self.order.dtype)),
            Field::scratch("is_here", DType::U32, 1),
        ];
        fields.extend(Earlier::fields(self.levels).chain(Board::fields(self.workers)));
        fields
    }

    fn run(&self, tile: &mut Tile) {
        let (row, state) =
            (Column::new(self.order, Bits::input(tile, "data", self.order.dtype)), State::new(tile));
        let [row_census, own] = ["row_census", "worker_census"].map(|name| tile.input::<u32>(name));
        let [share, is_here] = ["share", "is_here"].map(|name| tile.output::<u32>(name));
        let (levels, first_index) = (Earlier::of(tile, self.levels), tile.parameter("first_index"));
        let (is_float, mut board) = (self.order.dtype.is_float(), Board::new(tile));
        // The word of the census that counts what is sought. In a row that has a NaN, that is the first one.
        let word = |w: &mut Worker| {
            let nans = is_float.then(|| w.load(row_census, NANS));
            if nans.is_some_and(|nans| w.branch(nans)) { NANS } else { EQUAL }
        };
        board.round(tile, |w, board| {
            w.add_slots("load the vertex state and exit", STATE_SLOTS);
            let (word, none) = (word(w), w.constant(0));
            let mine = levels.iter().skip(w.id()).step_by(w.count());
            let earlier = mine.fold(none, |sum, level| level.add_to(w, sum, word));
            board.post(w, &[earlier]);
        });
        let sought = |w: &mut Worker| {
            if word(w) == NANS {
                return Sought { row, test: Test::Nan };
            }
            let keys = state.keys(w);
            let (row, key) = row.against(w, &keys);
            Sought { row, test: Test::Equal(key) }
        };
        let start = |w: &mut Worker, board: Board| {
            let word = word(w);
            let mut skip = if word == NANS { w.constant(0) } else { state.rank(w) };
            if word == EQUAL {
                let (rank, below) = (w.constant(self.rank as u32), w.load(row_census, BELOW));
                let (is_unknown, counted) = (w.ieq(skip, UNKNOWN_RANK), w.isub(rank, below));
                skip = w.select(is_unknown, counted, skip);
            }
            let (posted, counts) = (board.posted(w, 0), own.slice(word..).step_by(CENSUS_WORDS));
            let earlier = sum(w, posted.slice(..self.levels.min(w.count())));
            let skip = w.isub(skip, earlier);
            if w.id() == 0 {
                let (matches, out) = (sum(w, counts), w.claim(is_here));
                let holds = w.ult(skip, matches);
                w.store(out, 0, holds);
            }
            (counts, skip)
        };
        find_together(tile, &mut board, sought, start, |w, position| {
            let (share, is_here, zero) = (w.claim(share), w.share(is_here), w.constant(0));
            let (is_here, first) = (w.load(is_here, 0), w.parameter(first_index));
            let index = w.iadd(first, position);
            let index = w.select(is_here, index, zero);
            w.store(share, 0, index);
            row.data.copy_through(w, position, share.slice(1..), |w, bits| w.select(is_here, bits, zero));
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
    let zeros = HostTensor::build(request.dtype, &[len], |_| {})?;
    let (state, census) =
        (zero_state(request.dtype, len as u32 / 2), MedianCensus { order, needs_below: false, workers });
    let census = request.bench(census, zeros.clone()).input("state", &state).run()?;
    let bench = request
        .bench(MedianLocate { order, rank: len / 2, levels: 0, workers }, zeros)
        .input("state", &state)
        .parameter("first_index", 0);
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
        super::ENTRY.sweep(&[(1, 1), (7, 1), (200, 1), (5001, 1)]);
    }
}
