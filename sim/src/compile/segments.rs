//! Sorts the members of a compute set's arrays by tile, and finds the tiles that tell the most about its cost.

use std::ops::Range;
use std::sync::OnceLock;

use crate::graph::compute_set::{Array, Arrays, Given};
use crate::tensor::series::{Cursor, Part, Series, Stepped};

/// A probe takes all of a step that has no more segments than this.
pub(super) const FEW_SEGMENTS: usize = 12;

/// Consecutive members of one array that share a tile.
pub(super) struct Segment {
    pub(super) tile: usize,
    pub(super) array: usize,
    pub(super) members: Range<usize>,
}

#[inline]
fn for_each_segment(array: &Array, mut visit: impl FnMut(usize, Range<usize>)) {
    for (members, tiles) in array.tiles.runs() {
        if tiles.step == 0 {
            visit(tiles.first, members);
        } else {
            members.enumerate().for_each(|(n, member)| visit(tiles.nth(n), member..member + 1));
        }
    }
}

/// The segments on all tiles or on `only` some: in tile order, and within a tile in the order that they were added.
pub(super) fn by_tile(arrays: &Arrays, only: Option<[usize; 3]>) -> Vec<Segment> {
    let mut segments = Vec::new();
    for (array, members) in arrays.all.iter().enumerate() {
        let Some(only) = only else {
            for_each_segment(members, |tile, members| segments.push(Segment { tile, array, members }));
            continue;
        };
        for (members, tiles) in members.tiles.runs() {
            for (_, &tile) in only.iter().enumerate().filter(|&(at, tile)| !only[..at].contains(tile)) {
                let steps = tile.wrapping_sub(tiles.first).checked_div(tiles.step).unwrap_or(0);
                if steps < members.len() && tiles.nth(steps) == tile {
                    let end = if tiles.step == 0 { members.end } else { members.start + steps + 1 };
                    segments.push(Segment { tile, array, members: members.start + steps..end });
                }
            }
        }
    }
    segments.sort_by_key(|segment| segment.tile);
    segments
}

#[derive(Default)]
struct TellingTiles(OnceLock<Option<[usize; 3]>>);

/// The tiles that a probe of these arrays looks at, unless they have so few vertices that it looks at all.
pub(crate) fn telling_tiles(arrays: &Arrays, tiles: usize) -> Option<[usize; 3]> {
    *arrays.notes.get::<TellingTiles>().0.get_or_init(|| {
        let (mut loads, mut segments) = (vec![0usize; tiles], 0);
        for array in &arrays.all {
            let (largest, mut cursor) = (largest_field(array), Cursor::default());
            for_each_segment(array, |tile, Range { mut start, end }| {
                let Some(load) = loads.get_mut(tile) else { return };
                (*load, segments) = (load.saturating_add(1), segments + 1);
                while let Some(parts) = largest.filter(|parts| start < end.min(parts.len())) {
                    let run = parts.run_from(start, &mut cursor);
                    let count = run.end.min(end) - start;
                    // A part that starts on an odd element may need a copy besides.
                    *load = load.saturating_add(
                        count.saturating_mul(run.first.len().saturating_add(run.first.start() % 2)),
                    );
                    start += count;
                }
            });
        }
        busiest_middle_last(&loads).filter(|_| segments > FEW_SEGMENTS)
    })
}

/// The parts of the field that has the most elements in all.
fn largest_field(array: &Array) -> Option<&Series<Part>> {
    let fields = array
        .connections
        .iter()
        .filter_map(|(_, given)| if let Given::Parts(_, parts) = given { Some(parts) } else { None });
    fields.max_by_key(|parts| {
        parts.runs().fold(0usize, |sum, (members, run)| {
            sum.saturating_add(members.len().saturating_mul(run.first.len()))
        })
    })
}

/// Of the tiles that have a load: the busiest; the last, whose ragged end can make it slower still; and one far
/// from that, for the latency.
pub(super) fn busiest_middle_last(loads: &[usize]) -> Option<[usize; 3]> {
    let used = || (0..loads.len()).filter(|&tile| loads[tile] > 0);
    Some([used().max_by_key(|&tile| loads[tile])?, used().nth(used().count() / 2)?, used().next_back()?])
}
