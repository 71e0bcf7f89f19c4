//! The columns of a block of trips, and the passes that move them from and to memory.

use std::borrow::Cow;
use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut, pod_read_unaligned};
use fearless_simd::prelude::*;
use fearless_simd::{dispatch, u16x16, u32x16};
use smallvec::SmallVec;

use super::batch::Members;
use super::body::Node;
use super::kernel::Lane;
use super::memory::{FieldMemory, read, write};
use super::passes::Passes;
use super::place::{Strip, Strips};
use super::simd::{Column, Simd};
use super::tables::Parts;
use crate::dtype::WORD;

/// Elements are moved this many at a time, which needs no loop for those that are left over.
const LINE: usize = 16;

/// What most loops have few enough of to need no allocation.
pub(super) type Few<T> = SmallVec<[T; 4]>;

/// Consecutive trips of one member.
#[derive(Clone, Copy)]
pub(super) struct Piece {
    pub(super) member: usize,
    pub(super) first: usize,
    pub(super) len: usize,
    /// Where they are in each column.
    pub(super) at: usize,
}

impl Piece {
    pub(super) fn range(&self) -> Range<usize> {
        self.at..self.at + self.len
    }
}

/// Some pieces, end to end.
pub(super) struct Block<'b, 'a> {
    pub(super) nodes: &'b [Node],
    pub(super) plan: &'b Passes,
    pub(super) members: &'b Members,
    pub(super) fields: &'b mut [FieldMemory<'a>],
    pub(super) columns: &'b mut [Column],
    pub(super) spans: Few<Strips<'b>>,
    /// Those that are worth fetching ahead.
    pub(super) fetched: Few<Strips<'b>>,
    /// For each node, whether what it reaches must be checked, or marked as written.
    pub(super) watched: SmallVec<[bool; 64]>,
    pub(super) pieces: &'b mut Vec<Piece>,
    pub(super) tallies: &'b mut Vec<Parts>,
    /// The node in hand, for faults.
    pub(super) node: &'b mut usize,
}

impl Block<'_, '_> {
    pub(super) fn len(&self) -> usize {
        self.pieces.last().map_or(0, |last| last.at + last.len)
    }

    #[inline(always)]
    pub(super) fn span(&self, node: usize, piece: Piece) -> Strip {
        self.spans[usize::from(self.nodes[node].source)].of(piece.member)
    }

    #[inline(always)]
    fn stays(&self, node: usize) -> bool {
        self.plan.stays[node][usize::from(self.pieces.len() > 1)]
    }

    /// A node's values for one piece.
    #[inline(always)]
    pub(super) fn piece<L: Lane>(&self, node: usize, piece: Piece) -> &[L] {
        if !self.stays(node) {
            return &self.columns[self.plan.column_of[node]].get()[piece.range()];
        }
        let strip = self.span(node, piece).part(piece.first, piece.len);
        cast_slice(&self.fields[strip.field].bytes.of(piece.member)[strip.extent()])
    }

    /// [`piece`](Self::piece), for halves that may be in a column of words.
    #[inline(always)]
    pub(super) fn halves<L: Lane>(&self, node: usize, piece: Piece) -> Cow<'_, [u16]> {
        let values = self.piece::<L>(node, piece);
        if size_of::<L>() == WORD {
            values.iter().map(|x| x.extend() as u16).collect()
        } else {
            Cow::Borrowed(cast_slice(values))
        }
    }

    /// A node's values for all the pieces.
    #[inline(always)]
    pub(super) fn column<L: Lane>(&self, node: usize) -> &[L] {
        self.piece(node, Piece { len: self.len(), ..self.pieces[0] })
    }

    /// Takes a node's column out to write it, until it is [`put`](Self::put) back.
    pub(super) fn take(&mut self, node: usize) -> Column {
        std::mem::take(&mut self.columns[self.plan.column_of[node]])
    }

    pub(super) fn put(&mut self, node: usize, column: Column) {
        self.columns[self.plan.column_of[node]] = column;
    }

    #[inline(always)]
    pub(super) fn fill<L: Lane>(&mut self, node: usize, simd: Simd, fill: impl Fn(Piece, &mut [L])) {
        let out = self.columns[self.plan.column_of[node]].get_mut();
        simd.run(
            #[inline(always)]
            || {
                for piece in self.pieces.iter() {
                    fill(*piece, &mut out[piece.range()]);
                }
            },
        );
    }

    /// Starts fetching one of so many `parts` of what some `pieces` will load.
    pub(super) fn fetch(&self, pieces: &[Piece], part: usize, parts: usize) {
        for span in &self.fetched {
            let fetch = |piece: &Piece, trips: Range<usize>| {
                let strip = span.of(piece.member);
                let start = strip.at + (piece.first + trips.start) * strip.pitch;
                self.fields[strip.field].fetch(piece.member, start..start + trips.len() * strip.pitch);
            };
            let share = |len: usize| part * len / parts..(part + 1) * len / parts;
            if pieces.len() < parts {
                pieces.iter().for_each(|piece| fetch(piece, share(piece.len)));
            } else {
                pieces[share(pieces.len())].iter().for_each(|piece| fetch(piece, 0..piece.len));
            }
        }
    }

    pub(super) fn load<L: Lane>(&mut self, node: usize, simd: Simd) {
        *self.node = node;
        let (strips, pieces, stays) =
            (self.spans[usize::from(self.nodes[node].source)], &self.pieces[..], self.stays(node));
        let FieldMemory { bytes, written, .. } = &self.fields[strips.field()];
        if self.watched[node] {
            each_strip(strips, pieces, |piece, strip| written.check(piece.member, strip));
        }
        if stays {
            return each_strip(strips, pieces, |_, _| {});
        }
        let (out, Strip { pitch, .. }) =
            (self.columns[self.plan.column_of[node]].get_mut::<L>(), strips.of(0));
        let from = |piece: Piece, strip: Strip| &bytes.of(piece.member)[strip.at..];
        match pitch {
            2 => dispatch!(simd.0, simd => each_strip(strips, pieces, #[inline(always)] |piece, strip| {
                in_lines::<_, 2, L>(simd, from(piece, strip), strip, &mut out[piece.at..])
            })),
            WORD if size_of::<L>() == WORD => {
                dispatch!(simd.0, simd => each_strip(strips, pieces, #[inline(always)] |piece, strip| {
                    in_lines::<_, WORD, L>(simd, from(piece, strip), strip, &mut out[piece.at..])
                }))
            }
            _ => each_strip(strips, pieces, |piece, strip| {
                singly(from(piece, strip), strip, &mut out[piece.at..])
            }),
        }
    }

    pub(super) fn store<L: Lane>(&mut self, node: usize, simd: Simd) {
        *self.node = node;
        let Node { source, operands: [value, ..], .. } = self.nodes[node];
        let (strips, pieces) = (self.spans[usize::from(source)], &self.pieces[..]);
        let FieldMemory { bytes, written, .. } = &mut self.fields[strips.field()];
        if self.watched[node] {
            each_strip(strips, pieces, |piece, strip| written.mark(self.members, piece.member, strip));
        }
        let (values, all) =
            (self.columns[self.plan.column_of[usize::from(value)]].get::<L>(), bytes.writable());
        simd.run(
            #[inline(always)]
            || {
                each_strip(
                    strips,
                    pieces,
                    #[inline(always)]
                    |piece, strip| {
                        pack(&values[piece.range()], strip, &mut all[piece.member][strip.extent()])
                    },
                )
            },
        );
    }
}

/// Gives `visit` the elements of each piece, which must be there.
#[inline(always)]
fn each_strip(strips: Strips, pieces: &[Piece], mut visit: impl FnMut(Piece, Strip)) {
    let common = strips.common();
    for &piece in pieces {
        visit(piece, common.unwrap_or_else(|| strips.of(piece.member)).part(piece.first, piece.len));
    }
}

/// Puts the elements of `strip`, with which `from` starts, at the start of `out`.
#[inline(always)]
fn singly<L: Lane>(from: &[u8], strip: Strip, out: &mut [L]) {
    let out = out[..strip.len].iter_mut().zip(0..);
    match strip.size {
        WORD => out.for_each(|(out, at)| *out = L::truncate(read(from, at * strip.pitch, WORD))),
        2 => out.for_each(|(out, at)| *out = L::truncate(read(from, at * strip.pitch, 2))),
        _ => out.for_each(|(out, at)| *out = L::truncate(read(from, at * strip.pitch, 1))),
    }
}

/// [`singly`], but it may overwrite what follows them.
#[inline(always)]
fn in_lines<S: fearless_simd::Simd, const PITCH: usize, L: Lane>(
    simd: S,
    from: &[u8],
    strip: Strip,
    out: &mut [L],
) {
    let (lines, mask) =
        (strip.len.div_ceil(LINE).min(from.len() / PITCH / LINE), u32::MAX >> (8 * (WORD - strip.size)));
    for (out, line) in out[..lines * LINE].chunks_exact_mut(LINE).zip(from.chunks_exact(LINE * PITCH)) {
        if size_of::<L>() < WORD {
            u16x16::load_array(simd, pod_read_unaligned(line)).store_slice(cast_slice_mut(out));
        } else {
            (u32x16::from_fn(simd, |at| read(line, at * PITCH, PITCH)) & mask)
                .store_slice(cast_slice_mut(out));
        }
    }
    let done = lines * LINE;
    if done < strip.len {
        singly(&from[done * PITCH..], Strip { len: strip.len - done, ..strip }, &mut out[done..]);
    }
}

/// Writes `values` to the `bytes` of `strip`.
#[inline(always)]
fn pack<L: Lane>(values: &[L], strip: Strip, bytes: &mut [u8]) {
    let mut each =
        |size, pitch| values.iter().zip(0..).for_each(|(x, at)| write(bytes, at * pitch, size, x.extend()));
    match (strip.size, strip.pitch) {
        form if form == (size_of::<L>(), size_of::<L>()) => bytes.copy_from_slice(cast_slice(values)),
        (WORD, pitch) => each(WORD, pitch),
        (_, pitch) => each(2, pitch),
    }
}
