//! Argmax and argmin plans: each tile searches its share, and a tree combines rows that span tiles.

use std::ops::Range;

use codelets::argmax::{ArgmaxRows, Rows, Scan, Sharing};
use sim::{Graph, Part, Series, Tensor, TileRanges};

use super::ExtremeJob;
use crate::parts::placement::Placement;
use crate::parts::sum_tree::{Piece, SumTree, groups};
use crate::parts::table::{Picked, Picks, Table};
use crate::parts::{check_fan_in, compares_floats};
use crate::planner::{Buildable, Sketch, unsuitable};
use crate::{Layout, Plan, Result, Search};

/// One worker combines up to this many partial results for each worker that it saves meeting.
pub(super) const PARTIALS_ALONE: usize = 2;

/// Some results of one stage: those of finished rows, or one row's partials.
#[derive(Clone, Copy)]
struct Slots {
    stage: usize,
    first: usize,
    len: usize,
    is_partial: bool,
}

/// What one stage found.
struct Stage {
    results: Picks,
    /// Each vertex's first result, and its tile.
    vertices: Vec<(usize, usize)>,
}

impl Stage {
    /// Each vertex is given by its number of results and its tile.
    fn new(results: Picks, vertices: impl Iterator<Item = (usize, usize)>) -> Self {
        let firsts =
            vertices.scan(0, |next, (count, tile)| Some((std::mem::replace(next, *next + count), tile)));
        Self { results, vertices: firsts.collect() }
    }

    fn tile_of(&self, result: usize) -> usize {
        self.vertices[self.vertices.partition_point(|&(first, _)| first <= result) - 1].1
    }
}

/// A vertex of the tree. Its partials are a block of the level below, with a column for each of its rows.
struct Node {
    tile: usize,
    partials: (Range<usize>, Range<usize>),
}

impl Buildable for ExtremeJob {
    type Placement = Placement;

    fn placement(&self, graph: &Graph) -> Result<Placement> {
        Placement::of(graph, &self.rows)
    }

    fn settings(&self) -> String {
        let Self { rows: _, extreme, last_index, wants_values, arithmetic } = self;
        format!("{:?}", (extreme, last_index, wants_values, arithmetic))
    }

    fn row_len(&self) -> usize {
        self.rows.shape()[1]
    }

    fn build(&self, placement: &Placement, plan: &Plan, sketch: &mut Sketch) -> Result<Picked> {
        let &Plan::Extreme { layout, search, by_row, fan_in } = plan else {
            return unsuitable("an argmax or argmin takes an `Extreme` plan");
        };
        check_fan_in(fan_in)?;
        let scan = match search {
            Search::Scalar => self.scalar_scan(),
            Search::Vector { block }
                if block > 0 && self.scalar_scan() == Scan::Floats && layout != Layout::Strided =>
            {
                Scan::Vectors(
                    block
                        .min(self.row_len().next_multiple_of(sketch.graph.target().lanes(self.rows.dtype()))),
                )
            }
            Search::Vector { .. } => {
                return unsuitable(
                    "a `Vector` search needs floats compared as floats, consecutive rows and a `block` above 0",
                );
            }
        };
        if layout == Layout::Strided && !by_row {
            return unsuitable("a `Strided` layout needs `by_row`");
        }
        let parts = placement.parts(&self.rows, layout, sketch.graph)?;
        let results = self.search_tiles(sketch, &parts, layout == Layout::Strided, scan, by_row)?;
        if layout == Layout::Strided {
            let Picked { values, indices } =
                self.combine_strided(sketch, &parts, results, fan_in)?.picked()?;
            return Ok(Picked { values: values.filter(|_| self.wants_values), indices });
        }
        let mut slots = self.slots(&parts);
        let mut stages = vec![Stage::new(
            results,
            parts.iter().map(|(range, tile)| (self.consecutive(range).count(range.len()), *tile)),
        )];
        while slots.iter().any(|slots| slots.is_partial) {
            let combined = self.combine(sketch, &stages, &mut slots, fan_in)?;
            stages.push(combined);
        }
        slots.dedup_by(|next, run| {
            let continues = (next.stage, next.first) == (run.stage, run.first + run.len);
            run.len += if continues { next.len } else { 0 };
            continues
        });
        let joined = |table: fn(&Picks) -> &Table| -> Result<Tensor> {
            let mut joined = table(&stages[0].results).all.range(0..0)?;
            for &Slots { stage, first, len, .. } in &slots {
                let table = table(&stages[stage].results);
                joined.append(&table.all, table.rows(first..first + len))?;
            }
            Ok(joined)
        };
        let (indices, shape) =
            (joined(|results| &results.indices)?, [self.rows.shape()[0], stages[0].results.values.width]);
        let values = match self.wants_values {
            true => Some(joined(|results| &results.values)?.reshape(&shape)?.index(1, 0)?),
            false => None,
        };
        Ok(Picked { values, indices })
    }
}

impl ExtremeJob {
    pub(super) fn scalar_scan(&self) -> Scan {
        if compares_floats(&self.rows, self.arithmetic) { Scan::Floats } else { Scan::Keys }
    }

    /// The rows in a range of the input.
    fn consecutive(&self, range: &Range<usize>) -> Rows {
        let len = self.row_len();
        Rows::Consecutive { first: range.len().min(len - range.start % len), len }
    }

    /// The first stage, which has a result for each row that each part touches.
    fn search_tiles(
        &self,
        sketch: &mut Sketch,
        parts: &TileRanges,
        is_strided: bool,
        scan: Scan,
        by_row: bool,
    ) -> Result<Picks> {
        let (count, workers) = (self.rows.shape()[0], sketch.graph.target().workers);
        let rows_of = |range: &Range<usize>| match is_strided {
            true => (Rows::Interleaved { count, skew: range.start % count }, range.start / count),
            false => (self.consecutive(range), range.start % self.row_len()),
        };
        let touched =
            Vec::from_iter(parts.iter().map(|(range, tile)| (rows_of(range).0.count(range.len()), *tile)));
        let results = Picks::new(sketch.graph, self.rows.dtype(), touched.iter().copied())?;
        let input = if is_strided { self.rows.transpose(&[1, 0])? } else { self.rows.clone() };
        let (goal, mut first_indices) = (self.goal(), Series::default());
        let vertices = parts.iter().zip(touched).map(|((range, tile), (touched, _))| {
            let (rows, first_index) = rows_of(range);
            first_indices.push(first_index);
            let sharing = match by_row {
                true if touched == 1 => Sharing::Alone,
                true => Sharing::ByRow,
                false => Sharing::ByElement,
            };
            (*tile, ArgmaxRows { goal, scan, rows, elements: range.len(), sharing, workers, partials: false })
        });
        let set = sketch.stage("search");
        results
            .connect(sketch.graph.add_each(set, vertices))
            .connect_each("data", &input, parts.iter().map(|(range, _)| range.clone()).collect())
            .parameter_each("first_index", first_indices);
        Ok(results)
    }

    /// Which results of the first stage belong to which consecutive rows, in row order.
    fn slots(&self, parts: &TileRanges) -> Vec<Slots> {
        let (len, mut slots, mut first) = (self.row_len(), Vec::with_capacity(2 * parts.len()), 0);
        for (range, _) in parts {
            let (touched, continues) =
                (self.consecutive(range).count(range.len()), !range.start.is_multiple_of(len));
            let opens = !range.end.is_multiple_of(len) && touched > usize::from(continues);
            if let (true, Some(Slots { len, .. })) = (continues, slots.last_mut()) {
                *len += 1;
            }
            let whole = first + usize::from(continues)..first + touched - usize::from(opens);
            let run = |first, len, is_partial| Slots { stage: 0, first, len, is_partial };
            slots.extend((!whole.is_empty()).then(|| run(whole.start, whole.len(), false)));
            slots.extend(opens.then(|| run(whole.end, 1, true)));
            first += touched;
        }
        slots
    }

    /// One level of the tree for consecutive rows. Replaces each row's partials in `slots` by fewer.
    fn combine(
        &self,
        sketch: &mut Sketch,
        stages: &[Stage],
        slots: &mut [Slots],
        fan_in: usize,
    ) -> Result<Stage> {
        let (below, mut nodes) = (&stages[stages.len() - 1], Vec::with_capacity(slots.len()));
        for row in slots.iter_mut().filter(|slots| slots.is_partial) {
            let (first, tile_of) = (nodes.len(), |partial: usize| below.tile_of(row.first + partial));
            let mut add = |group: Range<usize>| {
                let partials = row.first + group.start..row.first + group.end;
                nodes.push(Node { tile: tile_of(group.start + group.len() / 2), partials: (partials, 0..1) });
            };
            match row.len <= fan_in {
                true => add(0..row.len),
                false => groups(sketch.graph.target(), row.len, fan_in, tile_of).into_iter().for_each(add),
            }
            let len = nodes.len() - first;
            *row = Slots { stage: stages.len(), first, len, is_partial: len > 1 };
        }
        let results = self.add_level(sketch, stages.len(), (&below.results, 1), &nodes)?;
        Ok(Stage::new(results, nodes.iter().map(|node| (1, node.tile))))
    }

    /// The tree for rows of which every part has a partial. The tiles under a node each take some of the rows.
    fn combine_strided(
        &self,
        sketch: &mut Sketch,
        parts: &TileRanges,
        mut results: Picks,
        fan_in: usize,
    ) -> Result<Picks> {
        let (target, count) = (sketch.graph.target(), self.rows.shape()[0]);
        let (tree, workers) =
            (SumTree::new(target, parts.iter().map(|&(_, tile)| tile).collect(), 1, fan_in), target.workers);
        for (number, level) in tree.levels.iter().enumerate() {
            let nodes =
                tree.pieces(level, count, 1, workers).into_iter().map(|Piece { node, columns, tile }| Node {
                    tile,
                    partials: (level[node].children.clone(), columns),
                });
            results = self.add_level(sketch, number + 1, (&results, count), &Vec::from_iter(nodes))?;
        }
        Ok(results)
    }

    /// Adds the vertices of a level. They see the results `below` as a matrix of so many columns.
    fn add_level(
        &self,
        sketch: &mut Sketch,
        number: usize,
        (below, columns): (&Picks, usize),
        nodes: &[Node],
    ) -> Result<Picks> {
        let results = Picks::new(
            sketch.graph,
            self.rows.dtype(),
            nodes.iter().map(|node| (node.partials.1.len(), node.tile)),
        )?;
        let (goal, scan, workers) = (self.goal(), self.scalar_scan(), sketch.graph.target().workers);
        let vertices = nodes.iter().map(|&Node { tile, ref partials }| {
            let (len, count) = (partials.0.len(), partials.1.len());
            let (rows, sharing) = match count {
                1 if len <= PARTIALS_ALONE * workers => {
                    (Rows::Consecutive { first: len, len }, Sharing::Alone)
                }
                1 => (Rows::Consecutive { first: len, len }, Sharing::ByElement),
                _ => (Rows::Interleaved { count, skew: 0 }, Sharing::ByRow),
            };
            (tile, ArgmaxRows { goal, scan, rows, elements: count * len, sharing, workers, partials: true })
        });
        let partials = |Table { all, width }: &Table| -> Series<Part> {
            let matrix = Table { all: all.clone(), width: width * columns };
            let block = |Node { partials: (rows, columns), .. }: &Node| {
                matrix.block(rows.clone(), columns.start * width..columns.end * width)
            };
            nodes.iter().map(block).collect()
        };
        let set = sketch.stage(format!("combine {number}"));
        results
            .connect(sketch.graph.add_each(set, vertices))
            .connect_each("data", &below.values.all, partials(&below.values))
            .connect_each("data_indices", &below.indices.all, partials(&below.indices));
        Ok(results)
    }
}
