//! The columns of a block of trips, and the passes that move them from and to memory.

use std::borrow::Cow;
use std::ops::Range;

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::body::{Action, Node};
use super::kernel::Lane;
use super::memory::{FieldMemory, Strip, Strips, read, write};
use super::passes::Passes;
use super::simd::{Column, Simd};
use super::sums::{from_integers, to_integers};
use crate::dtype::WORD;
use crate::isa::{FloatBits, INVALID, float, integer};

/// A table of counts is worth converting for a piece if it has no more than this many for each trip.
const SPARSEST: usize = 3;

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
    fn span(&self, node: usize, piece: Piece) -> Strip {
        self.spans[usize::from(self.nodes[node].source)].of(piece.member)
    }

    #[inline(always)]
    fn is_watched(&self, node: usize, piece: Piece) -> bool {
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
        for strip in self.spans.iter().filter(|_| piece.first == 0).map(|span| span.of(piece.member)) {
            self.fields[strip.field].fetch(piece.member, Strip { len: piece.len, ..strip });
        }
    }

    pub(super) fn load<L: Lane>(&mut self, node: usize, simd: Simd) {
        #[inline(always)]
        fn every<M: Pod + Into<u32>, L: Lane>(stride: usize, from: &[M], out: &mut [L]) {
            let lane = |x: &M| L::truncate((*x).into());
            out.iter_mut().zip(from.chunks_exact(stride)).for_each(|(out, from)| *out = lane(&from[0]));
            out.last_mut().into_iter().zip(from.last()).for_each(|(out, x)| *out = lane(x));
        }
        #[inline(always)]
        fn copy<M: Pod + Into<u32>, L: Lane>(simd: Simd, from: &[M], stride: usize, out: &mut [L]) {
            // The compiler vectorises a short stride that it knows.
            simd.run(
                #[inline(always)]
                || match stride {
                    ..=1 => every(1, from, out),
                    2 => every(2, from, out),
                    4 if size_of::<M>() == 1 => every(4, from, out),
                    _ => every(stride, from, out),
                },
            );
        }
        *self.node = node;
        let (stays, mut column) = (self.stays(node), self.take(node));
        for &piece in self.pieces.iter() {
            let strip = self.span(node, piece).part(piece.first, piece.len);
            let (field, out) = (&self.fields[strip.field], &mut column.get_mut::<L>()[piece.range()]);
            if self.is_watched(node, piece) {
                field.check_written(piece.member, strip);
            }
            let bytes = &field.bytes(piece.member)[strip.extent()];
            match strip.size {
                _ if stays => {}
                1 => copy::<u8, L>(simd, bytes, strip.pitch, out),
                2 => copy::<u16, L>(simd, cast_slice(bytes), strip.pitch / 2, out),
                _ => copy::<u32, L>(simd, cast_slice(bytes), strip.pitch / WORD, out),
            }
        }
        self.put(node, column);
    }

    pub(super) fn store<L: Lane>(&mut self, node: usize) {
        *self.node = node;
        for &piece in self.pieces.iter() {
            let (strip, is_watched) =
                (self.span(node, piece).part(piece.first, piece.len), self.is_watched(node, piece));
            let values = &self.columns[self.plan.column_of[usize::from(self.nodes[node].operands[0])]]
                .get::<L>()[piece.range()];
            let field = &mut self.fields[strip.field];
            if is_watched {
                field.mark_written(piece.member, strip);
            }
            let bytes = &mut field.bytes_mut(piece.member)[strip.extent()];
            if (strip.pitch, strip.size) == (size_of::<L>(), size_of::<L>()) {
                bytes.copy_from_slice(cast_slice(values));
            } else {
                bytes
                    .chunks_mut(strip.pitch)
                    .zip(values)
                    .for_each(|(to, x)| write(to, 0, strip.size, x.extend()));
            }
        }
    }

    pub(super) fn gather(&mut self, node: usize) {
        #[inline(always)]
        fn pick<M: Pod + Into<u32>>(strip: Strip, table: &[M], indices: &[u32], out: &mut [u32]) {
            let at = |index: u32| *table.get(index as usize).unwrap_or_else(|| strip.refuse(index as usize));
            out.iter_mut().zip(indices).for_each(|(out, &index)| *out = at(index).into());
        }
        *self.node = node;
        let mut column = self.take(node);
        for &piece in self.pieces.iter() {
            let (strip, indices) =
                (self.span(node, piece), self.piece::<u32>(self.nodes[node].operands[0].into(), piece));
            let (field, out) = (&self.fields[strip.field], &mut column.get_mut()[piece.range()]);
            let (bytes, element) = (field.bytes(piece.member), |index: &u32| strip.part(*index as usize, 1));
            if self.is_watched(node, piece) {
                field.check_picks(piece.member, strip, indices);
            }
            match (strip.size, strip.pitch) {
                (2, 2) => pick::<u16>(strip, cast_slice(&bytes[strip.extent()]), indices, out),
                (WORD, WORD) => pick::<u32>(strip, cast_slice(&bytes[strip.extent()]), indices, out),
                _ => out
                    .iter_mut()
                    .zip(indices)
                    .for_each(|(out, index)| *out = read(bytes, element(index).at, strip.size)),
            }
        }
        self.put(node, column);
    }

    pub(super) fn scatter(&mut self, node: usize) {
        *self.node = node;
        for &piece in self.pieces.iter() {
            let (strip, is_watched) = (self.span(node, piece), self.is_watched(node, piece));
            let [values, indices, _] = self.nodes[node].operands.map(|operand| {
                &self.columns[self.plan.column_of[usize::from(operand)]].get::<u32>()[piece.range()]
            });
            let (field, element) =
                (&mut self.fields[strip.field], |index: &u32| strip.part(*index as usize, 1));
            if is_watched {
                field.mark_picks(piece.member, strip, indices);
            }
            let (bytes, trips) = (field.bytes_mut(piece.member), indices.iter().zip(values));
            if strip.is_words() {
                let table: &mut [u32] = cast_slice_mut(&mut bytes[strip.extent()]);
                for (&index, &bits) in trips {
                    *table.get_mut(index as usize).unwrap_or_else(|| strip.refuse(index as usize)) = bits;
                }
            } else {
                trips.for_each(|(index, &bits)| write(bytes, element(index).at, strip.size, bits));
            }
        }
    }

    /// Folds a value into the element of a table that each trip picks.
    pub(super) fn update(
        &mut self,
        simd: Simd,
        [load, fold, input, store]: [usize; 4],
        mut set_invalid: impl FnMut(usize),
    ) {
        /// For as long as `fold` gives a result. Returns how many trips it did.
        #[inline(always)]
        fn counts(
            table: &mut [u32],
            indices: &[u32],
            values: &[u32],
            fold: impl Fn(u32, u32) -> Option<u32>,
        ) -> usize {
            let mut step = |(index, value): (&u32, &u32)| {
                let count = table.get_mut(*index as usize)?;
                fold(*count, *value).map(|sum| *count = sum)
            };
            indices.iter().zip(values).position(|trip| step(trip).is_none()).unwrap_or(indices.len())
        }
        let Action::Compute(kernel) = self.nodes[fold].action else { unreachable!("the plan checked") };
        let (is_only_stored, is_loaded_first) = (
            self.plan.reads[load] == 1 && self.plan.reads[fold] == 1,
            usize::from(self.nodes[fold].operands[0]) == load,
        );
        *self.node = load;
        let [mut old, mut new] = [load, fold].map(|node| self.take(node));
        for &piece in self.pieces.iter() {
            let (strip, is_watched) = (self.span(store, piece), self.is_watched(load, piece));
            let [indices, values] = [self.nodes[load].operands[0].into(), input]
                .map(|node: usize| &self.columns[self.plan.column_of[node]].get::<u32>()[piece.range()]);
            let (field, element) =
                (&mut self.fields[strip.field], |index: u32| strip.part(index as usize, 1));
            if is_watched {
                field.check_picks(piece.member, strip, indices);
            }
            let bytes = field.bytes_mut(piece.member);
            let mut done = 0;
            if is_only_stored && strip.is_words() {
                let table: &mut [u32] = cast_slice_mut(&mut bytes[strip.extent()]);
                let is_outer = self.nodes[input].action == Action::Outer;
                let adds_ones = kernel.is::<float::Add<u32>>() && is_outer && values[0].to_f32() == 1.0;
                if adds_ones
                    && strip.len <= SPARSEST * piece.len
                    && simd.run(
                        #[inline(always)]
                        || to_integers(table),
                    )
                {
                    // Trips then often wait for the same count, which is quicker as an integer.
                    done = tally(table, indices);
                    simd.run(
                        #[inline(always)]
                        || from_integers(table),
                    );
                } else if kernel.is::<integer::Add>() && is_outer && values[0] == 1 {
                    done = tally(table, indices);
                } else if kernel.is::<integer::Add>() {
                    done = counts(table, indices, values, |count, value| Some(count.wrapping_add(value)));
                } else if kernel.is::<float::Add<u32>>() {
                    done = counts(table, indices, values, |count, value| {
                        Some((count.to_f32() + value.to_f32()).to_bits()).filter(|sum| sum.is_finite())
                    });
                }
            }
            let [old, new] = [&mut old, &mut new].map(|column| &mut column.get_mut::<u32>()[piece.range()]);
            for trip in done..piece.len {
                let at = element(indices[trip]).at;
                old[trip] = read(bytes, at, strip.size);
                let (bits, flags) = kernel.apply(if is_loaded_first {
                    [old[trip], values[trip], 0]
                } else {
                    [values[trip], old[trip], 0]
                });
                new[trip] = bits;
                write(bytes, at, strip.size, bits);
                if flags & INVALID != 0 {
                    set_invalid(piece.member);
                }
            }
        }
        self.put(load, old);
        self.put(fold, new);
    }
}

/// Adds one to the count that each index picks, for as long as there is one. Returns how many it added.
fn tally(table: &mut [u32], indices: &[u32]) -> usize {
    const SAMPLE: usize = 16;
    let add = |count: &mut u32, more: u32| *count = count.wrapping_add(more);
    let (Some(&usual), sample) = (indices.first(), &indices[..indices.len().min(SAMPLE)]) else { return 0 };
    let mut step = |&index: &u32| table.get_mut(index as usize).map(|count| add(count, 1)).is_none();
    if sample.iter().filter(|&&index| index == usual).count() < SAMPLE - 1 || step(&usual) {
        return indices.iter().position(step).unwrap_or(indices.len());
    }
    // Where nearly all pick one count, each trip would wait for the last one's store.
    let mut done = 1;
    let mut usuals = 0;
    for run in indices[1..].chunks(SAMPLE) {
        if run.iter().fold(true, |all, &index| all & (index == usual)) {
            usuals += run.len() as u32;
        } else if let Some(at) = run.iter().position(&mut step) {
            done += at;
            break;
        }
        done += run.len();
    }
    add(&mut table[usual as usize], usuals);
    done
}
