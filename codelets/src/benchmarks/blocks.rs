//! How element-by-element kernels divide their data.

use std::ops::Range;

use sim::prelude::*;

/// Runs `body` on this worker's part of `0..len`, in aligned blocks that each fit one hardware repeat of
/// `lanes` elements a trip. `fields` is how many pointers it must first fetch from the vertex's state.
pub(super) fn for_my_blocks(
    w: &mut Worker,
    (len, lanes): (usize, usize),
    fields: usize,
    mut body: impl FnMut(&mut Worker, Range<usize>),
) {
    w.add_slots("fetch the pointers and the length", fields + 1);
    let (part, block) = (w.my_part(len, lanes), lanes * w.target().max_repeat_count);
    for start in part.clone().step_by(block) {
        if start > part.start {
            w.jump();
        }
        body(w, start..part.end.min(start + block));
    }
}
