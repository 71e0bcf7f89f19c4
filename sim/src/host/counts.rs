//! Loops that add one of two values for each element, by how it compares with a pivot. The host counts the elements.

use bytemuck::cast_slice;
use fearless_simd::Simd;

use super::body::{Action, Node};
use super::kernel::Kernel;
use super::lines::Lines;
use super::sums::is_count;
use crate::isa::float::{AbsMax, Clamp, CmpEq, CmpLe, CmpLt};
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
        let comparisons = [
            Kernel::is::<CmpLt<u16>>,
            Kernel::is::<CmpLe<u16>>,
            Kernel::is::<CmpEq<u16>>,
            Kernel::is::<CmpLt<u32>>,
            Kernel::is::<CmpLe<u32>>,
            Kernel::is::<CmpEq<u32>>,
        ];
        (and.is::<integer::And>() && comparisons.iter().any(|is| is(compare))).then_some(())?;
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
        let (lanes, steps, mut are_whole) = (sums.len(), step.recip(), true);
        each_sum(sums, |_, sum| are_whole &= is_count(sum.abs() * steps));
        let (words, most) = (size_of::<F>() * lanes / size_of::<u64>(), (len >> lanes.ilog2()) + 1);
        let is_exact = are_whole & (most as i32 as f32 * (least.abs() * steps + 1.0) <= MOST_STEPS);
        (suits & is_exact & (len < MOST_COUNTED) & (1..=8).contains(&words)).then_some(())?;

        let all = !F::truncate(0);
        let mut counts = F::count(
            simd,
            values,
            len,
            if self.is_absolute { all.magnitude() } else { all },
            self.keys(pivot),
        )?;
        // Lanes that share an accumulator are added, several in a word.
        for half in [4, 2, 1] {
            (0..half).filter(|_| half >= words).for_each(|at| counts[at] += counts[at + half]);
        }
        let counts = cast_slice::<u64, F>(&counts);
        each_sum(sums, |lane, sum| {
            let elements = (len + lanes - 1 - lane) as i32 >> lanes.ilog2();
            let term = elements as f32 * least + counts[lane].extend() as i32 as f32 * step;
            *sum = if elements > 0 { *sum + term } else { *sum }
        });
        Some(())
    }

    /// The least and the greatest key that pass. The two zeros have neighbouring keys.
    #[inline(always)]
    fn keys<F: FloatBits>(&self, pivot: F) -> [i32; 2] {
        let (key, all) = (|x: F| x.total_key().into(), !F::truncate(0));
        let [lowest, highest] = if pivot.magnitude().extend() == 0 { [-1, 0] } else { [key(pivot); 2] };
        let [below, equal, above] = self.passes;
        let least = if equal { lowest } else { highest + 1 };
        let greatest = if equal { highest } else { lowest - 1 };
        [if below { key(all) } else { least }, if above { key(all.magnitude()) } else { greatest }]
    }
}

/// The chip's own widths are unrolled.
#[inline(always)]
fn each_sum(sums: &mut [f32], mut visit: impl FnMut(usize, &mut f32)) {
    match sums.len() {
        4 => (0..4).for_each(|lane| visit(lane, &mut sums[lane])),
        8 => (0..8).for_each(|lane| visit(lane, &mut sums[lane])),
        lanes => (0..lanes).for_each(|lane| visit(lane, &mut sums[lane])),
    }
}
