//! What the vertices that map each element to another have in common.

use sim::prelude::*;

use crate::keys::Bits;

/// Gives each worker its part of the fields `from` and `to`, which have these types, in pieces that one hardware
/// repeat can take and that start on vector boundaries.
pub(super) fn in_pieces(
    tile: &mut Tile,
    (from, to): (DType, DType),
    map: impl Fn(&mut Worker, Bits, Bits<Write>) + Sync,
) {
    let grain = tile.target().lanes(from).max(tile.target().lanes(to));
    let (from, to) = (Bits::input(tile, "from", from), Bits::output(tile, "to", to));
    tile.each_worker(|w| {
        w.add_slots("loading the vertex state and leaving", 12);
        let (part, most) = (w.my_part(from.len(), grain), w.target().max_repeat_count);
        let most = if most < grain { most } else { most / grain * grain };
        let (from, to) = (from.slice(part.clone()), to.slice(part).claim(w));
        w.each((0..from.len()).step_by(most), |w, start| {
            let piece = start..from.len().min(start + most);
            map(w, from.slice(piece.clone()), to.slice(piece));
        });
    });
}
