//! Gives running vertices their fields: in place where it can, and else in a buffer of the host thread.

use std::ops::Range;

use super::read_ahead::ReadAhead;
use super::store::{Lent, scaled};
use crate::compile::lowered::{Bound, Call, Lowered};
use crate::dtype::WORD;
use crate::host::memory::{Bytes, FieldMemory};
use crate::host::simd::{Column, LINE_BYTES};
use crate::tensor::Piece;
use crate::vertex::field::{Field, Role, Shape};
use crate::{Result, ShapeError, Workers};

/// A vertex is taken to use one of this many parts of its scratch at a time.
const SCRATCH_PARTS: usize = 4;

/// Where a vertex's fields get their data.
#[derive(Clone, Copy)]
pub(crate) enum Source<'s> {
    Variables(&'s Lent<'s>),
    Synthetic(&'s Fill<'s>),
}

/// Fills a field that is read, for an estimate.
type Fill<'f> = dyn Fn(&Field, &[Piece], &mut [u8]) + Sync + 'f;

/// Vertices of one class, and how their fields are to be lent.
#[derive(Clone, Copy)]
pub(super) struct Loan<'l> {
    pub(super) set: &'l Lowered<'l>,
    pub(super) calls: &'l [&'l Call],
    pub(super) source: Source<'l>,
    /// Whether to track unwritten bytes and workers' claims.
    pub(super) checks: bool,
}

/// A field's variable and bytes there, if it can be used where it is.
type Home = Option<(usize, Range<usize>)>;

/// Buffers that a thread reuses from vertex to vertex.
#[derive(Default)]
pub(super) struct Staging {
    pub(super) read_ahead: ReadAhead,
    places: Vec<Home>,
    /// Scratch, and fields that are not contiguous on the host.
    buffers: Column,
    used: usize,
}

impl<'l> Loan<'l> {
    /// Each field, with what it is connected to in each vertex.
    fn fields(self) -> impl Iterator<Item = (&'l Field, &'l Shape, impl Iterator<Item = &'l Bound>)> {
        let (declared, shapes) = self.set.fields(self.set.class(self.calls[0]));
        let bounds = move |at: usize| self.calls.iter().map(move |call| &self.set.bounds(call)[at]);
        declared.iter().zip(shapes).enumerate().map(move |(at, (field, shape))| (field, shape, bounds(at)))
    }

    /// About the bytes of buffers that the first vertex has in use at once. Its workers take turns, and most scratch is
    /// for one of them.
    pub(super) fn staged_bytes(self) -> usize {
        self.fields()
            .filter_map(|(field, shape, mut each)| {
                let parts = if field.role == Role::Scratch { SCRATCH_PARTS } else { 1 };
                self.place(field, shape, each.next()?).is_none().then(|| bytes_in(field, shape) / parts)
            })
            .sum()
    }

    #[inline]
    fn place(self, field: &Field, shape: &Shape, bound: &Bound) -> Home {
        let (Bound::Run(variable, run), Source::Variables(_)) = (bound, self.source) else { return None };
        let bytes = scaled(run, field.dtype.bytes());
        // Halves that start on a word in tile memory may be loaded as words, so they must on the host too.
        let is_aligned = bytes.start.is_multiple_of(WORD) || !shape.misalignment.is_multiple_of(WORD);
        // A batch may have to start again, so what it reads must last.
        (is_aligned && (field.role != Role::InOut || self.calls.len() == 1)).then_some((*variable, bytes))
    }
}

pub(super) fn bytes_in(field: &Field, shape: &Shape) -> usize {
    shape.len * field.dtype.bytes()
}

/// A buffer starts on a cache line, unless it is smaller than one. It takes an odd number of lines, so that the same
/// element of each member's falls in another set of the host's caches.
fn room_for(field: &Field, shape: &Shape) -> usize {
    match bytes_in(field, shape) {
        bytes @ ..LINE_BYTES => bytes.next_multiple_of(size_of::<u64>()),
        bytes => (bytes.div_ceil(LINE_BYTES) | 1) * LINE_BYTES,
    }
}

#[allow(unsafe_code)]
impl Staging {
    /// The fields of some vertices. Threads may borrow those of different calls of one set at once.
    pub(super) fn lend<'l>(&'l mut self, loan: Loan<'l>) -> Result<Vec<FieldMemory<'l>>> {
        let mut needed = 0;
        self.places.clear();
        for (field, shape, each) in loan.fields() {
            for bound in each {
                let place = loan.place(field, shape, bound);
                needed += if place.is_none() { room_for(field, shape) } else { 0 };
                self.places.push(place);
            }
            needed = usize::next_multiple_of(needed, LINE_BYTES);
        }
        self.used = needed;
        self.buffers.try_reserve(needed).ok_or(ShapeError::HostMemory(needed))?;

        let (mut buffers, mut places) =
            (&mut self.buffers.get_mut::<u8>()[..needed], self.places.iter().cloned());
        let is_shared_by_workers = loan.checks && loan.set.class(loan.calls[0]).workers == Workers::All;
        let lend = |(field, shape, each): (&Field, &Shape, _)| {
            let starts_empty = matches!(field.role, Role::Output | Role::Scratch);
            let is_writable = starts_empty || field.role == Role::InOut;
            let mut all = Bytes::with_capacity(is_writable, loan.calls.len());
            for bound in each {
                match (places.next().expect("a place for each"), loan.source, &mut all) {
                    // SAFETY: lowering the set checked that no other field holds what this one writes, and
                    // that no field writes what this one only reads.
                    (Some((variable, bytes)), Source::Variables(lent), Bytes::Exclusive(all)) => {
                        all.push(unsafe { lent.exclusive(variable, bytes) })
                    }
                    (Some((variable, bytes)), Source::Variables(lent), Bytes::Shared(all)) => {
                        all.push(unsafe { lent.shared(variable, bytes) })
                    }
                    (_, source, all) => {
                        let buffer = &mut buffers
                            .split_off_mut(..room_for(field, shape))
                            .expect("sized above")[..bytes_in(field, shape)];
                        match source {
                            _ if !field.role.reads() => {}
                            Source::Variables(lent) => loan.set.with_pieces(bound, |pieces| {
                                gather(lent, &mut self.read_ahead, field, pieces, buffer)
                            }),
                            Source::Synthetic(fill) => {
                                loan.set.with_pieces(bound, |pieces| fill(field, pieces, buffer))
                            }
                        }
                        all.push(buffer);
                    }
                }
            }
            _ = buffers.split_off_mut(..buffers.len() % LINE_BYTES);
            FieldMemory::new(
                all,
                bytes_in(field, shape),
                shape.misalignment,
                loan.checks && starts_empty,
                is_shared_by_workers && is_writable,
            )
        };
        Ok(loan.fields().map(lend).collect())
    }

    /// The buffers of the last loan.
    pub(super) fn buffers(&self) -> &[u8] {
        &self.buffers.get::<u8>()[..self.used]
    }

    /// Ends the last loan, and moves what was written in buffers to its variables.
    pub(super) fn end_loan(&self, loan: Loan) {
        let Source::Variables(lent) = loan.source else { return };
        let (mut buffers, mut places) = (self.buffers.get::<u8>(), self.places.iter());
        for (field, shape, each) in loan.fields() {
            for bound in each.filter(|_| places.next().is_some_and(Option::is_none)) {
                let results = buffers.split_off(..room_for(field, shape)).expect("lent");
                if field.role.writes() {
                    loan.set.with_pieces(bound, |pieces| scatter(lent, field, pieces, results));
                }
            }
            _ = buffers.split_off(..buffers.len() % LINE_BYTES);
        }
    }
}

#[allow(unsafe_code)]
fn gather(lent: &Lent, read_ahead: &mut ReadAhead, field: &Field, pieces: &[Piece], mut out: &mut [u8]) {
    let size = field.dtype.bytes();
    for piece in pieces {
        let mut next = |elements: usize| out.split_off_mut(..elements * size).expect("room for the field");
        match lent.read_only(piece.variable) {
            Some(variable) => {
                read_ahead.gather(size, (piece.variable, variable), &piece.block, next(piece.block.len()))
            }
            // SAFETY: other threads may be writing this variable, but not this field's elements.
            None => piece.block.for_each_run(|run| {
                next(run.len()).copy_from_slice(unsafe { lent.shared(piece.variable, scaled(&run, size)) })
            }),
        }
    }
}

#[allow(unsafe_code)]
fn scatter(lent: &Lent, field: &Field, pieces: &[Piece], mut results: &[u8]) {
    for piece in pieces {
        piece.block.for_each_run(|run| {
            // SAFETY: as in `lend`; and the fields that it returned, which borrow the staging, are gone.
            let place = unsafe { lent.exclusive(piece.variable, scaled(&run, field.dtype.bytes())) };
            place.copy_from_slice(results.split_off(..place.len()).expect("a result for each element"));
        });
    }
}
