//! One tile's part of a step of a bitonic network.

use std::ops::Range;

/// Consecutive comparisons of one step, whose elements the tile holds end to end.
///
/// A *run* is some low elements followed by the high ones that they meet. The tile has up to three
/// *segments*: the rest of the run that it starts in, then whole runs, then the start of one more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Comparisons {
    count: usize,
    head: usize,
    distance: usize,
    starts_descending: bool,
    first_turn: usize,
    period: usize,
}

/// Equal runs that lie end to end, or part of one run.
pub(super) struct Runs {
    /// The number of the first comparison.
    pub(super) first: usize,
    pub(super) count: usize,
    /// Comparisons in each.
    pub(super) len: usize,
    /// The first low element, and how far on its partner is.
    pub(super) low: usize,
    pub(super) distance: usize,
}

impl Comparisons {
    /// The comparisons with these `numbers`, of a step in which partners are `distance` apart. With a
    /// `period`, which is a multiple of that, the step starts descending and turns after each period.
    ///
    /// # Panics
    /// If `distance` or `period` is 0.
    pub fn new(numbers: Range<usize>, distance: usize, period: Option<usize>) -> Self {
        let count = numbers.len();
        // Whatever lies beyond the tile is cut off, so that tiles with like work are equal.
        let until_next = |step: usize| count.min(step - numbers.start % step);
        Self {
            count,
            head: if numbers.start.is_multiple_of(distance) { 0 } else { until_next(distance) },
            distance: distance.min(count).max(1),
            starts_descending: period.is_some_and(|period| (numbers.start / period).is_multiple_of(2)),
            first_turn: period.map_or(count, until_next),
            period: period.unwrap_or(count).min(count).max(1),
        }
    }

    pub(super) fn count(&self) -> usize {
        self.count
    }

    /// Whether a comparison is descending, and the number of the next one that goes the other way.
    pub(super) fn direction(&self, number: usize) -> (bool, usize) {
        let turns = number.checked_sub(self.first_turn).map_or(0, |past| 1 + past / self.period);
        (self.starts_descending ^ (turns % 2 == 1), self.first_turn + turns * self.period)
    }

    /// The runs of each segment that some of the comparisons touch.
    pub(super) fn segments(&self, part: Range<usize>) -> impl Iterator<Item = impl Iterator<Item = Runs>> {
        let tail = (self.count - self.head) % self.distance;
        let middle_end = self.count - tail;
        let segments = [
            (0..self.head, self.head),
            (self.head..middle_end, self.distance),
            (middle_end..self.count, tail),
        ];
        segments.into_iter().filter_map(move |(segment, distance)| {
            let (mut first, end) = (segment.start.max(part.start), segment.end.min(part.end));
            (first < end).then_some(std::iter::from_fn(move || {
                let (within, left) = ((first - segment.start) % distance, end - first);
                let len = std::num::NonZero::new(left.min(distance - within))?.get();
                let count = if len == distance { left / distance } else { 1 };
                let runs = Runs { first, count, len, low: 2 * first - within, distance };
                first += count * len;
                Some(runs)
            }))
        })
    }
}
