//! Adds up rows of counts that lie on many tiles.

use std::ops::Range;

use codelets::basic::CountSums;
use codelets::histogram::CountTypes;
use sim::{DType, Series, Target, Workers};

use super::table::Table;
use crate::Result;
use crate::planner::{Built, Sketch};
use crate::split::split;

/// Every count up to this one is exact in `f32`.
pub(crate) const EXACT_FLOAT_COUNT: usize = 1 << f32::MANTISSA_DIGITS;

/// Cuts `len` neighbours into even groups of at most `fan_in`. If it takes more than one group, none
/// spans two chips unless each chip is down to one.
pub(crate) fn groups(
    target: &Target,
    len: usize,
    fan_in: usize,
    tile_of: impl Fn(usize) -> usize,
) -> Vec<Range<usize>> {
    let even = |range: Range<usize>| {
        split(range.len(), 1, range.len().div_ceil(fan_in), 1)
            .map(move |part| range.start + part.start..range.start + part.end)
    };
    let mut starts = vec![0];
    if target.chips > 1 && len > fan_in {
        starts.extend((1..len).filter(|&at| tile_of(at) / target.tiles != tile_of(at - 1) / target.tiles));
    }
    if starts.len() > len / 2 {
        starts.truncate(1);
    }
    starts.push(len);
    starts.windows(2).flat_map(|pair| even(pair[0]..pair[1])).collect()
}

#[derive(Clone)]
pub(crate) struct Node {
    /// Rows of the level below.
    pub(crate) children: Range<usize>,
    leaves: Range<usize>,
}

/// The shape of some sums, each over the same number of consecutive leaves.
pub(crate) struct SumTree {
    /// Each leaf's tile.
    tiles: Vec<usize>,
    pub(crate) levels: Vec<Vec<Node>>,
    /// The sums so far, which a later one of the same form repeats.
    sums: Vec<Sum>,
    /// What a lone column is a part of, if the root is to give the rest of that too, before the sum.
    pub(crate) total: Option<u32>,
    /// Whether a node that has a tile under it for each column gives each a column of its own.
    pub(crate) by_column: bool,
}

struct Sum {
    leaves: Table,
    width: usize,
    types: Vec<DType>,
    built: Built<Vec<Table>>,
}

impl SumTree {
    pub(crate) fn new(target: &Target, tiles: Vec<usize>, sums: usize, fan_in: usize) -> Self {
        let (per_sum, fan_in) = (tiles.len() / sums, fan_in.min(target.max_repeat_count));
        let mut below: Vec<Range<usize>> = (0..tiles.len()).map(|leaf| leaf..leaf + 1).collect();
        let mut levels = Vec::new();
        while below.len() > sums {
            let (mut level, mut start) = (Vec::new(), 0);
            for rows in below.chunk_by(|_, next| sums == 1 || !next.start.is_multiple_of(per_sum)) {
                for group in groups(target, rows.len(), fan_in, |row| tiles[rows[row].start]) {
                    let leaves = rows[group.start].start..rows[group.end - 1].end;
                    level.push(Node { children: start + group.start..start + group.end, leaves });
                }
                start += rows.len();
            }
            below = level.iter().map(|node| node.leaves.clone()).collect();
            levels.push(level);
        }
        Self { tiles, levels, sums: Vec::new(), total: None, by_column: false }
    }

    /// Adds a level that only converts, if there is none.
    pub(crate) fn at_least_one_level(&mut self) {
        if self.levels.is_empty() {
            self.levels.push(
                (0..self.tiles.len())
                    .map(|leaf| Node { children: leaf..leaf + 1, leaves: leaf..leaf + 1 })
                    .collect(),
            );
        }
    }

    /// The most leaves under one node of a level.
    pub(crate) fn widest(&self, level: usize) -> usize {
        self.levels[level].iter().map(|node| node.leaves.len()).max().unwrap_or(0)
    }

    /// Whether a level gives each of `width` columns a tile of its own. If it does, so do those above it.
    pub(crate) fn goes_by_column(&self, level: usize, width: usize) -> bool {
        let has_tiles = |nodes: &Vec<Node>| nodes.iter().all(|node| node.leaves.len() >= width);
        self.by_column && self.levels.get(level).is_some_and(has_tiles)
    }

    /// Each leaf's tile.
    pub(crate) fn leaves(&self) -> &[usize] {
        &self.tiles
    }

    /// Sums the first `width` columns of `leaves`, which has a row for each. `types` has each level's type. Returns
    /// the leaves and then each level.
    pub(crate) fn sum(
        &mut self,
        sketch: &mut Sketch,
        leaves: Table,
        width: usize,
        types: Vec<DType>,
    ) -> Result<Vec<Table>> {
        let mut alike = self
            .sums
            .iter()
            .filter(|sum| (sum.leaves.width, sum.width, &sum.types) == (leaves.width, width, &types));
        let again = |sum: &Sum| {
            sum.built.again(
                sketch.graph,
                std::slice::from_ref(&sum.leaves.all),
                std::slice::from_ref(&leaves.all),
            )
        };
        let (program, tables) = match alike.find_map(again) {
            Some(steps) => steps,
            None => {
                let built = Built::new(sketch.graph, |sketch| {
                    self.add_levels(sketch, leaves.clone(), width, &types)
                })?;
                let steps = built.steps();
                self.sums.push(Sum { leaves, width, types, built });
                steps
            }
        };
        sketch.program.extend(program);
        Ok(tables)
    }

    fn add_levels(
        &self,
        sketch: &mut Sketch,
        leaves: Table,
        width: usize,
        types: &[DType],
    ) -> Result<Vec<Table>> {
        let mut tables = vec![leaves];
        for (number, (level, &output)) in self.levels.iter().zip(types).enumerate() {
            let below = &tables[number];
            let types = CountTypes { inside: below.all.dtype(), output };
            let grain = if types.inside == DType::F32 { sketch.graph.target().lanes(DType::F32) } else { 1 };
            let pieces = match self.goes_by_column(number, width) {
                true => self.pieces(level, width, 1, 1),
                false => self.pieces(level, width, grain, sketch.graph.target().workers),
            };
            let total = self.total.filter(|_| number + 1 == self.levels.len());
            let rest = usize::from(total.is_some());
            let parts = pieces.iter().map(|piece| (piece.columns.len() + rest, piece.tile));
            let sums = Table::new(sketch.graph, "sums", output, width + rest, parts)?;
            let vertices = pieces.iter().map(|Piece { node, columns, tile }| {
                let workers = if columns.len() > grain { Workers::All } else { Workers::One };
                (*tile, CountSums { rows: level[*node].children.len(), types, workers, total })
            });
            let (mut data, mut own) = (Series::default(), Series::default());
            for &Piece { node, ref columns, .. } in &pieces {
                let children = &level[node].children;
                data.push(below.block(children.clone(), columns.clone()));
                own.push(sums.block(node..node + 1, columns.start..columns.end + rest));
            }
            let set = sketch.stage(format!("sum {}", number + 1));
            sketch
                .graph
                .add_each(set, vertices)
                .connect_each("data", &below.all, data)
                .connect_each("sums", &sums.all, own);
            tables.push(sums);
        }
        Ok(tables)
    }

    /// Divides each node's columns between the tiles under it, which share the receiving.
    pub(crate) fn pieces(&self, level: &[Node], width: usize, grain: usize, workers: usize) -> Vec<Piece> {
        let mut pieces = Vec::new();
        for (node, Node { leaves, .. }) in level.iter().enumerate() {
            let narrowest = width.div_ceil(leaves.len()).next_multiple_of(grain);
            let most = if width <= grain * workers { 1 } else { width.div_ceil(narrowest) };
            let cuts = split(width, grain, most, grain);
            let count = cuts.len();
            // A lone piece goes in the middle, where its farthest child is nearest.
            let offset =
                |piece: usize| if count == 1 { leaves.len() / 2 } else { piece * leaves.len() / count };
            pieces.extend(cuts.enumerate().map(|(piece, columns)| Piece {
                node,
                columns,
                tile: self.tiles[leaves.start + offset(piece)],
            }));
        }
        pieces
    }
}

/// One vertex's part of a level.
pub(crate) struct Piece {
    pub(crate) node: usize,
    pub(crate) columns: Range<usize>,
    pub(crate) tile: usize,
}
