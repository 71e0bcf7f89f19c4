//! What PopLibs' three histogram vertices share: a pass over the data for each level, which counts the
//! values below it, and a last pass that turns those counts into bins.

use std::marker::PhantomData;

use sim::prelude::*;
use sim::{Loadable, Value, Vectors};

use crate::keys::{Keys, infinity_key};

/// What a histogram vertex compares, and how it counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Counting {
    /// The type of the data and the levels: `f16` or `f32`.
    pub dtype: DType,
    /// Whether to compare magnitudes.
    pub absolute: bool,
    /// Whether to compare integer keys and count in `u32`, rather than compare floats and count in `f32`.
    pub uint: bool,
    /// Whether a value equal to the last level counts below it.
    pub last_level_inclusive: bool,
}

impl Counting {
    /// The type of the counts.
    pub fn counts(self) -> DType {
        if self.uint { DType::U32 } else { DType::F32 }
    }

    /// The levels, and one more count than there are of them.
    pub(super) fn fields_with(self, data: Field) -> Vec<Field> {
        let counts = Field::output("counts", self.counts()).len_of("levels", 1);
        vec![data, Field::input("levels", self.dtype), counts]
    }

    /// Picks by the type of the data. Graphcore's assembly has a routine for each.
    pub(super) fn by_type(self, half: usize, single: usize) -> usize {
        if self.dtype == DType::F16 { half } else { single }
    }

    /// Whether the vector loop ends a run of `len` elements with a lone `f32`. It charges that a whole
    /// trip, which covers one slot of the set-up that the assembly does round it.
    pub(super) fn ends_in_lone_single(self, len: usize) -> bool {
        self.dtype == DType::F32 && !self.uint && len % 2 == 1
    }
}

/// `f32` or `u32`, as a count.
pub(super) trait Count: Value + Loadable<Value = Self> {
    fn of(count: usize) -> Self;
    fn add(op: &mut impl ScalarOps, a: Reg<Self>, b: Reg<Self>) -> Reg<Self>;
    fn sub(op: &mut impl ScalarOps, a: Reg<Self>, b: Reg<Self>) -> Reg<Self>;
}

impl Count for f32 {
    fn of(count: usize) -> Self {
        count as Self
    }

    fn add(op: &mut impl ScalarOps, a: Reg<Self>, b: Reg<Self>) -> Reg<Self> {
        op.add(a, b)
    }

    fn sub(op: &mut impl ScalarOps, a: Reg<Self>, b: Reg<Self>) -> Reg<Self> {
        op.sub(a, b)
    }
}

impl Count for u32 {
    fn of(count: usize) -> Self {
        count as Self
    }

    fn add(op: &mut impl ScalarOps, a: Reg<Self>, b: Reg<Self>) -> Reg<Self> {
        op.iadd(a, b)
    }

    fn sub(op: &mut impl ScalarOps, a: Reg<Self>, b: Reg<Self>) -> Reg<Self> {
        op.isub(a, b)
    }
}

/// The counting loop, with the registers that it keeps from level to level.
pub(super) trait Counter {
    type Data: Float;
    type Count: Count;

    fn new(w: &mut Worker, how: Counting) -> Self;

    /// The most elements that one hardware repeat takes.
    fn longest_run(w: &Worker) -> usize;

    /// How many values in `runs` are below level `index`.
    fn below(
        &self,
        w: &mut Worker,
        levels: Span<Self::Data>,
        index: usize,
        runs: impl Iterator<Item = impl Vectors<Self::Data>>,
    ) -> Reg<Self::Count>;
}

/// Calls a method of a vertex that is generic over the [`Counter`] that suits `$how`.
macro_rules! with_counter {
    ($how:expr, $vertex:ident.$method:ident($tile:expr)) => {{
        use $crate::histogram::counter::{FloatCounter, KeyCounter};
        match ($how.dtype, $how.uint) {
            (DType::F16, false) => $vertex.$method::<FloatCounter<f16>>($tile),
            (DType::F16, true) => $vertex.$method::<KeyCounter<f16>>($tile),
            (_, false) => $vertex.$method::<FloatCounter<f32>>($tile),
            (_, true) => $vertex.$method::<KeyCounter<f32>>($tile),
        }
    }};
}
pub(super) use with_counter;

/// Compares a vector at a time on the aux pipe, beside the loads.
pub(super) struct FloatCounter<T> {
    how: Counting,
    one: Reg<T>,
}

impl<T: Float> Counter for FloatCounter<T> {
    type Data = T;
    type Count = f32;

    fn new(w: &mut Worker, how: Counting) -> Self {
        Self { how, one: w.constant(T::from_f32(1.0)) }
    }

    fn longest_run(w: &Worker) -> usize {
        w.target().max_repeat_count * w.target().lanes(T::DTYPE)
    }

    fn below(
        &self,
        w: &mut Worker,
        levels: Span<T>,
        index: usize,
        runs: impl Iterator<Item = impl Vectors<T>>,
    ) -> Reg<f32> {
        let inclusive = self.how.last_level_inclusive && index + 1 == levels.len();
        let level = w.load(levels, index);
        for run in runs {
            w.repeat_over(run, |op, x| {
                let x = if self.how.absolute { op.abs(x) } else { x };
                let mask = if inclusive { op.less_equal(x, level) } else { op.less_than(x, level) };
                let ones = op.and(mask, self.one);
                op.accumulate(ones);
            });
        }
        w.take_sum()
    }
}

/// Compares order-preserving integer keys, one at a time, on the main pipe that also does the loads.
///
/// Counted up from the key of -infinity and read unsigned, a key puts NaNs of both signs above every number.
pub(super) struct KeyCounter<T> {
    how: Counting,
    keys: Keys,
    infinity: Reg<u32>,
    data: PhantomData<T>,
}

impl<T: Float> Counter for KeyCounter<T> {
    type Data = T;
    type Count = u32;

    fn new(w: &mut Worker, how: Counting) -> Self {
        Self {
            how,
            keys: Keys::new(w, T::DTYPE),
            infinity: w.constant(infinity_key(T::DTYPE)),
            data: PhantomData,
        }
    }

    fn longest_run(w: &Worker) -> usize {
        w.target().max_repeat_count
    }

    fn below(
        &self,
        w: &mut Worker,
        levels: Span<T>,
        index: usize,
        runs: impl Iterator<Item = impl Vectors<T>>,
    ) -> Reg<u32> {
        let level = w.load(levels.cast::<T::Bits>(), index);
        let key = self.keys.of(w, level);
        let key =
            if self.how.last_level_inclusive && index + 1 == levels.len() { w.iadd(key, 1) } else { key };
        let bound = if self.how.absolute { w.imax(key, 0) } else { w.iadd(key, self.infinity) };
        let zero = w.constant(0);
        runs.fold(zero, |count, run| {
            w.fold_bits(run, count, |op, count, bits| {
                let key = if self.how.absolute {
                    self.keys.magnitude(op, bits)
                } else {
                    let key = self.keys.of(op, bits);
                    op.iadd(key, self.infinity)
                };
                let is_below = op.ult(key, bound);
                op.iadd(count, is_below)
            })
        })
    }
}

/// Turns the counts below each level into bins, in place. `more` holds further rows of such counts, which
/// are added in. The last bin is what is left of `elements`, so NaNs land there.
pub(super) fn form_bins<C: Count>(w: &mut Worker, counts: Span<C, Write>, more: &[Span<C>], elements: usize) {
    let (levels, most) = (counts.len() - 1, w.target().max_repeat_count);
    let mut previous = w.constant(C::of(0));
    for (piece, bins) in counts.slice(..levels).chunks(most).enumerate() {
        previous = w.fold(bins.len(), previous, |op, previous| {
            let own = op.load(bins);
            let below = more.iter().fold(own, |sum, row| {
                let other = op.load(row.slice(piece * most..));
                C::add(op, sum, other)
            });
            let bin = C::sub(op, below, previous);
            op.store(bins, bin);
            below
        });
    }
    let all = w.constant(C::of(elements));
    let top = C::sub(w, all, previous);
    w.store(counts, levels, top);
}
