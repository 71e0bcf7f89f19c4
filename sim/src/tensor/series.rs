//! A value for each member of an array of vertices, stored as strided runs.

use std::hash::Hash;
use std::ops::Range;

use smallvec::SmallVec;

use super::block::{Block, Dim};

/// What a [`Series`] can step through: a number, or a [`Part`].
pub trait Stepped: Copy + Eq + Hash {
    /// The number that steps.
    fn start(self) -> usize;

    /// The same thing at another start.
    fn at(self, start: usize) -> Self;
}

impl Stepped for usize {
    fn start(self) -> usize {
        self
    }

    fn at(self, start: usize) -> Self {
        start
    }
}

/// Some elements of a flattened tensor: a range, or several of one length that are evenly spaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Part {
    start: usize,
    len: usize,
    rows: usize,
    pitch: usize,
}

impl Part {
    /// `rows` ranges like `first`, each `pitch` on from the one before.
    #[inline]
    pub fn strided(first: Range<usize>, rows: usize, pitch: usize) -> Self {
        match first.len() {
            len if rows > 1 && len > 0 && len != pitch => Self { start: first.start, len, rows, pitch },
            len => Self { start: first.start, len: len.saturating_mul(rows), rows: 1, pitch: 0 },
        }
    }

    /// The number of elements.
    #[inline]
    pub fn len(self) -> usize {
        self.len.saturating_mul(self.rows)
    }

    /// Whether there are no elements.
    pub fn is_empty(self) -> bool {
        self.len == 0
    }

    /// One past its last element.
    pub(crate) fn end(self) -> usize {
        (self.rows - 1).saturating_mul(self.pitch).saturating_add(self.start).saturating_add(self.len)
    }

    /// Whether its rows run into each other.
    pub(crate) fn overlaps(self) -> bool {
        self.rows > 1 && self.len > self.pitch
    }

    #[inline]
    pub(crate) fn as_range(self) -> Option<Range<usize>> {
        (self.rows == 1).then(|| self.start..self.start + self.len)
    }

    /// It must not be empty.
    pub(crate) fn block(self) -> Block {
        Block::new(self.start, [Dim { len: self.rows, stride: self.pitch }, Dim { len: self.len, stride: 1 }])
    }
}

impl From<Range<usize>> for Part {
    #[inline]
    fn from(range: Range<usize>) -> Self {
        Self { start: range.start, len: range.len(), rows: 1, pitch: 0 }
    }
}

impl Stepped for Part {
    #[inline]
    fn start(self) -> usize {
        self.start
    }

    #[inline]
    fn at(self, start: usize) -> Self {
        Self { start, ..self }
    }
}

/// The values of some consecutive members, each `step` on from the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Stride<T> {
    pub(crate) first: T,
    pub(crate) step: usize,
    /// Members in the series up to the end of this run.
    pub(crate) end: usize,
}

impl<T: Stepped> Stride<T> {
    #[inline]
    pub(crate) fn nth(self, n: usize) -> T {
        self.first.at(self.first.start().saturating_add(n.saturating_mul(self.step)))
    }
}

/// A value for each member of an [array](crate::Graph::add_array). It takes host memory and time for each run of
/// evenly spaced values, and not for each value. Collect one from an iterator, or give its runs.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Series<T = usize> {
    runs: SmallVec<[Stride<T>; 1]>,
}

/// Where a series was last read. Reading on from there takes no search.
#[derive(Clone, Copy, Default)]
pub(crate) struct Cursor(usize);

impl<T> Default for Series<T> {
    fn default() -> Self {
        Self { runs: SmallVec::new() }
    }
}

impl<T: Stepped> Series<T> {
    /// `count` values from `first` on, each `step` on from the one before.
    pub fn strided(first: impl Into<T>, count: usize, step: usize) -> Self {
        let mut series = Self::default();
        series.push_strided(first, count, step);
        series
    }

    /// Appends a value.
    #[inline]
    pub fn push(&mut self, value: impl Into<T>) {
        self.push_strided(value, 1, 0);
    }

    /// Appends a [`strided`](Self::strided) run.
    #[inline]
    pub fn push_strided(&mut self, first: impl Into<T>, count: usize, step: usize) {
        let (first, len): (T, _) = (first.into(), self.len());
        let end = len.saturating_add(count);
        if count == 0 {
            return;
        }
        if let Some(at) = self.runs.len().checked_sub(1) {
            let have = len - self.start_of(at);
            let last = &mut self.runs[at];
            let gap = if have > 1 { last.step } else { first.start().saturating_sub(last.first.start()) };
            let longer = Stride { step: gap, end, ..*last };
            if longer.nth(have) == first && (count == 1 || step == gap) {
                *last = longer;
                return;
            }
        }
        self.runs.push(Stride { first, step: if count > 1 { step } else { 0 }, end });
    }

    /// The number of values.
    #[inline]
    pub fn len(&self) -> usize {
        self.runs.last().map_or(0, |run| run.end)
    }

    /// Whether there are no values.
    pub fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }

    /// The value of one member.
    ///
    /// # Panics
    /// If there is no such member.
    #[inline]
    pub fn get(&self, member: usize) -> T {
        self.run_from(member, &mut Cursor::default()).first
    }

    /// Each value in turn.
    pub fn iter(&self) -> impl Iterator<Item = T> + Clone {
        self.runs().flat_map(|(members, run)| (0..members.len()).map(move |n| run.nth(n)))
    }

    /// Each run, with its members.
    pub(crate) fn runs(&self) -> impl Iterator<Item = (Range<usize>, Stride<T>)> + Clone {
        self.runs.iter().enumerate().map(|(at, &run)| (self.start_of(at)..run.end, run))
    }

    /// The last value of each run, which is its largest.
    pub(crate) fn lasts(&self) -> impl Iterator<Item = T> {
        self.runs().map(|(members, run)| run.nth(members.len() - 1))
    }

    /// The rest of the run that `member` is in, from it on.
    #[inline]
    pub(crate) fn run_from(&self, member: usize, Cursor(at): &mut Cursor) -> Stride<T> {
        let runs = &*self.runs;
        if let [only] = *runs {
            assert!(member < only.end, "no such member");
            return Stride { first: only.nth(member), ..only };
        }
        *at += usize::from(runs.get(*at).is_some_and(|run| run.end == member));
        if runs.get(*at).is_none_or(|run| run.end <= member) || member < self.start_of(*at) {
            *at = runs.partition_point(|run| run.end <= member);
        }
        Stride { first: runs[*at].nth(member - self.start_of(*at)), ..runs[*at] }
    }

    #[inline]
    fn start_of(&self, run: usize) -> usize {
        if run == 0 { 0 } else { self.runs[run - 1].end }
    }
}

impl Series<Part> {
    /// Each of the first `count` rows of a matrix that is `width` wide.
    pub fn rows(count: usize, width: usize) -> Self {
        Self::strided(0..width, count, width)
    }
}

impl<T: Stepped, V: Into<T>> FromIterator<V> for Series<T> {
    fn from_iter<I: IntoIterator<Item = V>>(values: I) -> Self {
        let mut series = Self::default();
        values.into_iter().for_each(|value| series.push(value));
        series
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_series_gives_back_its_values_and_stores_runs() {
        let values = [3, 5, 7, 7, 7, 2, 9, 16, 0];
        let mut series: Series = values.into_iter().collect();
        assert!(series.iter().eq(values) && (0..9).map(|at| series.get(at)).eq(values));
        series.push_strided(4usize, 1 << 20, 4);
        assert_eq!((series.runs.len(), series.get(9 + 1000)), (4, 4004));
        assert_eq!(Series::from_iter((0..50).map(|row| 8 * row..8 * row + 8)), Series::rows(50, 8));
    }
}
