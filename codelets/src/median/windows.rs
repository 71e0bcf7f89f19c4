//! Rows that overlap. A tile holds each of their elements once, and a worker copies out a few rows at a time.

use std::ops::Range;

use sim::prelude::*;

use crate::keys::Bits;
use crate::number::Number;

/// Starting a loop costs little beside this many trips.
const LONGEST_BATCH: usize = 32;
/// A batch of long rows is kept to about this many elements.
const BATCH_ELEMENTS: usize = 1024;
/// Stepping the nested counts that give a batch's or a column's place, and setting two pointers from it.
const PLACE_SLOTS: usize = 4;

/// Where rows lie in a patch of elements. Each list has a length and a stride for each of some nested counts, the
/// fastest last, and an element is at the sum of its row's offset and its column's.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Windows {
    /// Not empty. The rows along the last are a *line*.
    pub rows: Vec<(usize, usize)>,
    /// The elements of a row.
    pub columns: Vec<(usize, usize)>,
}

fn count(counts: &[(usize, usize)]) -> usize {
    counts.iter().map(|&(len, _)| len).product()
}

fn offset(counts: &[(usize, usize)], mut number: usize) -> usize {
    let digit = |&(len, stride): &(usize, usize)| {
        let digit = number % len;
        number /= len;
        digit * stride
    };
    counts.iter().rev().map(digit).sum()
}

impl Windows {
    /// Elements in the patch.
    pub(super) fn elements(&self) -> usize {
        1 + self.rows.iter().chain(&self.columns).map(|(len, stride)| (len - 1) * stride).sum::<usize>()
    }

    fn line(&self) -> (usize, usize) {
        self.rows[self.rows.len() - 1]
    }

    /// The most rows that are copied out together.
    pub(super) fn batch(&self) -> usize {
        BATCH_ELEMENTS.div_ceil(count(&self.columns)).min(LONGEST_BATCH).min(self.line().0)
    }

    /// Cuts `rows` so that each batch is on one line.
    pub(super) fn batches(&self, mut rows: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        std::iter::from_fn(move || {
            let end =
                rows.end.min(rows.start + self.batch()).min((rows.start + 1).next_multiple_of(self.line().0));
            (!rows.is_empty()).then(|| std::mem::replace(&mut rows.start, end)..end)
        })
    }

    /// Copies a batch of rows out of `patch`, end to end, a column at a time.
    pub(super) fn unfold(
        &self,
        w: &mut Worker,
        patch: Bits,
        batch: Range<usize>,
        scratch: Bits<Write>,
    ) -> Bits {
        let (len, first) = (count(&self.columns), offset(&self.rows, batch.start));
        let (rows, is_long) =
            (scratch.slice(0..batch.len() * len), batch.len() > w.target().max_repeat_count);
        w.add_slots("find the windows", PLACE_SLOTS * self.rows.len());
        w.each(0..len, |w, column| {
            w.add_slots("find a column of the windows", PLACE_SLOTS);
            let (from, to) = (
                patch.column(first + offset(&self.columns, column), self.line().1),
                rows.column(column, len),
            );
            w.repeat(batch.len(), |op| {
                if is_long {
                    op.long();
                }
                Number::next(op, from).put(op, to);
            });
        });
        rows.read_only()
    }
}
