//! Runs a loop a trip at a time. Each node has a column with its value in every member, so each instruction is one
//! SIMD loop over those. It suits any loop, and for a batch of one it defines the result.

use std::mem::take;

use super::batch::{Batch, Members, Room};
use super::body::{Action, Body, Kind, Node};
use super::place::Strip;
use super::registers::Values;
use super::run::{Effort, Entry};
use super::simd::Column;
use crate::dtype::WORD;
use crate::isa::float::{CmpEq, Max};
use crate::isa::sums::accumulated;
use crate::isa::{Flags, FloatBits, INVALID, Lanewise, Mode};

fn equal(kind: Kind, x: u32, y: u32) -> (u32, Flags) {
    (if kind == Kind::Half { CmpEq::<u16>::apply } else { CmpEq::<u32>::apply })(Mode::RUST, [x, y, 0])
}

/// A search's carried count, after a match that gives `count`.
pub(super) fn with_match(kind: Kind, found: u32, count: usize) -> (u32, Flags) {
    match kind {
        Kind::Half => {
            Max::<u16>::apply(Mode::RUST, [found, u16::rounded(count as f32, Mode::RUST).0.into(), 0])
        }
        _ => Max::<u32>::apply(Mode::RUST, [found, (count as f32).to_bits(), 0]),
    }
}

/// Where a body's values are kept.
pub(super) struct Trips {
    column_of: Vec<usize>,
    columns: usize,
    pub(super) effort: Effort,
}

impl Trips {
    pub(super) fn of(body: &Body) -> Self {
        let nodes = &body.nodes;
        let mut last_read = Vec::from_iter(0..nodes.len());
        nodes.iter().enumerate().for_each(|(at, node)| node.inputs().for_each(|input| last_read[input] = at));
        body.carried().for_each(|(_, next)| last_read[next] = usize::MAX);
        let lasts = |at: usize| matches!(nodes[at].action, Action::Nothing | Action::Carried | Action::Outer);
        let (mut column_of, mut columns, mut free) = (Vec::new(), 0, Vec::new());
        for (at, node) in nodes.iter().enumerate() {
            column_of.push(free.pop_if(|_| !lasts(at)).unwrap_or(columns));
            columns = columns.max(column_of[at] + 1);
            for done in node.inputs().chain([at]).filter(|&done| last_read[done] == at && !lasts(done)) {
                free.extend(Some(column_of[done]).filter(|column| !free.contains(column)));
            }
        }
        let singles = |node: &Node| match node.action {
            Action::Load | Action::Store | Action::FlagNan => 1,
            Action::LoadAt | Action::StoreAt => 2,
            Action::Accumulate(..) | Action::Find { .. } => 5,
            _ => 0,
        };
        let starts =
            nodes.iter().filter(|node| !matches!(node.action, Action::Nothing | Action::Outer)).count();
        let effort = Effort { starts, singles: nodes.iter().map(singles).sum() };
        Self { column_of, columns, effort }
    }
}

/// The columns of one entry to a loop.
struct Columns<'c> {
    all: Vec<Column>,
    plan: &'c Trips,
    members: usize,
    trip: usize,
}

impl Columns<'_> {
    #[inline(always)]
    fn get(&self, node: usize) -> &[u32] {
        &self.all[self.plan.column_of[node]].get()[..self.members]
    }

    #[inline(always)]
    fn get_mut(&mut self, node: usize) -> &mut [u32] {
        &mut self.all[self.plan.column_of[node]].get_mut()[..self.members]
    }
}

impl Batch<'_> {
    /// Brings the states up to date.
    pub(super) fn run_by_trip(&mut self, entry: &Entry, plan: &Trips) {
        let (body, strips, len) = (entry.body, entry.over.strips(&self.room.registers), self.members.len);
        let lens = self.members.active.iter().map(|&member| strips.of(member).len);
        let (least, most) = lens.fold((usize::MAX, 0), |(least, most), len| (least.min(len), most.max(len)));
        let mut columns = Columns { all: take(&mut self.room.columns), plan, members: len, trip: 0 };
        columns.all.resize(columns.all.len().max(plan.columns), Column::default());
        for (at, node) in body.nodes.iter().enumerate() {
            columns.all[plan.column_of[at]].reserve(WORD * len);
            if node.action == Action::Outer {
                self.room.registers.get(entry.outers[usize::from(node.source)]).copy_to(columns.get_mut(at));
            }
        }
        for place in entry.inputs(&self.fields).filter(|_| len > 1) {
            let strips = place.strips(&self.room.registers);
            for &member in &self.members.active {
                self.fields[place.field].fetch(member, Strip { len: most, ..strips.of(member) }.extent());
            }
        }
        let (all, width) = ((least < most).then(|| self.members.active.clone()), entry.width);
        for trip in 0..most {
            columns.trip = trip;
            if trip >= least {
                let strips = entry.over.strips(&self.room.registers);
                self.members.active.retain(|&member| trip < strips.of(member).len);
            }
            for ((carried, next), states) in body.carried().zip(self.room.states.chunks(len * width)) {
                let (states, out) = (&states[trip & (entry.lanes_of(next) - 1)..], columns.get_mut(carried));
                match width {
                    1 => out.copy_from_slice(states),
                    _ => out.iter_mut().zip(states.iter().step_by(width)).for_each(|(out, x)| *out = *x),
                }
            }
            for (at, node) in body.nodes.iter().enumerate() {
                if !matches!(node.action, Action::Nothing | Action::Carried | Action::Outer) {
                    self.node = at;
                    let mut out = take(&mut columns.all[plan.column_of[at]]);
                    self.act(entry, node, &columns, out.get_mut());
                    columns.all[plan.column_of[at]] = out;
                }
            }
            for ((_, next), states) in body.carried().zip(self.room.states.chunks_mut(len * width)) {
                let (states, new) = (&mut states[trip & (entry.lanes_of(next) - 1)..], columns.get(next));
                match width == 1 && self.members.are_all_active() {
                    true => states.copy_from_slice(new),
                    false => self.members.active.iter().for_each(|&at| states[at * width] = new[at]),
                }
            }
        }
        self.room.columns = columns.all;
        all.into_iter().for_each(|all| self.members.active = all);
    }

    #[inline(always)]
    fn act(&mut self, entry: &Entry, node: &Node, columns: &Columns, out: &mut [u32]) {
        let Self { members, fields, room: Room { simd, registers, .. }, units, .. } = self;
        let (unit, trip, kind) = (&mut units[self.worker], columns.trip, node.kind);
        let [a, b, c] = node.operands.map(usize::from);
        let operands @ [a, b, c] = [columns.get(a), columns.get(b), columns.get(c)];
        let place = || &entry.places[usize::from(node.source)];
        let index = |picks| if node.is_indexed() { Err(Values::Each(picks)) } else { Ok(trip) };
        let Members { len, active } = &*members;
        match node.action {
            Action::Compute(kernel) => unit.compute(members, *simd, kernel, operands, &mut out[..*len]),
            Action::Load | Action::LoadAt => {
                fields[place().field].load(members, (place(), registers), index(a), &mut out[..*len])
            }
            Action::Store | Action::StoreAt => {
                fields[place().field].store(members, (place(), registers), index(b), Values::Each(a))
            }
            Action::Index => out[..*len].fill(trip as u32),
            Action::Find { last } => {
                let strips = entry.over.strips(registers);
                for &member in active {
                    let (mask, flags) = equal(kind, b[member], c[member]);
                    let count = if last { trip + 1 } else { strips.of(member).len - trip };
                    let (found, more) = with_match(kind, a[member], if mask == 0 { 0 } else { count });
                    out[member] = found;
                    unit.note(members, member, flags | more);
                }
            }
            Action::FlagNan => active.iter().for_each(|&member| {
                let is_nan =
                    if kind == Kind::Half { (a[member] as u16).is_nan() } else { a[member].is_nan() };
                unit.note(members, member, INVALID * Flags::from(is_nan))
            }),
            Action::Accumulate(terms, vectors) => {
                let lane = trip % (entry.lanes * usize::from(vectors));
                unit.sums.resize(len * self.accumulators, 0.0);
                for &member in active {
                    let sum = &mut unit.sums[member * self.accumulators + lane];
                    let (bits, flags) = match kind {
                        Kind::Half => accumulated(Mode::RUST, terms, sum.to_bits(), a[member] as u16),
                        _ => accumulated(Mode::RUST, terms, sum.to_bits(), a[member]),
                    };
                    *sum = f32::from_bits(bits);
                    unit.note(members, member, flags);
                }
            }
            Action::Nothing | Action::Carried | Action::Outer => {}
        }
    }
}
