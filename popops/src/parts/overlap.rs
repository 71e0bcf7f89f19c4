//! Rows that are overlapping windows of one tensor, and how to cut them between tiles so that little is sent twice.

use std::ops::Range;

use codelets::median::Windows;
use sim::Tensor;

use crate::Result;

/// Starting on a line of windows takes about as long as this many windows.
const LINE_WORK: usize = 2;
/// An element of a window takes about this many times as long to work on as one of a patch takes to arrive.
const ELEMENT_WORK: usize = 8;

/// A count through the rows, or through a row: its length, and the axis of the source that it steps along.
type Count = (usize, usize);

pub(crate) struct Overlap {
    /// The elements that the rows cover.
    pub(crate) source: Tensor,
    /// No two are on one axis.
    rows: Vec<Count>,
    columns: Vec<Count>,
}

impl Overlap {
    /// `None` unless `matrix` is one strided box in which rows and columns step along the same axis.
    pub(crate) fn of(matrix: &Tensor) -> Option<Self> {
        let mut dims = matrix.as_box()?;
        let mut strides = Vec::from_iter(dims.iter().map(|&(_, stride)| stride));
        // A box merges axes that continue each other, even the last of the rows with the first of the columns.
        let (mut columns, mut left) = (Vec::new(), matrix.shape()[1]);
        while left > 1 {
            let (len, stride) = dims.pop()?;
            let taken = len.min(left);
            (len.is_multiple_of(taken) && left.is_multiple_of(taken)).then_some(())?;
            dims.extend((len > taken).then_some((len / taken, stride * taken)));
            columns.insert(0, (taken, stride));
            left /= taken;
        }
        strides.extend(dims.last().map(|&(_, stride)| stride));
        strides.sort_unstable_by(|a, b| b.cmp(a));
        strides.dedup();
        strides.iter().all(|&stride| stride > 0).then_some(())?;
        let [rows, columns] = [dims, columns].map(|dims| along(&strides, dims));
        let rows_on = |axis| rows.iter().filter(|count| count.1 == axis).count();
        let overlaps = columns.iter().any(|&(_, axis)| rows_on(axis) > 0);
        (overlaps && rows.iter().all(|&(_, axis)| rows_on(axis) == 1)).then_some(())?;
        let shape = extents(strides.len(), rows.iter().chain(&columns));
        let source = matrix.with_box(&Vec::from_iter(shape.into_iter().zip(strides))).ok()?;
        Some(Self { source, rows, columns })
    }

    /// The shape of the grid of rows.
    pub(crate) fn row_shape(&self) -> Vec<usize> {
        self.rows.iter().map(|&(len, _)| len).collect()
    }

    /// Cuts that grid into at most `tiles` boxes.
    pub(crate) fn boxes(&self, tiles: usize) -> impl Iterator<Item = Vec<Range<usize>>> {
        let (sizes, shape) = (self.best_sizes(&mut Vec::new(), tiles).1, self.row_shape());
        let cuts = Vec::from_iter(shape.iter().zip(&sizes).map(|(len, &size)| len.div_ceil(size)));
        (0..cuts.iter().product()).map(move |number: usize| {
            let range = |dim: usize| {
                let start = number / cuts[dim + 1..].iter().product::<usize>() % cuts[dim] * sizes[dim];
                start..shape[dim].min(start + sizes[dim])
            };
            (0..shape.len()).map(range).collect()
        })
    }

    /// The least work for a tile, and the box that has it, among those whose first sides are `sizes`.
    fn best_sizes(&self, sizes: &mut Vec<usize>, tiles: usize) -> (usize, Vec<usize>) {
        let Some(&(len, _)) = self.rows.get(sizes.len()) else {
            let (rows, columns) = (
                sizes.iter().product::<usize>(),
                self.columns.iter().map(|count| count.0).product::<usize>(),
            );
            let patch: usize = self.patch_shape(sizes).iter().product();
            return (
                (rows + LINE_WORK * rows / sizes[sizes.len() - 1]) * columns * ELEMENT_WORK + patch,
                sizes.clone(),
            );
        };
        let mut choices = Vec::from_iter((1..=len.min(tiles)).map(|cuts| len.div_ceil(cuts)));
        choices.dedup();
        let with = |size| {
            sizes.push(size);
            let best = self.best_sizes(sizes, tiles / len.div_ceil(size));
            sizes.pop();
            best
        };
        choices.into_iter().map(with).min().expect("there is at least one tile")
    }

    fn patch_shape(&self, sizes: &[usize]) -> Vec<usize> {
        let rows = Vec::from_iter(sizes.iter().zip(&self.rows).map(|(&size, &(_, axis))| (size, axis)));
        extents(self.source.shape().len(), rows.iter().chain(&self.columns))
    }

    /// The part of the source that a box of rows covers, and where they lie in it.
    pub(crate) fn patch(&self, rows: &[Range<usize>]) -> Result<(Tensor, Windows)> {
        let (shape, mut patch) =
            (self.patch_shape(&Vec::from_iter(rows.iter().map(ExactSizeIterator::len))), self.source.clone());
        for (range, &(_, axis)) in rows.iter().zip(&self.rows) {
            patch = patch.slice(axis, range.start..range.start + shape[axis])?;
        }
        let step = |len, axis: usize| (len, shape[axis + 1..].iter().product());
        let rows = rows.iter().zip(&self.rows).map(|(range, &(_, axis))| step(range.len(), axis)).collect();
        Ok((
            patch,
            Windows { rows, columns: self.columns.iter().map(|&(len, axis)| step(len, axis)).collect() },
        ))
    }
}

/// Lengths and strides as counts along the axes that have these descending `strides`. One that runs on through
/// a longer stride is split there.
fn along(strides: &[usize], dims: Vec<(usize, usize)>) -> Vec<Count> {
    let mut counts = Vec::new();
    for (mut len, stride) in dims {
        for (axis, &longer) in strides.iter().enumerate().filter(|&(_, &longer)| longer >= stride) {
            let inner = longer / stride;
            if longer.is_multiple_of(stride) && len.is_multiple_of(inner) && len > inner {
                counts.push((len / inner, axis));
                len = inner;
            }
        }
    }
    counts
}

/// How far some counts reach on each axis.
fn extents<'c>(axes: usize, counts: impl Iterator<Item = &'c Count>) -> Vec<usize> {
    let mut shape = vec![1; axes];
    counts.for_each(|&(len, axis)| shape[axis] += len - 1);
    shape
}
