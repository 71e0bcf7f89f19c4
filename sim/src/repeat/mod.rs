//! Hardware repeat loops.
//!
//! A body is called once, to record it. The recording gives both the loop's cost on the chip
//! ([`schedule`]) and its results ([`run`]), so the two cannot disagree.

mod access;
pub(crate) mod body;
mod bump;
pub(crate) mod charge;
pub(crate) mod idioms;
pub(crate) mod kernels;
pub(crate) mod known;
mod passes;
pub(crate) mod recording;
pub(crate) mod reduction;
pub(crate) mod run;
pub(crate) mod schedule;
pub(crate) mod sum_rows;
pub(crate) mod sweeps;

use std::marker::PhantomData;

use body::{Body, VectorBody};
use charge::Over;
use fearless_simd::Level;
use known::Known;
use recording::{Action, Recording};

use crate::replay::Value;
use crate::worker::Worker;
use crate::worker::op::Kind;
use crate::worker::register::{Carried, Float, Private, Raw, Reg};
use crate::worker::span::{RawSpan, Readable, Regions, Span};

/// What a host thread keeps from one loop to the next.
pub(crate) struct LoopRunner {
    pub(crate) level: Level,
    pub(crate) recording: Recording,
    pub(crate) known: Known,
    pub(crate) columns: Vec<u64>,
}

impl Default for LoopRunner {
    fn default() -> Self {
        Self {
            level: Level::new(),
            recording: Recording::new(),
            known: Known::default(),
            columns: Vec::new(),
        }
    }
}

/// A worker's `f32` accumulators.
#[derive(Default)]
pub(crate) struct Accumulators {
    sums: Vec<f32>,
    /// Counts of ones, which are exact in any order.
    tally: u64,
    non_finite: bool,
    /// How many are in use, and whether for watching.
    used: usize,
    watching: bool,
    /// While the vertex is traced, what stands for `tally`.
    pub(crate) traced: Value,
}

impl Accumulators {
    #[inline]
    pub(crate) fn is_in_use(&self) -> bool {
        self.used > 0
    }

    /// The count of ones, if that is all that they hold.
    pub(crate) fn tally_alone(&self) -> Option<u64> {
        (self.sums.is_empty() && !self.non_finite).then_some(self.tally)
    }

    #[inline]
    fn add(&mut self, lane: usize, value: f32) {
        if self.sums.len() <= lane {
            self.sums.resize(lane + 1, 0.0);
        }
        self.sums[lane] += value;
    }
}

/// What a vector loop can run over: a [`Span`] or [`Regions`].
pub trait Vectors<T>: Copy {
    #[doc(hidden)]
    fn elements(self, _: Private) -> (RawSpan, bool);
}

impl<T, A: Readable> Vectors<T> for Span<T, A> {
    fn elements(self, _: Private) -> (RawSpan, bool) {
        (self.raw, false)
    }
}

impl<T: Copy> Vectors<T> for Regions<T> {
    fn elements(self, _: Private) -> (RawSpan, bool) {
        (self.all.raw, true)
    }
}

impl Worker<'_, '_> {
    /// A hardware repeat of `trips` trips, each on one element.
    ///
    /// A trip takes as many slots as its busier pipe has instructions, but no fewer than its longest
    /// loop-carried chain. Starting the loop, and filling and draining it, are charged too.
    #[inline]
    pub fn repeat(&mut self, trips: usize, body: impl Fn(&mut Body) + Sync) {
        self.fold(trips, (), |op, ()| body(op));
    }

    /// [`repeat`](Self::repeat), with registers carried from trip to trip. Returns their last values.
    #[inline]
    pub fn fold<S: Carried>(&mut self, trips: usize, start: S, body: impl Fn(&mut Body, S) -> S + Sync) -> S {
        self.record(Kind::Word, Over::Trips(trips), start, |recording, state| {
            body(&mut Body(recording), state)
        })
    }

    /// A hardware repeat that loads each vector of `data` and hands it to `body`. The worker does, and
    /// charges, the unaligned head and the tail.
    #[inline]
    pub fn repeat_over<T: Float>(
        &mut self,
        data: impl Vectors<T>,
        body: impl Fn(&mut VectorBody<T>, Reg<T>) + Sync,
    ) {
        self.fold_over(data, (), |op, (), x| body(op, x));
    }

    /// [`repeat_over`](Self::repeat_over), with registers carried in every lane and folded across the
    /// lanes at the end. Each must be updated by one `min`, `max`, `abs_max`, `add`, `and` or `or`.
    #[inline]
    pub fn fold_over<T: Float, S: Carried>(
        &mut self,
        data: impl Vectors<T>,
        start: S,
        body: impl Fn(&mut VectorBody<T>, S, Reg<T>) -> S + Sync,
    ) -> S {
        let (lead, is_list) = data.elements(Private(()));
        self.record(T::KIND, Over::Vectors { lead, is_list }, start, |recording, state| {
            let x = recording.access(Action::Load, lead, Raw::NONE, Raw::NONE);
            body(&mut VectorBody(recording, PhantomData), state, x)
        })
    }

    /// A [`fold`](Self::fold) that loads the bits of each element of `data` into the main file, zero-extended,
    /// and hands them to `body`. A list of regions pays for starting the loop on each.
    #[inline]
    pub fn fold_bits<T: Float, S: Carried>(
        &mut self,
        data: impl Vectors<T>,
        start: S,
        body: impl Fn(&mut Body, S, Reg<u32>) -> S + Sync,
    ) -> S {
        let (lead, is_list) = data.elements(Private(()));
        let over = if is_list { Over::Listed(lead) } else { Over::Trips(lead.len) };
        self.record(Kind::Word, over, start, |recording, state| {
            let bits = recording.access(Action::Load, lead, Raw::NONE, Raw::NONE);
            body(&mut Body(recording), state, bits)
        })
    }

    /// How many of the regions have a length that `wanted` accepts.
    pub fn count_regions<T>(&self, regions: Regions<T>, wanted: impl Fn(usize) -> bool) -> usize {
        let runs = self.shared.fields[regions.all.raw.field].regions;
        runs.iter().filter(|run| wanted(run.len)).map(|run| run.count).sum()
    }

    /// A hardware repeat that stores `value` to all of `span`, a vector a trip.
    pub fn fill<T: Float>(&mut self, span: Span<T, crate::Write>, value: Reg<T>) {
        self.record(T::KIND, Over::Vectors { lead: span.raw, is_list: false }, (), |recording, ()| {
            VectorBody(recording, PhantomData).store(span, value);
        });
    }

    /// Reads, adds up and clears the accumulators, at one slot for each that is in use.
    #[inline]
    pub fn take_sum(&mut self) -> Reg<f32> {
        let taken = std::mem::take(&mut self.accumulators);
        self.shared.mix.float += taken.used.max(1) as u64;
        let sum = taken.sums.iter().fold(taken.tally as f32, |sum, lane| sum + lane);
        let sum = self.register(Kind::Single, if sum.is_nan() { f32::NAN } else { sum }.to_bits());
        self.trace(|tracer| tracer.take_sum(sum, taken.tally_alone().map(|_| taken.traced)));
        Reg::new(sum)
    }

    /// Not zero if a loop has [watched](VectorBody::watch) a NaN or an infinity since the last call.
    /// It sums the accumulators, classifies the sum and moves the answer across.
    #[inline]
    pub fn saw_non_finite(&mut self) -> Reg<u32> {
        let seen = self.accumulators.non_finite;
        self.take_sum();
        self.shared.mix.float += 1;
        self.shared.mix.integer += 1;
        Reg::new(self.register(Kind::Word, seen.into()))
    }

    #[inline(always)]
    fn record<S: Carried>(
        &mut self,
        vectors: Kind,
        over: Over,
        start: S,
        body: impl FnOnce(&mut Recording, S) -> S,
    ) -> S {
        let key = Private(());
        let recording = &mut self.shared.loops.recording;
        recording.restart(vectors);
        let state =
            start.map(&mut |first| recording.push(Action::Carried, first.kind, [0; 3], first.bits), &key);
        let mut carried = 0;
        body(recording, state).map(
            &mut |next| {
                carried += 1;
                let update = recording.node_of(next);
                recording.nodes()[carried].0 |= u64::from(update);
                next
            },
            &key,
        );
        if let Some(tracer) = &mut self.shared.tracer {
            start.map(&mut |first| tracer.carry(first), &key);
            self.trace_loop(over);
        }
        self.charge_and_run(over);
        let mut carried = 0;
        start.map(
            &mut |first| {
                carried += 1;
                self.register(first.kind, self.shared.loops.recording.values[carried])
            },
            &key,
        )
    }
}
