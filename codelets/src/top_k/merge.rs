//! `top_k_merge`: a slice of the merge of two lists.

use std::ops::Range;

use sim::prelude::*;
use sim::{BenchRun, HostTensor};

use super::Ranking;
use super::lists::{List, gather, merge};
use crate::entry::{CheckError, Entry, Request, expect};
use crate::keys::{Bits, elements_each};
use crate::model;

/// Pointers and lengths of the fields, and the exit.
const STATE_SLOTS: usize = 10;

/// Writes some entries of the merge of two lists, which lie end to end in `list_keys`, `list_values` and
/// `list_indices`. The first list is of earlier elements than the second.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TopKMerge {
    /// Which are best.
    pub ranking: Ranking,
    /// Entries in each list, below 2^15 in all. The second may have none.
    pub lens: [usize; 2],
    /// The entries to write.
    pub slice: Range<usize>,
}

impl Vertex for TopKMerge {
    fn name(&self) -> &'static str {
        ENTRY.name
    }

    fn fields(&self) -> Vec<Field> {
        let (dtype, entries) = (self.ranking.dtype, self.lens[0] + self.lens[1]);
        let mut fields = List::fields(self.ranking, self.slice.len());
        fields.extend([
            Field::input("list_keys", DType::U32).len(entries * self.ranking.words()),
            Field::input("list_values", dtype).len(entries * elements_each(dtype)),
            Field::input("list_indices", DType::I32).len(entries),
        ]);
        fields
    }

    fn run(&self, tile: &mut Tile) {
        let (ranking, [earlier, later]) = (self.ranking, self.lens);
        let values = sim::with_element!(ranking.dtype, T => tile.input::<T>("list_values").cast());
        let (keys, values) = (ranking.keys_in(tile.input("list_keys")), ranking.keys_in(values));
        let (indices, out) = (Bits::input(tile, "list_indices", DType::I32), List::new(tile, ranking));
        tile.each_worker(|w| {
            w.add_slots("load the vertex state and exit", STATE_SLOTS);
            let mine = w.my_part(self.slice.len(), 1);
            if mine.is_empty() {
                return;
            }
            let (first, out) = (self.slice.start + mine.start, out.claim(w, ranking, mine));
            merge(w, keys, [0..earlier, earlier..earlier + later], first, out.indices);
            gather(w, keys, out.indices, out.keys);
            gather(w, values, out.indices, out.values);
            gather(w, indices, out.indices, out.indices);
        });
    }
}

pub(crate) const ENTRY: Entry = Entry {
    name: "top_k_merge",
    summary: "merges two sorted lists: the middle half of their merge, here",
    dtypes: &[DType::I32, DType::I64],
    has_uint_form: false,
    check,
};

fn check(request: &Request) -> Result<BenchRun, CheckError> {
    let (data, len) = (request.data()?, request.row_len()? * request.regions);
    if len >= 1 << 15 {
        return Err(CheckError::BadRequest("it takes fewer than 32,768 elements".into()));
    }
    // These elements are their own keys.
    let (ranking, cut) = (Ranking { smallest: true, ..request.ranking() }, len.div_ceil(3));
    let order = [ranking.sorted(&data, 0..cut), ranking.sorted(&data, cut..len)].concat();
    let (lists, slice) = (model::pick(&data, &order), len / 4..len - len / 4);
    let keys = HostTensor::build(DType::U32, &[len * ranking.words()], |bytes| {
        bytes.copy_from_slice(lists.bytes())
    })?;
    let expected = model::indices(ranking.sorted(&data, 0..len).drain(slice.clone()));
    let bench = Bench::new(TopKMerge { ranking, lens: [cut, len - cut], slice }).target(&request.target);
    let bench = bench
        .tensor("list_keys", keys)
        .tensor("list_values", lists)
        .tensor("list_indices", model::indices(order));
    expect(bench.run()?, "indices", expected)
}

#[cfg(test)]
mod tests {
    #[test]
    fn agrees_with_a_stable_sort() {
        super::ENTRY.sweep(&[(1, 1), (2, 1), (9, 1), (700, 1)]);
    }
}
