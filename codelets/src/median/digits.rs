//! `median_digits`: one tile's part of a round that settles a digit of a long row's median.

use sim::prelude::*;
use sim::{BenchRun, HostTensor, Target};

use super::board::my_piece;
use super::counting::{Column, Order};
use super::keep::Kept;
use super::radix::{Digit, Table};
use super::rows::STATE_SLOTS;
use super::state::{State, settled_keys};
use crate::entry::{CheckError, Entry, Request, expect};
use crate::keys::{Bits, result_words};

/// Counts the elements of `data` that match `state` by the value of a digit. The last count means nothing, unless the
/// digit is the first, whose counts are by the elements' own top bits.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct MedianDigits {
    /// The type and the arithmetic.
    pub order: Order,
    /// The digit.
    pub digit: Digit,
    /// The type of the counts: `f32` or `u32`.
    pub counts: DType,
    /// The room in `kept`, if [`MedianKeep`](super::MedianKeep) has made that list. Unless the list is full, one worker
    /// counts it in place of `data`, which saves having a table for each.
    pub kept: Option<usize>,
    /// Words in `counts`: the digit's bins, padded to whole vectors.
    pub width: usize,
    /// The target's workers.
    pub workers: usize,
}

impl MedianDigits {
    /// For `target`.
    pub fn new(target: &Target, order: Order, digit: Digit, counts: DType, kept: Option<usize>) -> Self {
        let width = digit.bins().next_multiple_of(target.lanes(DType::F32));
        Self { order, digit, counts, kept, width, workers: target.workers }
    }
}

/// Adds up this worker's columns of every worker's table, which are `pitch` apart, in one repeat with a load for each.
pub(super) fn add_tables(
    w: &mut Worker,
    (tables, pitch): (Span<u32>, usize),
    counts: Span<u32, Unclaimed>,
    in_floats: bool,
) {
    let (columns, workers) = (w.my_part(counts.len(), w.target().lanes(DType::F32)), w.count());
    let (sums, is_long) =
        (w.claim(counts.slice(columns.clone())), columns.len() > w.target().max_repeat_count);
    let row = |worker: usize| tables.slice(worker * pitch..).slice(columns.clone());
    if in_floats {
        return w.repeat_into(sums.cast::<f32>().whole_vectors(), |op| {
            if is_long {
                op.long();
            }
            let first = op.load(row(0).cast());
            (1..workers).fold(first, |sum, worker| {
                let term = op.load(row(worker).cast());
                op.add(sum, term)
            })
        });
    }
    w.repeat(sums.len(), |op| {
        if is_long {
            op.long();
        }
        let first = op.load(row(0));
        let sum = (1..workers).fold(first, |sum, worker| {
            let term = op.load(row(worker));
            op.iadd(sum, term)
        });
        op.store(sums, sum);
    });
}

impl Vertex for MedianDigits {
    fn name(&self) -> &'static str {
        ENTRY.name
    }

    fn fields(&self) -> Vec<Field> {
        let mut fields = vec![
            Field::input("data", self.order.dtype).random(),
            Field::output("counts", self.counts).len(self.width).aligned(),
            Field::scratch("tables", DType::U32, self.workers * self.width),
        ];
        fields.extend(State::field_before(self.order, self.digit));
        fields.extend(
            self.kept.map(|room| Field::input("kept", DType::U32).len(Kept::words(self.order, room))),
        );
        fields
    }

    fn run(&self, tile: &mut Tile) {
        let Self { order, digit, .. } = *self;
        let (row, state) =
            (Column::new(order, Bits::input(tile, "data", order.dtype)), State::before(tile, order, digit));
        let (tables, counts) = (tile.output::<u32>("tables"), result_words(tile, "counts", self.counts));
        let kept = self.kept.map(|_| Kept::new(tile.input("kept"), order));
        let table =
            |w: &mut Worker, bins| Table { bins: w.claim(bins), in_floats: self.counts == DType::F32 };
        let by_source = |w: &mut Worker, of_list: Work, of_data: Work| match kept {
            Some(kept) => {
                let has_all = kept.has_all(w);
                w.either(has_all, (), |w, ()| of_list(w), |w, ()| of_data(w))
            }
            None => of_data(w),
        };
        tile.each_worker(|w| {
            w.add_slots("load the vertex state and exit", STATE_SLOTS);
            let clear_counts = |w: &mut Worker| {
                let mine = w.my_part(self.width, w.target().lanes(DType::F32));
                table(w, counts.slice(mine)).clear(w)
            };
            by_source(w, &clear_counts, &|w| {
                let (own, data) = (table(w, tables.row(w.id(), self.width)), my_piece(w, row).data);
                own.clear(w);
                let keys = settled_keys(w, state);
                digit.tally(w, (order, &keys), (data, data.len()), own);
            });
        });
        tile.each_worker(|w| {
            let count_list = |w: &mut Worker| {
                if let Some(kept) = kept.filter(|_| w.id() == 0) {
                    let (keys, len, counts) = (settled_keys(w, state), kept.len(w), table(w, counts));
                    digit.tally(w, (order, &keys), (kept.elements, len), counts);
                }
            };
            by_source(w, &count_list, &|w| {
                let tables = w.share(tables);
                add_tables(w, (tables, self.width), counts, self.counts == DType::F32)
            });
        });
    }
}

type Work<'w> = &'w (dyn Fn(&mut Worker) + Sync);

pub(crate) const ENTRY: Entry = Entry {
    name: "median_digits",
    summary: "counts elements by a digit of their keys: the top byte, here",
    dtypes: &crate::entry::ALL_BUT_F64,
    has_uint_form: true,
    check,
};

/// The counts of the elements' top bytes, as `dtype`.
pub(super) fn top_byte_counts(data: &HostTensor, dtype: DType) -> HostTensor {
    let mut counts = [0u32; 256];
    data.bytes()
        .chunks(data.dtype().bytes())
        .for_each(|bytes| counts[usize::from(bytes[bytes.len() - 1])] += 1);
    if dtype == DType::F32 {
        HostTensor::vector(&counts.map(|n| n as f32))
    } else {
        HostTensor::vector(&counts)
    }
}

impl Request {
    pub(super) fn top_byte(&self) -> Digit {
        Digit { word: 0, shift: self.order().key_bits() - 8, bits: 8 }
    }

    pub(super) fn count_type(&self) -> DType {
        if self.uint { DType::U32 } else { DType::F32 }
    }
}

fn check(request: &Request) -> Result<BenchRun, CheckError> {
    let (data, counts) = (request.data()?, request.count_type());
    let vertex = MedianDigits::new(&request.target, request.order(), request.top_byte(), counts, None);
    let expected = top_byte_counts(&data, counts);
    expect(request.bench(vertex, data).run()?, "counts", expected)
}

#[cfg(test)]
mod tests {
    #[test]
    fn counts_the_top_digit() {
        super::ENTRY.sweep(&[(1, 1), (7, 1), (300, 1)]);
    }
}
