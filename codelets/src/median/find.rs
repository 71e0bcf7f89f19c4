//! Finding which element is a given one of those that pass a test, by counting in ever smaller windows.

use sim::prelude::*;

use super::board::{Board, Pieces, my_piece};
use super::counting::{Column, Test};

/// Below this length, starting a loop to count half a window costs more than stepping through that half.
const SHORTEST_HALVED: usize = 28;

/// The position of match number `skip`, from 0. If there is no such match, it is some other element's.
pub(super) fn find(w: &mut Worker, column: Column, test: Test, mut skip: Reg<u32>) -> Reg<u32> {
    let (mut start, mut len) = (w.constant(0), column.data.len());
    // Counting saves only two slots of five for each integer.
    let shortest = SHORTEST_HALVED * if column.order.on_floats { 1 } else { 4 };
    let test = column.prepare(w, test);
    while len >= shortest {
        let half = len / 2;
        let count = column.window(w, start, half).count_prepared(w, test);
        let (is_in_first, later, second) =
            (w.ult(skip, count), w.isub(skip, count), w.iadd(start, half as u32));
        (start, skip) = (w.select(is_in_first, start, second), w.select(is_in_first, skip, later));
        len -= half;
        w.jump();
    }
    let within = column.window(w, start, len.saturating_sub(1)).position(w, test, skip);
    w.iadd(start, within)
}

/// What the workers of a tile look for together.
pub(super) struct Sought {
    /// The whole row.
    pub(super) row: Column,
    pub(super) test: Test,
}

/// [`find`] with all workers, in two rounds. `start` gives the matches in each worker's piece, and `skip`. Worker 0
/// then has the position `found`.
pub(super) fn find_together(
    tile: &mut Tile,
    board: &mut Board,
    sought: impl Fn(&mut Worker) -> Sought + Sync,
    start: impl Fn(&mut Worker, Board) -> (Span<u32>, Reg<u32>) + Sync,
    found: impl Fn(&mut Worker, Reg<u32>) + Sync,
) {
    let pieces = |w: &Worker, row: Column, len| Pieces::of(w.target(), row.order.dtype, len);
    board.round(tile, |w, board| {
        let ((counts, skip), Sought { row, test }) = (start(w, board), sought(w));
        let pieces = pieces(w, row, row.data.len());
        let [start, skip] = pieces.pick(w, counts, skip);
        let window = row.window(w, start, pieces.longest());
        let count = my_piece(w, window).count(w, test);
        board.post(w, &[count, start, skip]);
    });
    board.round(tile, |w, board| {
        if w.id() > 0 {
            return;
        }
        let (Sought { row, test }, counts) = (sought(w), board.posted(w, 0));
        let pieces = pieces(w, row, pieces(w, row, row.data.len()).longest());
        let [outer, skip] = [1, 2].map(|word| board.own(w, word));
        let [inner, skip] = pieces.pick(w, counts, skip);
        let start = w.iadd(outer, inner);
        let window = row.window(w, start, pieces.longest());
        let within = find(w, window, test, skip);
        let position = w.iadd(start, within);
        found(w, position);
    });
}
