//! PopLibs' key-value sort: a bitonic network, with an exchange before every step.
//!
//! Rows are interleaved, so that position `i` of row `r` lies at `i * rows + r` of one array.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::hash::Hash;
use std::ops::Range;

use codelets::median::{CompareAndSwap, Comparisons};
use sim::{DType, Graph, Program, Tensor, TileMapping, Vertex};

use crate::planner::Results;
use crate::views::{ConnectViews, Views};
use crate::{Mapping, Result, limits};

/// Keys, and the `i32` indices that travel with them.
#[derive(Clone)]
pub(crate) struct Pairs {
    pub(crate) keys: Tensor,
    pub(crate) indices: Tensor,
}

impl Pairs {
    /// The same view of both.
    pub(crate) fn view(&self, view: impl Fn(&Tensor) -> Result<Tensor>) -> Result<Self> {
        Ok(Self { keys: view(&self.keys)?, indices: view(&self.indices)? })
    }

    /// Both copies, which share one exchange.
    pub(crate) fn copy_to(&self, to: &Self) -> Program {
        vec![Program::copy(&self.keys, &to.keys), Program::copy(&self.indices, &to.indices)].into()
    }
}

impl Results for Pairs {
    fn map(&self, change: &dyn Fn(&Tensor) -> Tensor) -> Self {
        Self { keys: change(&self.keys), indices: change(&self.indices) }
    }
}

/// One step of the network, in elements of the interleaved array.
pub(crate) struct Step {
    distance: usize,
    pub(crate) comparisons: usize,
    direction: Direction,
}

/// Which way a step's pairs are put.
#[derive(Clone, Copy)]
pub(crate) enum Direction {
    Ascending,
    /// It turns after every `period` comparisons.
    Alternating {
        period: usize,
        starts_descending: bool,
    },
}

/// The positions at the end of a row that the phase which merges runs of `reach` has nothing to merge with.
pub(crate) fn idle_columns(columns: usize, reach: usize) -> usize {
    let (odd_part, spare) = (columns % (2 * reach), columns % (4 * reach));
    if odd_part == 0 || odd_part == spare { spare } else { 0 }
}

/// The network has no padding: each phase leaves out the end of a row that it has nothing to merge with.
fn steps(rows: usize, columns: usize) -> impl Iterator<Item = Step> {
    let phases = columns.next_power_of_two().ilog2();
    (0..phases).flat_map(move |phase| {
        let (reach, is_last) = (1 << phase, phase + 1 == phases);
        let (idle, direction) = match is_last {
            true => (0, Direction::Ascending),
            false => (
                idle_columns(columns, reach),
                Direction::Alternating { period: reach * rows, starts_descending: true },
            ),
        };
        (0..=phase).rev().map(move |level| Step::new(rows << level, (columns - idle) * rows, direction))
    })
}

/// A step's buffers hold the compared elements in order, and then the idle ones. So each tile packs what
/// it compares in one piece.
impl Step {
    /// Compares those of the first `active` elements that have a partner among them.
    pub(crate) fn new(distance: usize, active: usize, direction: Direction) -> Self {
        let (blocks, rest) = (active / (2 * distance), active % (2 * distance));
        Self { distance, comparisons: blocks * distance + rest.saturating_sub(distance), direction }
    }

    fn of_tile(&self, share: Range<usize>) -> Comparisons {
        let Direction::Alternating { period, starts_descending } = self.direction else {
            return Comparisons::new(share, self.distance, None);
        };
        let lead = if starts_descending { 0 } else { period };
        Comparisons::new(lead + share.start..lead + share.end, self.distance, Some(period))
    }

    /// The comparisons of each tile, from tile 0 on.
    fn shares(&self, tiles: usize) -> impl ExactSizeIterator<Item = Range<usize>> {
        let (all, each) = (self.comparisons, self.comparisons.div_ceil(tiles));
        (0..all).step_by(each.max(1)).map(move |start| start..all.min(start + each))
    }

    /// Where in a buffer the elements of some comparisons lie, ascending.
    fn places(&self, comparisons: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let Range { start, end } = comparisons;
        let head_end = end.min(start.next_multiple_of(self.distance));
        let tail_start = head_end.max(end - end % self.distance);
        let within_block = |Range { start, end }| {
            let block = start - start % self.distance;
            let width = self.distance.min(self.comparisons - block);
            [block + start..block + end, block + width + start..block + width + end]
        };
        (within_block(start..head_end).into_iter())
            .chain(std::iter::once(2 * head_end..2 * tail_start))
            .chain(within_block(tail_start..end))
            .filter(|places| !places.is_empty())
    }

    /// Idle elements fill the room that the comparisons leave on each tile.
    fn mapping(&self, len: usize, tiles: usize) -> TileMapping {
        let room = 2 * (len / 2).div_ceil(tiles);
        let (mut shares, mut ranges, mut idle) = (self.shares(tiles), Vec::new(), 2 * self.comparisons);
        for tile in 0..tiles {
            let share = shares.next().unwrap_or_default();
            let end = if tile + 1 == tiles { len } else { len.min(idle + room - 2 * share.len()) };
            ranges.extend(self.places(share).chain(std::iter::once(idle..end)).map(|places| (places, tile)));
            idle = end;
        }
        TileMapping::ranges(ranges)
    }

    /// A buffer in the order of the array, where a short last block has idle elements between its halves.
    fn in_order(&self, buffer: &Tensor) -> Result<Tensor> {
        let (busy, short) = (2 * self.comparisons, self.comparisons % self.distance);
        let gap_end = busy + if short == 0 { 0 } else { self.distance - short };
        Ok(buffer.ranges([0..busy - short, busy..gap_end, busy - short..busy, gap_end..buffer.len()])?)
    }
}

/// The buffers of a network's steps. Steps with the same layout share theirs.
#[derive(Default)]
pub(crate) struct Network {
    buffers: BTreeMap<[usize; 3], Pairs>,
    steps: usize,
}

impl Network {
    /// Refuses a network for so many `elements` if it is too large, before any of it is built.
    pub(crate) fn check(graph: &Graph, elements: usize, steps: impl Iterator<Item = Step>) -> Result<()> {
        let (steps, target) = (Vec::from_iter(steps), graph.target());
        // One step's buffer is copied to the next's, and a comparison has two keys and two indices.
        let bytes = steps.iter().take(2).map(|step| 16 * step.comparisons).sum();
        limits::check_oversize(target, "elements for PopLibs' sort", elements, bytes)?;
        limits::check_network(steps.iter().map(|step| step.shares(target.total_tiles()).len()).sum())
    }

    /// Copies `array` into the layout of `step`, and runs a `vertex` on each tile's comparisons. Returns the array
    /// after that.
    pub(crate) fn add<V: Vertex + Eq + Hash + 'static>(
        &mut self,
        graph: &mut Graph,
        program: &mut Vec<Program>,
        array: Pairs,
        step: &Step,
        vertex: impl Fn(Comparisons) -> V,
    ) -> Result<Pairs> {
        let (number, len, tiles) = (self.steps, array.keys.len(), graph.target().total_tiles());
        self.steps += 1;
        if step.comparisons == 0 {
            return Ok(array);
        }
        let buffer: &Pairs = match self.buffers.entry([len, step.distance, step.comparisons]) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => {
                let keys = graph.add_mapped(
                    format!("sort keys {number}"),
                    array.keys.dtype(),
                    &[len],
                    step.mapping(len, tiles),
                )?;
                place.insert(Pairs {
                    indices: graph.add_like(format!("sort indices {number}"), DType::I32, &keys)?,
                    keys,
                })
            }
        };
        let set = graph.add_compute_set("compare and swap");
        let held = |buffer: &Tensor| -> Result<Views> {
            let mut held = Views::like(buffer)?;
            step.shares(tiles)
                .try_for_each(|share| held.push(step.places(share).map(|places| (buffer, places))))?;
            Ok(held)
        };
        graph
            .add_each(set, step.shares(tiles).map(|share| vertex(step.of_tile(share))).enumerate())
            .connect_views("keys", &held(&buffer.keys)?)
            .connect_views("indices", &held(&buffer.indices)?);
        graph.check_size()?;
        let next = buffer.view(|buffer| step.in_order(buffer))?;
        let copy_and_compare = Program::from(vec![array.copy_to(&next), Program::Execute(set)]);
        program.push(copy_and_compare.named(format!("sort step {number}")));
        Ok(next)
    }
}

/// Sorts each row of `input` ascending, and returns a view of the same shape on the last step's buffers.
/// Equal keys end in any order. A row that holds a NaN ends as copies of the NaN with the lowest index.
pub(super) fn sort(
    graph: &mut Graph,
    program: &mut Vec<Program>,
    input: &Pairs,
    uint: bool,
) -> Result<Pairs> {
    let (dtype, rows, columns) = (input.keys.dtype(), input.keys.shape()[0], input.keys.shape()[1]);
    Network::check(graph, rows * columns, steps(rows, columns))?;
    let (mut array, mut network) = (input.view(|matrix| Ok(matrix.transpose(&[1, 0])?))?, Network::default());
    for step in steps(rows, columns) {
        let vertex = |comparisons| CompareAndSwap { dtype, uint, stable: dtype == DType::F64, comparisons };
        array = network.add(graph, program, array, &step, vertex)?;
    }
    array.view(|array| Ok(array.reshape(&[columns, rows])?.transpose(&[1, 0])?))
}

/// A row of each position's number for each of `rows`.
pub(crate) fn iota(graph: &mut Graph, rows: usize, columns: usize) -> Result<Tensor> {
    let iota = graph.add_iota("iota", columns)?;
    graph.set_mapping(&iota, Mapping::Linear.on(graph.target(), DType::I32, &[columns])?)?;
    Ok(iota.broadcast(rows)?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::reference;

    fn counts(rows: usize, columns: usize) -> [usize; 2] {
        [steps(rows, columns).count(), steps(rows, columns).map(|step| step.comparisons).sum()]
    }

    #[test]
    fn a_power_of_two_compares_every_element_in_every_step() {
        assert_eq!((counts(3, 1), counts(3, 1024)), ([0, 0], [55, 55 * 3 * 512]));
    }

    #[test]
    #[ignore = "needs the reference data"]
    fn steps_and_comparisons_match_poplibs() {
        let table = reference::table("sort-compute.csv");
        assert_eq!(table.len(), 36);
        for row in table {
            let number = |name: &str| row[name].parse::<usize>().unwrap();
            assert_eq!(
                counts(number("rows"), number("columns")),
                ["steps", "comparisons"].map(number),
                "{row:?}"
            );
        }
    }
}
