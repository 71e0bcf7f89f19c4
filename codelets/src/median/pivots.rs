//! `median_pivots`: one tile's part of a round that settles a short digit by counting below each of its values.

use sim::prelude::*;
use sim::{BenchRun, HostTensor};

use super::board::{my_piece, sum};
use super::counting::{Column, Order, Test, Word, with_bit};
use super::radix::Digit;
use super::rows::STATE_SLOTS;
use super::state::{State, settled_keys};
use crate::entry::{CheckError, Entry, Request, expect};
use crate::keys::Bits;

/// Counts `data` by the value of a digit, in `u32`, with a pass for each value but the last, which has no count.
/// Elements below every key that `state` leaves possible count as the first value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MedianPivots {
    /// The type and the arithmetic.
    pub order: Order,
    /// The digit.
    pub digit: Digit,
    /// The target's workers.
    pub workers: usize,
}

impl MedianPivots {
    /// Words in `counts`.
    pub fn width(&self) -> usize {
        self.digit.bins() - 1
    }
}

impl Vertex for MedianPivots {
    fn name(&self) -> &'static str {
        ENTRY.name
    }

    fn fields(&self) -> Vec<Field> {
        let mut fields = vec![
            Field::input("data", self.order.dtype).random(),
            Field::output("counts", DType::U32).len(self.width()),
            Field::scratch("rows", DType::U32, self.workers * self.width()),
        ];
        fields.extend(State::field_before(self.order, self.digit));
        fields
    }

    fn run(&self, tile: &mut Tile) {
        let (Self { order, digit, .. }, width) = (*self, self.width());
        let (row, state) =
            (Column::new(order, Bits::input(tile, "data", order.dtype)), State::before(tile, order, digit));
        let [counts, rows] = ["counts", "rows"].map(|name| tile.output::<u32>(name));
        tile.each_worker(|w| {
            w.add_slots("load the vertex state and exit", STATE_SLOTS);
            let (keys, own) = (settled_keys(w, state), w.claim(rows.row(w.id(), width)));
            let word = if digit.word == 1 { Word::Low(keys[0]) } else { Word::High };
            let column = Column { word, ..my_piece(w, row) };
            let (mut pivot, mut before) = (digit.floor(w, order, &keys), w.constant(0));
            w.each(0..width, |w, value| {
                pivot = with_bit(w, pivot, digit.shift);
                let below = column.count(w, Test::Below(pivot));
                let count = w.isub(below, before);
                w.store(own, value, count);
                before = below;
            });
        });
        tile.each_worker(|w| {
            w.each((w.id()..width).step_by(w.count()), |w, value| {
                let (rows, out) = (w.share(rows), w.claim(counts.row(value, 1)));
                let count = sum(w, rows.slice(value..).step_by(width));
                w.store(out, 0, count);
            });
        });
    }
}

pub(crate) const ENTRY: Entry = Entry {
    name: "median_pivots",
    summary: "counts floats by the top two bits of their keys, with a pass for each value",
    dtypes: &[DType::F16, DType::F32],
    has_uint_form: true,
    check,
};

fn check(request: &Request) -> Result<BenchRun, CheckError> {
    let (data, order, mut expected) = (request.data()?, request.order(), [0u32; 3]);
    // The top bit of a float's exponent is set from 2 up.
    for value in data.floats() {
        if let Some(bin) = [-2.0, 0.0, 2.0].into_iter().position(|pivot| value < pivot) {
            expected[bin] += 1;
        }
    }
    let digit = Digit { word: 0, shift: order.key_bits() - 2, bits: 2 };
    let run = request.bench(MedianPivots { order, digit, workers: request.target.workers }, data).run()?;
    expect(run, "counts", HostTensor::vector(&expected))
}

#[cfg(test)]
mod tests {
    #[test]
    fn counts_between_pivots() {
        super::ENTRY.sweep(&[(1, 1), (7, 1), (500, 1)]);
    }
}
