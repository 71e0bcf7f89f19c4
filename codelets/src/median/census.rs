//! `median_census`: how one tile's part of a long row stands to the median's key.

use sim::prelude::*;
use sim::{BenchRun, HostTensor};

use super::counting::{Column, Order};
use super::rows::STATE_SLOTS;
use super::shared::{Board, census, my_column};
use crate::entry::{CheckError, Entry, Request, expect};
use crate::keys::{Bits, LOWEST_KEY, words_each};

/// Words in a census: the elements below the key, those equal to it, and a count that is not 0 if any is NaN.
pub const CENSUS_WORDS: usize = 3;

/// Writes the census of `data` against `keys`: each worker's to `worker_census`, and their sum to `census`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct MedianCensus {
    /// The type and the arithmetic.
    pub order: Order,
    /// The target's workers.
    pub workers: usize,
}

impl Vertex for MedianCensus {
    fn name(&self) -> &'static str {
        "median_census"
    }

    fn fields(&self) -> Vec<Field> {
        let [board, other_board] = Board::fields(self.workers);
        vec![
            Field::input("data", self.order.dtype).random(),
            Field::input("keys", DType::U32).len(self.order.key_words()),
            Field::output("census", DType::U32).len(CENSUS_WORDS),
            Field::output("worker_census", DType::U32).len(CENSUS_WORDS * self.workers),
            board,
            other_board,
        ]
    }

    fn run(&self, tile: &mut Tile) {
        let (row, keys) =
            (Column::new(self.order, Bits::input(tile, "data", self.order.dtype)), tile.input::<u32>("keys"));
        let (total, own, mut board) =
            (tile.output::<u32>("census"), tile.output::<u32>("worker_census"), Board::new(tile));
        board.round(tile, |w, board| {
            w.add_slots("load the vertex state and exit", STATE_SLOTS);
            let keys: Vec<_> = (0..keys.len()).map(|word| w.load(keys, word)).collect();
            let (column, own) = (my_column(w, row), w.claim(own.row(w.id(), CENSUS_WORDS)));
            let counts = census(w, column, &keys);
            counts.iter().enumerate().for_each(|(word, &count)| w.store(own, word, count));
            board.post(w, &counts);
        });
        board.round(tile, |w, board| {
            w.each((w.id()..CENSUS_WORDS).step_by(w.count()), |w, word| {
                let (sum, out) = (board.sum(w, word, w.count()), w.claim(total.row(word, 1)));
                w.store(out, 0, sum);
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

/// The keys of a type's zero.
pub(crate) fn zero_keys(dtype: DType) -> Vec<u32> {
    let high = if matches!(dtype, DType::U32 | DType::U64) { LOWEST_KEY } else { 0 };
    [high, LOWEST_KEY][..words_each(dtype)].to_vec()
}

fn check(request: &Request) -> Result<BenchRun, CheckError> {
    let data = request.data()?;
    let expected = sim::with_element!(request.dtype, T => {
        let count = |test: fn(&T, &T) -> bool| data.values::<T>().into_iter().flatten().filter(|x| test(x, &T::default())).count() as u32;
        [count(T::lt), count(T::eq), 0]
    });
    let vertex = MedianCensus { order: request.order(), workers: request.target.workers };
    expect(
        request.bench(vertex, data).input("keys", &zero_keys(request.dtype)).run()?,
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
