//! Gathers a few columns of a matrix at a time.
//!
//! Neighbouring tiles often want neighbouring columns, which share cache lines. So a band of columns is
//! transposed at once, and those that follow are served from it.

use std::ops::Range;

use super::strided::gather;
use crate::host::simd::Column;
use crate::tensor::block::{Block, Dim};

/// A band has a multiple of this many columns. A request for as many needs none.
const FEW_COLUMNS: usize = 16;
const MOST_COLUMNS: usize = 256;
/// Vertices may share a column in up to this many parts. A band for one such part takes in all the rows.
const MOST_PARTS: usize = 8;
/// The size that a band should have, to stay in the cache, and the most that it may. A variable no
/// larger than that stays there as it is.
const BAND_BYTES: usize = 256 << 10;
const MOST_BAND_BYTES: usize = 1 << 20;

/// Part of a variable that is seen as a matrix with rows of `pitch`.
#[derive(Clone)]
struct Patch {
    variable: usize,
    pitch: usize,
    rows: Range<usize>,
    columns: Range<usize>,
}

impl Patch {
    fn holds(&self, other: &Self) -> bool {
        let within =
            |ours: &Range<usize>, theirs: &Range<usize>| ours.start <= theirs.start && theirs.end <= ours.end;
        self.is_in_matrix_of(other)
            && within(&self.rows, &other.rows)
            && within(&self.columns, &other.columns)
    }

    fn is_in_matrix_of(&self, other: &Self) -> bool {
        (self.variable, self.pitch) == (other.variable, other.pitch)
    }
}

#[derive(Default)]
pub(super) struct ReadAhead {
    latest_request: Option<Patch>,
    band: Option<Patch>,
    /// The band, column by column.
    columns: Column,
}

impl ReadAhead {
    /// Variables may have changed.
    pub(super) fn forget(&mut self) {
        (self.latest_request, self.band) = (None, None);
    }

    /// [`gather`] from the variable numbered `variable`.
    pub(super) fn gather(
        &mut self,
        size: usize,
        (variable, bytes): (usize, &[u8]),
        block: &Block,
        out: &mut [u8],
    ) {
        let (across, down, is_by_row) = match *block.dims {
            [Dim { len, stride: 1 }, down] => (len, down, false),
            [down, Dim { len, stride: 1 }] => (len, down, true),
            [down] => (1, down, false),
            _ => return gather(size, bytes, block, out),
        };
        if across >= FEW_COLUMNS || down.stride < 2 * FEW_COLUMNS || bytes.len() <= MOST_BAND_BYTES {
            return gather(size, bytes, block, out);
        }
        let (pitch, top, left) = (down.stride, block.offset / down.stride, block.offset % down.stride);
        let wanted = Patch { variable, pitch, rows: top..top + down.len, columns: left..left + across };
        let before = self.latest_request.replace(wanted.clone());
        // Only a reader that moves along the columns gains.
        if !self.band.as_ref().is_some_and(|band| band.holds(&wanted))
            && before.is_some_and(|before| {
                before.is_in_matrix_of(&wanted) && before.columns.start.abs_diff(left) < FEW_COLUMNS
            })
        {
            self.read_band(size, bytes, &wanted);
        }
        let Some(band) = self.band.as_ref().filter(|band| band.holds(&wanted)) else {
            return gather(size, bytes, block, out);
        };
        let (across, down) = (Dim { len: across, stride: band.rows.len() }, Dim { len: down.len, stride: 1 });
        let start = (left - band.columns.start) * band.rows.len() + top - band.rows.start;
        let in_band = Block::new(start, if is_by_row { [down, across] } else { [across, down] });
        gather(size, self.columns.get(), &in_band, out);
    }

    /// Reads a band that holds `wanted`, if it is worth it.
    fn read_band(&mut self, size: usize, bytes: &[u8], wanted: &Patch) {
        let (height, left) =
            (bytes.len() / size / wanted.pitch, wanted.columns.start / FEW_COLUMNS * FEW_COLUMNS);
        let rows = if MOST_PARTS * wanted.rows.len() > height { 0..height } else { wanted.rows.clone() };
        let width =
            (BAND_BYTES / size / rows.len()).clamp(2 * FEW_COLUMNS, MOST_COLUMNS) / FEW_COLUMNS * FEW_COLUMNS;
        let band = Patch { rows, columns: left..wanted.pitch.min(left + width), ..*wanted };
        let len = band.rows.len() * band.columns.len() * size;
        // Another piece of the same columns is gathered on its own, so that the band lasts.
        let is_repeated = self.band.as_ref().is_some_and(|old| {
            old.is_in_matrix_of(&band)
                && old.columns.contains(&(wanted.columns.end - 1))
                && old.rows.len() >= band.rows.len()
        });
        if len > MOST_BAND_BYTES || band.rows.end > height || !band.holds(wanted) || is_repeated {
            return;
        }
        self.columns.reserve(len);
        let dims =
            [Dim { len: band.columns.len(), stride: 1 }, Dim { len: band.rows.len(), stride: band.pitch }];
        gather(
            size,
            bytes,
            &Block::new(band.rows.start * band.pitch + left, dims),
            &mut self.columns.get_mut()[..len],
        );
        self.band = Some(band);
    }
}

#[cfg(test)]
mod tests {
    use bytemuck::{cast_slice, cast_slice_mut};

    use super::*;

    #[test]
    fn columns_come_out_as_they_do_one_by_one() {
        let variable = Vec::from_iter((0..140_000u64).map(|word| word.wrapping_mul(0x9e37_79b9_7f4a_7c15)));
        let (variable, pitch): (&[u8], _) = (cast_slice(&variable), 2100);
        let shapes = [(1, 40), (3, 50), (5, 9), (16, 16), (37, 21), (290, 33)];
        for (size, (across, down)) in [2, 4, 8].into_iter().flat_map(|size| shapes.map(|shape| (size, shape)))
        {
            let mut read_ahead = ReadAhead::default();
            for left in (1..pitch + 300).step_by(across) {
                let mut dims = [Dim { len: across, stride: 1 }, Dim { len: down, stride: pitch }];
                dims.rotate_left(left / 100 % 2);
                let block = Block::new(left + left / 900 * pitch, dims);
                let mut out = vec![0u64; block.len()];
                let out = &mut cast_slice_mut(&mut out)[..block.len() * size];
                read_ahead.gather(size, (0, variable), &block, out);
                let expected = (0..block.len()).flat_map(|at| &variable[block.nth(at) * size..][..size]);
                assert!(out.iter().eq(expected), "{size} bytes, {block:?}");
            }
            assert_eq!(read_ahead.band.is_some(), across < FEW_COLUMNS);
        }
    }
}
