//! The columns of a block of trips, and the passes that move them from and to memory.

use std::borrow::Cow;
use std::ops::Range;

use bytemuck::cast_slice;

use super::body::Node;
use super::kernel::Lane;
use super::memory::{FieldMemory, Strip, Strips, read, write};
use super::passes::Passes;
use super::simd::{Column, LINE_BYTES, Simd};
use crate::dtype::WORD;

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
    pub(super) fields: &'b mut [FieldMemory<'a>],
    pub(super) columns: &'b mut [Column],
    pub(super) spans: Vec<Strips<'b>>,
    /// Those that are worth fetching ahead.
    pub(super) fetched: Vec<Strips<'b>>,
    /// For each node, the members for which what it reaches must be checked or marked as written: all, the first, or none.
    pub(super) watched: Vec<&'b [usize]>,
    pub(super) pieces: &'b mut Vec<Piece>,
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
    pub(super) fn is_watched(&self, node: usize, piece: Piece) -> bool {
        self.watched[node].len() > 1 || self.watched[node].first() == Some(&piece.member)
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
        cast_slice(&self.fields[strip.field].bytes(piece.member)[strip.extent()])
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

    /// Starts fetching what a member's first piece will load.
    pub(super) fn fetch_ahead(&self, piece: Piece) {
        for strip in self.fetched.iter().filter(|_| piece.first == 0).map(|span| span.of(piece.member)) {
            self.fields[strip.field].fetch(piece.member, Strip { len: piece.len, ..strip });
        }
    }

    pub(super) fn load<L: Lane>(&mut self, node: usize, simd: Simd) {
        *self.node = node;
        let (strips, stays, mut column) =
            (self.spans[usize::from(self.nodes[node].source)], self.stays(node), self.take(node));
        simd.run(
            #[inline(always)]
            || {
                for &piece in self.pieces.iter() {
                    let strip = strips.of(piece.member).part(piece.first, piece.len);
                    let field = &self.fields[strip.field];
                    if self.is_watched(node, piece) {
                        field.check_written(piece.member, strip);
                    }
                    if !stays {
                        unpack(field.bytes(piece.member), strip, &mut column.get_mut::<L>()[piece.at..]);
                    }
                }
            },
        );
        self.put(node, column);
    }

    pub(super) fn store<L: Lane>(&mut self, node: usize) {
        *self.node = node;
        let Node { source, operands: [value, ..], .. } = self.nodes[node];
        let (strips, all) = (
            self.spans[usize::from(source)],
            self.columns[self.plan.column_of[usize::from(value)]].get::<L>(),
        );
        for &piece in self.pieces.iter() {
            let (strip, is_watched) =
                (strips.of(piece.member).part(piece.first, piece.len), self.is_watched(node, piece));
            let (field, values) = (&mut self.fields[strip.field], &all[piece.range()]);
            if is_watched {
                field.mark_written(piece.member, strip);
            }
            let bytes = &mut field.bytes_mut(piece.member)[strip.extent()];
            if (strip.pitch, strip.size) == (size_of::<L>(), size_of::<L>()) {
                bytes.copy_from_slice(cast_slice(values));
            } else {
                values
                    .iter()
                    .enumerate()
                    .for_each(|(at, x)| write(bytes, at * strip.pitch, strip.size, x.extend()));
            }
        }
    }
}

/// Puts the elements of `strip` at the start of `out`, and may overwrite what follows them.
#[inline(always)]
fn unpack<L: Lane>(field: &[u8], strip: Strip, out: &mut [L]) {
    /// Whole lines of `out` need no loop for what is left over. Gives how many elements it did.
    #[inline(always)]
    fn in_lines<const PITCH: usize, L: Lane>(from: &[u8], strip: Strip, out: &mut [L]) -> usize {
        let (lanes, mask) = (LINE_BYTES / size_of::<L>(), u32::MAX >> (u32::BITS as usize - 8 * strip.size));
        let done = strip.len.div_ceil(lanes).min(from.len() / PITCH / lanes) * lanes;
        for (out, from) in out[..done].iter_mut().zip(from.as_chunks::<PITCH>().0) {
            *out = L::truncate(read(from, 0, PITCH) & mask);
        }
        done
    }
    #[inline(always)]
    fn singly<const SIZE: usize, L: Lane>(from: &[u8], pitch: usize, first: usize, out: &mut [L]) {
        (first..out.len()).for_each(|at| out[at] = L::truncate(read(from, at * pitch, SIZE)));
    }
    let from = &field[strip.at..];
    let done = match strip.pitch {
        2 => in_lines::<2, L>(from, strip, out),
        WORD => in_lines::<WORD, L>(from, strip, out),
        _ => 0,
    };
    match strip.size {
        1 => singly::<1, L>(from, strip.pitch, done, &mut out[..strip.len]),
        2 => singly::<2, L>(from, strip.pitch, done, &mut out[..strip.len]),
        _ => singly::<WORD, L>(from, strip.pitch, done, &mut out[..strip.len]),
    }
}
