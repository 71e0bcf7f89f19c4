//! Argmax and argmin plans: each tile searches its share, and a tree combines rows that span tiles.

use codelets::argmax::{ArgmaxRows, Rows, Scan, Sharing};
use sim::{Graph, Tensor, TileRanges};

use super::placement::{Placement, work};
use super::sum_tree::groups;
use super::table::{ConnectPart, Picks, Results, Table};
use super::{Buildable, Sketch, check_fan_in, compares_floats, unsuitable};
use crate::job::{ExtremeJob, Picked};
use crate::{Layout, Plan, Result, Search, limits};

/// Starting on a row takes as long as searching about this many elements.
const ROW_WORK: usize = 16;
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

impl From<Slots> for Picks {
    fn from(Slots { first, step, len, .. }: Slots) -> Self {
        Self { first, step, len }
    }
}

impl Buildable for ExtremeJob {
    type Placement = Placement;

    fn placement(&self, graph: &Graph) -> Result<Placement> {
        Placement::of(graph, &self.rows)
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
        let parts = placement.parts(&self.rows, layout, sketch)?;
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
        if sketch.is_sample() {
            // Nothing reads a sample's results.
            return stages[0].picked();
        }
        slots.dedup_by(|next, run| {
            let continues =
                (next.stage, next.first, next.step, run.step) == (run.stage, run.first + run.len, 1, 1);
            run.len += if continues { next.len } else { 0 };
            continues
        });
        let mut joined = |table: fn(&Results) -> &Table| -> Result<Tensor> {
            let mut joined = table(&stages[0]).all().range(0..0)?;
            for &slots in &slots {
                table(&stages[slots.stage]).rows(sketch, slots)?.append_to(&mut joined)?;
            }
            Ok(joined)
        };
        let (indices, shape) =
            (joined(|results| &results.indices)?, [self.rows.shape()[0], stages[0].values.width]);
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
    ) -> Result<(Results, Vec<Slots>)> {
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
        let results = Results::new(sketch, self.rows.dtype(), touched())?;
        let input = if is_strided { self.rows.transpose(&[1, 0])? } else { self.rows.clone() };
        let loads = parts
            .iter()
            .zip(touched())
            .map(|((range, tile), (rows, _))| (*tile, work(range) + ROW_WORK * rows));
        let (set, picked) = sketch.stage_of("search", loads);
        for index in picked {
            let ((range, tile), own) = (parts[index].clone(), starts[index]..starts[index + 1]);
            let (rows, first_index) = rows_of(&range);
            let sharing = match by_row {
                true if own.len() == 1 => Sharing::Alone,
                true => Sharing::ByRow,
                false => Sharing::ByElement,
            };
            let vertex = ArgmaxRows {
                goal: self.goal(),
                scan,
                rows,
                elements: range.len(),
                sharing,
                workers,
                partials: false,
            };
            let kind = sketch.graph.vertex_kind(set, vertex);
            let vertex = results.add_writer(sketch, (kind, tile), own)?;
            vertex.connect_range("data", &input, range)?.parameter("first_index", first_index as u32);
        }
        Ok((results, slots))
    }

    /// One level of the tree. Replaces each row's partials in `slots` by fewer.
    fn combine(
        &self,
        sketch: &mut Sketch,
        stages: &[Results],
        slots: &mut [Slots],
        fan_in: usize,
    ) -> Result<Results> {
        let (graph, workers) = (&*sketch.graph, sketch.graph.target().workers);
        let (mut nodes, mut row_groups) = (Vec::with_capacity(slots.len()), Vec::new());
        for row in slots.iter_mut().filter(|slots| slots.is_partial) {
            let tile_of = |partial: usize| stages[row.stage].indices.tile_of(row.first + partial * row.step);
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
        let results = Results::new(sketch, self.rows.dtype(), nodes.iter().map(|&(_, tile)| (1, tile)))?;
        let loads = nodes.iter().map(|(group, tile)| (*tile, group.len));
        let (set, picked) = sketch.stage_of(format!("combine {}", stages.len()), loads);
        for index in picked {
            let (group @ Slots { len, .. }, tile) = nodes[index];
            let sharing = if len <= PARTIALS_ALONE * workers { Sharing::Alone } else { Sharing::ByElement };
            let rows = Rows::Consecutive { first: len, len };
            let vertex = ArgmaxRows {
                goal: self.goal(),
                scan: self.scalar_scan(),
                rows,
                elements: len,
                sharing,
                workers,
                partials: true,
            };
            let Results { values, indices } = &stages[group.stage];
            let (values, indices) = (values.rows(sketch, group)?, indices.rows(sketch, group)?);
            let kind = sketch.graph.vertex_kind(set, vertex);
            let vertex = results.add_writer(sketch, (kind, tile), index..index + 1)?;
            vertex.connect_part("data", &values)?.connect_part("data_indices", &indices)?;
        }
        Ok(results)
    }
}
