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
use super::memory::FieldMemory;
use super::place::{Strip, Strips};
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
    /// Adds the singles to the lanes of a carried node.
    CarriedSum,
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
        if (work, term, into) == (1, load, Ok(1)) {
            return Some(Self::CarriedSum);
        }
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
            (&entry.places[usize::from(source)], entry.width, &mut units[self.worker].sums);
        let (field, strips, trips) =
            (&fields[place.field], place.strips(registers), entry.over.strips(registers));
        if !field.written.covers_each(&strips.cut_to(trips), &members.active) {
            for &member in &members.active {
                field.written.check(member, strips.of(member).part(0, trips.of(member).len));
            }
        }
        let outers = SmallVec::<[Values; 4]>::from_iter(entry.outers.iter().map(|&held| registers.get(held)));
        if let Work::Count(Count { into: Err(_), .. }) | Work::Sum(..) = work {
            sums.resize(members.len * self.accumulators, 0.0);
        }
        let each = Each { field, strips, trips, active: &members.active };
        let state = |carried: usize, member: usize| ((carried - 1) * members.len + member) * width;
        match *work {
            Work::Extremes(ref into) => {
                let into = SmallVec::<[_; 2]>::from_iter(
                    into.iter().map(|&(carried, kernel)| (carried, kernel, kernel.deciding_ends())),
                );
                each.sweep(
                    #[inline(always)]
                    |member, values: &[F], len| {
                        let ends = F::extremes(simd, values, len)?;
                        for (carried, kernel, deciding) in &into {
                            let state = &mut states[state(*carried, member)];
                            (!F::truncate(*state).is_nan()).then_some(())?;
                            ends[deciding.clone()]
                                .iter()
                                .for_each(|end| *state = kernel.apply([*state, end.extend(), 0]).0);
                        }
                        Some(())
                    },
                )
            }
            Work::Words(kernel) => each.sweep(|member, values, len| {
                kernel
                    .words
                    .fold
                    .map(|fold| _ = fold(*host, &mut states[state(1, member)..][..1], &values[..len]))
            }),
            Work::Find { wanted, last } => each.sweep(
                #[inline(always)]
                |member, values: &[F], len| {
                    let state =
                        Some(&mut states[state(1, member)]).filter(|state| !F::truncate(**state).is_nan())?;
                    let found = F::find(simd, values, len, F::truncate(outers[wanted].of(member)), last)?;
                    *state =
                        with_match(kind, *state, found.map_or(0, |at| if last { at + 1 } else { len - at }))
                            .0;
                    Some(())
                },
            ),
            Work::Sum(terms, vectors) => each.sweep(|member, values: &[F], len| {
                add_finite(
                    *host,
                    &mut sums[member * self.accumulators..][..entry.lanes * vectors],
                    terms,
                    &values[..len],
                )
            }),
            Work::CarriedSum => each.sweep(|member, values: &[F], len| {
                add_finite(
                    *host,
                    cast_slice_mut(&mut states[state(1, member)..][..width]),
                    Terms::Values,
                    &values[..len],
                )
            }),
            Work::Count(ref count) => {
                let [pivots, others] = count.outers.map(|outer| outers[outer]);
                each.sweep(
                    #[inline(always)]
                    |member, values: &[F], len| {
                        let sums = match count.into {
                            Ok(carried) => cast_slice_mut(&mut states[state(carried, member)..][..width]),
                            Err(vectors) => &mut sums[member * self.accumulators..][..entry.lanes * vectors],
                        };
                        count.add(
                            simd,
                            (values, len),
                            [F::truncate(pivots.of(member)), F::truncate(others.of(member))],
                            sums,
                        )
                    },
                )
            }
        }
    }
}

/// What each member of a batch sweeps: as many elements of its strip as it has trips.
struct Each<'e, 'a> {
    field: &'e FieldMemory<'a>,
    strips: Strips<'e>,
    trips: Strips<'e>,
    active: &'e [usize],
}

impl Each<'_, '_> {
    /// Gives `work` each member, its field from the first of those elements on, and their number. Returns the members
    /// that it could not do.
    #[inline(always)]
    fn sweep<F: Lines>(self, mut work: impl FnMut(usize, &[F], usize) -> Option<()>) -> Vec<usize> {
        let Self { field, strips, trips, active } = self;
        let common = strips.common().zip(trips.common()).map(|(strip, trips)| strip.part(0, trips.len));
        let strip_of = |member| common.unwrap_or_else(|| strips.of(member).part(0, trips.of(member).len));
        let bytes = |strip: Strip| strip.len * size_of::<F>();
        let ahead = (BYTES_AHEAD / bytes(strip_of(active[0])).max(1)).clamp(1, active.len().min(16));
        // After the last member comes the first again, most likely for what follows its span.
        let later =
            active[ahead..].iter().map(|&member| (member, 0)).chain(active.iter().map(|&member| (member, 1)));
        let (mut left, is_input) = (Vec::new(), field.is_input());
        for (&member, (later, rounds)) in active.iter().zip(later) {
            if is_input {
                let next = strip_of(later);
                field.fetch(later, next.at + rounds * bytes(next)..next.at + (rounds + 1) * bytes(next));
            }
            let strip = strip_of(member);
            if strip.len == 0 {
                continue;
            }
            let onwards = &field.bytes.of(member)[strip.at..];
            if work(
                member,
                cast_slice(&onwards[..onwards.len() / size_of::<F>() * size_of::<F>()]),
                strip.len,
            )
            .is_none()
            {
                left.push(member);
            }
        }
        left
    }
}
