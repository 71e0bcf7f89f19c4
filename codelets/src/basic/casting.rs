//! What the casts of PopLibs' plans have in common. They keep its set-up and its choice of workers.

use std::ops::Range;

use sim::Element;
use sim::prelude::*;

/// PopLibs casts up to this many elements on one worker.
const MOST_FOR_ONE_WORKER: usize = 12;

/// The fields `from` and `to`, of these types, seen as `F` and `T`.
pub(super) fn spans<F: Element, T: Element>(
    tile: &Tile,
    from: DType,
    to: DType,
) -> (Span<F>, Span<T, Unclaimed>) {
    let from = sim::with_element!(from, E => tile.input::<E>("from").cast());
    (from, sim::with_element!(to, E => tile.output::<E>("to").cast()))
}

/// Converts between a float and a 32-bit integer, which travels as the bits of an `f32`. Any other pair
/// of types takes no instruction.
pub(super) fn convert(op: &mut Body, x: Reg<f32>, from: DType, to: DType) -> Reg<f32> {
    match (from, to) {
        _ if from.is_float() == to.is_float() => x,
        (DType::I32, _) => op.int_to_float(x),
        (DType::U32, _) => op.uint_to_float(x),
        (_, DType::I32) => op.float_to_int(x),
        _ => op.float_to_uint(x),
    }
}

pub(super) fn cast_workers(len: usize) -> Workers {
    if len <= MOST_FOR_ONE_WORKER { Workers::One } else { Workers::All }
}

/// Charges a cast's set-up, and returns this worker's part of it.
pub(super) fn cast_part(w: &mut Worker, workers: Workers, len: usize, grain: usize) -> Range<usize> {
    let (part, set_up) = match workers {
        Workers::One => (0..len, 20),
        Workers::All => (w.my_part(len, grain), 26),
    };
    w.add_slots("loading the vertex state and leaving", set_up);
    part
}
