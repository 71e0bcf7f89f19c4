//! Argmax and argmin: even shares from the last tile down, then trees of 32-way stages.

use std::ops::Range;

use codelets::argmax::{ArgmaxGather, ArgmaxSparse, Goal, LEAST_WORKER_SHARE, Search};
use codelets::basic::CastHalves;
use sim::{DType, Graph, Part, Program, Series, Target, Tensor, TileMapping};

use super::ExtremeJob;
use crate::options::Arithmetic;
use crate::parts::table::Picked;
use crate::planner::Baseline;
use crate::views::{ConnectViews, Views};
use crate::{Result, limits};

/// The most partials that one sparse vertex takes.
const FAN_IN: usize = 32;

/// The vertices of `count` consecutive rows on one tile. It has the elements that the first of them reads, and where
/// its partials go among those of its stage. Each of the others follows on from the one before.
struct Task {
    tile: usize,
    row: usize,
    count: usize,
    reads: Range<usize>,
    writes: Range<usize>,
}

/// The values and indices that one stage writes.
struct Partials {
    values: Tensor,
    indices: Tensor,
}

/// What is left of `count` consecutive rows: the partials of the first, which each of the others follows on from.
/// Once that is one partial, `tile` holds it.
#[derive(Clone)]
struct Rows {
    first: usize,
    count: usize,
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
        let mut rows = Vec::new();
        let mut stages = vec![gather(graph, program, &self.rows, search, &mut rows)?];
        let search = Search { goal: Goal { dtype: search.partial_type(), ..search.goal }, ..search };
        let mut tiles = (0..graph.target().total_tiles()).rev().cycle();
        while rows.iter().any(|row| row.partials.len() > 1) {
            stages.push(reduce(graph, program, &stages, search, &mut rows, &mut tiles)?);
        }

        let results = |field: fn(&Partials) -> &Tensor| -> Result<Tensor> {
            let mut joined = field(&stages[0]).range(0..0)?;
            for Rows { stage, partials, count, .. } in &rows {
                joined.append(field(&stages[*stage]), partials.start..partials.start + count)?;
            }
            Ok(joined)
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
        let mut next = start;
        while next < end {
            let reads = next..end.min((next + 1).next_multiple_of(columns));
            let count = if reads.len() == columns { (end - next) / columns } else { 1 };
            let writes = written..written + ArgmaxGather::partials(reads.len(), workers);
            let row = next / columns;
            (next, written) = (next + count * reads.len(), written + count * writes.len());
            tasks.push(Task { tile: tiles - 1 - share, row, count, reads, writes });
        }
    }
    tasks
}

/// One range of each of the tasks' vertices.
fn each(tasks: &[Task], range: fn(&Task) -> &Range<usize>) -> Series<Part> {
    let mut parts = Series::default();
    tasks.iter().for_each(|task| parts.push_strided(range(task).clone(), task.count, range(task).len()));
    parts
}

/// One number for each of the tasks' vertices.
fn repeated(tasks: &[Task], number: impl Fn(&Task) -> usize) -> Series {
    let mut numbers = Series::default();
    tasks.iter().for_each(|task| numbers.push_strided(number(task), task.count, 0));
    numbers
}

fn gather(
    graph: &mut Graph,
    program: &mut Vec<Program>,
    input: &Tensor,
    search: Search,
    rows: &mut Vec<Rows>,
) -> Result<Partials> {
    let columns = input.shape()[1];
    let tasks = gather_tasks(graph.target(), input.len(), columns);
    let partials = add_stage(graph, 0, search.partial_type(), &tasks, rows)?;
    let set = graph.add_compute_set("gather");
    graph
        .add_array(set, repeated(&tasks, |task| task.tile), ArgmaxGather(search))
        .parameter_each("first_index", repeated(&tasks, |task| task.reads.start % columns))
        .connect_each("data", input, each(&tasks, |task| &task.reads))
        .connect_each("values", &partials.values, each(&tasks, |task| &task.writes))
        .connect_each("indices", &partials.indices, each(&tasks, |task| &task.writes));
    program.push(Program::Execute(set));
    Ok(partials)
}

/// One more stage for the rows that still have several partials.
fn reduce(
    graph: &mut Graph,
    program: &mut Vec<Program>,
    stages: &[Partials],
    search: Search,
    rows: &mut Vec<Rows>,
    tiles: &mut impl Iterator<Item = usize>,
) -> Result<Partials> {
    let mut tasks = Vec::new();
    for Rows { first, count, partials, .. } in rows.extract_if(.., |rows| rows.partials.len() > 1) {
        for (row, start) in (first..first + count).zip((partials.start..).step_by(partials.len())) {
            let end = start + partials.len();
            for (start, tile) in (start..end).step_by(FAN_IN).zip(&mut *tiles) {
                let (reads, writes) = (start..end.min(start + FAN_IN), tasks.len()..tasks.len() + 1);
                tasks.push(Task { tile, row, count: 1, reads, writes });
            }
        }
    }
    let (stage, previous) = (stages.len(), &stages[stages.len() - 1]);
    let partials = add_stage(graph, stage, search.goal.dtype, &tasks, rows)?;
    let set = graph.add_compute_set(format!("reduce {stage}"));
    graph
        .add_array(set, repeated(&tasks, |task| task.tile), ArgmaxSparse(search))
        .connect_each("data", &previous.values, each(&tasks, |task| &task.reads))
        .connect_each("labels", &previous.indices, each(&tasks, |task| &task.reads))
        .connect_each("values", &partials.values, each(&tasks, |task| &task.writes))
        .connect_each("indices", &partials.indices, each(&tasks, |task| &task.writes));
    program.push(Program::Execute(set));
    Ok(partials)
}

/// Adds a stage's partials, each on the tile that writes it, and adds the rows of `tasks` to `rows`, in order.
fn add_stage(
    graph: &mut Graph,
    stage: usize,
    dtype: DType,
    tasks: &[Task],
    rows: &mut Vec<Rows>,
) -> Result<Partials> {
    for tasks in tasks.chunk_by(|a, b| a.row == b.row) {
        let (&Task { tile, row, count, ref writes, .. }, last) = (&tasks[0], &tasks[tasks.len() - 1]);
        rows.push(Rows { first: row, count, stage, partials: writes.start..last.writes.end, tile });
    }
    rows.sort_by_key(|rows| rows.first);
    let written = |task: &Task| task.writes.start..task.writes.start + task.count * task.writes.len();
    let mapping = TileMapping::ranges(tasks.iter().map(|task| (written(task), task.tile)));
    let len = tasks.last().map_or(0, |task| written(task).end);
    let values = graph.add_mapped(format!("partial values {stage}"), dtype, &[len], mapping)?;
    Ok(Partials { indices: graph.add_like(format!("partial indices {stage}"), DType::I32, &values)?, values })
}

/// Casts each row's value back to a half, on the tile that found it.
fn narrow(graph: &mut Graph, program: &mut Vec<Program>, wide: &Tensor, rows: &[Rows]) -> Result<Tensor> {
    let mut ranges = Vec::from_iter(rows.iter().map(|rows| (rows.first..rows.first + rows.count, rows.tile)));
    let values =
        graph.add_mapped("values", DType::F16, &[wide.len()], TileMapping::ranges(ranges.iter().cloned()))?;
    ranges.sort_by_key(|&(_, tile)| tile);
    let (mut floats, (tiles, halves)) = (Views::like(wide)?, Views::of_shares(graph, &values)?);
    for held in ranges.chunk_by(|a, b| a.1 == b.1) {
        floats.push(held.iter().map(|(range, _)| (wide, range.clone())))?;
    }
    let set = graph.add_compute_set("narrow");
    graph
        .add_each(set, tiles.iter().zip(halves.lens().map(|len| CastHalves::to(DType::F16, len))))
        .connect_views("from", &floats)
        .connect_views("to", &halves);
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
                [tasks.iter().map(|task| task.count * task.writes.len()).sum(), most],
                ["partials_total", "partials_max_row"].map(number),
                "{row:?}"
            );
        }
    }
}
