//! Finds the keys that have some ranks in rows that span tiles. Each round of counting settles a digit of them.

use codelets::histogram::{CountTypes, TileCounts};
use codelets::median::{CENSUS_WORDS, Digit, MedianCensus, MedianDecide, MedianDigits, MedianPivots, Order};
use sim::{ComputeSet, Connector, DType, Part, Program, Series, Tensor, TileRanges, Vertex};

use crate::options::Arithmetic;
use crate::parts::check_fan_in;
use crate::parts::placement::Placement;
use crate::parts::sum_tree::{EXACT_FLOAT_COUNT, SumTree};
use crate::parts::table::Table;
use crate::planner::{Sketch, unsuitable};
use crate::views::{ConnectViews, Views};
use crate::{Layout, Result};

/// The most bits that one round settles.
const MOST_BITS: u32 = 12;
/// Comparing floats takes a pass for each value of a digit, so it is done only up to this many bits.
const MOST_FLOAT_BITS: u32 = 3;

/// What a plan says of its rounds.
#[derive(Clone, Copy)]
pub(crate) struct Shape {
    pub(crate) layout: Layout,
    pub(crate) bits: u32,
    pub(crate) fan_in: usize,
}

/// The rows, cut into the same number of parts each. Every table has the columns of each rank in turn.
pub(crate) struct Rounds<'j> {
    ranks: &'j [usize],
    most_bits: u32,
    arithmetic: Arithmetic,
    /// What is counted, with each part on its tile.
    pub(crate) data: Tensor,
    pub(crate) parts: Series<Part>,
    tiles: Series,
    per_row: usize,
    row_len: usize,
    /// The tables so far that have a row on each part's tile, one of each width.
    tables: Vec<Table>,
    pub(super) tree: SumTree,
}

/// How many elements are below each key that was settled, and how many equal it.
pub(crate) struct Census {
    by_worker: Table,
    by_row: Table,
    /// For each rank, some counts that add up to those of the row's elements before each part.
    earlier: Vec<Views>,
}

/// `rows`, with each of `ranges` on its tile. If they are not there, they are moved once for all rounds.
fn gather(sketch: &mut Sketch, rows: &Tensor, ranges: &TileRanges) -> Result<Tensor> {
    if sketch.graph.tile_ranges(rows, ranges.len())?.as_ref() == Some(ranges) {
        return Ok(rows.clone());
    }
    let parts = ranges.iter().map(|(range, tile)| (range.len(), *tile));
    let moved = Table::new(sketch.graph, "rows", rows.dtype(), 1, parts)?.all;
    sketch.program.push(Program::copy(&rows.flatten(), &moved).named("spread"));
    Ok(moved)
}

/// Each round's digit, for the top `bits` of each key. Digits are as even as those allow, since a round's tree
/// doubles with each bit.
fn digits(order: Order, bits: u32, most_bits: u32) -> impl Iterator<Item = Digit> {
    let (rounds, unused) = (bits.div_ceil(most_bits), order.key_bits() - bits);
    (0..order.key_words()).flat_map(move |word| {
        (0..rounds).map(move |round| {
            let [top, shift] = [round, round + 1].map(|done| unused + bits * (rounds - done) / rounds);
            Digit { word, shift, bits: top - shift }
        })
    })
}

impl<'j> Rounds<'j> {
    pub(crate) fn new(
        rows: &Tensor,
        placement: &Placement,
        Shape { layout, bits, fan_in }: Shape,
        arithmetic: Arithmetic,
        ranks: &'j [usize],
        sketch: &mut Sketch,
    ) -> Result<Self> {
        let (count, row_len) = (rows.shape()[0], rows.shape()[1]);
        check_fan_in(fan_in)?;
        if !(1..=MOST_BITS).contains(&bits) || (bits > MOST_FLOAT_BITS && arithmetic == Arithmetic::Float) {
            return unsuitable(format!(
                "`bits` must be from 1 to {MOST_BITS}, and at most {MOST_FLOAT_BITS} in float arithmetic"
            ));
        } else if !matches!(layout, Layout::Spread { tiles } if tiles >= count)
            && (layout, count) != (Layout::InPlace, 1)
        {
            return unsuitable("rounds need a `Spread` with a tile for each row, or one row `InPlace`");
        }
        let ranges = placement.parts(rows, layout, sketch.graph)?;
        let tiles = || ranges.iter().map(|&(_, tile)| tile);
        Ok(Self {
            ranks,
            most_bits: bits,
            arithmetic,
            data: gather(sketch, rows, &ranges)?,
            parts: ranges.iter().map(|(range, _)| range.clone()).collect(),
            tiles: tiles().collect(),
            per_row: ranges.len() / count,
            row_len,
            tables: Vec::new(),
            tree: SumTree::new(sketch.graph.target(), tiles().collect(), count, fan_in),
        })
    }

    /// A matrix with a row of `width` on each part's tile.
    pub(crate) fn table(
        &mut self,
        sketch: &mut Sketch,
        name: &str,
        dtype: DType,
        width: usize,
    ) -> Result<Table> {
        if let Some(like) = self.tables.iter().find(|table| table.width == width) {
            return Ok(Table { all: sketch.graph.add_like(name, dtype, &like.all)?, width });
        }
        let table = Table::on_each(sketch.graph, name, dtype, width, self.tree.leaves())?;
        self.tables.push(table.clone());
        Ok(table)
    }

    /// Adds a vertex for each part, with the part's data in `field`.
    pub(crate) fn add_array<'s>(
        &self,
        sketch: &'s mut Sketch,
        set: ComputeSet,
        vertex: impl Into<Box<dyn Vertex>>,
        field: &'static str,
    ) -> Connector<'s> {
        sketch.graph.add_array(set, self.tiles.clone(), vertex).connect_each(
            field,
            &self.data,
            self.parts.clone(),
        )
    }

    /// The columns of the rank of this `number` in each row of `table`, so many `times`.
    pub(super) fn of_rank(&self, table: &Table, number: usize, times: usize) -> Series<Part> {
        let (rows, width) = (table.all.len() / table.width, table.width / self.ranks.len());
        let once = Series::strided(number * width..(number + 1) * width, rows, table.width);
        if times == 1 {
            return once;
        }
        let mut parts = Series::default();
        once.iter().for_each(|part: Part| parts.push_strided(part, times, 0));
        parts
    }

    /// Adds up the rows of `parts` that belong to each row of the input. Gives each level of the tree.
    pub(crate) fn sum(&mut self, sketch: &mut Sketch, parts: Table) -> Result<Vec<Table>> {
        let width = parts.width;
        self.tree.sum(sketch, parts, width, vec![DType::U32; self.tree.levels.len()])
    }

    /// Each row's keys, of which only the top `bits` can be other than zero.
    pub(crate) fn settle(&mut self, sketch: &mut Sketch, order: Order, bits: u32) -> Result<Table> {
        let mut keys = None;
        for (number, digit) in digits(order, bits, self.most_bits).enumerate() {
            let first = sketch.program.len();
            let order = Order { on_floats: order.on_floats && digit.bits <= MOST_FLOAT_BITS, ..order };
            let totals = self.count(sketch, order, digit, keys.as_ref())?;
            keys = Some(self.decide(sketch, order, digit, &totals, keys.as_ref())?);
            let steps = Program::from(sketch.program.split_off(first));
            sketch.program.push(steps.named(format!("digit {}", number + 1)));
        }
        Ok(keys.expect("there was a round"))
    }

    /// Each row's counts by the value of `digit`. Until something is settled, all ranks share theirs.
    fn count(
        &mut self,
        sketch: &mut Sketch,
        order: Order,
        digit: Digit,
        keys: Option<&Table>,
    ) -> Result<Table> {
        let in_floats = digit.bits > 1
            && !order.on_floats
            && self.arithmetic == Arithmetic::Exact
            && self.row_len <= EXACT_FLOAT_COUNT;
        let (inside, levels) = (if in_floats { DType::F32 } else { DType::U32 }, self.tree.levels.len());
        let input_of = |level: usize| if level < levels { inside } else { DType::U32 };
        let ranks = if keys.is_some() { self.ranks.len() } else { 1 };
        let counts = TileCounts::new(
            sketch.graph.target(),
            ranks << digit.bits,
            CountTypes { inside, output: input_of(0) },
        );
        let partials = self.table(sketch, "digit counts", input_of(0), counts.width)?;
        let digits = MedianDigits { order, digit, ranks, counts };
        let vertex: Box<dyn Vertex> =
            if order.on_floats && digit.bits > 1 { MedianPivots(digits).into() } else { digits.into() };
        let set = sketch.stage("count");
        let array = self.add_array(sketch, set, vertex, "data").connect_each(
            "counts",
            &partials.all,
            partials.each_row(),
        );
        if let Some(keys) = keys {
            array.connect_each("keys", &keys.all, keys.each_row_repeated(self.per_row));
        }
        // The last value's count is never needed.
        let width = if digit.bits == 1 { 2 * ranks - 1 } else { counts.width };
        let mut levels = self.tree.sum(sketch, partials, width, (1..=levels).map(input_of).collect())?;
        Ok(levels.pop().expect("the leaves, at least"))
    }

    /// Each row's keys with one more digit settled. A row's first tiles take a rank each.
    fn decide(
        &self,
        sketch: &mut Sketch,
        order: Order,
        digit: Digit,
        totals: &Table,
        keys: Option<&Table>,
    ) -> Result<Table> {
        let (rows, each, words) = (self.tiles.len() / self.per_row, self.ranks.len(), order.key_words());
        let tile = |row, number| self.tree.leaves()[row * self.per_row + number % self.per_row];
        let homes = (0..rows * each).map(|at| (words, tile(at / each, at % each)));
        let (new_keys, set) =
            (Table::new(sketch.graph, "keys", DType::U32, each * words, homes)?, sketch.stage("decide"));
        for (number, &rank) in self.ranks.iter().enumerate() {
            let first = if keys.is_some() { number << digit.bits } else { 0 };
            let counts = Series::strided(first..first + (1 << digit.bits) - 1, rows, totals.width);
            let (tiles, vertex) = (
                (0..rows).map(|row| tile(row, number)).collect(),
                MedianDecide { order, digit, rank: rank as u32 },
            );
            let array =
                sketch.graph.add_array(set, tiles, vertex).connect_each("counts", &totals.all, counts);
            let array = array.connect_each("new_keys", &new_keys.all, self.of_rank(&new_keys, number, 1));
            if let Some(keys) = keys {
                array.connect_each("keys", &keys.all, self.of_rank(keys, number, 1));
            }
        }
        Ok(new_keys)
    }

    /// Counts against the `keys` that were [settled](Self::settle).
    pub(crate) fn census(&mut self, sketch: &mut Sketch, order: Order, keys: &Table) -> Result<Census> {
        let (workers, width) = (sketch.graph.target().workers, self.ranks.len() * CENSUS_WORDS);
        let by_part = self.table(sketch, "census", DType::U32, width)?;
        let (by_worker, set) =
            (self.table(sketch, "census by worker", DType::U32, width * workers)?, sketch.stage("census"));
        for number in 0..self.ranks.len() {
            self.add_array(sketch, set, MedianCensus { order, workers }, "data")
                .connect_each("keys", &keys.all, self.of_rank(keys, number, self.per_row))
                .connect_each("worker_census", &by_worker.all, self.of_rank(&by_worker, number, 1))
                .connect_each("census", &by_part.all, self.of_rank(&by_part, number, 1));
        }
        let mut levels = self.sum(sketch, by_part)?;
        let earlier =
            (0..self.ranks.len()).map(|number| self.earlier(&levels, number)).collect::<Result<_>>()?;
        Ok(Census { by_worker, by_row: levels.pop().expect("the leaves, at least"), earlier })
    }

    /// Everything before a part is under the earlier siblings of the nodes above it.
    fn earlier(&self, levels: &[Table], number: usize) -> Result<Views> {
        let of_rank = |Table { all, width }: &Table| {
            all.strided(number * CENSUS_WORDS..(number + 1) * CENSUS_WORDS, all.len() / width, *width)
        };
        let levels = levels.iter().map(of_rank).collect::<std::result::Result<Vec<_>, _>>()?;
        let (mut earlier, mut parents) = (Views::like(&levels[0])?, vec![0; self.tree.levels.len()]);
        for mut row in 0..self.tiles.len() {
            earlier.push(self.tree.levels.iter().zip(&levels).zip(&mut parents).map(
                |((nodes, below), parent)| {
                    *parent += usize::from(nodes[*parent].children.end <= row);
                    (
                        below,
                        nodes[*parent].children.start * CENSUS_WORDS
                            ..std::mem::replace(&mut row, *parent) * CENSUS_WORDS,
                    )
                },
            ))?;
        }
        Ok(earlier)
    }

    /// Connects `keys`, `worker_census`, `row_census` and `earlier`, for the rank of this `number`.
    pub(crate) fn connect_census<'s>(
        &self,
        array: Connector<'s>,
        keys: &Table,
        census: &Census,
        number: usize,
    ) -> Connector<'s> {
        array
            .connect_each("keys", &keys.all, self.of_rank(keys, number, self.per_row))
            .connect_each("worker_census", &census.by_worker.all, self.of_rank(&census.by_worker, number, 1))
            .connect_each(
                "row_census",
                &census.by_row.all,
                self.of_rank(&census.by_row, number, self.per_row),
            )
            .connect_views("earlier", &census.earlier[number])
    }
}
