//! Adds runs of floats to sums, in the chip's order.

use bytemuck::cast_slice;

use super::simd::Simd;
use crate::isa::sums::{Terms, accumulated};
use crate::isa::{Flags, FloatBits, INVALID, Mode};

/// From here to twice this, singles are the whole numbers, and their bits count them.
const ROUNDER: f32 = (1 << 23) as f32;

/// Whether `x` is a whole number to which a loop can add ones exactly.
#[inline(always)]
pub(super) fn is_count(x: f32) -> bool {
    (x.to_bits() < (ROUNDER / 2.0).to_bits()) & (x + ROUNDER - ROUNDER == x)
}

/// Changes singles so that adding 1 to their bits adds 1 to them, if all are counts.
#[inline(always)]
pub(super) fn to_integers(table: &mut [u32]) -> bool {
    let are_counts = table.iter().fold(true, |all, count| all & is_count(count.to_f32()));
    if are_counts {
        table.iter_mut().for_each(|count| *count = (count.to_f32() + ROUNDER).to_bits());
    }
    are_counts
}

/// Undoes [`to_integers`].
#[inline(always)]
pub(super) fn from_integers(table: &mut [u32]) {
    table.iter_mut().for_each(|count| *count = (count.to_f32() - ROUNDER).to_bits());
}

/// Adds floats to `sums` in turn.
pub(super) fn accumulate<F: FloatBits>(simd: Simd, sums: &mut [f32], terms: Terms, values: &[F]) -> Flags {
    let done = add_finite(simd, sums, terms, values);
    let mut all = 0;
    for (lane, x) in (0..sums.len()).cycle().skip(done % sums.len()).zip(&values[done..]) {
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
