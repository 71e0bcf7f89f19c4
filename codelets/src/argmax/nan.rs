//! Finds the NaN that wins, once the invalid flag has shown that a worker met one.

use sim::prelude::*;

use super::scan::{Goal, Scan, counted_from, fold_positions};
use super::vectors::{self, Blocks, best_block, position_of};
use crate::keys::Bits;

/// Whether a comparison has met a NaN since the last call.
pub(super) fn was_met(w: &mut Worker) -> bool {
    let invalid = w.invalid_flag();
    let was_met = w.branch(invalid);
    if was_met {
        w.clear_flags();
    }
    was_met
}

/// The position of the first or last NaN in `data`, counted from `origin`. `is_sure` says that there is one. The invalid
/// flag must be clear, and is left so.
pub(super) fn find(
    w: &mut Worker,
    goal: Goal,
    scan: Scan,
    data: Bits,
    origin: u32,
    is_sure: bool,
) -> Option<Reg<u32>> {
    let at = match goal.dtype {
        DType::F16 => among::<f16>(w, goal, scan, data, is_sure),
        _ => among::<f32>(w, goal, scan, data, is_sure),
    }?;
    w.clear_flags();
    Some(counted_from(w, origin, at))
}

/// Whether `data` has a NaN. The invalid flag must be clear, and is left so.
pub(super) fn is_in(w: &mut Worker, goal: Goal, scan: Scan, data: Bits) -> bool {
    match goal.dtype {
        DType::F16 => is_among::<f16>(w, scan, data.floats()),
        _ => is_among::<f32>(w, scan, data.floats()),
    }
}

fn is_among<T: Float>(w: &mut Worker, scan: Scan, span: Span<T>) -> bool {
    w.each(span.chunks(w.target().max_repeat_count), |w, span| match scan {
        Scan::Vectors(_) if vectors::suits(span) => w.repeat_over(span, |op, x| _ = op.equal(x, x)),
        _ => w.repeat(span.len(), |op| {
            let x = op.load(span);
            op.equal(x, x);
        }),
    });
    was_met(w)
}

fn among<T: Float>(w: &mut Worker, goal: Goal, scan: Scan, data: Bits, is_sure: bool) -> Option<Reg<u32>> {
    let span = data.floats::<T>();
    if matches!(scan, Scan::Vectors(_)) && vectors::suits(span) {
        return in_vectors(w, goal, span, is_sure);
    }
    if !is_sure && !is_among(w, scan, span) {
        return None;
    }
    let start = (w.constant(T::from_f32(0.0)), w.constant(0));
    let (_, at) = fold_positions(w, data, start, |op, (seen, at), piece| {
        let (x, here) = (op.load(piece.floats::<T>()), op.index());
        let is_nan = op.not_equal(x, x);
        if goal.last {
            let wins = op.to_main(is_nan);
            return (seen, op.select(wins, here, at));
        }
        let wins = op.and_not(is_nan, seen);
        let wins = op.to_main(wins);
        (op.or(seen, is_nan), op.select(wins, here, at))
    });
    Some(at)
}

fn in_vectors<T: Float>(w: &mut Worker, goal: Goal, span: Span<T>, is_sure: bool) -> Option<Reg<u32>> {
    let blocks = Blocks::new(w.target(), span, best_block(span.len(), w.target().lanes(goal.dtype)));
    // A NaN is the one float whose comparison with itself gives a mask of zeros.
    let position_in = |w: &mut Worker, span| {
        let zero = w.constant(T::from_f32(0.0));
        position_of(w, goal, span, 0, [zero; 2], |op, x| op.equal(x, x))
    };
    if is_sure && blocks.count == 1 {
        return Some(position_in(w, span));
    }
    // The flag stays set, so this keeps the last block that starts with it clear.
    let (mut start, mut invalid) = (w.constant(0), w.constant(0));
    w.each(blocks.in_order(goal), |w, block| {
        let here = w.constant(blocks.window_start(block));
        start = w.select(invalid, start, here);
        w.repeat_over(blocks.block(block), |op, x| _ = op.equal(x, x));
        invalid = w.invalid_flag();
    });
    w.branch(invalid).then(|| {
        let window = blocks.window(w, start);
        let within = position_in(w, window);
        w.iadd(start, within)
    })
}
