//! `argmax_rows`: the extreme of every row, or part of a row, that a tile holds.

use std::ops::Range;

use sim::prelude::*;
use sim::{BenchRun, HostTensor};

use super::scan::{Goal, SHORTEST_IN_VECTORS, Scan};
use super::tiny;
use crate::entry::{CheckError, Entry, Request, expect};
use crate::keys::{Bits, elements_each, result_words, words_each};
use crate::model;

/// Four pointers, the length, the layout of the rows, and the exit. With the instructions that are spelled
/// out, a worker's fixed cost is then no less than in PopLibs' argmax vertices.
const STATE_SLOTS: usize = 8;
/// Fetching the two ends of a worker's part, its first row and its count of rows from the work list, and making a
/// pointer and a length.
const WORK_LIST_SLOTS: usize = 7;
/// Fetching the first and the last worker of a row from the work list, and making two pointers and a length.
const ROW_WORKERS_SLOTS: usize = 5;
/// Where a further row starts, how long it is, and where its results go.
const ROW_SLOTS: usize = 4;

/// How rows lie in the data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rows {
    /// One after another. The first and the last may be parts of rows.
    Consecutive {
        /// Elements of the first row.
        first: usize,
        /// Elements of a whole row.
        len: usize,
    },
    /// Each row is a column of a row-major matrix. The data holds some of every one.
    Interleaved {
        /// The number of rows.
        count: usize,
        /// The row that the first element is in.
        skew: usize,
    },
}

impl Rows {
    /// How many rows `elements` elements touch.
    pub fn count(self, elements: usize) -> usize {
        match self {
            Self::Consecutive { first, len } => 1 + elements.saturating_sub(first).div_ceil(len),
            Self::Interleaved { count, .. } => count,
        }
    }

    /// Where consecutive row `row` starts.
    fn start(first: usize, len: usize, row: usize) -> usize {
        if row == 0 { 0 } else { first + (row - 1) * len }
    }
}

/// How a tile's workers share its rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sharing {
    /// One worker does them all.
    Alone,
    /// Each worker takes some whole rows.
    ByRow,
    /// Each worker takes an even part of the elements, and they then combine what they found.
    ByElement,
}

/// Writes the value and the index of each row's extreme.
///
/// `values` has [`words_each`] words for each row. `first_index` is the index in its row of the first
/// element of `data`. With `partials`, `data` is instead the `values` of earlier vertices, and
/// `data_indices` their indices.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ArgmaxRows {
    /// What to look for.
    pub goal: Goal,
    /// How to compare. Only consecutive rows that are not partials can use vectors.
    pub scan: Scan,
    /// How the rows lie.
    pub rows: Rows,
    /// Elements, or partials, in `data`.
    pub elements: usize,
    /// Only consecutive rows can be shared by element.
    pub sharing: Sharing,
    /// The target's workers.
    pub workers: usize,
    /// Whether this combines the results of earlier vertices.
    pub partials: bool,
}

/// Where results go: a row's value, in whole words, and its index.
#[derive(Clone, Copy)]
struct Results {
    values: Span<u32, Unclaimed>,
    indices: Span<u32, Unclaimed>,
}

/// What gives a position in the data its index.
#[derive(Clone, Copy)]
enum Indices {
    From(Reg<u32>),
    Table(Span<u32>),
}

impl Vertex for ArgmaxRows {
    fn name(&self) -> &'static str {
        "argmax_rows"
    }

    fn fields(&self) -> Vec<Field> {
        let (dtype, rows) = (self.goal.dtype, self.rows.count(self.elements));
        let per_result = elements_each(dtype);
        let mut fields = Vec::with_capacity(6);
        fields.extend([
            Field::input("data", dtype)
                .len(self.elements * if self.partials { per_result } else { 1 })
                .random(),
            if self.partials {
                Field::input("data_indices", DType::I32).len(self.elements)
            } else {
                Field::parameter("first_index")
            },
            Field::output("values", dtype).len(rows * per_result),
            Field::output("indices", DType::I32).len(rows),
        ]);
        if self.sharing == Sharing::ByElement {
            let slots = rows + self.workers;
            fields.push(Field::scratch("worker_values", DType::U32, slots * words_each(dtype)));
            fields.push(Field::scratch("worker_indices", DType::U32, slots));
        }
        fields
    }

    fn workers(&self) -> Workers {
        if self.sharing == Sharing::Alone { Workers::One } else { Workers::All }
    }

    /// The work list has four words for each worker, and two halves for each row.
    fn table_bytes(&self) -> usize {
        if self.sharing == Sharing::ByElement {
            16 * self.workers + 4 * self.rows.count(self.elements)
        } else {
            0
        }
    }

    fn run(&self, tile: &mut Tile) {
        let (dtype, rows) = (self.goal.dtype, self.rows.count(self.elements));
        let mut data = Bits::input(tile, "data", dtype);
        if self.partials && dtype == DType::F16 {
            data = data.column(0, 2);
        }
        let table = self.partials.then(|| tile.input::<i32>("data_indices").cast::<u32>());
        let first_index = (!self.partials).then(|| tile.parameter("first_index"));
        let results = Results {
            values: result_words(tile, "values", dtype),
            indices: tile.output::<i32>("indices").cast(),
        };
        // The indices of `range` of the data. `skipped` elements of its row come before it here, and
        // more on other tiles if the row `continues` from them.
        let indices =
            |w: &mut Worker, range: Range<usize>, skipped: usize, continues: bool| match (table, first_index)
            {
                (Some(table), _) => Indices::Table(table.slice(range)),
                (_, Some(first)) if continues => {
                    let (first, skipped) = (w.parameter(first), w.constant(skipped as u32));
                    Indices::From(w.iadd(first, skipped))
                }
                _ => Indices::From(w.constant(skipped as u32)),
            };

        let (Rows::Consecutive { first, len }, Sharing::ByElement) = (self.rows, self.sharing) else {
            return tile.each_worker(|w| {
                w.add_slots("load the vertex state and exit", STATE_SLOTS);
                let mine = if w.count() == 1 { 0..rows } else { w.my_part(rows, 1) };
                let done = self.tiny_rows(w, data, results, mine.clone());
                w.each((mine.start..done.start).chain(done.end..mine.end), |w, row| {
                    let (part, indices) = match self.rows {
                        Rows::Consecutive { first, len } => {
                            let range = Rows::start(first, len, row)
                                ..self.elements.min(Rows::start(first, len, row + 1));
                            (data.slice(range.clone()), indices(w, range, 0, row == 0))
                        }
                        Rows::Interleaved { count, skew } => {
                            let column = (row + count - skew) % count;
                            let own = table.map(|table| Indices::Table(table.slice(column..).step_by(count)));
                            (
                                data.column(column, count),
                                own.unwrap_or_else(|| indices(w, 0..0, usize::from(row < skew), true)),
                            )
                        }
                    };
                    self.pick(w, self.scan, part, indices, results, row);
                });
            });
        };

        // Worker `w` leaves what it found in row `r` in slot `r + w`, which no other pair shares.
        let scratch =
            Results { values: tile.output("worker_values"), indices: tile.output("worker_indices") };
        let cuts = self.cuts(first, len, tile.target().lanes(dtype));
        let worker_of = |element: usize| cuts.partition_point(|&cut| cut <= element) - 1;
        let row_of = |element: usize| self.rows.count(element + 1) - 1;
        let extent =
            |row: usize| Rows::start(first, len, row)..self.elements.min(Rows::start(first, len, row + 1));
        tile.each_worker(|w| {
            w.add_slots("load the vertex state and exit", STATE_SLOTS);
            w.add_slots("read the work list", WORK_LIST_SLOTS);
            let mine = cuts[w.id()]..cuts[w.id() + 1];
            let touched = if mine.is_empty() { 0..0 } else { row_of(mine.start)..row_of(mine.end - 1) + 1 };
            w.each(touched, |w, row| {
                let range = extent(row).start.max(mine.start)..extent(row).end.min(mine.end);
                let indices = indices(w, range.clone(), range.start - extent(row).start, row == 0);
                self.pick(w, self.scan, data.slice(range), indices, scratch, row + w.id());
            });
        });
        let scan = if self.scan == Scan::Keys { Scan::Keys } else { Scan::Floats };
        tile.each_worker(|w| {
            w.each((w.id()..rows).step_by(w.count()), |w, row| {
                w.add_slots("read the work list", ROW_WORKERS_SLOTS);
                let slots = row + worker_of(extent(row).start)..row + worker_of(extent(row).end - 1) + 1;
                let words = words_each(dtype);
                let values = w.share(scratch.values.slice(slots.start * words..slots.end * words));
                let table = w.share(scratch.indices.slice(slots));
                self.pick(w, scan, Bits::in_words(values, dtype), Indices::Table(table), results, row);
            });
        });
    }
}

impl ArgmaxRows {
    /// Does the whole ones of `rows` a row to a trip, if they are tiny. Returns those that it finished.
    fn tiny_rows(&self, w: &mut Worker, data: Bits, results: Results, rows: Range<usize>) -> Range<usize> {
        let none = rows.start..rows.start;
        let Rows::Consecutive { first, len } = self.rows else { return none };
        // The first row may continue from another tile, and the last on one.
        let whole = rows.start.max(1)..rows.end.min(1 + self.elements.saturating_sub(first) / len);
        if self.partials || whole.len() < 2 || !tiny::suits(w.target(), self.goal, self.scan, len) {
            return none;
        }
        let data = data.slice(Rows::start(first, len, whole.start)..Rows::start(first, len, whole.end));
        let [values, indices] =
            [results.values, results.indices].map(|all| w.claim(all.slice(whole.clone())));
        if tiny::extremes(w, self.goal, data, values, indices) { whole } else { none }
    }

    /// The work list: where each worker's part starts, and where the last ends. Going on to another row
    /// costs as much as some elements, so the parts are those that leave the busiest worker least to do.
    fn cuts(&self, first: usize, len: usize, lanes: usize) -> Vec<usize> {
        let per_row = match self.scan {
            Scan::Vectors(block) if block * self.workers < self.elements => 30 * lanes + 3 * block / 2,
            Scan::Vectors(block) if block > SHORTEST_IN_VECTORS => 14 * lanes,
            _ => 8,
        };
        let end_from = |start: usize, budget: usize| {
            let row_end = Rows::start(first, len, self.rows.count(start + 1));
            let Some(left) = (start + budget).checked_sub(row_end) else {
                return (start + budget) / lanes * lanes;
            };
            let (last_row, part) =
                (row_end + left / (per_row + len) * len, (left % (per_row + len)).saturating_sub(per_row));
            last_row.max((last_row + part) / lanes * lanes)
        };
        let cuts = |budget: usize| {
            std::iter::successors(Some(0), move |&start| Some(end_from(start, budget).min(self.elements)))
        };
        let least = self.elements.div_ceil(lanes * self.workers);
        let (mut too_few, mut enough) =
            (least - 1, least + 2 + (per_row * (self.rows.count(self.elements) - 1)).div_ceil(lanes));
        while self.rows.count(self.elements) > 1 && too_few + 1 < enough {
            let vectors = too_few.midpoint(enough);
            *(if cuts(vectors * lanes).nth(self.workers) == Some(self.elements) {
                &mut enough
            } else {
                &mut too_few
            }) = vectors;
        }
        let vectors = if self.rows.count(self.elements) > 1 { enough } else { least };
        cuts(vectors * lanes).take(self.workers).chain([self.elements]).collect()
    }

    fn pick(&self, w: &mut Worker, scan: Scan, part: Bits, indices: Indices, results: Results, slot: usize) {
        w.add_slots("find the row", if self.rows.count(self.elements) > 1 { ROW_SLOTS } else { 0 });
        let at = self.goal.find(w, scan, part);
        let (value, index) = (
            w.claim(results.values.row(slot, words_each(self.goal.dtype))),
            w.claim(results.indices.row(slot, 1)),
        );
        part.copy(w, at, value);
        let found = match indices {
            Indices::From(first) => w.iadd(first, at),
            Indices::Table(table) => w.load(table, at),
        };
        w.store(index, 0, found);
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
    let vertex = ArgmaxRows {
        goal: Goal { dtype: request.dtype, smallest: false, last: false },
        scan: if request.uint { Scan::Keys } else { Scan::Vectors(256) },
        rows: Rows::Consecutive { first: len, len },
        elements: request.elements,
        sharing: if request.regions < request.target.workers { Sharing::ByElement } else { Sharing::ByRow },
        workers: request.target.workers,
        partials: false,
    };
    let expected = expected_indices(vertex.goal, &data, len);
    let run = request.bench(vertex, data).parameter("first_index", 0).run()?;
    expect(run, "indices", expected)
}

fn expected_indices(goal: Goal, data: &HostTensor, len: usize) -> HostTensor {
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
    fn ties_and_nans_go_the_right_way_in_tiny_and_in_long_rows() {
        for (dtype, form) in
            crate::entry::ALL_BUT_F64.into_iter().flat_map(|dtype| (0..16).map(move |form| (dtype, form)))
        {
            let [smallest, last, with_nan, keys] = [1, 2, 4, 8].map(|bit| form & bit != 0);
            for (len, count) in [(3, 40), (16, 20), (700, 6)] {
                let data = model::awkward(dtype, len * count, with_nan);
                let (goal, scan) = (
                    Goal { dtype, smallest, last },
                    if keys || !dtype.is_float() { Scan::Keys } else { Scan::Vectors(64) },
                );
                let (rows, elements) = (Rows::Consecutive { first: len, len }, data.len());
                let vertex = ArgmaxRows {
                    goal,
                    scan,
                    rows,
                    elements,
                    sharing: Sharing::ByRow,
                    workers: 6,
                    partials: false,
                };
                let run = Bench::new(vertex)
                    .tensor("data", data.clone())
                    .parameter("first_index", 0)
                    .run()
                    .unwrap();
                assert_eq!(
                    run.outputs["indices"],
                    expected_indices(goal, &data, len),
                    "{goal:?} {scan:?} {len}"
                );
            }
        }
    }
}
