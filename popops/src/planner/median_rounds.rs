//! The median of rows that span tiles: rounds of counting settle its key, then a census locates it.

use codelets::histogram::{CountTypes, TileCounts};
use codelets::keys::words_each;
use codelets::median::{
    CENSUS_WORDS, Digit, MedianCensus, MedianDecide, MedianDigits, MedianLocate, MedianPivots, Order,
};
use sim::{Connector, DType, Program, Series, Tensor, TileRanges, Vertex};

use super::placement::Placement;
use super::sum_tree::SumTree;
use super::table::Table;
use super::{Sketch, check_fan_in, unsuitable};
use crate::job::{EXACT_FLOAT_COUNT, MedianJob, Picked};
use crate::options::Arithmetic;
use crate::views::{ConnectViews, Views};
use crate::{Layout, Result};

/// The most bits that one round settles.
const MOST_BITS: u32 = 12;
/// Comparing floats takes a pass for each value of a digit, so it is done only up to this many bits.
const MOST_FLOAT_BITS: u32 = 3;

/// The rows, cut into the same number of parts each.
struct Parts<'j> {
    job: &'j MedianJob,
    tiles: Series,
    per_row: usize,
    /// Each part's elements, on its tile.
    data: Views,
    /// The tables so far that have a row on each part's tile, one of each width.
    tables: Vec<Table>,
    tree: SumTree,
}

impl MedianJob {
    pub(super) fn in_rounds(
        &self,
        placement: &Placement,
        layout: Layout,
        bits: u32,
        fan_in: usize,
        sketch: &mut Sketch,
    ) -> Result<Picked> {
        let (order, rows) = (self.order(), self.rows.shape()[0]);
        check_fan_in(fan_in)?;
        if !(1..=MOST_BITS).contains(&bits)
            || (bits > MOST_FLOAT_BITS && self.arithmetic == Arithmetic::Float)
        {
            return unsuitable(format!(
                "`bits` must be from 1 to {MOST_BITS}, and at most {MOST_FLOAT_BITS} in float arithmetic"
            ));
        } else if !matches!(layout, Layout::Spread { tiles } if tiles >= rows)
            && (layout, rows) != (Layout::InPlace, 1)
        {
            return unsuitable("rounds need a `Spread` with a tile for each row, or one row `InPlace`");
        }
        let ranges = placement.parts(&self.rows, layout, sketch.graph)?;
        let data = Views::of(
            &self.gather(sketch, &ranges)?,
            ranges.iter().map(|(range, _)| range.clone()).collect(),
        );
        let tiles = || ranges.iter().map(|&(_, tile)| tile);
        let tree = SumTree::new(sketch.graph.target(), tiles().collect(), rows, fan_in);
        let mut parts = Parts {
            job: self,
            tiles: tiles().collect(),
            per_row: ranges.len() / rows,
            data,
            tables: Vec::new(),
            tree,
        };

        let mut keys = None;
        for (number, digit) in digits(order, bits).enumerate() {
            let first = sketch.program.len();
            keys = Some(parts.settle(sketch, digit, keys.as_ref())?);
            let steps = Program::from(sketch.program.split_off(first));
            sketch.program.push(steps.named(format!("digit {}", number + 1)));
        }
        parts.locate(sketch, &keys.expect("there was a round"))
    }

    /// The rows, with each of `ranges` on its tile. If they are not there, they are moved once for all rounds.
    fn gather(&self, sketch: &mut Sketch, ranges: &TileRanges) -> Result<Tensor> {
        if sketch.graph.tile_ranges(&self.rows, ranges.len())?.as_ref() == Some(ranges) {
            return Ok(self.rows.clone());
        }
        let parts = ranges.iter().map(|(range, tile)| (range.len(), *tile));
        let moved = Table::new(sketch.graph, "rows", self.rows.dtype(), 1, parts)?.all;
        sketch.program.push(Program::copy(&self.rows.flatten(), &moved).named("spread"));
        Ok(moved)
    }
}

/// Each round's digit. Digits are as even as the key allows, since a round's tree doubles with each bit.
fn digits(order: Order, most_bits: u32) -> impl Iterator<Item = Digit> {
    let rounds = order.key_bits().div_ceil(most_bits);
    (0..order.key_words()).flat_map(move |word| {
        (0..rounds).map(move |round| {
            let [top, shift] = [round, round + 1].map(|done| order.key_bits() * (rounds - done) / rounds);
            Digit { word, shift, bits: top - shift }
        })
    })
}

/// Gives each row's keys to so many members in turn. The first round has none to connect.
fn with_keys<'g>(array: Connector<'g>, keys: Option<&Table>, members: usize) -> Connector<'g> {
    match keys {
        Some(keys) => array.connect_each("keys", &keys.all, keys.each_row_repeated(members)),
        None => array,
    }
}

impl Parts<'_> {
    /// A matrix with a row of `width` on each part's tile.
    fn table(&mut self, sketch: &mut Sketch, name: &str, dtype: DType, width: usize) -> Result<Table> {
        if let Some(like) = self.tables.iter().find(|table| table.width == width) {
            return Ok(Table { all: sketch.graph.add_like(name, dtype, &like.all)?, width });
        }
        let table = Table::on_each(sketch.graph, name, dtype, width, self.tree.leaves())?;
        self.tables.push(table.clone());
        Ok(table)
    }

    /// A stage with a vertex for each part, which has the part's data and its row's keys.
    fn stage<'s>(
        &self,
        sketch: &'s mut Sketch,
        name: &str,
        vertex: impl Into<Box<dyn Vertex>>,
        keys: Option<&Table>,
    ) -> Connector<'s> {
        let set = sketch.stage(name);
        let array = sketch.graph.add_array(set, self.tiles.clone(), vertex);
        with_keys(array.connect_views("data", &self.data), keys, self.per_row)
    }

    fn rank(&self) -> usize {
        self.job.rank
    }

    /// One round. Returns each row's keys with one more digit settled.
    fn settle(&mut self, sketch: &mut Sketch, digit: Digit, keys: Option<&Table>) -> Result<Table> {
        let order = Order {
            on_floats: self.job.order().on_floats && digit.bits <= MOST_FLOAT_BITS,
            ..self.job.order()
        };
        let in_floats = digit.bits > 1
            && !order.on_floats
            && self.job.arithmetic == Arithmetic::Exact
            && self.job.rows.shape()[1] <= EXACT_FLOAT_COUNT;
        let (inside, levels) = (if in_floats { DType::F32 } else { DType::U32 }, self.tree.levels.len());
        let input_of = |level: usize| if level < levels { inside } else { DType::U32 };
        let counts = TileCounts::new(
            sketch.graph.target(),
            1 << digit.bits,
            CountTypes { inside, output: input_of(0) },
        );
        let partials = self.table(sketch, "digit counts", input_of(0), counts.width)?;
        let digits = MedianDigits { order, digit, counts };
        let vertex: Box<dyn Vertex> =
            if order.on_floats && digit.bits > 1 { MedianPivots(digits).into() } else { digits.into() };
        self.stage(sketch, "count", vertex, keys).connect_each("counts", &partials.all, partials.each_row());
        // The last value's count is never needed.
        let width = if digit.bits == 1 { 1 } else { counts.width };
        let totals = self
            .tree
            .sum(sketch, partials, width, (1..=levels).map(input_of).collect())?
            .pop()
            .expect("the leaves, at least");

        // Each row's first tile does what is done once for the row.
        let leaders = Vec::from_iter(self.tree.leaves().iter().copied().step_by(self.per_row));
        let new_keys = Table::on_each(sketch.graph, "keys", DType::U32, order.key_words(), &leaders)?;
        let counts = Series::strided(0..(1 << digit.bits) - 1, leaders.len(), totals.width);
        let (set, vertex) = (sketch.stage("decide"), MedianDecide { order, digit, rank: self.rank() as u32 });
        with_keys(sketch.graph.add_array(set, leaders.into_iter().collect(), vertex), keys, 1)
            .connect_each("counts", &totals.all, counts)
            .connect_each("new_keys", &new_keys.all, new_keys.each_row());
        Ok(new_keys)
    }

    /// Finds which of the elements that have the median's key is the median, or else the first NaN.
    fn locate(&mut self, sketch: &mut Sketch, keys: &Table) -> Result<Picked> {
        let (order, workers) = (self.job.order(), sketch.graph.target().workers);
        let census = self.table(sketch, "census", DType::U32, CENSUS_WORDS)?;
        let by_worker = self.table(sketch, "census by worker", DType::U32, CENSUS_WORDS * workers)?;
        self.stage(sketch, "census", MedianCensus { order, workers }, Some(keys))
            .connect_each("worker_census", &by_worker.all, by_worker.each_row())
            .connect_each("census", &census.all, census.each_row());
        let levels = self.tree.sum(sketch, census, CENSUS_WORDS, vec![DType::U32; self.tree.levels.len()])?;

        // Everything before a part is under the earlier siblings of the nodes above it.
        let (mut earlier, mut parents) = (Views::like(&levels[0].all)?, vec![0; self.tree.levels.len()]);
        for mut row in 0..self.tiles.len() {
            earlier.push(self.tree.levels.iter().zip(&levels).zip(&mut parents).map(
                |((nodes, below), parent)| {
                    *parent += usize::from(nodes[*parent].children.end <= row);
                    (
                        &below.all,
                        below.rows(nodes[*parent].children.start..std::mem::replace(&mut row, *parent)),
                    )
                },
            ))?;
        }
        let (shares, totals) = (
            self.table(sketch, "shares", DType::U32, 1 + words_each(order.dtype))?,
            &levels[levels.len() - 1],
        );
        self.stage(sketch, "locate", MedianLocate { order, rank: self.rank(), workers }, Some(keys))
            .connect_each("worker_census", &by_worker.all, by_worker.each_row())
            .connect_each("row_census", &totals.all, totals.each_row_repeated(self.per_row))
            .connect_views("earlier", &earlier)
            .connect_each("share", &shares.all, shares.each_row());
        self.job.unpack(sketch, &mut self.tree, shares)
    }
}
