//! Cuts many parts of a matrix's columns between tiles, in one sweep of the tiles.
//!
//! A column can touch every tile, so a walk for each part takes time in the product of the two counts.

use crate::tensor::block::Block;
use crate::tensor::mapping::Layout;

/// Emits a tile, a number of elements, and how many of `parts` have that many there. Each part is some
/// positions `pitch` apart, in more than one stretch of `layout`.
pub(super) fn for_each_share<'b>(
    layout: &Layout,
    pitch: usize,
    parts: impl Iterator<Item = &'b Block>,
    mut emit: impl FnMut(usize, usize, usize),
) {
    // Between its first and last stretches, a part has every element of its column.
    let mut events = Vec::new();
    for part in parts {
        let [first, last] = [part.offset, part.last()].map(|position| layout.stretch(position));
        emit(first.tile, part.count_below(first.positions.end), 1);
        emit(last.tile, part.len() - part.count_below(last.positions.start), 1);
        let column = part.offset % pitch;
        events.extend([(first.positions.end, false, column), (last.positions.start, true, column)]);
    }
    events.sort_unstable();
    let span = events[0].0..events[events.len() - 1].0;
    let (mut events, mut open) = (events.into_iter().peekable(), Vec::new());
    layout.for_each_holder(&Block::range(span), |stretch, _, _| {
        let (start, len) = (stretch.positions.start, stretch.positions.len());
        while let Some((_, ends, column)) = events.next_if(|event| event.0 <= start) {
            let at = open.partition_point(|&other| other < column);
            if ends { _ = open.remove(at) } else { open.insert(at, column) }
        }
        // What the stretch has beyond whole rows gives some columns an element more. It may wrap round.
        let before = |column| open.partition_point(|&other| other < column);
        let (from, to) = (start % pitch, start % pitch + len % pitch);
        let longer = before(to) - before(from) + before(to.saturating_sub(pitch));
        for (elements, count) in [(len / pitch + 1, longer), (len / pitch, open.len() - longer)] {
            if elements > 0 && count > 0 {
                emit(stretch.tile, elements, count);
            }
        }
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::TileMapping;
    use crate::tensor::block::Dim;

    #[test]
    fn the_sweep_agrees_with_a_walk_for_each_part() {
        let ends = [0, 3, 40, 41, 77, 100, 163, 170, 260, 333, 400];
        let mapping = TileMapping::ranges(ends.windows(2).map(|pair| pair[0]..pair[1]).zip(0..));
        let layout = Layout::new(&mapping, 400, 10).unwrap();
        for pitch in [2, 7, 20, 50] {
            let part = |n: usize| Block::new(n * 13 % 90, [Dim { len: (200 + n) / pitch, stride: pitch }]);
            let parts = Vec::from_iter((0..100).map(part));
            let (mut swept, mut walked) = (Vec::new(), Vec::new());
            for_each_share(&layout, pitch, parts.iter(), |tile, elements, count| {
                swept.extend(std::iter::repeat_n((tile, elements), count))
            });
            for part in &parts {
                layout.for_each_holder(part, |stretch, _, held| walked.push((stretch.tile, held.len())));
            }
            swept.sort_unstable();
            walked.sort_unstable();
            assert_eq!(swept, walked, "pitch {pitch}");
        }
    }
}
