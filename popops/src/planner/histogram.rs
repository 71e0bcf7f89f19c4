//! Histogram plans: each tile counts its whole share in one vertex, and a tree adds up the counts.

use codelets::histogram::{
    Binning, CountTypes, Counting, HistogramBinned, HistogramByData, HistogramSettled, TileCounts,
};
use sim::{ComputeSet, DType, Graph, Tensor, VertexKind};

use super::sum_tree::SumTree;
use super::table::{ConnectPart, Table};
use super::{Buildable, Sketch, check_fan_in, check_tiles, spread, unsuitable};
use crate::job::{EXACT_FLOAT_COUNT, HistogramJob};
use crate::options::Arithmetic;
use crate::{Count, Layout, Plan, Result};

pub(crate) struct Placement {
    pub(super) shares: Vec<(usize, Tensor)>,
    pub(super) largest_share: usize,
    pub(super) first_level: f32,
    pub(super) even: Option<Binning>,
    pub(super) exponent: Option<Binning>,
}

impl Buildable for HistogramJob {
    type Placement = Placement;

    fn placement(&self, graph: &Graph) -> Result<Placement> {
        let shares = graph.shares(&self.input)?;
        let largest_share = shares.iter().map(|(_, share)| share.len()).max().unwrap_or(0);
        let levels = self.level_values.floats();
        let Some(&first_level) = levels.first() else {
            return Ok(Placement { shares, largest_share, first_level: 0.0, even: None, exponent: None });
        };
        let (even, exponent) =
            (Binning::even(&levels, self.input.dtype()), Binning::exponent(&levels, self.input.dtype()));
        Ok(Placement { shares, largest_share, first_level, even, exponent })
    }

    fn row_len(&self) -> usize {
        self.input.len()
    }

    fn build(&self, placement: &Placement, plan: &Plan, sketch: &mut Sketch) -> Result<Tensor> {
        let &Plan::Histogram { layout, count, fan_in } = plan else {
            return unsuitable("a histogram takes a `Histogram` plan");
        };
        check_fan_in(fan_in)?;
        let (target, bins) = (sketch.graph.target().clone(), self.levels.len() + 1);
        let (parts, ranges): (Vec<(usize, usize)>, _) = match layout {
            Layout::InPlace => {
                (placement.shares.iter().map(|(tile, share)| (*tile, share.len())).collect(), Vec::new())
            }
            Layout::Spread { tiles } => {
                check_tiles(sketch.graph, tiles)?;
                let ranges = spread(1, self.input.len(), target.lanes(self.input.dtype()), tiles);
                sketch.spreads(&self.input, placement.largest_share, ranges[0].0.len());
                (ranges.iter().map(|(range, tile)| (*tile, range.len())).collect(), ranges)
            }
            Layout::Strided => return unsuitable("a histogram has no axis to be `Strided`"),
        };

        // Floats are quicker to count and to add, so they are kept for as long as no sum can round.
        let largest = parts.iter().map(|&(_, len)| len).max().unwrap_or(0);
        let type_for = |leaves: usize| match self.arithmetic {
            Arithmetic::Uint => DType::U32,
            Arithmetic::Exact
                if self.counts == DType::U32
                    && self.input.len().min(leaves * largest) > EXACT_FLOAT_COUNT =>
            {
                DType::U32
            }
            _ => DType::F32,
        };
        let mut tree = SumTree::new(&target, parts.iter().map(|&(tile, _)| tile).collect(), 1, fan_in);
        let input_of = |tree: &SumTree, level: usize| {
            if level < tree.levels.len() { type_for(tree.widest(level)) } else { self.counts }
        };
        let mut counts =
            TileCounts::new(&target, bins, CountTypes { inside: type_for(1), output: input_of(&tree, 0) });
        if count == Count::Passes {
            if counts.types.inside != counts.types.output {
                tree.at_least_one_level();
            }
            // This vertex cannot convert its counts, so it counts in the type that the tree starts with.
            let dtype = input_of(&tree, 0);
            if dtype != counts.types.inside {
                return unsuitable("with this `fan_in`, the first float sums of `Passes` could round");
            }
            (counts.width, counts.types.output) = (bins, dtype);
        }
        let (set, picked) = sketch.stage_of("count", parts.iter().copied());
        let kind = self.vertex(placement, count, counts, sketch.graph, set)?;

        let rows = parts.iter().map(|&(tile, _)| (counts.width, tile));
        let partials = Table::new(sketch, "partial counts", counts.types.output, counts.width, rows)?;
        for index in picked {
            let data = match ranges.get(index) {
                Some((range, _)) => &self.input.range(range.clone())?,
                None => &placement.shares[index].1,
            };
            let own = partials.row(sketch, index)?;
            let vertex = sketch.graph.add_instance(kind, parts[index].0);
            vertex.connect("data", data).connect("levels", &self.levels).connect_part("counts", &own)?;
        }
        let sums = tree.sum(sketch, partials, counts.width, |level| input_of(&tree, level + 1))?;
        Ok(sums[tree.levels.len()].all().range(0..bins)?)
    }
}

impl HistogramJob {
    fn vertex(
        &self,
        placement: &Placement,
        count: Count,
        counts: TileCounts,
        graph: &mut Graph,
        set: ComputeSet,
    ) -> Result<VertexKind> {
        let (dtype, levels, &Self { absolute, last_level_inclusive, .. }) =
            (self.input.dtype(), self.levels.len(), self);
        let uint = counts.types.inside == DType::U32;
        let binning = match count {
            Count::Passes => {
                let counting = Counting { dtype, absolute, uint, last_level_inclusive };
                return Ok(graph.vertex_kind(set, HistogramByData::new(counting, levels, graph.target())));
            }
            _ if last_level_inclusive => return unsuitable("only `Passes` can close a bin at infinity"),
            _ if !dtype.has_float_instructions() => return unsuitable("only `Passes` counts this type"),
            Count::Search if self.arithmetic == Arithmetic::Uint => Some(Binning::SearchKeys),
            Count::Search => Some(Binning::Search),
            _ if self.arithmetic == Arithmetic::Uint => {
                return unsuitable("in uint arithmetic, `count` must be `Passes` or `Search`");
            }
            Count::Settle { .. } if uint => {
                return unsuitable("`Settle` counts in floats, which could round on a tile this large");
            }
            Count::Settle { first_block: 0 } => return unsuitable("`first_block` must be at least 1"),
            Count::Settle { first_block } => {
                let first_block = first_block.min(graph.target().max_repeat_count);
                return Ok(
                    graph.vertex_kind(set, HistogramSettled { dtype, absolute, levels, first_block, counts })
                );
            }
            Count::Even => placement.even,
            Count::Exponent => placement.exponent,
        };
        let Some(binning) = binning else {
            return unsuitable(format!("`{count:?}` is not exact for these levels"));
        };
        Ok(graph.vertex_kind(set, HistogramBinned { dtype, absolute, levels, binning, counts }))
    }
}
