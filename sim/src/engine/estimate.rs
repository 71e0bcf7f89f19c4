//! Times vertices with no data: each distinct one, or a sample of them, runs once on seeded synthetic values.

use std::hash::Hash;
use std::rc::Rc;
use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;

use super::synthetic::{self, SpotChecks};
use super::{Engine, Mode, slowest};
use crate::compile::lowered::Lowered;
use crate::compile::{CompiledSet, CompiledStep, Effect, Key, Member, Wiring, telling_tiles};
use crate::graph::compute_set::{Arrays, Given};
use crate::timing::vertices::{SetTiming, Timing};
use crate::{Graph, Part, Result, Tensor};

/// A quote times all the vertices of a set that has no more classes than this.
const FEW_CLASSES: usize = 8;

/// Of like classes that [may be sampled](crate::Vertex::may_be_sampled), this many are timed.
const SAMPLES: usize = 4;

/// Sets that agree in these take the same time: their arrays, their wiring, and the constants that they read.
type Likeness = (*const Arrays, *const Wiring, Vec<usize>);

/// Each vertex that an estimate has timed, by all that the timing depends on.
#[derive(Default)]
struct Timings(Mutex<FxHashMap<Key, Timing>>);

pub(super) struct Estimate<'e> {
    graph: &'e Graph,
    engine: &'e Engine,
    spot_checks: SpotChecks,
    /// Whether to time the vertices of every tile, however many differ, or only those of the tiles that tell.
    is_exact: bool,
    by_number: Vec<Option<Rc<SetTiming>>>,
    by_likeness: FxHashMap<Likeness, Rc<SetTiming>>,
}

impl Mode for Estimate<'_> {
    fn perform(&mut self, step: &CompiledStep) -> Result<Option<Rc<SetTiming>>> {
        let Effect::Compute(number) = step.effect else { return Ok(None) };
        if self.by_number[number].is_none() {
            let set = &self.engine.compiled().sets[number];
            if self.is_exact {
                self.spot_checks.check(self.engine, set)?;
            }
            let constants =
                set.vertices.variables.iter().copied().filter(|&variable| self.is_constant(variable));
            let likeness = (&raw const *set.vertices.arrays, Arc::as_ptr(&set.wiring), constants.collect());
            let timing = self.by_likeness.get(&likeness).cloned().map_or_else(|| self.time_set(set), Ok)?;
            self.by_likeness.insert(likeness, Rc::clone(&timing));
            self.by_number[number] = Some(timing);
        }
        Ok(self.by_number[number].clone())
    }

    fn holds(&mut self, _: &CompiledStep, _: &Tensor, expected: bool) -> Result<bool> {
        Ok(expected)
    }
}

impl<'e> Estimate<'e> {
    pub(super) fn new(engine: &'e Engine, is_exact: bool) -> Self {
        let (by_number, (spot_checks, by_likeness)) =
            (vec![None; engine.compiled().sets.len()], Default::default());
        Self { graph: engine.graph(), engine, spot_checks, is_exact, by_number, by_likeness }
    }

    fn is_constant(&self, variable: usize) -> bool {
        self.graph.variables[variable].constant.is_some()
    }

    fn time_set(&self, set: &CompiledSet) -> Result<Rc<SetTiming>> {
        let (target, arrays, classes) = (self.graph.target(), &set.vertices.arrays, set.wiring.classes.len());
        let is_thinned = !self.is_exact && classes > FEW_CLASSES;
        let only = is_thinned.then(|| telling_tiles(arrays, target.total_tiles())).flatten();
        // Members of a class differ in time only by the constants that they read.
        let reads_constant = |view: &Tensor| {
            view.pieces.iter().any(|piece| self.is_constant(set.vertices.variables[piece.variable]))
        };
        let constants = Vec::from_iter(arrays.all.iter().map(|array| {
            Vec::from_iter(array.connections.iter().filter_map(|(_, given)| match given {
                Given::Parts(view, parts) if reads_constant(view) => Some(parts),
                _ => None,
            }))
        }));
        let parts_of = |member: Member| {
            constants[member.array]
                .iter()
                .map(move |parts| -> (usize, Part) { (member.array, parts.get(member.index)) })
        };
        let (mut queue, mut alone) = (self.engine.queue(set), Lowered::new(set));
        let samples = samples(set);
        let mut latest: Vec<Option<(Member, Timing)>> = vec![None; classes];
        for member in set.wiring.members(|tile| only.is_none_or(|only| only.contains(&tile))) {
            let (_, timing) = match &mut latest[samples[member.class]] {
                Some(known) if parts_of(known.0).eq(parts_of(member)) => known,
                other => {
                    alone.fill(std::iter::once(member));
                    other.insert((member, self.time(set, &alone)?))
                }
            };
            queue.add(member.tile, member.class, timing);
        }
        let mut timing = queue.finish();
        slowest::add_listings(set, &mut timing, |alone, listing| {
            synthetic::run(self.graph, alone, self.engine.options, Some(listing), |_, _| ())
        })?;
        Ok(Rc::new(timing))
    }

    /// Times the one vertex of `set`, unless the graph has had one like it timed.
    fn time(&self, whole: &CompiledSet, set: &Lowered) -> Result<Timing> {
        let (call, mut key) = (&set.calls[0], whole.key(set.calls[0].class));
        for (field, bound) in set.bounds(call).iter().enumerate() {
            set.with_pieces(bound, |pieces| {
                let constants = pieces.iter().filter(|piece| self.is_constant(piece.variable));
                constants.for_each(|piece| (field, piece).hash(&mut key));
            });
        }
        let Timings(known) = &*self.graph.notes.get();
        let known = || known.lock().expect("no panic holds the lock");
        if let Some(&timing) = known().get(&key) {
            return Ok(timing);
        }
        crate::interrupt::check()?;
        let timing = synthetic::run(self.graph, set, self.engine.options, None, |timing, _| timing)?;
        known().insert(key, timing);
        Ok(timing)
    }
}

/// For each class, one that shares a timing with it. Most are their own.
fn samples(set: &CompiledSet) -> Vec<usize> {
    let (mut samples, mut alike) =
        (Vec::from_iter(0..set.wiring.classes.len()), FxHashMap::<_, Vec<_>>::default());
    for class in (0..samples.len()).filter(|&class| set.vertex(class).may_be_sampled()) {
        let lens = Vec::from_iter(set.wiring.fields(class).1.iter().map(|shape| shape.len));
        alike.entry((set.vertex(class).name(), lens)).or_default().push(class);
    }
    for some in alike.values().flat_map(|all| all.chunks(all.len().div_ceil(SAMPLES))) {
        some.iter().for_each(|&class| samples[class] = some[0]);
    }
    samples
}
