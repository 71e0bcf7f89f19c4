//! PopLibs' top-k: a bitonic network that throws away what cannot be among the best.
//!
//! It sorts runs of K, rounded up to a power of two, in alternate directions. Comparing two such runs leaves the
//! better half in the first, so the second is dropped and the first is sorted again, until one run is left.

use std::ops::Range;

use codelets::top_k::{Ranking, TopKPairs};
use sim::{DType, Graph, Program, Tensor};

use super::TopKJob;
use crate::Result;
use crate::median::baseline::cast;
use crate::median::baseline::sort::{Direction, Network, Pairs, Step, idle_columns, iota};
use crate::planner::Baseline;

/// Something that happens to every row.
enum Move {
    Compare(Step),
    /// Keeps the first of each two runs of this length.
    Halve(usize),
    Drop(Range<usize>),
}

/// The columns that are left by [`Move::Halve`].
fn halved(columns: usize, run: usize) -> usize {
    columns / (2 * run) * run + run.min(columns % (2 * run))
}

/// The network for `rows` interleaved rows. Ascending is best first.
fn moves(rows: usize, mut columns: usize, k: usize) -> Vec<Move> {
    let (run, phases) = (k.next_power_of_two(), columns.next_power_of_two().ilog2());
    // A short last run must come out of the early phases in a direction that its neighbour can be merged with.
    let builds_descending = run >= columns || (columns / run) % 2 == 1;
    let mut moves = Vec::new();
    for phase in 0..phases {
        let (reach, is_last) = (run.min(1 << phase), phase + 1 == phases);
        let (is_early, has_runs) = (2 * reach < run, reach == run);
        let starts_descending = !is_last && (!is_early || builds_descending);
        let direction = match is_last {
            true => Direction::Ascending,
            false => Direction::Alternating { period: reach.min(run / 2) * rows, starts_descending },
        };
        let idle = if is_early { idle_columns(columns, reach) } else { 0 };
        let compare = |distance, columns, direction| {
            Move::Compare(Step::new(distance * rows, (columns - idle) * rows, direction))
        };
        moves.push(compare(reach, columns, if has_runs { Direction::Ascending } else { direction }));
        if has_runs {
            moves.push(Move::Halve(run));
            columns = halved(columns, run);
        }
        for distance in (0..reach.ilog2()).rev().map(|level| 1 << level) {
            moves.push(compare(distance, columns, direction));
            // The last run is now in sorted groups of `distance`. Its worst group goes, if that leaves K.
            let start = (columns - 1) / run * run;
            let worst = match starts_descending ^ ((start / run) % 2 == 1) {
                true => start..start + distance,
                false => (columns - 1) / distance * distance..columns,
            };
            if !is_early && columns - start >= k + worst.len() {
                columns -= worst.len();
                moves.push(Move::Drop(worst));
            }
        }
    }
    moves
}

/// The steps of the network that compare.
pub(super) fn comparisons(rows: usize, columns: usize, k: usize) -> impl Iterator<Item = Step> {
    let step = |next| if let Move::Compare(step) = next { Some(step) } else { None };
    moves(rows, columns, k).into_iter().filter_map(step).filter(|step| step.comparisons > 0)
}

impl Baseline for TopKJob {
    type Output = Pairs;

    fn input(&self) -> &Tensor {
        &self.rows
    }

    fn only_poplibs(&self) -> bool {
        false
    }

    fn poplibs(&self, graph: &mut Graph, program: &mut Vec<Program>) -> Result<Pairs> {
        let (dtype, rows, columns) = (self.rows.dtype(), self.rows.shape()[0], self.rows.shape()[1]);
        let mut input = Pairs { keys: self.rows.clone(), indices: iota(graph, rows, columns)? };
        if columns == 1 {
            return copied(graph, program, &input);
        } else if dtype == DType::F16 {
            input.keys = cast_view(graph, program, &input.keys, DType::F32)?;
        }
        Network::check(graph, rows * columns, comparisons(rows, columns, self.k))?;
        let ranking = Ranking { dtype: input.keys.dtype(), ..self.ranking };
        let (mut array, mut network) =
            (input.view(|matrix| Ok(matrix.transpose(&[1, 0])?))?, Network::default());
        for next in moves(rows, columns, self.k) {
            let len = array.keys.len();
            array = match next {
                Move::Compare(step) => network
                    .add(graph, program, array, &step, |comparisons| TopKPairs { ranking, comparisons })?,
                Move::Halve(run) => array.view(|array| {
                    let (run, pairs) = (run * rows, len / (2 * run * rows));
                    let odd = array.range(2 * run * pairs..len.min(2 * run * pairs + run))?;
                    Ok(Tensor::concat(&[array.strided(0..run, pairs, 2 * run)?, odd], 0)?)
                })?,
                Move::Drop(columns) => array
                    .view(|array| Ok(array.ranges([0..columns.start * rows, columns.end * rows..len])?))?,
            };
        }
        if dtype == DType::F16 {
            array.keys = cast_view(graph, program, &array.keys, dtype)?;
        }
        array.view(|array| Ok(array.reshape(&[self.k, rows])?.transpose(&[1, 0])?))
    }
}

/// A view of part of a variable is first packed on its own tiles.
fn cast_view(graph: &mut Graph, program: &mut Vec<Program>, view: &Tensor, dtype: DType) -> Result<Tensor> {
    if graph.is_all_of(view, view) {
        return cast(graph, program, view, dtype);
    }
    let packed = graph.add_like("packed keys", view.dtype(), view)?;
    program.push(Program::copy(view, &packed));
    cast(graph, program, &packed, dtype)
}

/// Results never share storage with the input.
fn copied(graph: &mut Graph, program: &mut Vec<Program>, pairs: &Pairs) -> Result<Pairs> {
    let keys = graph.add_like("values", pairs.keys.dtype(), &pairs.keys)?;
    let copy = Pairs { keys, indices: graph.add_like("indices", DType::I32, &pairs.keys)? };
    program.push(pairs.copy_to(&copy));
    Ok(copy)
}
