//! Reductions that go once over the data where it lies.
//!
//! They only handle numbers. On meeting a NaN one gives up, and its loop runs pass by pass, so what NaN
//! does is still written in one place.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use crate::cache::{AHEAD_BYTES, prefetch};
use crate::worker::op::{self, FloatBits, Kind, Op};

/// The shortest vector that sweeps use.
const SHORTEST_BYTES: usize = 16;

/// What to find. Each has up to two operands, and gives one word.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Sweep {
    /// The result of folding with `op`. If it `watches`, it gives up on an infinity too.
    Extreme { op: Op, watches: bool },
    /// How many elements, or magnitudes, are below the operand.
    CountBelow { absolute: bool },
    /// How many equal it.
    CountEqual,
    /// What `first_equal` or `last_equal` counts, as a float.
    Find { counts_up: bool },
    /// Where the first or last element that equals the operand is. There must be one.
    Index { last: bool },
    /// How many elements are left from the one that equals the first operand, after skipping as many such
    /// as the second says. It does not look for NaNs.
    CountRest,
}

/// Whether a sweep that did not give up has been over the same data. If so, it is cached and has no NaN.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Visit {
    First,
    Again,
}

impl Sweep {
    /// Whether it can take `len` elements of `kind`, where a `Word` is a signed integer.
    #[inline]
    pub(crate) fn suits(self, kind: Kind, len: usize) -> bool {
        let (size, most_positions) =
            if kind == Kind::Half { (2, i16::MAX as usize) } else { (4, 1 << f32::MANTISSA_DIGITS) };
        // Positions are kept in lanes as wide as the elements.
        let keeps_positions = matches!(self, Self::Find { .. } | Self::Index { .. });
        let most = if keeps_positions { most_positions } else { i32::MAX as usize };
        len * size >= SHORTEST_BYTES && len <= most
    }

    /// Sweeps each of `data`, which are of one length that [suits](Self::suits), with the operands in the same
    /// place. Returns a bit for each on which it gave up.
    #[inline]
    pub(crate) fn run(
        self,
        level: Level,
        kind: Kind,
        (data, visit): (&[&[u8]], Visit),
        operands: [&[u32]; 2],
        out: &mut [u32],
    ) -> u32 {
        macro_rules! with {
            ($module:ident, $vector:ident) => {
                dispatch!(level, simd => $module::each::<_, fearless_simd::$vector<_>>(simd, self, kind, (data, visit), operands, out))
            };
        }
        match (kind, data[0].len()) {
            (Kind::Half, 64..) => with!(halves, i16x32),
            (Kind::Half, 32..) => with!(halves, i16x16),
            (Kind::Half, _) => with!(halves, i16x8),
            (_, 64..) => with!(words, i32x16),
            _ => with!(words, i32x4),
        }
    }
}

/// Floats are handled as signed integers of their size, which every instruction set can compare.
macro_rules! sweeps {
    ($module:ident, $int:ty, $bits:ty, $infinity:expr) => {
        mod $module {
            use super::*;

            const MAGNITUDE: $int = <$int>::MAX;
            const SIGN: $int = <$int>::MIN;

            #[inline(always)]
            pub(super) fn each<S: Simd, V: SimdInt<S, Element = $int>>(
                simd: S,
                sweep: Sweep,
                kind: Kind,
                (all, visit): (&[&[u8]], Visit),
                [first, second]: [&[u32]; 2],
                out: &mut [u32],
            ) -> u32 {
                let (mut gave_up, is_float) = (0, kind != Kind::Word);
                macro_rules! each {
                    ($data:ident, $at:ident => $result:expr) => {
                        each!(Visit::First, $data, $at => $result)
                    };
                    (either, $data:ident, $at:ident => $result:expr) => {
                        match visit {
                            Visit::First => each!(Visit::First, $data, $at => $result),
                            Visit::Again => each!(Visit::Again, $data, $at => $result),
                        }
                    };
                    ($visit:expr, $data:ident, $at:ident => $result:expr) => {
                        for ($at, (bytes, out)) in all.iter().zip(out).enumerate() {
                            let $data = Vectors::<S, V>::new(simd, bytemuck::cast_slice(bytes), $visit);
                            match $result {
                                Some(result) => *out = result,
                                None => gave_up |= 1 << $at,
                            }
                        }
                    };
                }
                match sweep {
                    Sweep::Extreme { op, .. } if !is_float => each!(data, at => Some(data.integer_extreme(op))),
                    Sweep::Extreme { op, watches } => each!(data, at => data.extreme(op, watches)),
                    Sweep::CountBelow { absolute } => {
                        each!(either, data, at => data.count_below(is_float, absolute, first[at] as $int))
                    }
                    Sweep::CountEqual => each!(data, at => data.count_equal(is_float, first[at] as $int)),
                    Sweep::Find { counts_up } => {
                        each!(either, data, at => data.find(true, first[at] as $int, counts_up).map(|count| op::whole(kind, count)))
                    }
                    Sweep::Index { last } => each!(data, at => {
                        let count = data.find(is_float, first[at] as $int, last);
                        count.map(|count| if last { count.wrapping_sub(1) } else { data.len() as u32 - count })
                    }),
                    Sweep::CountRest => each!(data, at => data.count_rest(is_float, first[at] as $int, second[at] as i32)),
                }
                gave_up
            }

            /// Whole vectors, and then a `tail` that overlaps the one before it.
            #[derive(Clone, Copy)]
            struct Vectors<'d, S, V> {
                simd: S,
                body: &'d [$int],
                tail: V,
                tail_start: usize,
                visit: Visit,
            }

            impl<'d, S: Simd, V: SimdInt<S, Element = $int>> Vectors<'d, S, V> {
                #[inline(always)]
                fn new(simd: S, data: &'d [$int], visit: Visit) -> Self {
                    let (body, tail_start) = (&data[..(data.len() - 1) / V::LEN * V::LEN], data.len() - V::LEN);
                    Self { simd, body, tail: V::from_slice(simd, &data[tail_start..]), tail_start, visit }
                }

                #[inline(always)]
                fn len(self) -> usize {
                    self.tail_start + V::LEN
                }

                #[inline(always)]
                fn splat(self, value: $int) -> V {
                    V::splat(self.simd, value)
                }

                #[inline(always)]
                fn lanes(self) -> V {
                    V::from_fn(self.simd, |lane| lane as $int)
                }

                #[inline(always)]
                fn load(self, chunk: &[$int]) -> V {
                    if self.visit == Visit::First {
                        prefetch(chunk, AHEAD_BYTES);
                    }
                    V::from_slice(self.simd, chunk)
                }

                /// The largest key.
                #[inline(always)]
                fn most(self, key: impl Fn(V) -> V) -> $int {
                    prefetch(&self.body[self.body.len()..], AHEAD_BYTES);
                    let mut most = key(self.tail);
                    for chunk in self.body.chunks_exact(V::LEN) {
                        most = most.max(key(self.load(chunk)));
                    }
                    most.reduce_max()
                }

                #[inline(always)]
                fn integer_extreme(self, op: Op) -> u32 {
                    let flipped = if op == Op::IMin { -1 } else { 0 };
                    (self.most(#[inline(always)] |x| x ^ self.splat(flipped)) ^ flipped) as u32
                }

                #[inline(always)]
                fn extreme(self, op: Op, watches: bool) -> Option<u32> {
                    // Keys are turned so that NaNs of both signs, and infinities if watched, come out on top.
                    let largest: $int = $infinity - <$int>::from(watches);
                    let kept = self.splat(if op == Op::AbsMax { MAGNITUDE } else { -1 });
                    let (flipped, turn) = (if op == Op::Min { SIGN } else { 0 }, MAGNITUDE - largest);
                    let most = self.most(#[inline(always)] |x| {
                        let x = (x & kept) ^ self.splat(flipped);
                        (x ^ ((x >> (<$int>::BITS - 1)) & self.splat(MAGNITUDE))) - self.splat(turn)
                    });
                    (most <= largest - turn).then(|| (<$bits>::from_total_key(most + turn) ^ flipped as $bits).extend())
                }

                #[inline(always)]
                fn count(self, is_float: bool, operand: $int, passes: impl Fn(V) -> V::Mask) -> Option<u32> {
                    let (overlap, magnitude) = (self.body.len() - self.tail_start, self.splat(MAGNITUDE));
                    let mut count = (passes(self.tail).to_bitmask() >> overlap).count_ones();
                    let mut largest = self.tail & magnitude;
                    for chunk in self.body.chunks_exact(V::LEN) {
                        let x = self.load(chunk);
                        (count, largest) = (count + passes(x).to_bitmask().count_ones(), largest.max(x & magnitude));
                    }
                    (!self.has_nan(is_float, operand, largest)).then_some(count)
                }

                #[inline(always)]
                fn has_nan(self, is_float: bool, operand: $int, magnitudes: V) -> bool {
                    let in_data = self.visit == Visit::First && magnitudes.simd_gt(self.splat($infinity)).any_true();
                    is_float & ((operand as $bits).is_nan() | in_data)
                }

                #[inline(always)]
                fn count_below(self, is_float: bool, absolute: bool, level: $int) -> Option<u32> {
                    // Below a positive level, signed order will do. Below any other, negatives are turned round.
                    let (flipped, limit) = std::hint::select_unpredictable(
                        level > 0 || !is_float,
                        (0, level),
                        (MAGNITUDE, (level | SIGN) ^ MAGNITUDE),
                    );
                    let kept = if absolute { MAGNITUDE } else { -1 };
                    let (kept, flipped, limit) = (self.splat(kept), self.splat(flipped), self.splat(limit));
                    self.count(is_float, level, #[inline(always)] |x| ((x & kept) ^ flipped).simd_lt(limit))
                }

                /// The bits that matter in testing for `wanted`, and what they must be. The two zeros are equal.
                #[inline(always)]
                fn matcher(self, is_float: bool, wanted: $int) -> (V, V) {
                    let kept = if is_float && wanted & MAGNITUDE == 0 { MAGNITUDE } else { -1 };
                    (self.splat(kept), self.splat(wanted & kept))
                }

                #[inline(always)]
                fn count_equal(self, is_float: bool, wanted: $int) -> Option<u32> {
                    let (kept, bits) = self.matcher(is_float, wanted);
                    self.count(is_float, wanted, #[inline(always)] |x| (x & kept).simd_eq(bits))
                }

                #[inline(always)]
                fn find(self, is_float: bool, wanted: $int, counts_up: bool) -> Option<u32> {
                    let ((kept, bits), magnitude, zero) = (self.matcher(is_float, wanted), self.splat(MAGNITUDE), self.splat(0));
                    let mut counts = match counts_up {
                        true => self.splat(1) + self.lanes(),
                        false => self.splat(self.len() as $int) - self.lanes(),
                    };
                    let direction = if counts_up { 1 } else { -1 };
                    let of_tail = counts + self.splat(direction * self.tail_start as $int);
                    let mut most = (self.tail & kept).simd_eq(bits).select(of_tail, zero);
                    let mut largest = self.tail & magnitude;
                    for chunk in self.body.chunks_exact(V::LEN) {
                        let x = V::from_slice(self.simd, chunk);
                        (most, largest) = ((x & kept).simd_eq(bits).select(most.max(counts), most), largest.max(x & magnitude));
                        counts += self.splat(direction * V::LEN as $int);
                    }
                    (!self.has_nan(is_float, wanted, largest)).then_some(most.reduce_max() as u32)
                }

                #[inline(always)]
                fn count_rest(self, is_float: bool, wanted: $int, skip: i32) -> Option<u32> {
                    let ((kept, bits), len) = (self.matcher(is_float, wanted), self.len());
                    let Ok(mut skip) = u32::try_from(skip) else {
                        // The chip's count could wrap round.
                        return skip.checked_sub(len as i32).map(|_| len as u32);
                    };
                    let mut start = 0;
                    while start < len {
                        let mut matches = match self.body.get(start..start + V::LEN) {
                            Some(chunk) => (V::from_slice(self.simd, chunk) & kept).simd_eq(bits).to_bitmask(),
                            None => (self.tail & kept).simd_eq(bits).to_bitmask() >> (start - self.tail_start),
                        };
                        if skip < matches.count_ones() {
                            (0..skip).for_each(|_| matches &= matches - 1);
                            return Some((len - start) as u32 - matches.trailing_zeros());
                        }
                        (skip, start) = (skip - matches.count_ones(), start + V::LEN);
                    }
                    Some(0)
                }
            }
        }
    };
}

sweeps!(halves, i16, u16, 0x7c00);
sweeps!(words, i32, u32, 0x7f80_0000);
