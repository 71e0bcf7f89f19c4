//! `histogram_binned`: finds each element's bin and adds one to it, in one pass over the data.

use sim::BenchRun;
use sim::prelude::*;

use super::model::{check_padded, even_levels};
use super::tile_counts::{CountTypes, TileCounts};
use crate::entry::{CheckError, Entry, Request};
use crate::keys::{Bits, Keys};

/// Pointers and lengths of the fields, and the exit.
const STATE_SLOTS: usize = 10;
/// Loading the outermost levels, and a subtraction, a division and a multiply for the scale and offset.
const DERIVE_SLOTS: usize = 12;
/// The position of a single's exponent.
const EXPONENT_SHIFT: u16 = 23;

/// How an element's bin is found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binning {
    /// A binary search of the levels, on floats.
    Search,
    /// A binary search on integer keys.
    SearchKeys,
    /// The levels are nearly even: scale to the nearest, then compare with it.
    Even(Guess),
    /// The levels are consecutive powers of two, so the exponent is the bin.
    Exponent(Guess),
    /// The same, but for a last level that is a little higher: compare with the level too.
    ExponentChecked(Guess),
}

/// Two floats that follow from the levels, as bits: a scale and an offset, or the bounds of a clamp.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Guess([u32; 2]);

impl Binning {
    /// The way for nearly even `levels`, if it is exact for every value of their type.
    pub fn even(levels: &[f32], dtype: DType) -> Option<Self> {
        let (first, top) = (levels[0], (levels.len() - 1) as f32);
        let scale = top / (levels[levels.len() - 1] - first);
        let offset = -first * scale;
        let nearest = |x: f32| (x * scale + offset).min(top).max(0.0).round_ties_even() as usize;
        let holds = scale.is_normal() && offset.is_finite() && is_a_neighbour(levels, dtype, nearest);
        holds.then_some(Self::Even(Guess([scale, offset].map(f32::to_bits))))
    }

    /// The way for `levels` that are consecutive powers of two, or would be but for the last.
    pub fn exponent(levels: &[f32], dtype: DType) -> Option<Self> {
        let power = |bits: u32| f32::from_bits(bits >> EXPONENT_SHIFT << EXPONENT_SHIFT);
        let (first, top) = (levels[0], power(levels[levels.len() - 1].to_bits()));
        let doubles = |levels: &[f32]| levels.windows(2).all(|pair| pair[1] == 2.0 * pair[0]);
        if !first.is_normal() || first < 0.0 || first != power(first.to_bits()) || !top.is_finite() {
            return None;
        }
        if doubles(levels) {
            return Some(Self::Exponent(Guess([first / 2.0, top].map(f32::to_bits))));
        }
        let nearest =
            |x: f32| ((x.min(top).max(first).to_bits() - first.to_bits()) >> EXPONENT_SHIFT) as usize;
        is_a_neighbour(levels, dtype, nearest)
            .then_some(Self::ExponentChecked(Guess([first, top].map(f32::to_bits))))
    }
}

/// Whether `nearest`, which never falls as `x` rises, always names a level at one edge of the bin of `x`.
/// It is enough to try the two ends of each bin.
fn is_a_neighbour(levels: &[f32], dtype: DType, nearest: impl Fn(f32) -> usize) -> bool {
    let just_below = |level: f32| match (dtype, f16::from_f32(level).to_bits()) {
        (DType::F32, _) => level.next_down(),
        (_, 0 | 0x8000) => -f16::MIN_POSITIVE_SUBNORMAL.to_f32(),
        (_, bits) => f16::from_bits(if level > 0.0 { bits - 1 } else { bits + 1 }).to_f32(),
    };
    levels.iter().all(|level| level.is_finite())
        && levels.is_sorted_by(|a, b| a < b)
        && nearest(f32::INFINITY) == levels.len() - 1
        && levels
            .iter()
            .enumerate()
            .all(|(index, &level)| nearest(level) >= index && nearest(just_below(level)) <= index)
}

/// Counts `data` into one more bin than there are `levels`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct HistogramBinned {
    /// `f16` or `f32`.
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
        let mut fields = vec![
            Field::input("data", self.dtype),
            Field::input("levels", self.dtype).len(self.levels),
            counts,
            rows,
        ];
        if self.binning == Binning::SearchKeys {
            fields.push(Field::scratch("keys", DType::U32, self.levels));
        }
        fields
    }

    fn run(&self, tile: &mut Tile) {
        match (self.binning, self.dtype) {
            (Binning::SearchKeys, _) => self.on_keys(tile),
            (_, DType::F16) => self.on_floats::<f16>(tile),
            _ => self.on_floats::<f32>(tile),
        }
    }
}

impl HistogramBinned {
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

    /// A search with no branch. `step` gives `half` if the element is at or above the level at an index, else 0.
    fn search(
        &self,
        op: &mut Body,
        zero: Reg<u32>,
        step: impl Fn(&mut Body, Reg<u32>, u16) -> Reg<u32>,
    ) -> Reg<u32> {
        let (mut bin, mut choices) = (zero, self.levels + 1);
        while choices > 1 {
            let half = (choices / 2) as u16;
            let index = op.iadd(bin, half - 1);
            let step = step(op, index, half);
            bin = op.iadd(bin, step);
            choices -= usize::from(half);
        }
        bin
    }

    fn on_floats<T: Float>(&self, tile: &mut Tile) {
        let (data, levels) = (Bits::input(tile, "data", self.dtype), tile.input::<T>("levels"));
        let load = |op: &mut Body, piece: Bits| {
            let x = op.load(piece.floats::<T>());
            if self.absolute { op.abs(x) } else { x }
        };
        // `min` drops only a quiet NaN. Any instruction before it makes a signalling one quiet.
        let quieted = |op: &mut Body, x: Reg<T>| if self.absolute { x } else { op.max(x, x) };
        // `min` comes first, which puts NaN in the last bin.
        let clamp = |op: &mut Body, x: Reg<f32>, low, high| {
            let x = op.min(x, high);
            op.max(x, low)
        };
        let exponent = |op: &mut Body, x: Reg<T>, [low, high]: [Reg<f32>; 2], Guess([lowest, _])| {
            let x = if T::DTYPE == DType::F32 { quieted(op, x) } else { x };
            let x = op.widen(x);
            let x = clamp(op, x, low, high);
            let bits = op.to_main(x);
            let exponent = op.shr(bits, EXPONENT_SHIFT);
            op.isub(exponent, (lowest >> EXPONENT_SHIFT) as u16)
        };
        let beside = |op: &mut Body, x: Reg<T>, nearest: Reg<u32>| {
            let level = op.load_at(levels, nearest);
            let below = op.less_than(x, level);
            let minus_one = op.to_main(below);
            let before = op.iadd(nearest, minus_one);
            op.iadd(before, 1)
        };
        let derive = |w: &mut Worker, Guess(bits)| {
            w.add_slots("derive constants from the levels", DERIVE_SLOTS);
            bits.map(|bits| w.constant(f32::from_bits(bits)))
        };
        self.counts.run(tile, |w, bins| match self.binning {
            Binning::Even(guess) => {
                let ([scale, offset], zero, top) =
                    (derive(w, guess), w.constant(0.0), w.constant((self.levels - 1) as f32));
                self.tally(w, data, bins, |op, piece| {
                    let x = load(op, piece);
                    let place = op.widen(x);
                    let place = op.mul(place, scale);
                    let place = op.add(place, offset);
                    let place = clamp(op, place, zero, top);
                    let nearest = op.round_to_uint(place);
                    let nearest = op.to_main(nearest);
                    beside(op, x, nearest)
                });
            }
            Binning::Exponent(guess) | Binning::ExponentChecked(guess) => {
                let bounds = derive(w, guess);
                self.tally(w, data, bins, |op, piece| {
                    let x = load(op, piece);
                    let found = exponent(op, x, bounds, guess);
                    if self.binning == Binning::Exponent(guess) { found } else { beside(op, x, found) }
                });
            }
            _ => {
                let (zero, infinity) = (w.constant(0), w.constant(T::from_f32(f32::INFINITY)));
                self.tally(w, data, bins, |op, piece| {
                    let x = load(op, piece);
                    let x = quieted(op, x);
                    let x = op.min(x, infinity);
                    self.search(op, zero, |op, index, half| {
                        let level = op.load_at(levels, index);
                        let reached = op.less_equal(level, x);
                        let reached = op.to_main(reached);
                        op.iand(reached, half)
                    })
                });
            }
        });
    }

    fn on_keys(&self, tile: &mut Tile) {
        let [data, levels] = ["data", "levels"].map(|name| Bits::input(tile, name, self.dtype));
        let table = tile.output::<u32>("keys");
        // There is no "less or equal", so the table holds each level's key less one.
        tile.each_worker(|w| {
            let (keys, mine) = (Keys::new(w, self.dtype), w.my_part(self.levels, 1));
            let out = w.claim(table.slice(mine.clone()));
            for (piece, out) in levels.slice(mine).repeats(w).zip(out.chunks(w.target().max_repeat_count)) {
                w.repeat(piece.len(), |op| {
                    let bits = piece.load(op);
                    let key = keys.of(op, bits);
                    let key = op.isub(key, 1);
                    op.store(out, key);
                });
            }
        });
        self.counts.run(tile, |w, bins| {
            let (table, zero, keys) = (w.share(table), w.constant(0), Keys::new(w, self.dtype));
            let nan_last = (!self.absolute).then(|| keys.nan_last(w));
            self.tally(w, data, bins, |op, piece| {
                let bits = piece.load(op);
                let key =
                    nan_last.map(|keys| keys.of(op, bits, None)).unwrap_or_else(|| keys.magnitude(op, bits));
                self.search(op, zero, |op, index, half| {
                    let level = op.load_at(table, index);
                    let reached = op.ilt(level, key);
                    op.imul(reached, half)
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
    check_padded(request, vertex, &levels, counts.width)
}

#[cfg(test)]
mod tests {
    #[test]
    fn counts_as_a_plain_model_does() {
        super::ENTRY.sweep(&[(0, 1), (5, 1), (100, 2), (333, 7), (50, 40)]);
    }
}
