//! Chooses how the host runs a loop for the members of a batch.
//!
//! [A trip at a time](super::trips) always works, and defines the result. [Passes](super::passes) over blocks of trips
//! are quicker for all but short loops, and [a sweep](super::sweeps) is quicker still for one that only reduces spans.

use super::batch::Batch;
use super::body::{Action, Body, Kind, Node};
use super::kernel::{Folding, Kernel};
use super::memory::FieldMemory;
use super::passes::Passes;
use super::place::Place;
use super::registers::Held;
use super::sweeps::Sweep;
use super::trips::Trips;
use crate::isa::{Flags, INVALID};

/// What the host spends on a node, in about the time of one element of a SIMD loop: on starting it for a trip or for
/// a piece, and on an element that it has to take singly.
const START: usize = 250;
const PIECE_START: usize = 100;
const SINGLY: usize = 8;

/// What a way of running a body takes besides its SIMD loops: how many of its nodes are started for each piece or trip,
/// and how many take their elements singly.
#[derive(Clone, Copy)]
pub(super) struct Effort {
    pub(super) starts: usize,
    pub(super) singles: usize,
}

/// The ways in which a body can be run.
pub(crate) struct Plan {
    trips: Trips,
    sweeps: Vec<Sweep>,
    passes: Option<Passes>,
}

impl Plan {
    pub(crate) const TRIPS_WEIGHED: u64 = 1024;

    /// About how many instructions outside a loop take the host as long as [`Self::TRIPS_WEIGHED`] trips of `body`.
    pub(crate) fn work(&self, body: &Body) -> u64 {
        match self {
            Self { sweeps, .. } if !sweeps.is_empty() => 4 * sweeps.len() as u64,
            Self { passes: Some(_), .. } => 16 * body.nodes.len() as u64,
            _ => Self::TRIPS_WEIGHED * body.nodes.len() as u64,
        }
    }

    pub(crate) fn new(body: &Body) -> Self {
        Self { trips: Trips::of(body), sweeps: Sweep::all_of(body), passes: Passes::of(body) }
    }

    pub(crate) fn without_short_cuts(self) -> Self {
        Self { sweeps: Vec::new(), passes: None, ..self }
    }
}

/// One entry to a loop, which runs for each element of `over`.
pub(crate) struct Entry<'e> {
    pub(crate) body: &'e Body,
    pub(crate) over: &'e Place,
    /// The elements in a vector.
    pub(crate) lanes: usize,
    pub(crate) places: &'e [Place],
    pub(crate) outers: &'e [Held],
    /// The words that each member has for each carried node.
    pub(super) width: usize,
}

impl<'e> Entry<'e> {
    pub(crate) fn new(
        body: &'e Body,
        over: &'e Place,
        lanes: usize,
        places: &'e [Place],
        outers: &'e [Held],
    ) -> Self {
        let entry = Self { body, over, lanes, places, outers, width: 1 };
        Self { width: body.carried().fold(1, |width, (_, next)| width.max(entry.lanes_of(next))), ..entry }
    }

    /// How many lanes of a carried value are kept apart, given the node of its next value. Only a sum's order matters.
    pub(super) fn lanes_of(&self, next: usize) -> usize {
        if matches!(self.body.nodes[next].action, Action::Compute(Kernel { folding: Folding::ByLane, .. })) {
            self.lanes
        } else {
            1
        }
    }

    /// The spans of inputs that are worth fetching ahead. The parts of one record share their lines.
    pub(super) fn inputs(&self, fields: &[FieldMemory]) -> impl Iterator<Item = &Place> {
        let is_new = |&(at, ours): &(usize, &Place)| {
            let is_beside =
                |known: &Place| known.field == ours.field && known.start.abs_diff(ours.start) < ours.stride;
            fields[ours.field].is_input() && !self.places[..at].iter().any(is_beside)
        };
        self.places.iter().enumerate().filter(is_new).map(|(_, place)| place)
    }
}

/// What the other lanes of a carried sum start as. Adding -0 changes nothing, so the first value counts once.
fn no_term(kind: Kind) -> u32 {
    if kind == Kind::Half { 1 << 15 } else { 1 << 31 }
}

impl Batch<'_> {
    /// Hands `keep` the last value of each carried node.
    #[inline]
    pub(crate) fn run_loop(&mut self, entry: &Entry, plan: &Plan, keep: impl FnMut(Held)) {
        self.start_states(entry);
        match (!plan.sweeps.is_empty()).then(|| self.sweep_all(entry, &plan.sweeps)) {
            None => self.run_unswept(entry, plan),
            Some(left) if left.is_empty() => {}
            Some(left) => {
                let all = std::mem::replace(&mut self.members.active, left);
                self.run_unswept(entry, plan);
                self.members.active = all;
            }
        }
        self.last_states(entry, keep)
    }

    fn run_unswept(&mut self, entry: &Entry, plan: &Plan) {
        let (trips, members, active) = (entry.over.len, self.members.len, self.members.active.len());
        let is_quicker = |passes: &&Passes| {
            let (by_piece, by_trip) = (passes.effort, plan.trips.effort);
            let in_passes = active * (PIECE_START * by_piece.starts + trips * SINGLY * by_piece.singles);
            let in_trips = trips * (START * by_trip.starts + active * SINGLY * by_trip.singles);
            !entry.over.is_common() || in_passes <= in_trips + trips * (members - active) * by_trip.starts
        };
        match plan.passes.as_ref().filter(is_quicker) {
            Some(passes) => self.run_passes(entry, passes),
            None => self.run_by_trip(entry, &plan.trips),
        }
    }

    /// Lays out the states: for each carried node, for each member, [`Entry::width`] words.
    fn start_states(&mut self, entry: &Entry) {
        let (states, width) = (&mut self.room.states, entry.width);
        states.clear();
        for (carried, _) in entry.body.carried() {
            let Node { kind, source, .. } = entry.body.nodes[carried];
            let (first, start) = (self.room.registers.get(entry.outers[usize::from(source)]), states.len());
            states.resize(start + self.members.len * width, no_term(kind));
            match &mut states[start..] {
                states if width == 1 => first.copy_to(states),
                states => {
                    states.chunks_exact_mut(width).enumerate().for_each(|(at, state)| state[0] = first.of(at))
                }
            }
        }
    }

    fn last_states(&mut self, entry: &Entry, mut keep: impl FnMut(Held)) {
        let (members, width) = (&self.members, entry.width);
        let last = |((_, next), states): ((usize, usize), &mut [u32])| {
            if let (2.., Action::Compute(kernel)) = (entry.lanes_of(next), entry.body.nodes[next].action) {
                for &member in &members.active {
                    if fold_lanes(kernel, &mut states[member * width..][..width]) & INVALID != 0 {
                        self.units[self.worker].set_invalid(members, member);
                    }
                }
            }
            keep(self.room.registers.make(|_, out| match width {
                1 => out.copy_from_slice(states),
                _ => out.iter_mut().zip(states.chunks_exact(width)).for_each(|(out, state)| *out = state[0]),
            }))
        };
        entry.body.carried().zip(self.room.states.chunks_exact_mut(members.len * width)).for_each(last)
    }
}

/// Folds the upper half of the lanes into the lower, until the first has them all.
fn fold_lanes(kernel: &Kernel, mut lanes: &mut [u32]) -> Flags {
    let mut all = 0;
    while let (low @ [_, ..], high) = lanes.split_at_mut(lanes.len() / 2) {
        for (low, high) in low.iter_mut().zip(high) {
            let (bits, flags) = kernel.apply([*low, *high, 0]);
            (*low, all) = (bits, all | flags);
        }
        lanes = low;
    }
    all
}
