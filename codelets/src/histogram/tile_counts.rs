//! What the planner's counting vertices share: a row of counts for each worker, summed into one.

use sim::prelude::*;

/// The size of a bank of memory that is not interleaved. Interleaved banks take turns by the vector.
const BANK_BYTES: usize = 16 << 10;

/// How counts are kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CountTypes {
    /// `f32` or `u32`, while counting.
    pub inside: DType,
    /// `f32` or `u32`, in the output.
    pub output: DType,
}

impl CountTypes {
    /// Converts words in place, if the output's type differs.
    pub(crate) fn convert(self, w: &mut Worker, counts: Span<u32, Write>) {
        if self.inside == self.output {
            return;
        }
        for piece in counts.cast::<f32>().chunks(w.target().max_repeat_count) {
            w.repeat(piece.len(), |op| {
                let count = op.load(piece);
                let count =
                    if self.inside == DType::F32 { op.round_to_uint(count) } else { op.uint_to_float(count) };
                op.store(piece, count);
            });
        }
    }

    /// Adds one to a bin, on the pipe that the counts belong to.
    pub(crate) fn incrementer(
        self,
        w: &mut Worker,
        bins: Span<u32, Write>,
    ) -> impl Fn(&mut Body, Reg<u32>) + Copy + use<> {
        let one = (self.inside == DType::F32).then(|| w.constant(1f32));
        move |op, bin| match one {
            Some(one) => {
                let count = op.load_at(bins.cast::<f32>(), bin);
                let count = op.add(count, one);
                op.store_at(bins.cast::<f32>(), bin, count);
            }
            None => {
                let count = op.load_at(bins, bin);
                let count = op.iadd(count, 1);
                op.store_at(bins, bin, count);
            }
        }
    }
}

/// The fields `counts`, of `width` counts, and `rows`, with as many for each worker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TileCounts {
    /// The types of the counts.
    pub types: CountTypes,
    /// Bins, padded with zeros to a whole number of vectors.
    pub width: usize,
    /// The target's workers.
    pub workers: usize,
    /// If a row can be loaded with the one that is half the workers on: the padding before the second half.
    pairing: Option<usize>,
}

impl TileCounts {
    /// For `bins` bins on `target`.
    pub fn new(target: &sim::Target, bins: usize, types: CountTypes) -> Self {
        let (lanes, workers) = (target.lanes(DType::F32), target.workers);
        let width = bins.next_multiple_of(lanes);
        // Two addresses are in different banks, wherever they lie, if a bank and an odd number of vectors apart.
        let apart = workers / 2 * width;
        let pairs =
            types.inside == DType::F32 && workers.is_multiple_of(2) && apart * size_of::<f32>() >= BANK_BYTES;
        Self { types, width, workers, pairing: pairs.then_some((1 - apart / lanes % 2) * lanes) }
    }

    fn start_of_row(self, worker: usize) -> usize {
        worker * self.width + self.pairing.filter(|_| worker >= self.workers / 2).unwrap_or(0)
    }

    pub(crate) fn fields(self) -> [Field; 2] {
        [
            Field::output("counts", self.types.output).len(self.width).aligned(),
            Field::scratch("rows", DType::U32, self.start_of_row(self.workers)),
        ]
    }

    /// Has each worker `count` into a zeroed row of its own, then sums the rows.
    pub(crate) fn run(self, tile: &mut Tile, count: impl Fn(&mut Worker, Span<u32, Write>) + Sync) {
        let (rows, counts) =
            (tile.output::<u32>("rows"), crate::keys::result_words(tile, "counts", self.types.output));
        let lanes = tile.target().lanes(DType::F32);
        let most = tile.target().max_repeat_count;
        tile.each_worker(|w| {
            let (row, zero) =
                (w.claim(rows.slice(self.start_of_row(w.id())..).slice(..self.width)), w.constant(0f32));
            row.cast().chunks(most * lanes).for_each(|piece| w.fill(piece, zero));
            count(w, row);
        });
        tile.each_worker(|w| {
            let (columns, rows) = (w.my_part(self.width, lanes), w.share(rows));
            // Whole vectors, unless one has more lanes than a repeat has trips.
            let longest = if most < lanes { most } else { most / lanes * lanes };
            for start in columns.clone().step_by(longest) {
                let sums = w.claim(counts.slice(start..columns.end.min(start + longest)));
                self.add_rows(w, rows.slice(start..), sums);
                self.types.convert(w, sums);
            }
        });
    }

    /// Sums the workers' rows in one repeat, with a load for each.
    fn add_rows(self, w: &mut Worker, rows: Span<u32>, sums: Span<u32, Write>) {
        let row = |worker: usize| rows.slice(self.start_of_row(worker)..).slice(..sums.len());
        if self.types.inside == DType::F32 {
            let together = if self.pairing.is_some() { 2 } else { 1 };
            let loads = self.workers / together;
            w.repeat_over(row(0).cast::<f32>(), |op, mut sum| {
                for worker in 0..loads {
                    let term = (worker > 0).then(|| op.load(row(worker).cast::<f32>()));
                    let paired = self.pairing.map(|_| op.load_paired(row(loads + worker).cast::<f32>()));
                    sum = term.into_iter().chain(paired).fold(sum, |sum, term| op.add(sum, term));
                }
                op.store(sums.cast(), sum);
            });
        } else {
            w.repeat(sums.len(), |op| {
                let first = op.load(row(0));
                let sum = (1..self.workers).fold(first, |sum, worker| {
                    let term = op.load(row(worker));
                    op.iadd(sum, term)
                });
                op.store(sums, sum);
            });
        }
    }
}
