//! Picks the chip's instructions for a recorded loop.

mod accesses;

pub(super) use accesses::access_row;
use smallvec::{SmallVec, smallvec};

use crate::host::body::{Action, Body, Form, Kind, Node};
use crate::host::kernel::Kernel;
use crate::isa::sums::{self, Terms};
use crate::isa::{Lanewise, Pipe, Row, float, integer, operand};
use crate::timing::loops::{self, Rate};
use crate::timing::schedule::{Files, Instruction, Need};

/// The chip's vectors, whose instructions stand for those of any target.
const VECTOR_BYTES: usize = 8;

type Needs = SmallVec<[Need; 3]>;

pub(super) fn bytes_of(kind: Kind) -> usize {
    if kind == Kind::Half { 2 } else { 4 }
}

/// The pipe that an instruction takes when its result is of `kind`.
pub(super) fn pipe_of(row: &Row, kind: Kind) -> Pipe {
    match (row.pipe, kind) {
        (Pipe::Either, Kind::Word) => Pipe::Main,
        (Pipe::Either, _) => Pipe::Aux,
        (pipe, _) => pipe,
    }
}

fn of_type(kind: Kind, halves: &'static [Row], singles: &'static [Row]) -> &'static Row {
    &(if kind == Kind::Half { halves } else { singles })[1]
}

fn read(from: usize, distance: usize) -> Need {
    Need { from, distance, reads: true }
}

struct Selector<'b> {
    body: &'b Body,
    lanes: usize,
    reloads: Files,
    out: loops::Body,
    /// The instructions that give each node's value.
    values: Vec<Needs>,
    /// The first and the last instruction of each load and store.
    accesses: Vec<[usize; 2]>,
    /// Instructions that read a carried node, whose next value may not have been selected yet.
    carried_reads: Vec<(usize, usize)>,
    /// The node in hand.
    at: usize,
}

/// The instructions of a body, with the registers and the set-up that they need. So many values from outside, in each
/// file, are loaded from the stack on every trip.
pub(super) fn select(body: &Body, reloads: Files) -> loops::Body {
    let lanes = body.vectors.map_or(1, |kind| VECTOR_BYTES / bytes_of(kind));
    let out =
        loops::Body { is_unbundled: body.is_unbundled, is_long: body.is_long, ..loops::Body::default() };
    let (values, accesses) = (vec![Needs::new(); body.nodes.len()], vec![[0; 2]; body.nodes.len()]);
    let mut selector =
        Selector { body, lanes, reloads, out, values, accesses, carried_reads: Vec::new(), at: 0 };
    for at in 1..body.nodes.len() {
        selector.at = at;
        selector.values[at] = selector.node(body.nodes[at]);
    }
    selector.close_carried();
    selector.order_accesses();
    // What a vector loop carries is spread over the lanes.
    selector.out.before.float += if lanes > 1 { body.carried().count() as u64 } else { 0 };
    let pointers: usize = body.streams.iter().map(|stream| usize::from(stream.registers)).sum();
    selector.out.held[0] += pointers;
    selector.out.before.integer += pointers as u64;
    selector.out
}

impl Selector<'_> {
    fn registers(&self, kind: Kind) -> Files {
        if kind == Kind::Word { [1, 0] } else { [0, (self.lanes * bytes_of(kind)).div_ceil(4)] }
    }

    /// Adds an instruction that reads some nodes and some other instructions.
    fn emit(&mut self, row: &'static Row, result: Files, nodes: &[usize], others: &[Need]) -> Need {
        let pipe = pipe_of(row, if result[0] > 0 { Kind::Word } else { Kind::Single });
        let (needs, origin) = (others.into(), Some(self.at));
        self.out.instructions.push(Instruction { row, pipe, needs, result, is_delayed: false, origin });
        self.out.rates.push(Rate::EveryTrip);
        let at = self.out.instructions.len() - 1;
        nodes.iter().for_each(|&node| self.make_read(at, node));
        read(at, 0)
    }

    fn make_read(&mut self, instruction: usize, node: usize) {
        self.out.instructions[instruction].needs.extend(self.values[node].iter().copied());
        if self.body.nodes[node].action == Action::Carried {
            self.carried_reads.push((instruction, node));
        }
    }

    /// Each node that reads the one in hand, with which operand that is.
    fn readers(&self) -> impl Iterator<Item = (&Node, usize)> {
        let reads = move |node| (0..3).map(move |position| (node, position));
        self.body
            .nodes
            .iter()
            .flat_map(reads)
            .filter(|(node, position): &(&Node, usize)| usize::from(node.operands[*position]) == self.at)
    }

    fn node(&mut self, node: Node) -> Needs {
        let ([a, b, c], result) = (node.operands.map(usize::from), self.registers(node.kind));
        match node.action {
            Action::Nothing | Action::Carried => {}
            Action::Outer => return self.outer(node),
            Action::Compute(kernel) if kernel.is::<integer::Add>() && self.only_biases_tables(node) => {
                self.out.before.integer += 1;
                return self.values[a].clone();
            }
            Action::Compute(kernel) => return self.compute(node, kernel),
            Action::Load | Action::LoadAt => return self.load(node),
            Action::Store | Action::StoreAt => self.store(node),
            Action::Index => return self.index(),
            Action::Accumulate(terms, vectors) => self.accumulate(node, terms, vectors),
            Action::FlagNan => {
                let row = of_type(node.kind, float::CmpEq::<u16>::ROWS, float::CmpEq::<u32>::ROWS);
                let compare = self.emit(row, [0; 2], &[a], &[]);
                self.out.rates[compare.from] = Rate::TakesTwo(row);
            }
            Action::Find { .. } => {
                // The step is loaded first. Each lane's number is added last, and a head or a tail is allowed for.
                self.out.held[1] += 1;
                (self.out.before.float, self.out.after.float) =
                    (self.out.before.float + 1, self.out.after.float + 3);
                let differs = self.emit(
                    of_type(node.kind, float::CmpNe::<u16>::ROWS, float::CmpNe::<u32>::ROWS),
                    result,
                    &[b, c],
                    &[],
                );
                let stepped = self.emit(
                    of_type(node.kind, float::Add::<u16>::ROWS, float::Add::<u32>::ROWS),
                    result,
                    &[a],
                    &[],
                );
                let row = of_type(node.kind, float::Max::<u16>::ROWS, float::Max::<u32>::ROWS);
                return smallvec![self.emit(row, result, &[], &[differs, stepped])];
            }
        }
        Needs::new()
    }

    fn outer(&mut self, node: Node) -> Needs {
        // An instruction that takes one operand in every lane has a mirror image that takes the other.
        let takes = |reader: &Node, forms| matches!(reader.action, Action::Compute(kernel) if self.row_of(kernel).operands.iter().any(|operand| operand.allows(forms)));
        let is_broadcast = |(reader, position): (&Node, usize)| {
            takes(reader, operand::B.or(operand::BL))
                || matches!(reader.action, Action::Find { .. }) && position == 2
        };
        let is_bound = |(reader, position): (&Node, usize)| takes(reader, operand::BOUNDS) && position > 0;
        let (registers, set_up) = match node.form {
            Form::Immediate => ([0; 2], 0),
            Form::Constant(slots) => ([1, 0], slots.into()),
            _ if node.kind == Kind::Word || self.lanes == 1 => (self.registers(node.kind), 0),
            // A scale goes in a control register.
            _ if self.readers().all(|(reader, position)| reader.form == Form::Scaled && position == 0) => {
                ([0; 2], 2)
            }
            // The two bounds of halves are packed into one register.
            _ if node.kind == Kind::Half && self.readers().all(|read| is_bound(read) && read.1 == 2) => {
                ([0; 2], 1)
            }
            _ if self.readers().all(|read| is_broadcast(read) || is_bound(read)) => ([0, 1], 0),
            _ => (self.registers(node.kind), 1),
        };
        *(if node.kind == Kind::Word { &mut self.out.before.integer } else { &mut self.out.before.float }) +=
            set_up;
        if let Some(file) = (0..2).find(|&file| registers[file] > 0 && self.reloads[file] > 0) {
            (self.reloads[file], self.out.before.memory) =
                (self.reloads[file] - 1, self.out.before.memory + 1);
            return smallvec![self.emit(
                access_row(4 * registers[file], node.kind, false, false),
                registers,
                &[],
                &[]
            )];
        }
        self.out.held = [0, 1].map(|file| self.out.held[file] + registers[file]);
        Needs::new()
    }

    fn row_of(&self, kernel: &Kernel) -> &'static Row {
        let widest = kernel.rows.iter().rfind(|row| row.lanes() <= self.lanes).unwrap_or(&kernel.rows[0]);
        kernel.vector_row.filter(|_| self.lanes > 1).unwrap_or(widest)
    }

    fn compute(&mut self, node: Node, kernel: &Kernel) -> Needs {
        let (row, whole) = (self.row_of(kernel), self.registers(node.kind));
        let (mut inputs, mut before) = (SmallVec::<[usize; 3]>::from_iter(node.inputs()), Needs::new());
        if kernel.is::<integer::Movz>() && self.outlives(inputs[2]) {
            before.push(self.emit(&integer::Or::ROWS[0], whole, &inputs[2..], &[]));
            inputs.pop();
        }
        if !kernel.lead_up.is_empty() {
            for _ in 0..self.lanes.div_ceil(2) {
                let step = |last: Option<Need>, row: &&'static Row| {
                    Some(self.emit(row, whole, &inputs, last.as_slice()))
                };
                before.extend(kernel.lead_up.iter().fold(None, step));
            }
            inputs.clear();
        }
        let is_whole = kernel.vector_row.is_some() || node.form == Form::Scaled;
        let parts = if is_whole { 1 } else { self.lanes.div_ceil(row.lanes()) };
        let value = Needs::from_iter(
            (0..parts).map(|_| self.emit(row, whole.map(|count| count / parts), &inputs, &before)),
        );
        self.out.instructions[value[0].from].is_delayed = node.form == Form::Scaled;
        value
    }

    /// Whether a sum adds a number to the only index of some tables, which can be added to their pointers instead.
    fn only_biases_tables(&self, sum: Node) -> bool {
        let nodes = &self.body.nodes;
        let is_indexed_by_it = |node: &Node| {
            node.is_indexed() && usize::from(node.operands[usize::from(node.stores())]) == self.at
        };
        let is_biased = |(reader, position): (&Node, usize)| {
            position == usize::from(reader.stores())
                && reader.is_indexed()
                && nodes.iter().filter(|node| node.span() == reader.span()).all(is_indexed_by_it)
        };
        let [index, number, _] = sum.operands.map(|operand| nodes[usize::from(operand)]);
        index.action != Action::Carried
            && number.form == Form::Immediate
            && self.readers().next().is_some()
            && self.readers().all(is_biased)
    }

    /// Whether a value is still needed after the node in hand.
    fn outlives(&self, value: usize) -> bool {
        let nodes = &self.body.nodes;
        matches!(nodes[value].action, Action::Outer | Action::Index)
            || self.body.carried().any(|(_, next)| next == value)
            || nodes[self.at + 1..].iter().any(|later| later.inputs().any(|input| input == value))
    }

    fn index(&mut self) -> Needs {
        let is_selected = |(reader, position): (&Node, usize)| {
            matches!(reader.action, Action::Compute(kernel) if kernel.is::<integer::Movz>()) && position == 1
        };
        if self.readers().all(is_selected) && self.body.nodes.iter().any(|node| node.action == Action::Load) {
            // A pointer stands for it, and is turned into a number after the loop.
            self.out.after.integer += 2;
            return Needs::new();
        }
        self.out.before.integer += 1;
        smallvec![self.emit(&integer::Add::ROWS[0], [1, 0], &[], &[read(self.out.instructions.len(), 1)])]
    }

    fn accumulate(&mut self, node: Node, terms: Terms, vectors: u8) {
        let is_half = node.kind == Kind::Half;
        let wide = match terms {
            Terms::Values => [sums::F32V4ACC, sums::F16V8ACC],
            Terms::Magnitudes => [sums::F32V4ABSACC, sums::F16V8ABSACC],
            Terms::Squares => [sums::F32V4SQACC, sums::F16V8SQACC],
        }[usize::from(is_half)];
        // A lone element is multiplied by one, and a lone vector of singles is padded with zeros.
        let (row, held) = match (self.lanes, vectors, is_half) {
            (1, _, false) => (sums::F32MAC, 1),
            (1, _, true) => (sums::F16V2CMAC, 1),
            (_, 1, false) => (wide, 2),
            (_, 1, true) => (sums::F16V4ACC, 0),
            _ => (wide, 0),
        };
        (self.out.held[1], self.out.before.float) =
            (self.out.held[1] + held, self.out.before.float + held.min(1) as u64);
        let adds = self.emit(row, [0; 2], &[node.operands[0].into()], &[]);
        if vectors == 2 {
            self.out.rates[adds.from] = Rate::TakesTwo(wide);
        }
    }

    /// Makes each reader of a carried node wait for the instruction that gave its value.
    fn close_carried(&mut self) {
        let (nodes, count) = (&self.body.nodes, self.body.carried().count());
        for (carried, _) in self.body.carried() {
            let earlier =
                std::iter::successors(Some(carried), |&node| Some(usize::from(nodes[node].operands[0])));
            let source =
                earlier.take(count + 1).enumerate().find(|&(_, node)| nodes[node].action != Action::Carried);
            let aged = |(age, node): (usize, usize)| {
                self.values[node].iter().map(move |need| read(need.from, need.distance + age))
            };
            let needs = Needs::from_iter(source.into_iter().flat_map(aged));
            if needs.is_empty() {
                let registers = self.registers(nodes[carried].kind);
                self.out.held = [0, 1].map(|file| self.out.held[file] + registers[file]);
            }
            for &(reader, _) in self.carried_reads.iter().filter(|(_, node)| *node == carried) {
                self.out.instructions[reader].needs.extend(needs.iter().copied());
            }
        }
    }
}
