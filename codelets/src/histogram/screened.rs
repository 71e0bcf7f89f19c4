//! `histogram_screened`: a quick test clears blocks that are all below the first level, and the rest are counted.

use sim::BenchRun;
use sim::prelude::*;

use super::few_levels::{FewLevels, in_turn, promised};
use super::model::{check_padded, even_levels, few_levels};
use crate::below::longest_repeat;
use crate::entry::{CheckError, Entry, Request};

/// Four pointers, two lengths, a test for ragged ends, and the exit.
const STATE_SLOTS: usize = 8;
/// A worker's part is cut into this many blocks, if a vector has 8 bytes. Counting one again, on six workers, then takes
/// about an eighth as long as the quickest test of them all. Wider vectors have more sums to read for each block.
const BLOCKS: usize = 7;
/// If this many blocks fail from the first on, the test does not suit the data. Sums of squares then give way to the
/// largest value, and if that fails too the data straddles the levels.
const TRIAL_BLOCKS: usize = 2;
/// Those blocks must pass with this share of the bound, or many of the others would be sure to fail.
const TRIAL_SHARE: f32 = 0.5;

/// How a block is shown to be all numbers below the first level.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BlockTest {
    /// Its largest value is below the level: 1.5 slots a vector.
    Largest,
    /// The sum of its squares is below the square of the level, which must be positive: 1 slot a vector.
    Squares,
    /// The same with 128-bit loads, from interleaved memory: half a slot a vector.
    WideSquares,
}

/// Counts `data` into one more bin than there are levels.
///
/// Each worker tests the blocks of its own part, and notes the run from the first that fails to the last. All the
/// workers then share the counting of each run, so that an outlier holds up the tile for little time.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct HistogramScreened {
    /// The levels, and where the counts go.
    pub few: FewLevels,
    /// How blocks are tested.
    pub test: BlockTest,
}

/// How a tile's data is cut up, in elements.
#[derive(Clone, Copy)]
struct Cuts {
    /// What one worker tests.
    part: usize,
    block: usize,
}

impl Cuts {
    fn new(target: &sim::Target, dtype: DType, len: usize) -> Self {
        // A wide load starts on a boundary of two vectors.
        let grain = 2 * target.lanes(dtype);
        let part = len.div_ceil(grain).div_ceil(target.workers).max(1) * grain;
        // One repeat must be able to count a vector for each block.
        let blocks = (BLOCKS * 8 / target.data_path_bytes).clamp(1, BLOCKS.min(target.max_repeat_count));
        Self { part, block: part.div_ceil(blocks).next_multiple_of(grain) }
    }

    fn part_of<T>(self, data: Span<T>, worker: usize) -> Span<T> {
        data.slice(data.len().min(worker * self.part)..data.len().min((worker + 1) * self.part))
    }
}

impl Vertex for HistogramScreened {
    fn name(&self) -> &'static str {
        ENTRY.name
    }

    fn fields(&self) -> Vec<Field> {
        let data = Field::input("data", self.few.dtype);
        let data = if self.test == BlockTest::WideSquares { data.interleaved() } else { data };
        // For each worker: the first block of its run, and how many blocks that has.
        let runs = Field::scratch("runs", DType::U32, 2 * self.few.workers);
        [data, runs].into_iter().chain(self.few.fields()).collect()
    }

    fn table_bytes(&self) -> usize {
        self.few.table_bytes()
    }

    fn run(&self, tile: &mut Tile) {
        if self.few.dtype == DType::F16 { self.count::<f16>(tile) } else { self.count::<f32>(tile) }
    }
}

impl HistogramScreened {
    /// The greatest sum of squares with which a block is sure to pass, if that is the test.
    pub fn greatest_sum(level: f32) -> f32 {
        TRIAL_SHARE * level * level
    }

    /// The elements in a block, if a tile has `len` of `dtype`.
    pub fn block_len(target: &sim::Target, dtype: DType, len: usize) -> usize {
        Cuts::new(target, dtype, len).block
    }

    fn count<T: Float>(&self, tile: &mut Tile) {
        let (data, runs, reached) =
            (tile.input::<T>("data"), tile.output::<u32>("runs"), tile.output::<f32>("reached"));
        let cuts = Cuts::new(tile.target(), T::DTYPE, data.len());
        tile.each_worker(|w| {
            w.add_slots("load the vertex state and exit", STATE_SLOTS);
            let mine = data.slice(w.my_part(data.len(), 2 * w.target().lanes(T::DTYPE)));
            let (found, run) = (self.screen(w, self.test, mine, cuts.block), w.claim(runs.row(w.id(), 2)));
            found.into_iter().enumerate().for_each(|(at, word)| w.store(run, at, word));
        });
        tile.each_worker(|w| {
            let (runs, row) = (w.share(runs), w.claim(reached.row(w.id(), self.few.levels.len())));
            let zero = w.constant(0.0);
            in_turn(w, 0..row.len(), |w, level| w.store(row, level, zero));
            let is_dense = self.has_all_failed(w, data, cuts, runs);
            w.either(
                is_dense,
                (),
                |w, ()| self.count_own_part(w, cuts.part_of(data, w.id()), row),
                |w, ()| {
                    w.each(0..w.count(), |w, owner| {
                        self.count_run(w, (cuts.part_of(data, owner), cuts), runs.row(owner, 2), row)
                    })
                },
            );
        });
        self.few.form_bins(tile, data.len());
    }

    /// The first block of `part` that fails `by` a test, and how many there are from it to the last that does.
    fn screen<T: Float>(&self, w: &mut Worker, by: BlockTest, part: Span<T>, block: usize) -> [Reg<u32>; 2] {
        let (blocks, level) = (part.len().div_ceil(block), self.few.level(0));
        let test = |w: &mut Worker, numbers: std::ops::Range<usize>, mut run: [Reg<u32>; 2]| {
            let share = if numbers.start == 0 { TRIAL_SHARE } else { 1.0 };
            let bound = w.constant(if by == BlockTest::Largest { level } else { share * level * level });
            w.each(numbers, |w, number| {
                let fails = self.fails(
                    w,
                    by,
                    part.slice(number * block..part.len().min((number + 1) * block)),
                    bound,
                );
                run = w.when(fails, run, |w, [first, _]| {
                    if by == BlockTest::Largest {
                        w.clear_flags();
                    }
                    let number = w.constant(number as u32);
                    let (first, end) = (w.imin(first, number), w.iadd(number, 1));
                    [first, w.isub(end, first)]
                });
            });
            run
        };
        // A second test follows two failures of the first, so one more is enough to give up.
        let trials = if by == self.test { TRIAL_BLOCKS } else { 1 };
        let none = [blocks as u32, 0].map(|word| w.constant(word));
        let run = test(w, 0..blocks.min(trials), none);
        if blocks <= trials {
            return run;
        }
        let has_failed = w.ieq(run[1], trials as u16);
        let give_up = |w: &mut Worker, [first, _]: [Reg<u32>; 2]| match by {
            BlockTest::Largest => [first, w.constant(blocks as u32)],
            _ => {
                w.clear_flags();
                self.screen(w, BlockTest::Largest, part, block)
            }
        };
        w.either(has_failed, run, give_up, |w, run| test(w, trials..blocks, run))
    }

    /// Not zero unless the test shows that a block is all numbers below the first level.
    fn fails<T: Float>(&self, w: &mut Worker, by: BlockTest, block: Span<T>, bound: Reg<f32>) -> Reg<u32> {
        let lanes = w.target().lanes(T::DTYPE);
        // A repeat of any test takes two vectors a trip.
        let pieces = block.chunks(2 * longest_repeat::<T>(w));
        if by == BlockTest::Largest {
            let absolute = self.few.absolute;
            let mut largest = w.constant(T::from_f32(if absolute { 0.0 } else { f32::NEG_INFINITY }));
            in_turn(w, pieces, |w, piece| {
                largest = w.fold_over(promised(w, piece), largest, |op, largest, x| {
                    op.flag_nan(x);
                    if absolute { op.abs_max(largest, x) } else { op.max(largest, x) }
                });
            });
            let (largest, saw_nan) = (w.widen(largest), w.invalid_flag());
            let reaches = w.less_equal(bound, largest);
            let reaches = w.to_main(reaches);
            return w.ior(reaches, saw_nan);
        }
        in_turn(w, pieces, |w, piece| {
            let wide = if by == BlockTest::WideSquares { piece.len() / lanes * lanes } else { 0 };
            for span in [piece.slice(..wide).wide(), promised(w, piece.slice(wide..))] {
                if !span.is_empty() {
                    w.repeat_over(span, |op, x| op.accumulate_squares(x));
                }
            }
        });
        // However it rounds, a sum of squares is no less than any one of them. `min` drops a NaN.
        let sum = w.take_sum();
        let sum = w.min(sum, bound);
        let reaches = w.equal(sum, bound);
        w.to_main(reaches)
    }

    /// Not zero if every worker's run is its whole part, so that sharing would gain nothing.
    fn has_all_failed<T>(&self, w: &mut Worker, data: Span<T>, cuts: Cuts, runs: Span<u32>) -> Reg<u32> {
        let is_whole = |w: &mut Worker, worker: usize| {
            let blocks = w.constant(cuts.part_of(data, worker).len().div_ceil(cuts.block) as u32);
            let failed = w.load(runs, 2 * worker + 1);
            w.ieq(failed, blocks)
        };
        let first = is_whole(w, 0);
        w.when(first, first, |w, first| {
            (1..w.count()).fold(first, |all, worker| {
                let this = is_whole(w, worker);
                w.iand(all, this)
            })
        })
    }

    fn count_own_part<T: Float>(&self, w: &mut Worker, part: Span<T>, row: Span<f32, Write>) {
        in_turn(w, part.chunks(self.few.longest::<T>(w)), |w, piece| {
            let len = w.constant(piece.len() as f32);
            self.add_counts(w, promised(w, piece), len, row);
        });
    }

    /// Counts this worker's share of the `run` in another's `part`. Going a little past its end adds nothing.
    fn count_run<T: Float>(
        &self,
        w: &mut Worker,
        (part, cuts): (Span<T>, Cuts),
        run: Span<u32>,
        row: Span<f32, Write>,
    ) {
        let (lanes, blocks) = (w.target().lanes(T::DTYPE), part.len().div_ceil(cuts.block));
        let longest = self.few.longest::<T>(w);
        // A share has so many elements for each block of the run. It takes several shares if the run may be long.
        let for_each_block = cuts.block.div_ceil(w.count()).next_multiple_of(lanes);
        let most_for_each = (longest / blocks.max(1) / lanes).max(1) * lanes;
        let (shares, for_each_block) =
            (for_each_block.div_ceil(most_for_each), for_each_block.min(most_for_each));
        let failed = w.load(run, 1);
        w.when(failed, (), |w, ()| {
            let [block, for_each_block, end] =
                [cuts.block, for_each_block, part.len()].map(|len| w.constant(len as u32));
            let first = w.load(run, 0);
            let (run_start, share) = (w.imul(first, block), w.imul(failed, for_each_block));
            in_turn(w, w.id() * shares..(w.id() + 1) * shares, |w, number| {
                let number = w.constant(number as u32);
                let start = w.imul(share, number);
                let start = w.iadd(run_start, start);
                let start = w.imin(start, end);
                let left = w.isub(end, start);
                let len = w.imin(left, share);
                let (piece, bits) = (w.slice_at(part, start, len), w.to_aux(len));
                let len = w.uint_to_float(bits);
                self.add_counts(w, piece, len, row);
            });
        });
    }

    fn add_counts<T: Float>(&self, w: &mut Worker, data: Span<T>, len: Reg<f32>, row: Span<f32, Write>) {
        self.few.count(w, (data, len), |w, level, count| {
            let so_far = w.load(row, level);
            let count = w.add(so_far, count);
            w.store(row, level, count);
        });
    }
}

pub(crate) const ENTRY: Entry = Entry {
    name: "histogram_screened",
    summary: "a histogram that counts only the blocks whose sum of squares could hide a value above a level",
    dtypes: &[DType::F16, DType::F32],
    has_uint_form: false,
    check,
};

fn check(request: &Request) -> Result<BenchRun, CheckError> {
    // Some blocks of normal data fail, and some do not.
    let block = HistogramScreened::block_len(&request.target, request.dtype, request.elements);
    let levels = even_levels(request, (block as f32).sqrt())?;
    let few = few_levels(request, &levels);
    let test = if request.offset == 0 { BlockTest::WideSquares } else { BlockTest::Squares };
    check_padded(request, HistogramScreened { few: few.clone(), test }, (request.data()?, &levels), few.width)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_as_a_plain_model_does() {
        ENTRY.sweep(&[(0, 1), (5, 1), (100, 2), (1333, 3)]);
    }

    #[test]
    fn counts_awkward_values() {
        for test in [BlockTest::Largest, BlockTest::Squares, BlockTest::WideSquares] {
            let suits = |few: &FewLevels| test == BlockTest::Largest || few.level(0) > 0.0;
            super::super::model::sweep_few_levels(|few| {
                suits(&few).then_some(HistogramScreened { few, test })
            });
        }
    }
}
