//! Places everything in tile memory, so that what is never live together shares space.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Range, RangeInclusive};

use smallvec::SmallVec;

use super::CompiledStep;
use crate::MemoryCategory::{Code, ExchangeBuffers, Gaps, Scratch, Stacks, Variables, VertexState};
use crate::{Error, Graph, Memory, MemoryCategory, PerTile, Result};

/// How many variables a report or an error names.
const NAMED: usize = 5;

/// Bytes on some tiles that are live over some steps.
pub(crate) struct Allocation {
    pub(crate) name: String,
    pub(crate) category: MemoryCategory,
    pub(crate) steps: RangeInclusive<usize>,
    pub(crate) tile_bytes: PerTile,
    pub(crate) is_interleaved: bool,
}

/// What each tile holds from start to end, besides its stacks.
#[derive(Clone, Copy, Default, PartialEq)]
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
pub(crate) fn of_variables(
    graph: &Graph,
    lives: &Lives,
    interleaved: &BTreeSet<usize>,
) -> Result<Vec<Allocation>> {
    let mut allocations = Vec::new();
    for (&index, life) in lives {
        let variable = &graph.variables[index];
        for steps in life {
            let mut tile_bytes = graph.layout(index)?.held.clone();
            tile_bytes.0.iter_mut().for_each(|(_, elements)| *elements *= variable.dtype.bytes() as u64);
            allocations.push(Allocation {
                name: variable.name.clone(),
                category: Variables,
                steps: steps.clone(),
                tile_bytes,
                is_interleaved: interleaved.contains(&index),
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

/// Neighbouring tiles that hold the same at every step, and so are placed once.
#[derive(Default)]
struct Group {
    tiles: Range<usize>,
    /// In order of address.
    blocks: SmallVec<[Placed; 4]>,
    /// What it holds from start to end.
    fixed: u64,
    /// The bytes of its blocks.
    live: u64,
    /// Addresses count from the interleaved end of the memory. This many are kept for what must be there.
    interleaved: u64,
    /// The highest address so far, the step that reached it, and the variables, exchange buffers and scratch then.
    end: u64,
    peak_step: usize,
    at_peak: [u64; 3],
}

/// The groups, and for each tile at which one starts or ends, how many are before it.
fn groups(allocations: &[Allocation], resident: &[Resident]) -> (Vec<Group>, Vec<u32>) {
    let mut cuts = vec![0; resident.len() + 1];
    for (tiles, _) in allocations.iter().flat_map(|allocation| allocation.tile_bytes.nonzero()) {
        (cuts[tiles.start], cuts[tiles.end]) = (1, 1);
    }
    cuts[1..]
        .iter_mut()
        .zip(resident.windows(2))
        .for_each(|(cut, pair)| *cut |= u32::from(pair[0] != pair[1]));
    (cuts[0], cuts[resident.len()]) = (0, 1);
    let (mut groups, mut start) = (Vec::with_capacity(cuts.iter().sum::<u32>() as usize), 0);
    for (tile, cut) in cuts.iter_mut().enumerate().filter(|(_, cut)| **cut == 1) {
        groups.push(Group { tiles: std::mem::replace(&mut start, tile)..tile, ..Group::default() });
        *cut = groups.len() as u32;
    }
    (groups, cuts)
}

impl Group {
    /// Gives a block the lowest aligned address that is free.
    #[inline]
    fn place(&mut self, bytes: u64, (allocation, is_interleaved): (usize, bool), vector: u64) -> u64 {
        let (alignment, mut address) =
            if is_interleaved { (2 * vector, 0) } else { (vector, self.interleaved) };
        let mut at = 0;
        while let Some(next) = self.blocks.get(at).filter(|next| address + bytes > next.address) {
            (address, at) =
                (address.max((next.address + next.bytes + alignment - 1) & !(alignment - 1)), at + 1);
        }
        let block = Placed { address, bytes, allocation };
        if at == self.blocks.len() {
            self.blocks.push(block)
        } else {
            self.blocks.insert(at, block)
        }
        self.live += bytes;
        address + bytes
    }
}

/// Places allocations in the order that they become live. Sets each step's live bytes.
pub(crate) fn place(
    graph: &Graph,
    mut allocations: Vec<Allocation>,
    resident: &[Resident],
    steps: &mut [CompiledStep],
) -> Result<Memory> {
    let target = graph.target();
    let held = |group: &Group| resident[group.tiles.start];
    let fixed = |group: &Group| target.stack_bytes + held(group).code + held(group).vertex_state;
    // Among those born together the longest-lived go lowest, which leaves the fewest holes.
    allocations
        .sort_by_key(|allocation| (*allocation.steps.start(), std::cmp::Reverse(*allocation.steps.end())));
    let (mut groups, numbers) = groups(&allocations, resident);
    let holders = |tiles: Range<usize>| numbers[tiles.start] as usize..numbers[tiles.end] as usize;
    for (index, allocation) in
        allocations.iter().enumerate().filter(|(_, allocation)| allocation.is_interleaved)
    {
        for (tiles, bytes) in allocation.tile_bytes.nonzero() {
            for group in &mut groups[holders(tiles)] {
                group
                    .blocks
                    .retain(|block| allocations[block.allocation].steps.end() >= allocation.steps.start());
                let (vector, tile, available) =
                    (target.data_path_bytes as u64, group.tiles.start, target.interleaved_bytes);
                let needed = group.place(bytes, (index, true), vector);
                if needed > available {
                    return Err(Error::OutOfInterleavedMemory {
                        tile,
                        name: allocation.name.clone(),
                        needed,
                        available,
                    });
                }
                group.interleaved = group.interleaved.max(needed.next_multiple_of(vector));
            }
        }
    }
    groups
        .iter_mut()
        .for_each(|group| (group.fixed, group.live, group.blocks) = (fixed(group), 0, SmallVec::new()));
    let mut dying: Vec<Vec<usize>> = vec![Vec::new(); steps.len()];
    let mut born = allocations.iter().enumerate().peekable();
    for (now, step) in steps.iter_mut().enumerate() {
        while let Some((index, allocation)) = born.next_if(|(_, allocation)| *allocation.steps.start() == now)
        {
            dying[*allocation.steps.end()].push(index);
            for (tiles, bytes) in allocation.tile_bytes.nonzero() {
                for group in &mut groups[holders(tiles)] {
                    let end =
                        group.place(bytes, (index, allocation.is_interleaved), target.data_path_bytes as u64);
                    if group.peak_step == now {
                        group.at_peak[allocation.category as usize] += bytes;
                    } else if end > group.end {
                        (group.peak_step, group.at_peak) = (now, [0; 3]);
                        for block in &group.blocks {
                            group.at_peak[allocations[block.allocation].category as usize] += block.bytes;
                        }
                    }
                    group.end = group.end.max(end);
                }
            }
        }
        let top = |group: &Group| group.blocks.last().map_or(0, |block| block.address + block.bytes);
        let extents = groups.iter().map(|group| (group.fixed + top(group), top(group) - group.live));
        (step.live_bytes, step.gap_bytes) = extents.max().unwrap_or_default();
        for &index in &dying[now] {
            for (tiles, bytes) in allocations[index].tile_bytes.nonzero() {
                for group in &mut groups[holders(tiles)] {
                    let at = group
                        .blocks
                        .iter()
                        .rposition(|block| block.allocation == index)
                        .expect("it was placed");
                    if at + 1 == group.blocks.len() {
                        group.blocks.truncate(at)
                    } else {
                        _ = group.blocks.remove(at)
                    }
                    group.live -= bytes;
                }
            }
        }
    }

    let fullest =
        groups.iter().rev().max_by_key(|group| fixed(group) + group.end).expect("a target has tiles");
    let (peak_tile, peak_step, peak_tile_bytes) =
        (fullest.tiles.start, fullest.peak_step, fixed(fullest) + fullest.end);
    let there = |allocation: &Allocation| {
        let (_, bytes) = allocation.tile_bytes.nonzero().find(|(tiles, _)| tiles.contains(&peak_tile))?;
        Some((allocation.name.clone(), bytes))
    };
    let mut largest: Vec<_> = allocations
        .iter()
        .filter(|allocation| allocation.steps.contains(&peak_step))
        .filter_map(there)
        .collect();
    largest.sort_by_key(|&(_, bytes)| std::cmp::Reverse(bytes));
    largest.truncate(NAMED);
    let mut categories = Vec::from(
        [Variables, ExchangeBuffers, Scratch, VertexState, Code, Stacks, Gaps]
            .map(|category| (category, PerTile::default())),
    );
    for group @ &Group { at_peak: [variables, buffers, scratch], end, .. } in &groups {
        let (Resident { code, vertex_state }, gaps) = (held(group), end - variables - buffers - scratch);
        let all = [variables, buffers, scratch, vertex_state, code, target.stack_bytes, gaps];
        categories
            .iter_mut()
            .zip(all)
            .for_each(|((_, per_tile), bytes)| per_tile.push(group.tiles.len(), bytes));
    }
    let excess_bytes = peak_tile_bytes.saturating_sub(target.tile_bytes);
    let peak_step = steps.get(peak_step).map(CompiledStep::path).unwrap_or_default();
    Ok(Memory { peak_tile_bytes, peak_tile, peak_step, excess_bytes, categories, largest })
}
