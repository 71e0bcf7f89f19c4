//! Finds the keys that have some ranks in rows that span tiles. Each round of counting settles a digit of them.

use codelets::median::{
    BITS_BEFORE_KEEPING, CENSUS_WORDS, Digit, LEVEL_FIELDS, MedianCensus, MedianDecide, MedianDigits,
    MedianKeep, MedianPivots, MedianSecondBytes, Order,
};
use sim::{ComputeSet, Connector, DType, Part, Program, Series, Stepped, Tensor, TileRanges, Vertex};

use crate::options::Arithmetic;
use crate::parts::check_fan_in;
use crate::parts::placement::Placement;
use crate::parts::sum_tree::{EXACT_FLOAT_COUNT, SumTree};
use crate::parts::table::Table;
use crate::planner::{Sketch, unsuitable};
use crate::{Layout, Result};

/// The most bits that one round settles.
const MOST_BITS: u32 = 12;
/// Comparing floats takes a pass for each value of a digit, so it is done only up to this many bits.
pub(super) const MOST_FLOAT_BITS: u32 = 3;
/// Digits of fewer bits than this are for when memory is short, so they keep no list.
const FEWEST_BITS_KEPT: u32 = 5;
/// A list has room for one element of its part in this many, which is four times what even data needs. One worker
/// counts that in less time than all take for the whole part.
const PART_PER_KEPT: usize = 32;
/// A list has room for this many elements at the least, and at the most.
const ROOM_KEPT: [usize; 2] = [48, 2048];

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

/// One round.
#[derive(Clone, Copy)]
struct Round<'r> {
    order: Order,
    digit: Digit,
    /// The type of the counts in a table, or `None` to count below a pivot for each value of the digit.
    table: Option<DType>,
    /// What earlier rounds have settled.
    state: Option<&'r Table>,
}

impl Round<'_> {
    fn count_type(self) -> DType {
        self.table.unwrap_or(DType::U32)
    }
}

/// How many elements are below each key that was settled, and how many equal it.
pub(crate) struct Census {
    by_worker: Table,
    by_row: Table,
    /// The levels of the tree below its roots.
    levels: Vec<Table>,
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
        } else if !matches!(layout, Layout::Spread { .. }) && (layout, count) != (Layout::InPlace, 1) {
            return unsuitable("rounds need a `Spread`, or one row `InPlace`");
        }
        // A tile that has several rows takes them one after another.
        let ranges = TileRanges::from_iter(
            placement.parts(rows, layout, sketch.graph)?.into_iter().flat_map(|(range, tile)| {
                range.clone().step_by(row_len).map(move |at| (at..range.end.min(at + row_len), tile))
            }),
        );
        let tiles = || ranges.iter().map(|&(_, tile)| tile);
        let tree = SumTree::new(sketch.graph.target(), tiles().collect(), count, fan_in);
        if tree.levels.len() > LEVEL_FIELDS.len() {
            return unsuitable(format!("`fan_in` must give a tree of at most {} levels", LEVEL_FIELDS.len()));
        }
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
            tree,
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

    /// Each row's state, of whose keys only the top `bits` can be other than zero.
    pub(crate) fn settle(&mut self, sketch: &mut Sketch, order: Order, bits: u32) -> Result<Table> {
        let by_pivots = self.most_bits == 1 || (order.on_floats && self.most_bits <= MOST_FLOAT_BITS);
        let in_floats = self.arithmetic == Arithmetic::Exact && self.row_len <= EXACT_FLOAT_COUNT;
        let table = (!by_pivots).then_some(if in_floats { DType::F32 } else { DType::U32 });
        let (mut state, mut kept) = (None, None);
        for (number, digit) in digits(order, bits, self.most_bits).enumerate() {
            let first = sketch.program.len();
            let may_keep = self.most_bits >= FEWEST_BITS_KEPT && digit.word == 0 && kept.is_none();
            if let Some(state) =
                state.as_ref().filter(|_| may_keep && digit.settled(order) >= BITS_BEFORE_KEEPING)
            {
                kept = Some(self.keep(sketch, order, digit, state)?);
            }
            let round = Round { order, digit, table, state: state.as_ref() };
            let totals = self.count(sketch, round, kept.as_ref())?;
            state = Some(self.decide(sketch, round, &totals)?);
            let steps = Program::from(sketch.program.split_off(first));
            sketch.program.push(steps.named(format!("digit {}", number + 1)));
        }
        Ok(state.expect("there was a round"))
    }

    fn connect_state<'s>(&self, array: Connector<'s>, state: &Table, number: usize) -> Connector<'s> {
        array.connect_each("state", &state.all, self.of_rank(state, number, self.per_row))
    }

    /// Lists the elements of each part that match `state`. Gives the lists, and the room in each.
    fn keep(
        &mut self,
        sketch: &mut Sketch,
        order: Order,
        next: Digit,
        state: &Table,
    ) -> Result<(Table, usize)> {
        let room = (self.row_len / self.per_row / PART_PER_KEPT).clamp(ROOM_KEPT[0], ROOM_KEPT[1]);
        let vertex = MedianKeep { order, next, room, workers: sketch.graph.target().workers };
        let (kept, set) = (
            self.table(sketch, "kept", DType::U32, self.ranks.len() * vertex.width())?,
            sketch.stage("keep"),
        );
        for number in 0..self.ranks.len() {
            let array = self.add_array(sketch, set, vertex.clone(), "data");
            self.connect_state(array, state, number).connect_each(
                "kept",
                &kept.all,
                self.of_rank(&kept, number, 1),
            );
        }
        Ok((kept, room))
    }

    /// Each row's counts by the value of the digit. Until something is settled, all ranks share theirs.
    fn count(&mut self, sketch: &mut Sketch, round: Round, kept: Option<&(Table, usize)>) -> Result<Table> {
        let (Round { order, digit, table, state }, target) = (round, sketch.graph.target());
        let pivots = MedianPivots { order, digit, workers: target.workers };
        let digits =
            table.map(|counts| MedianDigits::new(target, order, digit, counts, kept.map(|kept| kept.1)));
        let (width, dtype) =
            (digits.as_ref().map_or(pivots.width(), |digits| digits.width), round.count_type());
        let ranks = if state.is_some() { self.ranks.len() } else { 1 };
        let (partials, set) =
            (self.table(sketch, "digit counts", dtype, ranks * width)?, sketch.stage("count"));
        let is_shared = ranks > 1 && table.is_some() && MedianSecondBytes::digit(order) == Some(digit);
        if let Some(state) = state.filter(|_| is_shared) {
            let vertex = MedianSecondBytes { order, counts: dtype, ranks, workers: pivots.workers };
            self.add_array(sketch, set, vertex, "data")
                .connect_each("state", &state.all, state.each_row_repeated(self.per_row))
                .connect_each("counts", &partials.all, partials.each_row());
        } else {
            for number in 0..ranks {
                let vertex: Box<dyn Vertex> = digits.clone().map_or(pivots.into(), Into::into);
                let counts =
                    Series::strided(number * width..(number + 1) * width, self.tiles.len(), partials.width);
                let mut array =
                    self.add_array(sketch, set, vertex, "data").connect_each("counts", &partials.all, counts);
                if let Some(state) = state {
                    array = self.connect_state(array, state, number);
                }
                if let Some((kept, _)) = kept {
                    array.connect_each("kept", &kept.all, self.of_rank(kept, number, 1));
                }
            }
        }
        let mut levels =
            self.tree.sum(sketch, partials, ranks * width, vec![dtype; self.tree.levels.len()])?;
        Ok(levels.pop().expect("the leaves, at least"))
    }

    /// Each row's state with one more digit settled. A row's first tiles take a rank each.
    fn decide(&self, sketch: &mut Sketch, round: Round, totals: &Table) -> Result<Table> {
        let Round { order, digit, table, state } = round;
        let (rows, each, words) = (self.tiles.len() / self.per_row, self.ranks.len(), order.state_words());
        let tile = |row, number| self.tree.leaves()[row * self.per_row + number % self.per_row];
        let homes = (0..rows * each).map(|at| (words, tile(at / each, at % each)));
        let (new_state, set) =
            (Table::new(sketch.graph, "state", DType::U32, each * words, homes)?, sketch.stage("decide"));
        for (number, &rank) in self.ranks.iter().enumerate() {
            let vertex = MedianDecide { order, digit, rank: rank as u32, table };
            let first = if state.is_some() { number * totals.width / each } else { 0 };
            let counts = Series::strided(first..first + vertex.width(), rows, totals.width);
            let tiles = (0..rows).map(|row| tile(row, number)).collect();
            let array =
                sketch.graph.add_array(set, tiles, vertex).connect_each("counts", &totals.all, counts);
            let array = array.connect_each("new_state", &new_state.all, self.of_rank(&new_state, number, 1));
            if let Some(state) = state {
                array.connect_each("state", &state.all, self.of_rank(state, number, 1));
            }
        }
        Ok(new_state)
    }

    /// Counts against the `state` that was [settled](Self::settle).
    pub(crate) fn census(
        &mut self,
        sketch: &mut Sketch,
        vertex: MedianCensus,
        state: &Table,
    ) -> Result<Census> {
        let width = self.ranks.len() * CENSUS_WORDS;
        let by_part = self.table(sketch, "census", DType::U32, width)?;
        let (by_worker, set) = (
            self.table(sketch, "census by worker", DType::U32, width * vertex.workers)?,
            sketch.stage("census"),
        );
        for number in 0..self.ranks.len() {
            self.connect_state(self.add_array(sketch, set, vertex.clone(), "data"), state, number)
                .connect_each("worker_census", &by_worker.all, self.of_rank(&by_worker, number, 1))
                .connect_each("census", &by_part.all, self.of_rank(&by_part, number, 1));
        }
        let mut levels = self.sum(sketch, by_part)?;
        Ok(Census { by_worker, by_row: levels.pop().expect("the leaves, at least"), levels })
    }

    /// Levels in the tree.
    pub(crate) fn levels(&self) -> usize {
        self.tree.levels.len()
    }

    /// Connects `state`, `first_index`, `worker_census`, `row_census` and the fields of each level, for the rank of
    /// this `number`.
    pub(crate) fn connect_census<'s>(
        &self,
        mut array: Connector<'s>,
        state: &Table,
        census: &Census,
        number: usize,
    ) -> Connector<'s> {
        // Everything before a part is under the earlier siblings of the nodes above it.
        let (mut leaves, columns) =
            (vec![1; self.tiles.len()], number * CENSUS_WORDS..(number + 1) * CENSUS_WORDS);
        for ((nodes, below), [siblings, place]) in
            self.tree.levels.iter().zip(&census.levels).zip(LEVEL_FIELDS)
        {
            let (mut parts, mut places) = (Series::default(), Series::default());
            let leaves_of_nodes = nodes.iter().map(|node| {
                let children = &leaves[node.children.clone()];
                children
                    .iter()
                    .enumerate()
                    .for_each(|(place, &leaves)| places.push_strided(place, leaves, 0));
                let under = children.iter().sum();
                parts.push_strided(below.block(node.children.clone(), columns.clone()), under, 0);
                under
            });
            leaves = leaves_of_nodes.collect();
            array = array.connect_each(siblings, &below.all, parts).parameter_each(place, places);
        }
        self.connect_state(array, state, number)
            .parameter_each(
                "first_index",
                self.parts.iter().map(|part| part.start() % self.row_len).collect(),
            )
            .connect_each("worker_census", &census.by_worker.all, self.of_rank(&census.by_worker, number, 1))
            .connect_each(
                "row_census",
                &census.by_row.all,
                self.of_rank(&census.by_row, number, self.per_row),
            )
    }
}
