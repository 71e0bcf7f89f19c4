//! Gives running vertices their fields: in place where it can, and else in a buffer of the host thread.

use std::ops::Range;

use super::read_ahead::ReadAhead;
use super::store::{Lent, scaled};
use crate::cache::{AHEAD_BYTES, LINE_BYTES, prefetch, to_line};
use crate::compile::lowered::{Job, Lowered, Shape};
use crate::field::{Field, Role};
use crate::tensor::Piece;
use crate::worker::memory::{Bytes, Claims, FieldMemory, WORD};
use crate::{Result, ShapeError, Workers};

/// Loops fetch ahead of what they load, but not of what they store.
const WRITTEN_AHEAD_BYTES: usize = 16 << 10;

/// Where a vertex's fields get their data.
#[derive(Clone, Copy)]
pub(crate) enum Source<'s> {
    Variables(&'s Lent<'s>),
    Synthetic(&'s Fill<'s>),
}

/// Fills a field that is read, for an estimate.
type Fill<'f> = dyn Fn(&Field, &[Piece], &mut [u8]) + Sync + 'f;

/// Why fields are wanted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    /// `checks` turns on the tracking of unwritten bytes and of workers' claims.
    Run { checks: bool },
    /// The vertex may have to start again, so what it reads must last.
    Replay,
}

/// Vertices of one class, and how their fields are to be lent.
#[derive(Clone, Copy)]
pub(super) struct Loan<'l> {
    pub(super) set: &'l Lowered<'l>,
    pub(super) jobs: &'l [&'l Job],
    pub(super) source: Source<'l>,
    pub(super) purpose: Purpose,
}

/// A field's variable and bytes there, if it can be used where it is.
type Home = Option<(usize, Range<usize>)>;

/// Buffers that a thread reuses from vertex to vertex.
#[derive(Default)]
pub(super) struct Staging {
    pub(super) read_ahead: ReadAhead,
    places: Vec<Home>,
    /// Scratch, and fields that are not contiguous on the host.
    words: Vec<u64>,
    marks: Vec<u8>,
}

impl<'l> Loan<'l> {
    /// Visits each field of each vertex in turn.
    #[inline(always)]
    fn for_each_field(self, mut visit: impl FnMut(&'l Field, &'l Shape, &'l [Piece])) {
        let (declared, shapes) = self.set.fields(self.set.class(self.jobs[0]));
        for job in self.jobs {
            for ((field, shape), bound) in declared.iter().zip(shapes).zip(self.set.bounds(job)) {
                visit(field, shape, self.set.pieces(bound));
            }
        }
    }

    #[inline(always)]
    fn place(self, field: &Field, shape: &Shape, pieces: &[Piece]) -> Home {
        let ([piece], Source::Variables(_)) = (pieces, self.source) else { return None };
        let bytes = scaled(&piece.block.as_range()?, field.dtype.bytes());
        // Halves that start on a word in tile memory may be loaded as words, so they must on the host too.
        let is_aligned = bytes.start.is_multiple_of(WORD) || !shape.misalignment.is_multiple_of(WORD);
        (is_aligned && (field.role, self.purpose) != (Role::InOut, Purpose::Replay))
            .then_some((piece.variable, bytes))
    }

    /// How many marks a field needs, of what has been written and of who owns it.
    #[inline(always)]
    fn marks(self, field: &Field, shape: &Shape) -> [usize; 2] {
        if self.purpose != (Purpose::Run { checks: true }) {
            return [0; 2];
        }
        let (words, starts_empty) =
            (bytes_in(field, shape).div_ceil(WORD), matches!(field.role, Role::Output | Role::Scratch));
        let can_race = self.set.class(self.jobs[0]).workers == Workers::All
            && (starts_empty || field.role == Role::InOut);
        [if starts_empty { words } else { 0 }, if can_race { words + 1 } else { 0 }]
    }
}

#[inline(always)]
pub(super) fn bytes_in(field: &Field, shape: &Shape) -> usize {
    shape.len * field.dtype.bytes()
}

#[inline(always)]
fn fetch(bytes: &[u8], most: usize) {
    (0..bytes.len().min(most)).step_by(LINE_BYTES).for_each(|line| prefetch(bytes, line));
}

/// Each buffer starts on a cache line.
#[inline(always)]
fn words_for(field: &Field, shape: &Shape) -> usize {
    bytes_in(field, shape).next_multiple_of(LINE_BYTES) / 8
}

#[allow(unsafe_code)]
impl Staging {
    /// The fields of each vertex in turn. Threads may borrow those of different jobs of one set at once.
    pub(super) fn lend<'l>(&'l mut self, loan: Loan<'l>) -> Result<Vec<FieldMemory<'l>>> {
        let (mut words, mut marks) = (LINE_BYTES / 8, 0);
        self.places.clear();
        loan.for_each_field(|field, shape, pieces| {
            let place = loan.place(field, shape, pieces);
            words += if place.is_none() { words_for(field, shape) } else { 0 };
            marks += loan.marks(field, shape).iter().sum::<usize>();
            self.places.push(place);
        });
        self.words
            .try_reserve(words.saturating_sub(self.words.len()))
            .map_err(|_| ShapeError::HostMemory(8 * words))?;
        self.words.resize(self.words.len().max(words), 0);
        self.marks.clear();
        self.marks.resize(marks, 0);

        let skipped = to_line(&self.words);
        let (mut words, mut marks) = (&mut self.words[skipped..], self.marks.as_mut_slice());
        let mut fields = Vec::with_capacity(self.places.len());
        loan.for_each_field(|field, shape, pieces| {
            let bytes = match (self.places[fields.len()].clone(), loan.source) {
                // SAFETY: lowering the set checked that no other field holds what this one writes, and
                // that no field writes what this one only reads.
                (Some((variable, bytes)), Source::Variables(lent)) if field.role.writes() => {
                    let bytes = unsafe { lent.exclusive(variable, bytes) };
                    fetch(bytes, WRITTEN_AHEAD_BYTES);
                    Bytes::Exclusive(bytes)
                }
                (Some((variable, bytes)), Source::Variables(lent)) => {
                    let bytes = unsafe { lent.shared(variable, bytes) };
                    fetch(bytes, AHEAD_BYTES);
                    Bytes::Shared(bytes)
                }
                (_, source) => {
                    let words = words.split_off_mut(..words_for(field, shape)).expect("sized above");
                    let buffer = &mut bytemuck::cast_slice_mut(words)[..bytes_in(field, shape)];
                    match source {
                        _ if !field.role.reads() => {}
                        Source::Variables(lent) => gather(lent, &mut self.read_ahead, field, pieces, buffer),
                        Source::Synthetic(fill) => fill(field, pieces, buffer),
                    }
                    Bytes::Exclusive(buffer)
                }
            };
            let [written, owners] = loan.marks(field, shape);
            let written = marks.split_off_mut(..written).expect("sized above");
            let owners = marks.split_off_mut(..owners).expect("sized above");
            let (misalignment, regions) = (shape.misalignment, &*shape.regions);
            fields.push(FieldMemory { bytes, misalignment, regions, written, owners, claims: Claims::None });
        });
        Ok(fields)
    }

    /// Ends the last loan. Moves what was written in buffers to its variables, for each vertex that `finished`.
    pub(super) fn end_loan(&self, loan: Loan, finished: impl Fn(usize) -> bool) {
        let Source::Variables(lent) = loan.source else { return };
        let (mut words, mut at, width) =
            (&self.words[to_line(&self.words)..], 0, self.places.len() / loan.jobs.len());
        loan.for_each_field(|field, shape, pieces| {
            if self.places[at].is_none() {
                let mut results: &[u8] =
                    bytemuck::cast_slice(words.split_off(..words_for(field, shape)).expect("lent"));
                for piece in pieces.iter().filter(|_| field.role.writes() && finished(at / width)) {
                    piece.block.for_each_run(|run| {
                        // SAFETY: as in `lend`; and the fields that it returned, which borrow `self`, are gone.
                        let place =
                            unsafe { lent.exclusive(piece.variable, scaled(&run, field.dtype.bytes())) };
                        place.copy_from_slice(
                            results.split_off(..place.len()).expect("a result for each element"),
                        );
                    });
                }
            }
            at += 1;
        });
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
