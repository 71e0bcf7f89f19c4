//! Loops that only reduce one span, each of which the host does in one sweep with no columns.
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
use super::memory::Strip;
use super::registers::Values;
use super::run::Entry;
use super::sums::add_finite;
use super::trips::with_match;
use crate::dtype::WORD;
use crate::isa::float::Add;
use crate::isa::sums::Terms;

/// A sweep fetches for the member that is about this many bytes of work after the one in hand.
const BYTES_AHEAD: usize = 4096;

/// What a whole loop comes to.
pub(super) enum Sweep {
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
    pub(super) fn of(body: &Body) -> Option<Self> {
        let ([stream], reads) = (&body.streams[..], body.reads()) else { return None };
        let load = body.nodes.iter().position(|node| node.action == Action::Load)?;
        let is_work =
            |node: &&Node| !matches!(node.action, Action::Nothing | Action::Carried | Action::Outer);
        let work = body.nodes.iter().filter(is_work).count() - 1;
        stream.is_contiguous.then_some(())?;
        if body.nodes[load].kind == Kind::Word {
            let (kernel, input) = body.fold_of(body.carried().next()?, &reads)?;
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
        let folds: Option<SmallVec<[_; 2]>> =
            body.carried().map(|pair| Some((pair.0, body.fold_of(pair, &reads)?))).collect();
        let folds = folds?;
        let checks = body
            .nodes
            .iter()
            .filter(|node| node.action == Action::FlagNan && usize::from(node.operands[0]) == load)
            .count();
        if folds.len() + checks == work
            && folds
                .iter()
                .all(|(_, (kernel, input))| kernel.folding == Folding::ByExtremes && *input == load)
        {
            return Some(Self::Extremes(
                folds.into_iter().map(|(carried, (kernel, _))| (carried, kernel)).collect(),
            ));
        }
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
    pub(super) fn sweep(&mut self, entry: &Entry, sweep: &Sweep) -> Vec<usize> {
        self.node =
            entry.body.nodes.iter().position(|node| node.action == Action::Load).expect("a sweep has one");
        match entry.body.nodes[self.node].kind {
            Kind::Half => dispatch!(self.room.simd.0, simd => self.sweep_each::<_, u16>(simd, entry, sweep)),
            _ => dispatch!(self.room.simd.0, simd => self.sweep_each::<_, u32>(simd, entry, sweep)),
        }
    }

    #[inline(always)]
    fn sweep_each<S: Simd, F: Lines>(&mut self, simd: S, entry: &Entry, sweep: &Sweep) -> Vec<usize> {
        let Self { members, fields, room: Room { simd: host, registers, states, .. }, units, .. } = self;
        let (place, kind, width, sums) =
            (&entry.places[0], entry.body.nodes[self.node].kind, entry.width(), &mut units[self.worker].sums);
        let (field, strips, trips) =
            (&fields[place.field], place.strips(registers), entry.over.strips(registers));
        let strip_of = |member: usize| strips.of(member).part(0, trips.of(member).len);
        field
            .checked(members, place.is_common() && entry.over.is_common())
            .iter()
            .for_each(|&member| field.check_written(member, strip_of(member)));
        let outers = SmallVec::<[Values; 4]>::from_iter(entry.outers.iter().map(|&held| registers.get(held)));
        if let Sweep::Count(Count { into: Err(_), .. }) | Sweep::Sum(..) = sweep {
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
            let (onwards, len) = (&field.bytes(member)[strip.at..], strip.len);
            let values: &[F] = cast_slice(&onwards[..onwards.len() / size_of::<F>() * size_of::<F>()]);
            let is_nan = |carried: usize| F::truncate(states[state(carried)]).is_nan();
            let done = match *sweep {
                Sweep::Extremes(ref into) if into.iter().any(|&(carried, _)| is_nan(carried)) => None,
                Sweep::Extremes(ref into) => F::extremes(simd, values, len).map(|ends| {
                    for &(carried, kernel) in into {
                        let state = &mut states[state(carried)];
                        *state = ends
                            .into_iter()
                            .fold(*state, |state, end| kernel.apply([state, end.extend(), 0]).0);
                    }
                }),
                Sweep::Words(kernel) => kernel.words.fold.map(|fold| {
                    fold(*host, &mut states[state(1)..][..1], cast_slice(&values[..len]));
                }),
                Sweep::Find { .. } if is_nan(1) => None,
                Sweep::Find { wanted, last } => {
                    F::find(simd, values, len, F::truncate(outers[wanted].of(member)), last).map(|found| {
                        let count = found.map_or(0, |at| if last { at + 1 } else { len - at });
                        states[state(1)] = with_match(kind, states[state(1)], count).0;
                    })
                }
                Sweep::Sum(terms, vectors) => {
                    let sums = &mut sums[member * self.accumulators..][..entry.lanes * vectors];
                    add_finite(*host, sums, terms, &values[..len])
                }
                Sweep::Count(ref count) => {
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
