//! Picks a loop's loads and stores, and keeps them in order.

use smallvec::smallvec;

use super::{Needs, Selector, bytes_of, read};
use crate::host::body::{Body, Form, Kind, Node};
use crate::isa::memory::{self, LD2X64PACE, LD2XST64PACE, LD128STEP, LDST64PACE};
use crate::isa::{Lanewise, Pipe, Row, integer};
use crate::timing::loops::Rate;
use crate::timing::schedule::{Instruction, Need};

/// The load, or the store, of `bytes` for a register of `kind`, which steps its pointer or not.
pub(crate) fn access_row(bytes: usize, kind: Kind, stores: bool, steps: bool) -> &'static Row {
    use memory::*;
    let forms = match (stores, bytes, kind) {
        (true, 8, _) => [ST64, ST64STEP],
        (true, _, Kind::Word) => [STM32, ST32STEP],
        (true, ..) => [ST32, ST32STEP],
        (false, 1, _) => [LDZ8, LDZ8STEP],
        (false, 2, Kind::Word) => [LDZ16, LDZ16STEP],
        (false, 2, _) => [LDB16, LDB16STEP],
        (false, 4, _) => [LD32, LD32STEP],
        (false, ..) => [LD64, LD64STEP],
    };
    forms[usize::from(steps)]
}

impl Selector<'_> {
    fn bytes_reached(&self, node: Node) -> usize {
        self.lanes * usize::from(self.body.streams[usize::from(node.source)].size)
    }

    pub(super) fn load(&mut self, node: Node) -> Needs {
        let (bytes, result) = (self.bytes_reached(node), self.registers(node.kind));
        if let Form::Window(shift @ 1.., len) = node.form {
            return self.shifted(node, shift.into(), len.into());
        }
        let loaded = if let Form::Joins(first) = node.form {
            let loaded = read(self.accesses[usize::from(first)][0], 0);
            let both = &mut self.out.instructions[loaded.from];
            both.row =
                if self.lanes > 1 { LD2X64PACE } else { access_row(2 * bytes, node.kind, false, true) };
            both.result[1] += result[1];
            self.out.rates[loaded.from] = Rate::EveryTrip;
            loaded
        } else {
            self.emit(
                access_row(bytes, node.kind, false, !node.is_indexed()),
                result,
                &[node.operands[0].into()],
                &[],
            )
        };
        self.accesses[self.at] = [loaded.from; 2];
        match node.form {
            Form::Wide => self.out.rates[loaded.from] = Rate::GivesTwo(LD128STEP),
            Form::Window(_, len) => {
                self.out.before.memory += usize::from(len - 1).div_ceil(self.lanes) as u64;
                return self.shifted(node, 0, len.into());
            }
            _ => {}
        }
        smallvec![loaded]
    }

    /// A vector that starts `shift` elements into a window. One load a trip runs ahead, and rolls make the rest.
    fn shifted(&mut self, node: Node, shift: usize, len: usize) -> Needs {
        self.accesses[self.at] = self.accesses[self.at - shift];
        let (loaded, age) = (self.accesses[self.at][0], (len - 1).div_ceil(self.lanes) - shift / self.lanes);
        match shift % self.lanes * bytes_of(node.kind) {
            0 => smallvec![read(loaded, age)],
            4 => smallvec![self.emit(
                integer::ROLL32,
                [0, 2],
                &[],
                &[read(loaded, age), read(loaded, age - 1)]
            )],
            _ => (0..2)
                .map(|_| {
                    self.emit(
                        &integer::Roll16::ROWS[0],
                        [0, 1],
                        &[],
                        &[read(loaded, age), read(loaded, age - 1)],
                    )
                })
                .collect(),
        }
    }

    pub(super) fn store(&mut self, node: Node) {
        let (bytes, [value, index, _]) = (self.bytes_reached(node), node.operands.map(usize::from));
        let (row, first) =
            (access_row(bytes, node.kind, true, !node.is_indexed()), self.out.instructions.len());
        self.accesses[self.at] = match node.form {
            Form::Joins(other) => [self.join_store(other.into(), value); 2],
            // The chip stores whole words, so a half is merged with its neighbour.
            _ if bytes < 4 => {
                let word = self.registers(node.kind);
                let beside = self.emit(access_row(bytes, node.kind, false, false), word, &[index], &[]);
                let merged = self.emit(&integer::Sort4x16Lo::ROWS[0], word, &[value], &[beside]);
                self.out.instructions[merged.from].pipe = Pipe::Main;
                [first, self.emit(row, [0; 2], &[index], &[merged]).from]
            }
            _ => [self.emit(row, [0; 2], &[value, index], &[]).from; 2],
        };
    }

    /// Makes the instruction of another access store `value` too.
    fn join_store(&mut self, other: usize, value: usize) -> usize {
        let both = self.accesses[other][0];
        if self.body.nodes[other].stores() {
            self.out.instructions[both].row = memory::ST64STEP;
            self.make_read(both, value);
            return both;
        }
        // What it stores is from as many trips before as it takes instructions to work out.
        let mut depths = Vec::new();
        for Instruction { needs, is_delayed, .. } in &self.out.instructions {
            let deepest = needs.iter().filter(|need| need.distance == 0).map(|need| depths[need.from]).max();
            depths.push(deepest.unwrap_or(0) + 1 + usize::from(*is_delayed));
        }
        let lag = self.values[value].iter().map(|need| depths[need.from]).max().unwrap_or(0);
        let lag = lag.min(
            1 + usize::from(lag > 1)
                + usize::from(self.out.instructions.iter().any(|other| other.is_delayed)),
        );
        let load = &mut self.out.instructions[both];
        load.row = if load.row == LD2X64PACE { LD2XST64PACE } else { LDST64PACE };
        load.needs.extend(self.values[value].iter().map(|need| read(need.from, need.distance + lag)));
        (self.out.rates[both], self.out.before.memory) =
            (Rate::EveryTrip, self.out.before.memory + lag as u64);
        both
    }

    /// Keeps loads and stores in order where they may reach the same element.
    pub(super) fn order_accesses(&mut self) {
        let Body { nodes, overlaps, .. } = self.body;
        let accesses = || nodes.iter().enumerate().filter_map(|(at, node)| Some((at, node, node.span()?)));
        for (store_at, store, stored) in accesses().filter(|(_, node, _)| node.stores()) {
            for (other_at, other, span) in accesses() {
                let lag =
                    match overlaps.iter().find(|overlap| overlap.spans.map(usize::from) == [stored, span]) {
                        Some(overlap) => overlap.lag.map(|lag| (usize::from(lag) / self.lanes).max(1)),
                        None if span == stored => (store.is_indexed() || other.is_indexed()).then_some(1),
                        None => continue,
                    };
                let (before, after) =
                    (self.accesses[store_at.min(other_at)][1], self.accesses[store_at.max(other_at)][0]);
                if before < after {
                    self.out.instructions[after].needs.push(Need { from: before, distance: 0, reads: false });
                }
                let wait =
                    lag.map(|distance| Need { from: self.accesses[store_at][1], distance, reads: false });
                self.out.instructions[self.accesses[other_at][0]].needs.extend(wait);
            }
        }
    }
}
