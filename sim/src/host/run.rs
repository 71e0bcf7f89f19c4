//! Chooses how the host runs a loop for the members of a batch.
//!
//! [A trip at a time](super::trips) always works, and defines the result. [Passes](super::passes) over blocks of trips
//! are quicker for all but short loops, and [a sweep](super::sweeps) is quicker still for one that only reduces a span.

use smallvec::SmallVec;

use super::batch::Batch;
use super::body::{Action, Body, Kind, Node};
use super::kernel::{Folding, Kernel};
use super::memory::Place;
use super::passes::Passes;
use super::registers::Held;
use super::sweeps::Sweep;
use crate::isa::{Flags, INVALID};

/// Passes pay for each member, so a large batch does a loop of this many trips or fewer a trip at a time.
const FEW_TRIPS: usize = 12;

/// The last value of each carried node.
pub(crate) type Last = SmallVec<[Held; 4]>;

/// The short cuts that a body allows. The default has none.
#[derive(Default)]
pub(crate) struct Plan {
    sweep: Option<Sweep>,
    passes: Option<Passes>,
}

impl Plan {
    pub(crate) const TRIPS_WEIGHED: u64 = 1024;

    /// About how many instructions outside a loop take the host as long as [`Self::TRIPS_WEIGHED`] trips of `body`.
    pub(crate) fn work(&self, body: &Body) -> u64 {
        match self {
            Self { sweep: Some(_), .. } => 4,
            Self { passes: Some(_), .. } => 16 * body.nodes.len() as u64,
            _ => Self::TRIPS_WEIGHED * body.nodes.len() as u64,
        }
    }

    pub(crate) fn new(body: &Body) -> Self {
        Self { sweep: Sweep::of(body), passes: Passes::of(body) }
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
}

impl Entry<'_> {
    /// How many lanes of a carried value are kept apart, given the node of its next value. Only a sum's order matters.
    pub(super) fn lanes_of(&self, next: usize) -> usize {
        if matches!(self.body.nodes[next].action, Action::Compute(Kernel { folding: Folding::ByLane, .. })) {
            self.lanes
        } else {
            1
        }
    }

    /// The words that each member has for each carried node.
    pub(super) fn width(&self) -> usize {
        self.body.carried().map(|(_, next)| self.lanes_of(next)).max().unwrap_or(1)
    }
}

/// What the other lanes of a carried sum start as. Adding -0 changes nothing, so the first value counts once.
pub(super) fn no_term(kind: Kind) -> u32 {
    if kind == Kind::Half { 1 << 15 } else { 1 << 31 }
}

impl Batch<'_> {
    pub(crate) fn run_loop(&mut self, entry: &Entry, plan: &Plan) -> Last {
        let Some(sweep) = &plan.sweep else { return self.run_unswept(entry, plan) };
        self.start_states(entry);
        let left = self.sweep(entry, sweep);
        let swept = self.last_states(entry);
        if left.is_empty() {
            return swept;
        }
        let all = std::mem::replace(&mut self.members.active, left);
        let others = self.run_unswept(entry, plan);
        let last = others.into_iter().zip(swept).map(|(other, swept)| self.merge(other, swept)).collect();
        self.members.active = all;
        last
    }

    fn run_unswept(&mut self, entry: &Entry, plan: &Plan) -> Last {
        // A trip at a time, each instruction is one SIMD loop over the members.
        let (trips, members) = (entry.over.len, self.members.active.len());
        let is_short = |passes: &Passes| {
            if passes.has_scan { trips <= members } else { trips <= FEW_TRIPS.min(members / 2) }
        };
        match plan
            .passes
            .as_ref()
            .filter(|passes| !entry.over.is_common() || members < FEW_TRIPS || !is_short(passes))
        {
            Some(passes) => {
                self.start_states(entry);
                self.run_passes(entry, passes);
                self.last_states(entry)
            }
            None => self.run_by_trip(entry),
        }
    }

    /// Lays out the states: for each carried node, for each member, [`Entry::width`] words.
    fn start_states(&mut self, entry: &Entry) {
        let (states, width) = (&mut self.room.states, entry.width());
        states.clear();
        for (carried, _) in entry.body.carried() {
            let Node { kind, source, .. } = entry.body.nodes[carried];
            let (first, start) = (self.room.registers.get(entry.outers[usize::from(source)]), states.len());
            states.resize(start + self.members.len * width, no_term(kind));
            states[start..]
                .chunks_exact_mut(width)
                .enumerate()
                .for_each(|(member, state)| state[0] = first.of(member));
        }
    }

    fn last_states(&mut self, entry: &Entry) -> Last {
        let (members, width) = (&self.members, entry.width());
        let last = |((_, next), states): ((usize, usize), &mut [u32])| {
            if let (2.., Action::Compute(kernel)) = (entry.lanes_of(next), entry.body.nodes[next].action) {
                for &member in &members.active {
                    if fold_lanes(kernel, &mut states[member * width..][..width]) & INVALID != 0 {
                        self.units[self.worker].set_invalid(members, member);
                    }
                }
            }
            self.room.registers.make(|_, out| {
                out.iter_mut().zip(states.chunks_exact(width)).for_each(|(out, state)| *out = state[0])
            })
        };
        entry.body.carried().zip(self.room.states.chunks_exact_mut(members.len * width)).map(last).collect()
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
