//! Argmax and argmin plans: each tile searches its share, and a tree combines rows that span tiles.

use codelets::argmax::{ArgmaxRows, Rows, Scan, Sharing};
use sim::{Graph, Series, Tensor, TileRanges};

use super::placement::Placement;
use super::sum_tree::groups;
use super::table::{Picks, Table};
use super::{Buildable, Sketch, check_fan_in, compares_floats, unsuitable};
use crate::job::{ExtremeJob, Picked};
use crate::{Layout, Plan, Result, Search, limits};

/// One worker combines up to this many partial results for each worker that it saves meeting.
pub(super) const PARTIALS_ALONE: usize = 2;
/// The host takes seconds and gigabytes to build a tree for this many, so more must have a chance to fit.
const MOST_OVERSIZE_PARTIALS: usize = 1 << 25;

/// Results `first`, `first + step` and so on of one stage: those of finished rows, or one row's partials.
#[derive(Clone, Copy)]
struct Slots {
    stage: usize,
    first: usize,
    step: usize,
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
    fn tile_of(&self, result: usize) -> usize {
        self.vertices[self.vertices.partition_point(|&(first, _)| first <= result) - 1].1
    }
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
        if layout == Layout::Strided
            && parts.len() * self.rows.shape()[0] > MOST_OVERSIZE_PARTIALS
            && !limits::could_hold(sketch.graph.target(), self.rows.len() * self.rows.dtype().bytes())
        {
            return unsuitable(format!(
                "on an input that does not fit, `Strided` is limited to {MOST_OVERSIZE_PARTIALS} partial results"
            ));
        }
        let (first, mut slots) =
            self.search_tiles(sketch, &parts, layout == Layout::Strided, scan, by_row)?;
        let mut stages = vec![first];
        while slots.iter().any(|slots| slots.is_partial) {
            let combined = self.combine(sketch, &stages, &mut slots, fan_in)?;
            stages.push(combined);
        }
        slots.dedup_by(|next, run| {
            let continues =
                (next.stage, next.first, next.step, run.step) == (run.stage, run.first + run.len, 1, 1);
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

    /// The first stage. Returns its results, and which of them belong to which rows, in row order.
    fn search_tiles(
        &self,
        sketch: &mut Sketch,
        parts: &TileRanges,
        is_strided: bool,
        scan: Scan,
        by_row: bool,
    ) -> Result<(Stage, Vec<Slots>)> {
        let (count, len, workers) =
            (self.rows.shape()[0], self.rows.shape()[1], sketch.graph.target().workers);
        let rows_of = |range: &std::ops::Range<usize>| match is_strided {
            true => (Rows::Interleaved { count, skew: range.start % count }, range.start / count),
            false => (
                Rows::Consecutive { first: range.len().min(len - range.start % len), len },
                range.start % len,
            ),
        };
        let (mut starts, mut slots) =
            (Vec::with_capacity(parts.len() + 1), Vec::with_capacity(2 * parts.len()));
        starts.push(0);
        for (range, _) in parts {
            let (first, touched) = (starts[starts.len() - 1], rows_of(range).0.count(range.len()));
            starts.push(first + touched);
            if is_strided {
                continue;
            }
            let continues = !range.start.is_multiple_of(len);
            let opens = !range.end.is_multiple_of(len) && touched > usize::from(continues);
            if let (true, Some(Slots { len, .. })) = (continues, slots.last_mut()) {
                *len += 1;
            }
            let whole = first + usize::from(continues)..first + touched - usize::from(opens);
            let run = |first, len, is_partial| Slots { stage: 0, first, step: 1, len, is_partial };
            slots.extend((!whole.is_empty()).then(|| run(whole.start, whole.len(), false)));
            slots.extend(opens.then(|| run(whole.end, 1, true)));
        }
        if is_strided {
            slots.extend((0..count).map(|first| Slots {
                stage: 0,
                first,
                step: count,
                len: parts.len(),
                is_partial: parts.len() > 1,
            }));
        }

        let touched =
            || parts.iter().zip(starts.windows(2)).map(|((_, tile), pair)| (pair[1] - pair[0], *tile));
        let results = Picks::new(sketch.graph, self.rows.dtype(), touched())?;
        let input = if is_strided { self.rows.transpose(&[1, 0])? } else { self.rows.clone() };
        let (goal, mut first_indices) = (self.goal(), Series::default());
        let vertices = parts.iter().zip(touched()).map(|((range, tile), (touched, _))| {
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
        let vertices = starts.iter().zip(parts).map(|(&first, &(_, tile))| (first, tile)).collect();
        Ok((Stage { results, vertices }, slots))
    }

    /// One level of the tree. Replaces each row's partials in `slots` by fewer.
    fn combine(
        &self,
        sketch: &mut Sketch,
        stages: &[Stage],
        slots: &mut [Slots],
        fan_in: usize,
    ) -> Result<Stage> {
        let (graph, workers, below) =
            (&*sketch.graph, sketch.graph.target().workers, &stages[stages.len() - 1]);
        let (mut nodes, mut row_groups) = (Vec::with_capacity(slots.len()), Vec::new());
        for row in slots.iter_mut().filter(|slots| slots.is_partial) {
            let tile_of = |partial: usize| below.tile_of(row.first + partial * row.step);
            let first = nodes.len();
            // Strided rows all have partials on the same tiles, and take turns at those.
            if row.len <= fan_in {
                row_groups.clear();
                row_groups.push(0..row.len);
            } else if row.step == 1 || first == 0 {
                row_groups = groups(graph.target(), row.len, fan_in, tile_of);
            }
            for group in &row_groups {
                let tile = tile_of(group.start + (row.first % row.step + group.len() / 2) % group.len());
                nodes.push((
                    Slots { first: row.first + group.start * row.step, len: group.len(), ..*row },
                    tile,
                ));
            }
            let len = nodes.len() - first;
            *row = Slots { stage: stages.len(), first, step: 1, len, is_partial: len > 1 };
        }
        let results = Picks::new(sketch.graph, self.rows.dtype(), nodes.iter().map(|&(_, tile)| (1, tile)))?;
        let (goal, scan) = (self.goal(), self.scalar_scan());
        let vertices = nodes.iter().map(|&(Slots { len, .. }, tile)| {
            let sharing = if len <= PARTIALS_ALONE * workers { Sharing::Alone } else { Sharing::ByElement };
            let rows = Rows::Consecutive { first: len, len };
            (tile, ArgmaxRows { goal, scan, rows, elements: len, sharing, workers, partials: true })
        });
        let groups = |table: &Table| {
            nodes
                .iter()
                .map(|(group, _)| table.block((group.first, group.len, group.step), 0..table.width))
                .collect()
        };
        let (set, Picks { values, indices, .. }) =
            (sketch.stage(format!("combine {}", stages.len())), &below.results);
        results
            .connect(sketch.graph.add_each(set, vertices))
            .connect_each("data", &values.all, groups(values))
            .connect_each("data_indices", &indices.all, groups(indices));
        Ok(Stage { results, vertices: nodes.iter().map(|&(_, tile)| tile).enumerate().collect() })
    }
}
