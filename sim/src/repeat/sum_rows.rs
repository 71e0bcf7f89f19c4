//! The one nested loop that the worker has whole: summing the rows of a matrix.

use super::LoopRunner;
use super::charge::{Trips, check_limits};
use super::recording::{Action, Recording};
use crate::fault::{Fault, raise};
use crate::worker::Worker;
use crate::worker::memory::{FieldMemory, WORD};
use crate::worker::op::{FloatBits, Kind, Op};
use crate::worker::register::{Loadable, Raw, Value};
use crate::worker::span::{RawSpan, Readable, Span, Write};

/// The arguments of [`Worker::sum_rows`].
#[derive(Clone, Copy)]
pub(crate) struct RowSum {
    pub(crate) matrix: RawSpan,
    rows: usize,
    pitch: usize,
    pub(crate) sums: RawSpan,
    is_float: bool,
}

impl RowSum {
    pub(crate) fn run(self, loops: &mut LoopRunner, fields: &mut [FieldMemory]) {
        let (Self { matrix, rows, pitch, sums, is_float }, width) = (self, self.sums.len);
        let (level, columns) = (loops.level, &mut loops.columns);
        columns.resize(columns.len().max(width.div_ceil(2)), 0);
        let totals: &mut [u32] = &mut bytemuck::cast_slice_mut(columns)[..width];
        let field = &fields[matrix.field];
        let words: &[u32] = bytemuck::cast_slice(&field.bytes()[matrix.extent()]);
        if field.first_unwritten(matrix.extent()).is_some() {
            (0..rows).for_each(|row| field.check_written(&matrix.slice(row * pitch..row * pitch + width)));
        }
        let terms = (0..rows).map(|row| &words[row * pitch..][..width]);
        if !is_float {
            totals.fill(0);
            terms.for_each(|row| {
                totals.iter_mut().zip(row).for_each(|(total, word)| *total = total.wrapping_add(*word))
            });
        } else if super::kernels::add_rows(
            level,
            0.0,
            terms.map(bytemuck::cast_slice),
            bytemuck::cast_slice_mut(totals),
        ) {
            totals.iter_mut().for_each(|total| *total = if total.is_nan() { u32::NAN } else { *total });
        }
        let field = &mut fields[sums.field];
        field.bytes_mut()[sums.extent()].copy_from_slice(bytemuck::cast_slice(totals));
        field.mark_written(&sums);
    }
}

impl Worker<'_, '_> {
    /// Sets each element of `sums` to the sum of a column. Row `r` of the `f32` or integer matrix starts
    /// at element `r * pitch` of `matrix`.
    ///
    /// It is a repeat down the rows, of a load and an add, for each column. Floats go a vector of
    /// columns at a time if every row is aligned as `sums` is. Each repeat also pays for zeroing its
    /// sum, setting its pointer, storing and going round.
    pub fn sum_rows<T: Loadable>(
        &mut self,
        matrix: Span<T, impl Readable>,
        rows: usize,
        pitch: usize,
        sums: Span<T, Write>,
    ) {
        let (is_float, width) = (T::Value::KIND == Kind::Single, sums.len());
        if size_of::<T>() != WORD || matrix.raw.stride != 1 || sums.raw.stride != 1 || rows == 0 {
            raise(
                None,
                Fault::Unsupported("`sum_rows` takes one or more contiguous rows of 32-bit elements"),
            );
        }
        let matrix = matrix.slice(..(rows - 1) * pitch + width).raw;
        self.charge_sum_rows(is_float, &matrix, rows, pitch, &sums.raw);

        let sum = RowSum { matrix, rows, pitch, sums: sums.raw, is_float };
        self.trace(|tracer| tracer.sum_rows(sum));
        sum.run(self.shared.loops, self.shared.fields);
    }

    fn charge_sum_rows(
        &mut self,
        is_float: bool,
        matrix: &RawSpan,
        rows: usize,
        pitch: usize,
        sums: &RawSpan,
    ) {
        let shared = &mut *self.shared;
        let before = shared.slots();
        let vector = shared.target.data_path_bytes / WORD;
        let lane_of = |span: &RawSpan| (shared.fields[span.field].misalignment / WORD + span.start) % vector;
        let in_step = lane_of(matrix) == lane_of(sums) && (rows == 1 || pitch.is_multiple_of(vector));
        let lanes = if is_float && in_step { vector } else { 1 };
        let head = sums.len.min((lanes - lane_of(sums) % lanes) % lanes);
        let rest = sums.len - head;
        let repeats = rest / lanes + (head.count_ones() + (rest % lanes).count_ones()) as usize;

        let (kind, add) = if is_float { (Kind::Single, Op::Add) } else { (Kind::Word, Op::IAdd) };
        let loops = &mut *shared.loops;
        let body: &mut Recording = &mut loops.recording;
        body.restart(if lanes > 1 { kind } else { Kind::Word });
        body.push(Action::Carried, kind, [3, 0, 0], 0);
        if is_float {
            body.access::<f32>(Action::Load, *matrix, Raw::NONE, Raw::NONE);
        } else {
            body.access::<u32>(Action::Load, *matrix, Raw::NONE, Raw::NONE);
        }
        body.push(Action::Compute(add), kind, [1, 2, 0], 0);
        let super::known::Analysis { nodes, schedule, .. } = loops.known.analysis(body.nodes());

        let mut trips = Trips::default();
        trips.add(schedule, repeats, rows, 0);
        check_limits(schedule, &trips, shared.target);
        let mix = &mut shared.mix;
        mix.memory += trips.whole + trips.entries;
        *(if is_float { &mut mix.float } else { &mut mix.integer }) += trips.whole + trips.entries;
        mix.integer += trips.entries;
        mix.branch += 2 * trips.entries;
        if let Some(listing) = &mut shared.listing {
            listing.add_loop(nodes, schedule, lanes, &trips);
        }
        shared.settle(before + trips.slots + 5 * trips.entries);
    }
}
