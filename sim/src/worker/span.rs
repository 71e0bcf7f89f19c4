//! Handles on a vertex's fields. They give lengths and addresses, never data.

use std::cell::Cell;
use std::marker::PhantomData;
use std::ops::{Bound, Range, RangeBounds};

use crate::fault::{Fault, raise};

/// Marks a [`Span`] that can be loaded from.
pub enum Read {}
/// Marks a [`Span`] that a worker has [claimed](crate::Worker::claim): it can load and store.
pub enum Write {}
/// Marks a [`Span`] of a writable field that no worker has claimed yet.
pub enum Unclaimed {}

/// [`Read`] or [`Write`].
pub trait Readable {}
impl Readable for Read {}
impl Readable for Write {}

/// Evenly spaced elements of a field. Data is reached only through a worker's counted loads:
///
/// ```compile_fail,E0608
/// fn cheat(data: sim::Span<f32>) -> f32 { data[0] }
/// ```
/// and stores need a claim:
/// ```compile_fail,E0308
/// use sim::prelude::*;
/// fn race(w: &mut Worker, out: Span<f32, Unclaimed>, x: Reg<f32>) { w.store(out, 0, x) }
/// ```
pub struct Span<T, Access = Read> {
    pub(crate) raw: RawSpan,
    marker: PhantomData<fn() -> (T, Access)>,
}

impl<T, A> Clone for Span<T, A> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, A> Copy for Span<T, A> {}

/// A span with its types forgotten. `start` and `stride` count elements of `size` bytes.
#[derive(Clone, Copy)]
pub struct RawSpan {
    pub(crate) field: usize,
    pub(crate) size: usize,
    pub(crate) start: usize,
    pub(crate) len: usize,
    pub(crate) stride: usize,
    /// Bytes from a vector boundary to the field, in tile memory.
    pub(crate) misalignment: u8,
    /// While the vertex is traced, which of the tracer's shifts `start` includes; 0 for none.
    pub(crate) shift: u32,
}

/// Tracing must not change which spans a loop takes to be one.
impl PartialEq for RawSpan {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        let place = |span: &Self| (span.field, span.size, span.start, span.len, span.stride);
        place(self) == place(other)
    }
}

thread_local! {
    /// Set when something depends on where data has moved a span, in code that cannot reach the tracer.
    pub(crate) static SHIFT_MATTERED: Cell<bool> = const { Cell::new(false) };
}

impl RawSpan {
    /// Where element `index` is in the field, in elements.
    #[inline(always)]
    pub(crate) fn locate(&self, index: usize) -> usize {
        if index >= self.len {
            raise(Some(self.field), Fault::OutOfBounds { index, len: self.len });
        }
        self.start + index * self.stride
    }

    /// Element `index` alone, or nothing if there is no such.
    pub(crate) fn element(&self, index: usize) -> Self {
        if index < self.len { self.slice(index..index + 1) } else { self.slice(0..0) }
    }

    /// The bytes of the field from the first element to the last.
    #[inline]
    pub(crate) fn extent(&self) -> Range<usize> {
        let elements = if self.len == 0 { 0 } else { (self.len - 1) * self.stride + 1 };
        self.start * self.size..(self.start + elements) * self.size
    }

    #[inline]
    pub(crate) fn slice(self, Range { start, end }: Range<usize>) -> Self {
        if start > end || end > self.len {
            raise(
                Some(self.field),
                Fault::OutOfBounds { index: start.max(end.saturating_sub(1)), len: self.len },
            );
        }
        // An empty span must still point inside its field.
        let skipped = if start == end { 0 } else { start * self.stride };
        Self { start: self.start + skipped, len: end - start, ..self }
    }
}

impl<T, A> Span<T, A> {
    pub(crate) fn new(raw: RawSpan) -> Self {
        Self { raw, marker: PhantomData }
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.raw.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.raw.len == 0
    }

    /// Some of the elements.
    #[inline]
    pub fn slice(self, range: impl RangeBounds<usize>) -> Self {
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&start) => start + 1,
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&end) => end + 1,
            Bound::Excluded(&end) => end,
            Bound::Unbounded => self.len(),
        };
        Self::new(self.raw.slice(start..end))
    }

    /// Piece `index` of those with `len` elements each: a row, if the span is a matrix.
    #[inline]
    pub fn row(self, index: usize, len: usize) -> Self {
        self.slice(index * len..(index + 1) * len)
    }

    /// Every `step`th element, from the first: a column, if the span is a matrix.
    pub fn step_by(self, step: usize) -> Self {
        Self::new(RawSpan { len: self.len().div_ceil(step), stride: self.raw.stride * step, ..self.raw })
    }

    /// The even and the odd elements, which must be neighbours and start on a pair.
    pub(crate) fn pairs(self) -> [Self; 2] {
        let RawSpan { field, size, start, stride, misalignment, .. } = self.raw;
        if stride != 1 || !(usize::from(misalignment) + start * size).is_multiple_of(2 * size) {
            raise(Some(field), Fault::Misaligned { offset: start * size, needed: 2 * size });
        }
        [self.step_by(2), self.slice(self.len().min(1)..).step_by(2)]
    }

    /// Consecutive pieces of `len` elements; the last may be shorter.
    pub fn chunks(self, len: usize) -> impl ExactSizeIterator<Item = Self> + DoubleEndedIterator + Clone {
        (0..self.len().div_ceil(len)).map(move |i| self.slice(i * len..self.len().min((i + 1) * len)))
    }

    /// The same bytes as another type: floats as integers, say, or 64-bit integers as pairs of words.
    #[inline(always)]
    pub fn cast<U: bytemuck::Pod>(self) -> Span<U, A> {
        let (RawSpan { field, size, start, len, stride, misalignment, .. }, new_size) =
            (self.raw, size_of::<U>());
        if new_size == size {
            return Span::new(self.raw);
        }
        if self.raw.shift != 0 {
            SHIFT_MATTERED.set(true);
        }
        if !usize::from(misalignment).is_multiple_of(new_size) {
            raise(
                Some(field),
                Fault::Unsupported(
                    "a cast to a wider type needs a field that starts on one; declare it `aligned`",
                ),
            );
        }
        if (stride != 1 && len > 1) || (start * size) % new_size != 0 || (len * size) % new_size != 0 {
            raise(Some(field), Fault::Misaligned { offset: start * size, needed: new_size });
        }
        Span::new(RawSpan {
            size: new_size,
            start: start * size / new_size,
            len: len * size / new_size,
            stride: 1,
            ..self.raw
        })
    }
}

impl<T> Span<T, Write> {
    /// The same elements, to load from only.
    pub fn read_only(self) -> Span<T> {
        Span::new(self.raw)
    }
}

/// A field that is a list of regions. A vector loop runs over all of them, and pays for each.
#[derive(Clone, Copy)]
pub struct Regions<T> {
    pub(crate) all: Span<T>,
    pub(crate) count: usize,
}

impl<T> Regions<T> {
    /// The same regions, as elements of another type of the same size.
    pub fn cast<U: bytemuck::Pod>(self) -> Regions<U> {
        Regions { all: self.all.cast(), count: self.count }
    }

    /// The number of regions.
    pub fn count(&self) -> usize {
        self.count
    }

    /// The number of elements in all regions.
    pub fn elements(&self) -> usize {
        self.all.len()
    }
}

/// Equal, evenly spaced regions in tile memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct RegionRun {
    pub(crate) count: usize,
    /// Elements in each.
    pub(crate) len: usize,
    /// Bytes from a vector boundary to the first.
    pub(crate) misalignment: usize,
    /// Bytes from each to the next, modulo the vector width.
    pub(crate) pitch: usize,
}
