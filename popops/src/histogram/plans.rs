//! Histogram plans: each tile counts its whole share in one vertex, and a tree adds up the counts.

use std::sync::OnceLock;

use codelets::histogram::{
    Binning, BlockTest, CountTypes, Counting, FewLevels, Grid, HistogramBinned, HistogramByData,
    HistogramPasses, HistogramScreened, HistogramTopByte, Powers, TileCounts,
};
use sim::{DType, Graph, HostTensor, Series, Target, Tensor, TileRanges, Vertex};

use super::HistogramJob;
use crate::options::Arithmetic;
use crate::parts::halves::build_halves;
use crate::parts::placement::RANGES_PER_TILE;
use crate::parts::sum_tree::{EXACT_FLOAT_COUNT, SumTree};
use crate::parts::table::Table;
use crate::parts::{check_fan_in, check_tiles};
use crate::planner::{Buildable, Sketch, spread, unsuitable};
use crate::views::{ConnectViews, Views};
use crate::{Count, Layout, Plan, Result, Screen};

pub(crate) struct Placement {
    /// The tiles that hold some of the input, and what each holds.
    pub(super) tiles: Vec<usize>,
    shares: Views,
    /// In tile order, if some tile holds more than one range and none holds many.
    pub(super) pieces: Option<TileRanges>,
    pub(super) largest_share: usize,
    pub(super) even: Option<Binning>,
    pub(super) exponent: Option<Binning>,
    pub(super) powers: Option<Powers>,
    grid: OnceLock<Option<(Grid, Vec<u32>)>>,
}

impl Placement {
    /// The grid over a job's levels, and its table. Floats have none in uint arithmetic.
    pub(super) fn grid(&self, job: &HistogramJob) -> Option<&(Grid, Vec<u32>)> {
        let suits = job.first_level().is_some() || !job.input.dtype().is_float();
        self.grid.get_or_init(|| suits.then(|| Grid::over(&job.level_values))?).as_ref()
    }
}

impl Buildable for HistogramJob {
    type Placement = Placement;

    fn placement(&self, graph: &Graph) -> Result<Placement> {
        let (tiles, shares) = Views::of_shares(graph, &self.input)?;
        let largest_share = shares.lens().max().unwrap_or(0);
        let mut pieces = match self.input.region_count() {
            1 => None,
            _ => graph
                .tile_ranges(&self.input, RANGES_PER_TILE * tiles.len())?
                .filter(|pieces| pieces.len() > tiles.len()),
        };
        pieces.iter_mut().for_each(|pieces| pieces.sort_by_key(|&(_, tile)| tile));
        let (levels, dtype) = (self.level_values.floats(), self.input.dtype());
        let (even, exponent) = match self.first_level() {
            Some(_) => (Binning::even(&levels, dtype), Binning::exponent(&levels)),
            None => (None, None),
        };
        let powers = exponent.filter(|_| dtype == DType::F16).and_then(|_| Powers::of(&levels));
        Ok(Placement {
            tiles: tiles.iter().collect(),
            shares,
            pieces,
            largest_share,
            even,
            exponent,
            powers,
            grid: OnceLock::new(),
        })
    }

    fn operands(&self) -> Vec<Tensor> {
        vec![self.input.clone(), self.levels.clone()]
    }

    fn settings(&self) -> String {
        // The levels are an operand, and like jobs agree in the values of their constants.
        let Self {
            input: _,
            levels: _,
            level_values: _,
            absolute,
            last_level_inclusive,
            arithmetic,
            counts,
            may_interleave,
        } = self;
        format!("{:?}", (absolute, last_level_inclusive, arithmetic, counts, may_interleave))
    }

    fn row_len(&self) -> usize {
        self.input.len()
    }

    fn build(&self, placement: &Placement, plan: &Plan, sketch: &mut Sketch) -> Result<Tensor> {
        if let Plan::Split { at, first, rest } = plan {
            return self.split(*at, [first, rest], sketch);
        }
        let &Plan::Histogram { layout, count, fan_in } = plan else {
            return unsuitable("a histogram takes a `Histogram` plan");
        };
        check_fan_in(fan_in)?;
        let count = self.current_form(placement, count);
        let (target, bins) = (sketch.graph.target().clone(), self.levels.len() + 1);
        let in_ranges = |ranges: &TileRanges| {
            let parts = ranges.iter().map(|(range, _)| range.clone()).collect();
            (Vec::from_iter(ranges.iter().map(|&(_, tile)| tile)), Views::of(&self.input, parts))
        };
        let (tiles, shares) = match layout {
            Layout::InPlace | Layout::Pieces => {
                match placement.pieces.as_ref().filter(|_| layout == Layout::Pieces) {
                    Some(pieces) => in_ranges(pieces),
                    None => (placement.tiles.clone(), placement.shares.clone()),
                }
            }
            Layout::Spread { tiles } => {
                check_tiles(sketch.graph, tiles)?;
                in_ranges(&spread(1, self.input.len(), target.lanes(self.input.dtype()), tiles))
            }
            Layout::Strided | Layout::ByChip => {
                return unsuitable(format!("a histogram has no axis to be `{layout:?}`"));
            }
        };

        // Floats are quicker to count and to add, so they are kept for as long as no sum can round.
        let largest = shares.lens().max().unwrap_or(0);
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
        let mut tree = SumTree::new(&target, tiles, 1, fan_in);
        tree.by_column = true;
        let input_of = |tree: &SumTree, level: usize| {
            if level < tree.levels.len() { type_for(tree.widest(level)) } else { self.counts }
        };
        let mut counts =
            TileCounts::new(&target, bins, CountTypes { inside: type_for(1), output: input_of(&tree, 0) });
        let compares_vectors = self.first_level().is_some() && counts.types.inside == DType::F32;
        match count {
            Count::Passes if !compares_vectors => {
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
            // Of two bins, the tree need add only one. The other is the rest, unless a sum may have rounded.
            Count::Passes | Count::Screen { .. } if bins == 2 && !tree.levels.is_empty() => {
                let is_exact =
                    self.input.len() <= EXACT_FLOAT_COUNT || type_for(tree.leaves().len()) == DType::U32;
                tree.total = u32::try_from(self.input.len()).ok().filter(|_| is_exact);
                counts.width = if tree.total.is_some() { 1 } else { counts.width };
            }
            _ => {}
        }
        let vertex = match count {
            Count::Passes | Count::Screen { .. } if compares_vectors => self.by_passes(count, counts)?,
            _ => self.by_elements(placement, count, counts, (&target, largest))?,
        };
        let reads_levels = vertex.fields().iter().any(|field| field.name() == "levels");
        let partials =
            Table::on_each(sketch.graph, "partial counts", counts.types.output, counts.width, tree.leaves())?;
        let mut tables = Vec::from_iter(reads_levels.then(|| ("levels", self.levels.clone())));
        if let Some((_, table)) = (count == Count::Grid).then(|| placement.grid(self)).flatten() {
            let cells = sketch.graph.add_constant("cells", HostTensor::vector(table))?;
            sketch.graph.set_tile_mapping(&cells, sketch.graph.tile_of(&self.levels, 0)?)?;
            tables.push(("cells", cells));
        }
        let set = sketch.stage("count");
        let array = sketch
            .graph
            .add_array(set, Series::from_iter(tree.leaves().iter().copied()), vertex)
            .connect_views("data", &shares)
            .connect_each("counts", &partials.all, partials.each_row());
        tables.iter().fold(array, |array, (field, table)| array.connect(field, table));
        let types = (1..=tree.levels.len()).map(|level| input_of(&tree, level)).collect();
        // Padding helps only a node that adds a vector of columns at a time.
        let columns = if tree.goes_by_column(0, bins) { counts.width.min(bins) } else { counts.width };
        let sums = tree.sum(sketch, partials, columns, types)?;
        Ok(sums[tree.levels.len()].all.range(0..bins)?)
    }
}

impl HistogramJob {
    /// What a `count` from an older plan file runs as.
    fn current_form(&self, placement: &Placement, count: Count) -> Count {
        match count {
            Count::Settle { .. } => Count::Screen { by: Screen::Largest },
            // It took levels that only start as powers of two, as those of closed bins do.
            Count::Exponent
                if placement.exponent.is_none()
                    && self.first_level().and_then(|first| Binning::exponent(&[first])).is_some() =>
            {
                if placement.grid(self).is_some() {
                    Count::Grid
                } else {
                    Count::Search
                }
            }
            _ => count,
        }
    }

    /// A vertex that holds its levels, and compares vectors of floats.
    fn by_passes(&self, count: Count, counts: TileCounts) -> Result<Box<dyn Vertex>> {
        let few = FewLevels {
            dtype: self.input.dtype(),
            absolute: self.absolute,
            levels: self.level_values.floats().iter().map(|level| level.to_bits()).collect(),
            output: counts.types.output,
            width: counts.width,
            workers: counts.workers,
        };
        let test = match count {
            Count::Screen { by: Screen::Largest } => BlockTest::Largest,
            Count::Screen { .. } if self.first_level().is_some_and(|level| level <= 0.0) => {
                return unsuitable("a sum of squares can screen only for levels above 0");
            }
            Count::Screen { by: Screen::Squares } => BlockTest::Squares,
            Count::Screen { by: Screen::WideSquares } => BlockTest::WideSquares,
            _ => return Ok(Box::new(HistogramPasses(few))),
        };
        Ok(Box::new(HistogramScreened { few, test }))
    }

    /// Any other vertex.
    fn by_elements(
        &self,
        placement: &Placement,
        count: Count,
        counts: TileCounts,
        (target, largest_share): (&Target, usize),
    ) -> Result<Box<dyn Vertex>> {
        let (dtype, levels, &Self { absolute, last_level_inclusive, .. }) =
            (self.input.dtype(), self.levels.len(), self);
        let uint = counts.types.inside == DType::U32;
        let binning = match count {
            Count::Passes => {
                let counting = Counting { dtype, absolute, uint, last_level_inclusive };
                return Ok(Box::new(HistogramByData::new(counting, levels, target)));
            }
            _ if last_level_inclusive => return unsuitable("only `Passes` can close a bin at infinity"),
            Count::Grid => match placement.grid(self) {
                Some(&(grid, _)) => Some(Binning::Grid(grid)),
                None => {
                    return unsuitable(
                        "no `Grid` shortens the search of these levels, in this type and arithmetic",
                    );
                }
            },
            Count::Search if self.arithmetic == Arithmetic::Uint => Some(Binning::SearchKeys),
            Count::Search => Some(Binning::Search),
            _ if self.arithmetic == Arithmetic::Uint => {
                return unsuitable(
                    "for integers, and in uint arithmetic, `count` must be `Passes`, `Search` or `Grid`",
                );
            }
            Count::TopByte if !uint => {
                let Some(powers) = placement.powers else {
                    return unsuitable(
                        "`TopByte` takes halves, and levels that are consecutive powers of two",
                    );
                };
                return Ok(Box::new(HistogramTopByte::new(target, absolute, powers, counts, largest_share)));
            }
            Count::Screen { .. } | Count::Settle { .. } | Count::TopByte => {
                return unsuitable(format!(
                    "`{count:?}` counts in floats, which could round on a tile this large"
                ));
            }
            Count::Even => placement.even,
            Count::Exponent => placement.exponent,
        };
        let Some(binning) = binning else {
            return unsuitable(format!("`{count:?}` is not exact for these levels"));
        };
        Ok(Box::new(HistogramBinned { dtype, absolute, levels, binning, counts }))
    }
}

impl HistogramJob {
    /// Both halves count all the data. They share level `at`, and each gives the bins on its own side of it.
    pub(crate) fn split(&self, at: usize, plans: [&Plan; 2], sketch: &mut Sketch) -> Result<Tensor> {
        let (count, dtype) = (self.levels.len(), self.levels.dtype());
        if at == 0 || at >= count.saturating_sub(1) {
            return unsuitable(format!("a `Split` must leave some of the {count} levels on each side"));
        }
        let half = |range: std::ops::Range<usize>| -> Result<Self> {
            let bytes = &self.level_values.bytes()[range.start * dtype.bytes()..range.end * dtype.bytes()];
            Ok(Self {
                input: self.input.clone(),
                level_values: HostTensor::build(dtype, &[range.len()], |out| out.copy_from_slice(bytes))?,
                last_level_inclusive: self.last_level_inclusive && range.end == count,
                levels: self.levels.range(range)?,
                ..*self
            })
        };
        let [first, rest] = build_halves([half(0..at + 1)?, half(at..count)?], plans, sketch)?;
        Ok(Tensor::concat(&[first.range(0..at + 1)?, rest.range(1..rest.len())?], 0)?)
    }
}

/// A tree of splits that does `plan` on each of `slices` even slices of some `levels`.
pub(crate) fn in_slices(plan: &Plan, levels: usize, slices: usize) -> Plan {
    if slices == 1 {
        return plan.clone();
    }
    let at = levels / 2;
    let [first, rest] = [at + 1, levels - at].map(|levels| Box::new(in_slices(plan, levels, slices / 2)));
    Plan::Split { at, first, rest }
}
