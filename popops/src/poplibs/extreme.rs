//! Argmax and argmin: even shares from the last tile down, then trees of 32-way stages.

use std::collections::BTreeMap;
use std::ops::Range;

use codelets::argmax::{ArgmaxGather, ArgmaxSparse, Goal, LEAST_WORKER_SHARE, Search};
use codelets::basic::CastHalves;
use sim::{DType, Graph, Program, Target, Tensor, TileMapping};

use crate::job::{Baseline, ExtremeJob, Picked};
use crate::options::Arithmetic;
use crate::{Result, limits};

/// The most partials that one sparse vertex takes.
const FAN_IN: usize = 32;

/// One vertex: the elements that it reads, and where its partials go among those of its stage.
struct Task {
    tile: usize,
    row: usize,
    reads: Range<usize>,
    writes: Range<usize>,
}

/// The values and indices that one stage writes.
struct Partials {
    values: Tensor,
    indices: Tensor,
}

/// What is left of a row. Once that is one partial, `tile` holds it.
#[derive(Clone, Default)]
struct Row {
    stage: usize,
    partials: Range<usize>,
    tile: usize,
}

impl Baseline for ExtremeJob {
    type Output = Picked;

    fn input(&self) -> &Tensor {
        &self.rows
    }

    fn poplibs(&self, graph: &mut Graph, program: &mut Vec<Program>) -> Result<Picked> {
        limits::check(
            "rows for PopLibs' argmax or argmin",
            self.rows.shape()[0],
            limits::POPLIBS_ARGMAX_ROWS,
        )?;
        let search = Search { goal: self.goal(), uint: self.arithmetic == Arithmetic::Uint };
        let mut rows = vec![Row::default(); self.rows.shape()[0]];
        let mut stages = vec![gather(graph, program, &self.rows, search, &mut rows)?];
        let search = Search { goal: Goal { dtype: search.partial_type(), ..search.goal }, ..search };
        let mut tiles = (0..graph.target().total_tiles()).rev().cycle();
        while rows.iter().any(|row| row.partials.len() > 1) {
            stages.push(reduce(graph, program, &stages, search, &mut rows, &mut tiles)?);
        }

        let results = |field: fn(&Partials) -> &Tensor| -> Result<Tensor> {
            let runs = rows.chunk_by(|a, b| a.stage == b.stage && a.partials.end == b.partials.start);
            let view = |run: &[Row]| {
                let start = run[0].partials.start;
                field(&stages[run[0].stage]).range(start..start + run.len())
            };
            Ok(Tensor::concat(&runs.map(view).collect::<std::result::Result<Vec<_>, _>>()?, 0)?)
        };
        let values = match (self.wants_values, self.rows.dtype()) {
            (false, _) => None,
            (true, DType::F16) => Some(narrow(graph, program, &results(|stage| &stage.values)?, &rows)?),
            (true, _) => Some(results(|stage| &stage.values)?),
        };
        Ok(Picked { values, indices: results(|stage| &stage.indices)? })
    }
}

/// The first stage ignores where the input lies. A share has a vertex for each row that it touches.
fn gather_tasks(target: &Target, len: usize, columns: usize) -> Vec<Task> {
    let (tiles, workers) = (target.total_tiles(), target.workers);
    let shares = len.div_ceil(len.div_ceil(tiles).max(LEAST_WORKER_SHARE * workers));
    let (mut tasks, mut written) = (Vec::new(), 0);
    for share in 0..shares {
        let (start, end) = (share * len / shares, (share + 1) * len / shares);
        for row in start / columns..end.div_ceil(columns) {
            let reads = start.max(row * columns)..end.min((row + 1) * columns);
            let writes = written..written + ArgmaxGather::partials(reads.len(), workers);
            written = writes.end;
            tasks.push(Task { tile: tiles - 1 - share, row, reads, writes });
        }
    }
    tasks
}

fn gather(
    graph: &mut Graph,
    program: &mut Vec<Program>,
    input: &Tensor,
    search: Search,
    rows: &mut [Row],
) -> Result<Partials> {
    let columns = input.shape()[1];
    let tasks = gather_tasks(graph.target(), input.len(), columns);
    let partials = add_stage(graph, 0, search.partial_type(), &tasks, rows)?;
    let set = graph.add_compute_set("gather");
    for Task { tile, row, reads, writes } in tasks {
        graph
            .add_alike(set, tile, ArgmaxGather(search))
            .parameter("first_index", (reads.start - row * columns) as u32)
            .connect("data", &input.range(reads)?)
            .connect("values", &partials.values.range(writes.clone())?)
            .connect("indices", &partials.indices.range(writes)?);
    }
    program.push(Program::Execute(set));
    Ok(partials)
}

/// One more stage for the rows that still have several partials.
fn reduce(
    graph: &mut Graph,
    program: &mut Vec<Program>,
    stages: &[Partials],
    search: Search,
    rows: &mut [Row],
    tiles: &mut impl Iterator<Item = usize>,
) -> Result<Partials> {
    let mut tasks = Vec::new();
    for (row, Row { partials, .. }) in rows.iter().enumerate().filter(|(_, row)| row.partials.len() > 1) {
        for (start, tile) in partials.clone().step_by(FAN_IN).zip(&mut *tiles) {
            let reads = start..partials.end.min(start + FAN_IN);
            tasks.push(Task { tile, row, reads, writes: tasks.len()..tasks.len() + 1 });
        }
    }
    let (stage, previous) = (stages.len(), &stages[stages.len() - 1]);
    let partials = add_stage(graph, stage, search.goal.dtype, &tasks, rows)?;
    let set = graph.add_compute_set(format!("reduce {stage}"));
    for Task { tile, reads, writes, .. } in tasks {
        graph
            .add_alike(set, tile, ArgmaxSparse(search))
            .connect("data", &previous.values.range(reads.clone())?)
            .connect("labels", &previous.indices.range(reads)?)
            .connect("values", &partials.values.range(writes.clone())?)
            .connect("indices", &partials.indices.range(writes)?);
    }
    program.push(Program::Execute(set));
    Ok(partials)
}

/// Adds a stage's partials, each on the tile that writes it, and points the rows of `tasks` at them.
fn add_stage(
    graph: &mut Graph,
    stage: usize,
    dtype: DType,
    tasks: &[Task],
    rows: &mut [Row],
) -> Result<Partials> {
    let mut len = 0;
    for tasks in tasks.chunk_by(|a, b| a.row == b.row) {
        len = tasks[tasks.len() - 1].writes.end;
        rows[tasks[0].row] = Row { stage, partials: tasks[0].writes.start..len, tile: tasks[0].tile };
    }
    let mapping = TileMapping::ranges(tasks.iter().map(|task| (task.writes.clone(), task.tile)));
    Ok(Partials {
        values: graph.add_mapped(format!("partial values {stage}"), dtype, &[len], mapping.clone())?,
        indices: graph.add_mapped(format!("partial indices {stage}"), DType::I32, &[len], mapping)?,
    })
}

/// Casts each row's value back to a half, on the tile that found it.
fn narrow(graph: &mut Graph, program: &mut Vec<Program>, wide: &Tensor, rows: &[Row]) -> Result<Tensor> {
    let (mut ranges, mut start) = (Vec::new(), 0);
    let mut held: BTreeMap<usize, Vec<Range<usize>>> = BTreeMap::new();
    for run in rows.chunk_by(|a, b| a.tile == b.tile) {
        held.entry(run[0].tile).or_default().push(start..start + run.len());
        ranges.push((start..start + run.len(), run[0].tile));
        start += run.len();
    }
    let values = graph.add_mapped("values", DType::F16, &[rows.len()], TileMapping::ranges(ranges))?;
    let set = graph.add_compute_set("narrow");
    for (tile, halves) in graph.shares(&values)? {
        let floats = wide.ranges(held[&tile].iter().cloned())?;
        graph
            .add_vertex(set, tile, CastHalves::to(DType::F16, halves.len()))
            .connect("from", &floats)
            .connect("to", &halves);
    }
    program.push(Program::Execute(set));
    Ok(values)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::reference;

    #[test]
    #[ignore = "needs the reference data"]
    fn partials_match_poplibs() {
        let table = reference::table("argmax-plan.csv");
        assert_eq!(table.len(), 39);
        for row in table {
            let number = |name: &str| row[name].parse::<usize>().unwrap();
            let target = Target::mk2().with_tiles(number("tiles"));
            let tasks = gather_tasks(&target, number("rows") * number("columns"), number("columns"));
            let partials = |tasks: &[Task]| tasks.iter().map(|task| task.writes.len()).sum::<usize>();
            let most = tasks.chunk_by(|a, b| a.row == b.row).map(partials).max().unwrap();
            assert_eq!(
                [partials(&tasks), most],
                ["partials_total", "partials_max_row"].map(number),
                "{row:?}"
            );
        }
    }
}
