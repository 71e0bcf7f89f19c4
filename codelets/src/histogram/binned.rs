//! `histogram_binned`: finds each element's bin and adds one to it, in one pass over the data.

use sim::BenchRun;
use sim::prelude::*;

use super::binning::{Binning, EXPONENT_SHIFT, Guess};
use super::counter::Counting;
use super::model::{check_padded, even_levels};
use super::tile_counts::{CountTypes, TileCounts};
use crate::entry::{CheckError, Entry, Request};
use crate::keys::{Bits, Keys};
use crate::number::Number;

/// Pointers and lengths of the fields, and the exit.
const STATE_SLOTS: usize = 10;

/// Counts `data` into one more bin than there are `levels`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct HistogramBinned {
    /// `f16` or `f32`; or any integer type, for [`Binning::SearchKeys`].
    pub dtype: DType,
    /// Whether to compare magnitudes.
    pub absolute: bool,
    /// The number of levels.
    pub levels: usize,
    /// How to find a bin.
    pub binning: Binning,
    /// Where the counts go.
    pub counts: TileCounts,
}

impl Vertex for HistogramBinned {
    fn name(&self) -> &'static str {
        "histogram_binned"
    }

    fn fields(&self) -> Vec<Field> {
        let [counts, rows] = self.counts.fields();
        let mut fields = vec![Field::input("data", self.dtype), counts, rows];
        if self.binning.reads_levels() {
            fields.push(Field::input("levels", self.level_type()).len(self.levels));
        }
        if self.binning == Binning::SearchKeys && self.dtype.is_float() {
            fields.push(Field::scratch("keys", DType::U32, self.levels));
        }
        fields
    }

    fn run(&self, tile: &mut Tile) {
        match (self.binning, self.dtype) {
            (_, dtype) if !dtype.is_float() => self.on_integers(tile),
            (Binning::SearchKeys, _) => self.on_keys(tile),
            (_, DType::F16) => self.on_floats::<f16>(tile),
            _ => self.on_floats::<f32>(tile),
        }
    }
}

impl HistogramBinned {
    fn level_type(&self) -> DType {
        let Self { dtype, absolute, .. } = *self;
        Counting { dtype, absolute, uint: true, last_level_inclusive: false }.level_type()
    }

    /// Runs `bin_of` on this worker's part of the data.
    fn tally(
        &self,
        w: &mut Worker,
        data: Bits,
        bins: Span<u32, Write>,
        bin_of: impl Fn(&mut Body, Bits) -> Reg<u32> + Sync,
    ) {
        w.add_slots("load the vertex state and exit", STATE_SLOTS);
        let (mine, increment) =
            (data.slice(w.my_part(data.len(), 1)), self.counts.types.incrementer(w, bins));
        w.each(mine.repeats(w), |w, piece| {
            w.repeat(piece.len(), |op| {
                let bin = bin_of(op, piece);
                increment(op, bin);
            });
        });
    }

    /// A search with no branch, down from the last bin, which is in `last`. `is_below` gives something other than 0 if
    /// the element is below the level at an index. So a NaN, which is below nothing, stays in the last bin.
    fn search(
        &self,
        op: &mut Body,
        last: Reg<u32>,
        is_below: impl Fn(&mut Body, Reg<u32>) -> Reg<u32>,
    ) -> Reg<u32> {
        let (mut bin, mut choices) = (last, self.levels + 1);
        while choices > 1 {
            let half = choices / 2;
            let lower = op.isub(bin, half as u16);
            let is_below = is_below(op, lower);
            bin = op.select(is_below, lower, bin);
            choices -= half;
        }
        bin
    }

    fn on_floats<T: Float>(&self, tile: &mut Tile) {
        let data = Bits::input(tile, "data", self.dtype);
        let levels = self.binning.reads_levels().then(|| tile.input::<T>("levels"));
        let load = |op: &mut Body, piece: Bits| {
            let x = op.load(piece.floats::<T>());
            if self.absolute { op.abs(x) } else { x }
        };
        // All ones or all zeros.
        let is_below = |op: &mut Body, x: Reg<T>, index: Reg<u32>| {
            let level = op.load_at(levels.expect("this way reads the levels"), index);
            let is_below = op.less_than(x, level);
            op.to_main(is_below)
        };
        let beside = |op: &mut Body, x: Reg<T>, nearest: Reg<u32>| {
            let minus_one = is_below(op, x, nearest);
            let before = op.iadd(nearest, minus_one);
            op.iadd(before, 1)
        };
        let exponent = |op: &mut Body, x: Reg<T>, [low, high]: [Reg<f32>; 2], Guess([lowest, _])| {
            // `min` drops only a quiet NaN. Any instruction before it makes a signalling one quiet.
            let x = if T::DTYPE == DType::F32 && !self.absolute { op.max(x, x) } else { x };
            let x = op.widen(x);
            // `min` comes first, which puts NaN in the last bin.
            let x = op.min(x, high);
            let x = op.max(x, low);
            let bits = op.to_main(x);
            let exponent = op.shr(bits, EXPONENT_SHIFT);
            op.isub(exponent, (lowest >> EXPONENT_SHIFT) as u16)
        };
        let constants = |w: &mut Worker, Guess(bits)| bits.map(|bits| w.constant(f32::from_bits(bits)));
        self.counts.run(tile, |w, bins| match self.binning {
            Binning::Even(guess) => {
                let ([scale, offset], top) = (constants(w, guess), w.constant((self.levels - 1) as f32));
                w.add_slots("make invalid conversions harmless", 1);
                self.tally(w, data, bins, |op, piece| {
                    let x = load(op, piece);
                    let place = op.widen(x);
                    let place = op.mul(place, scale);
                    let place = op.add(place, offset);
                    // `min` drops a NaN, and a place below 0 converts to 0.
                    let place = op.min(place, top);
                    let nearest = op.round_to_uint(place);
                    let nearest = op.to_main(nearest);
                    beside(op, x, nearest)
                });
            }
            Binning::Exponent(guess) | Binning::ExponentChecked(guess) => {
                let bounds = constants(w, guess);
                self.tally(w, data, bins, |op, piece| {
                    let x = load(op, piece);
                    let found = exponent(op, x, bounds, guess);
                    if self.binning == Binning::Exponent(guess) { found } else { beside(op, x, found) }
                });
            }
            Binning::Search | Binning::SearchKeys => {
                let last = w.constant(self.levels as u32);
                self.tally(w, data, bins, |op, piece| {
                    let x = load(op, piece);
                    self.search(op, last, |op, index| is_below(op, x, index))
                });
            }
        });
    }

    fn on_keys(&self, tile: &mut Tile) {
        let [data, levels] = ["data", "levels"].map(|name| Bits::input(tile, name, self.dtype));
        let table = tile.output::<u32>("keys");
        tile.each_worker(|w| {
            let (keys, mine) = (Keys::new(w, self.dtype), w.my_part(self.levels, 1));
            let out = w.claim(table.slice(mine.clone()));
            for (piece, out) in levels.slice(mine).repeats(w).zip(out.chunks(w.target().max_repeat_count)) {
                w.repeat(piece.len(), |op| {
                    let bits = piece.load(op);
                    let key = keys.of(op, bits);
                    op.store(out, key);
                });
            }
        });
        self.counts.run(tile, |w, bins| {
            let (table, last, keys) =
                (w.share(table), w.constant(self.levels as u32), Keys::new(w, self.dtype));
            let nan_last = (!self.absolute).then(|| keys.nan_last(w));
            self.tally(w, data, bins, |op, piece| {
                let bits = piece.load(op);
                let key =
                    nan_last.map(|keys| keys.of(op, bits, None)).unwrap_or_else(|| keys.magnitude(op, bits));
                self.search(op, last, |op, index| {
                    let level = op.load_at(table, index);
                    op.ilt(key, level)
                })
            });
        });
    }

    fn on_integers(&self, tile: &mut Tile) {
        let (data, levels) =
            (Bits::input(tile, "data", self.dtype), Bits::input(tile, "levels", self.level_type()));
        self.counts.run(tile, |w, bins| {
            let last = w.constant(self.levels as u32);
            self.tally(w, data, bins, |op, piece| {
                let x = Number::next(op, piece);
                let x = if self.absolute && !self.dtype.is_unsigned() { x.magnitude(op) } else { x };
                self.search(op, last, |op, index| {
                    let level = Number::next_at(op, levels, index);
                    x.is_below(op, level, self.level_type().is_unsigned())
                })
            });
        });
    }
}

pub(crate) const ENTRY: Entry = Entry {
    name: "histogram_binned",
    summary: "a histogram in one pass, computing each bin from even levels (or searching, in uint)",
    dtypes: &[DType::F16, DType::F32],
    has_uint_form: true,
    check,
};

fn check(request: &Request) -> Result<BenchRun, CheckError> {
    let levels = even_levels(request, -1.5)?;
    let (binning, inside) = match request.uint {
        true => (Binning::SearchKeys, DType::U32),
        false => (Binning::even(&levels, request.dtype).unwrap_or(Binning::Search), DType::F32),
    };
    let counts =
        TileCounts::new(&request.target, levels.len() + 1, CountTypes { inside, output: DType::U32 });
    let vertex = HistogramBinned {
        dtype: request.dtype,
        absolute: request.absolute,
        levels: levels.len(),
        binning,
        counts,
    };
    check_padded(request, vertex, (request.data()?, &levels), counts.width)
}

#[cfg(test)]
mod tests {
    #[test]
    fn counts_as_a_plain_model_does() {
        super::ENTRY.sweep(&[(0, 1), (5, 1), (100, 2), (333, 7), (50, 40)]);
    }
}
