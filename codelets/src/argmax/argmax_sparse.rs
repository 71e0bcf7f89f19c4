//! PopLibs' later stages of argmax: the best of a few partials, with the index that came with it.

use sim::prelude::*;
use sim::{BenchRun, HostTensor};

use super::search::{Partial, Search};
use crate::entry::{CheckError, Entry, Request, expect};
use crate::keys::Bits;
use crate::model;

pub(crate) const ENTRY: Entry = Entry {
    name: "argmax_sparse",
    summary: "The extreme of some partial results, and the index that came with it",
    dtypes: &DType::ALL,
    has_uint_form: true,
    check: |request| check(ArgmaxSparse(Search::requested(request)?), request, request.data()?),
};

/// With the 8 that are spelt out, as many for its compiled C++ as the 18 slots that Graphcore's assembly takes outside
/// its loop. Floats take 20 with their check for NaN, which the assembly lacks.
const COMPILED_SETUP_SLOTS: usize = 10;

/// Writes the winner of `data`, which is not empty, to `values`, and its label to `indices`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ArgmaxSparse(pub Search);

impl Vertex for ArgmaxSparse {
    fn name(&self) -> &'static str {
        ENTRY.name
    }

    fn fields(&self) -> Vec<Field> {
        vec![
            Field::input("data", self.0.goal.dtype),
            Field::input("labels", DType::I32).len_of("data", 0),
            Field::output("values", self.0.partial_type()).len(1),
            Field::output("indices", DType::I32).len(1),
        ]
    }

    fn workers(&self) -> Workers {
        Workers::One
    }

    fn run(&self, tile: &mut Tile) {
        let search = self.0;
        let (data, labels) = (Bits::input(tile, "data", search.goal.dtype), tile.input::<i32>("labels"));
        let partial = Partial::of(tile, search);
        tile.each_worker(|w| {
            w.add_slots("set-up", if search.is_assembly() { 0 } else { COMPILED_SETUP_SLOTS });
            let winner = search.find(w, data);
            let label = w.load(labels, winner.at);
            search.write(w, data, winner, label, partial(0));
        });
    }
}

fn check(vertex: ArgmaxSparse, request: &Request, data: HostTensor) -> Result<BenchRun, CheckError> {
    let (winner, label) = (vertex.0.goal.on_host(&data, 0..data.len()), |at| 3 * at + 1);
    let value = model::widened(model::pick(&data, &[winner]));
    let bench = Bench::new(vertex)
        .target(&request.target)
        .tensor("labels", model::indices((0..data.len()).map(label)))
        .tensor("data", data)
        .offset("data", request.offset);
    expect(expect(bench.run()?, "indices", model::indices([label(winner)]))?, "values", value)
}

#[cfg(test)]
mod tests {
    use super::super::search::all_searches;
    use super::*;

    #[test]
    fn ties_zeros_and_nan_are_right_in_every_form() {
        for search in all_searches() {
            for (offset, len) in [1, 2, 3, 4, 7, 32].into_iter().enumerate() {
                let request = Request { offset, ..Request::new(search.goal.dtype, len) };
                for with_nan in [false, true] {
                    check(ArgmaxSparse(search), &request, model::awkward(search.goal.dtype, len, with_nan))
                        .unwrap();
                }
            }
        }
    }

    #[test]
    fn floats_cost_the_assembly_and_the_nan_check() {
        assert_eq!(ENTRY.run(&Request::new(DType::F32, 32)).unwrap().worker_slots, [20 + 3 * 32]);
    }
}
