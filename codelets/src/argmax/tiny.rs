//! The extremes of tiny rows, a whole row in each trip of one repeat.

use sim::Target;
use sim::prelude::*;

use super::scan::{Goal, Scan};
use crate::keys::{Bits, Keys};

/// An element can take a slot more here than in a loop of its own, and a row about fifteen fewer.
const LONGEST_ROW: usize = 16;
/// From this many halves, a row of whole vectors is quicker in vector loops.
const SHORTEST_IN_VECTORS: usize = 16;
/// The most that an element takes, for an unsigned key.
const SLOTS_AN_ELEMENT: usize = 6;
/// What the loop needs besides the numbers of columns.
const MAIN_REGISTERS: usize = 6;

/// Whether rows of `len` can be done this way, and are quicker for it.
pub(super) fn suits(target: &Target, goal: Goal, scan: Scan, len: usize) -> bool {
    let in_vectors = matches!(scan, Scan::Vectors(_)) && len.is_multiple_of(target.lanes(goal.dtype));
    (2..=LONGEST_ROW).contains(&len)
        && goal.dtype.bytes() <= 4
        && goal.dtype.is_float() == (scan != Scan::Keys)
        && SLOTS_AN_ELEMENT * len <= target.max_repeat_body
        && MAIN_REGISTERS < target.main_registers
        && !(in_vectors && len * 2 >= SHORTEST_IN_VECTORS * goal.dtype.bytes())
}

/// Writes the index of each row's extreme, and perhaps its value. A row with a NaN sets the invalid flag, and is wrong.
pub(super) fn extremes(
    w: &mut Worker,
    goal: Goal,
    data: Bits,
    values: Option<Span<u32, Write>>,
    indices: Span<u32, Write>,
) {
    let (len, most) = (data.len() / indices.len(), w.target().max_repeat_count);
    w.add_slots("find the whole rows", 4);
    w.each((0..indices.len()).step_by(most), |w, first| {
        let end = indices.len().min(first + most);
        let (rows, indices) = (data.slice(first * len..end * len), indices.slice(first..end));
        match goal.dtype {
            DType::F16 => among_floats::<f16>(w, goal, rows, indices),
            DType::F32 => among_floats::<f32>(w, goal, rows, indices),
            _ => {
                let keys = Keys::new(w, goal.dtype);
                let load = |op: &mut Body, column: Bits| {
                    let bits = column.load(op);
                    keys.of(op, bits)
                };
                let step = |op: &mut Body, best, key| goal.key_wins(op, goal.smallest, best, key);
                find_indices(w, rows, indices, load, step, |op, wins, column| op.imul(wins, column));
            }
        }
        if let Some(values) = values {
            rows.copy_from_rows(w, indices, values.slice(first..end));
        }
    });
}

fn among_floats<T: Float>(w: &mut Worker, goal: Goal, rows: Bits, indices: Span<u32, Write>) {
    find_indices(
        w,
        rows,
        indices,
        |op, column| op.load(column.floats::<T>()),
        |op, best, x| {
            let wins = goal.float_wins(op, best, x);
            (goal.better(op, best, x), wins)
        },
        |op, wins, column| op.iand(wins, column),
    );
}

/// `step` gives the better value, and whether the new one wins. From that, `mark` gives the column's number or 0.
///
/// A column whose number has a register of its own is selected in one instruction. The others take two: columns ascend,
/// so the index is the largest mark.
fn find_indices<T>(
    w: &mut Worker,
    rows: Bits,
    indices: Span<u32, Write>,
    load: impl Fn(&mut Body, Bits) -> Reg<T> + Sync,
    step: impl Fn(&mut Body, Reg<T>, Reg<T>) -> (Reg<T>, Reg<u32>) + Sync,
    mark: impl Fn(&mut Body, Reg<u32>, u16) -> Reg<u32> + Sync,
) {
    let (len, spare) = (rows.len() / indices.len(), w.target().main_registers - MAIN_REGISTERS);
    let numbers = Vec::from_iter((2..len).take(spare).map(|column| w.constant(column as u32)));
    w.repeat(indices.len(), |op| {
        let (first, second) = (load(op, rows.column(0, len)), load(op, rows.column(1, len)));
        let (mut best, wins) = step(op, first, second);
        let mut index = mark(op, wins, 1);
        for column in 2..len {
            let x = load(op, rows.column(column, len));
            let (next, wins) = step(op, best, x);
            index = match numbers.get(column - 2) {
                Some(&number) => op.select(wins, number, index),
                None => {
                    let marked = mark(op, wins, column as u16);
                    op.imax(index, marked)
                }
            };
            best = next;
        }
        op.store(indices, index);
    });
}
