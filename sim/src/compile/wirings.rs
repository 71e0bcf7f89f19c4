//! Gives each compute set of a program its wiring. Like sets share one, and the others are lowered side by side.

use std::hash::BuildHasher;
use std::sync::{Arc, OnceLock};

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::wiring::{Operand, Wiring};
use super::{Scope, lowering, telling_tiles};
use crate::graph::compute_set::{Arrays, Vertices};
use crate::{Graph, Program, Result, interrupt, limits, threads};

/// A set is compared with at most this many earlier ones that have the same arrays but other variables or vertices.
const LIKE_SETS_TRIED: usize = 16;
/// Lowering a vertex takes about as long as working through this many bytes.
const BYTES_FOR_A_VERTEX: usize = 512;

/// What the compiler first made of some arrays.
#[derive(Default)]
struct Kept(OnceLock<Arc<Wiring>>);

/// A set that is like no earlier one.
struct Original<'g> {
    vertices: &'g Vertices,
    operands: Vec<Operand>,
    wiring: OnceLock<Arc<Wiring>>,
}

pub(super) struct Wirings<'g> {
    graph: &'g Graph,
    scope: Scope,
    originals: Vec<Original<'g>>,
    by_hash: FxHashMap<u64, Vec<usize>>,
    /// The original of each set that does not have its wiring already.
    by_set: FxHashMap<usize, usize>,
}

impl Arrays {
    /// Whether the compiler would make the same of both.
    fn is_like(&self, other: &Self) -> bool {
        let declared = |arrays: &Self, kind: usize| {
            let vertex = &arrays.kinds[kind];
            (vertex.workers(), vertex.table_bytes(), vertex.fields())
        };
        std::ptr::eq(self, other)
            || (self.kinds.len() == other.kinds.len()
                && self.all == other.all
                && (0..self.kinds.len()).all(|kind| declared(self, kind) == declared(other, kind)))
    }
}

impl<'g> Wirings<'g> {
    pub(super) fn new(graph: &'g Graph, program: &Program, scope: Scope, threads: usize) -> Self {
        let (originals, by_hash, by_set) = Default::default();
        let mut wirings = Self { graph, scope, originals, by_hash, by_set };
        wirings.collect(program, 0);
        if scope == Scope::Whole && wirings.originals.len() > 1 {
            let size: usize = wirings.originals.iter().map(|original| original.vertices.size).sum();
            let threads = threads::useful(threads, size * BYTES_FOR_A_VERTEX).min(wirings.originals.len());
            // An error is found again in the program's order, when the set's name is known.
            threads::share(threads, wirings.originals.iter(), |original| _ = wirings.lower(original, ""));
        }
        wirings
    }

    fn collect(&mut self, program: &Program, depth: usize) {
        let mut inner = |program| self.collect(program, depth + 1);
        match program {
            _ if depth > limits::NESTING => {}
            Program::Sequence(all) => all.iter().for_each(inner),
            Program::Named(_, body) | Program::Repeat(_, body) | Program::While { body, .. } => inner(body),
            Program::If { then, otherwise, .. } => [then, otherwise].into_iter().for_each(|arm| inner(arm)),
            Program::Execute(set) if set.graph == self.graph.id => self.add(set.index),
            Program::Execute(_) | Program::Copy(..) | Program::FromHost(..) | Program::ToHost(..) => {}
        }
    }

    fn add(&mut self, set: usize) {
        let vertices = &self.graph.compute_sets[set];
        let (arrays, operands) = (&*vertices.arrays, Operand::all(self.graph, vertices));
        if arrays.notes.get::<Kept>().0.get().is_some_and(|wiring| wiring.operands == operands)
            || self.by_set.contains_key(&set)
        {
            return;
        }
        let others = self.by_hash.entry(FxBuildHasher.hash_one(&arrays.all)).or_default();
        let is_like = |&other: &usize| {
            self.originals[other].operands == operands
                && self.originals[other].vertices.arrays.is_like(arrays)
        };
        let original =
            others.iter().copied().rev().take(LIKE_SETS_TRIED).find(is_like).unwrap_or_else(|| {
                self.originals.push(Original { vertices, operands, wiring: OnceLock::new() });
                *others.push_mut(self.originals.len() - 1)
            });
        self.by_set.insert(set, original);
    }

    fn lower(&self, original: &Original, path: &str) -> Result<Arc<Wiring>> {
        let Original { vertices, operands, wiring } = original;
        if let Some(wiring) = wiring.get() {
            return Ok(Arc::clone(wiring));
        }
        interrupt::check()?;
        let tiles = self.graph.target().total_tiles();
        let probed = if self.scope == Scope::Probe { telling_tiles(&vertices.arrays, tiles) } else { None };
        let new = lowering::lower(self.graph, vertices, operands.clone(), probed, path)?;
        Ok(Arc::clone(wiring.get_or_init(|| new)))
    }

    /// The wiring of a set of the program, which errors call `path`. The set keeps it, unless it is only a probe.
    pub(super) fn of(&self, set: usize, path: &str) -> Result<Arc<Wiring>> {
        let Kept(kept) = &*self.graph.compute_sets[set].arrays.notes.get();
        let Some(&original) = self.by_set.get(&set) else {
            return Ok(Arc::clone(kept.get().expect("it had one when it was collected")));
        };
        let wiring = self.lower(&self.originals[original], path)?;
        if wiring.probed.is_none() {
            kept.get_or_init(|| Arc::clone(&wiring));
        }
        Ok(wiring)
    }
}
