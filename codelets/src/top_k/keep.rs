//! `top_k_keep`: one tile's share of the elements of a long row that pass a threshold.

use sim::prelude::*;
use sim::{BenchRun, HostTensor, Target};

use super::Ranking;
use super::lists::fold;
use crate::entry::{CheckError, Entry, Request, expect};
use crate::histogram::tile_counts::{CountTypes, TileCounts};
use crate::keys::{Bits, LOWEST_KEY};
use crate::median::{CENSUS_WORDS, Earlier, MedianCensus, Order, State, my_range};
use crate::number::Number;

/// Pointers and lengths of the fields, and the exit.
const STATE_SLOTS: usize = 14;

/// Puts the best `k` elements of a row in places of their own: first those that beat the threshold, in index order,
/// and then the first that tie with it. `counts` has zeros but for the elements of `data`, so that its sum over a
/// row's tiles has them all. It holds `k + 1` values and as many indices, of which the last mean nothing.
///
/// `state` has the threshold, and `ranked` has the key of each element. The three kinds of census are of those keys,
/// as for [`MedianLocate`](crate::median::MedianLocate).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TopKKeep {
    ranking: Ranking,
    k: usize,
    counts: TileCounts,
    levels: usize,
}

impl TopKKeep {
    /// For the best `k` on `target`, where a tree of so many `levels` has summed the censuses.
    pub fn new(target: &Target, ranking: Ranking, k: usize, levels: usize) -> Self {
        let types = CountTypes { inside: DType::U32, output: DType::U32 };
        Self { ranking, k, counts: TileCounts::new(target, (k + 1) * (ranking.words() + 1), types), levels }
    }

    /// Words in `counts`.
    pub fn width(self) -> usize {
        self.counts.width
    }

    /// Where in `counts` the indices start.
    pub fn first_index(self) -> usize {
        (self.k + 1) * self.ranking.words()
    }
}

impl Vertex for TopKKeep {
    fn name(&self) -> &'static str {
        ENTRY.name
    }

    fn fields(&self) -> Vec<Field> {
        let mut fields = vec![
            Field::input("data", self.ranking.dtype).random(),
            Field::input("ranked", self.ranking.key_type()).len_of("data", 0).random(),
            State::field(Order { dtype: self.ranking.key_type(), on_floats: false }),
            Field::input("row_census", DType::U32).len(CENSUS_WORDS),
            Field::input("worker_census", DType::U32).len(CENSUS_WORDS * self.counts.workers),
            Field::parameter("first_index"),
        ];
        fields.extend(Earlier::fields(self.levels).chain(self.counts.fields()));
        fields
    }

    fn run(&self, tile: &mut Tile) {
        let (ranking, first_index) = (self.ranking, tile.parameter("first_index"));
        let (data, ranked) =
            (Bits::input(tile, "data", ranking.dtype), Bits::input(tile, "ranked", ranking.key_type()));
        let [row_census, own] = ["row_census", "worker_census"].map(|name| tile.input::<u32>(name));
        let (state, levels) = (State::new(tile), Earlier::of(tile, self.levels));
        self.counts.run(tile, |w, kept| {
            w.add_slots("load the vertex state and exit", STATE_SLOTS);
            let mine = my_range(w, ranking.key_type(), data.len());
            let (data, ranked, own) =
                (data.slice(mine.clone()), ranked.slice(mine.clone()), own.slice(..w.id() * CENSUS_WORDS));
            let (none, all_better) = (w.constant(0), w.load(row_census, 0));
            let places = (sum(w, &levels, own, 0, none), sum(w, &levels, own, 1, all_better));
            // The median's low keys are signed.
            let keys = state.keys(w);
            let threshold = Number { high: keys[0], low: keys.get(1).map(|&low| w.ixor(low, LOWEST_KEY)) };
            let (first, start, nowhere) =
                (w.parameter(first_index), w.constant(mine.start as u32), w.constant(self.k as u32));
            let (values, indices) = (kept.slice(..self.first_index()), kept.slice(self.first_index()..));
            let (mut next, limits) = ([places.0, places.1, w.iadd(first, start)], (threshold, nowhere));
            if ranking.words() > 1 {
                // No loop body has the registers for keys of two words.
                return w.each(0..data.len(), |w, at| {
                    let key = Number::load(w, ranked, at);
                    next = keep(w, key, limits, next, |w, place, index| {
                        Number::load(w, data, at).store(w, ranking.keys_in(values), place);
                        w.store(indices, place, index);
                    });
                });
            }
            fold(w, data.len(), next, |op, next| {
                // A repeat has too few registers.
                op.long();
                let key = Number::next(op, ranked);
                keep(op, key, limits, next, |op, place, index| {
                    let value = data.load(op);
                    op.store_at(values, place, value);
                    op.store_at(indices, place, index);
                })
            });
        });
    }
}

/// The place for the next element that beats the threshold, that for the next that ties, and the next index.
type Next = [Reg<u32>; 3];

/// Has `store` put the element with `key`, and its index, in its place, which is `nowhere` unless it is kept.
fn keep<O: ScalarOps>(
    op: &mut O,
    key: Number,
    (threshold, nowhere): (Number, Reg<u32>),
    [better, tied, index]: Next,
    store: impl FnOnce(&mut O, Reg<u32>, Reg<u32>),
) -> Next {
    let (is_better, is_tied) = (key.is_below(op, threshold, false), key.equals(op, threshold));
    let place = op.select(is_tied, tied, nowhere);
    let place = op.select(is_better, better, place);
    let place = op.imin(place, nowhere);
    store(op, place, index);
    [op.iadd(better, is_better), op.iadd(tied, is_tied), op.iadd(index, 1)]
}

/// `start`, and one word of the census of each earlier tile and of each of `workers`.
fn sum(w: &mut Worker, levels: &[Earlier], workers: Span<u32>, word: usize, start: Reg<u32>) -> Reg<u32> {
    let of_tiles = levels.iter().fold(start, |sum, level| level.add_to(w, sum, word));
    (word..workers.len()).step_by(CENSUS_WORDS).fold(of_tiles, |sum, at| {
        let count = w.load(workers, at);
        w.iadd(sum, count)
    })
}

pub(crate) const ENTRY: Entry = Entry {
    name: "top_k_keep",
    summary: "gathers the elements that pass a threshold: the smallest K, here (K: --levels)",
    dtypes: &[DType::I32],
    has_uint_form: false,
    check,
};

/// These elements are their own keys.
fn check(request: &Request) -> Result<BenchRun, CheckError> {
    let (data, ranking) = (request.data()?, Ranking { smallest: true, ..request.ranking() });
    let (k, elements) =
        (request.levels.clamp(1, request.row_len()?), data.values::<i32>().unwrap_or_default());
    let mut kept = ranking.sorted(&data, 0..data.len())[..k].to_vec();
    let (threshold, vertex) = (elements[kept[k - 1]], TopKKeep::new(&request.target, ranking, k, 0));
    kept.sort_by_key(|&at| (elements[at] == threshold, at));
    let census = MedianCensus {
        order: Order { dtype: DType::I32, on_floats: false },
        needs_below: true,
        workers: request.target.workers,
    };
    let census = request.bench(census, data.clone()).input("state", &[threshold as u32, 0]).run()?;
    let bench = request
        .bench(vertex, data.clone())
        .tensor("ranked", data.clone())
        .input("state", &[threshold as u32, 0]);
    let bench = bench.input("row_census", census.output::<u32>("census"));
    let run = bench
        .input("worker_census", census.output::<u32>("worker_census"))
        .parameter("first_index", 0)
        .run()?;
    let mut expected = run.output::<u32>("counts").to_vec();
    for (place, at) in kept.into_iter().enumerate() {
        (expected[place], expected[vertex.first_index() + place]) = (elements[at] as u32, at as u32);
    }
    expect(run, "counts", HostTensor::vector(&expected))
}

#[cfg(test)]
mod tests {
    #[test]
    fn keeps_the_smallest() {
        super::ENTRY.sweep(&[(1, 1), (7, 3), (200, 9)]);
    }
}
