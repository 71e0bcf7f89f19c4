//! `median_pivots`: one tile's part of a round that settles a short digit by comparing floats.

use sim::prelude::*;
use sim::{BenchRun, HostTensor};

use super::counting::{Column, Order, Test, with_bit};
use super::digits::{Digit, MedianDigits};
use super::rows::STATE_SLOTS;
use super::shared::my_column;
use crate::entry::{CheckError, Entry, Request, expect};
use crate::histogram::tile_counts::{CountTypes, TileCounts};
use crate::keys::Bits;

/// Counts floats as [`MedianDigits`] does, in `u32`, but with a vector pass for each value of the digit.
/// The last value's count is never needed, and is 0.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct MedianPivots(pub MedianDigits);

impl Vertex for MedianPivots {
    fn name(&self) -> &'static str {
        "median_pivots"
    }

    fn fields(&self) -> Vec<Field> {
        self.0.fields()
    }

    fn run(&self, tile: &mut Tile) {
        let MedianDigits { order, digit, counts, .. } = self.0;
        let row = Column::new(order, Bits::input(tile, "data", order.dtype));
        let keys = (!digit.is_first(order)).then(|| tile.input::<u32>("keys"));
        counts.run(tile, |w, bins| {
            w.add_slots("load the vertex state and exit", STATE_SLOTS);
            let column = my_column(w, row);
            for (keys, bins) in self.0.each_rank(keys, bins) {
                let (mut pivot, mut before) = (digit.floor(w, order, keys), w.constant(0));
                w.each(0..(1 << digit.bits) - 1, |w, value: usize| {
                    pivot = with_bit(w, pivot, digit.shift);
                    let below = column.count(w, Test::Below(pivot));
                    let count = w.isub(below, before);
                    w.store(bins, value, count);
                    before = below;
                });
            }
        });
    }
}

pub(crate) const ENTRY: Entry = Entry {
    name: "median_pivots",
    summary: "counts floats by the top two bits of their keys, with a pass for each value",
    dtypes: &[DType::F16, DType::F32],
    has_uint_form: false,
    check,
};

fn check(request: &Request) -> Result<BenchRun, CheckError> {
    let (data, order) = (request.data()?, Order { dtype: request.dtype, on_floats: true });
    let counts = TileCounts::new(&request.target, 4, CountTypes { inside: DType::U32, output: DType::U32 });
    let mut expected = vec![0u32; counts.width];
    // The top bit of a float's exponent is set from 2 up.
    for value in data.floats() {
        if let Some(bin) = [-2.0, 0.0, 2.0].into_iter().position(|pivot| value < pivot) {
            expected[bin] += 1;
        }
    }
    let digit = Digit { word: 0, shift: order.key_bits() - 2, bits: 2 };
    let run = request.bench(MedianPivots(MedianDigits { order, digit, ranks: 1, counts }), data).run()?;
    expect(run, "counts", HostTensor::vector(&expected))
}

#[cfg(test)]
mod tests {
    #[test]
    fn counts_between_pivots() {
        super::ENTRY.sweep(&[(1, 1), (7, 1), (500, 1)]);
    }
}
