//! Tensors: strided views on a graph's variables.

pub(crate) mod block;
pub(crate) mod footprint;
pub(crate) mod mapping;
mod pieces;
pub(crate) mod series;

use std::ops::Range;

use block::{Block, Dim, reach};
use pieces::Pieces;
pub(crate) use pieces::{List, Piece};
use series::Part;
use smallvec::SmallVec;

use crate::{DType, element_count, limits};

/// A view that cannot be taken.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cannot {what} a tensor of shape {shape:?}: {why}")]
pub struct ViewError {
    what: &'static str,
    shape: Vec<usize>,
    why: String,
}

/// A view on the elements of one or more variables. It holds strided boxes, never single elements,
/// and no data.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Tensor {
    pub(crate) graph: u32,
    dtype: DType,
    shape: SmallVec<[usize; 2]>,
    pub(crate) pieces: Pieces,
}

impl Tensor {
    pub(crate) fn empty(graph: u32, dtype: DType, shape: &[usize]) -> Self {
        Self { graph, dtype, shape: SmallVec::from_slice(shape), pieces: Pieces::Listed(List::new()) }
    }

    /// The element type.
    #[inline]
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The length of each axis.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The number of elements.
    #[inline]
    pub fn len(&self) -> usize {
        self.pieces.elements()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The number of unbroken runs of a variable's elements in this view.
    pub fn region_count(&self) -> usize {
        self.pieces.iter().map(|piece| piece.block.len() / piece.block.run_len()).sum()
    }

    /// The same elements along one axis.
    pub fn flatten(&self) -> Self {
        Self { shape: SmallVec::from_slice(&[self.len()]), ..self.clone() }
    }

    /// The same elements, in row-major order, under another shape.
    pub fn reshape(&self, shape: &[usize]) -> Result<Self, ViewError> {
        match element_count(shape) {
            Ok(count) if count == self.len() => {
                Ok(Self { shape: SmallVec::from_slice(shape), ..self.clone() })
            }
            Ok(_) => self.refuse("reshape", format!("{shape:?} has another number of elements")),
            Err(error) => self.refuse("reshape", error.to_string()),
        }
    }

    /// The elements in `range` of the flattened tensor.
    pub fn range(&self, range: Range<usize>) -> Result<Self, ViewError> {
        let mut view = Self::empty(self.graph, self.dtype, &[0]);
        view.append(self, range)?;
        Ok(view)
    }

    /// `count` [`range`](Self::range)s like `first`, each `pitch` on from the one before, end to end.
    pub fn strided(&self, first: Range<usize>, count: usize, pitch: usize) -> Result<Self, ViewError> {
        let end = count.saturating_sub(1).saturating_mul(pitch).saturating_add(first.end);
        if first.start > first.end || first.len() > pitch || end > self.len() {
            return self.refuse("slice", format!("it has no {count} ranges like {first:?}, {pitch} apart"));
        }
        let mut view =
            self.view(first.start, &[Dim { len: count, stride: pitch }, Dim { len: first.len(), stride: 1 }]);
        view.shape = SmallVec::from_slice(&[view.len()]);
        Ok(view)
    }

    /// Several [`range`](Self::range)s, end to end.
    pub fn ranges(&self, ranges: impl IntoIterator<Item = Range<usize>>) -> Result<Self, ViewError> {
        let mut joined = Self::empty(self.graph, self.dtype, &[0]);
        for range in ranges {
            joined.append(self, range)?;
        }
        Ok(joined)
    }

    /// Flattens this tensor, and adds a [`range`](Self::range) of `other` to its end.
    #[inline]
    pub fn append(&mut self, other: &Self, range: Range<usize>) -> Result<(), ViewError> {
        if (other.dtype, other.graph) != (self.dtype, self.graph) {
            return self.refuse("extend", "the other differs in type or graph".into()).map(drop);
        }
        if range.start > range.end || range.end > other.len() {
            return other.refuse("slice", format!("it has no elements {range:?}")).map(drop);
        }
        other.list_part(range.into(), self.pieces.list_mut());
        self.shape = SmallVec::from_buf_and_len([self.len(); 2], 1);
        Ok(())
    }

    /// The part in `range` along `axis`.
    pub fn slice(&self, axis: usize, range: Range<usize>) -> Result<Self, ViewError> {
        let mut dims = self.dims();
        match dims.get_mut(axis) {
            Some(dim) if range.start <= range.end && range.end <= dim.len => dim.len = range.len(),
            _ => return self.refuse("slice", format!("it has no range {range:?} on axis {axis}")),
        }
        Ok(self.view(range.start * dims[axis].stride, &dims))
    }

    /// The part at `index` along `axis`, without that axis.
    pub fn index(&self, axis: usize, index: usize) -> Result<Self, ViewError> {
        let mut part = self.slice(axis, index..index.saturating_add(1))?;
        part.shape.remove(axis);
        Ok(part)
    }

    /// The view whose axis `i` is this one's `axes[i]`.
    pub fn transpose(&self, axes: &[usize]) -> Result<Self, ViewError> {
        if !is_permutation(axes, self.shape.len()) {
            return self.refuse("transpose", format!("{axes:?} does not name each axis once"));
        }
        let dims = self.dims();
        Ok(self.view(0, &axes.iter().map(|&axis| dims[axis]).collect::<SmallVec<[Dim; 4]>>()))
    }

    /// `copies` of this tensor along a new first axis. Such a view can be read but not written.
    pub fn broadcast(&self, copies: usize) -> Result<Self, ViewError> {
        let mut dims = self.dims();
        dims.insert(0, Dim { len: copies, stride: 0 });
        match element_count(&dims.iter().map(|dim| dim.len).collect::<Vec<_>>()) {
            Ok(_) => Ok(self.view(0, &dims)),
            Err(error) => self.refuse("broadcast", error.to_string()),
        }
    }

    /// Every run of `len` neighbours on `axis`, as NumPy's `sliding_window_view`: that axis counts the runs, and a new
    /// last axis goes through each. Such a view can be read but not written.
    pub fn windows(&self, axis: usize, len: usize) -> Result<Self, ViewError> {
        let mut dims = self.dims();
        match dims.get_mut(axis) {
            Some(dim) if (1..=dim.len).contains(&len) => dim.len -= len - 1,
            _ => return self.refuse("take windows of", format!("it has no run of {len} on axis {axis}")),
        }
        dims.push(Dim { len, stride: dims[axis].stride });
        match element_count(&dims.iter().map(|dim| dim.len).collect::<Vec<_>>()) {
            Ok(_) => Ok(self.view(0, &dims)),
            Err(error) => self.refuse("take windows of", error.to_string()),
        }
    }

    /// If its elements are evenly spaced in one variable, the length and the stride of each of the nested counts that
    /// go through them, the fastest last.
    pub fn as_box(&self) -> Option<Vec<(usize, usize)>> {
        let [piece] = &*self.pieces else { return None };
        Some(piece.block.dims.iter().map(|dim| (dim.len, dim.stride)).collect())
    }

    /// Another [box](Self::as_box) from the same first element, which reaches no further into the variable.
    pub fn with_box(&self, counts: &[(usize, usize)]) -> Result<Self, ViewError> {
        let shape = Vec::from_iter(counts.iter().map(|&(len, _)| len));
        let reach = counts.iter().try_fold(0usize, |sum, &(len, stride)| {
            sum.checked_add(len.checked_sub(1)?.checked_mul(stride)?)
        });
        match (&*self.pieces, reach) {
            ([piece], Some(reach))
                if reach <= piece.block.last() - piece.block.offset && element_count(&shape).is_ok() =>
            {
                let mut view = Self::empty(self.graph, self.dtype, &shape);
                view.push(
                    piece.variable,
                    Block::new(piece.block.offset, counts.iter().map(|&(len, stride)| Dim { len, stride })),
                );
                Ok(view)
            }
            _ => self.refuse("view", format!("it does not cover the box {counts:?}")),
        }
    }

    /// `parts` joined along `axis`. On any axis but the first, the view holds a box for each row.
    pub fn concat(parts: &[Self], axis: usize) -> Result<Self, ViewError> {
        let Some(first) = parts.first() else {
            return Err(ViewError {
                what: "concatenate",
                shape: Vec::new(),
                why: "there are no parts".into(),
            });
        };
        if axis >= first.shape.len() {
            return first.refuse("concatenate", format!("it has no axis {axis}"));
        }
        let mut shape = first.shape.clone();
        for part in &parts[1..] {
            let fits = part.shape.len() == shape.len()
                && (0..shape.len()).all(|at| at == axis || part.shape[at] == shape[at]);
            if !fits || part.dtype != first.dtype || part.graph != first.graph {
                let why = format!("{}{:?} differs in shape, type or graph", part.dtype, part.shape());
                return first.refuse("concatenate", why);
            }
            shape[axis] += part.shape[axis];
        }
        let rows = match element_count(&shape) {
            Ok(0) => 0,
            Ok(_) => shape[..axis].iter().product(),
            Err(error) => return first.refuse("concatenate", error.to_string()),
        };
        match Pieces::join(parts.iter().map(|part| &part.pieces), rows, limits::BOXES) {
            Some(pieces) => Ok(Self { graph: first.graph, dtype: first.dtype, shape, pieces }),
            None => {
                first.refuse("concatenate", format!("the view is past the limit of {} pieces", limits::BOXES))
            }
        }
    }

    /// The same view of other variables.
    pub(crate) fn renumbered(&self, mut number: impl FnMut(usize) -> usize) -> Self {
        let mut view = self.clone();
        view.pieces.list_mut().iter_mut().for_each(|piece| piece.variable = number(piece.variable));
        view
    }

    fn refuse(&self, what: &'static str, why: String) -> Result<Self, ViewError> {
        Err(ViewError { what, shape: self.shape.to_vec(), why })
    }

    fn dims(&self) -> SmallVec<[Dim; 4]> {
        Block::row_major(self.shape.iter().copied())
    }

    /// The elements at some row-major positions of this tensor.
    fn view(&self, offset: usize, dims: &[Dim]) -> Self {
        let shape = dims.iter().map(|dim| dim.len).collect();
        let mut view =
            Self { graph: self.graph, dtype: self.dtype, shape, pieces: Pieces::Listed(List::new()) };
        if dims.iter().all(|dim| dim.len > 0) {
            self.select(&Block::new(offset, dims.iter().copied()), &mut |variable, block| {
                view.push(variable, block)
            });
        }
        view
    }

    #[inline]
    pub(crate) fn push(&mut self, variable: usize, block: Block) {
        pieces::push(self.pieces.list_mut(), variable, block);
    }

    /// The variable and the elements that `part` is, if it is plain that they are one run.
    #[inline]
    pub(crate) fn run_of(&self, part: Part) -> Option<(usize, Range<usize>)> {
        let (range, [Piece { variable, block, .. }]) = (part.as_range()?, &*self.pieces) else { return None };
        let start = block.as_range().filter(|_| !range.is_empty())?.start;
        Some((*variable, start + range.start..start + range.end))
    }

    /// Appends the elements of `part`, which must be in this tensor, to `list`.
    #[inline]
    pub(crate) fn list_part(&self, part: Part, list: &mut List) {
        match (part.as_range(), self.run_of(part)) {
            _ if part.is_empty() => {}
            (_, Some((variable, run))) => pieces::push(list, variable, Block::range(run)),
            (Some(range), _) => self
                .pieces
                .select_range(range, &mut |variable, block| pieces::push(list, variable, block.clone())),
            (None, _) => self.list_picks(&part.block(), list),
        }
    }

    /// Appends the elements at positions `picks` to `list`.
    pub(crate) fn list_picks(&self, picks: &Block, list: &mut List) {
        self.select(picks, &mut |variable, block| pieces::push(list, variable, block));
    }

    /// Emits, in order, the blocks of variables that hold the elements at positions `picks`.
    pub(crate) fn select(&self, picks: &Block, emit: &mut impl FnMut(usize, Block)) {
        let piece_at = |position| &self.pieces[self.pieces.partition_point(|piece| piece.end <= position)];
        let piece = piece_at(picks.offset);
        if picks.last() < piece.end {
            let within =
                Block { offset: picks.offset + piece.block.len() - piece.end, dims: picks.dims.clone() };
            return piece.block.select(&within, &mut |block| emit(piece.variable, block));
        }
        let (outer, mut done) = (picks.dims[0], 0);
        while done < outer.len {
            let start = picks.offset + done * outer.stride;
            let room = (piece_at(start).end - start).saturating_sub(reach(&picks.dims[1..]));
            let take =
                if outer.stride == 0 { 1 } else { room.div_ceil(outer.stride).clamp(1, outer.len - done) };
            self.select(&picks.outer_slice(done..done + take), emit);
            done += take;
        }
    }
}

pub(crate) fn is_permutation(axes: &[usize], rank: usize) -> bool {
    axes.len() == rank && (0..rank).all(|axis| axes.contains(&axis))
}
