//! One entry to a loop: its checks, its cost, and the call that runs it.

use super::LoopRunner;
use super::known::Analysis;
use super::run::Run;
use super::schedule::Schedule;
use crate::fault::{Fault, raise};
use crate::worker::Worker;
use crate::worker::memory::{FieldMemory, WORD};
use crate::worker::span::{RawSpan, RegionRun};
use crate::{InstructionMix, Target};

/// Whole numbers up to here are exact halves.
const LARGEST_HALF_COUNT: usize = 2048;

/// How often a loop goes round.
#[derive(Default)]
pub(crate) struct Trips {
    pub(crate) entries: u64,
    pub(crate) whole: u64,
    /// Trips on part of a vector, for heads and tails.
    pub(crate) partial: u64,
    pub(crate) slots: u64,
    pub(crate) longest: usize,
}

impl Trips {
    #[inline(always)]
    pub(super) fn add(&mut self, schedule: &Schedule, entries: usize, whole: usize, partial: u32) {
        let (entries, partial) = (entries as u64, u64::from(partial));
        self.entries += entries;
        self.whole += entries * whole as u64;
        self.partial += entries * partial;
        self.slots +=
            entries * (schedule.fill_slots + schedule.slots(whole as u64) + partial * schedule.trip_slots);
        self.longest = self.longest.max(whole);
    }

    /// Heads and tails are done a power of two of the lanes at a time.
    #[inline(always)]
    fn add_regions(&mut self, schedule: &Schedule, run: &RegionRun, size: usize, lanes: usize) {
        for phase in 0..run.count.min(lanes) {
            let misaligned = (run.misalignment + phase * run.pitch) >> size.ilog2();
            let head = run.len.min(misaligned.wrapping_neg() & (lanes - 1));
            let (whole, tail) = ((run.len - head) >> lanes.ilog2(), (run.len - head) & (lanes - 1));
            let entries = (run.count - phase + lanes - 1) >> lanes.ilog2();
            self.add(schedule, entries, whole, head.count_ones() + tail.count_ones());
        }
    }

    /// One entry to a vector loop over `lead`, were it to start `misalignment` bytes past a vector boundary.
    #[inline(always)]
    pub(crate) fn of_vectors(schedule: &Schedule, lead: &RawSpan, misalignment: usize, lanes: usize) -> Self {
        let mut trips = Self::default();
        trips.add_regions(
            schedule,
            &RegionRun { count: 1, len: lead.len, misalignment, pitch: 0 },
            lead.size,
            lanes,
        );
        trips
    }

    /// The instructions of all these trips and entries, and the slots that they take.
    ///
    /// Each entry to a vector loop counts its vectors, and tests for a head and for each size of tail.
    /// Each carried register is spread over the lanes first, and folded across them last.
    #[inline(always)]
    pub(crate) fn cost(&self, analysis: &Analysis, lanes: usize) -> (InstructionMix, u64) {
        let (schedule, all, sizes) =
            (&analysis.schedule, self.whole + self.partial, u64::from(lanes.ilog2()));
        let (tests, folds) =
            (if lanes > 1 { self.entries * (1 + sizes) } else { 0 }, analysis.carried * 2 * sizes);
        let mix = InstructionMix {
            memory: all * schedule.mix.memory,
            integer: all * schedule.mix.integer + tests,
            branch: self.entries + tests,
            float: all * schedule.mix.float - self.whole / 2 * schedule.watches + folds,
            added: 0,
        };
        (mix, self.slots + self.entries + 2 * tests + folds)
    }
}

/// The shape of one entry to a loop.
#[derive(Clone, Copy)]
pub(crate) enum Over {
    Trips(usize),
    Vectors {
        lead: RawSpan,
        is_list: bool,
    },
    /// A trip for each element of a list of regions.
    Listed(RawSpan),
}

impl Over {
    /// How many elements the loop covers, and how many of them a trip takes.
    #[inline(always)]
    pub(crate) fn elements_and_lanes(self, target: &Target) -> (usize, usize) {
        match self {
            Self::Trips(count) => (count, 1),
            Self::Listed(lead) => (lead.len, 1),
            Self::Vectors { lead, .. } => (lead.len, target.data_path_bytes >> lead.size.ilog2()),
        }
    }
}

impl Worker<'_, '_> {
    pub(super) fn charge_and_run(&mut self, over: Over) {
        let shared = &mut *self.shared;
        let LoopRunner { level, recording, known, columns } = &mut *shared.loops;
        let (analysis, target) = (known.analysis(recording.nodes()), shared.target);
        let schedule = &analysis.schedule;
        let mut trips = Trips::default();
        let (elements, lanes) = over.elements_and_lanes(target);
        match over {
            Over::Trips(count) => trips.add(schedule, 1, count, 0),
            Over::Listed(lead) => {
                shared.fields[lead.field]
                    .regions
                    .iter()
                    .for_each(|run| trips.add(schedule, run.count, run.len, 0));
            }
            Over::Vectors { lead, is_list } => {
                let field = &shared.fields[lead.field];
                if is_list {
                    field.regions.iter().for_each(|run| trips.add_regions(schedule, run, lead.size, lanes));
                } else {
                    trips = Trips::of_vectors(
                        schedule,
                        &lead,
                        field.misalignment + lead.start * lead.size,
                        lanes,
                    );
                }
                if recording.spans.len() > 1 || lead.stride != 1 || analysis.stores {
                    trips.slots +=
                        check_in_step(analysis, &recording.spans, (lead, is_list), shared.fields, target);
                }
            }
        }
        check_limits(schedule, &trips, target);
        // A trip that loads what an earlier one stored waits for it.
        let behind =
            |&(store, other): &(usize, usize)| trips_behind(&recording.spans[store], &recording.spans[other]);
        if let Some(distance) = analysis.passes.hazards.iter().filter_map(behind).min() {
            trips.slots = trips.slots.max(schedule.depth * (elements / distance) as u64);
        }
        if analysis.counts_halves && elements > LARGEST_HALF_COUNT {
            raise(None, Fault::Unsupported("halves count exactly only to 2048"));
        }
        if analysis.accumulates || schedule.watches > 0 {
            let (accumulators, watching) = (&mut self.accumulators, schedule.watches > 0);
            if (watching && analysis.accumulates)
                || (accumulators.used > 0 && accumulators.watching != watching)
            {
                raise(None, Fault::Unsupported("`watch` and `accumulate` need the same accumulators"));
            }
            accumulators.watching = watching;
            accumulators.used = accumulators.used.max(lanes << u8::from(watching));
        }

        let (mix, slots) = trips.cost(analysis, lanes);
        shared.mix += mix;
        shared.overlapped += (mix.memory + mix.integer + mix.branch + mix.float).wrapping_sub(slots) as i64;
        if let Some(listing) = &mut shared.listing {
            listing.add_loop(&analysis.nodes, schedule, lanes, &trips);
        }
        let (accumulators, invalid) = (&mut self.accumulators, &mut self.invalid);
        let (values, spans) = (&mut recording.values[..analysis.nodes.len()], &*recording.spans);
        let (fields, level) = (&mut *shared.fields, *level);
        Run { values, spans, fields, accumulators, invalid, level, elements, lanes }.all(analysis, columns);
    }
}

/// How many trips after `stored` reaches an element `other` does, if it ever does.
fn trips_behind(stored: &RawSpan, other: &RawSpan) -> Option<usize> {
    let gap = stored
        .start
        .checked_sub(other.start)
        .filter(|_| (stored.size, stored.stride) == (other.size, other.stride))?;
    Some(gap / stored.stride)
        .filter(|&trips| gap.is_multiple_of(stored.stride) && (1..other.len).contains(&trips))
}

/// Faults unless every span of a vector loop is contiguous and aligned as the first is. Returns the
/// slots for merging a lone half into its word at either end of each that is stored to.
fn check_in_step(
    analysis: &Analysis,
    spans: &[RawSpan],
    (lead, is_list): (RawSpan, bool),
    fields: &[FieldMemory],
    target: &Target,
) -> u64 {
    let address = |span: &RawSpan| fields[span.field].misalignment + span.start * span.size;
    for span in spans.iter().filter(|_| lead.len > 1) {
        let in_step =
            !is_list && address(span).wrapping_sub(address(&lead)) & (target.data_path_bytes - 1) == 0;
        if span.stride != 1 || (*span != lead && !in_step) {
            raise(
                Some(span.field),
                Fault::Misaligned { offset: span.start * span.size, needed: target.data_path_bytes },
            );
        }
    }
    if lead.size == WORD {
        return 0;
    }
    let starts = analysis
        .nodes
        .iter()
        .filter(|node| node.stores())
        .map(|node| address(&spans[usize::from(node.span)]) / 2);
    starts.map(|start| 2 * (start % 2 + (start + lead.len) % 2) as u64).sum()
}

#[inline(always)]
pub(super) fn check_limits(schedule: &Schedule, trips: &Trips, target: &Target) {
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
