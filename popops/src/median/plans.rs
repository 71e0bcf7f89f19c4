//! Median plans. They select rather than sort.

use codelets::keys::{elements_each, words_each};
use codelets::median::{
    LONGEST_IN_LANES, MedianRanks, MedianRows, MedianShared, MedianUnpack, Order, ROWS_IN_A_GROUP, Selection,
};
use sim::{DType, Graph, Series, Target, Tensor, TileRanges};

use super::MedianJob;
use super::rounds::Shape;
use crate::options::Arithmetic;
use crate::parts::halves::{ByRows, build_halves};
use crate::parts::overlap::Overlap;
use crate::parts::placement::Placement;
use crate::parts::sum_tree::{EXACT_FLOAT_COUNT, SumTree};
use crate::parts::table::{Picked, Picks, Table};
use crate::parts::{check_fan_in, check_tiles, compares_floats};
use crate::planner::{Buildable, Sketch, unsuitable};
use crate::split::split;
use crate::views::{ConnectViews, Views};
use crate::{Layout, Plan, Result, Select};

/// No target's repeat body holds a network for a longer row.
pub(super) const LONGEST_NETWORK: usize = 64;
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
        let Self { rows: _, ranks, arithmetic } = self;
        format!("{ranks:?} {arithmetic:?}")
    }

    fn row_len(&self) -> usize {
        self.rows.shape()[1]
    }

    fn build(&self, placement: &Placement, plan: &Plan, sketch: &mut Sketch) -> Result<Picked> {
        match *plan {
            Plan::Median { tiles, select } => {
                check_tiles(sketch.graph, tiles)?;
                let selection = self.selection(select, tiles, sketch.graph.target());
                if let Some((selection, overlap)) = selection.zip(Overlap::of(&self.rows)) {
                    self.check_select(select, Some(selection))?;
                    return self.on_patches(&overlap, tiles, selection, sketch);
                }
                let (rows, len) = (self.rows.shape()[0], self.row_len());
                let parts = split(rows, grain(selection), tiles, 1);
                let tiles = placement.tiles(sketch.graph.target(), rows, parts.len());
                let parts = parts.map(|rows| rows.start * len..rows.end * len).zip(tiles).collect();
                self.within_tiles(&parts, select, selection, sketch)
            }
            Plan::MedianInPlace { select, joined } => {
                let held = placement.parts(&self.rows, Layout::InPlace, sketch.graph)?;
                let selection = self.selection(select, held.len(), sketch.graph.target());
                self.within_tiles(
                    &whole_rows(&held, grain(selection) * self.row_len(), self.rows.len(), joined),
                    select,
                    selection,
                    sketch,
                )
            }
            Plan::Split { at, ref first, ref rest } => self.split(at, [first, rest], sketch),
            Plan::MedianRounds { layout, bits, fan_in } => {
                self.in_rounds(placement, Shape { layout, bits, fan_in }, sketch)
            }
            Plan::MedianRanks { tiles, fan_in } => self.by_ranks(placement, tiles, fan_in, sketch),
            _ => unsuitable(
                "a median takes a `Median`, `MedianInPlace`, `MedianRanks`, `MedianRounds` or `Split` plan",
            ),
        }
    }
}

impl ByRows for MedianJob {
    fn on_rows(&self, rows: Tensor) -> Self {
        Self { rows, ranks: self.ranks.clone(), ..*self }
    }
}

/// The rows that are best kept together.
pub(super) fn grain(selection: Option<Selection>) -> usize {
    if matches!(selection, Some(Selection::Lanes(_))) { ROWS_IN_A_GROUP } else { 1 }
}

/// Gives each row, or group of rows, of `len` elements out of `total` to the tile that has `held` its middle. Unless they are `joined`, the rows that a
/// tile holds whole are a part of their own.
fn whole_rows(held: &TileRanges, len: usize, total: usize, joined: bool) -> TileRanges {
    let mut parts = TileRanges::new();
    for (range, tile) in held {
        let [first, last] = [range.start, range.end]
            .map(|edge| if edge == total { edge } else { total.min((edge + len - 1 - len / 2) / len * len) });
        let inside =
            [range.start.next_multiple_of(len), range.end / len * len].map(|edge| edge.clamp(first, last));
        let cuts = if joined || inside[0] >= inside[1] {
            [first, last, last, last]
        } else {
            [first, inside[0], inside[1], last]
        };
        parts.extend(cuts.windows(2).filter(|pair| pair[0] < pair[1]).map(|pair| (pair[0]..pair[1], *tile)));
    }
    parts
}

impl MedianJob {
    pub(super) fn order(&self) -> Order {
        Order { dtype: self.rows.dtype(), on_floats: compares_floats(&self.rows, self.arithmetic) }
    }

    /// How one worker selects, unless all share each row.
    pub(super) fn selection(&self, select: Select, tiles: usize, target: &Target) -> Option<Selection> {
        // Turning rows into columns pays once they would fill over half of each worker's first group.
        let fills_lanes = 2 * self.rows.shape()[0] > ROWS_IN_A_GROUP * target.workers * tiles;
        let suits_lanes = self.order() == Order { dtype: DType::F16, on_floats: true }
            && self.row_len() <= LONGEST_IN_LANES;
        match select {
            Select::Network if suits_lanes && fills_lanes => Some(Selection::Lanes(target.lanes(DType::F16))),
            Select::Network => Some(Selection::Network),
            Select::Ranks => Some(Selection::Ranks),
            Select::Bisection => Some(Selection::Bisection),
            Select::Digits => Some(Selection::Digits(if self.arithmetic == Arithmetic::Uint {
                DType::U32
            } else {
                DType::F32
            })),
            Select::SharedRanks | Select::SharedBisection => None,
        }
    }

    /// Whether [`Select::Digits`] suits.
    pub(super) fn has_digits(&self) -> bool {
        self.order().key_bits() == 32
            && self.arithmetic != Arithmetic::Float
            && self.row_len() <= EXACT_FLOAT_COUNT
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
        let (parts, workers) =
            (placement.spread(sketch.graph.target(), &self.rows, 1, tiles), sketch.graph.target().workers);
        let mut tree =
            SumTree::new(sketch.graph.target(), parts.iter().map(|&(_, tile)| tile).collect(), rows, fan_in);
        let shares = Table::on_each(
            sketch.graph,
            "shares",
            DType::U32,
            self.ranks.len() * (1 + words_each(order.dtype)),
            tree.leaves(),
        )?;
        let vertices = parts.iter().map(|(range, tile)| {
            let first = range.start % len;
            (
                *tile,
                MedianRanks {
                    order,
                    candidates: first..first + range.len(),
                    ranks: self.ranks.clone(),
                    workers,
                },
            )
        });
        let (set, data) = (sketch.stage("rank"), Table { all: self.rows.clone(), width: len });
        sketch
            .graph
            .add_each(set, vertices)
            .connect_each("data", &data.all, data.each_row_repeated(parts.len() / rows))
            .connect_each("share", &shares.all, shares.each_row());
        self.unpack(sketch, &mut tree, shares)
    }

    /// The results, from `shares` that add up to an index and a value for each rank of each row.
    pub(super) fn unpack(&self, sketch: &mut Sketch, tree: &mut SumTree, shares: Table) -> Result<Picked> {
        let (dtype, width, types) = (self.rows.dtype(), shares.width, vec![DType::U32; tree.levels.len()]);
        let totals = tree.sum(sketch, shares, width, types)?.pop().expect("the leaves, at least");
        let totals = Table { width: width / self.ranks.len(), ..totals };
        let tiles =
            (0..totals.all.len()).step_by(totals.width).map(|at| sketch.graph.tile_of(&totals.all, at));
        let tiles: Series = tiles.collect::<sim::Result<_>>()?;
        let results = Picks::new(sketch.graph, dtype, tiles.iter().map(|tile| (1, tile)))?;
        let set = sketch.stage("unpack");
        let array = sketch.graph.add_array(set, tiles, MedianUnpack(dtype));
        results.connect(array).connect_each("data", &totals.all, totals.each_row());
        results.picked()
    }

    fn check_select(&self, select: Select, selection: Option<Selection>) -> Result<()> {
        let (order, len) = (self.order(), self.row_len());
        if selection == Some(Selection::Network) && (order.key_words() > 1 || len > LONGEST_NETWORK) {
            return unsuitable(format!(
                "a `Network` takes rows of at most {LONGEST_NETWORK} elements of at most 32 bits, or many rows of at most {LONGEST_IN_LANES} halves"
            ));
        } else if select == Select::Digits && !self.has_digits() {
            return unsuitable("`Digits` takes elements of 32 or 64 bits, and not in float arithmetic");
        } else if matches!(select, Select::Ranks | Select::SharedRanks) && len > LONGEST_RANKED {
            return unsuitable(format!("`{select:?}` takes rows of at most {LONGEST_RANKED} elements"));
        }
        Ok(())
    }

    /// Selects with a vertex for each of `parts`, which are whole rows.
    fn within_tiles(
        &self,
        parts: &TileRanges,
        select: Select,
        selection: Option<Selection>,
        sketch: &mut Sketch,
    ) -> Result<Picked> {
        let (order, len, workers) = (self.order(), self.row_len(), sketch.graph.target().workers);
        self.check_select(select, selection)?;
        let shares = || parts.iter().map(|(range, tile)| (range.len() / len, *tile));
        let results = Picks::new(
            sketch.graph,
            order.dtype,
            shares().map(|(rows, tile)| (rows * self.ranks.len(), tile)),
        )?;
        let (set, by_rank, ranks) =
            (sketch.stage("select"), select == Select::SharedRanks, || self.ranks.clone());
        let array = match selection {
            Some(selection) => {
                let vertex =
                    |rows| MedianRows { order, selection, rows, len, ranks: ranks(), windows: None, workers };
                sketch.graph.add_each(set, shares().map(|(rows, tile)| (tile, vertex(rows))))
            }
            None => {
                let vertex = |rows| MedianShared { order, by_rank, rows, len, ranks: ranks(), workers };
                sketch.graph.add_each(set, shares().map(|(rows, tile)| (tile, vertex(rows))))
            }
        };
        results.connect(array).connect_each(
            "data",
            &self.rows,
            parts.iter().map(|(range, _)| range.clone()).collect(),
        );
        results.picked()
    }

    /// Gives each tile a box of windows, and the patch of the input that they cover.
    fn on_patches(
        &self,
        overlap: &Overlap,
        tiles: usize,
        selection: Selection,
        sketch: &mut Sketch,
    ) -> Result<Picked> {
        let (order, len, workers) = (self.order(), self.row_len(), sketch.graph.target().workers);
        let mut results = |name, dtype, width| -> Result<_> {
            let all = sketch.graph.add_variable(
                name,
                dtype,
                &[&overlap.row_shape()[..], &[self.ranks.len(), width]].concat(),
            )?;
            Ok((Views::like(&all)?, all))
        };
        let mut outputs =
            [results("values", order.dtype, elements_each(order.dtype))?, results("indices", DType::I32, 1)?];
        let (mut patches, mut vertices) = (Views::like(&self.rows)?, Vec::new());
        for (tile, rows_in) in overlap.boxes(tiles).enumerate() {
            let (patch, windows) = overlap.patch(&rows_in)?;
            patches.push([(&patch, 0..patch.len())])?;
            for (views, all) in &mut outputs {
                let own = rows_in
                    .iter()
                    .enumerate()
                    .try_fold(all.clone(), |own, (axis, range)| own.slice(axis, range.clone()))?;
                sketch.graph.set_tile_mapping(&own, tile)?;
                views.push([(&own, 0..own.len())])?;
            }
            let (rows, ranks) = (rows_in.iter().map(ExactSizeIterator::len).product(), self.ranks.clone());
            vertices.push((
                tile,
                MedianRows { order, selection, rows, len, ranks, windows: Some(windows), workers },
            ));
        }
        let (set, [(value_views, values), (index_views, indices)]) = (sketch.stage("select"), outputs);
        let array = sketch.graph.add_each(set, vertices).connect_views("data", &patches);
        array.connect_views("values", &value_views).connect_views("indices", &index_views);
        Ok(Picked {
            values: Some(values.index(values.shape().len() - 1, 0)?.flatten()),
            indices: indices.flatten(),
        })
    }
}

impl MedianJob {
    /// The rows before `at`, and the others.
    fn split(&self, at: usize, plans: [&Plan; 2], sketch: &mut Sketch) -> Result<Picked> {
        let [first, rest] = build_halves(self.halves(at)?, plans, sketch)?;
        let values = first.values.zip(rest.values).map(|(first, rest)| Tensor::concat(&[first, rest], 0));
        Ok(Picked {
            values: values.transpose()?,
            indices: Tensor::concat(&[first.indices, rest.indices], 0)?,
        })
    }
}
