//! `median_census`: how one tile's part of a long row stands to the median's key.

use sim::prelude::*;
use sim::{BenchRun, HostTensor};

use super::board::{my_piece, sum};
use super::counting::{Column, Order, Test};
use super::radix::UNKNOWN_RANK;
use super::rows::STATE_SLOTS;
use super::state::State;
use crate::entry::{CheckError, Entry, Request, expect};
use crate::keys::{Bits, LOWEST_KEY, infinity_key, words_each};

/// Words in a census: the elements below the key, those equal to it, and a count that is not 0 if any is NaN.
pub const CENSUS_WORDS: usize = 3;
pub(super) const BELOW: usize = 0;
pub(super) const EQUAL: usize = 1;
pub(super) const NANS: usize = 2;

/// The last two words of a census of `column` against `keys`.
pub(super) fn equal_and_nans(w: &mut Worker, column: Column, keys: &[Reg<u32>]) -> [Reg<u32>; 2] {
    let (relative, mut key) = column.against(w, keys);
    if column.order.on_floats {
        // A row that has NaNs may settle on one, which would set the flag of workers that have none.
        let infinity = infinity_key(column.order.dtype);
        let raised = w.imax(key, infinity.wrapping_neg());
        key = w.imin(raised, infinity);
    }
    relative.count_noting_nan(w, Test::Equal(key))
}

/// The first word of a census.
pub(super) fn below(w: &mut Worker, column: Column, keys: &[Reg<u32>]) -> Reg<u32> {
    let (relative, key) = column.against(w, keys);
    relative.count(w, Test::Below(key))
}

/// Writes the census of `data` against the keys of `state`: each worker's to `worker_census`, and their sum to `census`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct MedianCensus {
    /// The type and the arithmetic.
    pub order: Order,
    /// Whether to count the elements below the key even if the state has the rank among ties. If not, that is 0.
    pub needs_below: bool,
    /// The target's workers.
    pub workers: usize,
}

impl Vertex for MedianCensus {
    fn name(&self) -> &'static str {
        ENTRY.name
    }

    fn fields(&self) -> Vec<Field> {
        vec![
            Field::input("data", self.order.dtype).random(),
            State::field(self.order),
            Field::output("census", DType::U32).len(CENSUS_WORDS),
            Field::output("worker_census", DType::U32).len(CENSUS_WORDS * self.workers),
        ]
    }

    fn run(&self, tile: &mut Tile) {
        let (row, state) =
            (Column::new(self.order, Bits::input(tile, "data", self.order.dtype)), State::new(tile));
        let [total, by_worker] = ["census", "worker_census"].map(|name| tile.output::<u32>(name));
        tile.each_worker(|w| {
            w.add_slots("load the vertex state and exit", STATE_SLOTS);
            let (keys, column, none) = (state.keys(w), my_piece(w, row), w.constant(0));
            let below = if self.needs_below {
                below(w, column, &keys)
            } else {
                let rank = state.rank(w);
                let is_needed = w.ieq(rank, UNKNOWN_RANK);
                w.when(is_needed, none, |w, _| below(w, column, &keys))
            };
            let ([equal, nans], own) =
                (equal_and_nans(w, column, &keys), w.claim(by_worker.row(w.id(), CENSUS_WORDS)));
            [below, equal, nans].into_iter().enumerate().for_each(|(word, count)| w.store(own, word, count));
        });
        tile.each_worker(|w| {
            w.each((w.id()..CENSUS_WORDS).step_by(w.count()), |w, word| {
                let (all, out) = (w.share(by_worker), w.claim(total.row(word, 1)));
                let count = sum(w, all.slice(word..).step_by(CENSUS_WORDS));
                w.store(out, 0, count);
            });
        });
    }
}

pub(crate) const ENTRY: Entry = Entry {
    name: "median_census",
    summary: "counts the elements below and equal to a key: that of zero, here",
    dtypes: &crate::entry::ALL_BUT_F64,
    has_uint_form: true,
    check,
};

/// The state of a type's zero, with this rank among its ties.
pub(super) fn zero_state(dtype: DType, rank: u32) -> Vec<u32> {
    let high = if matches!(dtype, DType::U32 | DType::U64) { LOWEST_KEY } else { 0 };
    [&[high, LOWEST_KEY][..words_each(dtype)], &[rank]].concat()
}

fn check(request: &Request) -> Result<BenchRun, CheckError> {
    let data = request.data()?;
    let expected = sim::with_element!(request.dtype, T => {
        let count = |test: fn(&T, &T) -> bool| data.values::<T>().into_iter().flatten().filter(|x| test(x, &T::default())).count() as u32;
        [count(T::lt), count(T::eq), 0]
    });
    let vertex = MedianCensus { order: request.order(), needs_below: true, workers: request.target.workers };
    expect(
        request.bench(vertex, data).input("state", &zero_state(request.dtype, 0)).run()?,
        "census",
        HostTensor::vector(&expected),
    )
}

#[cfg(test)]
mod tests {
    #[test]
    fn counts_against_zero() {
        super::ENTRY.sweep(&[(1, 1), (7, 1), (200, 1)]);
    }
}
