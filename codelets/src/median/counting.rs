//! The passes that selection is made of: counting the elements that pass a test, and finding one of them.
//!
//! The median of a row is the largest key with no more than `rank` elements below it. Its index is
//! that of the right one among the elements that equal it.

use std::ops::Range;

use sim::prelude::*;

use crate::below::{Neighbours, compare_below, longest_repeat, sum_over};
use crate::keys::{Bits, Keys, LOWEST_KEY, infinity_key, words_each};

/// Clamping halves saves slots on each vector, and takes more before and after the loop. This many vectors repay that.
const FEWEST_CLAMPED_VECTORS: usize = 24;

/// What a selecting vertex works on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Order {
    /// The elements' type.
    pub dtype: DType,
    /// Whether floats are compared as floats rather than as integer keys.
    pub on_floats: bool,
}

impl Order {
    /// Bits in a key: in each of the two, for a 64-bit type.
    pub fn key_bits(self) -> u32 {
        if self.dtype == DType::F16 { 16 } else { 32 }
    }

    /// Keys that an element has: a high and a low one, for a 64-bit type.
    pub fn key_words(self) -> usize {
        words_each(self.dtype)
    }

    pub(crate) fn lowest_key(self) -> u32 {
        u32::MAX << (self.key_bits() - 1)
    }

    /// Whether keys take instructions to make, so that it pays to store them.
    pub(crate) fn stores_keys(self) -> bool {
        !self.on_floats && self.dtype != DType::I32
    }
}

/// Which key of an element is meant.
#[derive(Clone, Copy)]
pub(crate) enum Word {
    /// Its only one, or its high one.
    High,
    /// Its low one, or the least or greatest key if its high one is below or above this.
    Low(Reg<u32>),
    /// -1, 0 or 1 as it is below, at or above these high and low keys.
    Against(Reg<u32>, Reg<u32>),
}

#[derive(Clone, Copy)]
pub(crate) enum Test {
    Below(Reg<u32>),
    Equal(Reg<u32>),
    Nan,
}

/// Some elements of a row, seen as keys.
#[derive(Clone, Copy)]
pub(crate) struct Column {
    pub(crate) order: Order,
    pub(crate) data: Bits,
    pub(crate) word: Word,
}

impl Column {
    pub(crate) fn new(order: Order, data: Bits) -> Self {
        Self { order, data, word: Word::High }
    }

    pub(crate) fn slice(self, range: Range<usize>) -> Self {
        Self { data: self.data.slice(range), ..self }
    }

    /// The `len` elements from `start` on.
    pub(crate) fn window(self, w: &mut Worker, start: Reg<u32>, len: usize) -> Self {
        Self { data: self.data.slice_at(w, start, len), ..self }
    }

    /// The column whose elements equal the one with these `keys` exactly when they equal the key returned.
    pub(crate) fn against(self, w: &mut Worker, keys: &[Reg<u32>]) -> (Self, Reg<u32>) {
        match *keys {
            [high, low] => (Self { word: Word::Against(high, low), ..self }, w.constant(0)),
            _ => (self, keys[0]),
        }
    }

    /// Loads constants, and returns what loads a trip's key from a piece of the data.
    /// A NaN's means nothing, since a row that has one needs no key.
    pub(crate) fn loader(self, w: &mut Worker) -> impl Fn(&mut Body, Bits) -> Reg<u32> + Copy + use<> {
        let keys = Keys::new(w, self.order.dtype);
        let sign = (!matches!(self.word, Word::High)).then(|| w.constant(LOWEST_KEY));
        move |op, piece| {
            let bits = piece.load(op);
            let high = keys.of(op, bits);
            let (Bits::Pairs { low, .. }, Some(sign), Word::Low(wanted) | Word::Against(wanted, _)) =
                (piece, sign, self.word)
            else {
                return high;
            };
            let low = op.load(low);
            let (low, same) = (op.ixor(low, sign), op.ieq(high, wanted));
            if let Word::Against(_, wanted_low) = self.word {
                let (ours, theirs) = (op.select(same, low, high), op.select(same, wanted_low, wanted));
                let (above, below) = (op.ilt(theirs, ours), op.ilt(ours, theirs));
                return op.isub(above, below);
            }
            let above = op.ilt(wanted, high);
            let bound = op.isub(sign, above);
            op.select(same, low, bound)
        }
    }

    /// Writes the keys to `scratch` if that pays, and returns the column to count in.
    pub(crate) fn prepared(self, w: &mut Worker, scratch: Option<Span<u32, Write>>) -> Self {
        let Some(scratch) = scratch.map(|scratch| scratch.slice(..self.data.len())) else { return self };
        let key_of = self.loader(w);
        for (piece, out) in self.data.repeats(w).zip(scratch.chunks(w.target().max_repeat_count)) {
            w.repeat(piece.len(), |op| {
                let key = key_of(op, piece);
                op.store(out, key);
            });
        }
        Self::stored(scratch.read_only())
    }

    pub(crate) fn stored(keys: Span<u32>) -> Self {
        Self::new(Order { dtype: DType::I32, on_floats: false }, Bits::Words(keys))
    }

    /// One element's key. The column must hold floats or stored keys.
    pub(crate) fn key_at(self, w: &mut Worker, index: usize) -> Reg<u32> {
        let bits = self.data.fetch(w, index);
        Keys::new(w, self.order.dtype).of(w, bits)
    }

    /// How many elements pass `test`. If any is a NaN, the count below a key means nothing.
    pub(crate) fn count(self, w: &mut Worker, test: Test) -> Reg<u32> {
        match (self.order.on_floats, self.order.dtype, test) {
            (_, dtype, Test::Nan) if !dtype.is_float() => w.constant(0),
            (true, DType::F16, Test::Below(key)) => self.halves_below(w, key),
            (true, _, Test::Below(key)) => self.floats_below::<f32>(w, key),
            _ => {
                let test = self.prepare(w, test);
                self.count_prepared(w, test)
            }
        }
    }

    /// [`count`](Self::count), and a word that is not zero if the column holds a NaN. The key must not be a NaN's.
    pub(crate) fn count_noting_nan(self, w: &mut Worker, test: Test) -> [Reg<u32>; 2] {
        if !self.order.on_floats {
            return [self.count(w, test), self.has_nan(w)];
        }
        w.clear_flags();
        [self.count(w, test), w.invalid_flag()]
    }

    /// Turns the test's key back into a float, if floats are compared.
    pub(crate) fn prepare(self, w: &mut Worker, test: Test) -> Prepared {
        let pivot = match test {
            Test::Below(key) | Test::Equal(key) if self.order.on_floats => {
                Some(Keys::new(w, self.order.dtype).bits_of(w, key))
            }
            _ => None,
        };
        match (self.order.on_floats, self.order.dtype) {
            (true, DType::F16) => Prepared::Halves(FloatTest(test, pivot.map(|bits| w.to_aux(bits)))),
            (true, _) => Prepared::Singles(FloatTest(test, pivot.map(|bits| w.to_aux(bits)))),
            (false, _) => Prepared::Keys(test),
        }
    }

    pub(crate) fn count_prepared(self, w: &mut Worker, test: Prepared) -> Reg<u32> {
        match test {
            Prepared::Halves(test) => test.count(w, self.data.floats()),
            Prepared::Singles(test) => test.count(w, self.data.floats()),
            Prepared::Keys(test) => {
                let (passes, mut count) = (self.key_test(w, test), w.constant(0));
                w.each(self.data.repeats(w), |w, piece| {
                    count = w.fold(piece.len(), count, |op, count| {
                        let passes = passes(op, piece);
                        op.iadd(count, passes)
                    });
                });
                count
            }
        }
    }

    fn key_test(self, w: &mut Worker, test: Test) -> impl Fn(&mut Body, Bits) -> Reg<u32> + Copy + use<> {
        let (key_of, nans, pivot) = match test {
            Test::Below(key) | Test::Equal(key) => (Some(self.loader(w)), None, key),
            Test::Nan => {
                (None, Some(Keys::new(w, self.order.dtype)), w.constant(infinity_key(self.order.dtype)))
            }
        };
        move |op, piece| {
            let key = key_of.map(|key_of| key_of(op, piece)).unwrap_or_else(|| piece.load(op));
            match (nans, test) {
                (Some(keys), _) => keys.is_nan(op, key, pivot),
                (_, Test::Below(_)) => op.ilt(key, pivot),
                _ => op.ieq(key, pivot),
            }
        }
    }

    fn float_of<T: Float>(self, w: &mut Worker, key: Reg<u32>) -> Reg<T> {
        let bits = Keys::new(w, self.order.dtype).bits_of(w, key);
        w.to_aux(bits)
    }

    fn halves_below(self, w: &mut Worker, key: Reg<u32>) -> Reg<u32> {
        let (halves, lanes) = (self.data.floats::<f16>(), w.target().lanes(DType::F16));
        if halves.len() < FEWEST_CLAMPED_VECTORS * lanes {
            return self.floats_below::<f16>(w, key);
        }
        let is_whole = halves.head(lanes) == 0 && halves.len().is_multiple_of(lanes);
        let halves = if is_whole { halves.whole_vectors() } else { halves };
        // Clamping needs the pivot and the half below it to be finite.
        let greatest = infinity_key(DType::F16) - 1;
        let from_least = w.iadd(key, greatest - 1);
        let are_finite = w.ult(from_least, 2 * greatest);
        let by_clamping = |w: &mut Worker, key| {
            let pivot = self.float_of(w, key);
            let count = Neighbours::of(w, pivot).count(w, halves, false);
            whole(w, count)
        };
        w.either(are_finite, key, by_clamping, |w, key| self.floats_below::<f16>(w, key))
    }

    fn floats_below<T: Float>(self, w: &mut Worker, key: Reg<u32>) -> Reg<u32> {
        let pivot = self.float_of::<T>(w, key);
        let count = compare_below(w, self.data.floats(), pivot, false);
        let count = whole(w, count);
        // Keys past infinity's are NaNs, which nothing is below. Every number is below such a key.
        let (infinity, all) =
            (w.constant(infinity_key(self.order.dtype)), w.constant(self.data.len() as u32));
        let is_past = w.ilt(infinity, key);
        w.select(is_past, all, count)
    }

    /// How many elements come before the one that is number `skip`, from 0, of those that pass `test`.
    /// That is none if `skip` is negative, and all if too few pass.
    pub(crate) fn position(self, w: &mut Worker, test: Prepared, skip: Reg<u32>) -> Reg<u32> {
        match test {
            Prepared::Halves(test) => {
                self.count_down(w, skip, |op, left, piece| test.discount(op, left, piece))
            }
            Prepared::Singles(test) => {
                self.count_down(w, skip, |op, left, piece| test.discount(op, left, piece))
            }
            Prepared::Keys(test) => {
                let passes = self.key_test(w, test);
                self.count_down(w, skip, |op, left, piece| {
                    let passes = passes(op, piece);
                    op.isub(left, passes)
                })
            }
        }
    }

    /// The length, less one for each element after which `left` is negative.
    fn count_down(
        self,
        w: &mut Worker,
        skip: Reg<u32>,
        next: impl Fn(&mut Body, Reg<u32>, Bits) -> Reg<u32> + Sync,
    ) -> Reg<u32> {
        let mut state = (skip, w.constant(self.data.len() as u32));
        w.each(self.data.repeats(w), |w, piece| {
            state = w.fold(piece.len(), state, |op, (left, position)| {
                let left = next(op, left, piece);
                let is_past = op.sar(left, 31);
                (left, op.iadd(position, is_past))
            });
        });
        state.1
    }

    /// Not zero if the column holds a NaN. For floats that is one compare for two vectors, and the flag.
    pub(crate) fn has_nan(self, w: &mut Worker) -> Reg<u32> {
        fn compare<T: Float>(w: &mut Worker, data: Span<T>) {
            w.each(data.chunks(longest_repeat::<T>(w)), |w, piece| {
                w.repeat_over(piece, |op, x| op.flag_nan(x))
            });
        }
        if !self.order.on_floats {
            return self.count(w, Test::Nan);
        }
        w.clear_flags();
        if self.order.dtype == DType::F16 {
            compare::<f16>(w, self.data.floats())
        } else {
            compare::<f32>(w, self.data.floats())
        }
        w.invalid_flag()
    }
}

/// A count that is a float, as an integer. A NaN gives 0 and sets the invalid flag.
fn whole(w: &mut Worker, count: Reg<f32>) -> Reg<u32> {
    let count = w.round_to_uint(count);
    w.to_main(count)
}

/// A test whose key is in the form that the column compares.
#[derive(Clone, Copy)]
pub(crate) enum Prepared {
    Halves(FloatTest<f16>),
    Singles(FloatTest<f32>),
    Keys(Test),
}

#[derive(Clone, Copy)]
pub(crate) struct FloatTest<T>(Test, Option<Reg<T>>);

impl<T: Float> FloatTest<T> {
    fn of(self, op: &mut impl FloatOps, x: Reg<T>) -> Reg<T> {
        match self {
            Self(Test::Below(_), Some(pivot)) => op.less_than(x, pivot),
            Self(_, Some(pivot)) => op.equal(x, pivot),
            Self(_, None) => op.not_equal(x, x),
        }
    }

    fn count(self, w: &mut Worker, data: Span<T>) -> Reg<u32> {
        let one = w.constant(T::from_f32(1.0));
        let count = sum_over(w, data, |op, x| {
            let mask = self.of(op, x);
            op.and(mask, one)
        });
        whole(w, count)
    }

    /// `left`, less one if this trip's element passes.
    fn discount(self, op: &mut Body, left: Reg<u32>, piece: Bits) -> Reg<u32> {
        let x = op.load(piece.floats::<T>());
        let mask = self.of(op, x);
        let minus_one = op.to_main(mask);
        op.iadd(left, minus_one)
    }
}

/// The greatest key so far that has no more than a rank's elements below it, and how many those are.
#[derive(Clone, Copy)]
pub(crate) struct Best {
    pub(crate) key: Reg<u32>,
    pub(crate) below: Reg<u32>,
}

impl Best {
    pub(crate) fn lowest(w: &mut Worker, order: Order) -> Self {
        Self { key: w.constant(order.lowest_key()), below: w.constant(0) }
    }

    /// Takes in `pivot`, if no more than `rank` elements are `below` it.
    pub(crate) fn raised(self, w: &mut Worker, pivot: Reg<u32>, below: Reg<u32>, rank: Reg<u32>) -> Self {
        let (too_high, key, below) = (w.ult(rank, below), w.imax(self.key, pivot), w.imax(self.below, below));
        Self { key: w.select(too_high, self.key, key), below: w.select(too_high, self.below, below) }
    }
}

/// The key that is tried to settle bit `bit`, when those above it are settled in `best`.
pub(crate) fn with_bit(w: &mut Worker, best: Reg<u32>, bit: u32) -> Reg<u32> {
    let step = w.constant(1u32 << bit);
    w.iadd(best, step)
}
