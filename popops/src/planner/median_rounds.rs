//! The median of rows that span tiles: rounds of counting settle its key, then a census locates it.

use codelets::histogram::{CountTypes, TileCounts};
use codelets::keys::words_each;
use codelets::median::{
    CENSUS_WORDS, Digit, MedianCensus, MedianDecide, MedianDigits, MedianLocate, MedianPivots, Order,
};
use sim::{Connector, DType, Program, Tensor, TileRanges};

use super::placement::Placement;
use super::sum_tree::SumTree;
use super::table::{ConnectPart, Part, Table};
use super::{Sketch, check_fan_in, unsuitable};
use crate::job::{EXACT_FLOAT_COUNT, MedianJob, Picked};
use crate::options::Arithmetic;
use crate::{Layout, Result};

/// The most bits that one round settles.
const MOST_BITS: u32 = 12;
/// Comparing floats takes a pass for each value of a digit, so it is done only up to this many bits.
const MOST_FLOAT_BITS: u32 = 3;

/// The rows, cut into the same number of parts each.
struct Parts<'j> {
    job: &'j MedianJob,
    ranges: TileRanges,
    per_row: usize,
    /// The parts to build: each one's number, and its elements on its tile.
    picked: Vec<(usize, Tensor)>,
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
        let ranges = placement.parts(&self.rows, layout, sketch)?;
        let picked = sketch.pick(ranges.iter().map(|(range, tile)| (*tile, range.len())));
        let picked = self.gather(sketch, &ranges, &picked)?;
        let tree =
            SumTree::new(sketch.graph.target(), ranges.iter().map(|&(_, tile)| tile).collect(), rows, fan_in);
        let parts = Parts { job: self, per_row: ranges.len() / rows, ranges, picked, tree };

        let mut keys = None;
        for (number, (digit, repeats)) in digits(order, bits, sketch.is_sample()).into_iter().enumerate() {
            let before = std::mem::take(&mut sketch.program);
            keys = Some(parts.settle(sketch, digit, keys.as_ref())?);
            let mut steps = Program::from(std::mem::replace(&mut sketch.program, before));
            if repeats > 1 {
                (steps, sketch.is_partial) = (steps.repeated(repeats), true);
            }
            sketch.program.push(steps.named(format!("digit {}", number + 1)));
        }
        parts.locate(sketch, &keys.expect("there was a round"))
    }

    /// The picked parts of `ranges`. If they are not on their tiles, they are moved once for all rounds.
    fn gather(
        &self,
        sketch: &mut Sketch,
        ranges: &TileRanges,
        picked: &[usize],
    ) -> Result<Vec<(usize, Tensor)>> {
        let range = |part: usize| ranges[part].0.clone();
        if sketch.graph.tile_ranges(&self.rows, ranges.len())?.as_ref() == Some(ranges) {
            return picked.iter().map(|&part| Ok((part, self.rows.range(range(part))?))).collect();
        }
        let moved = Table::new(
            sketch,
            "rows",
            self.rows.dtype(),
            1,
            ranges.iter().map(|(range, tile)| (range.len(), *tile)),
        )?;
        let parts: Vec<_> = picked
            .iter()
            .map(|&part| Ok((part, moved.rows(sketch, range(part))?.view()?)))
            .collect::<Result<_>>()?;
        if sketch.leaves_out(ranges.len()) {
            for (part, data) in &parts {
                sketch.program.push(Program::copy(&self.rows.range(range(*part))?, data));
            }
        } else {
            sketch.program.push(Program::copy(&self.rows.flatten(), moved.all()).named("spread"));
        }
        Ok(parts)
    }
}

/// Each round's digit, and how often to run it. Digits are as even as the key allows, since a round's
/// tree doubles with each bit. A sample repeats one round in place of all that cost about the same.
fn digits(order: Order, most_bits: u32, is_sample: bool) -> Vec<(Digit, u64)> {
    let rounds = order.key_bits().div_ceil(most_bits);
    let mut digits: Vec<(Digit, u64)> = Vec::new();
    for (word, round) in (0..order.key_words()).flat_map(|word| (0..rounds).map(move |round| (word, round))) {
        let [top, shift] = [round, round + 1].map(|done| order.key_bits() * (rounds - done) / rounds);
        let digit = Digit { word, shift, bits: top - shift };
        // The first round has no keys to wait for, so it is like no other.
        match digits
            .iter_mut()
            .skip(1)
            .find(|(like, _)| is_sample && (like.word, like.bits) == (word, digit.bits))
        {
            Some((_, repeats)) => *repeats += 1,
            None => digits.push((digit, 1)),
        }
    }
    digits
}

/// The first round has no keys to connect.
fn with_keys(vertex: Connector, keys: Option<Part>) -> Result<()> {
    keys.map_or(Ok(()), |keys| vertex.connect_part("keys", &keys).map(drop))
}

impl Parts<'_> {
    /// A matrix with a row of `width` on each part's tile.
    fn table(&self, sketch: &mut Sketch, name: &'static str, dtype: DType, width: usize) -> Result<Table> {
        Table::new(sketch, name, dtype, width, self.ranges.iter().map(|&(_, tile)| (width, tile)))
    }

    /// Each row's first tile, which does what is done once for the row.
    fn leaders(&self) -> impl ExactSizeIterator<Item = usize> + Clone {
        self.ranges.iter().step_by(self.per_row).map(|&(_, tile)| tile)
    }

    fn rank(&self) -> usize {
        self.job.rank
    }

    /// One round. Returns each row's keys with one more digit settled.
    fn settle(&self, sketch: &mut Sketch, digit: Digit, keys: Option<&Table>) -> Result<Table> {
        let order = Order {
            on_floats: self.job.order().on_floats && digit.bits <= MOST_FLOAT_BITS,
            ..self.job.order()
        };
        let in_floats = digit.bits > 1
            && !order.on_floats
            && self.job.arithmetic == Arithmetic::Exact
            && self.job.rows.shape()[1] <= EXACT_FLOAT_COUNT;
        let inside = if in_floats { DType::F32 } else { DType::U32 };
        let input_of = |level: usize| if level < self.tree.levels.len() { inside } else { DType::U32 };
        let counts = TileCounts::new(
            sketch.graph.target(),
            1 << digit.bits,
            CountTypes { inside, output: input_of(0) },
        );
        let keys_of = |sketch: &mut Sketch, row| keys.map(|keys| keys.row(sketch, row)).transpose();
        let partials = self.table(sketch, "digit counts", input_of(0), counts.width)?;
        let (set, digits) = (sketch.stage("count", self.picked.len()), MedianDigits { order, digit, counts });
        let kind = match order.on_floats && digit.bits > 1 {
            true => sketch.graph.vertex_kind(set, MedianPivots(digits)),
            false => sketch.graph.vertex_kind(set, digits),
        };
        for &(part, ref data) in &self.picked {
            let (own, keys) = (partials.row(sketch, part)?, keys_of(sketch, part / self.per_row)?);
            let vertex = sketch.graph.add_instance(kind, self.ranges[part].1);
            with_keys(vertex.connect("data", data).connect_part("counts", &own)?, keys)?;
        }
        // The last value's count is never needed.
        let width = if digit.bits == 1 { 1 } else { counts.width };
        let totals = self
            .tree
            .sum(sketch, partials, width, |level| input_of(level + 1))?
            .pop()
            .expect("the leaves, at least");

        let words = order.key_words();
        let new_keys =
            Table::new(sketch, "keys", DType::U32, words, self.leaders().map(|tile| (words, tile)))?;
        let (set, picked) = sketch.stage_of("decide", self.leaders().map(|tile| (tile, 1)));
        for row in picked {
            let counts = totals.block(sketch, (row..row + 1).into(), 0..(1 << digit.bits) - 1)?;
            let (settled, keys) = (new_keys.row(sketch, row)?, keys_of(sketch, row)?);
            let vertex = MedianDecide { order, digit, rank: self.rank() as u32 };
            let vertex = sketch.graph.add_alike(set, self.ranges[row * self.per_row].1, vertex);
            with_keys(vertex.connect_part("counts", &counts)?.connect_part("new_keys", &settled)?, keys)?;
        }
        Ok(new_keys)
    }

    /// Finds which of the elements that have the median's key is the median, or else the first NaN.
    fn locate(&self, sketch: &mut Sketch, keys: &Table) -> Result<Picked> {
        let (order, workers) = (self.job.order(), sketch.graph.target().workers);
        let census = self.table(sketch, "census", DType::U32, CENSUS_WORDS)?;
        let by_worker = self.table(sketch, "census by worker", DType::U32, CENSUS_WORDS * workers)?;
        let common_fields = |sketch: &mut Sketch, part: usize| -> Result<_> {
            Ok((keys.row(sketch, part / self.per_row)?, by_worker.row(sketch, part)?))
        };
        let set = sketch.stage("census", self.picked.len());
        for &(part, ref data) in &self.picked {
            let ((keys, by_worker), own) = (common_fields(sketch, part)?, census.row(sketch, part)?);
            let vertex = sketch.graph.add_alike(set, self.ranges[part].1, MedianCensus { order, workers });
            vertex
                .connect("data", data)
                .connect_part("keys", &keys)?
                .connect_part("worker_census", &by_worker)?
                .connect_part("census", &own)?;
        }
        let levels = self.tree.sum(sketch, census, CENSUS_WORDS, |_| DType::U32)?;

        let share_words = 1 + words_each(order.dtype);
        let (shares, set) = (
            self.table(sketch, "shares", DType::U32, share_words)?,
            sketch.stage("locate", self.picked.len()),
        );
        for &(part, ref data) in &self.picked {
            // Everything before a part is under the earlier siblings of the nodes above it.
            let (mut earlier, mut row) = (levels[0].all().range(0..0)?, part);
            for (nodes, below) in self.tree.levels.iter().zip(&levels) {
                let parent = nodes.partition_point(|node| node.children.end <= row);
                below.rows(sketch, nodes[parent].children.start..row)?.append_to(&mut earlier)?;
                row = parent;
            }
            let (keys, by_worker) = common_fields(sketch, part)?;
            let (row_census, share) = (levels[levels.len() - 1].row(sketch, row)?, shares.row(sketch, part)?);
            let vertex = sketch.graph.add_alike(
                set,
                self.ranges[part].1,
                MedianLocate { order, rank: self.rank(), workers },
            );
            let vertex = vertex
                .connect("data", data)
                .connect_part("keys", &keys)?
                .connect_part("worker_census", &by_worker)?;
            vertex
                .connect_part("row_census", &row_census)?
                .connect("earlier", &earlier)
                .connect_part("share", &share)?;
        }
        self.job.unpack(sketch, &self.tree, shares)
    }
}
