//! The median of rows that span tiles: rounds of counting settle its key, then a census locates it.

use codelets::histogram::{CountTypes, TileCounts};
use codelets::keys::words_each;
use codelets::median::{
    CENSUS_WORDS, Digit, MedianCensus, MedianDecide, MedianDigits, MedianLocate, MedianUnpack, Order,
};
use sim::{DType, Program, Tensor, TileRanges};

use super::extreme::Placement;
use super::sum_tree::SumTree;
use super::{Sketch, check_fan_in, unsuitable};
use crate::job::{EXACT_FLOAT_COUNT, MedianJob, Picked};
use crate::options::Arithmetic;
use crate::{Layout, Result};

/// The most bits that one round settles.
const MOST_BITS: u32 = 12;

/// The rows, cut into the same number of parts each.
struct Parts<'j> {
    job: &'j MedianJob,
    /// The rows, flat, with each part on its tile.
    data: Tensor,
    ranges: TileRanges,
    per_row: usize,
    /// The parts to build.
    picked: Vec<usize>,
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
        if !(1..=MOST_BITS).contains(&bits) || (bits > 1 && self.arithmetic == Arithmetic::Float) {
            return unsuitable(format!("`bits` must be from 1 to {MOST_BITS}, and 1 in float arithmetic"));
        } else if !matches!(layout, Layout::Spread { tiles } if tiles >= rows)
            && (layout, rows) != (Layout::InPlace, 1)
        {
            return unsuitable("rounds need a `Spread` with a tile for each row, or one row `InPlace`");
        }
        let ranges = placement.parts(&self.rows, layout, sketch)?;
        let picked = sketch.pick(ranges.iter().map(|(range, tile)| (*tile, range.len())));
        let mut data = self.rows.flatten();
        if sketch.graph.tile_ranges(&data, ranges.len())?.as_ref() != Some(&ranges) {
            data = sketch.variable(
                "rows",
                order.dtype,
                ranges.iter().map(|(range, tile)| (range.len(), *tile)),
            )?;
            let sampled = picked.iter().map(|&part| ranges[part].0.clone());
            for range in if sketch.is_partial {
                sampled.collect()
            } else {
                Vec::from_iter(std::iter::once(0..data.len()))
            } {
                sketch.program.push(
                    Program::copy(&self.rows.range(range.clone())?, &data.range(range)?).named("spread"),
                );
            }
        }
        let tree =
            SumTree::new(sketch.graph.target(), ranges.iter().map(|&(_, tile)| tile).collect(), rows, fan_in);
        let parts = Parts { job: self, data, per_row: ranges.len() / rows, ranges, picked, tree };

        // Digits are as even as the key allows, since a round's cost doubles with each bit.
        let (rounds, mut keys) = (order.key_bits().div_ceil(bits), None);
        for word in 0..order.key_words() {
            // The rounds of a word cost nearly the same, so a sample repeats one.
            for round in 0..if sketch.is_sample() { 2 } else { rounds } {
                let [top, shift] = [round, round + 1].map(|done| order.key_bits() * (rounds - done) / rounds);
                let before = std::mem::take(&mut sketch.program);
                keys = Some(parts.settle(sketch, Digit { word, shift, bits: top - shift }, keys.as_ref())?);
                let mut steps = Program::from(std::mem::replace(&mut sketch.program, before));
                if sketch.is_sample() && round == 1 {
                    (steps, sketch.is_partial) = (steps.repeated((rounds - 1).into()), true);
                }
                sketch.program.push(steps.named(format!("digit {}", word as u32 * rounds + round + 1)));
            }
        }
        parts.locate(sketch, &keys.expect("there was a round"))
    }
}

impl Parts<'_> {
    /// A matrix with a row of `width` on each part's tile.
    fn matrix(&self, sketch: &mut Sketch, name: &str, dtype: DType, width: usize) -> Result<Tensor> {
        Ok(sketch
            .variable(name, dtype, self.ranges.iter().map(|&(_, tile)| (width, tile)))?
            .reshape(&[self.ranges.len(), width])?)
    }

    /// Each row's first tile, which does what is done once for the row.
    fn leaders(&self) -> impl ExactSizeIterator<Item = usize> + Clone {
        self.ranges.iter().step_by(self.per_row).map(|&(_, tile)| tile)
    }

    fn rank(&self) -> usize {
        (self.job.rows.shape()[1] - 1) / 2
    }

    /// One round. Returns each row's keys with one more digit settled.
    fn settle(&self, sketch: &mut Sketch, digit: Digit, keys: Option<&Tensor>) -> Result<Tensor> {
        let order = Order { on_floats: self.job.order().on_floats && digit.bits == 1, ..self.job.order() };
        let in_floats = digit.bits > 1
            && self.job.arithmetic == Arithmetic::Exact
            && self.job.rows.shape()[1] <= EXACT_FLOAT_COUNT;
        let inside = if in_floats { DType::F32 } else { DType::U32 };
        let input_of = |level: usize| if level < self.tree.levels.len() { inside } else { DType::U32 };
        let counts = TileCounts::new(
            sketch.graph.target(),
            1 << digit.bits,
            CountTypes { inside, output: input_of(0) },
        );
        let (partials, set) =
            (self.matrix(sketch, "digit counts", input_of(0), counts.width)?, sketch.stage("count"));
        for &part in &self.picked {
            let (range, tile) = self.ranges[part].clone();
            let vertex = sketch.graph.add_vertex(set, tile, MedianDigits { order, digit, counts });
            let vertex =
                vertex.connect("data", &self.data.range(range)?).connect("counts", &partials.index(0, part)?);
            if let Some(keys) = keys {
                vertex.connect("keys", &keys.index(0, part / self.per_row)?);
            }
        }
        // The last value's count is never needed.
        let needed = if digit.bits == 1 { partials.slice(1, 0..1)? } else { partials };
        let totals =
            self.tree.sum(sketch, needed, |level| input_of(level + 1))?.pop().expect("the leaves, at least");

        let new_keys =
            sketch.variable("keys", DType::U32, self.leaders().map(|tile| (order.key_words(), tile)))?;
        let (new_keys, set) =
            (new_keys.reshape(&[self.leaders().len(), order.key_words()])?, sketch.stage("decide"));
        for row in sketch.pick(self.leaders().map(|tile| (tile, 1))) {
            let vertex = sketch.graph.add_vertex(
                set,
                self.ranges[row * self.per_row].1,
                MedianDecide { order, digit, rank: self.rank() as u32 },
            );
            let counts = totals.index(0, row)?.range(0..(1 << digit.bits) - 1)?;
            let vertex = vertex.connect("counts", &counts).connect("new_keys", &new_keys.index(0, row)?);
            if let Some(keys) = keys {
                vertex.connect("keys", &keys.index(0, row)?);
            }
        }
        Ok(new_keys)
    }

    /// Finds which of the elements that have the median's key is the median, or else the first NaN.
    fn locate(&self, sketch: &mut Sketch, keys: &Tensor) -> Result<Picked> {
        let (order, workers) = (self.job.order(), sketch.graph.target().workers);
        let census = self.matrix(sketch, "census", DType::U32, CENSUS_WORDS)?;
        let by_worker = self.matrix(sketch, "census by worker", DType::U32, CENSUS_WORDS * workers)?;
        let add = |sketch: &mut Sketch,
                   set,
                   part: usize,
                   vertex: Box<dyn sim::Vertex>,
                   fields: &[(&'static str, Tensor)]|
         -> Result<()> {
            let (range, tile) = self.ranges[part].clone();
            let vertex = sketch.graph.add_vertex(set, tile, vertex).connect("data", &self.data.range(range)?);
            let vertex = vertex
                .connect("keys", &keys.index(0, part / self.per_row)?)
                .connect("worker_census", &by_worker.index(0, part)?);
            fields.iter().fold(vertex, |vertex, (name, tensor)| vertex.connect(name, tensor));
            Ok(())
        };
        let set = sketch.stage("census");
        for &part in &self.picked {
            add(
                sketch,
                set,
                part,
                MedianCensus { order, workers }.into(),
                &[("census", census.index(0, part)?)],
            )?;
        }
        let levels = self.tree.sum(sketch, census, |_| DType::U32)?;

        let (shares, set) =
            (self.matrix(sketch, "shares", DType::U32, 1 + words_each(order.dtype))?, sketch.stage("locate"));
        for &part in &self.picked {
            // Everything before a part is under the earlier siblings of the nodes above it.
            let (mut earlier, mut row) = (vec![levels[0].slice(0, 0..0)?], part);
            for (nodes, below) in self.tree.levels.iter().zip(&levels) {
                let parent = nodes.partition_point(|node| node.children.end <= row);
                earlier.push(below.slice(0, nodes[parent].children.start..row)?);
                row = parent;
            }
            let (whole, earlier) = (levels[levels.len() - 1].index(0, row)?, Tensor::concat(&earlier, 0)?);
            let fields = [("row_census", whole), ("earlier", earlier), ("share", shares.index(0, part)?)];
            add(sketch, set, part, MedianLocate { order, rank: self.rank(), workers }.into(), &fields)?;
        }
        let totals = self.tree.sum(sketch, shares, |_| DType::U32)?.pop().expect("the leaves, at least");

        let (results, set) =
            (sketch.results(order.dtype, self.leaders().map(|tile| (1, tile)))?, sketch.stage("unpack"));
        for row in sketch.pick(self.leaders().map(|tile| (tile, 1))) {
            let vertex =
                sketch.graph.add_vertex(set, self.ranges[row * self.per_row].1, MedianUnpack(order.dtype));
            results.slice(row..row + 1)?.connect(vertex.connect("data", &totals.index(0, row)?));
        }
        results.picked()
    }
}
