//! Loops that add one of two values for each element, by how it compares with a pivot. The host counts the elements.

use bytemuck::cast_slice;
use fearless_simd::prelude::*;
use fearless_simd::{f32x4, f32x8, i32x8};

use super::body::{Action, Node};
use super::lines::{Counts, Lines, Patterns};
use crate::isa::float::{AbsMax, Clamp};
use crate::isa::{FloatBits, integer};

/// The counts of a lane must not pass this, to fit in a half's bits.
const MOST_COUNTED: usize = 1 << 16;
/// A count, and this many more steps, are exact in a single.
const MOST_STEPS: f32 = (1 << 23) as f32;

pub(super) struct Count {
    is_absolute: bool,
    /// Whether elements that are below, equal to and above the pivot pass.
    passes: [bool; 3],
    /// Whether it clamps to the pivot and the float below. If not, it adds the other value for each that passes.
    clamps: bool,
    /// The outer values that are the pivot and that other one.
    pub(super) outers: [usize; 2],
    /// The carried node that it adds to, or else how many vectors of accumulators it does.
    pub(super) into: Result<usize, usize>,
}

impl Count {
    /// If `term` is worked out from `load` in such a way.
    pub(super) fn of(nodes: &[Node], load: usize, term: usize, into: Result<usize, usize>) -> Option<Self> {
        let outer = |node: u16| {
            Some(nodes[usize::from(node)])
                .filter(|node| node.action == Action::Outer)
                .map(|node| usize::from(node.source))
        };
        let computed = |node: usize| match nodes[node] {
            Node { action: Action::Compute(kernel), operands, .. } => Some((kernel, operands)),
            _ => None,
        };
        // An instruction on one outer value and one other: the two, and whether the outer one is first.
        let with_outer = |node: usize| {
            let (kernel, [a, b, _]) = computed(node)?;
            let (value, other) = outer(a).map(|value| (value, b)).or(outer(b).map(|value| (value, a)))?;
            Some((kernel, value, usize::from(other), outer(a).is_some()))
        };
        let is_absolute = |x: usize| match computed(x) {
            None => (x == load).then_some(false),
            Some((kernel, _)) => {
                let is_abs = kernel.is::<AbsMax<u16>>() || kernel.is::<AbsMax<u32>>();
                (is_abs && nodes[x].inputs().all(|input| input == load)).then_some(true)
            }
        };
        if let Some((_, [x, low, high])) = computed(term).filter(|(kernel, _)| kernel.is::<Clamp<u16>>()) {
            let (is_absolute, outers) = (is_absolute(x.into())?, [outer(high)?, outer(low)?]);
            return Some(Self { is_absolute, passes: [false, true, true], clamps: true, outers, into });
        }
        let (and, term, mask, _) = with_outer(term)?;
        let (compare, pivot, x, is_pivot_first) = with_outer(mask)?;
        (and.is::<integer::And>() && compare.compares()).then_some(())?;
        // The instruction's own meaning says which pass. As floats of either size, these bits are in order.
        let passes =
            [1, 2, 3].map(|x| compare.apply(if is_pivot_first { [2, x, 0] } else { [x, 2, 0] }).0 != 0);
        Some(Self { is_absolute: is_absolute(x)?, passes, clamps: false, outers: [pivot, term], into })
    }

    /// The instructions that it has, besides its load.
    pub(super) fn instructions(&self) -> usize {
        3 + usize::from(self.is_absolute) - usize::from(self.clamps)
    }

    /// Adds to `sums` in turn for the first `len` of `values`, if nothing is NaN and no sum would round.
    #[inline(always)]
    pub(super) fn add<S: Simd, F: Lines>(
        &self,
        simd: S,
        (values, len): (&[F], usize),
        [pivot, other]: [F; 2],
        sums: &mut [f32],
    ) -> Option<()> {
        // Each element adds `least`, and one that passes adds `step` more.
        let (least, step, suits) = if self.clamps {
            let are_neighbours = pivot.compare_key().into() - other.compare_key().into() == 1;
            (
                other.to_f32(),
                pivot.to_f32() - other.to_f32(),
                are_neighbours & pivot.is_finite() & other.is_finite(),
            )
        } else {
            (0.0, 1.0, (other.to_f32() == 1.0) & !pivot.is_nan())
        };
        let (lanes, steps) = (sums.len(), step.recip());
        let mut are_whole = true;
        for sums in sums.chunks(8) {
            let counts = up_to_eight(simd, sums).abs() * steps;
            are_whole &= (counts.simd_lt(MOST_STEPS / 2.0)
                & (counts + MOST_STEPS - MOST_STEPS).simd_eq(counts))
            .all_true();
        }
        let (words, most) = (size_of::<F>() * lanes / size_of::<u64>(), (len >> lanes.ilog2()) + 1);
        let is_exact = are_whole & (most as i32 as f32 * (least.abs() * steps + 1.0) <= MOST_STEPS);
        (suits & is_exact & (len < MOST_COUNTED) & (1..=8).contains(&words)).then_some(())?;

        let counts = F::count(simd, values, len, self.patterns(pivot))?;
        // Lanes that share an accumulator are added, several in a word.
        let counts = match words {
            1 => folded::<1>(counts),
            2 => folded::<2>(counts),
            4 => folded::<4>(counts),
            _ => counts,
        };
        for (first, sums) in (0..).step_by(8).zip(sums.chunks_mut(8)) {
            let counts = &cast_slice::<u64, F>(&counts)[first..first + 8];
            let counts = i32x8::from_fn(simd, |lane| counts[lane].extend() as i32);
            let elements = (i32x8::from_fn(simd, |lane| lane as i32) * -1 + (len + lanes - 1 - first) as i32)
                >> lanes.ilog2();
            let old = up_to_eight(simd, sums);
            let term = elements.to_float::<f32x8<S>>() * least + counts.to_float::<f32x8<S>>() * step;
            let new = elements.simd_gt(0).select(old + term, old).to_array();
            match sums.len() {
                8 => sums.copy_from_slice(&new),
                4 => sums.copy_from_slice(&new[..4]),
                _ => sums.iter_mut().zip(new).for_each(|(sum, new)| *sum = new),
            }
        }
        Some(())
    }

    /// The numbers that pass. As integers, the positive floats rise from 0, and the negative ones fall from the sign bit.
    #[inline(always)]
    fn patterns<F: FloatBits>(&self, pivot: F) -> Patterns<F> {
        let (all, [below, equal, above]) = (!F::truncate(0), self.passes);
        let (sign, size) = ((!all.magnitude()).extend(), pivot.magnitude().extend());
        let is_negative = pivot.extend() > sign;
        // Of the floats on the pivot's side of zero, these are nearer to that, and these are no further from it.
        let (nearer, within) = (size, size + 1);
        let (kept, from, to) = match (self.is_absolute || size == 0 && below == above, is_negative) {
            (true, true) => (all.magnitude(), 0, if above { sign } else { 0 }),
            (true, false) if above => (all.magnitude(), if equal { nearer } else { within }, sign),
            (true, false) if below => (all.magnitude(), 0, if equal { within } else { nearer }),
            (true, false) => (all.magnitude(), nearer, within),
            (false, _) if below == above => (all, pivot.extend(), pivot.extend() + 1),
            (false, _) => {
                // Those that are further out than an edge, or else all the others. At zero the edge is past both zeros.
                let is_low = if size == 0 { below != equal } else { is_negative };
                let (side, is_outside) = if is_low { (sign, below) } else { (0, above) };
                let edge = side + if equal == is_outside { nearer } else { within };
                let end = side.wrapping_add(sign);
                if is_outside { (all, edge, end) } else { (all, end, edge) }
            }
        };
        Patterns { kept, first: F::truncate(from), len: F::truncate(to.wrapping_sub(from)) }
    }
}

/// The sums, and then zeros.
#[inline(always)]
fn up_to_eight<S: Simd>(simd: S, sums: &[f32]) -> f32x8<S> {
    match sums.len() {
        8 => f32x8::from_slice(simd, sums),
        4 => f32x4::from_slice(simd, sums).combine(f32x4::splat(simd, 0.0)),
        _ => f32x8::from_fn(simd, |lane| sums.get(lane).copied().unwrap_or(0.0)),
    }
}

#[inline(always)]
fn folded<const WORDS: usize>(counts: Counts) -> Counts {
    let mut sums = Counts::default();
    counts.iter().enumerate().for_each(|(at, count)| sums[at % WORDS] += count);
    sums
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_patterns_are_the_numbers_that_pass() {
        let numbers =
            Vec::from_iter([0, 1, 2, 0x3c00, 0x7bff, 0x7c00u16].into_iter().flat_map(|x| [x, x | 1 << 15]));
        let tests = [0b100, 0b110, 0b010, 0b011, 0b001].map(|bits| [4, 2, 1].map(|bit| bits & bit != 0));
        for (passes, is_absolute) in tests.into_iter().flat_map(|passes| [(passes, false), (passes, true)]) {
            let count = Count { is_absolute, passes, clamps: false, outers: [0; 2], into: Ok(0) };
            for (&pivot, &x) in numbers.iter().flat_map(|pivot| numbers.iter().map(move |x| (pivot, x))) {
                let Patterns { kept, first, len } = count.patterns(pivot);
                let order =
                    if is_absolute { x.magnitude() } else { x }.compare_key().cmp(&pivot.compare_key());
                let expected = passes[(order as i8 + 1) as usize];
                assert_eq!(
                    (x & kept).wrapping_sub(first) < len,
                    expected,
                    "{passes:?} {is_absolute} {pivot:x} {x:x}"
                );
            }
        }
    }
}
