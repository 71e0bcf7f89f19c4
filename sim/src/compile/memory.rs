//! Places everything in tile memory, so that what is never live together shares space.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Range, RangeInclusive};

use super::CompiledStep;
use super::groups::Groups;
use super::resident::Resident;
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
    pub(crate) units: PerTile,
    pub(crate) unit_bytes: u64,
    pub(crate) is_interleaved: bool,
}

impl Allocation {
    /// Each group that has some of it, with the bytes.
    fn holders(&self, groups: &Groups) -> Vec<(usize, u64)> {
        let each = |(tiles, units)| groups.among(tiles).map(move |group| (group, units * self.unit_bytes));
        self.units.nonzero().flat_map(each).collect()
    }
}

/// Where everything went.
pub(crate) struct Placement {
    pub(crate) memory: Memory,
    #[cfg(test)]
    pub(crate) placed: Vec<super::audit::Placed>,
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
                units: graph.layout(index)?.held.clone(),
                unit_bytes: variable.dtype.bytes() as u64,
                is_interleaved: interleaved.contains(&index),
            });
        }
    }
    Ok(allocations)
}

/// The memory of a group of tiles.
#[derive(Clone, Default)]
struct Tile {
    /// Addresses count from the interleaved end of the memory. The first space is for what may be anywhere, and
    /// starts above all that the second will need for what must be interleaved.
    spaces: [Space; 2],
    /// The variables, exchange buffers and scratch that are live.
    live: [u64; 3],
    /// The highest address so far, the step that reached it, and what was live then.
    end: u64,
    peak_step: usize,
    at_peak: [u64; 3],
}

impl Tile {
    /// How far its blocks reach, and how much of that is gaps.
    fn extent(&self) -> (u64, u64) {
        let top = self.spaces.iter().find_map(Space::extent).unwrap_or(0);
        (top, top - self.live.iter().sum::<u64>())
    }
}

/// One allocation in one group.
struct Block<'a> {
    allocation: &'a Allocation,
    group: usize,
    bytes: u64,
    /// With its padding.
    addresses: Range<u64>,
}

/// Gives each of `allocations`, which are in order of birth, the lowest addresses that are free. It calls `placed` for
/// each block, and `complete` for each step once its blocks are there.
fn walk<'a>(
    (target, groups, steps): (&Target, &Groups, usize),
    allocations: impl Iterator<Item = &'a Allocation>,
    tiles: &mut [Tile],
    mut placed: impl FnMut(&mut Tile, &Block) -> Result<()>,
    mut complete: impl FnMut(usize, &[Tile]),
) -> Result<()> {
    let (mut born, mut dying) = (allocations.peekable(), Vec::from_iter((0..steps).map(|_| Vec::new())));
    for now in 0..steps {
        while let Some(allocation) = born.next_if(|allocation| *allocation.steps.start() == now) {
            let space = usize::from(allocation.is_interleaved);
            for (group, bytes) in allocation.holders(groups) {
                let addresses =
                    tiles[group].spaces[space].take(bytes, (target.data_path_bytes << space) as u64);
                let block = Block { allocation, group, bytes, addresses };
                tiles[group].live[allocation.category as usize] += bytes;
                placed(&mut tiles[group], &block)?;
                dying[*allocation.steps.end()].push(block);
            }
        }
        complete(now, tiles);
        for Block { allocation, group, bytes, addresses } in std::mem::take(&mut dying[now]).into_iter().rev()
        {
            tiles[group].spaces[usize::from(allocation.is_interleaved)].free(addresses);
            tiles[group].live[allocation.category as usize] -= bytes;
        }
    }
    Ok(())
}

/// Empty tiles that keep room for what must be interleaved.
fn keep_interleaved(
    within @ (target, groups, _): (&Target, &Groups, usize),
    allocations: &[Allocation],
) -> Result<Vec<Tile>> {
    let mut tiles = vec![Tile::default(); groups.tiles.len()];
    if allocations.iter().any(|allocation| allocation.is_interleaved) {
        let keep = |_: &mut Tile, block: &Block| {
            let (needed, available) = (block.addresses.start + block.bytes, target.interleaved_bytes);
            if needed > available {
                let (tile, name) = (groups.tiles[block.group], block.allocation.name.clone());
                return Err(Error::OutOfInterleavedMemory { tile, name, needed, available });
            }
            tiles[block.group].spaces[0].start_above(needed.next_multiple_of(target.data_path_bytes as u64));
            Ok(())
        };
        let interleaved = allocations.iter().filter(|allocation| allocation.is_interleaved);
        walk(within, interleaved, &mut vec![Tile::default(); groups.tiles.len()], keep, |_, _| {})?;
    }
    Ok(tiles)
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
    let fixed = |tile: usize| target.stack_bytes + resident[tile].code + resident[tile].vertex_state;
    // Among those born together the longest-lived go lowest, which leaves the fewest holes.
    allocations
        .sort_by_key(|allocation| (*allocation.steps.start(), std::cmp::Reverse(*allocation.steps.end())));
    let groups = match probed.is_empty() {
        true => Groups::new(resident.len(), allocations.iter().map(|allocation| &allocation.units), fixed),
        false => Groups::only(resident.len(), probed),
    };
    let within = (target, &groups, steps.len());
    let mut tiles = keep_interleaved(within, &allocations)?;
    #[cfg(test)]
    let mut placed = Vec::new();
    let note_peak = |tile: &mut Tile, block: &Block| {
        let (now, end) = (*block.allocation.steps.start(), block.addresses.start + block.bytes);
        if tile.peak_step == now || end > tile.end {
            (tile.end, tile.peak_step, tile.at_peak) = (tile.end.max(end), now, tile.live);
        }
        #[cfg(test)]
        placed.push(super::audit::Placed {
            name: block.allocation.name.clone(),
            tiles: (0..groups.of_tile.len())
                .filter(|&tile| groups.of_tile[tile] as usize == block.group)
                .collect(),
            steps: block.allocation.steps.clone(),
            bytes: block.addresses.start..end,
        });
        Ok(())
    };
    let note_live = |now: usize, tiles: &[Tile]| {
        let extents = tiles
            .iter()
            .map(Tile::extent)
            .zip(&groups.tiles)
            .map(|((top, gaps), &tile)| (fixed(tile) + top, gaps));
        (steps[now].live_bytes, steps[now].gap_bytes) = extents.max().unwrap_or_default();
    };
    walk(within, allocations.iter(), &mut tiles, note_peak, note_live)?;

    let peaks = groups.tiles.iter().zip(&tiles).map(|(&at, tile)| (at, tile.peak_step, fixed(at) + tile.end));
    let (peak_tile, peak_step, peak_tile_bytes) =
        peaks.rev().max_by_key(|peak| peak.2).expect("a target has tiles");
    let live = allocations.iter().filter(|allocation| allocation.steps.contains(&peak_step));
    let mut largest = Vec::from_iter(
        live.map(|allocation| (&*allocation.name, allocation.units.on(peak_tile) * allocation.unit_bytes)),
    );
    let code = resident[peak_tile].code;
    largest.extend((code > target.tile_bytes / 4).then_some(("code", code)));
    largest.sort_by_key(|&(_, bytes)| std::cmp::Reverse(bytes));
    let largest = largest.into_iter().take(NAMED).filter(|&(_, bytes)| bytes > 0);
    let by_category = |bytes: fn(&Tile) -> u64| {
        PerTile::from_iter(groups.of_tile.iter().map(|&group| bytes(&tiles[group as usize])))
    };
    let of_each =
        |bytes: fn(&Resident) -> u64| PerTile::from_iter(resident[..groups.of_tile.len()].iter().map(bytes));
    let categories = vec![
        (Variables, by_category(|tile| tile.at_peak[0])),
        (ExchangeBuffers, by_category(|tile| tile.at_peak[1])),
        (Scratch, by_category(|tile| tile.at_peak[2])),
        (VertexState, of_each(|tile| tile.vertex_state)),
        (Code, of_each(|tile| tile.code)),
        (Stacks, PerTile::sparse(groups.of_tile.len(), [], target.stack_bytes)),
        (Gaps, by_category(|tile| tile.end - tile.at_peak.iter().sum::<u64>())),
    ];
    let memory = Memory {
        peak_tile_bytes,
        peak_tile,
        peak_step: steps.get(peak_step).map(CompiledStep::path).unwrap_or_default(),
        excess_bytes: peak_tile_bytes.saturating_sub(target.tile_bytes),
        categories,
        largest: largest.map(|(name, bytes)| (name.to_owned(), bytes)).collect(),
    };
    Ok(Placement {
        memory,
        #[cfg(test)]
        placed,
    })
}
