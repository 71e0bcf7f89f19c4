//! `count_sums`: one node of the tree that adds up tiles' counts.

use sim::prelude::*;
use sim::{BenchRun, HostTensor};

use super::matrix::{column_sums, counts_as};
use crate::entry::{CheckError, Entry, Request, expect};
use crate::histogram::few_levels::promised;
use crate::histogram::tile_counts::CountTypes;
use crate::keys::result_words;

/// Pointers and lengths of the fields, and the exit.
const STATE_SLOTS: usize = 8;
/// The same for one column: two pointers, the rows, and the exit.
const COLUMN_STATE_SLOTS: usize = 4;

/// Sums the `rows` rows of `data` into `sums`, converting them on the way out if asked to.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CountSums {
    /// The number of rows.
    pub rows: usize,
    /// The types of `data` and of `sums`.
    pub types: CountTypes,
    /// Whether the columns are worth dividing between workers.
    pub workers: Workers,
    /// If there is one column, what it is a part of. `sums` then gets the rest of that, and then the sum.
    pub total: Option<u32>,
}

impl Vertex for CountSums {
    fn name(&self) -> &'static str {
        "count_sums"
    }

    fn fields(&self) -> Vec<Field> {
        vec![Field::input("data", self.types.inside), Field::output("sums", self.types.output)]
    }

    fn workers(&self) -> Workers {
        self.workers
    }

    fn run(&self, tile: &mut Tile) {
        let is_float = self.types.inside == DType::F32;
        let data = if is_float { tile.input::<f32>("data").cast() } else { tile.input::<u32>("data") };
        let sums = result_words(tile, "sums", self.types.output);
        let grain = if is_float { tile.target().lanes(DType::F32) } else { 1 };
        tile.each_worker(|w| {
            if data.len() == self.rows && w.count() == 1 {
                let sums = w.claim(sums);
                return self.sum_one_column(w, data, sums);
            }
            w.add_slots("load the vertex state and exit", STATE_SLOTS);
            let columns = if w.count() == 1 { 0..sums.len() } else { w.my_part(sums.len(), grain) };
            if columns.is_empty() {
                return;
            }
            let (matrix, mine) = (data.slice(columns.start..), w.claim(sums.slice(columns)));
            if is_float {
                w.sum_rows(matrix.cast::<f32>(), self.rows, sums.len(), mine.cast());
            } else {
                w.sum_rows(matrix, self.rows, sums.len(), mine);
            }
            self.types.convert(w, mine);
        });
    }
}

impl CountSums {
    /// One column is contiguous, so floats go a vector of rows at a time.
    fn sum_one_column(&self, w: &mut Worker, data: Span<u32>, sums: Span<u32, Write>) {
        w.add_slots("load the vertex state and exit", COLUMN_STATE_SLOTS);
        let converts = self.types.inside != self.types.output;
        if self.types.inside == DType::F32 {
            let (zero, data) = (w.constant(0.0), promised(w, data.cast::<f32>()));
            let sum = w.fold_over(data, zero, |op, sum, count| op.add(sum, count));
            let rest = self.total.map(|total| {
                let total = w.constant(total as f32);
                w.sub(total, sum)
            });
            for (at, count) in rest.into_iter().chain([sum]).enumerate() {
                let count = if converts { w.round_to_uint(count) } else { count };
                w.store(sums.cast::<f32>(), at, count);
            }
        } else {
            let zero = w.constant(0);
            let sum = w.fold(data.len(), zero, |op, sum| {
                let count = op.load(data);
                op.iadd(sum, count)
            });
            let rest = self.total.map(|total| {
                let total = w.constant(total);
                w.isub(total, sum)
            });
            rest.into_iter().chain([sum]).enumerate().for_each(|(at, count)| w.store(sums, at, count));
            self.types.convert(w, sums);
        }
    }
}

pub(crate) const ENTRY: Entry = Entry {
    name: "count_sums",
    summary: "sums rows of counts, and converts the sums to u32 (rows: --regions)",
    dtypes: &[DType::F32, DType::U32],
    has_uint_form: false,
    check,
};

fn check(request: &Request) -> Result<BenchRun, CheckError> {
    let width = request.row_len()?;
    let counts: Vec<u32> = (0..request.elements as u32).map(|index| index % 97).collect();
    let (data, expected) = (counts_as(request.dtype, &counts), column_sums(&counts, width));
    let vertex = CountSums {
        rows: request.regions,
        types: CountTypes { inside: request.dtype, output: DType::U32 },
        workers: if width == 1 { Workers::One } else { Workers::All },
        total: None,
    };
    expect(request.bench(vertex, data).output("sums", width).run()?, "sums", HostTensor::vector(&expected))
}

#[cfg(test)]
mod tests {
    #[test]
    fn sums_each_column() {
        super::ENTRY.sweep(&[(1, 1), (1, 39), (2, 38), (3, 5), (41, 7)]);
    }
}
