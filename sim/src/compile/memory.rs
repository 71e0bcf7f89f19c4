//! Places everything in tile memory, so that what is never live together shares space.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use smallvec::SmallVec;

use super::CompiledStep;
use super::space::Space;
use crate::MemoryCategory::{Code, ExchangeBuffers, Gaps, Scratch, Stacks, Variables, VertexState};
use crate::{Error, Graph, Memory, MemoryCategory, PerTile, Result, Target};

/// How many variables a report or an error names.
const NAMED: usize = 5;

/// Bytes on some tiles that are live over some steps.
pub(crate) struct Allocation {
    pub(crate) name: String,
    pub(crate) category: MemoryCategory,
    pub(crate) steps: RangeInclusive<usize>,
    /// How many units each tile has.
    pub(crate) units: Arc<PerTile>,
    pub(crate) unit_bytes: u64,
    pub(crate) is_interleaved: bool,
}

impl Allocation {
    /// The ranges of tiles that have the same bytes, with those.
    fn tile_bytes(&self) -> impl Iterator<Item = (Range<usize>, u64)> {
        self.units.nonzero().map(|(tiles, units)| (tiles, units * self.unit_bytes))
    }
}

/// Where everything went.
pub(crate) struct Placement {
    pub(crate) memory: Memory,
    #[cfg(test)]
    pub(crate) placed: Vec<super::audit::Placed>,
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
            allocations.push(Allocation {
                name: variable.name.clone(),
                category: Variables,
                steps: steps.clone(),
                units: Arc::clone(&graph.layout(index)?.held),
                unit_bytes: variable.dtype.bytes() as u64,
                is_interleaved: interleaved.contains(&index),
            });
        }
    }
    Ok(allocations)
}

/// Neighbouring tiles that hold the same at every step, and so are placed once.
#[derive(Default)]
struct Group {
    tiles: Range<usize>,
    /// Addresses count from the interleaved end of the memory, where room is kept for what must be there.
    space: Space,
    /// Where each live block ends, in order, without its padding.
    ends: SmallVec<[u64; 4]>,
    /// The variables, exchange buffers and scratch that are live.
    live: [u64; 3],
    /// The highest address so far, the step that reached it, and what was live then.
    end: u64,
    peak_step: usize,
    at_peak: [u64; 3],
}

/// The groups of all tiles, or of only those that were `probed`; and for each tile, how many start before it.
fn groups(
    allocations: &[Allocation],
    resident: &[Resident],
    probed: &BTreeSet<usize>,
) -> (Vec<Group>, Vec<u32>) {
    let (tiles, mut starts) = (resident.len(), vec![0; resident.len() + 1]);
    if probed.is_empty() {
        let mut seen = rustc_hash::FxHashSet::default();
        let distinct = allocations.iter().filter(|allocation| seen.insert(Arc::as_ptr(&allocation.units)));
        for (tiles, _) in distinct.flat_map(Allocation::tile_bytes) {
            (starts[tiles.start], starts[tiles.end]) = (1, 1);
        }
        starts[1..]
            .iter_mut()
            .zip(resident.windows(2))
            .for_each(|(start, pair)| *start |= u32::from(pair[0] != pair[1]));
        (starts[0], starts[tiles]) = (1, 0);
    }
    probed.iter().for_each(|&tile| starts[tile] = 1);
    let mut groups: Vec<Group> = Vec::with_capacity(starts.iter().sum::<u32>() as usize);
    for (tile, start) in starts.iter_mut().enumerate() {
        if std::mem::replace(start, groups.len() as u32) == 1 {
            groups.push(Group { tiles: tile..tile + 1, ..Group::default() });
        } else if let Some(group) = groups.last_mut().filter(|_| probed.is_empty() && tile < tiles) {
            group.tiles.end += 1;
        }
    }
    (groups, starts)
}

/// Gives each allocation that must be interleaved its address in each group that has it, and keeps room for them.
fn place_interleaved(
    target: &Target,
    allocations: &[Allocation],
    groups: &mut [Group],
    holders: impl Fn(Range<usize>) -> Range<usize>,
) -> Result<BTreeMap<usize, Vec<u64>>> {
    let (vector, mut addresses) = (target.data_path_bytes as u64, BTreeMap::<_, Vec<_>>::new());
    // Each group's space, and its blocks with their last steps.
    let mut spaces: Vec<(Space, Vec<(usize, Range<u64>)>)> = Vec::new();
    for (index, allocation) in
        allocations.iter().enumerate().filter(|(_, allocation)| allocation.is_interleaved)
    {
        spaces.resize_with(groups.len(), Default::default);
        let addresses = addresses.entry(index).or_default();
        for (at, bytes) in
            allocation.tile_bytes().flat_map(|(tiles, bytes)| holders(tiles).map(move |at| (at, bytes)))
        {
            let ((space, blocks), group) = (&mut spaces[at], &mut groups[at]);
            blocks
                .extract_if(.., |(last, _)| *last < *allocation.steps.start())
                .for_each(|(_, block)| space.free(block));
            let block = space.take(bytes.next_multiple_of(2 * vector));
            let (needed, available) = (block.start + bytes, target.interleaved_bytes);
            if needed > available {
                let (tile, name) = (group.tiles.start, allocation.name.clone());
                return Err(Error::OutOfInterleavedMemory { tile, name, needed, available });
            }
            group.space.start_above(needed.next_multiple_of(vector));
            addresses.push(block.start);
            blocks.push((*allocation.steps.end(), block));
        }
    }
    Ok(addresses)
}

/// Places allocations in the order that they become live, on all tiles or on only those that were `probed`. Sets
/// each step's live bytes.
pub(crate) fn place(
    graph: &Graph,
    mut allocations: Vec<Allocation>,
    resident: &[Resident],
    probed: &BTreeSet<usize>,
    steps: &mut [CompiledStep],
) -> Result<Placement> {
    let target = graph.target();
    let held = |group: &Group| resident[group.tiles.start];
    let fixed = |group: &Group| target.stack_bytes + held(group).code + held(group).vertex_state;
    let padded =
        |bytes: u64| (bytes + target.data_path_bytes as u64 - 1) & !(target.data_path_bytes as u64 - 1);
    // Among those born together the longest-lived go lowest, which leaves the fewest holes.
    allocations
        .sort_by_key(|allocation| (*allocation.steps.start(), std::cmp::Reverse(*allocation.steps.end())));
    let (mut groups, numbers) = groups(&allocations, resident, probed);
    let holders = |tiles: Range<usize>| numbers[tiles.start] as usize..numbers[tiles.end] as usize;
    let mut interleaved = place_interleaved(target, &allocations, &mut groups, holders)?;
    // What each group reaches to, and how much of that is gaps.
    let extent = |group: &Group| {
        let top = group.ends.last().copied().unwrap_or(0);
        (fixed(group) + top, top - group.live.iter().sum::<u64>())
    };
    let (mut fullest, mut has_changed) = ((0, 0), true);
    // For each step, the allocations that end with it, each with its address in each group that has it.
    let mut dying: Vec<Vec<(&Allocation, Vec<u64>)>> = vec![Vec::new(); steps.len()];
    let mut born = allocations.iter().enumerate().peekable();
    #[cfg(test)]
    let mut placed = Vec::new();
    for (now, step) in steps.iter_mut().enumerate() {
        while let Some((index, allocation)) = born.next_if(|(_, allocation)| *allocation.steps.start() == now)
        {
            let (mut addresses, mut given) =
                (Vec::new(), interleaved.remove(&index).unwrap_or_default().into_iter());
            for (tiles, bytes) in allocation.tile_bytes() {
                for group in &mut groups[holders(tiles)] {
                    let address = given.next().unwrap_or_else(|| group.space.take(padded(bytes)).start);
                    addresses.push(address);
                    group.live[allocation.category as usize] += bytes;
                    match group.ends.last() {
                        Some(&top) if top > address => group
                            .ends
                            .insert(group.ends.partition_point(|&end| end <= address), address + bytes),
                        _ => group.ends.push(address + bytes),
                    }
                    if group.peak_step == now || address + bytes > group.end {
                        (group.end, group.peak_step, group.at_peak) =
                            (group.end.max(address + bytes), now, group.live);
                    }
                    #[cfg(test)]
                    placed.push(super::audit::Placed {
                        name: allocation.name.clone(),
                        tiles: group.tiles.clone(),
                        steps: allocation.steps.clone(),
                        bytes: address..address + bytes,
                    });
                }
            }
            has_changed |= !addresses.is_empty();
            dying[*allocation.steps.end()].push((allocation, addresses));
        }
        if std::mem::replace(&mut has_changed, !dying[now].is_empty()) {
            fullest = groups.iter().map(extent).max().unwrap_or_default();
        }
        (step.live_bytes, step.gap_bytes) = fullest;
        for (allocation, addresses) in std::mem::take(&mut dying[now]).into_iter().rev() {
            let mut addresses = addresses.into_iter();
            for (tiles, bytes) in allocation.tile_bytes() {
                for (group, address) in groups[holders(tiles)].iter_mut().zip(&mut addresses) {
                    if !allocation.is_interleaved {
                        group.space.free(address..address + padded(bytes));
                    }
                    group.live[allocation.category as usize] -= bytes;
                    match group.ends.last() {
                        Some(&top) if top == address + bytes => _ = group.ends.pop(),
                        _ => _ = group.ends.remove(group.ends.partition_point(|&end| end <= address)),
                    }
                }
            }
        }
    }

    let fullest =
        groups.iter().rev().max_by_key(|group| fixed(group) + group.end).expect("a target has tiles");
    let (peak_tile, peak_step, peak_tile_bytes) =
        (fullest.tiles.start, fullest.peak_step, fixed(fullest) + fullest.end);
    let there = |allocation: &Allocation| {
        let (_, bytes) = allocation.tile_bytes().find(|(tiles, _)| tiles.contains(&peak_tile))?;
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
    Ok(Placement {
        memory: Memory { peak_tile_bytes, peak_tile, peak_step, excess_bytes, categories, largest },
        #[cfg(test)]
        placed,
    })
}
