//! `histogram_binned`: finds each element's bin and adds one to it, in one pass over the data.

use sim::BenchRun;
use sim::prelude::*;

use super::binning::{Binning, EXPONENT_SHIFT, Guess};
use super::counter::Counting;
use super::grid::{Grid, nearest, top_bits};
use super::model::{check_padded, even_levels};
use super::tile_counts::{CountTypes, TileCounts};
use crate::entry::{CheckError, Entry, Request};
use crate::keys::{Bits, Keys};
use crate::number::Number;

/// Pointers and lengths of the fields, making invalid operations harmless, and the exit.
const STATE_SLOTS: usize = 11;

/// Counts `data` into one more bin than there are `levels`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct HistogramBinned {
    /// `f16` or `f32`; or any integer type, for [`Binning::SearchKeys`] and [`Binning::Grid`].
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
        if let Binning::Grid(grid) = self.binning {
            fields.push(Field::input("cells", DType::U32).len(grid.len()));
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

    /// The grid and its table, if there is one.
    fn grid(&self, tile: &Tile) -> Option<(Grid, Span<u32>)> {
        let Binning::Grid(grid) = self.binning else { return None };
        Some((grid, tile.input("cells")))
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
        // `min` drops only a quiet NaN. Any instruction before it makes a signalling one quiet.
        let quiet = |op: &mut Body, x: Reg<T>| {
            let x = if T::DTYPE == DType::F32 && !self.absolute { op.max(x, x) } else { x };
            op.widen(x)
        };
        let grid = self.grid(tile);
        let constants = |w: &mut Worker, Guess(bits)| bits.map(|bits| w.constant(f32::from_bits(bits)));
        self.counts.run(tile, |w, bins| match self.binning {
            Binning::Even(guess) => {
                let (line, top) = (constants(w, guess), w.constant((self.levels - 1) as f32));
                self.tally(w, data, bins, |op, piece| {
                    let x = load(op, piece);
                    let wide = op.widen(x);
                    let nearest = nearest(op, wide, line, top);
                    let minus_one = is_below(op, x, nearest);
                    let before = op.iadd(nearest, minus_one);
                    op.iadd(before, 1)
                });
            }
            Binning::Exponent(guess) => {
                let (bounds, least) = (constants(w, guess), (guess.0[0] >> EXPONENT_SHIFT) as u16);
                self.tally(w, data, bins, |op, piece| {
                    let x = load(op, piece);
                    let wide = quiet(op, x);
                    top_bits(op, wide, bounds, EXPONENT_SHIFT, least)
                });
            }
            Binning::Grid(_) => {
                let (grid, table) = grid.expect("it is a grid");
                let cell_of = grid.of_float(w);
                self.tally(w, data, bins, |op, piece| {
                    let x = load(op, piece);
                    let wide = if grid.needs_quiet_nans() { quiet(op, x) } else { op.widen(x) };
                    let cell = cell_of(op, wide);
                    let last = op.load_at(table, cell);
                    if grid.choices() != 2 {
                        return search(op, (last, grid.choices()), |op, index| is_below(op, x, index));
                    }
                    let index = op.isub(last, 1);
                    let minus_one = is_below(op, x, index);
                    op.iadd(last, minus_one)
                });
            }
            Binning::Search | Binning::SearchKeys => {
                let last = w.constant(self.levels as u32);
                self.tally(w, data, bins, |op, piece| {
                    let x = load(op, piece);
                    search(op, (last, self.levels + 1), |op, index| is_below(op, x, index))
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
                search(op, (last, self.levels + 1), |op, index| {
                    let level = op.load_at(table, index);
                    op.ilt(key, level)
                })
            });
        });
    }

    fn on_integers(&self, tile: &mut Tile) {
        let (data, levels) =
            (Bits::input(tile, "data", self.dtype), Bits::input(tile, "levels", self.level_type()));
        let (grid, is_unsigned) = (self.grid(tile), self.level_type().is_unsigned());
        self.counts.run(tile, |w, bins| {
            let (last, keys) =
                (w.constant(self.levels as u32), grid.map(|_| Keys::new(w, self.level_type())));
            let cell_of = grid.map(|(grid, _)| grid.of_key(w));
            self.tally(w, data, bins, |op, piece| {
                let x = Number::next(op, piece);
                let x = if self.absolute && !self.dtype.is_unsigned() { x.magnitude(op) } else { x };
                let choices = match (grid, keys, &cell_of) {
                    (Some((grid, table)), Some(keys), Some(cell_of)) => {
                        let key = keys.of(op, x.high);
                        let cell = cell_of(op, key);
                        (op.load_at(table, cell), grid.choices())
                    }
                    _ => (last, self.levels + 1),
                };
                search(op, choices, |op, index| {
                    let level = Number::next_at(op, levels, index);
                    x.is_below(op, level, is_unsigned)
                })
            });
        });
    }
}

/// A search with no branch, of so many `choices` of bin from `last` down. `is_below` gives something other than 0 if
/// the element is below the level at an index. So a NaN, which is below nothing, stays in the last bin.
fn search(
    op: &mut Body,
    (last, mut choices): (Reg<u32>, usize),
    is_below: impl Fn(&mut Body, Reg<u32>) -> Reg<u32>,
) -> Reg<u32> {
    let mut bin = last;
    while choices > 1 {
        let half = choices / 2;
        let lower = op.isub(bin, half as u16);
        let is_below = is_below(op, lower);
        bin = op.select(is_below, lower, bin);
        choices -= half;
    }
    bin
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
