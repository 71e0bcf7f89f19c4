//! `median_ranks`: one tile's search of a few of a row's elements for the median.

use std::ops::Range;

use sim::prelude::*;
use sim::{BenchRun, HostTensor};

use super::counting::{Column, Order, Test};
use super::rows::{STATE_SLOTS, first_nan};
use crate::entry::{CheckError, Entry, Request, expect};
use crate::keys::{Bits, Keys, LOWEST_KEY, words_each};
use crate::model;

/// Cutting a worker's part at a candidate, into two pointers and two lengths.
const CUT_SLOTS: usize = 6;

/// Finds where each of the `candidates` would come in a stable sort of the row `data`.
///
/// `share` has a part for each of `ranks`. If a candidate has that rank, or is the first NaN, the part is its
/// index and then its words. If not, it is zeros.
/// Summed over tiles that divide the row's candidates, that is the index and the value.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct MedianRanks {
    /// The type and the arithmetic.
    pub order: Order,
    /// Positions in the row.
    pub candidates: Range<usize>,
    /// The positions in sorted order of the elements to select.
    pub ranks: Vec<usize>,
    /// The target's workers.
    pub workers: usize,
}

impl Vertex for MedianRanks {
    fn name(&self) -> &'static str {
        "median_ranks"
    }

    fn fields(&self) -> Vec<Field> {
        vec![
            Field::input("data", self.order.dtype).random(),
            Field::output("share", DType::U32).len(self.ranks.len() * (1 + words_each(self.order.dtype))),
            Field::scratch("posts", DType::U32, self.workers * (self.candidates.len() + 1)),
        ]
    }

    fn run(&self, tile: &mut Tile) {
        let row = Column::new(self.order, Bits::input(tile, "data", self.order.dtype));
        let (share, posts) = (tile.output::<u32>("share"), tile.output::<u32>("posts"));
        let (len, count) = (row.data.len(), self.candidates.len());
        // Each worker posts how many of its elements come before each candidate, then its first NaN.
        tile.each_worker(|w| {
            w.add_slots("load the vertex state and exit", STATE_SLOTS);
            let mine = w.my_part(len, w.target().lanes(self.order.dtype));
            let post = w.claim(posts.row(w.id(), count + 1));
            w.each(self.candidates.clone().enumerate(), |w, (slot, candidate)| {
                let earlier = sorted_before(w, row, mine.clone(), candidate);
                w.store(post, slot, earlier);
            });
            let nan = match first_nan(w, row.slice(mine.clone())) {
                Some(within) => {
                    let start = w.constant(mine.start as u32);
                    w.iadd(start, within)
                }
                None => w.constant(len as u32),
            };
            w.store(post, count, nan);
        });
        tile.each_worker(|w| {
            if w.id() > 0 {
                return;
            }
            let (posts, share) = (w.share(posts), w.claim(share));
            let over_workers =
                |w: &mut Worker, slot, with: fn(&mut Worker, Reg<u32>, Reg<u32>) -> Reg<u32>| {
                    let first = w.load(posts, slot);
                    (1..self.workers).fold(first, |all, worker| {
                        let next = w.load(posts, worker * (count + 1) + slot);
                        with(w, all, next)
                    })
                };
            let nan = over_workers(w, count, |w, a, b| w.imin(a, b));
            let (end, zero) = (w.constant(len as u32), w.constant(0));
            let has_nan = w.ult(nan, end);
            for (&rank, share) in self.ranks.iter().zip(share.chunks(1 + words_each(self.order.dtype))) {
                let (rank, mut found, mut index) = (w.constant(rank as u32), zero, zero);
                w.each(self.candidates.clone().enumerate(), |w, (slot, candidate)| {
                    let (place, here) =
                        (over_workers(w, slot, |w, a, b| w.iadd(a, b)), w.constant(candidate as u32));
                    let (is_nan, is_median) = (w.ieq(nan, here), w.ieq(place, rank));
                    let wins = w.select(has_nan, is_nan, is_median);
                    (found, index) = (w.ior(found, wins), w.select(wins, here, index));
                });
                w.store(share, 0, index);
                row.data.copy_through(w, index, share.slice(1..), |w, bits| w.select(found, bits, zero));
            }
        });
    }
}

/// How many elements of `part` a stable sort puts before `candidate`: earlier ones that are not above it,
/// and later ones that are below it.
fn sorted_before(w: &mut Worker, row: Column, part: Range<usize>, candidate: usize) -> Reg<u32> {
    w.add_slots("cut the part at the candidate", CUT_SLOTS);
    let bits = row.data.fetch(w, candidate);
    let mut keys = vec![Keys::new(w, row.order.dtype).of(w, bits)];
    if let Bits::Pairs { low, .. } = row.data {
        let (low, sign) = (w.load(low, candidate), w.constant(LOWEST_KEY));
        keys.push(w.ixor(low, sign));
    }
    let ((row, key), cut) = (row.against(w, &keys), candidate.clamp(part.start, part.end));
    let next = w.iadd(key, 1);
    let not_above = row.slice(part.start..cut).count(w, Test::Below(next));
    // The greatest key has no next one, and nothing is above it.
    let (wrapped, all) = (w.ilt(next, key), w.constant((cut - part.start) as u32));
    let (earlier, later) =
        (w.select(wrapped, all, not_above), row.slice(cut..part.end).count(w, Test::Below(key)));
    w.iadd(earlier, later)
}

pub(crate) const ENTRY: Entry = Entry {
    name: "median_ranks",
    summary: "ranks some of a row's elements, to see if one is the median: the median and the one before, here",
    dtypes: &crate::entry::ALL_BUT_F64,
    has_uint_form: true,
    check,
};

fn check(request: &Request) -> Result<BenchRun, CheckError> {
    let (data, size) = (request.data()?, request.dtype.bytes());
    let median = model::median(&data, 0..request.row_len()? * request.regions);
    // A half is written twice, to fill its word.
    let value = data.bytes()[median * size..][..size].repeat(if size == 2 { 2 } else { 1 });
    let words = value.chunks(4).map(|word| u32::from_ne_bytes(word.try_into().expect("whole words")));
    let expected: Vec<u32> = [median as u32].into_iter().chain(words).collect();
    let candidates = median.saturating_sub(1)..median + 1;
    let ranks = vec![(data.len() - 1) / 2];
    let vertex = MedianRanks { order: request.order(), candidates, ranks, workers: request.target.workers };
    expect(request.bench(vertex, data).run()?, "share", HostTensor::vector(&expected))
}

#[cfg(test)]
mod tests {
    #[test]
    fn finds_the_median_among_its_candidates() {
        super::ENTRY.sweep(&[(1, 1), (2, 1), (7, 1), (200, 1)]);
    }
}
