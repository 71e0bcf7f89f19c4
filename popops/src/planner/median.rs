//! Median plans. They select rather than sort, and take as long on sorted or tied data as on any other.

use codelets::keys::words_each;
use codelets::median::{MedianRanks, MedianRows, MedianShared, MedianUnpack, Order, Selection};
use sim::{DType, Graph, Series};

use super::placement::Placement;
use super::sum_tree::SumTree;
use super::table::{Picks, Table};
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

    fn settings(&self) -> String {
        let Self { rows: _, rank, arithmetic } = self;
        format!("{rank} {arithmetic:?}")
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
            Plan::MedianRanks { tiles, fan_in } => self.by_ranks(tiles, fan_in, sketch),
            _ => unsuitable("a median takes a `Median`, `MedianRanks` or `MedianRounds` plan"),
        }
    }
}

impl MedianJob {
    pub(super) fn order(&self) -> Order {
        Order { dtype: self.rows.dtype(), on_floats: compares_floats(&self.rows, self.arithmetic) }
    }

    fn by_ranks(&self, tiles: usize, fan_in: usize, sketch: &mut Sketch) -> Result<Picked> {
        let (order, rows, len) = (self.order(), self.rows.shape()[0], self.row_len());
        check_tiles(sketch.graph, tiles)?;
        check_fan_in(fan_in)?;
        if tiles < rows || len > LONGEST_RANKED_ACROSS {
            return unsuitable(format!(
                "`MedianRanks` needs a tile for each row, and rows of at most {LONGEST_RANKED_ACROSS} elements"
            ));
        }
        let (parts, workers) = (spread(rows, len, 1, tiles), sketch.graph.target().workers);
        let mut tree =
            SumTree::new(sketch.graph.target(), parts.iter().map(|&(_, tile)| tile).collect(), rows, fan_in);
        let shares =
            Table::on_each(sketch.graph, "shares", DType::U32, 1 + words_each(order.dtype), tree.leaves())?;
        let vertices = parts.iter().map(|(range, tile)| {
            let first = range.start % len;
            (*tile, MedianRanks { order, candidates: first..first + range.len(), rank: self.rank, workers })
        });
        let (set, data) = (sketch.stage("rank"), Table { all: self.rows.clone(), width: len });
        sketch
            .graph
            .add_each(set, vertices)
            .connect_each("data", &data.all, data.each_row_repeated(parts.len() / rows))
            .connect_each("share", &shares.all, shares.each_row());
        self.unpack(sketch, &mut tree, shares)
    }

    /// The results, from `shares` that add up to each row's index and value.
    pub(super) fn unpack(&self, sketch: &mut Sketch, tree: &mut SumTree, shares: Table) -> Result<Picked> {
        let (dtype, width, types) = (self.rows.dtype(), shares.width, vec![DType::U32; tree.levels.len()]);
        let totals = tree.sum(sketch, shares, width, types)?.pop().expect("the leaves, at least");
        let tiles = (0..self.rows.shape()[0]).map(|row| sketch.graph.tile_of(&totals.all, row * width));
        let tiles: Series = tiles.collect::<sim::Result<_>>()?;
        let results = Picks::new(sketch.graph, dtype, tiles.iter().map(|tile| (1, tile)))?;
        let set = sketch.stage("unpack");
        let array = sketch.graph.add_array(set, tiles, MedianUnpack(dtype));
        results.connect(array).connect_each("data", &totals.all, totals.each_row());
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
        let parts = placement.parts(
            &self.rows,
            Layout::Spread { tiles: tiles.min(self.rows.shape()[0]) },
            sketch.graph,
        )?;
        let shares = || parts.iter().map(|(range, tile)| (range.len() / len, *tile));
        let (results, set) = (Picks::new(sketch.graph, order.dtype, shares())?, sketch.stage("select"));
        let by_worker = |selection| {
            shares().map(move |(rows, tile)| {
                (tile, MedianRows { order, selection, rows, len, rank: self.rank, workers })
            })
        };
        let shared = |by_rank| {
            shares().map(move |(rows, tile)| {
                (tile, MedianShared { order, by_rank, rows, len, rank: self.rank, workers })
            })
        };
        let array = match select {
            Select::Network => sketch.graph.add_each(set, by_worker(Selection::Network)),
            Select::Ranks => sketch.graph.add_each(set, by_worker(Selection::Ranks)),
            Select::Bisection => sketch.graph.add_each(set, by_worker(Selection::Bisection)),
            Select::SharedRanks => sketch.graph.add_each(set, shared(true)),
            Select::SharedBisection => sketch.graph.add_each(set, shared(false)),
        };
        results.connect(array).connect_each(
            "data",
            &self.rows,
            parts.iter().map(|(range, _)| range.clone()).collect(),
        );
        results.picked()
    }
}
