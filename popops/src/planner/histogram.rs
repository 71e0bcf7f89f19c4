//! Histogram plans: each tile counts its whole share in one vertex, and a tree adds up the counts.

use codelets::histogram::{
    Binning, CountTypes, Counting, HistogramBinned, HistogramByData, HistogramSettled, TileCounts,
};
use sim::{DType, Graph, HostTensor, Tensor, Vertex, f16};

use super::sum_tree::SumTree;
use super::{Plannable, Pricer, Sketch, check_fan_in, check_tiles, fan_ins, spread, tile_counts, unsuitable};
use crate::job::{EXACT_FLOAT_COUNT, HistogramJob};
use crate::options::Arithmetic;
use crate::{Count, Layout, Plan, Result};

/// Past this many levels, a pass for each cannot beat a search.
const MOST_PASSES: usize = 64;
/// Skipping blocks may cost this much, on data that straddles the levels, over not trying to.
const SETTLE_RISK: f64 = 1.015;

pub(crate) struct Placement {
    shares: Vec<(usize, Tensor)>,
    largest_share: usize,
    even: Option<Binning>,
    exponent: Option<Binning>,
}

impl Plannable for HistogramJob {
    type Placement = Placement;

    fn placement(&self, graph: &Graph) -> Result<Placement> {
        let shares = graph.shares(&self.input)?;
        let largest_share = shares.iter().map(|(_, share)| share.len()).max().unwrap_or(0);
        let halves = self.level_values.values::<f16>().into_iter().flatten().map(|level| level.to_f32());
        let levels: Vec<f32> =
            halves.chain(self.level_values.values::<f32>().into_iter().flatten().copied()).collect();
        let (even, exponent) =
            (Binning::even(&levels, self.input.dtype()), Binning::exponent(&levels, self.input.dtype()));
        Ok(Placement { shares, largest_share, even, exponent })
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
        let vertex = self.vertex(placement, count, counts, &target)?;

        let partials = sketch.variable(
            "partial counts",
            counts.types.output,
            parts.iter().map(|&(tile, _)| (counts.width, tile)),
        )?;
        let set = sketch.stage("count");
        for index in sketch.pick(parts.iter().copied()) {
            let data = match ranges.get(index) {
                Some((range, _)) => &self.input.range(range.clone())?,
                None => &placement.shares[index].1,
            };
            let own = partials.range(index * counts.width..(index + 1) * counts.width)?;
            sketch
                .graph
                .add_vertex(set, parts[index].0, vertex())
                .connect("data", data)
                .connect("levels", &self.levels)
                .connect("counts", &own);
        }
        let sums = tree.sum(sketch, partials.reshape(&[parts.len(), counts.width])?, |level| {
            input_of(&tree, level + 1)
        })?;
        Ok(sums[tree.levels.len()].range(0..bins)?)
    }

    fn search(&self, pricer: &mut Pricer<Self>) {
        let (target, placement) = (pricer.graph.target().clone(), pricer.placement);
        let (levels, held) = (self.levels.len(), placement.shares.len());
        let fan_ins_for = |tiles| fan_ins(tiles, if levels > MOST_PASSES { 64 } else { 160 });
        let plan = |layout, count, tiles| Plan::Histogram { layout, count, fan_in: fan_ins_for(tiles)[0] };
        let direct = [placement.exponent.map(|_| Count::Exponent), placement.even.map(|_| Count::Even)];
        let direct = direct.into_iter().flatten().next().filter(|_| self.arithmetic != Arithmetic::Uint);
        let passes = (levels <= MOST_PASSES || self.last_level_inclusive).then_some(Count::Passes);
        let searches = (levels > 1 && (direct.is_none() || levels < 4)).then_some(Count::Search);
        let counts: Vec<Count> =
            [direct.filter(|_| levels > 1), searches, passes].into_iter().flatten().collect();
        counts.iter().for_each(|&count| pricer.offer(plan(Layout::InPlace, count, held)));

        // Moving the input can pay if it is on few tiles, or so thin that the tree costs more than the counting.
        let even_share = self.input.len().div_ceil(target.total_tiles());
        let is_thin = held > 1 && placement.largest_share < levels.max(64);
        if placement.largest_share > 2 * even_share.max(64) || is_thin {
            let leader = pricer.best().and_then(|(plan, _)| {
                if let Plan::Histogram { count, .. } = plan { Some(count) } else { None }
            });
            for tiles in tile_counts(target.total_tiles().min(self.input.len().div_ceil(32))) {
                pricer.offer(plan(Layout::Spread { tiles }, leader.unwrap_or(counts[0]), tiles));
            }
        }
        let Some((Plan::Histogram { layout, count, .. }, _)) = pricer.best() else { return };
        let tiles = if let Layout::Spread { tiles } = layout { tiles } else { held };
        fan_ins_for(tiles)
            .into_iter()
            .for_each(|fan_in| pricer.offer(Plan::Histogram { layout, count, fan_in }));
        if let (Some((Plan::Histogram { fan_in, .. }, safe)), true) = (pricer.best(), levels <= MOST_PASSES) {
            self.offer_settling(pricer, layout, fan_in, safe);
        }
    }
}

impl HistogramJob {
    fn vertex(
        &self,
        placement: &Placement,
        count: Count,
        counts: TileCounts,
        target: &sim::Target,
    ) -> Result<Box<dyn Fn() -> Box<dyn Vertex>>> {
        fn maker(vertex: impl Vertex + Clone + 'static) -> Result<Box<dyn Fn() -> Box<dyn Vertex>>> {
            Ok(Box::new(move || vertex.clone().into()))
        }
        let (dtype, levels, &Self { absolute, last_level_inclusive, .. }) =
            (self.input.dtype(), self.levels.len(), self);
        let uint = counts.types.inside == DType::U32;
        let binning = match count {
            Count::Passes => {
                return maker(HistogramByData::new(
                    Counting { dtype, absolute, uint, last_level_inclusive },
                    levels,
                    target,
                ));
            }
            _ if last_level_inclusive => return unsuitable("only `Passes` can close a bin at infinity"),
            Count::Search if self.arithmetic == Arithmetic::Uint => Some(Binning::SearchKeys),
            Count::Search => Some(Binning::Search),
            _ if self.arithmetic == Arithmetic::Uint => {
                return unsuitable("in uint arithmetic, `count` must be `Passes` or `Search`");
            }
            Count::Settle { .. } if uint => {
                return unsuitable("`Settle` counts in floats, which could round on a tile this large");
            }
            Count::Settle { first_block } => {
                return maker(HistogramSettled {
                    dtype,
                    absolute,
                    levels,
                    first_block: first_block.min(target.max_repeat_count),
                    counts,
                });
            }
            Count::Even => placement.even,
            Count::Exponent => placement.exponent,
        };
        let Some(binning) = binning else {
            return unsuitable(format!("`{count:?}` is not exact for these levels"));
        };
        maker(HistogramBinned { dtype, absolute, levels, binning, counts })
    }

    /// Offers to skip blocks, and takes that back if data that straddles the levels would pay for it.
    fn offer_settling(&self, pricer: &mut Pricer<Self>, layout: Layout, fan_in: usize, safe: u64) {
        let plan = Plan::Histogram { layout, count: Count::Settle { first_block: 8 }, fan_in };
        pricer.offer(plan.clone());
        if pricer.best().is_none_or(|(best, _)| best != plan) {
            return;
        }
        // Nothing is below levels of minus infinity, so no block is skipped.
        let worst = self.with_lowest_levels(pricer.graph).and_then(|job| pricer.price(&job, &plan, false));
        match worst.ok().and_then(|price| price.cycles) {
            Some(worst) if worst as f64 <= SETTLE_RISK * safe as f64 => {}
            worst => pricer.bar_leader(format!(
                "{} cycles on data that straddles the levels",
                worst.unwrap_or(u64::MAX)
            )),
        }
    }

    fn with_lowest_levels(&self, graph: &mut Graph) -> Result<Self> {
        let level_values = match self.input.dtype() {
            DType::F16 => HostTensor::vector(&vec![f16::NEG_INFINITY; self.levels.len()]),
            _ => HostTensor::vector(&vec![f32::NEG_INFINITY; self.levels.len()]),
        };
        let levels = graph.add_constant("lowest levels", level_values.clone())?;
        graph.set_tile_mapping(&levels, graph.tile_of(&self.levels, 0)?)?;
        Ok(Self { input: self.input.clone(), levels, level_values, ..*self })
    }
}
