//! PopLibs' first stage of argmax: an extreme and its index from each worker's share of part of a row.

use sim::prelude::*;
use sim::{BenchRun, HostTensor};

use super::search::{Partial, Search};
use crate::entry::{CheckError, Entry, Request, expect};
use crate::keys::Bits;
use crate::model;

pub(crate) const ENTRY: Entry = Entry {
    name: "argmax_gather",
    summary: "The extreme of each worker's share of part of a row, and its index",
    dtypes: &DType::ALL,
    has_uint_form: true,
    check: |request| check(ArgmaxGather(Search::requested(request)?), request, request.data()?),
};

/// No worker is given fewer elements than this, unless they are the last.
pub const LEAST_WORKER_SHARE: usize = 32;

/// With the 27 that are spelt out, a busy worker takes the 29 slots that Graphcore's assembly does outside its loop,
/// although that has no check for NaN.
const SHARE_SLOTS: usize = 2;
/// With finding the worker's number, Graphcore's estimate of 22 for the entry and exit of its compiled C++.
const COMPILED_SETUP_SLOTS: usize = 18;
/// With the 11 that are spelt out, its estimate of 25 for each share.
const COMPILED_SHARE_SLOTS: usize = 14;

/// Searches `data` in consecutive shares, and writes [`partials`](Self::partials) `values` and `indices`.
/// Indices count from the parameter `first_index`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ArgmaxGather(pub Search);

impl ArgmaxGather {
    /// How many partials `len` elements give.
    pub fn partials(len: usize, workers: usize) -> usize {
        len.div_ceil(share(len, workers))
    }
}

fn share(len: usize, workers: usize) -> usize {
    len.div_ceil(workers).max(LEAST_WORKER_SHARE)
}

impl Vertex for ArgmaxGather {
    fn name(&self) -> &'static str {
        ENTRY.name
    }

    fn fields(&self) -> Vec<Field> {
        vec![
            Field::input("data", self.0.goal.dtype),
            Field::parameter("first_index"),
            Field::output("values", self.0.partial_type()),
            Field::output("indices", DType::I32).len_of("values", 0),
        ]
    }

    fn run(&self, tile: &mut Tile) {
        let search = self.0;
        let (data, partial) = (Bits::input(tile, "data", search.goal.dtype), Partial::of(tile, search));
        let (first_index, workers) = (tile.parameter("first_index"), tile.target().workers);
        let (share, partials) = (share(data.len(), workers), Self::partials(data.len(), workers));
        let search_share = |w: &mut Worker, number: usize| {
            let elements = data.slice(number * share..data.len().min((number + 1) * share));
            let winner = search.find(w, elements);
            let (first, skipped) = (w.parameter(first_index), w.constant((number * share) as u32));
            let first = w.iadd(first, skipped);
            let index = w.iadd(first, winner.at);
            search.write(w, elements, winner, index, partial(number));
        };
        tile.each_worker(|w| {
            if search.is_assembly() {
                w.add_slots("find the share", SHARE_SLOTS);
                if w.id() < partials {
                    search_share(w, w.id());
                }
            } else if w.id() == 0 {
                // PopLibs' C++ vertex leaves every share to its first worker.
                w.add_slots("set-up", COMPILED_SETUP_SLOTS);
                w.each(0..partials, |w, number| {
                    w.add_slots("find the share", COMPILED_SHARE_SLOTS);
                    search_share(w, number);
                });
            } else {
                w.jump();
            }
        });
    }
}

fn check(vertex: ArgmaxGather, request: &Request, data: HostTensor) -> Result<BenchRun, CheckError> {
    const FIRST_INDEX: usize = 1000;
    let (len, share) = (data.len(), share(data.len(), request.target.workers));
    let winner = |start: usize| vertex.0.goal.on_host(&data, start..len.min(start + share));
    let winners: Vec<_> = (0..len).step_by(share).map(winner).collect();
    let values = model::widened(model::pick(&data, &winners));
    let bench = Bench::new(vertex)
        .target(&request.target)
        .tensor("data", data)
        .offset("data", request.offset)
        .parameter("first_index", FIRST_INDEX as u32)
        .output("values", winners.len());
    let run = expect(bench.run()?, "indices", model::indices(winners.iter().map(|at| FIRST_INDEX + at)))?;
    expect(run, "values", values)
}

#[cfg(test)]
mod tests {
    use super::super::search::all_searches;
    use super::*;

    #[test]
    fn ties_zeros_and_nan_are_right_in_every_form() {
        for search in all_searches() {
            for (offset, len) in [1, 2, 5, 32, 33, 191, 193, 700].into_iter().enumerate() {
                let request = Request { offset, ..Request::new(search.goal.dtype, len) };
                for with_nan in [false, true] {
                    check(ArgmaxGather(search), &request, model::awkward(search.goal.dtype, len, with_nan))
                        .unwrap();
                }
            }
        }
    }

    #[test]
    fn a_share_may_be_longer_than_a_repeat() {
        for search in all_searches() {
            let mut request = Request::new(search.goal.dtype, 6 * 60);
            request.target.max_repeat_count = 15;
            check(ArgmaxGather(search), &request, request.data().unwrap()).unwrap();
        }
    }

    #[test]
    fn floats_cost_what_the_assembly_does() {
        for dtype in [DType::F16, DType::F32] {
            let run = ENTRY.run(&Request::new(dtype, 40)).unwrap();
            assert_eq!(run.worker_slots, [29 + 3 * 32, 29 + 3 * 8, 6, 6, 6, 6]);
        }
    }

    #[test]
    fn integers_run_on_one_worker() {
        for dtype in [DType::I32, DType::U32] {
            let run = ENTRY.run(&Request::new(dtype, 600)).unwrap();
            assert_eq!(run.worker_slots, [22 + 6 * (25 + 6 * 100), 5, 5, 5, 5, 5]);
        }
    }
}
