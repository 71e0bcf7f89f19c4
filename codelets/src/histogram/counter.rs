//! What PopLibs' three histogram vertices share: a pass over the data for each level, which counts the
//! values below it, and a last pass that turns those counts into bins.

use sim::prelude::*;
use sim::{Loadable, Regions, Value, Vectors};

use crate::keys::Bits;
use crate::number::{FloatKeys, Number};

/// What a histogram vertex compares, and how it counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Counting {
    /// The type of the data.
    pub dtype: DType,
    /// Whether to compare magnitudes.
    pub absolute: bool,
    /// Whether to compare integer keys and count in `u32`, rather than compare floats and count in `f32`.
    /// Only `f16` and `f32` have the choice.
    pub uint: bool,
    /// Whether a value equal to the last level, which is then infinity, counts below it.
    pub last_level_inclusive: bool,
}

impl Counting {
    /// The type of the counts.
    pub fn counts(self) -> DType {
        if self.uint { DType::U32 } else { DType::F32 }
    }

    /// The type of the levels. The magnitudes of signed integers are unsigned.
    pub fn level_type(self) -> DType {
        match self.dtype {
            DType::I32 if self.absolute => DType::U32,
            DType::I64 if self.absolute => DType::U64,
            dtype => dtype,
        }
    }

    /// The levels, and one more count than there are of them.
    pub(super) fn fields_with(self, data: Field) -> Vec<Field> {
        let counts = Field::output("counts", self.counts()).len_of("levels", 1);
        vec![data, Field::input("levels", self.level_type()), counts]
    }

    /// Picks by the type of the data. Graphcore's assembly has a routine for each.
    pub(super) fn by_type(self, half: usize, single: usize) -> usize {
        if self.dtype == DType::F16 { half } else { single }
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

/// What one pass goes over.
#[derive(Clone, Copy)]
pub(super) enum Data {
    Contiguous(Bits),
    Halves(Regions<f16>),
    Singles(Regions<f32>),
}

/// The counting loop, with the registers that it keeps from level to level.
pub(super) trait Counter {
    type Count: Count;

    fn new(w: &mut Worker, how: Counting) -> Self;

    /// How many values in `data` are below level `index`.
    fn below(&self, w: &mut Worker, levels: Bits, index: usize, data: Data) -> Reg<Self::Count>;
}

/// Calls a method of a vertex that is generic over the [`Counter`] that suits `$how`.
macro_rules! with_counter {
    ($how:expr, $vertex:ident.$method:ident($tile:expr)) => {{
        use $crate::histogram::counter::{FloatCounter, KeyCounter};
        match ($how.dtype, $how.uint) {
            (DType::F16, false) => $vertex.$method::<FloatCounter<f16>>($tile),
            (DType::F32, false) => $vertex.$method::<FloatCounter<f32>>($tile),
            _ => $vertex.$method::<KeyCounter>($tile),
        }
    }};
}
pub(super) use with_counter;

/// Compares a vector at a time on the aux pipe, beside the loads.
pub(super) struct FloatCounter<T> {
    how: Counting,
    zero: Reg<T>,
    one: Reg<T>,
}

impl<T: Float> FloatCounter<T> {
    /// Halves are counted in the accumulators, and singles in `count`.
    fn pass(
        &self,
        w: &mut Worker,
        count: Option<Reg<T>>,
        run: impl Vectors<T>,
        level: Reg<T>,
        inclusive: bool,
    ) -> Option<Reg<T>> {
        w.fold_over(run, count, |op, count, x| {
            let x = if self.how.absolute { op.abs(x) } else { x };
            let mask = if inclusive { op.less_equal(x, level) } else { op.less_than(x, level) };
            let ones = op.and(mask, self.one);
            if count.is_none() {
                op.accumulate(ones);
            }
            count.map(|count| op.add(count, ones))
        })
    }
}

impl<T: Float> Counter for FloatCounter<T> {
    type Count = f32;

    fn new(w: &mut Worker, how: Counting) -> Self {
        Self { how, zero: w.constant(T::from_f32(0.0)), one: w.constant(T::from_f32(1.0)) }
    }

    fn below(&self, w: &mut Worker, levels: Bits, index: usize, data: Data) -> Reg<f32> {
        let inclusive = self.how.last_level_inclusive && index + 1 == levels.len();
        let (level, none) =
            (w.load(levels.floats::<T>(), index), (T::DTYPE == DType::F32).then_some(self.zero));
        let count = match data {
            Data::Contiguous(data) => {
                let longest = w.target().max_repeat_count * w.target().lanes(T::DTYPE);
                data.floats::<T>()
                    .chunks(longest)
                    .fold(none, |count, run| self.pass(w, count, run, level, inclusive))
            }
            Data::Halves(list) => self.pass(w, none, list.cast::<T>(), level, inclusive),
            Data::Singles(list) => self.pass(w, none, list.cast::<T>(), level, inclusive),
        };
        match count {
            Some(count) => w.widen(count),
            None => w.take_sum(),
        }
    }
}

/// Compares integers, or the keys of floats, one at a time on the main pipe that also does the loads.
///
/// Counted up from the key of -infinity and read unsigned, a key puts NaNs of both signs above every number.
pub(super) struct KeyCounter {
    how: Counting,
    keys: Option<FloatKeys>,
}

impl KeyCounter {
    fn key(&self, op: &mut impl ScalarOps, number: Number) -> Number {
        match (self.keys, self.how.absolute) {
            (Some(keys), true) => keys.magnitude(op, number),
            (Some(keys), false) => {
                let key = keys.of(op, number);
                Number { high: op.iadd(key.high, keys.infinity), ..key }
            }
            (None, true) if !self.how.dtype.is_unsigned() => number.magnitude(op),
            (None, _) => number,
        }
    }

    /// The least key that is not below the level.
    fn bound(&self, w: &mut Worker, level: Number, inclusive: bool) -> Number {
        let Some(keys) = self.keys else { return level };
        let mut key = keys.of(w, level);
        if inclusive {
            let lowest = key.low.as_mut().unwrap_or(&mut key.high);
            *lowest = w.iadd(*lowest, 1);
        }
        match key.low {
            _ if !self.how.absolute => Number { high: w.iadd(key.high, keys.infinity), ..key },
            None => key.map(|word| w.imax(word, 0)),
            Some(_) => {
                let is_negative = w.sar(key.high, 31);
                key.map(|word| w.iand_not(word, is_negative))
            }
        }
    }
}

impl Counter for KeyCounter {
    type Count = u32;

    fn new(w: &mut Worker, how: Counting) -> Self {
        Self { how, keys: FloatKeys::new(w, how.dtype) }
    }

    fn below(&self, w: &mut Worker, levels: Bits, index: usize, data: Data) -> Reg<u32> {
        let level = Number::load(w, levels, index);
        let bound = self.bound(w, level, self.how.last_level_inclusive && index + 1 == levels.len());
        let is_unsigned = self.keys.is_some() || self.how.level_type().is_unsigned();
        let count_one = |op: &mut Body, count, number| {
            let is_below = self.key(op, number).is_below(op, bound, is_unsigned);
            op.iadd(count, is_below)
        };
        let in_list = |op: &mut Body, count, high| count_one(op, count, Number { high, low: None });
        let zero = w.constant(0);
        match data {
            Data::Contiguous(data) => data.repeats(w).fold(zero, |count, run| {
                w.fold(run.len(), count, |op, count| {
                    let number = Number::next(op, run);
                    count_one(op, count, number)
                })
            }),
            Data::Halves(list) => w.fold_bits(list, zero, in_list),
            Data::Singles(list) => w.fold_bits(list, zero, in_list),
        }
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
