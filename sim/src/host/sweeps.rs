//! Loops that only reduce spans, each of which the host does in one sweep with no columns.
//!
//! A sweep handles ordinary numbers. Where it meets anything else it changes nothing, and the passes run the loop.

use bytemuck::{cast_slice, cast_slice_mut};
use fearless_simd::{Simd, dispatch};
use smallvec::SmallVec;

use super::batch::{Batch, Room};
use super::body::{Action, Body, Kind, Node};
use super::counts::Count;
use super::kernel::{Folding, Kernel};
use super::lines::Lines;
use super::place::Strip;
use super::registers::Values;
use super::run::Entry;
use super::sums::add_finite;
use super::trips::with_match;
use crate::dtype::WORD;
use crate::isa::float::Add;
use crate::isa::sums::Terms;

/// A sweep fetches for the member that is about this many bytes of work after the one in hand.
const BYTES_AHEAD: usize = 4096;

/// All that a loop does with one of its loads.
pub(super) struct Sweep {
    load: usize,
    work: Work,
}

enum Work {
    /// Folds the least and the greatest element into carried nodes.
    Extremes(SmallVec<[(usize, &'static Kernel); 2]>),
    /// Folds every integer into a carried node.
    Words(&'static Kernel),
    Count(Count),
    /// Adds the elements to so many vectors of accumulators.
    Sum(Terms, usize),
    /// Searches for an outer value.
    Find {
        wanted: usize,
        last: bool,
    },
}

impl Sweep {
    /// The sweeps that do all of `body`, or none.
    pub(super) fn all_of(body: &Body) -> Vec<Self> {
        let loads = Vec::from_iter((0..body.nodes.len()).filter(|&at| body.nodes[at].action == Action::Load));
        let is_work = |node: &&Node| {
            !matches!(node.action, Action::Nothing | Action::Carried | Action::Outer | Action::Load)
        };
        let (work, reads) = (body.nodes.iter().filter(is_work).count(), body.reads());
        let sweeps = match loads[..] {
            _ if body.streams.iter().any(|stream| !stream.is_contiguous) => None,
            [load] if let Some(work) = Work::of(body, &reads, load, work) => Some(vec![Self { load, work }]),
            _ => Self::of_extremes(body, &reads, &loads, work),
        };
        sweeps.unwrap_or_default()
    }

    /// If the body only folds its floats into extremes, and looks for NaN among them. Folding those in again changes
    /// nothing, so it does no harm if only some of the sweeps can be done.
    fn of_extremes(body: &Body, reads: &[usize], loads: &[usize], work: usize) -> Option<Vec<Self>> {
        let extreme = |pair: (usize, usize)| {
            let (kernel, input) = body.fold_of(pair, reads)?;
            (kernel.folding == Folding::ByExtremes && loads.contains(&input))
                .then_some((input, (pair.0, kernel)))
        };
        let folds: Vec<_> = body.carried().map(extreme).collect::<Option<_>>()?;
        let is_check = |&(node, &reads): &(&Node, &usize)| {
            let only_flags = match node.action {
                Action::Compute(kernel) => kernel.compares() && reads == 0,
                action => action == Action::FlagNan,
            };
            only_flags && node.inputs().all(|input| loads.contains(&input))
        };
        let checks = body.nodes.iter().zip(reads).filter(is_check).count();
        let sweep = |&load: &usize| {
            let own = folds.iter().filter(|(input, _)| *input == load).map(|&(_, fold)| fold);
            (body.nodes[load].kind != Kind::Word).then(|| Self { load, work: Work::Extremes(own.collect()) })
        };
        (folds.len() + checks == work).then(|| loads.iter().map(sweep).collect())?
    }
}

impl Work {
    /// For a body with one `load`, and so many other instructions.
    fn of(body: &Body, reads: &[usize], load: usize, work: usize) -> Option<Self> {
        let stream = body.stream(&body.nodes[load]);
        if body.nodes[load].kind == Kind::Word {
            let (kernel, input) = body.fold_of(body.carried().next()?, reads)?;
            let is_all = work == 1 && body.carried().count() == 1 && usize::from(stream.size) == WORD;
            return (is_all && input == load && kernel.folding == Folding::Freely)
                .then_some(Self::Words(kernel));
        }
        if let (1, Some(&Node { action: Action::Find { last }, operands: [_, x, wanted], .. })) =
            (work, body.nodes.last())
        {
            let wanted = body.nodes[usize::from(wanted)].source.into();
            return (usize::from(x) == load && body.carried().count() == 1)
                .then_some(Self::Find { wanted, last });
        }
        if let (1, Some(&Node { action: Action::Accumulate(terms, vectors), operands: [x, ..], .. })) =
            (work, body.nodes.last())
        {
            return (usize::from(x) == load && body.carried().count() == 0)
                .then_some(Self::Sum(terms, vectors.into()));
        }
        let folds: Vec<_> =
            body.carried().map(|pair| Some((pair.0, body.fold_of(pair, reads)?))).collect::<Option<_>>()?;
        let accumulated = |node: &Node| match node.action {
            Action::Accumulate(Terms::Values, vectors) => {
                Some((Err(vectors.into()), node.operands[0].into()))
            }
            _ => None,
        };
        let (into, term) = match folds[..] {
            [] => body.nodes.iter().find_map(accumulated)?,
            [(carried, (kernel, input))] if kernel.is::<Add<u32>>() => (Ok(carried), input),
            _ => return None,
        };
        let count = Count::of(&body.nodes, load, term, into)?;
        (work == count.instructions() && body.vectors == Some(body.nodes[load].kind))
            .then_some(Self::Count(count))
    }
}

impl Batch<'_> {
    /// Does the whole loop for each member that it can. Gives the others.
    pub(super) fn sweep_all(&mut self, entry: &Entry, sweeps: &[Sweep]) -> Vec<usize> {
        let mut left = Vec::new();
        sweeps.iter().for_each(|sweep| left.extend(self.sweep(entry, sweep)));
        if !left.is_empty() {
            left.sort_unstable();
            left.dedup();
        }
        left
    }

    fn sweep(&mut self, entry: &Entry, Sweep { load, work }: &Sweep) -> Vec<usize> {
        self.node = *load;
        match entry.body.nodes[self.node].kind {
            Kind::Half => dispatch!(self.room.simd.0, simd => self.sweep_each::<_, u16>(simd, entry, work)),
            _ => dispatch!(self.room.simd.0, simd => self.sweep_each::<_, u32>(simd, entry, work)),
        }
    }

    #[inline(always)]
    fn sweep_each<S: Simd, F: Lines>(&mut self, simd: S, entry: &Entry, work: &Work) -> Vec<usize> {
        let Self { members, fields, room: Room { simd: host, registers, states, .. }, units, .. } = self;
        let Node { kind, source, .. } = entry.body.nodes[self.node];
        let (place, width, sums) =
            (&entry.places[usize::from(source)], entry.width(), &mut units[self.worker].sums);
        let (field, strips, trips) =
            (&fields[place.field], place.strips(registers), entry.over.strips(registers));
        let strip_of = |member: usize| strips.of(member).part(0, trips.of(member).len);
        if !field.written.covers_each(&strips.cut_to(trips), &members.active) {
            members.active.iter().for_each(|&member| field.written.check(member, strip_of(member)));
        }
        let outers = SmallVec::<[Values; 4]>::from_iter(entry.outers.iter().map(|&held| registers.get(held)));
        if let Work::Count(Count { into: Err(_), .. }) | Work::Sum(..) = work {
            sums.resize(members.len * self.accumulators, 0.0);
        }
        let (mut left, active) = (Vec::new(), &members.active);
        let ahead = (BYTES_AHEAD / (entry.over.len * place.size).max(1)).clamp(1, active.len().min(16));
        for (at, &member) in active.iter().enumerate() {
            // After the last member comes the first again, most likely for what follows its span.
            let (round, later) = if at + ahead < active.len() {
                (0, active[at + ahead])
            } else {
                (1, active[at + ahead - active.len()])
            };
            let (next, len) = (strips.of(later), trips.of(later).len);
            field.fetch(later, Strip { at: next.at + round * len * next.pitch, len, ..next });
            let (strip, state) =
                (strip_of(member), |carried: usize| ((carried - 1) * members.len + member) * width);
            if strip.len == 0 {
                continue;
            }
            let (onwards, len) = (&field.bytes.of(member)[strip.at..], strip.len);
            let values: &[F] = cast_slice(&onwards[..onwards.len() / size_of::<F>() * size_of::<F>()]);
            let is_nan = |carried: usize| F::truncate(states[state(carried)]).is_nan();
            let done = match *work {
                Work::Extremes(ref into) if into.iter().any(|&(carried, _)| is_nan(carried)) => None,
                Work::Extremes(ref into) => F::extremes(simd, values, len).map(|ends| {
                    for &(carried, kernel) in into {
                        let state = &mut states[state(carried)];
                        *state = ends[kernel.deciding_ends()]
                            .iter()
                            .fold(*state, |state, end| kernel.apply([state, end.extend(), 0]).0);
                    }
                }),
                Work::Words(kernel) => kernel.words.fold.map(|fold| {
                    fold(*host, &mut states[state(1)..][..1], cast_slice(&values[..len]));
                }),
                Work::Find { .. } if is_nan(1) => None,
                Work::Find { wanted, last } => {
                    F::find(simd, values, len, F::truncate(outers[wanted].of(member)), last).map(|found| {
                        let count = found.map_or(0, |at| if last { at + 1 } else { len - at });
                        states[state(1)] = with_match(kind, states[state(1)], count).0;
                    })
                }
                Work::Sum(terms, vectors) => {
                    let sums = &mut sums[member * self.accumulators..][..entry.lanes * vectors];
                    add_finite(*host, sums, terms, &values[..len])
                }
                Work::Count(ref count) => {
                    let sums = match count.into {
                        Ok(carried) => cast_slice_mut(&mut states[state(carried)..][..width]),
                        Err(vectors) => &mut sums[member * self.accumulators..][..entry.lanes * vectors],
                    };
                    count.add(
                        simd,
                        (values, len),
                        [
                            F::truncate(outers[count.outers[0]].of(member)),
                            F::truncate(outers[count.outers[1]].of(member)),
                        ],
                        sums,
                    )
                }
            };
            if done.is_none() {
                left.push(member);
            }
        }
        left
    }
}
