//! `argmax_columns`: the extreme of each column of a matrix of floats, with a column in each lane of a vector.

use std::ops::Range;

use sim::BenchRun;
use sim::prelude::*;

use super::nan;
use super::rows::expected_indices;
use super::scan::Goal;
use crate::entry::{CheckError, Entry, Request, expect};
use crate::keys::{Bits, elements_each, result_words};
use crate::model;

/// The pointers to the data, the positions and the indices, the width, and the exit.
const STATE_SLOTS: usize = 5;

/// Writes the index of each column's extreme to `indices` and, with `keeps_values`, the extreme to a word of `values`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ArgmaxColumns {
    /// What to look for, among halves or singles.
    pub goal: Goal,
    /// The elements in a column, which is at most [`TALLEST`](Self::TALLEST).
    pub height: usize,
    /// The columns. They must be whole vectors.
    pub width: usize,
    /// Whether there is a `values` field.
    pub keeps_values: bool,
}

impl ArgmaxColumns {
    /// A trip has code for every element of a column, which limits their number.
    pub const TALLEST: usize = 64;
}

impl Vertex for ArgmaxColumns {
    fn name(&self) -> &'static str {
        "argmax_columns"
    }

    fn fields(&self) -> Vec<Field> {
        let dtype = self.goal.dtype;
        let mut fields = vec![
            Field::input("data", dtype).len(self.height * self.width).aligned(),
            Field::output("indices", DType::I32).len(self.width).aligned(),
            Field::scratch("positions", dtype, self.width),
        ];
        fields.extend(
            self.keeps_values.then(|| Field::output("values", dtype).len(self.width * elements_each(dtype))),
        );
        fields
    }

    fn run(&self, tile: &mut Tile) {
        match self.goal.dtype {
            DType::F16 => self.search::<f16>(tile, |op, positions| op.load_widened(positions)),
            _ => self.search::<f32>(tile, |op, positions| op.load(positions)),
        }
    }
}

impl ArgmaxColumns {
    fn search<T: Float>(
        &self,
        tile: &mut Tile,
        load_single: impl Fn(&mut VectorBody<f32>, Span<T, Write>) -> Reg<f32> + Sync,
    ) {
        let (goal, data) = (self.goal, Bits::input(tile, "data", self.goal.dtype));
        let (positions, indices) =
            (tile.output::<T>("positions"), tile.output::<i32>("indices").cast::<u32>());
        let values = self.keeps_values.then(|| result_words(tile, "values", goal.dtype));
        tile.each_worker(|w| {
            w.add_slots("load the vertex state and exit", STATE_SLOTS);
            let mine = w.my_part(self.width, w.target().lanes(goal.dtype));
            if mine.is_empty() {
                return;
            }
            let line = |line: usize| data.floats::<T>().row(line, self.width).slice(mine.clone());
            let positions = w.claim(positions.slice(mine.clone())).whole_vectors();
            let one = w.constant(T::from_f32(1.0));
            w.repeat_into(positions, |op| {
                op.long();
                let mut best = op.load(line(0));
                for at in 1..self.height {
                    let x = op.load(line(at));
                    best = goal.better(op, best, x);
                }
                self.position(op, one, line, |op, x| op.not_equal(x, best))
            });
            if nan::was_met(w) {
                w.repeat_into(positions, |op| {
                    op.long();
                    let of_nan = self.position(op, one, line, |op, x| op.equal(x, x));
                    let (has_nan, of_number) = (op.equal(of_nan, of_nan), op.load(positions));
                    // The mask makes the old position a NaN, which gives way.
                    let of_number = op.or(of_number, has_nan);
                    op.min(of_nan, of_number)
                });
            }
            let indices = w.claim(indices.slice(mine.clone()));
            w.repeat_into(indices.cast::<f32>().whole_vectors(), |op| {
                op.long();
                let position = load_single(op, positions);
                op.round_to_uint(position)
            });
            if let Some(values) = values {
                let values = w.claim(values.slice(mine.clone()));
                self.copy_winners(w, data, mine, indices, values);
            }
        });
    }

    /// Where in each column `misses` first, or last, gives a mask of zeros. It is a NaN if it never does.
    ///
    /// Each lane counts up the column from its foot, and a mask of ones is a NaN that `min` and `max` ignore.
    fn position<T: Float>(
        &self,
        op: &mut VectorBody<T>,
        one: Reg<T>,
        line: impl Fn(usize) -> Span<T>,
        misses: impl Fn(&mut VectorBody<T>, Reg<T>) -> Reg<T>,
    ) -> Reg<T> {
        let foot = op.load(line(self.height - 1));
        let mut position = misses(op, foot);
        for at in (0..self.height - 1).rev() {
            let x = op.load(line(at));
            let (mask, further) = (misses(op, x), op.add(one, position));
            position = if self.goal.last { op.max(further, mask) } else { op.min(further, mask) };
        }
        position
    }

    fn copy_winners(
        &self,
        w: &mut Worker,
        data: Bits,
        columns: Range<usize>,
        indices: Span<u32, Write>,
        values: Span<u32, Write>,
    ) {
        let (first, width) = (w.constant(columns.start as u32), w.constant(self.width as u32));
        w.fold(columns.len(), first, |op, column| {
            op.long();
            let index = op.load(indices);
            let line = op.imul(index, width);
            let at = op.iadd(line, column);
            let word = match data {
                Bits::Halves(halves) => {
                    let half = op.load_at(halves, at);
                    op.pack_halves(half, half)
                }
                Bits::Words(words) | Bits::Pairs { high: words, .. } => op.load_at(words, at),
            };
            op.store(values, word);
            op.iadd(column, 1)
        });
    }
}

pub(crate) const ENTRY: Entry = Entry {
    name: "argmax_columns",
    summary: "the extreme of each column of a matrix, a vector of columns at a time (rows: --regions)",
    dtypes: &[DType::F16, DType::F32],
    has_uint_form: false,
    check,
};

fn check(request: &Request) -> Result<BenchRun, CheckError> {
    let (height, width) = (request.regions, request.row_len()?);
    if height > ArgmaxColumns::TALLEST || !width.is_multiple_of(request.target.lanes(request.dtype)) {
        let tallest = ArgmaxColumns::TALLEST;
        return Err(CheckError::BadRequest(format!(
            "there can be at most {tallest} rows, each of whole vectors"
        )));
    }
    let goal = Goal { dtype: request.dtype, smallest: false, last: false };
    run_checked(&request.target, ArgmaxColumns { goal, height, width, keeps_values: false }, request.data()?)
}

fn run_checked(
    target: &sim::Target,
    vertex: ArgmaxColumns,
    data: sim::HostTensor,
) -> Result<BenchRun, CheckError> {
    let ArgmaxColumns { goal, height, width, .. } = vertex;
    let by_column = Vec::from_iter((0..data.len()).map(|at| at % height * width + at / height));
    let expected = expected_indices(goal, &model::pick(&data, &by_column), height);
    expect(Bench::new(vertex).target(target).tensor("data", data).run()?, "indices", expected)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_each_columns_extreme() {
        ENTRY.sweep(&[(8, 1), (16, 2), (200, 21), (48, ArgmaxColumns::TALLEST)]);
    }

    #[test]
    fn ties_and_nans_go_the_right_way() {
        for (dtype, form) in ENTRY.dtypes.iter().flat_map(|&dtype| (0..8).map(move |form| (dtype, form))) {
            let [smallest, last, with_nan] = [1, 2, 4].map(|bit| form & bit != 0);
            for (height, width) in [(1, 20), (3, 100), (9, 52)] {
                let vertex =
                    ArgmaxColumns { goal: Goal { dtype, smallest, last }, height, width, keeps_values: true };
                let data = model::awkward(dtype, height * width, with_nan);
                run_checked(&sim::Target::mk2(), vertex, data)
                    .unwrap_or_else(|error| panic!("{form}: {error}"));
            }
        }
    }
}
