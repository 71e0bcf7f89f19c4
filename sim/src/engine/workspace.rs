//! What one host thread needs to run vertices.

use std::ops::Range;

use super::store::{Lent, scaled};
use super::strided::ReadAhead;
use crate::compile::compute_set::{Bound, Job, Lowered};
use crate::field::{Field, Role};
use crate::listing::Listing;
use crate::repeat::LoopRunner;
use crate::tensor::Piece;
use crate::vertex::{Tile, Timing};
use crate::worker::Shared;
use crate::worker::memory::{Bytes, Claims, FieldMemory, WORD};
use crate::{InstructionMix, Result, ShapeError, Target, Workers};

/// Where a vertex's fields get their data.
#[derive(Clone, Copy)]
pub(crate) enum Source<'s> {
    Variables(&'s Lent<'s>),
    Synthetic(&'s Fill<'s>),
}

/// Fills a field that is read, for an estimate.
type Fill<'f> = dyn Fn(&Field, &[Piece], &mut [u8]) + 'f;

/// Buffers that a thread reuses from vertex to vertex.
#[derive(Default)]
pub(crate) struct Workspace {
    pub(crate) loops: LoopRunner,
    pub(crate) read_ahead: ReadAhead,
    /// Scratch, and fields that are not contiguous on the host.
    staging: Vec<u64>,
    marks: Vec<u8>,
    parameters: Vec<u32>,
    slots: Vec<u64>,
}

/// The bytes of a field that the vertex can use where they are.
fn in_place(field: &Field, bound: &Bound, pieces: &[Piece]) -> Option<(usize, Range<usize>)> {
    let [piece] = pieces else { return None };
    let bytes = scaled(&piece.block.as_range()?, field.dtype.bytes());
    // Halves that start on a word in tile memory may be loaded as words, so they must on the host too.
    (bytes.start.is_multiple_of(WORD) || !bound.misalignment.is_multiple_of(WORD))
        .then_some((piece.variable, bytes))
}

impl Workspace {
    /// Runs one vertex. `checks` turns on the tracking of unwritten bytes and of workers' claims.
    ///
    /// Threads may run different jobs of one set at once.
    #[allow(unsafe_code)]
    pub(crate) fn run(
        &mut self,
        target: &Target,
        (set, job): (&Lowered, &Job),
        source: Source,
        checks: bool,
        listing: Option<&mut Listing>,
    ) -> Result<Timing> {
        let (declared, bounds) = set.fields(job);
        let workers = if job.workers == Workers::All { target.workers } else { 1 };
        let direct = |field: &Field, bound: &Bound| match source {
            Source::Variables(lent) => in_place(field, bound, set.pieces(bound)).map(|place| (lent, place)),
            Source::Synthetic(_) => None,
        };
        let len = |field: &Field, bound: &Bound| {
            if field.role == Role::Parameter { 0 } else { bound.len * field.dtype.bytes() }
        };
        let marks = |field: &Field, bound: &Bound| {
            let (words, starts_empty) =
                (len(field, bound).div_ceil(WORD), matches!(field.role, Role::Output | Role::Scratch));
            let can_race = workers > 1 && (starts_empty || field.role == Role::InOut);
            [if checks && starts_empty { words } else { 0 }, if checks && can_race { words + 1 } else { 0 }]
        };
        let all = || declared.iter().zip(bounds);
        let staged = || all().filter(|(field, bound)| direct(field, bound).is_none());
        let staged_words: usize = staged().map(|(field, bound)| len(field, bound).div_ceil(8)).sum();
        self.staging
            .try_reserve(staged_words.saturating_sub(self.staging.len()))
            .map_err(|_| ShapeError::HostMemory(8 * staged_words))?;
        self.staging.resize(self.staging.len().max(staged_words), 0);
        self.marks.clear();
        self.marks.resize(all().flat_map(|(field, bound)| marks(field, bound)).sum(), 0);
        self.parameters.clear();
        self.parameters.extend(bounds.iter().map(|bound| bound.len as u32));
        self.slots.clear();
        self.slots.resize(2 * workers, 0);

        let (mut staging, mut all_marks) = (self.staging.as_mut_slice(), self.marks.as_mut_slice());
        let mut fields = Vec::with_capacity(declared.len());
        for (field, bound) in all() {
            let bytes = match direct(field, bound) {
                // SAFETY: lowering the set checked that no other field holds what this one writes, and
                // that no field writes what this one only reads.
                Some((lent, (variable, bytes))) if field.role.writes() => {
                    Bytes::Exclusive(unsafe { lent.exclusive(variable, bytes) })
                }
                Some((lent, (variable, bytes))) => Bytes::Shared(unsafe { lent.shared(variable, bytes) }),
                None => {
                    let words = staging.split_off_mut(..len(field, bound).div_ceil(8)).expect("sized above");
                    let buffer = &mut bytemuck::cast_slice_mut(words)[..len(field, bound)];
                    match source {
                        Source::Variables(lent) if field.role.reads() => {
                            gather(lent, &mut self.read_ahead, field, set.pieces(bound), buffer)
                        }
                        Source::Synthetic(fill) if field.role.reads() => {
                            fill(field, set.pieces(bound), buffer)
                        }
                        _ => {}
                    }
                    Bytes::Exclusive(buffer)
                }
            };
            let [written, owners] =
                marks(field, bound).map(|len| all_marks.split_off_mut(..len).expect("sized above"));
            let regions = &set.regions[bound.regions.clone()];
            fields.push(FieldMemory {
                bytes,
                misalignment: bound.misalignment,
                regions,
                written,
                owners,
                claims: Claims::None,
            });
        }
        let mix = InstructionMix::default();
        let shared = Shared {
            target,
            fields: &mut fields,
            loops: &mut self.loops,
            listing,
            mix,
            overlapped: 0,
            branched: false,
            next_register: 0,
        };
        let instance = set.instance(job);
        let timing = Tile::run(&*instance.vertex, shared, declared, &self.parameters, &mut self.slots)
            .map_err(|raised| {
                set.error(instance, raised.field.map(|field| declared[field].name), raised.fault)
            })?;

        let Source::Variables(lent) = source else { return Ok(timing) };
        let mut staging = self.staging.as_slice();
        for (field, bound) in staged() {
            let mut results: &[u8] = bytemuck::cast_slice(
                staging.split_off(..len(field, bound).div_ceil(8)).expect("sized above"),
            );
            for piece in set.pieces(bound).iter().filter(|_| field.role.writes()) {
                piece.block.for_each_run(|run| {
                    // SAFETY: as above; and the vertex, with its slices, is gone.
                    let place = unsafe { lent.exclusive(piece.variable, scaled(&run, field.dtype.bytes())) };
                    place.copy_from_slice(
                        results.split_off(..place.len()).expect("a result for each element"),
                    );
                });
            }
        }
        Ok(timing)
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
