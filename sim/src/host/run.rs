//! Runs a loop for all the members of a batch, a block of trips at a time.

use bytemuck::cast_slice_mut;
use smallvec::SmallVec;

use super::batch::{Batch, FloatUnits, Members, Room};
use super::block::{Block, Piece};
use super::body::{Action, Body, Kind, Node};
use super::kernel::{Folding, Kernel, Lane};
use super::memory::{FieldMemory, Place, Strips};
use super::passes::{Pass, Plan};
use super::reductions::{accumulate, add_finite, extremes, find};
use super::registers::{Held, Values};
use super::simd::{Column, Simd};
use crate::dtype::WORD;
use crate::isa::sums::Terms;
use crate::isa::{Flags, FloatBits, INVALID, Mode};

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
    outers: Vec<Values<'i>>,
}

impl Batch<'_> {
    /// Runs a loop for each element of `over`, with `lanes` to a vector. Gives each carried node's last value.
    pub(crate) fn run_loop(
        &mut self,
        (body, plan): (&Body, &Plan),
        (over, lanes): (&Place, usize),
        places: &[Place],
        outers: &[Held],
    ) -> SmallVec<[Held; 4]> {
        let Self {
            members,
            fields,
            room: Room { simd, registers, columns, states, pieces },
            units,
            node,
            ..
        } = self;
        let is_by_lane = |next: usize| {
            matches!(body.nodes[next].action, Action::Compute(Kernel { folding: Folding::ByLane, .. }))
        };
        let width = if body.carried().any(|(_, next)| is_by_lane(next)) { lanes } else { 1 };
        states.clear();
        for (carried, _) in body.carried() {
            // Adding -0 changes nothing, so the first value counts once.
            let Node { kind, source, .. } = body.nodes[carried];
            let (first, start) = (registers.get(outers[usize::from(source)]), states.len());
            states.resize(start + members.len * width, if kind == Kind::Half { 1 << 15 } else { 1 << 31 });
            states[start..]
                .iter_mut()
                .step_by(width)
                .zip(0..)
                .for_each(|(state, member)| *state = first.of(member));
        }
        columns.resize(columns.len().max(plan.columns), Column::default());
        columns[..plan.columns].iter_mut().for_each(|column| column.reserve(WORD * plan.block));
        pieces.clear();
        let spans = Vec::from_iter(places.iter().map(|place| place.strips(registers)));
        let watch = |node: &Node| match node.span() {
            Some(span) => {
                watched(&mut fields[places[span].field], members, node, spans[span], [&places[span], over])
            }
            None => &[],
        };
        let watched = body.nodes.iter().map(watch).collect();
        let interpreter = Interpreter {
            block: Block { nodes: &body.nodes, plan, fields, columns, spans, watched, pieces, node },
            simd: *simd,
            members,
            unit: &mut units[self.worker],
            accumulators: self.accumulators,
            states,
            width,
            lanes,
            trips: over.strips(registers),
            outers: outers.iter().map(|&held| registers.get(held)).collect(),
        };
        if plan.is_in_halves {
            interpreter.all::<u16>()
        } else {
            interpreter.all::<u32>()
        }

        let last = |(carried, next): (usize, usize)| {
            let states = &mut states[(carried - 1) * members.len * width..][..members.len * width];
            if let Action::Compute(kernel @ Kernel { folding: Folding::ByLane, .. }) = body.nodes[next].action
            {
                for &member in &members.active {
                    if fold_lanes(kernel, &mut states[member * width..][..width]) & INVALID != 0 {
                        units[self.worker].set_invalid(members, member);
                    }
                }
            }
            registers.make(|_, out| {
                out.iter_mut().zip(states.iter().step_by(width)).for_each(|(out, state)| *out = *state)
            })
        };
        body.carried().map(last).collect()
    }
}

/// Folds the upper half of the lanes into the lower, until the first has them all.
fn fold_lanes(kernel: &Kernel, mut lanes: &mut [u32]) -> Flags {
    let mut all = 0;
    while let (low @ [_, ..], high) = lanes.split_at_mut(lanes.len() / 2) {
        for (low, high) in low.iter_mut().zip(high) {
            let (bits, flags) = (kernel.lane)([*low, *high, 0]);
            (*low, all) = (bits, all | flags);
        }
        lanes = low;
    }
    all
}

/// The members for which an access must be checked against, or noted in, the marks of what has been written.
fn watched<'m>(
    field: &mut FieldMemory,
    members: &'m Members,
    node: &Node,
    strips: Strips,
    [place, over]: [&Place; 2],
) -> &'m [usize] {
    let is_written = |&member: &usize| field.first_unwritten(member, strips.of(member)).is_none();
    if node.is_indexed() && field.checked(members, place.is_common()).iter().all(is_written) {
        return &[];
    }
    let is_common = place.is_common() && over.is_common() && !node.is_indexed();
    if node.stores() { field.marked(members, is_common) } else { field.checked(members, is_common) }
}

impl Interpreter<'_, '_> {
    fn all<L: Lane>(mut self) {
        let (active, trips, plan) = (&self.members.active, self.trips, self.block.plan);
        let lens = active.iter().map(|&member| trips.of(member).len);
        let (most, total) = lens.fold((0, 0), |(most, total), len| (len.max(most), total + len));
        for (node, &column) in
            self.block.nodes.iter().zip(&plan.column_of).filter(|(node, _)| node.action == Action::Outer)
        {
            if let Values::Same(bits) = self.outers[usize::from(node.source)] {
                self.block.columns[column].get_mut()[..total.min(plan.block)].fill(L::truncate(bits));
            }
        }
        let step = if plan.is_by_trip { 1 } else { most.max(1) };
        for start in (0..most).step_by(step) {
            for &member in active {
                let end = trips.of(member).len.min(start + step);
                for first in (start..end).step_by(plan.block) {
                    let piece = Piece { member, first, len: (end - first).min(plan.block), at: 0 };
                    if self.block.len() + piece.len > plan.block {
                        self.block.fetch_ahead(piece);
                        self.flush::<L>();
                    }
                    self.block.pieces.push(Piece { at: self.block.len(), ..piece });
                }
            }
            self.flush::<L>();
        }
    }

    fn flush<L: Lane>(&mut self) {
        for pass in &self.block.plan.passes {
            match *pass {
                Pass::Node(node) => self.node::<L>(node),
                Pass::Carry(carried) => self.each_piece(carried, |block, piece, state| {
                    state[0] = block.piece::<L>(block.nodes[carried].operands[0].into(), piece)[0].extend();
                    0
                }),
                Pass::Fold { input, ref into, flags_nan } => self.fold::<L>(input, into, flags_nan),
                Pass::Scan { carried, next } => self.scan(carried, next),
                Pass::Update { load, fold, input, store } => {
                    let (members, unit) = (self.members, &mut *self.unit);
                    self.block.update([load, fold, input, store], |member| unit.set_invalid(members, member));
                }
            }
        }
        self.block.pieces.clear();
    }

    fn state(&self, carried: usize, member: usize) -> std::ops::Range<usize> {
        let start = ((carried - 1) * self.members.len + member) * self.width;
        start..start + self.width
    }

    fn note(&mut self, piece: Piece, flags: Flags) {
        if flags & INVALID != 0 {
            self.unit.set_invalid(self.members, piece.member);
        }
    }

    /// Has `work` bring a carried node's state up to date for each piece, and notes the flags that it gives.
    #[inline(always)]
    fn each_piece(&mut self, carried: usize, mut work: impl FnMut(&Block, Piece, &mut [u32]) -> Flags) {
        for at in 0..self.block.pieces.len() {
            let piece = self.block.pieces[at];
            let state = self.state(carried, piece.member);
            let flags = work(&self.block, piece, &mut self.states[state]);
            self.note(piece, flags);
        }
    }

    fn node<L: Lane>(&mut self, at: usize) {
        let (Node { action, kind, operands, source, .. }, simd) = (self.block.nodes[at], self.simd);
        let [a, b, c] = operands.map(usize::from);
        match action {
            Action::Nothing => {}
            Action::Carried => {
                let (states, width) = (&self.states[self.state(at, 0).start..], self.width);
                self.block
                    .fill(at, |piece, out: &mut [L]| out.fill(L::truncate(states[piece.member * width])));
            }
            Action::Outer => {
                if let Values::Each(all) = self.outers[usize::from(source)] {
                    self.block.fill(at, |piece, out: &mut [L]| out.fill(L::truncate(all[piece.member])));
                }
            }
            Action::Index => self.block.fill(at, |piece, out: &mut [u32]| {
                out.iter_mut().zip(piece.first as u32..).for_each(|(out, trip)| *out = trip)
            }),
            Action::Compute(kernel) => self.compute::<L>(at, kernel, [a, b, c]),
            Action::Load => self.block.load::<L>(at, simd),
            Action::LoadAt => self.block.gather(at),
            Action::Store => self.block.store::<L>(at),
            Action::StoreAt => self.block.scatter(at),
            Action::FlagNan => self.fold::<L>(a, &[], true),
            Action::Accumulate(terms, vectors) => {
                let (width, pitch) = (self.lanes * usize::from(vectors), self.accumulators);
                self.unit.sums.resize(self.members.len * pitch, 0.0);
                for at in 0..self.block.pieces.len() {
                    let piece = self.block.pieces[at];
                    let (sums, phase) =
                        (&mut self.unit.sums[piece.member * pitch..][..width], piece.first % width);
                    let flags = match kind {
                        Kind::Half => accumulate(simd, sums, phase, terms, &self.block.halves::<L>(a, piece)),
                        _ => accumulate(simd, sums, phase, terms, self.block.piece::<u32>(a, piece)),
                    };
                    self.note(piece, flags);
                }
            }
            Action::Find { last } => {
                let trips = self.trips;
                self.each_piece(a, |block, piece, state| {
                    let wanted = block.piece::<L>(c, piece)[0].extend();
                    let (found, flags) = match kind {
                        Kind::Half => find(simd, &block.halves::<L>(b, piece), wanted as u16, last),
                        _ => find(simd, block.piece::<u32>(b, piece), wanted, last),
                    };
                    let count = found.map_or(0, |at| {
                        if last {
                            piece.first + at + 1
                        } else {
                            trips.of(piece.member).len - piece.first - at
                        }
                    });
                    state[0] = match kind {
                        Kind::Half => {
                            u16::rounded((state[0] as u16).to_f32().max(count as f32), Mode::RUST).0.into()
                        }
                        _ => state[0].to_f32().max(count as f32).to_bits(),
                    };
                    flags
                });
            }
        }
    }

    fn compute<L: Lane>(&mut self, node: usize, kernel: &Kernel, operands: [usize; 3]) {
        let (map, simd, mut out) = (L::loops(kernel).map, self.simd, self.block.take(node));
        let inputs = operands.map(|operand| self.block.column::<L>(operand));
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

    fn fold<L: Lane>(&mut self, input: usize, into: &[(usize, &Kernel)], flags_nan: bool) {
        let (simd, is_half) = (self.simd, self.block.nodes[input].kind == Kind::Half);
        let is_nan = |bits: u32| if is_half { (bits as u16).is_nan() } else { bits.is_nan() };
        let by_extremes =
            flags_nan || into[0].1.folding == Folding::ByExtremes && !self.block.plan.is_by_trip;
        for at in 0..self.block.pieces.len() {
            let piece = self.block.pieces[at];
            let values = self.block.piece::<L>(input, piece);
            let ends = by_extremes.then(|| match is_half && size_of::<L>() == WORD {
                true => extremes(simd, &self.block.halves::<L>(input, piece)).map(u32::from),
                false => extremes(simd, values).map(L::extend),
            });
            let numbers = ends.filter(|ends| !ends.iter().any(|&end| is_nan(end)));
            let mut flags = INVALID * Flags::from(flags_nan && numbers.is_none());
            for &(carried, kernel) in into {
                let state = self.state(carried, piece.member);
                let state = &mut self.states[state];
                let fold = L::loops(kernel).fold.expect("it folds");
                match (numbers, kernel.folding) {
                    (Some(ends), _) if !is_nan(state[0]) => {
                        state[0] =
                            ends.into_iter().fold(state[0], |state, end| (kernel.lane)([state, end, 0]).0)
                    }
                    (_, Folding::ByLane) => {
                        // Only a piece of one trip starts part of the way through a vector.
                        let phase = piece.first % self.width;
                        let done = if is_half || phase > 0 {
                            0
                        } else {
                            add_finite(simd, cast_slice_mut(state), Terms::Values, values)
                        };
                        flags |= fold(simd, &mut state[phase..], &values[done..]);
                    }
                    _ => flags |= fold(simd, &mut state[..1], values),
                }
            }
            self.note(piece, flags);
        }
    }

    fn scan(&mut self, carried: usize, next: usize) {
        let Node { action: Action::Compute(kernel), operands, .. } = self.block.nodes[next] else {
            unreachable!("the plan checked")
        };
        let operands = operands.map(usize::from);
        let own = operands.iter().position(|&operand| operand == carried).expect("the plan checked");
        let [mut before, mut after] = [carried, next].map(|node| self.block.take(node));
        self.each_piece(carried, |block, piece, state| {
            let inputs =
                operands.map(|operand| block.piece(if operand == carried { 0 } else { operand }, piece));
            (kernel.scan)(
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
