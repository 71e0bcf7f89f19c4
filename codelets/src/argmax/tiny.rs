//! The extremes of tiny rows, a whole row in each trip of one repeat.

use sim::Target;
use sim::prelude::*;

use super::scan::{Goal, Scan};
use crate::keys::{Bits, Keys};

/// An element takes a slot more here than in a loop of its own, and a row about twenty fewer.
const LONGEST_ROW: usize = 16;
/// The most that an element takes, for an unsigned key.
const SLOTS_AN_ELEMENT: usize = 6;
const MAIN_REGISTERS: usize = 10;

/// Whether rows of `len` can be done this way, and are quicker for it.
pub(super) fn suits(target: &Target, goal: Goal, scan: Scan, len: usize) -> bool {
    (2..=LONGEST_ROW).contains(&len)
        && goal.dtype.bytes() <= 4
        && goal.dtype.is_float() == (scan != Scan::Keys)
        && SLOTS_AN_ELEMENT * len <= target.max_repeat_body
        && MAIN_REGISTERS <= target.main_registers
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
                find_indices(w, rows, indices, load, |op, best, key, column| {
                    let (next, wins) = goal.key_wins(op, goal.smallest, best, key);
                    (next, op.imul(wins, column))
                });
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
        |op, best, x, column| {
            let wins = goal.float_wins(op, best, x);
            (goal.better(op, best, x), op.iand(wins, column))
        },
    );
}

/// `step` gives the better value, and the column's number if the new one wins or else 0. Columns
/// ascend, so the largest such number is the index.
fn find_indices<T>(
    w: &mut Worker,
    rows: Bits,
    indices: Span<u32, Write>,
    load: impl Fn(&mut Body, Bits) -> Reg<T> + Sync,
    step: impl Fn(&mut Body, Reg<T>, Reg<T>, u16) -> (Reg<T>, Reg<u32>) + Sync,
) {
    let len = rows.len() / indices.len();
    w.repeat(indices.len(), |op| {
        let (mut best, mut index) = (load(op, rows.column(0, len)), None);
        for column in 1..len {
            let x = load(op, rows.column(column, len));
            let (next, marked) = step(op, best, x, column as u16);
            (best, index) = (next, Some(index.map_or(marked, |index| op.imax(index, marked))));
        }
        op.store(indices, index.expect("a row has two elements"));
    });
}
