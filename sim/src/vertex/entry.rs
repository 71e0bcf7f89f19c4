//! One entry to a recorded loop: its checks, its cost, and the call that runs it.

use std::rc::Rc;

use smallvec::SmallVec;

use super::analysis::Analysis;
use super::field::RegionRun;
use super::machine::{Machine, file_of};
use super::register::{Flat, Raw};
use super::span::RawSpan;
use crate::fault::{Fault, raise};
use crate::host::body::{Action, Form, Node};
use crate::host::place::Place;
use crate::host::{Entry, Held, Plan};
use crate::timing::Charge;
use crate::timing::loops::INSTRUCTION_BYTES;
use crate::timing::vectors::{Entries, Runs, Vectors};

/// Whole numbers up to here are exact halves.
const LARGEST_HALF_COUNT: usize = 2048;

/// A member is compared with this many others for the cost of a loop.
const FEW_GROUPS: usize = 16;

/// What a loop runs over.
#[derive(Clone, Copy)]
pub(super) enum Over {
    Trips(Result<usize, Raw>),
    /// Each element of a span, or of a list of regions.
    Elements {
        lead: RawSpan,
        is_list: bool,
    },
}

/// Regions as runs that are aligned alike.
pub(super) fn runs_of(
    regions: &[RegionRun],
    size: usize,
    lanes: usize,
) -> impl Iterator<Item = Runs> + Clone {
    let phases = move |run: RegionRun| {
        let runs = move |phase| Runs {
            count: usize::div_ceil(run.count - phase, lanes),
            len: run.len,
            offset: (run.misalignment + phase * run.pitch) / size,
        };
        (0..run.count.min(lanes)).map(runs)
    };
    regions.iter().copied().flat_map(phases)
}

impl Machine<'_> {
    /// Checks, charges and runs the loop that has been recorded. Gives the last values of what it carries.
    pub(super) fn enter(&mut self, over: Over) -> Flat {
        let (analysis, place) = (self.analyse(), self.place_of(over));
        let lanes = analysis.vectors.map_or(1, |vectors| vectors.lanes.1);
        let is_common =
            place.is_common() && self.recording.spans.iter().all(|span| span.place.shift.common().is_some());
        if analysis.counts_halves && place.len > LARGEST_HALF_COUNT {
            raise(None, Fault::Unsupported("halves count exactly only to 2048"));
        }
        self.use_accumulators(&analysis, lanes);
        match self.batch.members.active.first() {
            Some(&first) if is_common => {
                self.charge_loop(&analysis, lanes, self.entries(&analysis, (over, &place), lanes, first))
            }
            Some(_) => self.charge_each(&analysis, (over, &place), lanes),
            None => self.charge_loop(&analysis, lanes, Entries::default()),
        }
        self.hold_registers(&analysis);
        self.perform(&analysis, &place, lanes)
    }

    /// Charges members whose spans differ. Those that agree in length and alignments pay the same.
    fn charge_each(&mut self, analysis: &Rc<Analysis>, (over, place): (Over, &Place), lanes: usize) {
        let (registers, wide) = (&self.batch.room.registers, 2 * self.launch.target.data_path_bytes);
        let all_spans = SmallVec::<[_; 4]>::from_iter(
            self.recording.spans.iter().map(|span| span.place.strips(registers)),
        );
        let (trips, spans) = (place.strips(registers), if lanes > 1 { &all_spans[..] } else { &[] });
        let are_alike = |a: usize, b: usize| {
            trips.of(a).len == trips.of(b).len
                && spans.iter().all(|span| (span.of(a).at ^ span.of(b).at) & (wide - 1) == 0)
        };
        let mut groups = SmallVec::<[(usize, Entries, u64); FEW_GROUPS]>::new();
        for &member in &self.batch.members.active {
            let recent = groups.len().saturating_sub(FEW_GROUPS)..groups.len();
            let group =
                recent.into_iter().find(|&group| are_alike(groups[group].0, member)).unwrap_or_else(|| {
                    groups.push((member, self.entries(analysis, (over, place), lanes, member), 0));
                    groups.len() - 1
                });
            groups[group].2 += 1;
            self.ledger.add_slots(member, groups[group].1.charge.slots);
        }
        drop(all_spans);
        for (_, entries, count) in groups {
            self.ledger.mix += entries.charge.mix * count;
            self.note_loop(analysis, lanes, entries);
        }
    }

    /// The elements that a loop runs over, as the host sees them.
    pub(super) fn place_of(&mut self, over: Over) -> Place {
        match over {
            Over::Elements { lead, .. } => {
                self.check_span(&lead);
                lead.place
            }
            Over::Trips(trips) => {
                let trips = self.index(trips);
                self.depends_on_data |= trips.is_err();
                Place {
                    field: 0,
                    size: 0,
                    start: 0,
                    stride: 0,
                    len: trips.unwrap_or(0),
                    shift: Held::same(0),
                    count: trips.err(),
                }
            }
        }
    }

    fn use_accumulators(&mut self, analysis: &Analysis, lanes: usize) {
        let done = self.prepared();
        done.purposes = [0, 1].map(|purpose| done.purposes[purpose] | analysis.purposes[purpose]);
        if analysis.uses_axpy && done.sums > 0 {
            raise(None, Fault::Unsupported("`axpy` would overwrite the sums in the accumulators"));
        } else if done.purposes == [true; 2] {
            raise(None, Fault::Unsupported("`watch` and `accumulate` need the same accumulators"));
        }
        done.sums = done.sums.max(lanes * analysis.accumulates);
        if analysis.accumulates > 0 {
            self.prepare(|done| &mut done.has_zeroed_sums, Charge::plain([0, 0, 0, 2]));
        }
        self.prepared().has_zeroed_sums &= !analysis.uses_axpy;
    }

    /// What one member's entries to the loop come to.
    fn entries(
        &self,
        analysis: &Analysis,
        (over, place): (Over, &Place),
        lanes: usize,
        member: usize,
    ) -> Entries {
        let len = place.strips(&self.batch.room.registers).of(member).len;
        let regions = match over {
            Over::Elements { lead, is_list: true } => Some(&self.launch.shapes[lead.place.field].regions),
            _ => None,
        };
        let (Some(vectors), Over::Elements { lead, .. }) = (analysis.vectors, over) else {
            let mut entries = Entries::default();
            let mut add = |count, len| {
                entries.add(analysis.timed.entry(Default::default(), len as u64, 0), count, len, 0)
            };
            match regions {
                Some(regions) => regions.iter().for_each(|run| add(run.count, run.len)),
                None => add(1, len),
            }
            return entries;
        };
        let offset = self.check_in_step((&lead, len), regions.is_some(), lanes, member);
        let vectors = Vectors { are_whole: lead.promise > 0, ..vectors };
        let most_trips = self.launch.target.max_repeat_count;
        match regions {
            Some(regions) => vectors.enter(&analysis.timed, runs_of(regions, place.size, lanes), most_trips),
            None => {
                vectors.enter(&analysis.timed, std::iter::once(Runs { count: 1, len, offset }), most_trips)
            }
        }
    }

    /// Faults unless every span of a vector loop is contiguous, aligned as the lead is, and as it promised. Gives how
    /// many elements past a vector boundary they start.
    fn check_in_step(
        &self,
        (lead, len): (&RawSpan, usize),
        is_list: bool,
        lanes: usize,
        member: usize,
    ) -> usize {
        let start = |span: &RawSpan| span.place.strips(&self.batch.room.registers).of(member).at;
        // Sizes and lanes are powers of two, and dividing would be much of the host's time.
        let element =
            |span: &RawSpan| (usize::from(span.misalignment) + start(span)) >> span.place.size.ilog2();
        let past = |elements: usize| elements & (lanes - 1);
        let name = |span: &RawSpan| self.launch.declared[span.place.field].name;
        let describe = |span: &RawSpan| {
            let (first, past) = (start(span) / span.place.size, past(element(span)));
            format!("`{}` from element {first} starts {past} past a vector boundary", name(span))
        };
        let offset = past(element(lead));
        let is_aligned = |node: &&Node| !matches!(node.form, Form::Window(1.., _));
        for node in self.recording.body.nodes.iter().filter(is_aligned) {
            let Some(span) = node.span().map(|span| &self.recording.spans[span]) else { continue };
            let (field, vectors) = (
                Some(span.place.field),
                if node.form == Form::Wide { 2 } else { usize::from(span.promise).min(1) },
            );
            let is_broken =
                vectors > 0 && (element(span) & (vectors * lanes - 1) != 0 || past(len) != 0 || is_list);
            if vectors == 2 && !self.launch.declared[span.place.field].interleaved {
                raise(field, Fault::Unsupported("a wide load needs a field that is declared `interleaved`"));
            } else if (len > 0 && is_broken) || (len > 1 && span.place.stride != 1) {
                raise(
                    field,
                    Fault::Misaligned {
                        offset: start(span),
                        needed: vectors.max(1) * lanes * span.place.size,
                    },
                );
            } else if len > 1 && !span.is(lead) && is_list {
                raise(field, Fault::Unsupported("a vector loop over regions can reach no other span"));
            } else if len > 1 && past(element(span)) != offset {
                raise(field, Fault::OutOfStep { first: describe(lead), second: describe(span) });
            }
        }
        offset
    }

    /// Charges all the members that are running for entries to the recorded loop.
    pub(super) fn charge_loop(&mut self, analysis: &Rc<Analysis>, lanes: usize, entries: Entries) {
        self.ledger.owed.add(entries.charge, 1);
        self.note_loop(analysis, lanes, entries);
    }

    /// Checks entries against the target, and adds them to any listing or measure of code.
    fn note_loop(&mut self, analysis: &Rc<Analysis>, lanes: usize, entries: Entries) {
        let (limit, line) = (self.launch.target.max_repeat_count, self.recording.lines[0]);
        let trips = entries.longest >> analysis.timed.trips.ilog2();
        if trips > limit && !self.recording.body.is_long {
            raise(None, Fault::RepeatCount { trips, limit });
        }
        if let Some(lister) = self.lister.as_mut().filter(|_| !self.batch.members.active.is_empty()) {
            lister.note_loop((analysis, self.recording), self.launch.declared, lanes, &entries);
        }
        if let Some(code) = &mut self.code {
            // A head and a tail of each size have a copy of the body, a test and a branch.
            let ends = u64::from(2 * lanes.ilog2()) * 2 * INSTRUCTION_BYTES * (analysis.timed.lone_slots + 1);
            let are_whole = self.recording.spans.first().is_some_and(|lead| lead.promise > 0);
            code.add_bytes(line, analysis.timed.code_bytes + if are_whole { 0 } else { ends });
        }
    }

    /// The loop takes its registers, so other values that are needed after it may have to wait on the stack.
    fn hold_registers(&mut self, analysis: &Analysis) {
        for at in 0..self.recording.outers.len() {
            self.read(self.recording.outers[at]);
        }
        let (mut registers, start) = (analysis.timed.registers, self.now);
        self.now = self.now.wrapping_add(1).max(1);
        for at in 0..self.recording.body.nodes.len() {
            let node = self.recording.body.nodes[at];
            if (node.action, node.form) == (Action::Outer, Form::Plain) {
                self.read(self.recording.outers[usize::from(node.source)]);
                registers[file_of(node.kind)] = registers[file_of(node.kind)].saturating_sub(1);
            }
        }
        self.allocator.occupy(registers, start);
    }

    /// Has the host run the recorded loop.
    pub(super) fn perform(&mut self, analysis: &Analysis, over: &Place, lanes: usize) -> Flat {
        self.recording.spans.iter().for_each(|span| self.check_span(span));
        let strips = over.strips(&self.batch.room.registers);
        let counted = &self.batch.members.active
            [..self.batch.members.active.len().min(if over.is_common() { 1 } else { usize::MAX })];
        let most = counted.iter().map(|&member| strips.of(member).len).max().unwrap_or(0);
        let has_members = !counted.is_empty();
        self.spend((most as u64).saturating_mul(analysis.work) / Plan::TRIPS_WEIGHED);

        let (body, mut last) = (
            &self.recording.body,
            Flat::from_slice(&self.recording.outers[..self.recording.body.carried().count()]),
        );
        if has_members {
            let (places, outers) = (&self.recording.places[..], &self.recording.held[..]);
            self.is_in_repeat = true;
            let mut each = last.iter_mut();
            self.batch.run_loop(&Entry::new(body, over, lanes, places, outers), &analysis.plan, |held| {
                each.next().into_iter().for_each(|last| *last = Raw::new(held, last.kind(), 0, 0))
            });
            self.is_in_repeat = false;
        }
        last.iter_mut().for_each(|last| *last = self.further_result(last.kind(), last.held()));
        last
    }
}
