//! Lowers and prices a program's compute sets side by side, before the compiler reaches them.

use std::collections::BTreeSet;
use std::sync::Mutex;

use rustc_hash::FxHashMap;

use super::lowered::Lowered;
use super::lowering::{Needs, lower};
use crate::timing::exchange::Phase;
use crate::{Graph, Program, Result, limits, threads};

/// Lowering a vertex takes the host about as long as working through this many bytes.
const BYTES_FOR_A_VERTEX: usize = 512;

/// A lowered compute set, with the cost of what moves before and after it.
pub(super) struct Priced<'g> {
    pub(super) lowered: Lowered<'g>,
    pub(super) needs: Vec<Needs>,
    pub(super) before: [Phase; 2],
    pub(super) after: [Phase; 2],
}

impl<'g> Priced<'g> {
    pub(super) fn new(graph: &'g Graph, set: usize, path: String) -> Result<Self> {
        let (lowered, needs, [before, after]) = lower(graph, &graph.compute_sets[set], path)?;
        Ok(Self { lowered, needs, before: before.price(), after: after.price() })
    }
}

/// The sets that were worth doing ahead. One that fails is left out, to fail again in its place, by name.
pub(super) fn lower_sets<'g>(
    graph: &'g Graph,
    program: &Program,
    allowed: usize,
) -> FxHashMap<usize, Priced<'g>> {
    let (mut sets, mut unseen) = (BTreeSet::new(), vec![program]);
    while let Some(program) = unseen.pop() {
        match program {
            Program::Execute(set) if set.graph == graph.id => _ = sets.insert(set.index),
            Program::Sequence(programs) => unseen.extend(programs),
            Program::Named(_, body) | Program::Repeat(_, body) | Program::While { body, .. } => {
                unseen.push(body)
            }
            Program::If { then, otherwise, .. } => unseen.extend([&**then, otherwise]),
            _ => {}
        }
    }
    let vertices: usize = sets.iter().map(|&set| graph.compute_sets[set].instances.len()).sum();
    let (threads, ready) =
        (threads::useful(allowed, vertices * BYTES_FOR_A_VERTEX).min(sets.len()), Mutex::default());
    if threads > 1 && sets.len() <= limits::STEPS {
        threads::share(threads, sets.into_iter(), |set| {
            let priced = Priced::new(graph, set, String::new()).map(|priced| (set, priced));
            FxHashMap::extend(&mut *ready.lock().expect("no panic holds the lock"), priced.ok());
        });
    }
    ready.into_inner().expect("no panic holds the lock")
}
