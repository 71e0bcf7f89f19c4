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

/// The pointers to the data, the scratch and the indices, the width, the height, and the exit.
const STATE_SLOTS: usize = 6;
/// A loop has code for this many lines of the matrix, and a taller one takes several loops.
const BAND: usize = 24;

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
    /// Positions are counted in the elements' own type, and halves are exact only to here.
    pub const TALLEST: usize = 2048;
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
            Field::scratch("extremes", dtype, self.width),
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
        let extremes = tile.output::<T>("extremes");
        let values = self.keeps_values.then(|| result_words(tile, "values", goal.dtype));
        tile.each_worker(|w| {
            w.add_slots("load the vertex state and exit", STATE_SLOTS);
            let mine = w.my_part(self.width, w.target().lanes(goal.dtype));
            if mine.is_empty() {
                return;
            }
            let line = |line: usize| data.floats::<T>().row(line, self.width).slice(mine.clone());
            let [extremes, positions] =
                [extremes, positions].map(|all| w.claim(all.slice(mine.clone())).whole_vectors());
            self.fold_lines(
                w,
                line,
                extremes,
                |_| (),
                |op, (), best, x| best.map_or(x, |best| goal.better(op, best, x)),
            );
            self.locate(w, line, positions, |op| op.load(extremes), |op, best, x| op.not_equal(x, best));
            if nan::was_met(w) {
                self.locate(w, line, extremes, |_| (), |op, (), x| op.equal(x, x));
                w.repeat_into(positions, |op| {
                    op.long();
                    let (of_nan, of_number) = (op.load(extremes), op.load(positions));
                    // The mask makes the old position a NaN, which gives way.
                    let has_nan = op.equal(of_nan, of_nan);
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

    /// Folds each column from its foot up, into its element of `state`. `start` gives what each trip's steps share.
    fn fold_lines<T: Float, S: Copy>(
        &self,
        w: &mut Worker,
        line: impl Fn(usize) -> Span<T> + Sync,
        state: Span<T, Write>,
        start: impl Fn(&mut VectorBody<T>) -> S + Sync,
        step: impl Fn(&mut VectorBody<T>, S, Option<Reg<T>>, Reg<T>) -> Reg<T> + Sync,
    ) {
        w.each((0..self.height).step_by(BAND).rev(), |w, top| {
            let end = self.height.min(top + BAND);
            w.repeat_into(state, |op| {
                op.long();
                let (shared, below) = (start(op), (end < self.height).then(|| op.load(state)));
                let folded = (top..end).rev().fold(below, |so_far, at| {
                    let x = op.load(line(at));
                    Some(step(op, shared, so_far, x))
                });
                folded.expect("a band has a line")
            });
        });
    }

    /// Writes where in each column `misses` first, or last, gives a mask of zeros, or a NaN if it never does.
    ///
    /// Each lane counts the lines from such a place up. A mask of ones is a NaN, which `min` and `max` ignore.
    fn locate<T: Float, S: Copy>(
        &self,
        w: &mut Worker,
        line: impl Fn(usize) -> Span<T> + Sync,
        positions: Span<T, Write>,
        start: impl Fn(&mut VectorBody<T>) -> S + Sync,
        misses: impl Fn(&mut VectorBody<T>, S, Reg<T>) -> Reg<T> + Sync,
    ) {
        let one = w.constant(T::from_f32(1.0));
        self.fold_lines(w, line, positions, start, |op, shared, position, x| {
            let mask = misses(op, shared, x);
            let Some(position) = position else { return mask };
            let further = op.add(one, position);
            if self.goal.last { op.max(further, mask) } else { op.min(further, mask) }
        });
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
        ENTRY.sweep(&[(8, 1), (16, 2), (200, 21), (48, 2 * BAND + 1)]);
    }

    #[test]
    fn ties_and_nans_go_the_right_way() {
        for (dtype, form) in ENTRY.dtypes.iter().flat_map(|&dtype| (0..8).map(move |form| (dtype, form))) {
            let [smallest, last, with_nan] = [1, 2, 4].map(|bit| form & bit != 0);
            for (height, width) in [(1, 20), (3, 100), (9, 52), (ArgmaxColumns::TALLEST, 4)] {
                let vertex =
                    ArgmaxColumns { goal: Goal { dtype, smallest, last }, height, width, keeps_values: true };
                let data = model::awkward(dtype, height * width, with_nan);
                run_checked(&sim::Target::mk2(), vertex, data)
                    .unwrap_or_else(|error| panic!("{form}: {error}"));
            }
        }
    }
}
