//! Hardware repeat loops.
//!
//! A body is called once, to record it. The recording gives both the loop's cost on the chip
//! ([`schedule`]) and its results ([`run`]), so the two cannot disagree.

pub(crate) mod body;
mod kernels;
mod passes;
mod run;
pub(crate) mod schedule;
mod sum_rows;

use std::marker::PhantomData;

use body::{Action, Body, Node, Recording, VectorBody};
use fearless_simd::Level;
use passes::{Pass, Passes};
use run::Run;
use rustc_hash::FxHashMap;
use schedule::Schedule;

use crate::fault::{Fault, raise};
use crate::worker::Worker;
use crate::worker::memory::WORD;
use crate::worker::op::{Kind, Op};
use crate::worker::register::{Carried, Float, Private, Raw, Reg};
use crate::worker::span::{RawSpan, Readable, RegionRun, Regions, Span};

/// Whole numbers up to here are exact halves.
const LARGEST_HALF_COUNT: usize = 2048;

/// What a host thread keeps from one loop to the next.
pub(crate) struct LoopRunner {
    pub(crate) level: Level,
    recording: Recording,
    known: Known,
    columns: Vec<u64>,
}

impl Default for LoopRunner {
    fn default() -> Self {
        Self {
            level: Level::new(),
            recording: Recording::default(),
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
}

impl Accumulators {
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

/// How often a loop goes round.
#[derive(Default)]
pub(crate) struct Trips {
    pub(crate) entries: u64,
    pub(crate) whole: u64,
    /// Trips on part of a vector, for heads and tails.
    pub(crate) partial: u64,
    pub(crate) slots: u64,
    longest: usize,
}

impl Trips {
    fn add(&mut self, schedule: &Schedule, entries: usize, whole: usize, partial: u32) {
        let (entries, partial) = (entries as u64, u64::from(partial));
        self.entries += entries;
        self.whole += entries * whole as u64;
        self.partial += entries * partial;
        self.slots +=
            entries * (schedule.fill_slots + schedule.slots(whole as u64) + partial * schedule.trip_slots);
        self.longest = self.longest.max(whole);
    }

    /// Heads and tails are done a power of two of the lanes at a time.
    fn add_regions(&mut self, schedule: &Schedule, run: &RegionRun, size: usize, lanes: usize) {
        for phase in 0..run.count.min(lanes) {
            let misaligned = (run.misalignment + phase * run.pitch) / size;
            let head = run.len.min(misaligned.wrapping_neg() & (lanes - 1));
            let (whole, tail) = ((run.len - head) >> lanes.ilog2(), (run.len - head) & (lanes - 1));
            self.add(
                schedule,
                (run.count - phase).div_ceil(lanes),
                whole,
                head.count_ones() + tail.count_ones(),
            );
        }
    }
}

/// The shape of one entry to a loop.
#[derive(Clone, Copy)]
enum Over {
    Trips(usize),
    Vectors {
        lead: RawSpan,
        is_list: bool,
    },
    /// A trip for each element of a list of regions.
    Listed(RawSpan),
}

impl Worker<'_, '_> {
    /// A hardware repeat of `trips` trips, each on one element.
    ///
    /// A trip takes as many slots as its busier pipe has instructions, but no fewer than its longest
    /// loop-carried chain. Starting the loop, and filling and draining it, are charged too.
    #[inline]
    pub fn repeat(&mut self, trips: usize, body: impl Fn(&mut Body)) {
        self.fold(trips, (), |op, ()| body(op));
    }

    /// [`repeat`](Self::repeat), with registers carried from trip to trip. Returns their last values.
    #[inline]
    pub fn fold<S: Carried>(&mut self, trips: usize, start: S, body: impl Fn(&mut Body, S) -> S) -> S {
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
        body: impl Fn(&mut VectorBody<T>, Reg<T>),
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
        body: impl Fn(&mut VectorBody<T>, S, Reg<T>) -> S,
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
        body: impl Fn(&mut Body, S, Reg<u32>) -> S,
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
    pub fn take_sum(&mut self) -> Reg<f32> {
        let Accumulators { sums, tally, used, .. } = std::mem::take(&mut self.accumulators);
        self.shared.mix.float += used.max(1) as u64;
        let sum = sums.iter().fold(tally as f32, |sum, lane| sum + lane);
        Reg::new(self.register(Kind::Single, if sum.is_nan() { f32::NAN } else { sum }.to_bits()))
    }

    /// Not zero if a loop has [watched](VectorBody::watch) a NaN or an infinity since the last call.
    /// It sums the accumulators, classifies the sum and moves the answer across.
    pub fn saw_non_finite(&mut self) -> Reg<u32> {
        let seen = self.accumulators.non_finite;
        self.take_sum();
        self.shared.mix.float += 1;
        self.shared.mix.integer += 1;
        Reg::new(self.register(Kind::Word, seen.into()))
    }

    #[inline]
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
                recording.nodes[carried].operands[0] = recording.node_of(next);
                next
            },
            &key,
        );
        self.charge_and_run(over, carried as u64);
        let mut carried = 0;
        start.map(
            &mut |first| {
                carried += 1;
                self.register(first.kind, self.shared.loops.recording.values[carried])
            },
            &key,
        )
    }

    fn charge_and_run(&mut self, over: Over, carried: u64) {
        let before = self.shared.slots();
        let shared = &mut *self.shared;
        let LoopRunner { level, recording, known, columns } = &mut *shared.loops;
        let (schedule, passes) = analysed(known, &recording.nodes);
        let target = shared.target;
        let mut trips = Trips::default();
        let (elements, lanes) = match over {
            Over::Trips(count) => {
                trips.add(schedule, 1, count, 0);
                (count, 1)
            }
            Over::Listed(lead) => {
                for run in shared.fields[lead.field].regions {
                    trips.add(schedule, run.count, run.len, 0);
                }
                (lead.len, 1)
            }
            Over::Vectors { lead, is_list } => {
                let (field, lanes) =
                    (&shared.fields[lead.field], target.data_path_bytes >> lead.size.ilog2());
                let misalignment = field.misalignment + lead.start * lead.size;
                let one = [RegionRun { count: 1, len: lead.len, misalignment, pitch: 0 }];
                for run in if is_list { field.regions } else { &one } {
                    trips.add_regions(schedule, run, lead.size, lanes);
                }
                (lead.len, lanes)
            }
        };
        check_limits(schedule, &trips, target);
        for node in &recording.nodes {
            match node.action {
                Action::Accumulate | Action::Watch => {
                    let (accumulators, watching) = (&mut self.accumulators, node.action == Action::Watch);
                    if accumulators.used > 0 && accumulators.watching != watching {
                        raise(
                            None,
                            Fault::Unsupported("`watch` and `accumulate` need the same accumulators"),
                        );
                    }
                    accumulators.watching = watching;
                    accumulators.used = accumulators.used.max(lanes << u8::from(watching));
                }
                Action::CountUp | Action::CountDown
                    if node.kind == Kind::Half && elements > LARGEST_HALF_COUNT =>
                {
                    raise(None, Fault::Unsupported("halves count exactly only to 2048"));
                }
                _ => {}
            }
            if let (Over::Vectors { lead, is_list }, true) = (over, node.streams()) {
                let span = recording.spans[usize::from(node.span)];
                let address =
                    |span: &RawSpan| shared.fields[span.field].misalignment + span.start * span.size;
                let in_step = !is_list
                    && address(&span).wrapping_sub(address(&lead)) & (target.data_path_bytes - 1) == 0;
                if elements > 1 && (span.stride != 1 || (span != lead && !in_step)) {
                    raise(
                        Some(span.field),
                        Fault::Misaligned { offset: span.start * span.size, needed: target.data_path_bytes },
                    );
                }
                if node.stores() && span.size < WORD {
                    // A lone half at either end is merged into its word.
                    trips.slots += 2 * (address(&span) / 2 % 2 + (address(&span) / 2 + elements) % 2) as u64;
                }
            }
        }

        let all = trips.whole + trips.partial;
        let mix = &mut shared.mix;
        mix.memory += all * schedule.mix.memory;
        mix.integer += all * schedule.mix.integer;
        mix.float += all * schedule.mix.float - trips.whole / 2 * schedule.watches;
        mix.branch += trips.entries;
        let mut slots = trips.slots + trips.entries;
        if lanes > 1 {
            // Each entry counts its vectors, and tests for a head and for each size of tail. Each
            // carried register is spread over the lanes first, and folded across them last.
            let sizes = u64::from(lanes.ilog2());
            mix.integer += trips.entries * (1 + sizes);
            mix.branch += trips.entries * (1 + sizes);
            mix.float += carried * 2 * sizes;
            slots += trips.entries * 2 * (1 + sizes) + carried * 2 * sizes;
        }
        if let Some(listing) = &mut shared.listing {
            listing.add_loop(&recording.nodes, schedule, lanes, &trips);
        }
        if elements > 0 {
            let (accumulators, invalid) = (&mut self.accumulators, &mut self.invalid);
            let fields = &mut *shared.fields;
            Run {
                recording,
                fields,
                accumulators,
                invalid,
                level: *level,
                elements,
                lanes,
                lane_sums: Vec::new(),
            }
            .all(passes, columns);
        }
        shared.settle(before + slots);
    }
}

/// The bodies seen so far. A vertex enters the same few again and again.
#[derive(Default)]
struct Known {
    places: FxHashMap<Box<[Node]>, usize>,
    analyses: Vec<(Schedule, Passes)>,
}

fn analysed<'k>(known: &'k mut Known, nodes: &[Node]) -> &'k (Schedule, Passes) {
    let place = known.places.get(nodes).copied().unwrap_or_else(|| {
        known.analyses.push(analyse(nodes));
        known.places.insert(nodes.into(), known.analyses.len() - 1);
        known.analyses.len() - 1
    });
    &known.analyses[place]
}

fn analyse(nodes: &[Node]) -> (Schedule, Passes) {
    let passes = Passes::of(nodes);
    let folds = |pass: &&Pass| matches!(pass, Pass::Reduce { op, .. } if Op::is_lanewise(*op));
    let carried = nodes.iter().filter(|node| node.action == Action::Carried).count();
    if nodes[0].kind != Kind::Word && passes.order.iter().flatten().filter(folds).count() != carried {
        let rule = "a vector loop can only carry a register that one min, max, abs_max, add, and or or updates \
                    and nothing else reads; use a scalar loop";
        raise(None, Fault::Unsupported(rule));
    }
    (Schedule::of(nodes), passes)
}

fn check_limits(schedule: &Schedule, trips: &Trips, target: &crate::Target) {
    let fault = if trips.longest > target.max_repeat_count {
        Fault::RepeatCount { trips: trips.longest, limit: target.max_repeat_count }
    } else if schedule.bundles() > target.max_repeat_body as u64 {
        Fault::RepeatBody { bundles: schedule.bundles() as usize, limit: target.max_repeat_body }
    } else if schedule.main_registers > target.main_registers {
        Fault::Registers { file: "main", needed: schedule.main_registers, limit: target.main_registers }
    } else if schedule.aux_registers > target.aux_registers {
        Fault::Registers { file: "aux", needed: schedule.aux_registers, limit: target.aux_registers }
    } else {
        return;
    };
    raise(None, fault)
}
