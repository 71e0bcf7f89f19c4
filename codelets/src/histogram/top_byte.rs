//! `histogram_top_byte`: counts halves between powers of two, in a table that a byte of each half indexes.

use std::ops::Range;

use sim::BenchRun;
use sim::prelude::*;

use super::few_levels::{in_turn, promised, sum_of};
use super::model::check_padded;
use super::tile_counts::{CountTypes, TileCounts};
use crate::below::longest_repeat;
use crate::entry::{CheckError, Entry, Request};
use crate::keys::result_words;

/// Five pointers, two lengths, a test for ragged ends, making invalid operations harmless, and the exit.
const STATE_SLOTS: usize = 10;
/// A worker makes the codes of at most this many elements at a time.
const LONGEST_PIECE: usize = 1024;
/// A code's top byte holds its sign, its exponent, and two bits that are zero. So one entry in four is used.
const PITCH: usize = 4;
/// The values of a half's exponent field.
const EXPONENTS: usize = 32;
/// The powers of two of the least half, and of the least normal one.
const LEAST_POWER: i32 = -24;
const LEAST_NORMAL_POWER: i32 = -14;
/// The binades that subnormal halves span.
const TINY_BINADES: usize = 10;

/// Levels that are consecutive powers of two, as halves.
///
/// A *binade* is the magnitudes from one power of two up to the next. They are numbered upwards from 0, which is all
/// that lies below the least power that the codes tell apart. The last is infinity and NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Powers {
    first: i32,
    levels: usize,
}

impl Powers {
    /// `None` unless that is what `levels` are.
    pub fn of(levels: &[f32]) -> Option<Self> {
        let first = (LEAST_POWER..f16::MAX_EXP).find(|&power| 2f32.powi(power) == levels[0])?;
        let doubles = levels.windows(2).all(|pair| pair[1] == 2.0 * pair[0]);
        doubles.then_some(Self { first, levels: levels.len() })
    }

    /// Whether subnormal halves must be told apart.
    fn are_tiny(self) -> bool {
        self.first < LEAST_NORMAL_POWER
    }

    fn binades(self) -> usize {
        EXPONENTS + if self.are_tiny() { TINY_BINADES } else { 0 }
    }

    /// The binade whose entry holds a bin. The first bin has all those below it too, and the last those above.
    fn binade_of(self, bin: usize) -> usize {
        (self.first - if self.are_tiny() { LEAST_POWER } else { LEAST_NORMAL_POWER }) as usize + bin
    }

    fn table_len(self) -> usize {
        PITCH * self.binades()
    }

    /// The top byte of the least code, which stands for the table's first entry.
    fn least_byte(self) -> usize {
        if self.are_tiny() { PITCH * (EXPONENTS - 1 - TINY_BINADES) } else { 0 }
    }

    /// Codes for tiny powers count down: first through zero and the subnormals, and then from the table's end.
    fn entry_of(self, binade: usize) -> usize {
        PITCH
            * match binade {
                _ if !self.are_tiny() => binade,
                ..=TINY_BINADES => TINY_BINADES - binade,
                _ => self.binades() - (binade - TINY_BINADES),
            }
    }

    /// The entries of some binades, as up to two columns of `table`.
    fn entries<A>(self, table: Span<f32, A>, binades: Range<usize>) -> impl Iterator<Item = Span<f32, A>> {
        let cut = if self.are_tiny() { TINY_BINADES + 1 } else { 0 }.clamp(binades.start, binades.end);
        [binades.start..cut, cut..binades.end].into_iter().filter(|run| !run.is_empty()).map(move |run| {
            let first = run.clone().map(|binade| self.entry_of(binade)).min().expect("it is not empty");
            table.slice(first..=first + PITCH * (run.len() - 1)).step_by(PITCH)
        })
    }
}

/// Counts halves into one more bin than there are levels.
///
/// A vector loop turns each half into a *code*, whose top byte says which binade it is in. Adding one to that entry of
/// the worker's table then takes three slots: two loads and a store.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct HistogramTopByte {
    absolute: bool,
    powers: Powers,
    counts: TileCounts,
    /// The most codes that a worker makes at a time, and the elements in a vector.
    piece: usize,
    lanes: usize,
}

impl Vertex for HistogramTopByte {
    fn name(&self) -> &'static str {
        ENTRY.name
    }

    fn fields(&self) -> Vec<Field> {
        let TileCounts { types, width, workers, .. } = self.counts;
        vec![
            Field::input("data", DType::F16),
            Field::output("counts", types.output).len(width),
            Field::scratch("codes", DType::F16, workers * (self.piece + self.lanes)),
            Field::scratch("tables", DType::F32, workers * self.powers.table_len()),
        ]
    }

    /// A byte for each bin says where its entry is.
    fn table_bytes(&self) -> usize {
        self.powers.levels + 1
    }

    fn run(&self, tile: &mut Tile) {
        let (data, codes, tables) =
            (tile.input::<f16>("data"), tile.output::<f16>("codes"), tile.output::<f32>("tables"));
        let counts = result_words(tile, "counts", self.counts.types.output).cast::<f32>();
        tile.each_worker(|w| {
            w.add_slots("load the vertex state and exit", STATE_SLOTS);
            let mine = data.slice(w.my_part(data.len(), self.lanes));
            let codes = w.claim(codes.row(w.id(), self.piece + self.lanes));
            let table = w.claim(tables.row(w.id(), self.powers.table_len()));
            w.add_slots("find this worker's codes and table", 4);
            // The codes must start as far into a vector as the data does, which shows only in a vector or more of it.
            let offset = (self.lanes - data.head(self.lanes)) % self.lanes;
            let piece = if data.len() < self.lanes { 1 } else { self.piece.min(longest_repeat::<f16>(w)) };
            self.count(w, mine, codes.slice(offset..offset + piece), table);
            self.gather_ends(w, table);
        });
        tile.each_worker(|w| {
            let (tables, bins) = (w.share(tables), w.my_part(counts.len(), 1));
            let (first, mine) = (bins.start, w.claim(counts.slice(bins.clone())));
            w.each(bins, |w, bin| {
                let count = self.sum_bin(w, tables, bin);
                w.store(mine, bin - first, count);
            });
        });
    }
}

impl HistogramTopByte {
    /// For tiles with up to `elements`. `counts` must be floats inside.
    pub fn new(
        target: &sim::Target,
        absolute: bool,
        powers: Powers,
        counts: TileCounts,
        elements: usize,
    ) -> Self {
        let lanes = target.lanes(DType::F16);
        let piece = elements.div_ceil(target.workers).clamp(1, LONGEST_PIECE).next_multiple_of(lanes);
        Self { absolute, powers, counts, piece, lanes }
    }

    fn count(&self, w: &mut Worker, data: Span<f16>, codes: Span<f16, Write>, table: Span<f32, Write>) {
        let (zero, most) = (w.constant(0f32), w.target().max_repeat_count);
        in_turn(w, table.chunks(longest_repeat::<f32>(w)), |w, piece| w.fill(promised(w, piece), zero));
        in_turn(w, data.chunks(codes.len()), |w, piece| {
            let codes = codes.slice(..piece.len());
            self.encode(w, promised(w, piece), codes);
            let (top_bytes, one) = (codes.cast::<u8>().slice(1..).step_by(2), w.constant(1f32));
            in_turn(w, top_bytes.chunks(most), |w, top_bytes| {
                w.repeat(top_bytes.len(), |op| {
                    let entry = match (op.load(top_bytes), self.powers.least_byte()) {
                        (byte, 0) => byte,
                        (byte, least) => op.isub(byte, least as u16),
                    };
                    let count = op.load_at(table, entry);
                    let count = op.add(count, one);
                    op.store_at(table, entry, count);
                });
            });
        });
    }

    fn encode(&self, w: &mut Worker, data: Span<f16>, codes: Span<f16, Write>) {
        let exponent = w.constant(f16::INFINITY);
        // Negative numbers join zero, and a NaN stays one.
        let positive = (!self.absolute).then(|| [f16::ZERO, f16::INFINITY].map(|bound| w.constant(bound)));
        let load = |op: &mut VectorBody<f16>, x| positive.map_or(x, |[low, high]| op.clamp(x, low, high));
        if !self.powers.are_tiny() {
            return w.repeat_over(data, |op, x| {
                let x = load(op, x);
                let code = op.and(x, exponent);
                op.store_paired(codes, code);
            });
        }
        let factors = [-1.0, 2f32.powi(LEAST_NORMAL_POWER - LEAST_POWER)];
        let [minus_one, scale] = factors.map(|factor| w.constant(f16::from_f32(factor)));
        w.repeat_over(data, |op, x| {
            let x = load(op, x);
            // A subnormal's exponent flips to infinity's. Negating that gives a NaN, which `min` drops for the code of
            // the same value scaled up. Any other exponent gives a negative code, which `min` keeps.
            let (flipped, scaled) = (op.and_not(exponent, x), op.mul(x, scale));
            let (if_normal, if_tiny) = (op.mul(flipped, minus_one), op.and_not(exponent, scaled));
            let code = op.min(if_normal, if_tiny);
            op.store(codes, code);
        });
    }

    /// Adds the binades beyond each end of the levels to the entry of that end's bin.
    fn gather_ends(&self, w: &mut Worker, table: Span<f32, Write>) {
        let powers = self.powers;
        let [first, last] = [0, powers.levels].map(|bin| powers.binade_of(bin));
        for (end, beyond) in [(first, 0..first), (last, last + 1..powers.binades())] {
            if beyond.is_empty() {
                continue;
            }
            let mut sum = w.load(table, powers.entry_of(end));
            for column in powers.entries(table, beyond) {
                in_turn(w, column.chunks(w.target().max_repeat_count), |w, column| {
                    sum = w.fold(column.len(), sum, |op, sum| {
                        let count = op.load(column);
                        op.add(sum, count)
                    });
                });
            }
            w.store(table, powers.entry_of(end), sum);
        }
    }

    /// The count of a bin over all workers, or the zero that pads the counts.
    fn sum_bin(&self, w: &mut Worker, tables: Span<f32>, bin: usize) -> Reg<f32> {
        if bin > self.powers.levels {
            return w.constant(0.0);
        }
        w.add_slots("look up the bin's entry", 1);
        let entry = self.powers.entry_of(self.powers.binade_of(bin));
        let sum = sum_of(w, tables.slice(entry..).step_by(self.powers.table_len()));
        if self.counts.types.output == DType::U32 { w.round_to_uint(sum) } else { sum }
    }
}

pub(crate) const ENTRY: Entry = Entry {
    name: "histogram_top_byte",
    summary: "a histogram of halves between powers of two up to 2^14, by a byte of each",
    dtypes: &[DType::F16],
    has_uint_form: false,
    check,
};

fn check(request: &Request) -> Result<BenchRun, CheckError> {
    let levels = Vec::from_iter((LEAST_POWER..15).map(|power| 2f32.powi(power)));
    let Some(first) = levels.len().checked_sub(request.levels).filter(|_| request.levels > 0) else {
        return Err(CheckError::BadRequest(format!("it takes 1 to {} levels", levels.len())));
    };
    check_levels(request, &levels[first..], request.data()?)
}

fn check_levels(request: &Request, levels: &[f32], data: sim::HostTensor) -> Result<BenchRun, CheckError> {
    let types = CountTypes { inside: DType::F32, output: DType::U32 };
    let counts = TileCounts::new(&request.target, levels.len() + 1, types);
    let powers = Powers::of(levels).expect("they are powers of two");
    let vertex = HistogramTopByte::new(&request.target, request.absolute, powers, counts, data.len());
    check_padded(request, vertex, (data, levels), counts.width)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_as_a_plain_model_does() {
        ENTRY.sweep(&[(0, 1), (1, 2), (5, 1), (100, 20), (173, 39)]);
    }

    #[test]
    fn puts_every_half_in_its_bin() {
        let halves = Vec::from_iter((0..=u16::MAX).map(f16::from_bits));
        for powers in [-24..16, -24..-20, -20..-12, -15..3, -14..16, -3..1, 15..16] {
            let levels = Vec::from_iter(powers.map(|power| 2f32.powi(power)));
            for absolute in [false, true] {
                let request = Request { absolute, ..Request::new(DType::F16, halves.len()) };
                check_levels(&request, &levels, sim::HostTensor::vector(&halves)).unwrap();
            }
        }
    }
}
