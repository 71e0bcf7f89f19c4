//! Hardware repeat loops.
//!
//! A body is called once, to record it. The recording gives both the loop's cost on the chip and its results, so the
//! two cannot disagree.

use std::marker::PhantomData;

use super::body::{Body, VectorBody};
use super::entry::{Over, runs_of};
use super::machine::WORK_TO_START;
use super::recording::Recording;
use super::register::{Carried, Float, Index, Private, Reg, flatten, flatten_like, unflatten};
use super::span::{Regions, Span, Vectors, Write};
use super::worker::Worker;
use crate::fault::Line;
use crate::host::body::Kind;
use crate::host::place::Place;

impl Worker<'_, '_> {
    /// A hardware repeat of `trips` trips, each on one element. The count may be in a register.
    ///
    /// Trips overlap as far as the two pipes, the chains from trip to trip and the registers allow. Setting the
    /// pointers, and filling and draining the loop, are charged too.
    #[track_caller]
    pub fn repeat(&mut self, trips: impl Index, body: impl Fn(&mut Body) + Sync) {
        self.fold(trips, (), |op, ()| body(op));
    }

    /// [`repeat`](Self::repeat), with registers carried from trip to trip. Returns their last values.
    #[track_caller]
    pub fn fold<S: Carried>(
        &mut self,
        trips: impl Index,
        start: S,
        body: impl Fn(&mut Body, S) -> S + Sync,
    ) -> S {
        self.run(None, Over::Trips(trips.position(Private(()))), start, |recording, state| {
            body(&mut Body(recording), state)
        })
    }

    /// A hardware repeat that loads each vector of `data` and hands it to `body`. The worker does, and
    /// charges, the unaligned head and the tail.
    #[track_caller]
    pub fn repeat_over<T: Float>(
        &mut self,
        data: impl Vectors<T>,
        body: impl Fn(&mut VectorBody<T>, Reg<T>) + Sync,
    ) {
        self.fold_over(data, (), |op, (), x| body(op, x));
    }

    /// [`repeat_over`](Self::repeat_over), with registers carried in every lane and folded across the
    /// lanes at the end. Each must be updated by one `min`, `max`, `abs_max`, `add`, `and` or `or`.
    #[track_caller]
    pub fn fold_over<T: Float, S: Carried>(
        &mut self,
        data: impl Vectors<T>,
        start: S,
        body: impl Fn(&mut VectorBody<T>, S, Reg<T>) -> S + Sync,
    ) -> S {
        let (lead, is_list) = data.elements(Private(()));
        self.run(Some(T::KIND), Over::Elements { lead, is_list }, start, |recording, state| {
            let x = recording.load_lead(lead);
            body(&mut VectorBody(recording, PhantomData), state, x)
        })
    }

    /// A hardware repeat that stores to each vector of `span` what `body` gives.
    #[track_caller]
    pub fn repeat_into<T: Float>(
        &mut self,
        span: Span<T, Write>,
        body: impl Fn(&mut VectorBody<T>) -> Reg<T> + Sync,
    ) {
        self.run(Some(T::KIND), Over::Elements { lead: span.raw, is_list: false }, (), |recording, ()| {
            let mut op = VectorBody(recording, PhantomData);
            let value = body(&mut op);
            op.store(span, value);
            op.0.credit_to_loop();
        });
    }

    /// A hardware repeat that stores `value` to all of `span`, a vector a trip.
    #[track_caller]
    pub fn fill<T: Float>(&mut self, span: Span<T, Write>, value: Reg<T>) {
        self.repeat_into(span, |_| value);
    }

    /// A [`fold`](Self::fold) that loads the bits of each element of `data` into the main file, zero-extended,
    /// and hands them to `body`. A list of regions pays for starting the loop on each.
    #[track_caller]
    pub fn fold_bits<T: Float, S: Carried>(
        &mut self,
        data: impl Vectors<T>,
        start: S,
        body: impl Fn(&mut Body, S, Reg<u32>) -> S + Sync,
    ) -> S {
        let (lead, is_list) = data.elements(Private(()));
        self.run(None, Over::Elements { lead, is_list }, start, |recording, state| {
            let bits = recording.load_lead(lead);
            body(&mut Body(recording), state, bits)
        })
    }

    /// The sum over the regions of what `of` gives for each one's length and [head](Span::head).
    pub fn sum_regions<T>(&self, regions: Regions<T>, of: impl Fn(usize, usize) -> usize) -> usize {
        let Place { field, size, .. } = regions.all.raw.place;
        let lanes = self.target().data_path_bytes / size;
        let runs = runs_of(&self.machine.launch.shapes[field].regions, size, lanes);
        runs.map(|run| run.count * of(run.len, run.len.min(run.offset.wrapping_neg() % lanes))).sum()
    }

    #[track_caller]
    fn run<S: Carried>(
        &mut self,
        vectors: Option<Kind>,
        over: Over,
        start: S,
        body: impl FnOnce(&mut Recording, S) -> S,
    ) -> S {
        let outer = self.record(vectors, start, body);
        let last = self.machine.enter(over);
        self.machine.site.in_loop = outer;
        unflatten(start, &last)
    }

    /// Records a loop, which faults then name. Gives the loop that they named before.
    #[track_caller]
    pub(super) fn record<S: Carried>(
        &mut self,
        vectors: Option<Kind>,
        start: S,
        body: impl FnOnce(&mut Recording, S) -> S,
    ) -> Option<Line> {
        let machine = &mut *self.machine;
        machine.begin();
        machine.spend(WORK_TO_START);
        let outer = std::mem::replace(&mut machine.site.in_loop, machine.site.line);
        let (recording, mut state) = (&mut *machine.recording, flatten(start));
        recording.restart(machine.numbers.next(), vectors);
        for register in &mut state {
            *register = recording.carried(*register);
        }
        let next = flatten_like(start, body(recording, unflatten(start, &state)));
        for (carried, next) in state.iter().zip(next) {
            recording.carry(carried.name() as usize, next);
        }
        recording.find_overlaps();
        outer
    }
}
