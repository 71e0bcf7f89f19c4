//! Medians of tiny rows of halves, a row in each lane of a vector.
//!
//! Rows are turned into columns four at a time, as that many start on a word whatever their length. Counts are halves
//! whose bits are the count, so they need no conversion.

use sim::prelude::*;

use super::comparators::Network;
use super::counting::Column;
use super::rows::first_nan;
use crate::keys::Bits;

/// Rows that are turned together.
pub const ROWS_IN_A_GROUP: usize = 4;
/// The network of a longer row would save under a tenth of the time of bisection.
pub const LONGEST_IN_LANES: usize = 160;
/// A load's step cannot reach across a longer row, so each group of those is turned in a loop of its own.
const LONGEST_STEPPED: usize = 126;
/// Halves whose bits are a count add exactly up to this.
const GREATEST_COUNT: usize = 2048;
/// Starting a loop costs little beside this many groups.
const MOST_GROUPS: usize = 32;
/// Where each row of a group is in a column. A word has the same element of two rows that start alike.
const LANE_OF_ROW: [usize; ROWS_IN_A_GROUP] = [0, 2, 1, 3];
/// Slots that an element of a group takes in the longer loops: to be turned, and to be counted.
const ELEMENT_SLOTS: usize = 6;

/// A worker's columns: the elements, then a running count for each, then the results.
#[derive(Clone, Copy)]
pub(super) struct Columns {
    all: Span<f16, Write>,
    len: usize,
    /// Rows in use, in whole groups.
    rows: usize,
}

impl Columns {
    /// The words that a worker needs for `rows` rows of `len`, where a vector has so many `lanes`.
    pub(super) fn words(rows: usize, len: usize, lanes: usize) -> usize {
        let rows = rows.min(MOST_GROUPS * ROWS_IN_A_GROUP).next_multiple_of(lanes.max(ROWS_IN_A_GROUP));
        (2 * len + 1) * rows / 2
    }

    fn pitch(self) -> usize {
        self.all.len() / (2 * self.len + 1)
    }

    fn column(self, number: usize) -> Span<f16, Write> {
        self.all.row(number, self.pitch()).slice(..self.rows)
    }

    fn counts(self, number: usize) -> Span<f16, Write> {
        self.column(self.len + number)
    }

    fn results(self, w: &Worker) -> Span<f16, Write> {
        let results = self.column(2 * self.len);
        if self.rows.is_multiple_of(w.target().lanes(DType::F16)) { results.whole_vectors() } else { results }
    }

    /// Turns rows into columns. A last group that is short is filled out with its last row.
    fn fill(self, w: &mut Worker, rows: Span<u16>) {
        let (len, group) = (self.len, ROWS_IN_A_GROUP * self.len);
        let groups = if len <= LONGEST_STEPPED { rows.len() / group } else { 0 };
        let is_long = ELEMENT_SLOTS * len > w.target().max_repeat_body;
        if groups > 0 {
            let words = rows.slice(..groups * group).cast::<u32>();
            w.repeat(groups, |op| {
                if is_long {
                    op.long();
                }
                for word in 0..len {
                    let [a, b] = [word, len + word].map(|word| op.load(words.slice(word..).step_by(2 * len)));
                    for (element, both) in (2 * word..).zip([op.pack_halves(a, b), op.pack_high_halves(a, b)])
                    {
                        let column = self.column(element % len).cast::<u32>();
                        op.store(column.slice(element / len..).step_by(2), both);
                    }
                }
            });
        }
        let is_long = len > w.target().max_repeat_count;
        w.each(groups..rows.len().div_ceil(group), |w, number| {
            let left = rows.slice(number * group..);
            let (row, words) =
                (|row: usize| left.row(row.min(left.len() / len - 1), len), self.all.cast::<u32>());
            w.repeat(len, |op| {
                if is_long {
                    op.long();
                }
                for word in 0..2 {
                    let [a, b] = [word, word + 2].map(|number| op.load(row(number)));
                    let both = op.pack_halves(a, b);
                    op.store(words.slice(2 * number + word..).step_by(self.pitch() / 2), both);
                }
            });
        });
    }

    /// Leaves in the results the index that `rank` has in each row.
    fn select(self, w: &mut Worker, network: &Network) {
        let (len, rank, results, target) = (self.len, network.rank, self.results(w), w.target());
        let count = |w: &mut Worker, count: usize| w.constant(f16::from_bits(count as u16));
        w.repeat_into(results, |op| {
            if len >= vector_registers(target) {
                op.long();
            }
            network.apply(
                op,
                |op, at| op.load(self.column(at)),
                [|op, a, b| op.min(a, b), |op, a, b| op.max(a, b)],
            )
        });

        // Each count is the elements below the median, and those equal to it up to this one.
        let one = count(w, 1);
        w.repeat_over(results, |op, median| {
            if ELEMENT_SLOTS * len > target.max_repeat_body {
                op.long();
            }
            let mut sum = None;
            for (at, is_tie) in (0..len).map(|at| (at, false)).chain((0..len - 1).map(|at| (at, true))) {
                let x = op.load(self.column(at));
                let mask = if is_tie { op.equal(x, median) } else { op.less_than(x, median) };
                // Storing this late lets the load share a slot with the sum before.
                if let Some(sum) = sum.filter(|_| is_tie && at > 0) {
                    op.store(self.counts(at - 1), sum);
                }
                let term = op.and(mask, one);
                sum = Some(sum.map_or(term, |sum| op.add(sum, term)));
            }
            if let Some(sum) = sum.filter(|_| len > 1) {
                op.store(self.counts(len - 2), sum);
            }
        });

        // The index is how many of those are no more than the rank. The last never is.
        let at_once = ((GREATEST_COUNT - len) / (rank + 1)).min(len);
        let [within, past] = [rank, rank + 1].map(|n| count(w, n));
        let if_all_past = |w: &mut Worker, terms: usize| count(w, terms * (rank + 1));
        let first = if_all_past(w, (len - 1) % at_once);
        let more = (len > at_once).then(|| if_all_past(w, at_once));
        w.repeat_into(results, |op| {
            if 3 * len > target.max_repeat_body {
                op.long();
            }
            (0..len - 1).fold(first, |index, at| {
                let index =
                    more.filter(|_| (len - 1 - at) % at_once == 0).map_or(index, |more| op.add(more, index));
                let sum = op.load(self.counts(at));
                let clamped = op.clamp(sum, within, past);
                op.sub(index, clamped)
            })
        });
    }

    /// Copies out the results, and the elements that they pick.
    fn write(self, w: &mut Worker, rows: Span<u16>, [values, indices]: [Span<u32, Write>; 2]) {
        let (len, found) = (self.len, self.column(2 * self.len).cast::<u16>());
        let (groups, start) = (indices.len() / ROWS_IN_A_GROUP, w.constant(0));
        if groups > 0 {
            w.fold(groups, start, |op, start| {
                for (row, lane) in LANE_OF_ROW.into_iter().enumerate() {
                    let index = op.load(found.slice(lane..).step_by(ROWS_IN_A_GROUP));
                    op.store(indices.slice(row..).step_by(ROWS_IN_A_GROUP), index);
                    let at = op.iadd(start, index);
                    let half = op.load_at(rows.slice(row * len..), at);
                    // Only the low half of a result's word is read.
                    op.store(values.slice(row..).step_by(ROWS_IN_A_GROUP), half);
                }
                op.iadd(start, (ROWS_IN_A_GROUP * len) as u16)
            });
        }
        let first = groups * ROWS_IN_A_GROUP;
        w.each((first..indices.len()).zip(LANE_OF_ROW), |w, (row, lane)| {
            let index = w.load(found, first + lane);
            w.store(indices, row, index);
            Bits::Halves(rows.row(row, len)).copy(w, index, values.row(row, 1));
        });
    }
}

/// A vector takes two registers.
pub(super) fn vector_registers(target: &sim::Target) -> usize {
    target.aux_registers / 2
}

/// Writes the element that each of `networks` selects in each row, and its index. The rows must start on a word.
pub(super) fn medians(
    w: &mut Worker,
    rows: Column,
    networks: &[Network],
    scratch: Span<u32, Write>,
    results: [Span<u32, Write>; 2],
) {
    let count = results[1].len() / networks.len();
    let mut columns = Columns { all: scratch.cast(), len: rows.data.len() / count, rows: 0 };
    let (len, most) = (columns.len, columns.pitch().min(ROWS_IN_A_GROUP * w.target().max_repeat_count));
    w.each((0..count).step_by(most), |w, first| {
        let end = count.min(first + most);
        let rows = rows.slice(first * len..end * len);
        let halves = rows.data.floats::<f16>().cast();
        let results = results.map(|all| all.slice(first * networks.len()..end * networks.len()));
        let of_rank = |number: usize| results.map(|all| all.slice(number..).step_by(networks.len()));
        columns.rows = (end - first).next_multiple_of(ROWS_IN_A_GROUP);
        columns.fill(w, halves);
        for (number, network) in networks.iter().enumerate() {
            columns.select(w, network);
            columns.write(w, halves, of_rank(number));
        }
        // Every element has been compared, so the flag knows.
        let has_nan = w.invalid_flag();
        if w.branch(has_nan) {
            w.each(0..end - first, |w, number| {
                let row = rows.slice(number * len..(number + 1) * len);
                let Some(index) = first_nan(w, row) else { return };
                for [values, indices] in (0..networks.len()).map(of_rank) {
                    w.store(indices, number, index);
                    row.data.copy(w, index, values.row(number, 1));
                }
            });
        }
    });
}
