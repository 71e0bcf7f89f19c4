//! The bytes that running vertices can reach, and the loads and stores of one element in each.

use std::ops::Range;

use super::batch::Members;
use super::claims::Claims;
use super::place::{Pick, Place, Strip};
use super::registers::{Registers, Values};
use super::simd::{LINE_BYTES, prefetch};
use super::written::Written;
use crate::dtype::WORD;

const HALF: usize = 2;
const AHEAD_BYTES: usize = 2048;

/// Runs `$body` with a size that the compiler knows.
macro_rules! by_size {
    ($size:expr, $name:ident => $body:expr) => {
        match $size {
            WORD => {
                const $name: usize = WORD;
                $body
            }
            HALF => {
                const $name: usize = HALF;
                $body
            }
            _ => {
                const $name: usize = 1;
                $body
            }
        }
    };
}

/// Each member's bytes.
pub(crate) enum Bytes<'a> {
    Shared(Vec<&'a [u8]>),
    Exclusive(Vec<&'a mut [u8]>),
}

impl<'a> Bytes<'a> {
    pub(crate) fn with_capacity(is_writable: bool, members: usize) -> Self {
        if is_writable {
            Self::Exclusive(Vec::with_capacity(members))
        } else {
            Self::Shared(Vec::with_capacity(members))
        }
    }

    pub(crate) fn push(&mut self, bytes: &'a mut [u8]) {
        match self {
            Self::Shared(all) => all.push(bytes),
            Self::Exclusive(all) => all.push(bytes),
        }
    }

    #[inline(always)]
    pub(crate) fn of(&self, member: usize) -> &[u8] {
        match self {
            Self::Shared(all) => all[member],
            Self::Exclusive(all) => all[member],
        }
    }

    #[inline(always)]
    pub(crate) fn writable(&mut self) -> &mut [&'a mut [u8]] {
        match self {
            Self::Exclusive(all) => all,
            Self::Shared(_) => unreachable!("only a claim on a writable field can store"),
        }
    }
}

/// One field of each member of a batch.
pub(crate) struct FieldMemory<'a> {
    pub(crate) bytes: Bytes<'a>,
    pub(crate) written: Written,
    pub(super) claims: Claims,
}

impl<'a> FieldMemory<'a> {
    /// A field of `len` bytes, which starts `misalignment` bytes past a vector boundary.
    pub(crate) fn new(
        bytes: Bytes<'a>,
        len: usize,
        misalignment: usize,
        starts_empty: bool,
        can_race: bool,
    ) -> Self {
        Self {
            bytes,
            written: if starts_empty { Written::new(len) } else { Written::default() },
            claims: if can_race { Claims::new(len, misalignment) } else { Claims::default() },
        }
    }

    pub(super) fn is_input(&self) -> bool {
        matches!(self.bytes, Bytes::Shared(_))
    }

    /// Starts fetching some `bytes`, or as many as it pays to. The host's own prefetcher follows the rest.
    #[inline(always)]
    pub(super) fn fetch(&self, member: usize, bytes: Range<usize>) {
        let (all, lines) = (self.bytes.of(member), bytes.len().min(AHEAD_BYTES).div_ceil(LINE_BYTES));
        (0..lines + usize::from(lines > 0)).for_each(|line| prefetch(all, bytes.start + line * LINE_BYTES));
    }

    /// Gives each active member the element of `place` that `index` picks.
    #[inline(always)]
    pub(super) fn load(
        &self,
        members: &Members,
        (place, registers): (&Place, &Registers),
        index: Pick,
        out: &mut [u32],
    ) {
        let Some(element) = place.common_element(index).filter(|&element| self.written.covers(element))
        else {
            return self.gather(members, (place, registers), index, out);
        };
        // Members that are not running have the element too, unless none has any data.
        let out = if members.active.is_empty() { &mut [] } else { out };
        by_size!(place.size, SIZE => match &self.bytes {
            Bytes::Shared(all) => read_each::<SIZE>(all, element.at, out),
            Bytes::Exclusive(all) => read_each::<SIZE>(all, element.at, out),
        })
    }

    #[inline(never)]
    fn gather(
        &self,
        members: &Members,
        (place, registers): (&Place, &Registers),
        index: Pick,
        out: &mut [u32],
    ) {
        let (strips, active) = (place.strips(registers), &members.active[..]);
        if !self.written.covers_picks(&strips, active) {
            strips.each_element(active, index, |member, at| {
                self.written.check(member, Strip { at, len: 1, ..strips.of(member) })
            });
        }
        by_size!(place.size, SIZE => match &self.bytes {
            Bytes::Shared(all) => strips.each_element(active, index, |member, at| out[member] = read(all[member], at, SIZE)),
            Bytes::Exclusive(all) => strips.each_element(active, index, |member, at| out[member] = read(all[member], at, SIZE)),
        })
    }

    #[inline(always)]
    pub(super) fn store(
        &mut self,
        members: &Members,
        (place, registers): (&Place, &Registers),
        index: Pick,
        values: Values,
    ) {
        let Some(element) = place.common_element(index) else {
            return self.scatter(members, (place, registers), index, values);
        };
        self.written.mark_all(members, element);
        let all = self.bytes.writable();
        by_size!(place.size, SIZE => match values {
            Values::Each(values) if members.are_all_active() => {
                all.iter_mut().zip(values).for_each(|(bytes, &bits)| write(bytes, element.at, SIZE, bits))
            }
            _ => members.active.iter().for_each(|&member| write(all[member], element.at, SIZE, values.of(member))),
        })
    }

    #[inline(never)]
    fn scatter(
        &mut self,
        members: &Members,
        (place, registers): (&Place, &Registers),
        index: Pick,
        values: Values,
    ) {
        let (strips, active, all) = (place.strips(registers), &members.active[..], self.bytes.writable());
        if !self.written.covers_picks(&strips, active) {
            strips.each_element(active, index, |member, at| {
                self.written.mark_one(members, member, Strip { at, len: 1, ..strips.of(member) })
            });
        }
        by_size!(place.size, SIZE => {
            strips.each_element(active, index, |member, at| write(all[member], at, SIZE, values.of(member)))
        })
    }

    /// The workers meet: claims start afresh, and a field that is all written needs no more watching.
    pub(crate) fn settle(&mut self) {
        self.claims.clear();
        self.written.settle();
    }
}

/// The element of `size` bytes at byte `at`.
#[inline(always)]
pub(super) fn read(bytes: &[u8], at: usize, size: usize) -> u32 {
    match size {
        1 => bytes[at].into(),
        HALF => bytemuck::pod_read_unaligned::<u16>(&bytes[at..at + HALF]).into(),
        _ => bytemuck::pod_read_unaligned(&bytes[at..at + WORD]),
    }
}

#[inline(always)]
pub(super) fn write(bytes: &mut [u8], at: usize, size: usize, bits: u32) {
    match size {
        HALF => bytes[at..at + HALF].copy_from_slice(&(bits as u16).to_ne_bytes()),
        _ => bytes[at..at + WORD].copy_from_slice(&bits.to_ne_bytes()),
    }
}

#[inline(always)]
fn read_each<const SIZE: usize>(all: &[impl AsRef<[u8]>], at: usize, out: &mut [u32]) {
    out.iter_mut().zip(all).for_each(|(out, bytes)| *out = read(bytes.as_ref(), at, SIZE));
}
