//! Median plans. They select rather than sort, and take as long on sorted or tied data as on any other.

use codelets::keys::words_each;
use codelets::median::{MedianRanks, MedianRows, MedianShared, MedianUnpack, Order, Selection};
use sim::{DType, Graph};

use super::placement::{Placement, work};
use super::sum_tree::SumTree;
use super::table::{ConnectPart, Results, Table};
use super::{Buildable, Sketch, check_fan_in, check_tiles, compares_floats, spread, unsuitable};
use crate::job::{MedianJob, Picked};
use crate::{Layout, Plan, Result, Select};

/// No target's repeat body holds a network for a longer row.
const LONGEST_NETWORK: usize = 64;
/// Ranking takes time in the square of the row's length, so it is refused past this.
const LONGEST_RANKED: usize = 4096;
/// Across tiles it is refused past this.
pub(super) const LONGEST_RANKED_ACROSS: usize = 1 << 15;

impl Buildable for MedianJob {
    type Placement = Placement;

    fn placement(&self, graph: &Graph) -> Result<Placement> {
        Placement::of(graph, &self.rows)
    }

    fn row_len(&self) -> usize {
        self.rows.shape()[1]
    }

    fn build(&self, placement: &Placement, plan: &Plan, sketch: &mut Sketch) -> Result<Picked> {
        match *plan {
            Plan::Median { tiles, select } => self.within_tiles(placement, tiles, select, sketch),
            Plan::MedianRounds { layout, bits, fan_in } => {
                self.in_rounds(placement, layout, bits, fan_in, sketch)
            }
            Plan::MedianRanks { tiles, fan_in } => self.by_ranks(placement, tiles, fan_in, sketch),
            _ => unsuitable("a median takes a `Median`, `MedianRanks` or `MedianRounds` plan"),
        }
    }
}

impl MedianJob {
    pub(super) fn order(&self) -> Order {
        Order { dtype: self.rows.dtype(), on_floats: compares_floats(&self.rows, self.arithmetic) }
    }

    fn by_ranks(
        &self,
        placement: &Placement,
        tiles: usize,
        fan_in: usize,
        sketch: &mut Sketch,
    ) -> Result<Picked> {
        let (order, rows, len) = (self.order(), self.rows.shape()[0], self.row_len());
        check_tiles(sketch.graph, tiles)?;
        check_fan_in(fan_in)?;
        if tiles < rows || len > LONGEST_RANKED_ACROSS {
            return unsuitable(format!(
                "`MedianRanks` needs a tile for each row, and rows of at most {LONGEST_RANKED_ACROSS} elements"
            ));
        }
        sketch.spreads(&self.rows, placement.largest_share, len);
        let (parts, words) = (spread(rows, len, 1, tiles), 1 + words_each(order.dtype));
        let shares =
            Table::new(sketch, "shares", DType::U32, words, parts.iter().map(|&(_, tile)| (words, tile)))?;
        let (set, picked) = sketch.stage_of("rank", parts.iter().map(|(range, tile)| (*tile, range.len())));
        let workers = sketch.graph.target().workers;
        for part in picked {
            let ((range, tile), row) = (&parts[part], parts[part].0.start / len);
            let vertex = MedianRanks {
                order,
                candidates: range.start - row * len..range.end - row * len,
                rank: self.rank,
                workers,
            };
            let (data, share) = (self.rows.range(row * len..(row + 1) * len)?, shares.row(sketch, part)?);
            sketch
                .graph
                .add_alike(set, *tile, vertex)
                .connect("data", &data)
                .connect_part("share", &share)?;
        }
        let tree =
            SumTree::new(sketch.graph.target(), parts.iter().map(|&(_, tile)| tile).collect(), rows, fan_in);
        self.unpack(sketch, &tree, shares)
    }

    /// The results, from `shares` that add up to each row's index and value.
    pub(super) fn unpack(&self, sketch: &mut Sketch, tree: &SumTree, shares: Table) -> Result<Picked> {
        let (dtype, width) = (self.rows.dtype(), shares.width);
        let totals = tree.sum(sketch, shares, width, |_| DType::U32)?.pop().expect("the leaves, at least");
        let tiles: Vec<usize> = (0..self.rows.shape()[0]).map(|row| totals.tile_of(row)).collect();
        let results = Results::new(sketch, dtype, tiles.iter().map(|&tile| (1, tile)))?;
        let (set, picked) = sketch.stage_of("unpack", tiles.iter().map(|&tile| (tile, 1)));
        let kind = sketch.graph.vertex_kind(set, MedianUnpack(dtype));
        for row in picked {
            let data = totals.row(sketch, row)?;
            results.add_writer(sketch, (kind, tiles[row]), row..row + 1)?.connect_part("data", &data)?;
        }
        results.picked()
    }

    fn within_tiles(
        &self,
        placement: &Placement,
        tiles: usize,
        select: Select,
        sketch: &mut Sketch,
    ) -> Result<Picked> {
        let (order, len, workers) = (self.order(), self.row_len(), sketch.graph.target().workers);
        check_tiles(sketch.graph, tiles)?;
        if select == Select::Network && (order.key_words() > 1 || len > LONGEST_NETWORK) {
            return unsuitable(format!(
                "a `Network` takes rows of at most {LONGEST_NETWORK} elements of at most 32 bits"
            ));
        } else if matches!(select, Select::Ranks | Select::SharedRanks) && len > LONGEST_RANKED {
            return unsuitable(format!("`{select:?}` takes rows of at most {LONGEST_RANKED} elements"));
        }
        let parts =
            placement.parts(&self.rows, Layout::Spread { tiles: tiles.min(self.rows.shape()[0]) }, sketch)?;
        let results =
            Results::new(sketch, order.dtype, parts.iter().map(|(range, tile)| (range.len() / len, *tile)))?;
        let (set, picked) = sketch.stage_of("select", parts.iter().map(|(range, tile)| (*tile, work(range))));
        for index in picked {
            let ((range, tile), rows) = (parts[index].clone(), parts[index].0.len() / len);
            let mut by_worker = |selection| {
                sketch
                    .graph
                    .vertex_kind(set, MedianRows { order, selection, rows, len, rank: self.rank, workers })
            };
            let kind = match select {
                Select::Network => by_worker(Selection::Network),
                Select::Ranks => by_worker(Selection::Ranks),
                Select::Bisection => by_worker(Selection::Bisection),
                _ => {
                    let by_rank = select == Select::SharedRanks;
                    sketch.graph.vertex_kind(
                        set,
                        MedianShared { order, by_rank, rows, len, rank: self.rank, workers },
                    )
                }
            };
            let vertex = results.add_writer(sketch, (kind, tile), range.start / len..range.end / len)?;
            vertex.connect_range("data", &self.rows, range)?;
        }
        results.picked()
    }
}
