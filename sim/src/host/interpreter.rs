//! Runs a loop's passes for all the members of a batch, a block of trips at a time.

use bytemuck::cast_slice_mut;
use fearless_simd::dispatch;
use smallvec::SmallVec;

use super::batch::{Batch, FloatUnits, Members, Room};
use super::block::{Block, Few, Piece};
use super::body::{Action, Kind, Node};
use super::kernel::{Folding, Kernel, Lane};
use super::memory::FieldMemory;
use super::passes::{Pass, Passes};
use super::place::Strips;
use super::registers::Values;
use super::run::Entry;
use super::simd::{Column, LINE_BYTES, Simd};
use super::sums::{accumulate, add_finite};
use crate::dtype::WORD;
use crate::isa::sums::Terms;
use crate::isa::{Flags, FloatBits, INVALID};

/// Copying this much of a piece into a block takes longer than starting each pass for it alone.
const LONE_BYTES: usize = 1024;

/// A block is fetched in up to this many parts.
const FETCHES: usize = 8;

struct Interpreter<'i, 'a> {
    block: Block<'i, 'a>,
    simd: Simd,
    members: &'i Members,
    unit: &'i mut FloatUnits,
    accumulators: usize,
    /// For each carried node, for each member, `width` words.
    states: &'i mut [u32],
    width: usize,
    lanes: usize,
    trips: Strips<'i>,
    outers: Few<Values<'i>>,
}

impl Batch<'_> {
    pub(super) fn run_passes(&mut self, entry: &Entry, plan: &Passes) {
        let Self {
            members,
            fields,
            room: Room { simd, registers, columns, states, pieces, tallies, .. },
            units,
            node,
            ..
        } = self;
        let Entry { body, over, lanes, places, outers, .. } = *entry;
        columns.resize(columns.len().max(plan.columns), Column::default());
        columns[..plan.columns].iter_mut().for_each(|column| column.reserve(WORD * plan.block + LINE_BYTES));
        pieces.clear();
        let (spans, trips) =
            (Few::from_iter(places.iter().map(|place| place.strips(registers))), over.strips(registers));
        let fetched = entry.inputs(fields).map(|place| place.strips(registers)).collect();
        let watched = watched(fields, members, &body.nodes, (&spans, trips));
        let nodes = &body.nodes;
        let interpreter = Interpreter {
            block: Block {
                nodes,
                plan,
                members,
                fields,
                columns,
                spans,
                fetched,
                watched,
                pieces,
                tallies,
                node,
            },
            simd: *simd,
            members,
            unit: &mut units[self.worker],
            accumulators: self.accumulators,
            states,
            width: entry.width,
            lanes,
            trips,
            outers: outers.iter().map(|&held| registers.get(held)).collect(),
        };
        if plan.is_in_halves { interpreter.all::<u16>() } else { interpreter.all::<u32>() }
    }
}

/// For each node, whether what it reaches must be checked against, or noted in, each member's marks of what is written.
/// If nothing needs checking, the stores that all members make alike are noted here.
fn watched(
    fields: &mut [FieldMemory],
    members: &Members,
    nodes: &[Node],
    (spans, trips): (&[Strips], Strips),
) -> SmallVec<[bool; 64]> {
    let reached = |node: &Node| {
        let span = spans[node.span()?];
        Some(if node.is_indexed() { span } else { span.cut_to(trips) })
    };
    let is_unsure = |node: &Node| {
        reached(node)
            .is_some_and(|strips| !fields[strips.field()].written.covers_each(&strips, &members.active))
    };
    let mut watched = SmallVec::<[bool; 64]>::from_iter(nodes.iter().map(is_unsure));
    if nodes.iter().zip(&watched).all(|(node, &is_watched)| node.stores() || !is_watched) {
        for (node, is_watched) in
            nodes.iter().zip(&mut watched).filter(|(node, is_watched)| **is_watched && !node.is_indexed())
        {
            let both = spans[usize::from(node.source)].common().zip(trips.common());
            if let Some((strip, trips)) = both.filter(|(strip, trips)| trips.len <= strip.len) {
                fields[strip.field].written.mark_all(members, strip.part(0, trips.len));
                *is_watched = false;
            }
        }
    }
    watched
}

impl Interpreter<'_, '_> {
    fn all<L: Lane>(mut self) {
        let (active, trips, plan) = (&self.members.active, self.trips, self.block.plan);
        let total: usize = active.iter().map(|&member| trips.of(member).len).sum();
        for (node, &column) in
            self.block.nodes.iter().zip(&plan.column_of).filter(|(node, _)| node.action == Action::Outer)
        {
            if let Values::Same(bits) = self.outers[usize::from(node.source)] {
                self.block.columns[column].get_mut()[..total.min(plan.block)].fill(L::truncate(bits));
            }
        }
        let could_stay = plan.stays.contains(&[true, false]);
        let stays_alone = |piece: &Piece| could_stay && piece.len * size_of::<L>() >= LONE_BYTES;
        let mut left = active
            .iter()
            .flat_map(|&member| {
                let end = trips.of(member).len;
                (0..end).step_by(plan.block).map(move |first| Piece {
                    member,
                    first,
                    len: (end - first).min(plan.block),
                    at: 0,
                })
            })
            .peekable();
        let mut next = SmallVec::<[Piece; 32]>::new();
        loop {
            let mut at = 0;
            while !next.first().is_some_and(stays_alone)
                && let Some(piece) = left.next_if(|piece| at + piece.len <= plan.block)
            {
                next.push(Piece { at, ..piece });
                at += piece.len;
            }
            self.flush::<L>(&next);
            if next.is_empty() {
                return;
            }
            self.block.pieces.extend_from_slice(&next);
            next.clear();
        }
    }

    /// Does the block in hand, if there is one. The `next` is fetched a little at a time, so that no pass waits for it.
    fn flush<L: Lane>(&mut self, next: &[Piece]) {
        let passes = &self.block.plan.passes;
        if self.block.pieces.is_empty() {
            return self.block.fetch(next, 0, 1);
        }
        let parts = passes.len().min(FETCHES);
        for (number, pass) in passes.iter().enumerate() {
            if number < parts {
                self.block.fetch(next, number, parts);
            }
            match *pass {
                Pass::Node(node) => self.node::<L>(node),
                Pass::Fold { carried, kernel, input } => self.fold::<L>(carried, kernel, input),
                Pass::Scan { carried, next } => self.scan(carried, next),
                Pass::Update { load, fold, input, store } => {
                    let (members, unit) = (self.members, &mut *self.unit);
                    self.block.update(self.simd, [load, fold, input, store], |member| {
                        unit.set_invalid(members, member)
                    });
                }
            }
        }
        self.block.pieces.clear();
    }

    /// Has `work` bring a carried node's state up to date for each piece, and notes the flags that it gives.
    #[inline(always)]
    fn each_piece(&mut self, carried: usize, mut work: impl FnMut(&Block, Piece, &mut [u32]) -> Flags) {
        for at in 0..self.block.pieces.len() {
            let piece = self.block.pieces[at];
            let state = &mut self.states[((carried - 1) * self.members.len + piece.member) * self.width..]
                [..self.width];
            let flags = work(&self.block, piece, state);
            self.unit.note(self.members, piece.member, flags);
        }
    }

    fn node<L: Lane>(&mut self, at: usize) {
        let (Node { action, kind, operands, source, .. }, simd) = (self.block.nodes[at], self.simd);
        let [a, b, c] = operands.map(usize::from);
        match action {
            Action::Nothing | Action::Carried | Action::Find { .. } => unreachable!("no pass does these"),
            Action::Outer => {
                if let Values::Each(all) = self.outers[usize::from(source)] {
                    self.block
                        .fill(at, simd, |piece, out: &mut [L]| out.fill(L::truncate(all[piece.member])));
                }
            }
            Action::Index => self.block.fill(at, simd, |piece, out: &mut [u32]| {
                out.iter_mut().enumerate().for_each(|(trip, out)| *out = (piece.first + trip) as u32)
            }),
            Action::Compute(kernel) => self.compute::<L>(at, kernel, [a, b, c]),
            Action::Load => self.block.load::<L>(at, simd),
            Action::LoadAt => self.block.gather(at),
            Action::Store => self.block.store::<L>(at, simd),
            Action::StoreAt => self.block.scatter(at, simd),
            Action::FlagNan => {
                let is_nan =
                    |x: &L| if kind == Kind::Half { (x.extend() as u16).is_nan() } else { x.is_nan() };
                for at in 0..self.block.pieces.len() {
                    let piece = self.block.pieces[at];
                    let has_nan =
                        self.block.piece::<L>(a, piece).iter().fold(false, |any, x| any | is_nan(x));
                    self.unit.note(self.members, piece.member, INVALID * Flags::from(has_nan));
                }
            }
            Action::Accumulate(terms, vectors) => {
                let (width, pitch) = (self.lanes * usize::from(vectors), self.accumulators);
                self.unit.sums.resize(self.members.len * pitch, 0.0);
                for at in 0..self.block.pieces.len() {
                    let piece = self.block.pieces[at];
                    let sums = &mut self.unit.sums[piece.member * pitch..][..width];
                    let flags = match kind {
                        Kind::Half => accumulate(simd, sums, terms, &self.block.halves::<L>(a, piece)),
                        _ => accumulate(simd, sums, terms, self.block.piece::<u32>(a, piece)),
                    };
                    self.unit.note(self.members, piece.member, flags);
                }
            }
        }
    }

    fn compute<L: Lane>(&mut self, node: usize, kernel: &Kernel, [a, b, c]: [usize; 3]) {
        let (map, simd, mut out) = (L::loops(kernel).map, self.simd, self.block.take(node));
        let inputs = [self.block.column::<L>(a), self.block.column(b), self.block.column(c)];
        if map(simd, &mut out.get_mut()[..self.block.len()], inputs) & INVALID != 0 {
            for piece in self.block.pieces.iter() {
                if map(simd, &mut out.get_mut()[piece.range()], inputs.map(|all| &all[piece.range()]))
                    & INVALID
                    != 0
                {
                    self.unit.set_invalid(self.members, piece.member);
                }
            }
        }
        self.block.put(node, out);
    }

    fn fold<L: Lane>(&mut self, carried: usize, kernel: &Kernel, input: usize) {
        let (simd, fold, is_single) = (
            self.simd,
            L::loops(kernel).fold.expect("it folds"),
            self.block.nodes[input].kind == Kind::Single,
        );
        self.each_piece(carried, |block, piece, state| {
            let values = block.piece::<L>(input, piece);
            // Halves in a column of words are not in order as words.
            if kernel.folding == Folding::ByExtremes
                && is_single == (size_of::<L>() == WORD)
                && !L::truncate(state[0]).is_nan()
                && let Some(ends) = dispatch!(simd.0, simd => L::extremes(simd, values, values.len()))
            {
                return fold(simd, &mut state[..1], &ends);
            } else if kernel.folding != Folding::ByLane {
                return fold(simd, &mut state[..1], values);
            }
            let is_done =
                is_single && add_finite(simd, cast_slice_mut(state), Terms::Values, values).is_some();
            if is_done { 0 } else { fold(simd, state, values) }
        });
    }

    fn scan(&mut self, carried: usize, next: usize) {
        let Node { action: Action::Compute(kernel), operands, .. } = self.block.nodes[next] else {
            unreachable!("the plan checked")
        };
        let own =
            operands.iter().position(|&operand| usize::from(operand) == carried).expect("the plan checked");
        let [a, b, c] =
            operands.map(|operand| if usize::from(operand) == carried { 0 } else { operand.into() });
        let simd = self.simd;
        let [mut before, mut after] = [carried, next].map(|node| self.block.take(node));
        self.each_piece(carried, |block, piece, state| {
            let inputs = [block.piece(a, piece), block.piece(b, piece), block.piece(c, piece)];
            (kernel.scan)(
                simd,
                &mut state[0],
                own,
                [&mut before.get_mut()[piece.range()], &mut after.get_mut()[piece.range()]],
                inputs,
            )
        });
        self.block.put(carried, before);
        self.block.put(next, after);
    }
}
