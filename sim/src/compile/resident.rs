//! What each tile holds from the start of a program to its end: code, and the state of vertices.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::wiring::Run;
use super::{CompiledSet, CompiledStep};
use crate::{Graph, StepKind};

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Resident {
    pub(crate) code: u64,
    pub(crate) vertex_state: u64,
}

/// Each of the things that are shared among `all`, with how often it is there.
fn tally<'t, T>(all: impl Iterator<Item = &'t Arc<T>>) -> impl Iterator<Item = (&'t T, u64)>
where
    T: 't,
{
    let mut counts = FxHashMap::default();
    all.for_each(|shared| counts.entry(Arc::as_ptr(shared)).or_insert((&**shared, 0)).1 += 1);
    counts.into_values()
}

/// What each tile holds for these steps, which run these sets.
pub(super) fn of(graph: &Graph, steps: &[CompiledStep], sets: &[CompiledSet]) -> Vec<Resident> {
    let (target, branches) =
        (graph.target(), steps.iter().filter(|step| step.kind == StepKind::Branch).count());
    let mut tiles = vec![
        Resident { code: branches as u64 * target.step_code_bytes, vertex_state: 0 };
        target.total_tiles()
    ];
    let moves = steps.iter().filter(|step| matches!(step.kind, StepKind::Exchange | StepKind::Copy));
    for (phase, times) in tally(moves.map(|step| &step.phase)) {
        phase.tile_cycles.iter().for_each(|&(tile, _)| tiles[tile].code += times * target.step_code_bytes);
        for &(tile, count) in &phase.messages {
            tiles[tile].code += times * count * target.message_code_bytes;
        }
    }
    for (wiring, times) in tally(sets.iter().map(|set| &set.wiring)) {
        wiring.state.iter().for_each(|&(tile, _)| tiles[tile].code += times * target.step_code_bytes);
    }
    // A set has one state, however many steps run it.
    let mut seen = FxHashSet::default();
    let distinct = Vec::from_iter(sets.iter().filter(|set| seen.insert(std::ptr::from_ref(set.vertices))));
    for (wiring, times) in tally(distinct.iter().map(|set| &set.wiring)) {
        wiring.state.iter().for_each(|&(tile, state)| tiles[tile].vertex_state += times * state);
    }
    add_vertex_code(graph, &distinct, &mut tiles);
    tiles
}

/// Vertices of one name share their code on a tile, which is as large as the largest of them needs.
fn add_vertex_code(graph: &Graph, sets: &[&CompiledSet], tiles: &mut [Resident]) {
    let (mut seen, mut code) = (FxHashSet::default(), FxHashMap::default());
    for set in
        sets.iter().filter(|set| set.wiring.probed.is_none() && seen.insert(&raw const *set.vertices.arrays))
    {
        let (wiring, mut measured) = (&set.wiring, FxHashMap::default());
        let names = Vec::from_iter((0..wiring.classes.len()).map(|class| set.vertex(class).name()));
        let name = |run: &Run| names[wiring.first_member(run).class];
        for runs in wiring.runs.chunk_by(|a, b| std::ptr::eq(name(a), name(b))) {
            let name = name(&runs[0]);
            let bytes = *measured.entry(name).or_insert_with(|| set.code_bytes(graph, name) as u32);
            let held = code.entry(name).or_insert_with(|| vec![0; tiles.len()]);
            for tile in runs.iter().map(|run| run.tile as usize) {
                tiles[tile].code += u64::from(bytes.saturating_sub(held[tile]));
                held[tile] = held[tile].max(bytes);
            }
        }
    }
}
