//! Cuts many parts of a matrix's columns between tiles, in one sweep of the tiles.
//!
//! A column can touch every tile, so a walk for each part takes time in the product of the two counts.

use crate::tensor::block::Block;
use crate::tensor::mapping::Layout;

/// Emits a tile, a number of elements, and how many of `parts` have that many there. Each part is some runs of
/// `width` positions that are `pitch` apart, in more than one stretch of `layout`.
pub(super) fn for_each_share<'b>(
    layout: &Layout,
    (pitch, width): (usize, usize),
    parts: impl Iterator<Item = &'b Block>,
    mut emit: impl FnMut(usize, usize, usize),
) {
    // Between its first and last stretches, a part has every element of its columns.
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
        // The stretch has whole rows, and `extra` columns more. Counted from `width` before those, a part's share of
        // them changes only while it takes in one of their ends.
        let (origin, extra) = ((start + pitch - width) % pitch, len % pitch);
        let before = |column: usize| {
            column / pitch * open.len() + open.partition_point(|&other| other < column % pitch)
        };
        let below = |end: usize| end / pitch * width + (end % pitch).min(width);
        let mut column = 0;
        while column < pitch {
            let end = match column {
                _ if (width..extra).contains(&column) => extra,
                _ if column >= width + extra => pitch,
                _ => column + 1,
            };
            let count = before(origin + end) - before(origin + column);
            let from = pitch + width - column;
            let elements = below(from + len) - below(from);
            if elements > 0 && count > 0 {
                emit(stretch.tile, elements, count);
            }
            column = end;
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
        for (pitch, width) in [(2, 1), (7, 1), (7, 3), (7, 6), (20, 1), (20, 5), (50, 1), (50, 2), (50, 33)] {
            let dims =
                |n: usize| [Dim { len: (200 + n) / pitch, stride: pitch }, Dim { len: width, stride: 1 }];
            let parts = Vec::from_iter((0..100).map(|n| Block::new(n * 13 % 90, dims(n))));
            let (mut swept, mut walked) = (Vec::new(), Vec::new());
            for_each_share(&layout, (pitch, width), parts.iter(), |tile, elements, count| {
                swept.extend(std::iter::repeat_n((tile, elements), count))
            });
            for part in &parts {
                layout.for_each_holder(part, |stretch, _, held| walked.push((stretch.tile, held.len())));
            }
            swept.sort_unstable();
            walked.sort_unstable();
            assert_eq!(swept, walked, "pitch {pitch}, width {width}");
        }
    }
}
