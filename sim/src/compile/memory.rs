//! Places everything in tile memory, so that what is never live together shares space.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::CompiledStep;
use crate::{Graph, Memory, MemoryCategory, Result};

/// How many variables a report or an error names.
const NAMED: usize = 5;

/// Bytes on some tiles that are live over some steps.
pub(crate) struct Allocation {
    pub(crate) name: String,
    pub(crate) category: MemoryCategory,
    pub(crate) steps: RangeInclusive<usize>,
    pub(crate) tile_bytes: Vec<(usize, u64)>,
}

/// What each tile holds from start to end, besides its stacks.
#[derive(Clone, Copy, Default)]
pub(crate) struct Resident {
    pub(crate) code: u64,
    pub(crate) vertex_state: u64,
}

/// Ranges of steps, for the variables that a program uses. A graph may have many more.
type Lives = BTreeMap<usize, Vec<RangeInclusive<usize>>>;

/// When each variable holds a value that a later step may read.
pub(crate) fn lifetimes(graph: &Graph, steps: &[CompiledStep], loops: &[RangeInclusive<usize>]) -> Lives {
    let mut lives = Lives::new();
    let replaces = |step: &CompiledStep, variable: usize| {
        !step.conditional
            && !step.uses.reads.contains(&variable)
            && step.uses.writes.get(&variable) == Some(&graph.variables[variable].len)
    };
    for (index, step) in steps.iter().enumerate() {
        for variable in step.uses.variables() {
            let ranges = lives.entry(variable).or_default();
            match ranges.last_mut() {
                Some(life) if !replaces(step, variable) => *life = *life.start()..=step.needs_until,
                _ => ranges.push(index..=step.needs_until),
            }
        }
    }
    // A value that a loop takes from before it, or from its last trip, must survive the whole loop.
    for body in loops {
        let mut seen = rustc_hash::FxHashSet::default();
        for step in &steps[body.clone()] {
            let carried =
                step.uses.variables().filter(|&variable| seen.insert(variable) && !replaces(step, variable));
            carried.for_each(|variable| lives.entry(variable).or_default().push(body.clone()));
        }
    }
    for (&variable, life) in &mut lives {
        if graph.variables[variable].constant.is_some() {
            life.push(0..=steps.len() - 1);
        }
        life.sort_by_key(|steps| *steps.start());
        life.dedup_by(|later, earlier| {
            let overlaps = later.start() <= earlier.end();
            if overlaps {
                *earlier = *earlier.start()..=*later.end().max(earlier.end());
            }
            overlaps
        });
    }
    lives
}

/// Turns variables' lifetimes into allocations.
pub(crate) fn of_variables(graph: &Graph, lives: &Lives) -> Result<Vec<Allocation>> {
    let mut allocations = Vec::new();
    for (&index, life) in lives {
        let variable = &graph.variables[index];
        for steps in life {
            let held = graph.layout(index)?.held.iter();
            let tile_bytes =
                held.map(|&(tile, elements)| (tile, (elements * variable.dtype.bytes()) as u64)).collect();
            allocations.push(Allocation {
                name: variable.name.clone(),
                category: MemoryCategory::Variables,
                steps: steps.clone(),
                tile_bytes,
            });
        }
    }
    Ok(allocations)
}

#[derive(Clone, Copy)]
struct Placed {
    address: u64,
    bytes: u64,
    allocation: usize,
}

/// A tile's highest address so far, and what was live when it was reached.
#[derive(Clone, Copy, Default)]
struct Peak {
    end: u64,
    step: usize,
    /// Variables, exchange buffers and scratch.
    live: [u64; 3],
}

/// Gives each allocation the lowest aligned address that is free, in the order that they become live.
/// Sets each step's live bytes, and returns the report and the step at which the fullest tile peaks.
pub(crate) fn place(
    graph: &Graph,
    mut allocations: Vec<Allocation>,
    resident: &[Resident],
    steps: &mut [CompiledStep],
) -> (Memory, usize) {
    let target = graph.target();
    let fixed = |tile: usize| target.stack_bytes + resident[tile].code + resident[tile].vertex_state;
    // Among those born together the longest-lived go lowest, which leaves the fewest holes.
    allocations
        .sort_by_key(|allocation| (*allocation.steps.start(), std::cmp::Reverse(*allocation.steps.end())));
    let mut placed: Vec<smallvec::SmallVec<[Placed; 3]>> = Vec::new();
    let mut peaks = vec![Peak::default(); resident.len()];
    let mut live: Vec<u64> = (0..resident.len()).map(fixed).collect();
    let mut dying: Vec<Vec<usize>> = vec![Vec::new(); steps.len()];
    let mut born = allocations.iter().enumerate().peekable();
    for (now, step) in steps.iter_mut().enumerate() {
        while let Some((index, allocation)) = born.next_if(|(_, allocation)| *allocation.steps.start() == now)
        {
            dying[*allocation.steps.end()].push(index);
            let tiles = allocation.tile_bytes.last().map_or(0, |&(tile, _)| tile + 1);
            placed.resize_with(placed.len().max(tiles), Default::default);
            for &(tile, bytes) in &allocation.tile_bytes {
                let blocks = &mut placed[tile];
                let after = |block: &Placed| {
                    (block.address + block.bytes).next_multiple_of(target.data_path_bytes as u64)
                };
                let (mut address, mut at) = (0, 0);
                while blocks.get(at).is_some_and(|next| address + bytes > next.address) {
                    (address, at) = (after(&blocks[at]), at + 1);
                }
                blocks.insert(at, Placed { address, bytes, allocation: index });
                live[tile] += bytes;
                let peak = &mut peaks[tile];
                if address + bytes > peak.end || peak.step == now {
                    *peak = Peak { end: peak.end.max(address + bytes), step: now, live: [0; 3] };
                    blocks.iter().for_each(|block| {
                        peak.live[allocations[block.allocation].category as usize] += block.bytes
                    });
                }
            }
        }
        step.live_bytes = live.iter().copied().max().unwrap_or(0);
        for &index in &dying[now] {
            for &(tile, bytes) in &allocations[index].tile_bytes {
                placed[tile].retain(|block| block.allocation != index);
                live[tile] -= bytes;
            }
        }
    }

    let total = |tile: usize| fixed(tile) + peaks[tile].end;
    let peak_tile = (0..resident.len()).rev().max_by_key(|&tile| total(tile)).unwrap_or(0);
    let peak_step = peaks[peak_tile].step;
    let there = |allocation: &Allocation| {
        let at = allocation.tile_bytes.binary_search_by_key(&peak_tile, |&(tile, _)| tile).ok()?;
        allocation.steps.contains(&peak_step).then(|| (allocation.name.clone(), allocation.tile_bytes[at].1))
    };
    let mut largest: Vec<_> = allocations.iter().filter_map(there).collect();
    largest.sort_by_key(|&(_, bytes)| std::cmp::Reverse(bytes));
    largest.truncate(NAMED);
    let per_tile =
        |category, bytes: &dyn Fn(usize) -> u64| (category, (0..resident.len()).map(bytes).collect());
    let categories = vec![
        per_tile(MemoryCategory::Variables, &|tile| peaks[tile].live[0]),
        per_tile(MemoryCategory::ExchangeBuffers, &|tile| peaks[tile].live[1]),
        per_tile(MemoryCategory::Scratch, &|tile| peaks[tile].live[2]),
        per_tile(MemoryCategory::VertexState, &|tile| resident[tile].vertex_state),
        per_tile(MemoryCategory::Code, &|tile| resident[tile].code),
        per_tile(MemoryCategory::Stacks, &|_| target.stack_bytes),
        per_tile(MemoryCategory::Gaps, &|tile| peaks[tile].end - peaks[tile].live.iter().sum::<u64>()),
    ];
    let peak_tile_bytes = total(peak_tile);
    let excess_bytes = peak_tile_bytes.saturating_sub(target.tile_bytes);
    (Memory { peak_tile_bytes, peak_tile, excess_bytes, categories, largest }, peak_step)
}
