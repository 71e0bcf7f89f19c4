//! What the vertices that map each element to another have in common.

use sim::prelude::*;

/// A 64-bit integer in two registers.
#[derive(Clone, Copy)]
pub(super) struct Wide {
    pub(super) low: Reg<u32>,
    pub(super) high: Reg<u32>,
}

/// The 32-bit words in an integer.
pub(super) fn words(dtype: DType) -> usize {
    dtype.bytes() / 4
}

/// `-x` if `sign` is all ones, and `x` if it is zero.
pub(super) fn negate_if(op: &mut impl ScalarOps, x: Wide, sign: Reg<u32>) -> Wide {
    let (flipped, high) = (op.ixor(x.low, sign), op.ixor(x.high, sign));
    let low = op.isub(flipped, sign);
    let carry = op.ult(low, flipped);
    Wide { low, high: op.iadd(high, carry) }
}

/// Gives each worker its part of both spans, in pieces that one hardware repeat can take and that start
/// on vector boundaries. Each span comes with the number of its items that make an element.
pub(super) fn in_pieces<F, T>(
    tile: &mut Tile,
    (from, from_width): (Span<F>, usize),
    (to, to_width): (Span<T, Unclaimed>, usize),
    map: impl Fn(&mut Worker, Span<F>, Span<T, Write>) + Sync,
) {
    tile.each_worker(|w| {
        w.add_slots("loading the vertex state and leaving", 12);
        let grain = (w.target().data_path_bytes / (size_of::<T>() * to_width)).max(1);
        let (part, most) = (w.my_part(from.len() / from_width, grain), w.target().max_repeat_count);
        let most = if most < grain { most } else { most / grain * grain };
        let from = from.slice(part.start * from_width..part.end * from_width);
        let to = w.claim(to.slice(part.start * to_width..part.end * to_width));
        w.each(from.chunks(most * from_width).zip(to.chunks(most * to_width)), |w, (from, to)| {
            map(w, from, to)
        });
    });
}
