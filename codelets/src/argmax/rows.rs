//! `argmax_rows`: the extreme of every row, or part of a row, that a tile holds.

use std::ops::Range;

use sim::prelude::*;
use sim::{BenchRun, HostTensor};

use super::layout::{Rows, Sharing};
use super::scan::{Goal, Scan};
use super::task::Task;
use super::work;
use crate::entry::{CheckError, Entry, Request, expect};
use crate::keys::elements_each;
use crate::model;

/// The words of a piece in the work list.
const PIECE_WORDS: usize = 8;

/// Finds the winner of each row, or part of a row, in `data`.
///
/// For each `finished` row it writes one of `indices` and, if the task keeps them, [`words_each`](crate::keys::words_each) words of `values`. For
/// each other row it writes one of `partials`. `first_index` is the index in its row of the first element of `data`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ArgmaxRows {
    /// What to look for, and how. Only consecutive rows can use vectors.
    pub task: Task,
    /// How the rows lie.
    pub rows: Rows,
    /// Elements, or partials, in `data`.
    pub elements: usize,
    /// The rows of which no other vertex has a part.
    pub finished: Range<usize>,
    /// Only consecutive rows can be shared by element.
    pub sharing: Sharing,
    /// The target's workers.
    pub workers: usize,
    /// Whether `data` is the `partials` of earlier vertices. There is then no `first_index`.
    pub combines: bool,
}

impl Vertex for ArgmaxRows {
    fn name(&self) -> &'static str {
        "argmax_rows"
    }

    fn fields(&self) -> Vec<Field> {
        let (dtype, words) = (self.task.goal.dtype, self.task.partial_words());
        let (rows, finished) = (self.rows.count(self.elements), self.finished.len());
        let mut fields = Vec::with_capacity(6);
        if self.combines {
            fields.push(Field::input("data", DType::U32).len(self.elements * words));
        } else {
            fields.extend([
                Field::input("data", dtype).len(self.elements).random(),
                Field::parameter("first_index"),
            ]);
        }
        fields.extend(self.rows.is_skewed().then(|| Field::parameter("skew")));
        fields.push(Field::output("partials", DType::U32).len((rows - finished) * words));
        fields.push(Field::output("indices", DType::I32).len(finished));
        if self.task.keeps_values {
            fields.push(Field::output("values", dtype).len(finished * elements_each(dtype)));
        }
        if self.sharing == Sharing::ByElement {
            fields.push(Field::scratch("worker_partials", DType::U32, (rows + self.workers) * words));
        }
        fields
    }

    fn workers(&self) -> Workers {
        if self.sharing == Sharing::Alone { Workers::One } else { Workers::All }
    }

    /// The work list has a piece for each worker and each further row, and one to combine each row that is cut.
    fn table_bytes(&self) -> usize {
        let rows = self.rows.count(self.elements);
        let pieces = self.workers + rows - 1 + rows.min(self.workers - 1);
        if self.sharing == Sharing::ByElement { 4 * PIECE_WORDS * pieces } else { 0 }
    }

    fn run(&self, tile: &mut Tile) {
        work::run(self, tile);
    }
}

pub(crate) const ENTRY: Entry = Entry {
    name: "argmax_rows",
    summary: "the extreme of each row on a tile, by vector maximum and search (rows: --regions)",
    dtypes: &crate::entry::ALL_BUT_F64,
    has_uint_form: true,
    check,
};

fn check(request: &Request) -> Result<BenchRun, CheckError> {
    let (data, len) = (request.data()?, request.row_len()?);
    let goal = Goal { dtype: request.dtype, smallest: false, last: false };
    let (workers, lanes) = (request.target.workers, request.target.lanes(request.dtype));
    let (sharing, each) = match request.regions < workers {
        true => (Sharing::ByElement, request.elements.div_ceil(workers).min(len)),
        false => (Sharing::ByRow, len),
    };
    let on_floats = request.dtype.is_float() && !request.uint;
    let scan = if on_floats { Scan::Vectors(super::best_block(each, lanes)) } else { Scan::Keys };
    let vertex = ArgmaxRows {
        task: Task::new(goal, scan, false, len),
        rows: Rows::Consecutive { first: len, len },
        elements: request.elements,
        finished: 0..request.regions,
        sharing,
        workers,
        combines: false,
    };
    let expected = expected_indices(goal, &data, len);
    let run = request.bench(vertex, data).parameter("first_index", 0).run()?;
    expect(run, "indices", expected)
}

pub(super) fn expected_indices(goal: Goal, data: &HostTensor, len: usize) -> HostTensor {
    model::indices((0..data.len()).step_by(len).map(|start| goal.on_host(data, start..start + len) - start))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_each_rows_extreme() {
        ENTRY.sweep(&[(1, 1), (7, 1), (2, 30), (5, 300), (90, 2), (33, 13), (4000, 1), (700, 7)]);
    }

    #[test]
    fn one_nan_at_most_doubles_the_cycles_of_many_rows_and_infinities_cost_nothing() {
        for (len, count) in [(3, 900), (24, 120), (90, 36), (4096, 6)] {
            let goal = Goal { dtype: DType::F16, smallest: false, last: false };
            let vertex = ArgmaxRows {
                task: Task::new(goal, Scan::Vectors(len), false, len),
                rows: Rows::Consecutive { first: len, len },
                elements: len * count,
                finished: 0..count,
                sharing: Sharing::ByRow,
                workers: 6,
                combines: false,
            };
            let [clean, masked, with_nan] = [f16::ONE, f16::NEG_INFINITY, f16::NAN].map(|odd| {
                let mut data =
                    Vec::from_iter((0..len * count).map(|at| f16::from_f32((at * 37 % 101) as f32)));
                data[len * count / 2 + 1] = odd;
                Bench::new(vertex.clone())
                    .input("data", &data)
                    .parameter("first_index", 0)
                    .run()
                    .unwrap()
                    .cycles
            });
            assert!(masked == clean && with_nan <= 2 * clean, "{len}: {clean}, {masked}, {with_nan}");
        }
    }

    #[test]
    fn ties_and_nans_go_the_right_way_in_tiny_and_in_long_rows() {
        for (dtype, form) in
            crate::entry::ALL_BUT_F64.into_iter().flat_map(|dtype| (0..16).map(move |form| (dtype, form)))
        {
            let [smallest, last, with_nan, keys] = [1, 2, 4, 8].map(|bit| form & bit != 0);
            let goal = Goal { dtype, smallest, last };
            let scan = if keys || !dtype.is_float() { Scan::Keys } else { Scan::Vectors(64) };
            let shapes = [(3, 40), (16, 20), (701, 6), (5, 1), (45, 2), (301, 4)];
            for ((len, count), sharing) in
                shapes.into_iter().flat_map(|shape| [(shape, Sharing::ByRow), (shape, Sharing::ByElement)])
            {
                let data = model::awkward(dtype, len * count, with_nan);
                let vertex = ArgmaxRows {
                    task: Task::new(goal, scan, count == 4, len),
                    rows: Rows::Consecutive { first: len, len },
                    elements: data.len(),
                    finished: 0..count,
                    sharing,
                    workers: 6,
                    combines: false,
                };
                let bench = Bench::new(vertex).tensor("data", data.clone()).parameter("first_index", 0);
                let indices = &bench.run().unwrap().outputs["indices"];
                assert_eq!(
                    *indices,
                    expected_indices(goal, &data, len),
                    "{goal:?} {scan:?} {len} {sharing:?}"
                );
            }
        }
    }
}
