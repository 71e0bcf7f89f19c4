//! `histogram_settled`: a pass for each level, but none for a block that is all below the first.

use sim::BenchRun;
use sim::prelude::*;

use super::model::{check_padded, even_levels};
use super::tile_counts::{CountTypes, TileCounts};
use crate::entry::{CheckError, Entry, Request};

/// Pointers and lengths of the fields, and the exit.
const STATE_SLOTS: usize = 10;
/// Each block is at most this many times as long as all before it.
const GROWTH: usize = 2;

/// Counts `data`, in floats, into one more bin than there are `levels`.
///
/// A worker takes the largest value of ever longer blocks, for as long as each is below the first
/// level. It counts the rest level by level. So data that straddles the levels costs little more than
/// if nothing had been tried: the block that fails is the short first one, or has been paid for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct HistogramSettled {
    /// `f16` or `f32`.
    pub dtype: DType,
    /// Whether to compare magnitudes.
    pub absolute: bool,
    /// The number of levels.
    pub levels: usize,
    /// Vectors in each worker's first block.
    pub first_block: usize,
    /// Where the counts go.
    pub counts: TileCounts,
}

impl Vertex for HistogramSettled {
    fn name(&self) -> &'static str {
        "histogram_settled"
    }

    fn fields(&self) -> Vec<Field> {
        let [counts, rows] = self.counts.fields();
        vec![
            Field::input("data", self.dtype),
            Field::input("levels", self.dtype).len(self.levels),
            counts,
            rows,
        ]
    }

    fn run(&self, tile: &mut Tile) {
        if self.dtype == DType::F16 { self.count::<f16>(tile) } else { self.count::<f32>(tile) }
    }
}

impl HistogramSettled {
    fn count<T: Float>(&self, tile: &mut Tile) {
        let (data, levels) = (tile.input::<T>("data"), tile.input::<T>("levels"));
        let lanes = tile.target().lanes(self.dtype);
        let longest = tile.target().max_repeat_count * lanes;
        self.counts.run(tile, |w, bins| {
            w.add_slots("load the vertex state and exit", STATE_SLOTS);
            let (mine, bins) = (data.slice(w.my_part(data.len(), lanes)), bins.cast::<f32>());
            let mut settled = 0;
            while settled < mine.len() {
                let len = (self.first_block.max(1) * lanes)
                    .max(self.paid_for(settled) / lanes * lanes)
                    .min(longest);
                let block = mine.slice(settled..mine.len().min(settled + len));
                if !self.is_below(w, block, levels) {
                    break;
                }
                settled += block.len();
            }

            let (rest, one) = (mine.slice(settled..), w.constant(T::from_f32(1.0)));
            // Taking the settled elements from a negative start puts them in the first bin.
            let [mut before, total] = [settled.wrapping_neg(), rest.len()].map(|len| {
                let len = w.constant(len as u32);
                let bits = w.to_aux(len);
                w.int_to_float(bits)
            });
            let mut last_bin = 0;
            if !rest.is_empty() {
                w.each(0..self.levels, |w, index| {
                    let level = w.load(levels, index);
                    w.each(rest.chunks(longest), |w, piece| {
                        w.repeat_over(piece, |op, x| {
                            let x = if self.absolute { op.abs(x) } else { x };
                            let below = op.less_than(x, level);
                            let ones = op.and(below, one);
                            op.accumulate(ones);
                        });
                    });
                    let below = w.take_sum();
                    let count = w.sub(below, before);
                    w.store(bins, index, count);
                    before = below;
                });
                last_bin = self.levels;
            }
            let count = w.sub(total, before);
            w.store(bins, last_bin, count);
        });
    }

    /// The longest block that skipping `settled` elements has saved enough to try in vain. A vector takes
    /// 3 half slots to try, and 6 or 8 for each level to count. An eighth is kept for the blocks' set-up.
    fn paid_for(&self, settled: usize) -> usize {
        let saved = self.levels * if self.absolute { 8 } else { 6 } - 3;
        (settled * saved / 3 * 7 / 8).min(GROWTH * settled)
    }

    /// Whether a block is all numbers below the first level.
    fn is_below<T: Float>(&self, w: &mut Worker, block: Span<T>, levels: Span<T>) -> bool {
        w.add_slots("size the block", 3);
        let lowest = w.constant(T::from_f32(if self.absolute { 0.0 } else { f32::NEG_INFINITY }));
        let largest = w.fold_over(block, lowest, |op, largest, x| {
            op.flag_nan(x);
            if self.absolute { op.abs_max(largest, x) } else { op.max(largest, x) }
        });
        let (level, saw_nan) = (w.load(levels, 0), w.invalid_flag());
        let reaches = w.less_equal(level, largest);
        let reaches = w.to_main(reaches);
        let unsettled = w.ior(reaches, saw_nan);
        !w.branch(unsettled)
    }
}

pub(crate) const ENTRY: Entry = Entry {
    name: "histogram_settled",
    summary: "a histogram that skips blocks whose largest value is below every level",
    dtypes: &[DType::F16, DType::F32],
    has_uint_form: false,
    check,
};

fn check(request: &Request) -> Result<BenchRun, CheckError> {
    // Some blocks of normal data reach 2.5, and some do not.
    let levels = even_levels(request, 2.5)?;
    let counts = TileCounts::new(
        &request.target,
        levels.len() + 1,
        CountTypes { inside: DType::F32, output: DType::U32 },
    );
    let vertex = HistogramSettled {
        dtype: request.dtype,
        absolute: request.absolute,
        levels: levels.len(),
        first_block: 4,
        counts,
    };
    check_padded(request, vertex, &levels, counts.width)
}

#[cfg(test)]
mod tests {
    #[test]
    fn counts_as_a_plain_model_does() {
        super::ENTRY.sweep(&[(0, 1), (5, 1), (100, 2), (1333, 3)]);
    }
}
