//! Handles on a vertex's fields. They give lengths and addresses, never data.

use std::marker::PhantomData;
use std::ops::{Bound, Range, RangeBounds};

use super::register::{Private, Scope};
use crate::fault::{Fault, raise_here};
use crate::host::place::Place;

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

/// A span with its types forgotten.
#[derive(Clone, Copy)]
pub struct RawSpan {
    pub(crate) place: Place,
    /// Bytes from a vector boundary to the field, in tile memory.
    pub(crate) misalignment: u8,
    /// The vectors that its start is promised to be a multiple of. With any promise, its length is whole vectors.
    pub(crate) promise: u8,
    /// The closure that claimed it or moved it, if any.
    pub(crate) scope: Scope,
    pub(crate) moved: Option<Moved>,
}

/// What is known of a span whose start or length is in a register, whatever that holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Moved {
    /// Tells it from spans that were moved by another instruction.
    pub(crate) name: u32,
    /// The bytes of the field that it lies within.
    pub(crate) bounds: (usize, usize),
    /// The bits that are set in any shift.
    pub(crate) shift_bits: u32,
}

impl RawSpan {
    /// The bytes of the field that it may reach.
    pub(crate) fn bounds(&self) -> (usize, usize) {
        let Place { size, start, stride, len, .. } = self.place;
        let end = start + if len == 0 { 0 } else { (len - 1) * stride + 1 };
        self.moved.map_or((start * size, end * size), |moved| moved.bounds)
    }

    /// Whether its elements are at the same pitch in the same field as those of `other`, at a distance that is known.
    pub(crate) fn is_beside(&self, other: &Self) -> bool {
        let key = |Self { place, moved, .. }: &Self| {
            (place.field, place.size, place.stride, moved.map(|moved| moved.name))
        };
        key(self) == key(other)
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        self.is_beside(other) && (self.place.start, self.place.len) == (other.place.start, other.place.len)
    }

    /// Whether it starts on a multiple of `bytes` in tile memory.
    fn starts_on(&self, bytes: usize) -> bool {
        let shifts = self.moved.map_or(0, |moved| moved.shift_bits as usize);
        ((usize::from(self.misalignment) + self.place.start * self.place.size) | shifts).is_multiple_of(bytes)
    }

    #[track_caller]
    fn refuse_alignment(&self, needed: usize) -> ! {
        raise_here(
            Some(self.place.field),
            Fault::Misaligned { offset: self.place.start * self.place.size, needed },
        )
    }

    /// The same span with other elements, of which the promise may not hold.
    #[track_caller]
    #[inline]
    fn with(self, place: Place) -> Self {
        if self.place.count.is_some() {
            raise_here(
                Some(place.field),
                Fault::Unsupported("a span whose length is in a register cannot be cut or cast"),
            );
        }
        Self { place, promise: 0, ..self }
    }

    #[track_caller]
    #[inline]
    pub(crate) fn slice(self, Range { start, end }: Range<usize>) -> Self {
        let Place { field, len, stride, .. } = self.place;
        if start > end || end > len {
            raise_here(Some(field), Fault::OutOfBounds { index: start.max(end.saturating_sub(1)), len });
        }
        // An empty span must still point inside its field.
        let skipped = if start == end { 0 } else { start * stride };
        self.with(Place { start: self.place.start + skipped, len: end - start, ..self.place })
    }

    #[track_caller]
    #[inline]
    fn step_by(self, step: usize) -> Self {
        if step == 0 {
            raise_here(Some(self.place.field), Fault::Unsupported("`step_by` needs a step of at least 1"));
        }
        self.with(Place {
            len: self.place.len.div_ceil(step),
            stride: self.place.stride * step,
            ..self.place
        })
    }

    /// The even and the odd elements, which must be neighbours and start on a pair.
    #[track_caller]
    pub(crate) fn pairs(self) -> [Self; 2] {
        let Place { size, stride, len, .. } = self.place;
        if stride != 1 || !self.starts_on(2 * size) {
            self.refuse_alignment(2 * size);
        }
        [self.step_by(2), self.slice(len.min(1)..len).step_by(2)]
    }

    #[track_caller]
    #[inline]
    fn cast(self, new_size: usize) -> Self {
        let Place { field, size, start, len, stride, .. } = self.place;
        if new_size == size {
            return self;
        } else if !usize::from(self.misalignment).is_multiple_of(new_size) {
            raise_here(
                Some(field),
                Fault::Unsupported(
                    "a cast to a wider type needs a field that starts on one; declare it `aligned`",
                ),
            );
        } else if (stride != 1 && len > 1) || !self.starts_on(new_size) || (len * size) % new_size != 0 {
            self.refuse_alignment(new_size);
        }
        self.with(Place {
            size: new_size,
            start: start * size / new_size,
            len: len * size / new_size,
            stride: 1,
            ..self.place
        })
    }
}

impl<T, A> Span<T, A> {
    pub(crate) fn new(raw: RawSpan) -> Self {
        Self { raw, marker: PhantomData }
    }

    /// The number of elements. If a register holds that, the most that there can be.
    pub fn len(&self) -> usize {
        self.raw.place.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// How many elements come before the first boundary of vectors of `lanes`, unless a register has moved it.
    pub fn head(&self, lanes: usize) -> usize {
        let RawSpan { place, misalignment, .. } = self.raw;
        let first = usize::from(misalignment) / place.size + place.start;
        self.len().min(first.next_multiple_of(lanes) - first)
    }

    /// Some of the elements.
    #[track_caller]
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
    #[track_caller]
    pub fn row(self, index: usize, len: usize) -> Self {
        Self::new(self.raw.slice(index * len..(index + 1) * len))
    }

    /// Every `step`th element, from the first: a column, if the span is a matrix.
    #[track_caller]
    pub fn step_by(self, step: usize) -> Self {
        Self::new(self.raw.step_by(step))
    }

    /// Consecutive pieces of `len` elements; the last may be shorter.
    pub fn chunks(self, len: usize) -> impl ExactSizeIterator<Item = Self> + DoubleEndedIterator + Clone {
        (0..self.len().div_ceil(len)).map(move |i| self.slice(i * len..self.len().min((i + 1) * len)))
    }

    /// The same bytes as another type: floats as integers, say, or 64-bit integers as pairs of words.
    #[track_caller]
    pub fn cast<U: bytemuck::Pod>(self) -> Span<U, A> {
        Span::new(self.raw.cast(size_of::<U>()))
    }

    /// Promises that the span is whole, aligned vectors, so that a loop over it tests for no head or tail. A loop
    /// faults if it is not.
    pub fn whole_vectors(self) -> Self {
        Self::new(RawSpan { promise: 1, ..self.raw })
    }

    /// [`whole_vectors`](Self::whole_vectors) that start on a boundary of two, in an
    /// [interleaved](crate::Field::interleaved) field. A loop loads two at a time from it (`ld128`).
    pub fn wide(self) -> Self {
        Self::new(RawSpan { promise: 2, ..self.raw })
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

/// What a vector loop can run over: a [`Span`] or [`Regions`].
pub trait Vectors<T>: Copy {
    #[doc(hidden)]
    fn elements(self, _: Private) -> (RawSpan, bool);
}

impl<T, A: Readable> Vectors<T> for Span<T, A> {
    fn elements(self, _: Private) -> (RawSpan, bool) {
        (self.raw, false)
    }
}

impl<T: Copy> Vectors<T> for Regions<T> {
    fn elements(self, _: Private) -> (RawSpan, bool) {
        (self.all.raw, true)
    }
}
