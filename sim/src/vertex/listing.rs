//! Where a vertex's slots went, for people to read.

use std::fmt;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::analysis::Analysis;
use super::field::Field;
use super::launch::Launch;
use super::recording::Recording;
use crate::InstructionMix;
use crate::fault::file_and_line;
use crate::host::body::{Action, Form, Node};
use crate::timing::schedule::{Files, Instruction, file_of};
use crate::timing::vectors::Entries;

/// What one run of a vertex did: its fields, each repeat with main beside aux, and its other slots.
/// Print it to read it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Listing {
    /// The vertex's name.
    pub vertex: String,
    /// The slots that each worker issued, not counting waits.
    pub worker_slots: Vec<u64>,
    /// What each field is declared as.
    pub fields: Vec<String>,
    /// The distinct repeat bodies, in the order that they were first entered.
    pub loops: Vec<LoopListing>,
    /// The slots outside repeats, by what they went on.
    pub others: Vec<(String, Slots)>,
    /// The slots that the author added, by name.
    pub added: Vec<(String, Slots)>,
    /// The instructions of all workers.
    pub mix: InstructionMix,
    /// The most main and aux registers that a worker had in use.
    pub registers: [usize; 2],
    /// The size of its instructions.
    pub code_bytes: u64,
}

/// The slots that one part of a vertex took.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Slots {
    /// Over all workers.
    pub all: u64,
    /// On the worker that the others waited for. These add up to the vertex's time.
    pub critical: u64,
}

/// One repeat body, with its figures summed over all entries by all workers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct LoopListing {
    /// Where it is written, as `FILE:LINE`.
    pub line: String,
    /// The main and the aux instruction of each bundle, once the loop is running.
    pub bundles: Vec<[String; 2]>,
    /// How many trips those bundles do.
    pub unrolled: u64,
    /// The slots that they take, which is more than their number if an instruction takes several.
    pub bundle_slots: u64,
    /// The elements in a trip.
    pub lanes: usize,
    bound_by: String,
    /// The main and the aux registers that it takes.
    pub registers: [usize; 2],
    /// How often it was entered.
    pub entries: u64,
    /// Its trips, with those on part of a vector.
    pub trips: u64,
    /// Its slots, with those of setting it up, filling it and draining it.
    pub slots: Slots,
}

impl Listing {
    /// The distinct repeat bodies, in the order that they were first entered.
    pub fn loops(&self) -> &[LoopListing] {
        &self.loops
    }

    /// The slots of all its parts.
    pub fn slots(&self) -> Slots {
        let parts = self
            .loops
            .iter()
            .map(|body| body.slots)
            .chain(self.others.iter().chain(&self.added).map(|part| part.1));
        parts.fold(Slots::default(), |sum, part| Slots {
            all: sum.all + part.all,
            critical: sum.critical + part.critical,
        })
    }
}

impl LoopListing {
    /// Slots for a trip, once the loop is running.
    pub fn slots_per_trip(&self) -> f64 {
        self.bundle_slots as f64 / self.unrolled as f64
    }

    /// Slots for an element, once the loop is running.
    pub fn slots_per_element(&self) -> f64 {
        self.slots_per_trip() / self.lanes as f64
    }

    /// What sets the pace: `main pipe`, `aux pipe`, `two pipes`, `loop-carried chain`, `registers` or `lack of bundles`.
    pub fn bound_by(&self) -> &str {
        &self.bound_by
    }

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

impl fmt::Display for LoopListing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (trip, element) = (self.slots_per_trip(), self.slots_per_element());
        writeln!(
            f,
            "at {}: {trip} slots a trip, {element} an element, bound by the {}",
            self.line, self.bound_by
        )?;
        let heading = ["main".to_owned(), "aux".to_owned()];
        let width = self.bundles.iter().chain([&heading]).map(|[main, _]| main.len()).max().unwrap_or(0);
        for [main, aux] in [&heading].into_iter().chain(&self.bundles) {
            writeln!(f, "{}", format!("    {main:width$} | {aux}").trim_end())?;
        }
        let ([main, aux], Self { unrolled, bundle_slots, entries, trips, slots, .. }) =
            (self.registers, self);
        let done = if *unrolled == 1 { "a trip".to_owned() } else { format!("{unrolled} trips") };
        writeln!(f, "  {bundle_slots} slots for {done}; registers: {main} main, {aux} aux")?;
        writeln!(f, "  entered {entries} times, for {trips} trips and {} slots", slots.all)
    }
}

impl fmt::Display for Listing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "vertex {}; slots of each worker: {:?}", self.vertex, self.worker_slots)?;
        self.fields.iter().try_for_each(|field| writeln!(f, "  {field}"))?;
        (1..).zip(&self.loops).try_for_each(|(number, body)| write!(f, "\nrepeat {number} {body}"))?;
        writeln!(f, "\n  all workers  critical  slots in")?;
        let loops = (1..).zip(&self.loops).map(|(number, body)| (format!("repeat {number}"), body.slots));
        let added = self.added.iter().map(|(name, slots)| (format!("added: {name}"), *slots));
        for (name, Slots { all, critical }) in
            loops.chain(self.others.clone()).chain(added).chain([("total".to_owned(), self.slots())])
        {
            writeln!(f, "  {all:>11}  {critical:>8}  {name}")?;
        }
        let (InstructionMix { memory, integer, branch, float, .. }, [main, aux]) = (self.mix, self.registers);
        writeln!(f, "instructions: {memory} memory, {integer} integer, {branch} branch, {float} float")?;
        writeln!(f, "most registers in use: {main} main, {aux} aux; code: {} bytes", self.code_bytes)
    }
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

/// Makes the listing of a vertex as it runs.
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
