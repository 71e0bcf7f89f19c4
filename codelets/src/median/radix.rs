//! Settling a key a digit at a time: count the elements by the next digit, and find the count that holds the rank.
//!
//! No element is turned into a key. The first digit is counted as it lies, and later ones after an exclusive or
//! with the bits that are settled. So until the key is [finished](finish), -0 comes before +0.

use sim::prelude::*;
use sim::{Index, Readable};

use super::counting::Order;
use crate::keys::{Bits, LOWEST_KEY};
use crate::number::Number;

/// Once this many bits are settled, few elements of most data still match them.
pub const BITS_BEFORE_KEEPING: u32 = 16;

/// Starting a vector loop costs more than adding up this many counts one by one.
const LONGEST_UNROLLED_SUM: usize = 4;

/// Some bits of one of an element's keys. Those above them are settled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Digit {
    /// 0 for the only or the high key, 1 for the low one.
    pub word: usize,
    /// The lowest of the bits.
    pub shift: u32,
    /// How many there are.
    pub bits: u32,
}

impl Digit {
    /// How many bits are settled before it.
    pub fn settled(self, order: Order) -> u32 {
        (self.word as u32 + 1) * order.key_bits() - self.shift - self.bits
    }

    /// The values that it can take.
    pub fn bins(self) -> usize {
        1 << self.bits
    }

    /// The least key that is still possible, given the keys that are settled so far.
    pub(super) fn floor(self, w: &mut Worker, order: Order, keys: &[Reg<u32>]) -> Reg<u32> {
        if self.shift + self.bits == order.key_bits() {
            w.constant(order.lowest_key())
        } else {
            keys[self.word]
        }
    }

    /// What the elements that match the settled `keys` have in common, word by word. An exclusive or with it leaves
    /// them zeros above the digit, and puts their other bits in order.
    pub(super) fn pattern(self, w: &mut Worker, order: Order, keys: &[Reg<u32>]) -> Number {
        let high = flip(w, order, keys[0]);
        let high = if order.dtype == DType::F16 { w.iand(high, 0xffff) } else { high };
        let low = (self.word == 1).then(|| {
            let floor = self.floor(w, order, keys);
            w.ixor(floor, LOWEST_KEY)
        });
        Number { high, low }
    }

    /// Adds one to a bin of `table` for each of the first `len` elements. Those that do not match `keys` go in the
    /// last bin, whose count is never needed.
    pub(super) fn tally(
        self,
        w: &mut Worker,
        (order, keys): (Order, &[Reg<u32>]),
        (data, len): (Bits<impl Readable>, impl Index + Sync),
        table: Table<Write>,
    ) {
        let is_first = self.settled(order) == 0;
        let (pattern, shift) = ((!is_first).then(|| self.pattern(w, order, keys)), self.shift as u16);
        let (increment, is_long) = (table.incrementer(w), data.len() > w.target().max_repeat_count);
        // Loading only the top of each element saves a shift.
        let top_half = (!is_first && shift == 16).then(|| top::<u16, _>(data)).flatten();
        let top_half = top_half.zip(pattern).map(|(halves, pattern)| (halves, w.shr(pattern.high, 16)));
        let top_byte = (is_first && self.bits == 8).then(|| top::<u8, _>(data)).flatten();
        let last = (self.bins() - 1) as u16;
        w.repeat(len, |op| {
            if is_long {
                op.long();
            }
            let shifted = |op: &mut Body, word| if shift > 0 { op.shr(word, shift) } else { word };
            let bin = match (top_byte, top_half, pattern) {
                (Some(bytes), ..) => op.load(bytes),
                (_, Some((halves, pattern)), _) => {
                    let half = op.load(halves);
                    let bin = op.ixor(half, pattern);
                    op.imin(bin, last)
                }
                (_, _, None) => {
                    let word = data.load(op);
                    shifted(op, word)
                }
                (_, _, Some(pattern)) => {
                    let difference = difference(op, data, pattern);
                    let bin = shifted(op, difference);
                    if shift > 0 || order.dtype == DType::F16 {
                        op.imin(bin, last)
                    } else {
                        // The minimum is signed, and the top bit has not been shifted away.
                        let signed = op.ixor(bin, LOWEST_KEY);
                        let least = op.imin(signed, LOWEST_KEY + u32::from(last));
                        op.iand(least, last)
                    }
                }
            };
            increment(op, bin);
        });
    }

    /// Gives what appends to a list, from a place on, the elements of some data that match the settled `keys`, and
    /// returns the list's new end. It may keep others too. The list needs room for them all, and the digit must be in
    /// the high key.
    pub(super) fn keeper(
        self,
        w: &mut Worker,
        (order, keys): (Order, &[Reg<u32>]),
    ) -> impl Fn(&mut Worker, Bits, Bits<Write>, Reg<u32>) -> Reg<u32> + use<> {
        let (pattern, open) = (self.pattern(w, order, keys).high, self.shift + self.bits);
        // Comparing floats takes one instruction off the main pipe.
        let floats = order.on_floats.then(|| {
            let settled = w.iand(pattern, u32::MAX << open);
            (w.to_aux::<f32>(settled), w.constant(f32::from_bits(u32::MAX << open)))
        });
        move |w, data, list, end| {
            let is_long = data.len() > w.target().max_repeat_count;
            w.fold(data.len(), end, |op, end| {
                if is_long {
                    op.long();
                }
                if let Some((wanted, mask)) = floats {
                    let x = op.load(data.floats::<f32>());
                    op.store_at(list.floats::<f32>(), end, x);
                    let settled = op.and(x, mask);
                    let matches = op.equal(settled, wanted);
                    let minus_one = op.to_main(matches);
                    return op.isub(end, minus_one);
                }
                let x = Number::next(op, data);
                match (list, x.low) {
                    (Bits::Pairs { low: lows, high: highs }, Some(low)) => {
                        op.store_at(lows, end, low);
                        op.store_at(highs, end, x.high);
                    }
                    (Bits::Words(words), _) => op.store_at(words, end, x.high),
                    _ => unreachable!("halves are settled before any are kept"),
                }
                let difference = op.ixor(x.high, pattern);
                let matches = op.ult(difference, 1u32 << open);
                op.iadd(end, matches)
            })
        }
    }

    /// The key with this digit settled too, and the rank among the elements that match it. `rank` is among those that
    /// `table` has counted. With `in_order`, its bins are in the order of keys even for the first digit.
    pub(super) fn settle(
        self,
        w: &mut Worker,
        (order, keys): (Order, &[Reg<u32>]),
        (table, in_order): (Table, bool),
        rank: Reg<u32>,
    ) -> [Reg<u32>; 2] {
        let is_unsigned = matches!(order.dtype, DType::U32 | DType::U64);
        let (floor, zero) = (self.floor(w, order, keys), w.constant(0));
        let [digit, rank] = if in_order || is_unsigned || self.settled(order) > 0 {
            table.search(w, zero, self.bins(), rank)
        } else {
            self.search_signed(w, order, table, rank)
        };
        let digit = w.shl(digit, self.shift as u16);
        [w.iadd(floor, digit), rank]
    }

    /// Negative numbers are in the upper half of the table, and those that are floats in reverse order.
    fn search_signed(self, w: &mut Worker, order: Order, table: Table, rank: Reg<u32>) -> [Reg<u32>; 2] {
        let half = self.bins() / 2;
        let (upper, zero) = (w.constant(half as u32), w.constant(0));
        let negatives = table.sum(w, upper, half);
        let (is_negative, later) = (w.ult(rank, negatives), w.isub(rank, negatives));
        let start = w.select(is_negative, upper, zero);
        let from_the_end = |w: &mut Worker, count, rank| {
            let after = w.isub(count, rank);
            w.isub(after, 1)
        };
        let earlier = if order.dtype.is_float() { from_the_end(w, negatives, rank) } else { rank };
        let rank = w.select(is_negative, earlier, later);
        let [bin, rank] = table.search(w, start, half, rank);
        let digit = w.ixor(bin, upper);
        if !order.dtype.is_float() {
            return [digit, rank];
        }
        let (count, reversed) = (table.sum(w, bin, 1), w.ixor(bin, self.bins() as u32 - 1));
        let backwards = from_the_end(w, count, rank);
        [w.select(is_negative, reversed, digit), w.select(is_negative, backwards, rank)]
    }
}

/// The element that has `key` while -0 comes before +0, or its high word.
fn flip(w: &mut Worker, order: Order, key: Reg<u32>) -> Reg<u32> {
    match order.dtype {
        DType::I32 | DType::I64 => key,
        DType::U32 | DType::U64 => w.ixor(key, LOWEST_KEY),
        DType::F16 | DType::F32 | DType::F64 => {
            let sign = w.sar(key, 31);
            let magnitude = w.shr(sign, 33 - order.key_bits() as u16);
            w.ixor(key, magnitude)
        }
    }
}

/// The top `T` of each element, if the elements are one word or less.
pub(super) fn top<T: sim::Loadable, A>(data: Bits<A>) -> Option<Span<T, A>> {
    let (parts, each) = match data {
        Bits::Halves(halves) => (halves.cast::<T>(), 2 / size_of::<T>()),
        Bits::Words(words) => (words.cast::<T>(), 4 / size_of::<T>()),
        Bits::Pairs { .. } => return None,
    };
    Some(parts.slice(parts.len().min(each - 1)..).step_by(each))
}

/// The exclusive or of this trip's element and `pattern`, in the last word that the pattern has. It is all ones if they
/// differ in a word before that.
fn difference(op: &mut Body, data: Bits<impl Readable>, pattern: Number) -> Reg<u32> {
    let high = data.load(op);
    let (Bits::Pairs { low, .. }, Some(low_pattern)) = (data, pattern.low) else {
        return op.ixor(high, pattern.high);
    };
    let (low, matches) = (op.load(low), op.ieq(high, pattern.high));
    let (difference, ones) = (op.ixor(low, low_pattern), op.isub(matches, 1));
    op.ior(difference, ones)
}

/// Stands for the rank of a zero among its ties, which has to be counted afresh since the two zeros were told apart.
pub(super) const UNKNOWN_RANK: u32 = u32::MAX;

/// Turns a float's settled key into the one under which both zeros are 0. The rank among ties may become
/// [`UNKNOWN_RANK`].
pub(super) fn finish(w: &mut Worker, order: Order, [key, rank]: [Reg<u32>; 2]) -> [Reg<u32>; 2] {
    if !order.dtype.is_float() {
        return [key, rank];
    }
    let (is_negative, unknown) = (w.shr(key, 31), w.constant(UNKNOWN_RANK));
    let key = w.iadd(key, is_negative);
    [key, w.select(key, rank, unknown)]
}

/// A count for each value of a digit.
pub(super) struct Table<A = sim::Read> {
    pub(super) bins: Span<u32, A>,
    /// Whether they are `f32`, which are added on the other pipe and in vectors, rather than `u32`.
    pub(super) in_floats: bool,
}

impl<A> Clone for Table<A> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<A> Copy for Table<A> {}

impl Table<Write> {
    pub(super) fn clear(self, w: &mut Worker) {
        let (zero, longest) = (w.constant(0f32), crate::below::longest_repeat::<f32>(w));
        self.bins.cast().chunks(longest).for_each(|piece| w.fill(piece, zero));
    }

    pub(super) fn read_only(self) -> Table {
        Table { bins: self.bins.read_only(), in_floats: self.in_floats }
    }

    pub(super) fn incrementer(self, w: &mut Worker) -> impl Fn(&mut Body, Reg<u32>) + Copy + use<> {
        let inside = if self.in_floats { DType::F32 } else { DType::U32 };
        crate::histogram::CountTypes { inside, output: inside }.incrementer(w, self.bins)
    }
}

impl Table {
    /// The sum of `len` bins, which is a power of two, from a multiple of that.
    fn sum(self, w: &mut Worker, start: Reg<u32>, len: usize) -> Reg<u32> {
        let (bins, is_long) = (w.slice_at(self.bins, start, len), len > w.target().max_repeat_count);
        if !self.in_floats && len <= LONGEST_UNROLLED_SUM {
            return super::board::sum(w, bins);
        } else if !self.in_floats {
            let zero = w.constant(0);
            return w.fold(len, zero, |op, sum| {
                if is_long {
                    op.long();
                }
                let count = op.load(bins);
                op.iadd(sum, count)
            });
        }
        let bins = bins.cast::<f32>();
        let sum = if len <= LONGEST_UNROLLED_SUM {
            let first = w.load(bins, 0);
            (1..len).fold(first, |sum, at| {
                let count = w.load(bins, at);
                w.add(sum, count)
            })
        } else {
            let is_whole = len >= w.target().lanes(DType::F32);
            let (bins, zero) = (if is_whole { bins.whole_vectors() } else { bins }, w.constant(0.0));
            w.fold_over(bins, zero, |op, sum, counts| {
                if is_long {
                    op.long();
                }
                op.add(sum, counts)
            })
        };
        let sum = w.round_to_uint(sum);
        w.to_main(sum)
    }

    /// Which of the `len` bins from `start` holds the element of `rank`, and its rank within that bin. Each step adds
    /// up the first half of those that are left, so the last bin is never read.
    fn search(self, w: &mut Worker, mut start: Reg<u32>, len: usize, mut rank: Reg<u32>) -> [Reg<u32>; 2] {
        for half in (0..len.ilog2()).rev().map(|bits| 1usize << bits) {
            let count = self.sum(w, start, half);
            let (is_in_first, later, second) =
                (w.ult(rank, count), w.isub(rank, count), w.iadd(start, half as u32));
            (start, rank) = (w.select(is_in_first, start, second), w.select(is_in_first, rank, later));
        }
        [start, rank]
    }
}
