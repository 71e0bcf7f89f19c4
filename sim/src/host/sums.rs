//! Adds runs of floats to sums, in the chip's order.

use bytemuck::cast_slice;
use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x8};

use super::simd::Simd;
use crate::isa::sums::{Terms, accumulated};
use crate::isa::{Flags, FloatBits, INVALID, Mode};

/// Adds floats to `sums` in turn.
pub(super) fn accumulate<F: FloatBits>(simd: Simd, sums: &mut [f32], terms: Terms, values: &[F]) -> Flags {
    if add_finite(simd, sums, terms, values).is_some() {
        return 0;
    }
    let mut all = 0;
    for (lane, x) in (0..sums.len()).cycle().zip(values) {
        let (sum, flags) = accumulated(Mode::RUST, terms, sums[lane].to_bits(), *x);
        (sums[lane], all) = (f32::from_bits(sum), all | flags);
    }
    all & INVALID
}

/// Adds floats to `sums` in turn, if they stay finite. If not, it changes nothing.
pub(super) fn add_finite<F: FloatBits>(
    simd: Simd,
    sums: &mut [f32],
    terms: Terms,
    values: &[F],
) -> Option<()> {
    match sums.len() {
        1 => finite_sums::<F, 1>(simd, sums, terms, values),
        2 => finite_sums::<F, 2>(simd, sums, terms, values),
        4 => finite_sums::<F, 4>(simd, sums, terms, values),
        8 => finite_sums::<F, 8>(simd, sums, terms, values),
        _ => None,
    }
}

fn finite_sums<F: FloatBits, const LANES: usize>(
    simd: Simd,
    sums: &mut [f32],
    terms: Terms,
    values: &[F],
) -> Option<()> {
    #[inline(always)]
    fn add<S: fearless_simd::Simd, F: FloatBits, const LANES: usize>(
        (simd, level): (Simd, S),
        mut sums: [f32; LANES],
        terms: Terms,
        values: &[F],
    ) -> [f32; LANES] {
        let (eights, rest) = values.as_chunks::<8>();
        let mut wide = f32x8::from_fn(level, |at| sums[at % LANES]);
        for eight in eights {
            let floats = match cast_slice::<F, u16>(eight).try_into() {
                Ok(halves) => f32x8::load_array(level, simd.widen(halves)),
                Err(_) => f32x8::load_array(level, eight.map(F::to_f32)),
            };
            let each = match terms {
                Terms::Values => floats,
                Terms::Magnitudes => floats.abs(),
                Terms::Squares => floats * floats,
            };
            match LANES {
                8 => wide += each,
                _ => (0..8).for_each(|at| sums[at % LANES] += each[at]),
            }
        }
        if LANES == 8 {
            sums.copy_from_slice(&wide.to_array());
        }
        for (at, x) in rest.iter().enumerate() {
            sums[at % LANES] += match (terms, x.to_f32()) {
                (Terms::Values, x) => x,
                (Terms::Magnitudes, x) => x.abs(),
                (Terms::Squares, x) => x * x,
            };
        }
        sums
    }
    let old = <[f32; LANES]>::try_from(&*sums).expect("matched");
    // The chip drops the sign of a sum that it adds a magnitude to.
    (terms != Terms::Magnitudes || old.iter().all(|sum| sum.is_sign_positive())).then_some(())?;
    let new = dispatch!(simd.0, level => match terms {
        Terms::Values => add((simd, level), old, Terms::Values, values),
        Terms::Magnitudes => add((simd, level), old, Terms::Magnitudes, values),
        Terms::Squares => add((simd, level), old, Terms::Squares, values),
    });
    new.iter().all(|sum| sum.is_finite()).then(|| sums.copy_from_slice(&new))
}
