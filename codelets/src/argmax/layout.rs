//! How rows lie in a tile's data, and how its workers divide them.

use std::ops::Range;

/// How rows lie in the data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rows {
    /// One after another. The first and the last may be parts of rows.
    Consecutive {
        /// Elements of the first row.
        first: usize,
        /// Elements of a whole row.
        len: usize,
    },
    /// Each row is a column of a row-major matrix. The data holds some of every one.
    Interleaved {
        /// The number of rows.
        count: usize,
        /// Whether the first element need not be in the first row. The parameter `skew` then says which row it is in, and
        /// no row is finished.
        is_skewed: bool,
    },
}

impl Rows {
    /// Whether the vertex has the parameter `skew`.
    pub fn is_skewed(self) -> bool {
        matches!(self, Self::Interleaved { is_skewed: true, .. })
    }

    /// How many rows `elements` elements touch.
    pub fn count(self, elements: usize) -> usize {
        match self {
            Self::Consecutive { first, len } => Extents { first, len, elements }.count(),
            Self::Interleaved { count, .. } => count,
        }
    }
}

/// How a tile's workers share its rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sharing {
    /// One worker does them all.
    Alone,
    /// Each worker takes some whole rows.
    ByRow,
    /// Each worker takes an even part of the elements, and they then combine what they found.
    ByElement,
}

/// Where consecutive rows start and end.
#[derive(Clone, Copy)]
pub(super) struct Extents {
    pub(super) first: usize,
    pub(super) len: usize,
    pub(super) elements: usize,
}

impl Extents {
    pub(super) fn count(self) -> usize {
        self.row_of(self.elements.max(1) - 1) + 1
    }

    pub(super) fn row_of(self, element: usize) -> usize {
        element.checked_sub(self.first).map_or(0, |beyond| 1 + beyond / self.len)
    }

    pub(super) fn start(self, row: usize) -> usize {
        if row == 0 { 0 } else { self.elements.min(self.first + (row - 1) * self.len) }
    }

    pub(super) fn of(self, row: usize) -> Range<usize> {
        self.start(row)..self.start(row + 1)
    }

    /// Where each worker's part starts, and where the last ends. Cuts are at multiples of `grain`, or between rows.
    /// Going on to another row costs as much as `per_row` elements, and the parts leave the busiest worker least to do.
    pub(super) fn cuts(self, workers: usize, grain: usize, per_row: usize) -> Vec<usize> {
        let end_from = |start: usize, budget: usize| {
            let row_end = self.start(self.row_of(start) + 1);
            let Some(left) = (start + budget).checked_sub(row_end) else {
                return (start + budget) / grain * grain;
            };
            let (last_row, part) = (
                row_end + left / (per_row + self.len) * self.len,
                (left % (per_row + self.len)).saturating_sub(per_row),
            );
            last_row.max((last_row + part) / grain * grain)
        };
        let cuts = |grains: usize| {
            std::iter::successors(Some(0), move |&start| {
                Some(end_from(start, grains * grain).min(self.elements))
            })
        };
        let (least, further_rows) = (self.elements.div_ceil(grain * workers), self.count() - 1);
        let spare = if further_rows == 0 { 0 } else { 2 + (per_row * further_rows).div_ceil(grain) };
        let (mut too_few, mut enough) = (least - 1, least + spare);
        while too_few + 1 < enough {
            let grains = too_few.midpoint(enough);
            *(if cuts(grains).nth(workers) == Some(self.elements) { &mut enough } else { &mut too_few }) =
                grains;
        }
        cuts(enough).take(workers).chain([self.elements]).collect()
    }
}
