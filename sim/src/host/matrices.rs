//! Adds up the rows of a matrix along the rows, where the host is quick.

use bytemuck::{cast_slice, cast_slice_mut};

use super::batch::Batch;
use super::place::Place;

impl Batch<'_> {
    /// Sets each of `sums` to the sum of a column of `matrix`, from zero and from the top. Neither is moved by a
    /// register, and they do not overlap.
    ///
    /// Gives `None` if that could fault or meets a NaN. The sums are then to be worked out again.
    pub(crate) fn sum_rows(
        &mut self,
        matrix: &Place,
        (rows, pitch): (usize, usize),
        sums: &Place,
        are_floats: bool,
    ) -> Option<()> {
        let [from, to] = [matrix, sums].map(|place| place.strips(&self.room.registers).of(0));
        let (written, width) = (&self.fields[from.field].written, to.len);
        (0..rows).all(|row| written.covers(from.part(row * pitch, width))).then_some(())?;
        let (totals, simd) = (&mut self.room.states, self.room.simd);
        totals.resize(width, 0);
        simd.run(
            #[inline(always)]
            || {
                for &member in &self.members.active {
                    let matrix = cast_slice(&self.fields[from.field].bytes.of(member)[from.extent()]);
                    if are_floats {
                        let totals = cast_slice_mut::<u32, f32>(totals);
                        add_rows(cast_slice(matrix), (rows, pitch), totals, |a, b| a + b);
                        (!totals.iter().fold(false, |any, total| any | total.is_nan())).then_some(())?;
                    } else {
                        add_rows(matrix, (rows, pitch), totals, u32::wrapping_add);
                    }
                    self.fields[to.field].bytes.writable()[member][to.extent()]
                        .copy_from_slice(cast_slice(totals));
                }
                Some(())
            },
        )?;
        self.fields[to.field].written.mark_all(&self.members, to);
        Some(())
    }
}

#[inline(always)]
fn add_rows<T: Copy + Default>(
    matrix: &[T],
    (rows, pitch): (usize, usize),
    totals: &mut [T],
    add: impl Fn(T, T) -> T,
) {
    /// Does the columns in groups of `N`, whose sums stay in registers. Gives how many it did.
    #[inline(always)]
    fn in_groups<T: Copy + Default, const N: usize>(
        matrix: &[T],
        (rows, pitch): (usize, usize),
        totals: &mut [T],
        add: &impl Fn(T, T) -> T,
    ) -> usize {
        for (group, out) in totals.as_chunks_mut::<N>().0.iter_mut().enumerate() {
            let mut sums = [T::default(); N];
            for row in 0..rows {
                let terms = &matrix[row * pitch + group * N..][..N];
                (0..N).for_each(|column| sums[column] = add(sums[column], terms[column]));
            }
            *out = sums;
        }
        totals.len() / N * N
    }
    let mut done = in_groups::<T, 16>(matrix, (rows, pitch), totals, &add);
    done += in_groups::<T, 2>(&matrix[done..], (rows, pitch), &mut totals[done..], &add);
    in_groups::<T, 1>(&matrix[done..], (rows, pitch), &mut totals[done..], &add);
}
