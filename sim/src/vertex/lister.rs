//! Makes the listing of a vertex as it runs.

use std::rc::Rc;

use super::analysis::Analysis;
use super::field::Field;
use super::launch::Launch;
use super::recording::Recording;
use crate::fault::file_and_line;
use crate::host::body::{Action, Form, Node};
use crate::timing::schedule::{Files, Instruction, file_of};
use crate::timing::vectors::Entries;
use crate::{InstructionMix, Listing, LoopListing, Slots};

impl LoopListing {
    fn new(analysis: &Analysis, recording: &Recording, fields: &[Field], lanes: usize) -> Self {
        let timed = &analysis.timed;
        let mut bundles = vec![[String::new(), String::new()]; timed.schedule.interval];
        for (at, (instruction, time)) in timed.instructions.iter().zip(&timed.schedule.times).enumerate() {
            let (stage, text) = (time / bundles.len(), text_of(at, instruction, recording, fields));
            bundles[time % timed.schedule.interval][file_of(instruction.pipe)] =
                if stage == 0 { text } else { format!("{text} (-{stage})") };
        }
        Self {
            line: file_and_line(recording.lines[0]),
            bundles,
            unrolled: timed.trips,
            bundle_slots: timed.steady_slots,
            lanes,
            bound_by: timed.bound_by.to_owned(),
            registers: timed.registers,
            entries: 0,
            trips: 0,
            slots: Slots::default(),
        }
    }
}

/// An instruction's mnemonic, its result `r` and what it reads: other results, values `k` from outside, and its field.
fn text_of(at: usize, instruction: &Instruction, recording: &Recording, fields: &[Field]) -> String {
    let (nodes, result) = (&recording.body.nodes, (instruction.result != [0; 2]).then_some(at));
    let reads = instruction.needs.iter().filter(|need| need.reads).map(|need| need.from);
    let mut operands = Vec::from_iter(result.into_iter().chain(reads).map(|value| format!("r{}", value + 1)));
    let node = nodes[instruction.origin.unwrap_or(0)];
    // A node may take several instructions, not all of which read its values from outside.
    let is_step = matches!(node.action, Action::Find { .. }) && instruction.row.mnemonic.ends_with("add");
    let name = |outer: Node| match outer.form {
        _ if is_step => "step".to_owned(),
        Form::Immediate => "imm".to_owned(),
        _ => format!("k{}", outer.source + 1),
    };
    let room = if node.stores() && result.is_some() {
        0
    } else {
        instruction.row.operands.len().saturating_sub(operands.len())
    };
    operands.extend(
        node.inputs()
            .map(|input| nodes[input])
            .filter(|input| input.action == Action::Outer)
            .take(room)
            .map(name),
    );
    let reaches_memory =
        instruction.row.mnemonic.starts_with("ld") || instruction.row.mnemonic.starts_with("st");
    let field = node.span().map(|span| fields[recording.spans[span].place.field].name);
    operands.extend(reaches_memory.then(|| field.unwrap_or("stack").to_owned()));
    format!("{} {}", instruction.row.mnemonic, operands.join(", ")).trim_end().to_owned()
}

/// What slots went on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Part {
    Instructions,
    Spills,
    Meetings,
    Added(&'static str),
    Loop(usize),
}

struct Tally {
    part: Part,
    slots: Slots,
    /// Its slots on the worker in hand, and on the slowest since the last meeting.
    own: u64,
    slowest: u64,
}

pub(super) struct Lister {
    listing: Listing,
    analyses: Vec<Rc<Analysis>>,
    tallies: Vec<Tally>,
}

impl Lister {
    pub(super) fn new(launch: Launch, workers: usize) -> Self {
        let (vertex, fields) =
            (launch.vertex.name().to_owned(), launch.declared.iter().map(Field::to_string).collect());
        let listing = Listing { vertex, fields, worker_slots: vec![0; workers], ..Listing::default() };
        Self { listing, analyses: Vec::new(), tallies: Vec::new() }
    }

    pub(super) fn note(&mut self, part: Part, slots: u64) {
        match self.tallies.iter_mut().find(|tally| tally.part == part) {
            Some(tally) => tally.own += slots,
            None if slots > 0 => {
                self.tallies.push(Tally { part, slots: Slots::default(), own: slots, slowest: 0 })
            }
            None => {}
        }
    }

    pub(super) fn note_loop(
        &mut self,
        (analysis, recording): (&Rc<Analysis>, &Recording),
        fields: &[Field],
        lanes: usize,
        entries: &Entries,
    ) {
        let at = self.analyses.iter().position(|known| Rc::ptr_eq(known, analysis)).unwrap_or_else(|| {
            self.listing.loops.push(LoopListing::new(analysis, recording, fields, lanes));
            self.analyses.push(analysis.clone());
            self.analyses.len() - 1
        });
        let body = &mut self.listing.loops[at];
        (body.entries, body.trips) = (body.entries + entries.count, body.trips + entries.trips);
        self.note(Part::Loop(at), entries.charge.slots);
    }

    pub(super) fn end_worker(&mut self, id: usize) {
        let (own, slowest) = self
            .tallies
            .iter()
            .fold((0, 0), |(own, slowest), tally| (own + tally.own, slowest + tally.slowest));
        self.listing.worker_slots[id] += own;
        for tally in &mut self.tallies {
            let slots = std::mem::take(&mut tally.own);
            (tally.slots.all, tally.slowest) =
                (tally.slots.all + slots, if own > slowest { slots } else { tally.slowest });
        }
    }

    pub(super) fn meet(&mut self) {
        self.tallies.iter_mut().for_each(|tally| tally.slots.critical += std::mem::take(&mut tally.slowest));
    }

    pub(super) fn finish(self, mix: InstructionMix, registers: Files, code_bytes: u64) -> Listing {
        let mut listing = Listing { mix, registers, code_bytes, ..self.listing };
        for Tally { part, slots, .. } in self.tallies {
            match part {
                Part::Instructions => listing.others.push(("other instructions".to_owned(), slots)),
                Part::Spills => listing.others.push(("spills and copies of registers".to_owned(), slots)),
                Part::Meetings => listing.others.push(("meetings of the workers".to_owned(), slots)),
                Part::Added(name) => listing.added.push((name.to_owned(), slots)),
                Part::Loop(at) => listing.loops[at].slots = slots,
            }
        }
        listing
    }
}
