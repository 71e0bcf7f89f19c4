//! How PopLibs divides the column sums of one stage between a tile's workers.

use std::ops::Range;

use codelets::basic::{ColumnSumContiguous, ColumnSumGeneral, ColumnSumStrided, Rows};
use sim::{ComputeSet, DType, Graph, Program, Tensor, TileMapping, Vertex};

use crate::Result;
use crate::split::split;

/// Columns are divided in grains of 4, between tiles and between workers.
pub(super) const COLUMN_GRAIN: usize = 4;
/// PopLibs' rough price of one more compute set, in slots.
const COMPUTE_SET_SLOTS: usize = 30;

/// A matrix that lies in one piece on `tile`, and where its column sums go.
pub(super) struct TileSum {
    pub(super) tile: usize,
    pub(super) matrix: Tensor,
    pub(super) sums: Tensor,
}

/// Rows for one worker. It takes `fold` rows as one wider row, and so leaves that many.
struct RowPart {
    rows: Range<usize>,
    fold: usize,
}

/// Adds a compute set for `sums`, and a second one that finishes those whose rows were divided.
pub(super) fn sum_on_tiles(
    graph: &mut Graph,
    program: &mut Vec<Program>,
    name: &str,
    sums: &[TileSum],
) -> Result<()> {
    let (target, dtype) = (graph.target(), sums[0].sums.dtype());
    let (workers, lanes, most_rows) = (target.workers, target.lanes(dtype), target.max_repeat_count);
    let mut sums_on_tile = vec![0; target.total_tiles()];
    sums.iter().for_each(|sum| sums_on_tile[sum.tile] += 1);

    let set = graph.add_compute_set(name);
    program.push(Program::Execute(set));
    let (mut divided, mut places, mut end) = (Vec::new(), Vec::new(), 0);
    for sum in sums {
        let (pitch, workers) = (sum.sums.len(), (workers / sums_on_tile[sum.tile]).max(1));
        let (depth, column_parts) = (sum.matrix.len() / pitch, split(pitch, COLUMN_GRAIN, workers, 0));
        let workers_each = workers / column_parts.len();
        for columns in column_parts {
            let parts = row_parts(dtype, depth, columns.len(), pitch, workers_each, most_rows);
            if parts.is_empty() {
                let (matrix, sums) =
                    (sum.matrix.range(columns.start..sum.matrix.len())?, sum.sums.range(columns)?);
                add_sum(graph, set, sum.tile, &matrix, Rows { count: depth, pitch }, &sums)?;
            } else {
                let len = parts.iter().map(|part| part.fold).sum::<usize>() * columns.len();
                divided.push((sum, columns, parts, end..end + len));
                places.push((end..end + len.next_multiple_of(lanes), sum.tile));
                end += len.next_multiple_of(lanes);
            }
        }
    }
    if divided.is_empty() {
        return Ok(());
    }

    let halfway =
        graph.add_mapped(format!("workers' rows of {name}"), dtype, &[end], TileMapping::ranges(places))?;
    let mut rest = Vec::new();
    for (sum, columns, parts, place) in divided {
        let (pitch, mut next) = (sum.sums.len(), place.start);
        for RowPart { rows, fold } in parts {
            let matrix = sum.matrix.range(rows.start * pitch + columns.start..sum.matrix.len())?;
            let sums = halfway.range(next..next + fold * columns.len())?;
            add_sum(
                graph,
                set,
                sum.tile,
                &matrix,
                Rows { count: rows.len() / fold, pitch: pitch * fold },
                &sums,
            )?;
            next += sums.len();
        }
        rest.push(TileSum { tile: sum.tile, matrix: halfway.range(place)?, sums: sum.sums.range(columns)? });
    }
    let name = format!("{name}, combined");
    if rest.iter().any(|sum| sum.matrix.len() / sum.sums.len() > most_rows) {
        return sum_on_tiles(graph, program, &name, &rest);
    }
    let second = graph.add_compute_set(name);
    program.push(Program::Execute(second));
    rest.iter().try_for_each(|TileSum { tile, matrix, sums }| {
        add_sum(
            graph,
            second,
            *tile,
            matrix,
            Rows { count: matrix.len() / sums.len(), pitch: sums.len() },
            sums,
        )
    })
}

/// How to divide the rows of some columns between `workers`. Empty if one worker should finish them.
fn row_parts(
    dtype: DType,
    depth: usize,
    width: usize,
    pitch: usize,
    workers: usize,
    most_rows: usize,
) -> Vec<RowPart> {
    // An odd width needs the slow general vertex, but two rows of 3 make an even one.
    let fold = if dtype == DType::F32 && pitch == 3 && depth > 3 { 2 } else { 1 };
    let rows = depth / fold;
    let columns_at_once = if dtype == DType::F32 { 1 << (width * fold).trailing_zeros().min(2) } else { 1 };
    let slots = depth * width / columns_at_once;
    let spare = workers.min(rows / 2).max(1);
    let wanted = if COMPUTE_SET_SLOTS + slots / spare < slots { spare } else { 1 };
    let pieces = wanted.max(rows.div_ceil(most_rows));
    if pieces == 1 && fold == 1 {
        return Vec::new();
    }
    let folded = split(rows * fold, fold, pieces, 0).map(|rows| RowPart { rows, fold });
    folded.chain((rows * fold < depth).then_some(RowPart { rows: depth - 1..depth, fold: 1 })).collect()
}

/// Adds the vertex that PopLibs would pick for `rows`, which start where `matrix` does.
fn add_sum(
    graph: &mut Graph,
    set: ComputeSet,
    tile: usize,
    matrix: &Tensor,
    rows: Rows,
    sums: &Tensor,
) -> Result<()> {
    let (dtype, width) = (sums.dtype(), sums.len());
    let vertex: Box<dyn Vertex> = match dtype {
        DType::F32 if rows.pitch == 1 => ColumnSumContiguous.into(),
        DType::F32 if width.is_multiple_of(2) && rows.pitch.is_multiple_of(2) => {
            ColumnSumStrided(rows).into()
        }
        _ => ColumnSumGeneral { dtype, rows, regions: rows.count }.into(),
    };
    let matrix = matrix.range(0..(rows.count - 1) * rows.pitch + width)?;
    graph.add_vertex(set, tile, vertex).connect("matrix", &matrix).connect("sums", sums);
    Ok(())
}
