//! Strided boxes of indices: the one shape behind views, mappings, connections and copies.

use std::ops::Range;

use smallvec::SmallVec;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Dim {
    pub(crate) len: usize,
    pub(crate) stride: usize,
}

pub(crate) type Dims = SmallVec<[Dim; 2]>;

/// The indices `offset + Σ i·stride`, with the last dimension running fastest. It is never empty.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Block {
    pub(crate) offset: usize,
    pub(crate) dims: Dims,
}

/// The derived one would clone the dimensions one by one.
impl Clone for Block {
    #[inline]
    fn clone(&self) -> Self {
        let dims = match *self.dims {
            [dim] => Dims::from_buf_and_len([dim; 2], 1),
            _ => Dims::from_slice(&self.dims),
        };
        Self { offset: self.offset, dims }
    }
}

impl Block {
    /// Drops dimensions of length 1, and merges those that continue each other.
    pub(crate) fn new(offset: usize, dims: impl IntoIterator<Item = Dim>) -> Self {
        let mut merged = Dims::new();
        for dim in dims.into_iter().filter(|dim| dim.len != 1) {
            match merged.last_mut() {
                Some(outer) if outer.stride == dim.len * dim.stride => {
                    *outer = Dim { len: outer.len * dim.len, ..dim }
                }
                _ => merged.push(dim),
            }
        }
        Self { offset, dims: merged }
    }

    #[inline]
    pub(crate) fn range(range: Range<usize>) -> Self {
        let dim = Dim { len: range.len(), stride: 1 };
        Self { offset: range.start, dims: Dims::from_buf_and_len([dim; 2], usize::from(dim.len != 1)) }
    }

    /// This block at each step of a new outermost dimension.
    pub(crate) fn repeated(&self, along: Dim) -> Self {
        Self::new(self.offset, std::iter::once(along).chain(self.dims.iter().copied()))
    }

    /// The dimensions of a row-major array.
    pub(crate) fn row_major(lens: impl DoubleEndedIterator<Item = usize>) -> SmallVec<[Dim; 4]> {
        let mut stride = 1;
        let mut dims: SmallVec<[Dim; 4]> = SmallVec::new();
        for len in lens.rev() {
            dims.push(Dim { len, stride });
            stride *= len;
        }
        dims.reverse();
        dims
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.dims.iter().map(|dim| dim.len).product()
    }

    /// The largest index.
    #[inline]
    pub(crate) fn last(&self) -> usize {
        self.offset + reach(&self.dims)
    }

    /// The length of each unbroken run.
    #[inline]
    pub(crate) fn run_len(&self) -> usize {
        self.dims.last().filter(|dim| dim.stride == 1).map_or(1, |dim| dim.len)
    }

    /// How many indices are neighbours, in whatever order they come.
    pub(crate) fn width(&self) -> usize {
        self.dims.iter().find(|dim| dim.stride == 1).map_or(1, |dim| dim.len)
    }

    #[inline]
    pub(crate) fn as_range(&self) -> Option<Range<usize>> {
        matches!(*self.dims, [] | [Dim { stride: 1, .. }]).then(|| self.offset..self.offset + self.run_len())
    }

    /// Whether each index is larger than the one before.
    #[inline]
    pub(crate) fn ascends(&self) -> bool {
        (0..self.dims.len()).all(|at| self.dims[at].stride > reach(&self.dims[at + 1..]))
    }

    #[inline]
    pub(crate) fn nth(&self, mut n: usize) -> usize {
        let Some((outer, inner)) = self.dims.split_first() else { return self.offset };
        let mut index = self.offset;
        for dim in inner.iter().rev() {
            index += n % dim.len * dim.stride;
            n /= dim.len;
        }
        index + n * outer.stride
    }

    /// How many indices of an ascending block are below `limit`.
    #[inline]
    pub(crate) fn count_below(&self, limit: usize) -> usize {
        let Some(mut left) = limit.checked_sub(self.offset + 1) else { return 0 };
        let mut count = 0;
        for dim in &self.dims {
            let step = if dim.stride == 1 { left } else { left / dim.stride }.min(dim.len - 1);
            left -= step * dim.stride;
            count = count * dim.len + step;
        }
        count + 1
    }

    /// Visits the offset of every combination of all but the last `kept` dimensions, in order.
    pub(crate) fn for_each_start(&self, kept: usize, mut visit: impl FnMut(usize)) {
        fn walk(offset: usize, dims: &[Dim], visit: &mut impl FnMut(usize)) {
            match dims {
                [] => visit(offset),
                [outer, inner @ ..] => {
                    (0..outer.len).for_each(|i| walk(offset + i * outer.stride, inner, visit))
                }
            }
        }
        walk(self.offset, &self.dims[..self.dims.len().saturating_sub(kept)], &mut visit);
    }

    pub(crate) fn for_each_run(&self, mut visit: impl FnMut(Range<usize>)) {
        let len = self.run_len();
        self.for_each_start(usize::from(len > 1), |start| visit(start..start + len));
    }

    /// Steps `range` of the outermost dimension. The other dimensions stay as they are.
    pub(crate) fn outer_slice(&self, range: Range<usize>) -> Self {
        let outer = Dim { len: range.len(), ..self.dims[0] };
        let dims = (outer.len > 1).then_some(outer).into_iter().chain(self.dims[1..].iter().copied());
        Self { offset: self.offset + range.start * outer.stride, dims: dims.collect() }
    }

    /// Emits, in order, blocks that hold `self.nth(i)` for each `i` of `picks`.
    pub(crate) fn select(&self, picks: &Block, emit: &mut impl FnMut(Block)) {
        if self.dims.len() <= 1 {
            let scale = self.dims.first().map_or(0, |dim| dim.stride);
            let dims = picks.dims.iter().map(|dim| Dim { stride: dim.stride * scale, ..*dim });
            return emit(Self::new(self.offset + picks.offset * scale, dims));
        }
        // Picks are numbers with a digit for each dimension. While no digit carries, they map linearly.
        let picks = self.factor(picks);
        let Some(&outer) = picks.dims.first() else { return emit(Self::new(self.nth(picks.offset), [])) };
        let mut done = 0;
        while done < outer.len {
            let (left, offset) = (outer.len - done, picks.offset + done * outer.stride);
            let steps = self.steps_without_carry(offset, &picks.dims).min(left);
            let take = match self.period(offset, outer.stride) {
                Some(period) if steps < left && left >= 2 * period && left / period * period < outer.len => {
                    left / period * period
                }
                _ => steps.max(1),
            };
            let part = picks.outer_slice(done..done + take);
            if take == steps {
                let dims =
                    part.dims.iter().map(|dim| Dim { stride: self.nth(dim.stride) - self.offset, ..*dim });
                emit(Self::new(self.nth(offset), dims));
            } else {
                self.select(&part, emit);
            }
            done += take;
        }
    }

    /// Splits each dimension of `picks` that wraps round a digit a whole number of times.
    fn factor(&self, picks: &Block) -> Block {
        let mut dims = Dims::new();
        for &(mut dim) in picks.dims.iter().rev() {
            while let Some(period) =
                self.period(picks.offset, dim.stride).filter(|&p| dim.len > p && dim.len % p == 0)
            {
                dims.push(Dim { len: period, ..dim });
                dim = Dim { len: dim.len / period, stride: dim.stride * period };
            }
            dims.push(dim);
        }
        dims.reverse();
        Block { offset: picks.offset, dims }
    }

    /// After how many steps of `stride` from `offset` a digit has gone round exactly once.
    fn period(&self, offset: usize, stride: usize) -> Option<usize> {
        let mut place = 1;
        for dim in self.dims.iter().rev() {
            let next = place * dim.len;
            if stride < next {
                let fits = stride > 0
                    && stride.is_multiple_of(place)
                    && next.is_multiple_of(stride)
                    && offset % next < stride;
                return fits.then(|| next / stride);
            }
            place = next;
        }
        None
    }

    /// How many steps of the first of `dims` go by before a digit carries. 0 if the others carry.
    fn steps_without_carry(&self, offset: usize, dims: &[Dim]) -> usize {
        let (mut steps, mut place) = (usize::MAX, 1);
        for radix in self.dims.iter().rev().map(|dim| dim.len) {
            let digit = |number: usize| number / place % radix;
            let used =
                digit(offset) + dims[1..].iter().map(|dim| (dim.len - 1) * digit(dim.stride)).sum::<usize>();
            let Some(room) = (radix - 1).checked_sub(used) else { return 0 };
            steps = steps.min(room.checked_div(digit(dims[0].stride)).map_or(usize::MAX, |more| more + 1));
            place *= radix;
        }
        steps
    }

    /// Extends this block by `next`, if they are consecutive ranges.
    #[inline]
    pub(crate) fn absorb(&mut self, next: &Block) -> bool {
        match (self.as_range(), next.as_range()) {
            (Some(first), Some(second)) if first.end == second.start => {
                *self = Self::range(first.start..second.end)
            }
            _ => return false,
        }
        true
    }

    /// Emits the same indices as ascending blocks, each with where its indices come in this block
    /// (counting from `base`) and how many times this block repeats them.
    pub(crate) fn sorted(&self, base: usize, emit: &mut impl FnMut(Block, Block, usize)) {
        if self.ascends() {
            return emit(self.clone(), Block::range(base..base + self.len()), 1);
        }
        let places = Self::row_major(self.dims.iter().map(|dim| dim.len));
        let mut pairs: SmallVec<[(Dim, Dim); 4]> = self.dims.iter().copied().zip(places).collect();
        let repeats = pairs.iter().filter(|(dim, _)| dim.stride == 0).map(|(dim, _)| dim.len).product();
        pairs.retain(|(dim, _)| dim.stride != 0);
        pairs.sort_by_key(|(dim, _)| std::cmp::Reverse(dim.stride));
        let ascending = Block::new(self.offset, pairs.iter().map(|pair| pair.0));
        if ascending.ascends() {
            return emit(ascending, Block::new(base, pairs.iter().map(|pair| pair.1)), repeats);
        }
        let inner = self.len() / self.dims[0].len;
        (0..self.dims[0].len).for_each(|i| self.outer_slice(i..i + 1).sorted(base + i * inner, emit));
    }
}

#[inline]
pub(crate) fn reach(dims: &[Dim]) -> usize {
    dims.iter().map(|dim| (dim.len - 1) * dim.stride).sum()
}
