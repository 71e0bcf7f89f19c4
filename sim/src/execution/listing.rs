//! Where a vertex's slots went, for people to read.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::InstructionMix;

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
    pub(crate) bound_by: String,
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
