//! PopLibs' key-value sort: a bitonic network, with an exchange before every step.
//!
//! Rows are interleaved, so that position `i` of row `r` lies at `i * rows + r` of one array.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ops::Range;

use codelets::median::{CompareAndSwap, Comparisons};
use sim::{DType, Graph, Program, Tensor, TileMapping};

use crate::Result;
use crate::views::{ConnectViews, Views};

/// Keys, and the `i32` indices that travel with them.
#[derive(Clone)]
pub(super) struct Pairs {
    pub(super) keys: Tensor,
    pub(super) indices: Tensor,
}

impl Pairs {
    /// The same view of both.
    pub(super) fn view(&self, view: impl Fn(&Tensor) -> Result<Tensor>) -> Result<Self> {
        Ok(Self { keys: view(&self.keys)?, indices: view(&self.indices)? })
    }

    /// Both copies, which share one exchange.
    pub(super) fn copy_to(&self, to: &Self) -> Program {
        vec![Program::copy(&self.keys, &to.keys), Program::copy(&self.indices, &to.indices)].into()
    }
}

/// One step of the network, in elements of the interleaved array.
struct Step {
    distance: usize,
    comparisons: usize,
    /// Comparisons between changes of direction, the first of them descending. `None` in the last phase.
    period: Option<usize>,
}

/// The network has no padding: each phase leaves out the end of a row that it has nothing to merge with.
fn steps(rows: usize, columns: usize) -> impl Iterator<Item = Step> {
    let phases = columns.next_power_of_two().ilog2();
    (0..phases).flat_map(move |phase| {
        let (reach, is_last) = (1 << phase, phase + 1 == phases);
        let (odd_part, spare) = (columns % (2 * reach), columns % (4 * reach));
        let idle = if !is_last && (odd_part == 0 || odd_part == spare) { spare } else { 0 };
        let active = (columns - idle) * rows;
        (0..=phase).rev().map(move |level| {
            let distance = rows << level;
            let (blocks, rest) = (active / (2 * distance), active % (2 * distance));
            let comparisons = blocks * distance + rest.saturating_sub(distance);
            Step { distance, comparisons, period: (!is_last).then_some(reach * rows) }
        })
    })
}

/// A step's buffers hold the compared elements in order, and then the idle ones. So each tile packs what
/// it compares in one piece.
impl Step {
    /// The comparisons of each tile, from tile 0 on.
    fn shares(&self, tiles: usize) -> impl Iterator<Item = Range<usize>> {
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

/// Sorts each row of `input` ascending, and returns a view of the same shape on the last step's buffers.
/// Equal keys end in any order. A row that holds a NaN ends as copies of the NaN with the lowest index.
pub(super) fn sort(
    graph: &mut Graph,
    program: &mut Vec<Program>,
    input: &Pairs,
    uint: bool,
) -> Result<Pairs> {
    let (dtype, len, tiles) = (input.keys.dtype(), input.keys.len(), graph.target().total_tiles());
    let (rows, columns) = (input.keys.shape()[0], input.keys.shape()[1]);
    let mut array = input.view(|matrix| Ok(matrix.transpose(&[1, 0])?))?;
    let mut buffers = BTreeMap::new();
    for (number, step) in steps(rows, columns).enumerate().filter(|(_, step)| step.comparisons > 0) {
        let buffer: &Pairs = match buffers.entry((step.distance, step.comparisons)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => {
                let keys = graph.add_mapped(
                    format!("sort keys {number}"),
                    dtype,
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
        let vertices = step.shares(tiles).map(|share| {
            let comparisons = Comparisons::new(share, step.distance, step.period);
            CompareAndSwap { dtype, uint, stable: dtype == DType::F64, comparisons }
        });
        graph
            .add_each(set, vertices.enumerate())
            .connect_views("keys", &held(&buffer.keys)?)
            .connect_views("indices", &held(&buffer.indices)?);
        graph.check_size()?;
        let next = buffer.view(|buffer| step.in_order(buffer))?;
        let copy_and_compare = Program::from(vec![array.copy_to(&next), Program::Execute(set)]);
        program.push(copy_and_compare.named(format!("sort step {number}")));
        array = next;
    }
    array.view(|array| Ok(array.reshape(&[columns, rows])?.transpose(&[1, 0])?))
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
