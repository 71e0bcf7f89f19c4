//! Passes that reduce a run of values. Each takes a short cut for ordinary numbers, and leaves anything else to the
//! instruction's own meaning.

use bytemuck::cast_slice;

use super::simd::Simd;
use crate::isa::float::CmpEq;
use crate::isa::sums::{Terms, accumulated};
use crate::isa::{Flags, FloatBits, INVALID, Lanewise, Mode};

/// The least and the greatest of some floats. If any is a NaN, so is one of these.
pub(super) fn extremes<F: FloatBits>(simd: Simd, values: &[F]) -> [F; 2] {
    // As signed integers, positive floats are in order and above the negative ones, which are in reverse order.
    let first = values[0];
    let (least, greatest, most_negative) = simd.run(
        #[inline(always)]
        || {
            let step = |(least, greatest, top): (F::Signed, F::Signed, F), x: &F| {
                (least.min(x.signed()), greatest.max(x.signed()), top.max(*x))
            };
            values.iter().fold((first.signed(), first.signed(), first), step)
        },
    );
    let [least, greatest]: [F; 2] = [least, greatest].map(bytemuck::cast);
    let is_negative = |x: F| x != x.magnitude();
    [
        if is_negative(least) { most_negative } else { least },
        if is_negative(greatest) { least } else { greatest },
    ]
}

/// Where the first, or the last, of some floats equals `wanted`, and the flags of comparing them all.
pub(super) fn find<F: FloatBits>(simd: Simd, values: &[F], wanted: F, last: bool) -> (Option<usize>, Flags)
where
    CmpEq<F>: Lanewise,
{
    // Positions are counted in the lanes' own type, which keeps the vectors full.
    let (best, flags) = simd.run(
        #[inline(always)]
        || {
            let (mut best, mut all) = (F::truncate(0), F::truncate(0));
            let (mut count, step) = if last { (1, 1) } else { (values.len() as u32, u32::MAX) };
            for x in values {
                let (mask, flags) = CmpEq::<F>::apply(Mode::RUST, [x.extend(), wanted.extend(), 0]);
                (best, all) = (best.max(F::truncate(mask) & F::truncate(count)), all | F::truncate(flags));
                count = count.wrapping_add(step);
            }
            (best.extend() as usize, all.extend())
        },
    );
    ((best > 0).then(|| if last { best - 1 } else { values.len() - best }), flags)
}

/// Adds floats to `sums` in turn, starting with that at `phase`.
pub(super) fn accumulate<F: FloatBits>(
    simd: Simd,
    sums: &mut [f32],
    phase: usize,
    terms: Terms,
    values: &[F],
) -> Flags {
    let done = if phase == 0 { add_finite(simd, sums, terms, values) } else { 0 };
    let mut all = 0;
    for (lane, x) in (0..sums.len()).cycle().skip(phase).zip(&values[done..]) {
        let (sum, flags) = accumulated(Mode::RUST, terms, sums[lane].to_bits(), *x);
        (sums[lane], all) = (f32::from_bits(sum), all | flags);
    }
    all & INVALID
}

/// Adds whole eights of floats to `sums` in turn, if they stay finite. Returns how many it added.
pub(super) fn add_finite<F: FloatBits>(simd: Simd, sums: &mut [f32], terms: Terms, values: &[F]) -> usize {
    match sums.len() {
        _ if values.len() < 8 => 0,
        1 => finite_sums::<F, 1>(simd, sums, terms, values),
        2 => finite_sums::<F, 2>(simd, sums, terms, values),
        4 => finite_sums::<F, 4>(simd, sums, terms, values),
        8 => finite_sums::<F, 8>(simd, sums, terms, values),
        _ => 0,
    }
}

fn finite_sums<F: FloatBits, const LANES: usize>(
    simd: Simd,
    sums: &mut [f32],
    terms: Terms,
    values: &[F],
) -> usize {
    #[inline(always)]
    fn add<F: FloatBits, const LANES: usize>(
        simd: Simd,
        sums: &mut [f32; LANES],
        eights: &[[F; 8]],
        term: impl Fn(f32) -> f32,
    ) {
        for eight in eights {
            let floats: [f32; 8] = match cast_slice::<F, u16>(eight).try_into() {
                Ok(halves) => simd.widen(halves),
                Err(_) => eight.map(F::to_f32),
            };
            (0..8).for_each(|at| sums[at % LANES] += term(floats[at]));
        }
    }
    let (eights, mut new) = (values.as_chunks::<8>().0, <[f32; LANES]>::try_from(&*sums).expect("matched"));
    simd.run(
        #[inline(always)]
        || match terms {
            Terms::Values => add(simd, &mut new, eights, |x| x),
            Terms::Magnitudes => add(simd, &mut new, eights, f32::abs),
            Terms::Squares => add(simd, &mut new, eights, |x| x * x),
        },
    );
    if !new.iter().all(|sum| sum.is_finite()) {
        return 0;
    }
    sums.copy_from_slice(&new);
    8 * eights.len()
}
