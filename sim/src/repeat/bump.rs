//! Adds one amount to the elements of a table that a column of indices picks.
//!
//! A hit on a bin waits for the hit before, so bins that are hit again and again are counted in vectors first.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x64, u32x16};

use super::access::{UNROLLED, is_plain_table, out_of_bounds};
use super::run::COLUMN_BYTES;
use crate::worker::memory::FieldMemory;
use crate::worker::op::{self, FloatBits, Kind, Op};
use crate::worker::span::RawSpan;

/// Every float from here up is whole, and whole ones below it can take a column's worth of ones exactly.
const WHOLE_FLOATS: f32 = (1 << 23) as f32;
/// Shorter columns are not worth a look at their indices.
const SHORTEST_COUNTED: usize = 64;

/// A table, and the instruction and amount that a hit applies.
struct Bins<'t> {
    cells: &'t mut [u32],
    is_float: bool,
    amount: u32,
}

/// Returns the invalid flag.
#[inline(never)]
pub(super) fn bump(
    level: Level,
    field: &mut FieldMemory,
    span: &RawSpan,
    column: &[u32],
    op: Op,
    amount: u32,
) -> bool {
    // Only adding an infinity or a NaN can raise the flag.
    if !is_plain_table(field, span) || (op == Op::Add && !amount.is_finite()) {
        return column.iter().map(|&index| index as usize).fold(false, |any, at| {
            let (sum, invalid) = op::evaluate(op, Kind::Single, [field.load(span, at), amount, 0]);
            field.store(span, at, sum);
            any | invalid
        });
    }
    let cells = bytemuck::cast_slice_mut(&mut field.bytes_mut()[span.extent()]);
    let mut bins = Bins { cells, is_float: op != Op::IAdd, amount };
    if column.len() < SHORTEST_COUNTED || !dispatch!(level, simd => bins.count_first(simd, column)) {
        if bins.is_float {
            hit_each(bins.cells, span, column, |cell| add_finite(cell, amount));
        } else {
            hit_each(bins.cells, span, column, |cell| cell.wrapping_add(amount));
        }
    }
    false
}

#[inline(always)]
fn add_finite(cell: u32, amount: u32) -> u32 {
    let sum = cell.to_f32() + amount.to_f32();
    if sum.is_nan() {
        std::hint::cold_path();
        // The branch is quicker than a select.
        return std::hint::black_box(u32::NAN);
    }
    sum.to_bits()
}

#[inline(always)]
fn hit_each(cells: &mut [u32], span: &RawSpan, column: &[u32], add: impl Fn(u32) -> u32) {
    let mut hit = |&index: &u32| {
        let cell = cells.get_mut(index as usize).unwrap_or_else(|| out_of_bounds(span, index as usize));
        *cell = add(*cell);
    };
    let (groups, rest) = column.as_chunks::<UNROLLED>();
    groups.iter().for_each(|group| group.iter().for_each(&mut hit));
    rest.iter().for_each(hit);
}

impl Bins<'_> {
    #[inline(always)]
    fn hit(&mut self, bin: u32, times: u32) {
        let cell = &mut self.cells[bin as usize];
        let (value, amount) = (cell.to_f32(), self.amount.to_f32());
        *cell = if !self.is_float {
            cell.wrapping_add(self.amount.wrapping_mul(times))
        } else if amount == 1.0
            && *cell < WHOLE_FLOATS.to_bits()
            && (value + WHOLE_FLOATS) - WHOLE_FLOATS == value
        {
            (value + times as i32 as f32).to_bits()
        } else {
            (0..times).fold(*cell, |sum, _| add_finite(sum, self.amount))
        };
    }

    /// Returns false, having done nothing, if the column is spread too widely or is out of bounds.
    #[inline(always)]
    fn count_first<S: Simd>(&mut self, simd: S, column: &[u32]) -> bool {
        let (low, high) =
            column.iter().fold((u32::MAX, 0), |(low, high), &bin| (low.min(bin), high.max(bin)));
        let are_ends = |bins: &[u32]| bins.iter().filter(|&&bin| bin == low || bin == high).count();
        if high as usize >= self.cells.len() {
            return false;
        } else if ((high - low) as usize) < S::u8s::LEN * 3 / 4 {
            self.count_each_bin(simd, column, low, high);
        } else if 4 * are_ends(&column[..SHORTEST_COUNTED]) >= 3 * SHORTEST_COUNTED {
            self.count_ends(simd, column, low, high);
        } else {
            return false;
        }
        true
    }

    /// A pass for each of a few bins, over indices that are cut down to bytes.
    #[inline(always)]
    fn count_each_bin<S: Simd>(&mut self, simd: S, column: &[u32], low: u32, high: u32) {
        let mut bytes = [u8::MAX; COLUMN_BYTES.end / size_of::<u32>()];
        bytes.iter_mut().zip(column).for_each(|(byte, bin)| *byte = (bin - low) as u8);
        let vectors = &bytes.as_chunks::<64>().0[..column.len().div_ceil(64)];
        for bin in low..=high {
            let (wanted, mut times) = (u8x64::splat(simd, (bin - low) as u8), 0);
            for vector in vectors {
                times += u8x64::from_slice(simd, vector).simd_eq(wanted).to_bitmask().count_ones();
            }
            self.hit(bin, times);
        }
    }

    /// For indices that are nearly all clamped to one end or the other.
    #[inline(always)]
    fn count_ends<S: Simd>(&mut self, simd: S, column: &[u32], low: u32, high: u32) {
        let ((vectors, rest), mut lows, mut highs) = (column.as_chunks::<16>(), 0, 0);
        for bins in vectors {
            let vector = u32x16::from_slice(simd, bins);
            let (at_low, at_high) = (vector.simd_eq(low).to_bitmask(), vector.simd_eq(high).to_bitmask());
            (lows, highs) = (lows + at_low.count_ones(), highs + at_high.count_ones());
            let mut between = !(at_low | at_high) as u16;
            while between != 0 {
                self.hit(bins[between.trailing_zeros() as usize], 1);
                between &= between - 1;
            }
        }
        rest.iter().for_each(|&bin| self.hit(bin, 1));
        self.hit(low, lows);
        self.hit(high, highs);
    }
}
