//! Divides an argmax along an axis that is not the last, so that each chip searches only what it holds.

use std::ops::Range;

use sim::{Graph, Tensor};

use crate::Result;
use crate::parts::placement::RANGES_PER_TILE;
use crate::split::split;

/// Starting on a row, and writing its partial, takes about as long as searching this many elements.
const ROW_ELEMENTS: usize = 8;

/// The input in the order that it lies: matrices, one after another, whose columns are the rows to be searched.
pub(super) struct Slabs {
    pub(super) data: Tensor,
    /// The columns of each matrix.
    pub(super) width: usize,
    /// In order.
    pub(super) all: Vec<Slab>,
}

/// Part of one matrix that one chip has most of, and the tiles of that chip that search it.
pub(super) struct Slab {
    pub(super) matrix: usize,
    /// Along the reduced axis.
    pub(super) positions: Range<usize>,
    pub(super) tiles: Range<usize>,
}

impl Slabs {
    /// `None` unless `rows` lie so, and a matrix is cut between chips.
    pub(super) fn of(graph: &Graph, rows: &Tensor) -> Result<Option<Self>> {
        let (target, count, len) = (graph.target(), rows.shape()[0], rows.shape()[1]);
        let pitch = rows.as_box().and_then(|dims| dims.last().map(|&(_, stride)| stride));
        let width = pitch.filter(|&pitch| pitch > 1 && count.is_multiple_of(pitch)).unwrap_or(count);
        if target.chips == 1 || count / width > target.tiles {
            return Ok(None);
        }
        let data = rows.reshape(&[count / width, width, len])?.transpose(&[0, 2, 1])?;
        let ranges = graph.tile_ranges(&data, RANGES_PER_TILE * target.total_tiles())?.unwrap_or_default();
        let mut all = Vec::new();
        for held in ranges.chunk_by(|a, b| a.1 / target.tiles == b.1 / target.tiles) {
            let [start, end] =
                [held[0].0.start, held[held.len() - 1].0.end].map(|at| (at + width / 2) / width);
            let cuts = (start / len..end.div_ceil(len))
                .map(|matrix| (matrix, start.saturating_sub(matrix * len)..len.min(end - matrix * len)))
                .filter(|(_, positions)| !positions.is_empty());
            let work = |positions: &Range<usize>| positions.len() + ROW_ELEMENTS;
            let (total, mut done) = (cuts.clone().map(|(_, positions)| work(&positions)).sum::<usize>(), 0);
            let tile = |done: usize| held[0].1 / target.tiles * target.tiles + done * target.tiles / total;
            all.extend(cuts.map(|(matrix, positions)| {
                let first = tile(done);
                done += work(&positions);
                Slab { matrix, positions, tiles: first..tile(done).max(first + 1) }
            }));
        }
        let is_cut = (1..target.chips).contains(&all.len().saturating_sub(count / width));
        let divided = all.into_iter().flat_map(|slab| slab.divided(width, target.workers));
        Ok(is_cut.then(|| Self { data, width, all: divided.collect() }))
    }
}

impl Slab {
    /// If its `width` rows are too few for each worker to have one, its positions are divided between its tiles too.
    fn divided(self, width: usize, workers: usize) -> impl Iterator<Item = Self> {
        let Self { matrix, positions, tiles } = self;
        let most = (tiles.len() * workers / width).clamp(1, workers.min(tiles.len()));
        let parts = split(positions.len(), 1, most, ROW_ELEMENTS);
        let each = tiles.len() / parts.len();
        parts.zip(tiles.step_by(each)).map(move |(part, tile)| Self {
            matrix,
            positions: positions.start + part.start..positions.start + part.end,
            tiles: tile..tile + each,
        })
    }
}
