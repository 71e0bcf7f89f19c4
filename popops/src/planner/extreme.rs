//! Argmax and argmin plans: each tile searches its share, and a tree combines rows that span tiles.

use codelets::argmax::{ArgmaxRows, Goal, Rows, Scan, Sharing};
use sim::{Graph, Tensor, TileRanges};

use super::sketch::Results;
use super::sum_tree::groups;
use super::{
    Plannable, Pricer, Sketch, check_fan_in, check_tiles, compares_floats, fan_ins, spread, tile_counts,
    unsuitable,
};
use crate::job::{ExtremeJob, Picked};
use crate::options::Extreme;
use crate::{Layout, Plan, Result, Search};

/// Working in place takes a vertex for each range, so a tile should not have more than a few.
const RANGES_PER_TILE: usize = 4;
/// One worker combines up to this many partial results for each worker that it saves meeting.
const PARTIALS_ALONE: usize = 4;

pub(crate) struct Placement {
    /// Where the rows lie, if they lie one after another.
    in_order: Option<TileRanges>,
    /// Where their transpose lies, if every tile holds some of each row.
    strided: Option<TileRanges>,
    pub(super) largest_share: usize,
}

impl Placement {
    pub(super) fn of(graph: &Graph, rows: &Tensor) -> Result<Self> {
        let most = RANGES_PER_TILE * graph.target().total_tiles();
        let in_order = graph.tile_ranges(rows, most)?;
        let strided =
            if in_order.is_some() { None } else { graph.tile_ranges(&rows.transpose(&[1, 0])?, most)? };
        let largest_share = match in_order.as_ref().or(strided.as_ref()) {
            Some(ranges) => ranges.iter().map(|(range, _)| range.len()).max(),
            None => graph.shares(rows)?.iter().map(|(_, share)| share.len()).max(),
        };
        let strided = strided.filter(|ranges| ranges.iter().all(|(range, _)| range.len() >= rows.shape()[0]));
        Ok(Self { in_order, strided, largest_share: largest_share.unwrap_or(0) })
    }

    /// The ranges that `layout` works on.
    pub(super) fn parts(&self, rows: &Tensor, layout: Layout, sketch: &mut Sketch) -> Result<TileRanges> {
        let ranges = match layout {
            Layout::InPlace => self.in_order.clone(),
            Layout::Strided => self.strided.clone(),
            Layout::Spread { tiles } => {
                check_tiles(sketch.graph, tiles)?;
                let parts = spread(
                    rows.shape()[0],
                    rows.shape()[1],
                    sketch.graph.target().lanes(rows.dtype()),
                    tiles,
                );
                sketch.spreads(rows, self.largest_share, parts[0].0.len());
                Some(parts)
            }
        };
        ranges.map_or_else(|| unsuitable(format!("the input does not lie as `{layout:?}` needs")), Ok)
    }

    /// How many ranges the rows lie in, if they lie in order.
    pub(super) fn ranges_in_order(&self) -> Option<usize> {
        self.in_order.as_ref().map(Vec::len)
    }
}

/// Results `first`, `first + step` and so on of one stage: those of finished rows, or one row's partials.
#[derive(Clone, Copy)]
struct Slots {
    stage: usize,
    first: usize,
    step: usize,
    len: usize,
    is_partial: bool,
}

impl Slots {
    fn of(self, stages: &[Results]) -> Result<Results> {
        let Results { values, indices } = &stages[self.stage];
        if self.step == 1 {
            return stages[self.stage].slice(self.first..self.first + self.len);
        }
        let (start, column) = (self.first / self.step, self.first % self.step);
        let pick = |all: &Tensor, each| {
            all.reshape(&[indices.len() / self.step, self.step, each])?
                .slice(0, start..start + self.len)?
                .index(1, column)
        };
        Ok(Results { values: pick(values, values.shape()[1])?, indices: pick(indices, 1)?.flatten() })
    }
}

impl Plannable for ExtremeJob {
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
                Scan::Vectors(block)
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
        // Nothing reads a sample's results.
        slots.truncate(if sketch.is_sample() { 1 } else { slots.len() });
        let (values, indices): (Vec<_>, Vec<_>) = slots
            .iter()
            .map(|slots| slots.of(&stages).map(|part| (part.values, part.indices)))
            .collect::<Result<_>>()?;
        let indices = Tensor::concat(&indices, 0)?;
        if self.wants_values {
            Results { values: Tensor::concat(&values, 0)?, indices }.picked()
        } else {
            Ok(Picked { values: None, indices })
        }
    }

    fn search(&self, pricer: &mut Pricer<Self>) {
        let (target, placement) = (pricer.graph.target().clone(), pricer.placement);
        let (rows, len, lanes) =
            (self.rows.shape()[0], self.rows.shape()[1], target.lanes(self.rows.dtype()));
        let share_of = |layout| match layout {
            Layout::Spread { tiles } => self.rows.len().div_ceil(tiles),
            _ => placement.largest_share,
        };
        let fan_ins_for = |layout| {
            fan_ins(
                (if layout == Layout::Strided { self.rows.len() } else { len }).div_ceil(share_of(layout))
                    + 1,
                320,
            )
        };
        // A search of the best block costs four times its first pass, and each block some slots besides.
        let searches = |layout, by_row: bool| {
            let each = len.min(share_of(layout).div_ceil(if by_row { 1 } else { target.workers }));
            let vectors = each.div_ceil(lanes);
            let block = vectors.div_ceil((vectors / 5).isqrt().max(1)) * lanes;
            let uses_vectors = self.scalar_scan() == Scan::Floats && layout != Layout::Strided && each > 8;
            let vector = [block, vectors * lanes].map(|block| Search::Vector { block });
            let searches = vector.into_iter().take(if !uses_vectors {
                0
            } else if vectors < 48 {
                2
            } else {
                1
            });
            searches.chain((!uses_vectors || vectors < 32).then_some(Search::Scalar)).collect::<Vec<_>>()
        };
        let offer = |pricer: &mut Pricer<Self>, layout| {
            let rows_each = share_of(layout) / len;
            let is_short = share_of(layout).min(len) <= 16 * target.workers;
            let ways = [
                (true, layout == Layout::Strided || rows_each * 2 >= target.workers || is_short),
                (false, layout != Layout::Strided && rows_each < 3 * target.workers),
            ];
            for (by_row, _) in ways.into_iter().filter(|&(_, could_win)| could_win) {
                pricer.offer(Plan::Extreme {
                    layout,
                    search: searches(layout, by_row)[0],
                    by_row,
                    fan_in: fan_ins_for(layout)[0],
                });
            }
        };

        let in_place = placement.in_order.as_ref().map(|_| Layout::InPlace);
        in_place
            .into_iter()
            .chain(placement.strided.as_ref().map(|_| Layout::Strided))
            .for_each(|layout| offer(pricer, layout));
        // Moving the input can pay if it is badly placed, or so thin that a tree costs more than moving it.
        let most = target.total_tiles().min(self.rows.len().div_ceil(32));
        let is_uneven =
            in_place.is_none() || placement.largest_share > 2 * self.rows.len().div_ceil(most).max(64);
        if is_uneven || placement.largest_share.max(len) <= 512 {
            let whole_rows = (len <= 4096).then_some(rows.min(target.total_tiles()));
            let fewer = tile_counts(most).take(if is_uneven && self.rows.len() <= 1 << 20 {
                4
            } else {
                usize::from(is_uneven)
            });
            fewer.chain(whole_rows).for_each(|tiles| offer(pricer, Layout::Spread { tiles }));
        }
        let Some((Plan::Extreme { layout, by_row, fan_in, .. }, _)) = pricer.best() else { return };
        searches(layout, by_row)
            .into_iter()
            .for_each(|search| pricer.offer(Plan::Extreme { layout, search, by_row, fan_in }));
        let Some((Plan::Extreme { search, .. }, _)) = pricer.best() else { return };
        fan_ins_for(layout)
            .into_iter()
            .for_each(|fan_in| pricer.offer(Plan::Extreme { layout, search, by_row, fan_in }));
    }
}

impl ExtremeJob {
    fn scalar_scan(&self) -> Scan {
        if compares_floats(&self.rows, self.arithmetic) { Scan::Floats } else { Scan::Keys }
    }

    fn goal(&self) -> Goal {
        Goal { dtype: self.rows.dtype(), smallest: self.extreme == Extreme::Min, last: self.last_index }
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
        let (mut starts, mut slots) = (vec![0], Vec::new());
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
        let results = sketch.results(self.rows.dtype(), touched())?;
        let (input, set) = (
            if is_strided { self.rows.transpose(&[1, 0])? } else { self.rows.clone() },
            sketch.stage("search"),
        );
        for index in sketch.pick(
            parts.iter().zip(touched()).map(|((range, tile), (rows, _))| (*tile, range.len() + 16 * rows)),
        ) {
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
            let vertex = sketch.graph.add_vertex(set, tile, vertex).connect("data", &input.range(range)?);
            results.slice(own)?.connect(vertex.parameter("first_index", first_index as u32));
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
        let mut nodes = Vec::new();
        for row in slots.iter_mut().filter(|slots| slots.is_partial) {
            let tile_of = |partial: usize| {
                graph.tile_of(&stages[row.stage].indices, row.first + partial * row.step).unwrap_or(0)
            };
            let first = nodes.len();
            for group in groups(graph.target(), row.len, fan_in, tile_of) {
                // Strided rows all have partials on the same tiles, and take turns at those.
                let tile = tile_of(group.start + (row.first % row.step + group.len() / 2) % group.len());
                nodes.push((
                    Slots { first: row.first + group.start * row.step, len: group.len(), ..*row },
                    tile,
                ));
            }
            let len = nodes.len() - first;
            *row = Slots { stage: stages.len(), first, step: 1, len, is_partial: len > 1 };
        }
        let results = sketch.results(self.rows.dtype(), nodes.iter().map(|&(_, tile)| (1, tile)))?;
        let set = sketch.stage(format!("combine {}", stages.len()));
        for index in sketch.pick(nodes.iter().map(|(group, tile)| (*tile, group.len))) {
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
            let Results { values, indices } = group.of(stages)?;
            let vertex = sketch
                .graph
                .add_vertex(set, tile, vertex)
                .connect("data", &values)
                .connect("data_indices", &indices);
            results.slice(index..index + 1)?.connect(vertex);
        }
        Ok(results)
    }
}
