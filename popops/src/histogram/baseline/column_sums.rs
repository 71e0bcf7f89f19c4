//! PopLibs' reduction of rows that lie on many tiles to one row.

use std::ops::Range;

use sim::{Graph, Program, Tensor, TileMapping};

use super::tile_sums::{COLUMN_GRAIN, TileSum, sum_on_tiles};
use crate::Result;
use crate::mapping::row_on_each;
use crate::split::split;

/// No tile of an intermediate stage is given fewer elements, and rows this deep need no such stage.
const LEAST_PIECE: usize = 64;
/// The result is mapped in grains of 2, at least 8 to a tile.
const RESULT_GRAIN: usize = 2;
const LEAST_RESULT: usize = 8;

/// Some columns of the partial sums, with a tile for each row.
struct Columns {
    range: Range<usize>,
    rows: Tensor,
}

impl Columns {
    fn depth(&self) -> usize {
        self.rows.shape()[0]
    }
}

/// Sums the rows of a `[rows, width]` variable into a new tensor. Each tile's rows are consecutive.
pub(crate) fn column_sums(graph: &mut Graph, program: &mut Vec<Program>, rows: &Tensor) -> Result<Tensor> {
    let (shares, dtype, width) = (graph.shares(rows)?, rows.dtype(), rows.shape()[1]);
    let mut partials = rows.clone();
    if shares.len() == 1 || shares.len() < rows.shape()[0] {
        let mapping = row_on_each(shares.iter().map(|&(tile, _)| tile), width);
        partials = graph.add_mapped("tile sums", dtype, &[shares.len(), width], mapping)?;
        if rows.len() == width {
            program.push(Program::copy(rows, &partials).named("copy the one row"));
        } else {
            let sum = |(row, (tile, matrix))| Ok(TileSum { tile, matrix, sums: partials.index(0, row)? });
            let sums = shares.into_iter().enumerate().map(sum).collect::<Result<Vec<_>>>()?;
            sum_on_tiles(graph, program, "sum on tile", &sums)?;
        }
        if partials.len() == width {
            return Ok(partials.flatten());
        }
    }
    let mut pieces = vec![Columns { range: 0..width, rows: partials }];
    for stage in 1.. {
        if is_ready_to_finish(&pieces, width, graph.target().total_tiles()) {
            break;
        }
        pieces = intermediate_stage(graph, program, &format!("sum stage {stage}"), &pieces, width)?;
    }
    final_stage(graph, program, &pieces, width)
}

fn elements(pieces: &[Columns]) -> usize {
    pieces.iter().map(|piece| piece.rows.len()).sum()
}

fn is_ready_to_finish(pieces: &[Columns], width: usize, tiles: usize) -> bool {
    let shallow = pieces.iter().all(|piece| piece.depth().pow(2) < 4 * tiles);
    let widespread = 4 * pieces.iter().map(Columns::depth).sum::<usize>() > 3 * tiles;
    (shallow && widespread) || elements(pieces) <= LEAST_PIECE * width
}

/// The parts of `pieces` that lie in `range`.
fn within(pieces: &[Columns], range: Range<usize>) -> impl Iterator<Item = Result<Columns>> {
    let first = pieces.partition_point(|piece| piece.range.end <= range.start);
    pieces[first..].iter().take_while(move |piece| piece.range.start < range.end).map(move |piece| {
        let (start, end) = (range.start.max(piece.range.start), range.end.min(piece.range.end));
        let rows = piece.rows.slice(1, start - piece.range.start..end - piece.range.start)?;
        Ok(Columns { range: start..end, rows })
    })
}

/// How many rows of a piece one tile sums, if a tile's fair share of the stage is `share` elements.
fn rows_in_group(depth: usize, columns: usize, share: usize) -> usize {
    let elements = depth * columns;
    let mut groups = (elements / share).max(1);
    if elements / groups < LEAST_PIECE {
        groups = (elements / LEAST_PIECE).max(1);
    }
    if depth / groups < 2 {
        groups = (depth / 2).max(1);
    }
    depth.div_ceil(groups).max(2)
}

/// Deals groups of rows and columns to the tiles in turn. Each gathers its group and sums it.
fn intermediate_stage(
    graph: &mut Graph,
    program: &mut Vec<Program>,
    name: &str,
    pieces: &[Columns],
    width: usize,
) -> Result<Vec<Columns>> {
    let (tiles, elements) = (graph.target().total_tiles(), elements(pieces));
    let least = COLUMN_GRAIN * (width / COLUMN_GRAIN / (elements / width).isqrt()).max(1);
    // PopLibs hashes the shapes, so that the reductions of a program do not all start on one tile.
    let mut next_tile = (elements * 31 + width) % tiles;
    let (mut summed, mut sums) = (Vec::new(), Vec::new());
    for piece in split(width, COLUMN_GRAIN, tiles, least).flat_map(|range| within(pieces, range)) {
        let piece = piece?;
        let (depth, columns, dtype) = (piece.depth(), piece.range.len(), piece.rows.dtype());
        let group = rows_in_group(depth, columns, (elements / tiles).max(1));
        let groups = depth.div_ceil(group);
        // Each group, as its elements in a matrix that has `rows` rows to a group, and its tile.
        let dealt = |rows: usize, all: usize| {
            (0..groups).map(move |at| {
                (at * rows * columns..all.min((at + 1) * rows) * columns, (next_tile + at) % tiles)
            })
        };
        let gathered = gather(graph, program, name, &piece.rows, TileMapping::ranges(dealt(group, depth)))?;
        let rows =
            graph.add_mapped(name, dtype, &[groups, columns], TileMapping::ranges(dealt(1, groups)))?;
        for ((matrix, tile), (row, _)) in dealt(group, depth).zip(dealt(1, groups)) {
            sums.push(TileSum { tile, matrix: gathered.range(matrix)?, sums: rows.range(row)? });
        }
        summed.push(Columns { range: piece.range, rows });
        next_tile += groups;
    }
    sum_on_tiles(graph, program, name, &sums)?;
    Ok(summed)
}

/// The tiles that hold the result gather and sum all that is left of their columns.
fn final_stage(
    graph: &mut Graph,
    program: &mut Vec<Program>,
    pieces: &[Columns],
    width: usize,
) -> Result<Tensor> {
    const NAME: &str = "final sum";
    let parts = split(width, RESULT_GRAIN, graph.target().total_tiles(), LEAST_RESULT).zip(0..);
    let result =
        graph.add_mapped("sums", pieces[0].rows.dtype(), &[width], TileMapping::ranges(parts.clone()))?;
    let mut sums = Vec::new();
    for (range, tile) in parts {
        for piece in within(pieces, range) {
            let Columns { range, rows } = piece?;
            let matrix = gather(graph, program, NAME, &rows, TileMapping::ranges([(0..rows.len(), tile)]))?;
            sums.push(TileSum { tile, matrix, sums: result.range(range)? });
        }
    }
    sum_on_tiles(graph, program, NAME, &sums)?;
    Ok(result)
}

/// Copies rows to the tiles that sum them, once for all of a tile's workers.
fn gather(
    graph: &mut Graph,
    program: &mut Vec<Program>,
    name: &str,
    rows: &Tensor,
    mapping: TileMapping,
) -> Result<Tensor> {
    let gathered = graph.add_mapped(format!("rows for {name}"), rows.dtype(), rows.shape(), mapping)?;
    program.push(Program::copy(rows, &gathered).named(name));
    Ok(gathered)
}

#[cfg(test)]
mod tests {
    use sim::{DType, Target};

    use super::*;

    #[test]
    fn first_stages_on_a_whole_chip_are_cut_as_poplibs_cuts_them() {
        // Width; then the widest piece's columns and depth, the tiles used, and whether the final stage is next.
        let cases = [
            (9, (4, 92, 207, false)),
            (65, (4, 87, 1414, false)),
            (257, (4, 22, 1413, true)),
            (4097, (108, 38, 1442, true)),
        ];
        for (width, expected) in cases {
            let mut graph = Graph::new(&Target::mk2()).unwrap();
            let rows = graph.add_variable("rows", DType::F32, &[1472, width]).unwrap();
            let all = [Columns { range: 0..width, rows }];
            assert!(!is_ready_to_finish(&all, width, 1472));
            let pieces = intermediate_stage(&mut graph, &mut Vec::new(), "stage", &all, width).unwrap();
            let widest = pieces.iter().max_by_key(|piece| piece.range.len()).unwrap();
            let tiles = pieces.iter().map(Columns::depth).sum::<usize>();
            let found = (widest.range.len(), widest.depth(), tiles, is_ready_to_finish(&pieces, width, 1472));
            assert_eq!(found, expected);
        }
    }
}
