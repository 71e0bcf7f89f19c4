//! Reductions of floats, a cache line at a time, on keys that put them in order.

use fearless_simd::prelude::*;
use fearless_simd::{i16x32, i32x16};

use crate::isa::FloatBits;

/// A line of counts, one for each of its lanes.
pub(super) type Counts = [u64; 8];

/// The floats whose `kept` bits are among the `len` integers from `first` on, which may wrap round.
#[derive(Clone, Copy)]
pub(super) struct Patterns<F> {
    pub(super) kept: F,
    pub(super) first: F,
    pub(super) len: F,
}

/// Each takes the first `len` of some values, which are at least one, and gives `None` if any of those is a NaN.
/// Further values only save a copy.
pub(super) trait Lines: FloatBits {
    /// The least and the greatest.
    fn extremes<S: Simd>(simd: S, values: &[Self], len: usize) -> Option<[Self; 2]>;

    /// How many are among some `patterns`.
    fn count<S: Simd>(simd: S, values: &[Self], len: usize, patterns: Patterns<Self>) -> Option<Counts>;

    /// Where the first, or the last, is that equals `wanted`, if any does.
    fn find<S: Simd>(simd: S, values: &[Self], len: usize, wanted: Self, last: bool)
    -> Option<Option<usize>>;
}

/// Runs `$body` on each line of the values, as signed integers, with a mask of the lanes that count.
macro_rules! each_line {
    ($vector:ident<$signed:ty, $lanes:literal>, $simd:ident, $values:ident[..$len:ident], |$start:pat_param, $line:ident, $inside:pat_param| $body:expr) => {{
        let values: &[$signed] = bytemuck::cast_slice($values);
        let (lines, rest) = values[..$len].as_chunks::<$lanes>();
        let numbers = $vector::from_slice(
            $simd,
            &const {
                let mut all = [0; $lanes];
                let mut at = 0;
                while at < $lanes {
                    all[at] = at as $signed;
                    at += 1;
                }
                all
            },
        );
        for (at, line) in lines.iter().enumerate() {
            let ($start, $line, $inside) =
                (at * $lanes, $vector::from_slice($simd, line), numbers.simd_eq(numbers));
            $body;
        }
        if !rest.is_empty() {
            let (start, mut padded) = ($len - rest.len(), [0; $lanes]);
            let line = match values[start..].first_chunk::<$lanes>() {
                Some(line) => line,
                None => {
                    padded[..rest.len()].copy_from_slice(rest);
                    &padded
                }
            };
            let ($start, $inside) = (start, numbers.simd_lt($vector::splat($simd, rest.len() as $signed)));
            // A lane that does not count repeats one that does.
            let $line = numbers
                .simd_lt($vector::splat($simd, rest.len() as $signed))
                .select($vector::from_slice($simd, line), $vector::splat($simd, rest[0]));
            $body;
        }
    }};
}

macro_rules! lines {
    ($bits:ty, $vector:ident<$signed:ty, $lanes:literal>) => {
        impl Lines for $bits {
            #[inline(always)]
            fn extremes<S: Simd>(simd: S, values: &[Self], len: usize) -> Option<[Self; 2]> {
                let (mut least, mut greatest) = ($vector::splat(simd, <$signed>::MAX), $vector::splat(simd, <$signed>::MIN));
                each_line!($vector<$signed, $lanes>, simd, values[..len], |_, line, _| {
                    let keys = (line & <$signed>::MAX) ^ (line >> (Self::BITS - 1));
                    (least, greatest) = (least.min(keys), greatest.max(keys));
                });
                let float = |key: $signed| if key < 0 { (!key | <$signed>::MIN) as Self } else { key as Self };
                let ends = [float(least.reduce_min()), float(greatest.reduce_max())];
                (!ends[0].is_nan() && !ends[1].is_nan()).then_some(ends)
            }

            #[inline(always)]
            fn count<S: Simd>(simd: S, values: &[Self], len: usize, patterns: Patterns<Self>) -> Option<Counts> {
                // The comparison is signed, so the patterns are moved to start at the least integer.
                let [kept, first, end] = [patterns.kept, patterns.first, patterns.len].map(|bits| bits as $signed);
                let (first, end) = ($vector::splat(simd, first ^ <$signed>::MIN), $vector::splat(simd, end ^ <$signed>::MIN));
                let (mut counts, mut largest) = ($vector::splat(simd, 0), $vector::splat(simd, 0));
                each_line!($vector<$signed, $lanes>, simd, values[..len], |_, line, inside| {
                    counts = (((line & kept) - first).simd_lt(end) & inside).select(counts + 1, counts);
                    largest = largest.max(line & <$signed>::MAX);
                });
                let has_nan = largest.simd_gt($vector::splat(simd, Self::INFINITY as $signed)).any_true();
                (!has_nan).then(|| bytemuck::cast(counts.to_array()))
            }

            #[inline(always)]
            fn find<S: Simd>(simd: S, values: &[Self], len: usize, wanted: Self, last: bool) -> Option<Option<usize>> {
                // The two zeros are equal.
                let kept = if wanted.magnitude() == 0 { <$signed>::MAX } else { -1 };
                let (sought, mut largest, mut found) = ($vector::splat(simd, wanted as $signed & kept), $vector::splat(simd, wanted.magnitude() as $signed), None);
                each_line!($vector<$signed, $lanes>, simd, values[..len], |start, line, inside| {
                    let matches = u64::from(((line & kept).simd_eq(sought) & inside).to_bitmask());
                    if matches != 0 && (last || found.is_none()) {
                        found = Some(start + if last { matches.ilog2() } else { matches.trailing_zeros() } as usize);
                    }
                    largest = largest.max(line & <$signed>::MAX);
                });
                (!largest.simd_gt($vector::splat(simd, Self::INFINITY as $signed)).any_true()).then_some(found)
            }
        }
    };
}

lines!(u16, i16x32<i16, 32>);
lines!(u32, i32x16<i32, 16>);
