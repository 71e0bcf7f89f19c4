//! The passes that reach a table by an index.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use fearless_simd::prelude::*;
use fearless_simd::{dispatch, u32x16};

use super::block::Block;
use super::body::Action;
use super::memory::{FieldMemory, read, write};
use super::place::Strip;
use super::simd::Simd;
use crate::dtype::WORD;
use crate::isa::{FloatBits, INVALID, float, integer};

/// A piece is tallied apart from its table if that has no more than this many counts for each trip.
const SPARSEST: usize = 3;
/// Trips are looked at this many at a time, in case they all pick one element.
const RUN: usize = 16;

/// From here to twice this, singles are the whole numbers.
const ROUNDER: f32 = (1 << 23) as f32;

/// Neighbouring trips add to different parts of a count, so that none waits for the store of the one before.
pub(super) type Parts = [u16; 4];

impl Block<'_, '_> {
    pub(super) fn gather(&mut self, node: usize) {
        #[inline(always)]
        fn pick<M: Pod + Into<u32>>(strip: Strip, table: &[M], indices: &[u32], out: &mut [u32]) {
            let at = |index: u32| *table.get(index as usize).unwrap_or_else(|| strip.refuse(index as usize));
            let ((runs, rest), (index_runs, last_indices)) =
                (out.as_chunks_mut::<8>(), indices.as_chunks::<8>());
            runs.iter_mut()
                .zip(index_runs)
                .for_each(|(out, run)| (0..8).for_each(|lane| out[lane] = at(run[lane]).into()));
            rest.iter_mut().zip(last_indices).for_each(|(out, &index)| *out = at(index).into());
        }
        *self.node = node;
        let mut column = self.take(node);
        for &piece in self.pieces.iter() {
            let (strip, indices) =
                (self.span(node, piece), self.piece::<u32>(self.nodes[node].operands[0].into(), piece));
            let (field, out) = (&self.fields[strip.field], &mut column.get_mut()[piece.range()]);
            let (bytes, element) =
                (field.bytes.of(piece.member), |index: &u32| strip.part(*index as usize, 1));
            if self.watched[node] {
                check_picks(field, piece.member, strip, indices);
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

    pub(super) fn scatter(&mut self, node: usize, simd: Simd) {
        *self.node = node;
        let [values, indices, _] = self.nodes[node]
            .operands
            .map(|operand| self.columns[self.plan.column_of[usize::from(operand)]].get::<u32>());
        let (strips, is_watched) = (self.spans[usize::from(self.nodes[node].source)], self.watched[node]);
        let FieldMemory { bytes, written, .. } = &mut self.fields[strips.field()];
        dispatch!(simd.0, simd => for piece in self.pieces.iter() {
            let (strip, bytes) = (strips.of(piece.member), &mut *bytes.writable()[piece.member]);
            for start in piece.range().step_by(u64::BITS as usize) {
                let mut trips = lasting(simd, &indices[start..], piece.range().end - start);
                while trips != 0 {
                    let trip = start + trips.trailing_zeros() as usize;
                    let element = strip.part(indices[trip] as usize, 1);
                    if is_watched {
                        written.mark_one(self.members, piece.member, element);
                    }
                    write(bytes, element.at, strip.size, values[trip]);
                    trips &= trips - 1;
                }
            }
        });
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
            let (strip, is_watched) = (self.span(store, piece), self.watched[load]);
            let [indices, values] = [self.nodes[load].operands[0].into(), input]
                .map(|node: usize| &self.columns[self.plan.column_of[node]].get::<u32>()[piece.range()]);
            let (field, element) =
                (&mut self.fields[strip.field], |index: u32| strip.part(index as usize, 1));
            if is_watched {
                check_picks(field, piece.member, strip, indices);
            }
            let bytes = &mut *field.bytes.writable()[piece.member];
            let mut done = 0;
            if is_only_stored && strip.is_words() {
                let table: &mut [u32] = cast_slice_mut(&mut bytes[strip.extent()]);
                let are_floats = kernel.is::<float::Add<u32>>();
                let one =
                    if are_floats { Some(1f32.to_bits()) } else { kernel.is::<integer::Add>().then_some(1) };
                let adds_ones = self.nodes[input].action == Action::Outer && Some(values[0]) == one;
                if adds_ones
                    && strip.len <= SPARSEST * piece.len
                    && simd.run(
                        #[inline(always)]
                        || tally(table, are_floats, indices, self.tallies).is_some(),
                    )
                {
                    done = piece.len;
                } else if kernel.is::<integer::Add>() {
                    done = counts(table, indices, values, |count, value| Some(count.wrapping_add(value)));
                } else if are_floats {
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

/// Whether `x` is a whole number to which a loop can add ones exactly.
#[inline(always)]
fn is_count(x: f32) -> bool {
    (x.to_bits() < (ROUNDER / 2.0).to_bits()) & (x + ROUNDER - ROUNDER == x)
}

#[inline(always)]
fn are_all(run: &[u32; RUN], wanted: u32) -> bool {
    run.iter().fold(0, |differences, index| differences | index ^ wanted) == 0
}

/// A bit for each of the first 64 of `len` stores that the next does not overwrite. `indices` goes on a line past them.
#[inline(always)]
fn lasting<S: fearless_simd::Simd>(simd: S, indices: &[u32], len: usize) -> u64 {
    let (mut trips, len) = (0, len.min(u64::BITS as usize));
    for start in (0..len).step_by(RUN) {
        let [ours, next] = [start, start + 1].map(|start| u32x16::from_slice(simd, &indices[start..][..RUN]));
        trips |= ours.simd_ne(next).to_bitmask() << start;
    }
    let last = 1 << (len - 1);
    trips & (last - 1) | last
}

/// Faults unless `member` has written the elements of `strip` that `indices` pick.
fn check_picks(field: &FieldMemory, member: usize, strip: Strip, indices: &[u32]) {
    if indices.len() < strip.len / RUN || field.written.first_gap(member, strip).is_some() {
        indices.iter().for_each(|&index| field.written.check(member, strip.part(index as usize, 1)));
    }
}

/// Adds one to the count that each index picks. If an index is out of bounds, or a float is no count, it changes nothing.
#[inline(always)]
fn tally(table: &mut [u32], are_floats: bool, indices: &[u32], parts: &mut Vec<Parts>) -> Option<()> {
    (!are_floats || table.iter().fold(true, |all, count| all & is_count(count.to_f32()))).then_some(())?;
    parts.clear();
    parts.resize(table.len(), Parts::default());
    let ((runs, rest), usual, parts, mut usuals) =
        (indices.as_chunks::<RUN>(), indices[0], &mut parts[..], 0);
    for run in runs {
        if are_all(run, usual) {
            usuals += RUN as u16;
            continue;
        }
        for (at, &index) in run.iter().enumerate() {
            parts.get_mut(index as usize)?[at % 4] += 1;
        }
    }
    for &index in rest {
        parts.get_mut(index as usize)?[0] += 1;
    }
    parts.get_mut(usual as usize)?[1] += usuals;
    for (count, parts) in table.iter_mut().zip(parts) {
        let both = bytemuck::cast::<Parts, u64>(*parts);
        let pair = both as u32 + (both >> 32) as u32;
        let more = (pair & 0xffff) + (pair >> 16);
        *count = if are_floats {
            (count.to_f32() + more as i32 as f32).to_bits()
        } else {
            count.wrapping_add(more)
        };
    }
    Some(())
}
