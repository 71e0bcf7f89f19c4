//! A vertex's loops as they were recorded, for people to read.

use std::fmt;

use crate::repeat::charge::Trips;
use crate::repeat::recording::{Action, Node};
use crate::repeat::schedule::{Schedule, instructions, last_uses, main_slots};
use crate::worker::op::{Kind, Op};
use crate::{Field, InstructionMix};

/// What one run of a vertex did: its fields, each repeat with main beside aux, and its added slots.
/// Print it to read it.
#[derive(Clone, Debug, Default)]
pub struct Listing {
    pub(crate) vertex: &'static str,
    pub(crate) worker_slots: Vec<u64>,
    pub(crate) fields: Vec<Field>,
    pub(crate) mix: InstructionMix,
    pub(crate) slots: u64,
    loops: Vec<LoopListing>,
    added: Vec<(&'static str, u64)>,
}

/// One repeat body, with its figures summed over all entries by all workers.
#[derive(Clone, Debug)]
pub struct LoopListing {
    nodes: Vec<Node>,
    schedule: Schedule,
    lanes: usize,
    entries: u64,
    trips: u64,
    slots: u64,
}

impl LoopListing {
    /// Slots for a trip, once the loop is running.
    pub fn slots_per_trip(&self) -> f64 {
        self.schedule.pair_slots as f64 / 2.0
    }

    /// Slots for an element, once the loop is running.
    pub fn slots_per_element(&self) -> f64 {
        self.slots_per_trip() / self.lanes as f64
    }

    /// What sets the pace: `main pipe`, `aux pipe`, `two pipes`, `loop-carried chain` or `lack of bundles`.
    pub fn bound_by(&self) -> &'static str {
        let Schedule { mix, pair_slots, watches, .. } = &self.schedule;
        match (2 * main_slots(mix) == *pair_slots, 2 * mix.float - watches == *pair_slots) {
            (true, true) => "two pipes",
            (true, false) => "main pipe",
            (false, true) => "aux pipe",
            (false, false) if self.nodes[0].unbundled => "lack of bundles",
            (false, false) => "loop-carried chain",
        }
    }

    fn instruction(&self, index: usize, fields: &[Field]) -> String {
        let node = &self.nodes[index];
        let name = |operand: u16| match self.nodes[usize::from(operand)].action {
            Action::Immediate => "imm".to_owned(),
            Action::Compute(_) if self.nodes[usize::from(operand)].combined => {
                format!("r{}", self.nodes[usize::from(operand)].operands[1])
            }
            Action::Invariant => format!("k{operand}"),
            Action::Carried => format!("s{operand}"),
            _ => {
                let carried = self
                    .nodes
                    .iter()
                    .position(|node| node.action == Action::Carried && node.operands[0] == operand);
                carried.map_or(format!("r{operand}"), |state| format!("s{state}"))
            }
        };
        let result = name(index as u16);
        let operands = node.inputs().map(|input| name(input as u16)).collect::<Vec<_>>().join(", ");
        let float = if node.kind == Kind::Half { "f16" } else { "f32" };
        let prefix = if self.lanes > 1 { format!("{float}v{}", self.lanes) } else { float.to_owned() };
        let field = fields.get(usize::from(node.field)).map_or("", Field::name);
        let bits = 8 * usize::from(node.size) * self.lanes;
        match node.action {
            Action::Compute(op @ (Op::And | Op::AndNot | Op::Or)) => {
                format!("{} {result}, {operands}", op.mnemonic())
            }
            Action::Compute(op) if op.is_lanewise() => {
                format!("{prefix}{} {result}, {operands}", op.mnemonic())
            }
            Action::Compute(op) => format!("{} {result}, {operands}", op.mnemonic()),
            Action::Load => format!("ld{bits}step {result}, {field}"),
            Action::LoadPaired => format!("  with {result}, {field}"),
            Action::LoadAt => format!("ld{bits} {result}, {field}[{operands}]"),
            Action::Store if node.combined => format!("  with st{bits} {operands}, {field}"),
            Action::Store => format!("st{bits}step {operands}, {field}"),
            Action::StoreAt => {
                format!("st{bits} {}, {field}[{}]", name(node.operands[1]), name(node.operands[0]))
            }
            Action::Index => format!("add {result}, {result}, imm"),
            Action::CountUp | Action::CountDown => format!("{prefix}add s, s, step"),
            Action::Watch => format!("{float}v{}acc {operands} (every other trip)", 2 * self.lanes),
            _ => format!("{prefix}acc {operands}"),
        }
    }

    fn write_body(&self, f: &mut fmt::Formatter<'_>, fields: &[Field]) -> fmt::Result {
        let last_use = last_uses(&self.nodes);
        let (mut main, mut aux) = (vec!["main".to_owned()], vec!["aux".to_owned()]);
        for (index, node) in self.nodes.iter().enumerate() {
            let mix = instructions(&self.nodes, index, &last_use);
            match main_slots(&mix) {
                0 if mix.float > 0 => aux.push(self.instruction(index, fields)),
                0 if node.action != Action::LoadPaired && !node.combined => {}
                0 | 1 => main.push(self.instruction(index, fields)),
                slots => main.push(format!("{} ({slots} slots)", self.instruction(index, fields))),
            }
        }
        let width = main.iter().map(String::len).max().unwrap_or(0);
        for row in 0..main.len().max(aux.len()) {
            let [left, right] = [&main, &aux].map(|pipe| pipe.get(row).map_or("", String::as_str));
            writeln!(f, "{}", format!("    {left:width$} | {right}").trim_end())?;
        }
        Ok(())
    }
}

impl Listing {
    /// The distinct repeat bodies, in the order that they were first entered.
    pub fn loops(&self) -> &[LoopListing] {
        &self.loops
    }

    pub(crate) fn add_slots(&mut self, name: &'static str, slots: u64) {
        match self.added.iter_mut().find(|(known, _)| *known == name) {
            Some((_, total)) => *total += slots,
            None if slots > 0 => self.added.push((name, slots)),
            None => {}
        }
    }

    pub(crate) fn add_loop(&mut self, nodes: &[Node], schedule: &Schedule, lanes: usize, trips: &Trips) {
        let place = self.loops.iter().position(|known| known.nodes == nodes).unwrap_or_else(|| {
            let (nodes, schedule) = (nodes.to_vec(), schedule.clone());
            self.loops.push(LoopListing { nodes, schedule, lanes, entries: 0, trips: 0, slots: 0 });
            self.loops.len() - 1
        });
        let known = &mut self.loops[place];
        known.entries += trips.entries;
        known.trips += trips.whole + trips.partial;
        known.slots += trips.slots;
    }
}

impl fmt::Display for Listing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "vertex {}; slots of each worker: {:?}", self.vertex, self.worker_slots)?;
        self.fields.iter().try_for_each(|field| writeln!(f, "  {field}"))?;
        for (number, body) in (1..).zip(&self.loops) {
            let Schedule { main_registers, aux_registers, chain, .. } = body.schedule;
            let (trip, element, bound) = (body.slots_per_trip(), body.slots_per_element(), body.bound_by());
            writeln!(
                f,
                "\nrepeat {number}: {trip} slots a trip, {element} an element, bound by the {bound}"
            )?;
            body.write_body(f, &self.fields)?;
            writeln!(
                f,
                "  registers: {main_registers} main, {aux_registers} aux; loop-carried chain: {chain}"
            )?;
            writeln!(
                f,
                "  entered {} times, for {} trips and {} slots",
                body.entries, body.trips, body.slots
            )?;
        }
        let in_loops: u64 = self.loops.iter().map(|body| body.slots).sum();
        let (added, outside) = (self.mix.added, self.slots - in_loops - self.mix.added);
        writeln!(
            f,
            "\nslots over all workers: {in_loops} in repeats, {outside} in other instructions, {added} added"
        )?;
        self.added.iter().try_for_each(|(name, slots)| writeln!(f, "  {slots:>6}  {name}"))?;
        let InstructionMix { memory, integer, branch, float, .. } = self.mix;
        writeln!(f, "instructions: {memory} memory, {integer} integer, {branch} branch, {float} float")
    }
}
