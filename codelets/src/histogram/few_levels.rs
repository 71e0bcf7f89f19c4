//! What the vertices that make a vector pass for each level share: levels in their own state, and counts in floats.

use std::sync::Arc;

use sim::prelude::*;

use super::binning::just_below;
use crate::below::{LONGEST_CLAMPED, Neighbours, longest_repeat};
use crate::keys::result_words;

/// Whole numbers up to here are exact halves.
const LARGEST_HALF_COUNT: usize = 1 << f16::MANTISSA_DIGITS;

/// A histogram whose levels are part of the vertex, so that no exchange has to bring them.
///
/// Each worker counts how many of its elements *reach* each level: are at or above it, or NaN.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FewLevels {
    /// `f16` or `f32`.
    pub dtype: DType,
    /// Whether to compare magnitudes.
    pub absolute: bool,
    /// The bits of each level as an `f32`.
    pub levels: Arc<[u32]>,
    /// The type of `counts`: `f32` or `u32`.
    pub output: DType,
    /// The length of `counts`, which is padded with zeros. With one level it may be 1, for the upper bin alone.
    pub width: usize,
    /// The target's workers.
    pub workers: usize,
}

impl FewLevels {
    pub(super) fn level(&self, index: usize) -> f32 {
        f32::from_bits(self.levels[index])
    }

    /// The fields `counts`, and `reached`, which has a row for each worker.
    pub(super) fn fields(&self) -> [Field; 2] {
        [
            Field::output("counts", self.output).len(self.width),
            Field::scratch("reached", DType::F32, self.workers * self.levels.len()),
        ]
    }

    /// A word for each level or pair of bounds, and one for a half's scale.
    pub(super) fn table_bytes(&self) -> usize {
        self.levels.len() * if self.dtype == DType::F16 { 8 } else { 4 }
    }

    /// The most elements that [`count`](Self::count) takes.
    pub(super) fn longest<T: Float>(&self, w: &Worker) -> usize {
        longest_repeat::<T>(w).min(if T::DTYPE == DType::F16 { LONGEST_CLAMPED } else { usize::MAX })
    }

    /// Hands `put` each level's number, and how many of the `len` elements of `data` reach it.
    pub(super) fn count<T: Float>(
        &self,
        w: &mut Worker,
        (data, len): (Span<T>, Reg<f32>),
        put: impl Fn(&mut Worker, usize, Reg<f32>),
    ) {
        // A NaN spoils a clamped sum. Once one has, the later levels go straight to comparing.
        let mut spoilt = None;
        in_turn(w, 0..self.levels.len(), |w, index| {
            let level = self.level(index);
            let lower = just_below(level, DType::F16);
            if T::DTYPE != DType::F16 || is_short(w, data) || !level.is_finite() || !lower.is_finite() {
                let count = self.compare(w, data, len, level);
                return put(w, index, count);
            }
            let clamp = |w: &mut Worker, _| self.clamp(w, data.cast(), len, [lower, level]);
            let count = match spoilt {
                Some((is_nan, count)) => w.either(is_nan, count, |_, nan| nan, clamp),
                None => clamp(w, len),
            };
            let is_nan = w.not_equal(count, count);
            let is_nan = w.to_main(is_nan);
            spoilt = Some((is_nan, count));
            let count = w.when(is_nan, count, |w, _| self.compare(w, data, len, level));
            put(w, index, count);
        });
    }

    /// Each element that reaches the level adds one gap more to the sum than one that does not.
    fn clamp(&self, w: &mut Worker, data: Span<f16>, len: Reg<f32>, bounds: [f32; 2]) -> Reg<f32> {
        let [lower, pivot] = bounds.map(|bound| w.constant(f16::from_f32(bound)));
        Neighbours { lower, pivot }.accumulate(w, data, self.absolute);
        let (sum, lower) = (w.take_sum(), w.widen(lower));
        let (if_none, per_gap) = (w.mul(len, lower), w.constant(1.0 / (bounds[1] - bounds[0])));
        let excess = w.sub(sum, if_none);
        w.mul(excess, per_gap)
    }

    fn compare<T: Float>(&self, w: &mut Worker, data: Span<T>, len: Reg<f32>, level: f32) -> Reg<f32> {
        let [level, one] = [level, 1.0].map(|value| w.constant(T::from_f32(value)));
        let ones = |op: &mut VectorBody<T>, x| {
            let x = if self.absolute { op.abs(x) } else { x };
            let is_below = op.less_than(x, level);
            op.and(is_below, one)
        };
        let below = if is_short(w, data) {
            let zero = w.constant(T::from_f32(0.0));
            let below = w.fold_over(data, zero, |op, below, x| {
                let ones = ones(op, x);
                op.add(below, ones)
            });
            w.widen(below)
        } else {
            w.repeat_over(data, |op, x| {
                let ones = ones(op, x);
                op.accumulate_wide(ones);
            });
            w.take_sum()
        };
        w.sub(len, below)
    }

    /// Has worker 0 add up the rows of `reached`, and turn them into the bins of `elements` elements.
    pub(super) fn form_bins(&self, tile: &mut Tile, elements: usize) {
        let (reached, counts) = (tile.output::<f32>("reached"), result_words(tile, "counts", self.output));
        let levels = self.levels.len();
        tile.join(|w| {
            w.add_slots("poll the other workers", 2 * self.workers);
            let (reached, counts) = (w.share(reached), w.claim(counts).cast::<f32>());
            let put = |w: &mut Worker, bin: usize, count| {
                let count = if self.output == DType::U32 { w.round_to_uint(count) } else { count };
                w.store(counts, bin, count);
            };
            let mut before = (self.width > levels).then(|| w.constant(elements as f32));
            in_turn(w, 0..levels, |w, level| {
                let sum = sum_of(w, reached.slice(level..).step_by(levels));
                if let Some(before) = before {
                    let count = w.sub(before, sum);
                    put(w, level, count);
                }
                before = Some(sum);
            });
            put(w, levels.min(self.width - 1), before.expect("there is a level"));
            for padding in levels + 1..self.width {
                let zero = w.constant(0.0);
                w.store(counts, padding, zero);
            }
        });
    }
}

/// Whether `data` is quicker to count in a register, since the accumulators take two slots a lane to read.
fn is_short<T: Float>(w: &Worker, data: Span<T>) -> bool {
    let lanes = w.target().lanes(T::DTYPE);
    data.len() <= (2 * lanes * lanes).min(LARGEST_HALF_COUNT)
}

/// `span`, with the promise of whole vectors if it can be kept.
pub(crate) fn promised<T: Float, A>(w: &Worker, span: Span<T, A>) -> Span<T, A> {
    let lanes = w.target().lanes(T::DTYPE);
    if span.head(lanes) == 0 && span.len().is_multiple_of(lanes) { span.whole_vectors() } else { span }
}

/// A loop, unless there is only one item.
pub(super) fn in_turn<I>(
    w: &mut Worker,
    mut items: impl ExactSizeIterator<Item = I>,
    mut body: impl FnMut(&mut Worker, I),
) {
    match items.len() {
        1 => body(w, items.next().expect("there is one")),
        _ => w.each(items, body),
    }
}

/// Adds up a few floats in a straight line, with each addition beside the next load.
pub(super) fn sum_of(w: &mut Worker, terms: Span<f32>) -> Reg<f32> {
    let first = w.load(terms, 0);
    if terms.len() == 1 {
        return first;
    }
    let second = w.load(terms, 1);
    let (last, sum) = (2..terms.len())
        .fold((second, first), |(term, sum), at| w.bundle(|w| w.load(terms, at), |w| w.add(sum, term)));
    w.add(sum, last)
}
