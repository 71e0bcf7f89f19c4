//! Argmax and argmin plans: each tile searches its share, and a tree combines rows that span tiles.

use std::ops::Range;

use codelets::argmax::{ArgmaxColumns, ArgmaxRows, Rows, Scan, Sharing, Task};
use codelets::keys::elements_each;
use sim::{Connector, DType, Graph, Part, Series, Tensor};

use super::ExtremeJob;
use super::slabs::Slabs;
use super::tree::{Node, Tree};
use crate::parts::placement::Placement;
use crate::parts::table::{Picked, Table};
use crate::parts::{check_fan_in, check_tiles, compares_floats};
use crate::planner::{Buildable, Sketch, unsuitable};
use crate::split::split;
use crate::{Layout, Plan, Result, Search};

/// The results, with each row's on the tile that finishes it. A half fills a whole word of `values`.
struct Outputs {
    indices: Table,
    values: Option<Table>,
}

impl Outputs {
    fn new(graph: &mut Graph, job: &ExtremeJob, mut owners: Vec<(Range<usize>, usize)>) -> Result<Self> {
        owners.sort_by_key(|(rows, _)| rows.start);
        let mut table = |name, dtype, width: usize| {
            Table::new(
                graph,
                name,
                dtype,
                width,
                owners.iter().map(|(rows, tile)| (rows.len() * width, *tile)),
            )
        };
        let dtype = job.rows.dtype();
        let values = job.wants_values.then(|| table("values", dtype, elements_each(dtype))).transpose()?;
        Ok(Self { indices: table("indices", DType::I32, 1)?, values })
    }

    /// Connects the array whose members finish these rows.
    fn connect<'g>(
        &self,
        array: Connector<'g>,
        rows: impl Iterator<Item = Range<usize>> + Clone,
    ) -> Connector<'g> {
        let fields = [("indices", Some(&self.indices)), ("values", self.values.as_ref())];
        fields.into_iter().filter_map(|(name, table)| Some((name, table?))).fold(
            array,
            |array, (name, table)| {
                array.connect_each(
                    name,
                    &table.all,
                    rows.clone().map(|rows| table.rows(or_none(rows))).collect(),
                )
            },
        )
    }

    fn picked(self) -> Result<Picked> {
        let first_column = |Table { all, width }| all.reshape(&[all.len() / width, width])?.index(1, 0);
        Ok(Picked { values: self.values.map(first_column).transpose()?, indices: self.indices.all })
    }
}

/// Empty ranges that are all alike make one run of a series.
fn or_none(range: Range<usize>) -> Range<usize> {
    if range.is_empty() { 0..0 } else { range }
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
        let on_floats = self.scalar_scan() == Scan::Floats;
        let scan = match search {
            Search::Scalar => self.scalar_scan(),
            Search::Vector { block } if block > 0 && on_floats && !layout.interleaves_rows() => {
                let lanes = sketch.graph.target().lanes(self.rows.dtype());
                Scan::Vectors(block.min(self.row_len().next_multiple_of(lanes)))
            }
            Search::Vector { .. } => {
                return unsuitable(
                    "a `Vector` search needs floats compared as floats, consecutive rows and a `block` above 0",
                );
            }
            Search::Columns => {
                return match layout {
                    Layout::Spread { tiles } if by_row && self.suits_columns() => {
                        self.in_columns(sketch, tiles)
                    }
                    _ => unsuitable(format!(
                        "a `Columns` search needs `Spread`, `by_row`, and rows of at most {} floats compared as floats",
                        ArgmaxColumns::TALLEST
                    )),
                };
            }
        };
        if layout.interleaves_rows() && !by_row {
            return unsuitable(format!("a `{layout:?}` layout needs `by_row`"));
        }
        let tree = Tree { target: sketch.graph.target(), task: self.task(scan), by_row, fan_in };
        if layout == Layout::ByChip {
            let Some(slabs) = Slabs::of(sketch.graph, &self.rows)? else {
                return unsuitable(
                    "`ByChip` needs a reduced axis that is not the last, and is cut between chips",
                );
            };
            let levels = tree.of_slabs(&slabs, self.row_len());
            return self.add_levels(sketch, slabs.data, &levels);
        }
        let parts = match layout {
            Layout::Spread { tiles } if !by_row && self.tiles_for_rows(tiles) < tiles => {
                check_tiles(sketch.graph, tiles)?;
                let lanes = sketch.graph.target().lanes(self.rows.dtype());
                split(self.rows.len(), lanes, tiles, 1).zip(0..).collect()
            }
            _ => placement.parts(&self.rows, layout, sketch.graph)?,
        };
        let (levels, input) = match layout {
            Layout::Strided => {
                (tree.of_interleaved(&parts, self.rows.shape()[0]), self.rows.transpose(&[1, 0])?)
            }
            _ => (tree.of_consecutive(&parts, self.row_len()), self.rows.clone()),
        };
        self.add_levels(sketch, input, &levels)
    }
}

impl ExtremeJob {
    pub(super) fn scalar_scan(&self) -> Scan {
        if compares_floats(&self.rows, self.arithmetic) { Scan::Floats } else { Scan::Keys }
    }

    pub(super) fn task(&self, scan: Scan) -> Task {
        Task::new(self.goal(), scan, self.wants_values, self.row_len())
    }

    /// How many of `tiles` it takes to give each the fewest whole rows, or each row the same number of tiles. A plan that
    /// names more has the input divided evenly, with no regard to rows.
    pub(super) fn tiles_for_rows(&self, tiles: usize) -> usize {
        let rows = self.rows.shape()[0];
        if tiles > rows { tiles / rows * rows } else { rows.div_ceil(rows.div_ceil(tiles.max(1))) }
    }

    pub(super) fn suits_columns(&self) -> bool {
        self.scalar_scan() == Scan::Floats && self.row_len() <= ArgmaxColumns::TALLEST
    }

    /// Adds a compute set for each level. The first reads `data`, and each other the partials of the one before.
    fn add_levels(&self, sketch: &mut Sketch, mut data: Tensor, levels: &[Vec<Node>]) -> Result<Picked> {
        let owners = levels.iter().flatten().map(|node| (node.results(), node.tile));
        let outputs =
            Outputs::new(sketch.graph, self, owners.filter(|(rows, _)| !rows.is_empty()).collect())?;
        let words = self.task(self.scalar_scan()).partial_words();
        for (number, nodes) in levels.iter().enumerate() {
            let (mut written, mut parts, mut end) = (Series::default(), Vec::new(), 0);
            for node in nodes {
                let len = node.partials() * words;
                written.push(or_none(end..end + len));
                parts.extend((len > 0).then_some((len, node.tile)));
                end += len;
            }
            let partials = Table::new(sketch.graph, "partials", DType::U32, words, parts.into_iter())?.all;
            let set =
                sketch.stage(if number == 0 { "search".to_owned() } else { format!("combine {number}") });
            let array = sketch.graph.add_each(set, nodes.iter().map(|node| (node.tile, node.vertex.clone())));
            let array = outputs
                .connect(array, nodes.iter().map(Node::results))
                .connect_each("data", &data, nodes.iter().map(|node| node.data).collect())
                .connect_each("partials", &partials, written);
            if number == 0 {
                let array =
                    array.parameter_each("first_index", nodes.iter().map(|node| node.first_index).collect());
                if nodes[0].vertex.rows.is_skewed() {
                    array.parameter_each("skew", nodes.iter().map(|node| node.skew).collect());
                }
            }
            data = partials;
        }
        outputs.picked()
    }

    /// Gives each tile whole vectors of rows, side by side. The few rows that are left over go to one more vertex.
    fn in_columns(&self, sketch: &mut Sketch, tiles: usize) -> Result<Picked> {
        check_tiles(sketch.graph, tiles)?;
        let (lanes, workers) =
            (sketch.graph.target().lanes(self.rows.dtype()), sketch.graph.target().workers);
        let (count, height) = (self.rows.shape()[0], self.row_len());
        let left = count / lanes * lanes..count;
        let most = (tiles - usize::from(!left.is_empty())).max(1);
        let parts = Vec::from_iter(split(left.start, lanes, most, lanes).zip(0..));
        let last = (!left.is_empty()).then(|| (left, parts.len().min(tiles - 1)));
        let outputs = Outputs::new(sketch.graph, self, parts.iter().cloned().chain(last.clone()).collect())?;
        let (data, set) = (self.rows.transpose(&[1, 0])?, sketch.stage("search"));
        let block = |rows: &Range<usize>| Part::strided(rows.clone(), height, count);

        let (goal, keeps_values) = (self.goal(), self.wants_values);
        let vertices = parts
            .iter()
            .map(|(rows, tile)| (*tile, ArgmaxColumns { goal, height, width: rows.len(), keeps_values }));
        outputs
            .connect(sketch.graph.add_each(set, vertices), parts.iter().map(|(rows, _)| rows.clone()))
            .connect_each("data", &data, parts.iter().map(|(rows, _)| block(rows)).collect());
        if let Some((rows, tile)) = last {
            let vertex = ArgmaxRows {
                task: self.task(Scan::Floats),
                rows: Rows::Interleaved { count: rows.len(), is_skewed: false },
                elements: rows.len() * height,
                finished: 0..rows.len(),
                sharing: Sharing::ByRow,
                workers,
                combines: false,
            };
            let no_partials = Table::new(sketch.graph, "partials", DType::U32, 1, std::iter::empty())?.all;
            outputs
                .connect(sketch.graph.add_alike(set, tile, vertex), std::iter::once(rows.clone()))
                .connect_each("data", &data, Series::strided(block(&rows), 1, 0))
                .connect("partials", &no_partials)
                .parameter("first_index", 0);
        }
        outputs.picked()
    }
}
