//! The one nested loop that the worker has whole: summing the rows of a matrix.

use super::body::Body;
use super::entry::Over;
use super::instructions::{FloatOps, ScalarOps};
use super::register::{Loadable, Raw, Reg, Value};
use super::span::{RawSpan, Readable, Span, Write};
use super::worker::Worker;
use crate::dtype::WORD;
use crate::fault::{Fault, Line, raise_here};
use crate::host::Held;
use crate::host::body::{Action, Kind};
use crate::host::place::Place;
use crate::timing::Charge;
use crate::timing::vectors::Entries;

/// Adds this trip's element of `span` to `sum`.
fn add(op: &mut Body, sum: Raw, span: RawSpan) -> Raw {
    let term = op.0.access(Action::Load, sum.kind(), span, [Raw::NONE; 2]);
    match sum.kind() {
        Kind::Word => op.iadd(Reg::new(sum), Reg::new(term)).raw,
        _ => op.add::<f32>(Reg::new(sum), Reg::new(term)).raw,
    }
}

impl Worker<'_, '_> {
    /// Sets each element of `sums` to the sum of a column. Row `r` of the `f32` or integer matrix starts
    /// at element `r * pitch` of `matrix`.
    ///
    /// It is a repeat down the rows, of a load and an add, for each column. Floats go a vector of
    /// columns at a time if every row is aligned as `sums` is. Each repeat also pays for zeroing its
    /// sum, storing it and going round.
    #[track_caller]
    pub fn sum_rows<T: Loadable>(
        &mut self,
        matrix: Span<T, impl Readable>,
        rows: usize,
        pitch: usize,
        sums: Span<T, Write>,
    ) {
        let is_plain = |span: &RawSpan| span.place.stride == 1 && span.moved.is_none();
        if size_of::<T>() != WORD || !is_plain(&matrix.raw) || !is_plain(&sums.raw) || rows == 0 {
            raise_here(
                None,
                Fault::Unsupported(
                    "`sum_rows` takes one or more contiguous rows of 32-bit elements, at fixed places",
                ),
            );
        }
        let matrix = matrix.slice(..(rows - 1) * pitch + sums.len());
        self.sum_columns(Raw::new(Held::same(0), T::Value::KIND, 0, 0), matrix.raw, (rows, pitch), sums.raw);
    }

    #[track_caller]
    fn sum_columns(&mut self, zero: Raw, matrix: RawSpan, (rows, pitch): (usize, usize), sums: RawSpan) {
        let (vector, width) = (self.target().data_path_bytes / WORD, sums.place.len);
        let lane_of = |span: &RawSpan| (usize::from(span.misalignment) / WORD + span.place.start) % vector;
        let is_in_step = lane_of(&matrix) == lane_of(&sums) && (rows == 1 || pitch.is_multiple_of(vector));
        let lanes = if zero.kind() == Kind::Single && is_in_step { vector } else { 1 };
        let head = width.min(lane_of(&sums).wrapping_neg() % lanes);
        let repeats =
            (width - head) / lanes + (head.count_ones() + ((width - head) % lanes).count_ones()) as usize;

        let outer =
            self.record_column((lanes > 1).then_some(zero.kind()), zero, matrix, (rows, pitch.max(1)));
        let analysis = self.machine.analyse();
        let (mut each, mut entries) =
            (analysis.timed.entry(Default::default(), rows as u64, 0), Entries::default());
        each.add(
            Charge::plain([1, u64::from(zero.kind() == Kind::Word), 1, u64::from(zero.kind() != Kind::Word)]),
            1,
        );
        entries.add(each, repeats, rows, 0);
        self.machine.charge_loop(&analysis, lanes, entries);

        let (ours, theirs) = (sums.bounds(), matrix.bounds());
        let overlaps = sums.place.field == matrix.place.field && ours.0 < theirs.1 && theirs.0 < ours.1;
        // How the host goes about it must not change what later code is charged for its registers.
        let now = self.machine.now;
        self.machine.check_span(&sums);
        self.machine.check_span(&matrix);
        let (machine, are_floats) = (&mut *self.machine, zero.kind() == Kind::Single);
        if overlaps
            || machine.launch.is_plain
            || machine.batch.sum_rows(&matrix.place, (rows, pitch), &sums.place, are_floats).is_none()
        {
            self.run_by_column(zero, matrix, (rows, pitch), sums);
        }
        (self.machine.now, self.machine.site.in_loop) = (now, outer);
    }

    /// Records the sum of the column that `matrix` starts with.
    #[track_caller]
    fn record_column(
        &mut self,
        vectors: Option<Kind>,
        zero: Raw,
        matrix: RawSpan,
        (rows, pitch): (usize, usize),
    ) -> Option<Line> {
        let column =
            RawSpan { place: Place { stride: pitch, len: rows, ..matrix.place }, promise: 0, ..matrix };
        self.record(vectors, Reg::<u32>::new(zero), |recording, sum| {
            Reg::new(add(&mut Body(recording), sum.raw, column))
        })
    }

    #[track_caller]
    fn run_by_column(&mut self, zero: Raw, matrix: RawSpan, (rows, pitch): (usize, usize), sums: RawSpan) {
        for column in 0..sums.place.len {
            self.record_column(None, zero, matrix.slice(column..matrix.place.len), (rows, pitch));
            let (analysis, over) = (self.machine.analyse(), self.machine.place_of(Over::Trips(Ok(rows))));
            let sum = self.machine.perform(&analysis, &over, 1)[0];
            self.machine.batch.store(&sums.place, Ok(column), sum.held());
        }
    }
}
