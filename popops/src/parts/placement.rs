//! Where the rows of an argmax or a median lie, and where a layout puts them.

use std::ops::Range;

use sim::{Graph, Target, Tensor, TileRanges};

use super::check_tiles;
use super::overlap::Overlap;
use crate::planner::{spread, unsuitable};
use crate::views::Views;
use crate::{Layout, Result};

/// Working in place takes a vertex for each range, so a tile should not have more than a few.
pub(crate) const RANGES_PER_TILE: usize = 4;

pub(crate) struct Placement {
    /// Where the rows lie, if they lie one after another.
    pub(crate) in_order: Option<TileRanges>,
    /// Where their transpose lies, if every tile holds some of each row.
    pub(crate) strided: Option<TileRanges>,
    /// The tiles from the first row's to the last's, if the rows run on in order from one chip to another.
    across_chips: Range<usize>,
    /// The most elements on one tile, and in one of those ranges.
    pub(crate) largest_share: usize,
    pub(crate) largest_range: usize,
}

impl Placement {
    pub(crate) fn of(graph: &Graph, rows: &Tensor) -> Result<Self> {
        let most = RANGES_PER_TILE * graph.target().total_tiles();
        let in_order = graph.tile_ranges(rows, most)?;
        let strided =
            if in_order.is_some() { None } else { graph.tile_ranges(&rows.transpose(&[1, 0])?, most)? };
        let ranges = in_order.as_ref().or(strided.as_ref());
        let largest_range = ranges.into_iter().flatten().map(|(range, _)| range.len()).max().unwrap_or(0);
        let largest_share = match ranges {
            Some(ranges) if ranges.is_sorted_by(|a, b| a.1 < b.1) => largest_range,
            // Windows have too many pieces to list, so each element counts as often as the mean one does.
            _ => {
                let overlap = Overlap::of(rows);
                let elements = overlap.as_ref().map_or(rows, |overlap| &overlap.source);
                let most = Views::of_shares(graph, elements)?.1.lens().max().unwrap_or(0);
                most * rows.len().div_ceil(elements.len().max(1))
            }
        };
        let chip = |tile: usize| tile / graph.target().tiles;
        let across_chips = match in_order.as_deref() {
            Some(all @ [(_, first), .., (_, last)])
                if chip(*first) < chip(*last) && all.is_sorted_by_key(|range| range.1) =>
            {
                *first..last + 1
            }
            _ => 0..0,
        };
        let strided = strided.filter(|ranges| ranges.iter().all(|(range, _)| range.len() >= rows.shape()[0]));
        Ok(Self { in_order, strided, across_chips, largest_share, largest_range })
    }

    /// A tile for each of so many `parts` of the `rows`, in order. A row's parts go together to the chip that holds its
    /// middle. If they would not all fit so, or the rows do not run on from chip to chip, they take the first tiles.
    pub(crate) fn tiles(&self, target: &Target, rows: usize, parts: usize) -> Vec<usize> {
        let (holders, each) = (&self.across_chips, (parts / rows).max(1));
        if holders.is_empty() || each > target.tiles {
            return (0..parts).collect();
        }
        let (groups, mut tiles) = (parts / each, Vec::with_capacity(parts));
        for group in 0..groups {
            let home = (holders.start + (2 * group + 1) * holders.len() / (2 * groups)) / target.tiles;
            let free = tiles.last().map_or(0, |last| last + 1).max(home * target.tiles);
            let fits = free % target.tiles + each <= target.tiles;
            let first = if fits { free } else { free.next_multiple_of(target.tiles) };
            tiles.extend(first..first + each);
        }
        if tiles.last() < Some(&target.total_tiles()) { tiles } else { (0..parts).collect() }
    }

    /// [`spread`], on those [`tiles`](Self::tiles).
    pub(crate) fn spread(&self, target: &Target, rows: &Tensor, grain: usize, tiles: usize) -> TileRanges {
        let parts = spread(rows.shape()[0], rows.shape()[1], grain, tiles);
        let tiles = self.tiles(target, rows.shape()[0], parts.len());
        parts.into_iter().map(|(range, _)| range).zip(tiles).collect()
    }

    /// The ranges that `layout` works on.
    pub(crate) fn parts(&self, rows: &Tensor, layout: Layout, graph: &Graph) -> Result<TileRanges> {
        let ranges = match layout {
            Layout::InPlace => self.in_order.clone(),
            Layout::Strided => self.strided.clone(),
            Layout::Pieces => return unsuitable("only a histogram works in `Pieces`"),
            Layout::ByChip => return unsuitable("only an argmax or an argmin works `ByChip`"),
            Layout::Spread { tiles } => {
                check_tiles(graph, tiles)?;
                Some(self.spread(graph.target(), rows, graph.target().lanes(rows.dtype()), tiles))
            }
        };
        match (ranges, layout) {
            (Some(ranges), _) => Ok(ranges),
            (_, Layout::Strided) => unsuitable(
                "`Strided` needs a reduced axis that is outermost, with some of every row on each tile",
            ),
            _ => unsuitable("`InPlace` needs rows that lie one after another, in a few ranges on each tile"),
        }
    }
}
