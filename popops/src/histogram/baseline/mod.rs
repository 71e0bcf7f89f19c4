//! PopLibs' histogram: every tile counts its data where it lies, and the rows of counts are summed.

mod column_sums;
mod tile_sums;

use std::collections::BTreeMap;
use std::ops::Range;

use codelets::basic::CastCounts;
use codelets::histogram::{Counting, HistogramByData, HistogramByLimit, HistogramRegions};
use sim::{Bench, DType, Graph, HostTensor, Program, Series, Target, Tensor, TileMapping, Vertex};

use super::HistogramJob;
use crate::Result;
use crate::mapping::row_on_each;
use crate::options::Arithmetic;
use crate::parts::sum_tree::EXACT_FLOAT_COUNT;
use crate::planner::Baseline;
use crate::split::split;
use crate::views::{ConnectViews, Views};
pub(crate) use column_sums::column_sums;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Choice {
    ByLimit,
    ByData,
    Regions,
}

/// One vertex, which writes one row of counts.
struct Row {
    tile: usize,
    choice: Choice,
    data: Tensor,
}

impl Baseline for HistogramJob {
    type Output = Tensor;

    fn input(&self) -> &Tensor {
        &self.input
    }

    fn poplibs(&self, graph: &mut Graph, program: &mut Vec<Program>) -> Result<Tensor> {
        let mut rows = self.count_rows(graph, program)?;
        let must_be_exact = self.arithmetic == Arithmetic::Exact && self.counts == DType::U32;
        if must_be_exact && self.input.len() > EXACT_FLOAT_COUNT {
            rows = cast_counts(graph, program, &rows, DType::I32)?;
        }
        let sums = column_sums(graph, program, &rows)?;
        cast_counts(graph, program, &sums, self.counts)
    }
}

impl HistogramJob {
    fn counting(&self) -> Counting {
        let (absolute, last_level_inclusive) = (self.absolute, self.last_level_inclusive);
        let uint = self.arithmetic == Arithmetic::Uint;
        Counting { dtype: self.input.dtype(), absolute, uint, last_level_inclusive }
    }

    fn rows(&self, graph: &Graph) -> Result<Vec<Row>> {
        let (target, how) = (graph.target(), self.counting());
        let (mut rows, mut choices) = (Vec::new(), BTreeMap::new());
        for (tile, data) in graph.shares(&self.input)? {
            let choice = match choices.get(&data.len()) {
                // PopLibs takes only floats, so other types get the vertex that has no limit on its length.
                _ if !how.dtype.has_float_instructions() => Choice::ByData,
                _ if data.region_count() > 1 => Choice::Regions,
                Some(&choice) => choice,
                None => {
                    let choice = choose(target, how, data.len(), &self.level_values)?;
                    *choices.entry(data.len()).or_insert(choice)
                }
            };
            if choice == Choice::Regions {
                for part in worker_parts(target, how.dtype, data.len()) {
                    rows.push(Row { tile, choice, data: data.range(part)? });
                }
            } else {
                rows.push(Row { tile, choice, data });
            }
        }
        Ok(rows)
    }

    /// Adds the compute set that counts. Returns a row of counts for each vertex.
    fn count_rows(&self, graph: &mut Graph, program: &mut Vec<Program>) -> Result<Tensor> {
        let (rows, how, width) = (self.rows(graph)?, self.counting(), self.levels.len() + 1);
        let mapping = row_on_each(rows.iter().map(|row| row.tile), width);
        let counts = graph.add_mapped("partial counts", how.counts(), &[rows.len(), width], mapping)?;
        let levels = self.levels_for_workers(graph, program, &rows)?;
        let set = graph.add_compute_set("count");
        for choice in [Choice::ByLimit, Choice::ByData, Choice::Regions] {
            let (mut tiles, mut own) = (Series::default(), Series::default());
            let (mut data, mut copies) = (Views::like(&self.input)?, Views::like(&self.levels)?);
            for (at, row) in rows.iter().enumerate().filter(|(_, row)| row.choice == choice) {
                tiles.push(row.tile);
                own.push(at * width..(at + 1) * width);
                data.push([(&row.data, 0..row.data.len())])?;
                copies.push([(levels.get(&row.tile).unwrap_or(&self.levels), 0..self.levels.len())])?;
            }
            let vertex: Box<dyn Vertex> = match choice {
                _ if tiles.is_empty() => continue,
                Choice::ByLimit => HistogramByLimit(how).into(),
                Choice::ByData => HistogramByData::new(how, self.levels.len(), graph.target()).into(),
                Choice::Regions => HistogramRegions::new(how, graph.target()).into(),
            };
            graph
                .add_array(set, tiles, vertex)
                .connect_views("data", &data)
                .connect_views("levels", &copies)
                .connect_each("counts", &counts, own);
        }
        program.push(Program::Execute(set));
        Ok(counts)
    }

    /// If tiles run several vertices, gives each tile one copy of the levels for them to share. Otherwise
    /// the vertices' own connections bring the levels.
    fn levels_for_workers(
        &self,
        graph: &mut Graph,
        program: &mut Vec<Program>,
        rows: &[Row],
    ) -> Result<BTreeMap<usize, Tensor>> {
        let mut tiles: Vec<usize> = rows.iter().map(|row| row.tile).collect();
        tiles.dedup();
        if tiles.len() == rows.len() {
            return Ok(BTreeMap::new());
        }
        let (home, len) = (graph.tile_of(&self.levels, 0)?, self.levels.len());
        tiles.retain(|&tile| tile != home);
        let mapping = row_on_each(tiles.iter().copied(), len);
        let copies =
            graph.add_mapped("copies of the levels", self.levels.dtype(), &[tiles.len(), len], mapping)?;
        program.push(Program::copy(&self.levels.broadcast(tiles.len())?, &copies).named("count"));
        tiles.into_iter().enumerate().map(|(at, tile)| Ok((tile, copies.index(0, at)?))).collect()
    }
}

/// The vertex for a tile that holds `len` contiguous elements.
fn choose(target: &Target, how: Counting, len: usize, levels: &HostTensor) -> Result<Choice> {
    let one_repeat = target.max_repeat_count * target.lanes(how.dtype);
    if len >= target.workers * one_repeat || len > EXACT_FLOAT_COUNT {
        return Ok(Choice::Regions);
    }
    let (by_limit, by_data) = cycles_by_limit_and_by_data(target, how, len, levels)?;
    Ok(if by_data < by_limit {
        Choice::ByData
    } else if len < one_repeat {
        Choice::ByLimit
    } else {
        Choice::Regions
    })
}

fn cycles_by_limit_and_by_data(
    target: &Target,
    how: Counting,
    len: usize,
    levels: &HostTensor,
) -> Result<(u64, u64)> {
    fn cycles<V: Vertex + Clone + 'static>(
        vertex: V,
        target: &Target,
        data: &HostTensor,
        levels: &HostTensor,
    ) -> Result<u64> {
        Ok(Bench::new(vertex)
            .target(target)
            .tensor("data", data.clone())
            .tensor("levels", levels.clone())
            .run()?
            .cycles)
    }
    // Neither vertex branches on data, so zeros take as long as anything else.
    let data = HostTensor::build(how.dtype, &[len], |_| {})?;
    let by_data = HistogramByData::new(how, levels.len(), target);
    Ok((cycles(HistogramByLimit(how), target, &data, levels)?, cycles(by_data, target, &data, levels)?))
}

/// A part for each worker; more on a tile so large that a worker's float counts could round.
fn worker_parts(target: &Target, dtype: DType, len: usize) -> impl Iterator<Item = Range<usize>> + use<> {
    let lanes = target.lanes(dtype);
    split(len, lanes, target.workers.max(len.div_ceil(EXACT_FLOAT_COUNT)), 2 * lanes)
}

/// A variable of counts as another type, cast where it lies.
fn cast_counts(graph: &mut Graph, program: &mut Vec<Program>, counts: &Tensor, to: DType) -> Result<Tensor> {
    if counts.dtype() == to {
        return Ok(counts.clone());
    }
    let ranges = graph.tile_ranges(counts, usize::MAX)?.expect("counts are mapped in ranges");
    let cast = graph.add_mapped(
        format!("counts as {to}"),
        to,
        counts.shape(),
        TileMapping::ranges(ranges.clone()),
    )?;
    let set = graph.add_compute_set(format!("cast to {to}"));
    let parts = Series::from_iter(ranges.iter().map(|(range, _)| range.clone()));
    graph
        .add_each(
            set,
            ranges.iter().map(|(range, tile)| (*tile, CastCounts::new(counts.dtype(), to, range.len()))),
        )
        .connect_each("from", counts, parts.clone())
        .connect_each("to", &cast, parts);
    program.push(Program::Execute(set));
    Ok(cast)
}

#[cfg(test)]
mod tests;
