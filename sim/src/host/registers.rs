//! Values that differ between the members of a batch.
//!
//! Vertex code copies registers freely and never says when one is dead. So their columns are reused in turn,
//! sparing those that have been read lately. If one is wanted after all, the batch starts again with more.

use std::cell::Cell;

use super::simd::Column;

/// Each depth of loop has columns of its own, so that an inner loop does not push out an outer one's values.
const DEPTHS: usize = 4;

/// Stops a batch that wants a value whose column has been reused.
pub(crate) struct Evicted;

/// A value for each member. The low word is the value if that is the same for all, and else the stamp of its column.
/// Above that is one more than the column's number, or 0.
///
/// Like other small values that every instruction passes on, it is whole words, which the host copies with no stall.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Held(pub(crate) u64);

impl Held {
    pub(crate) const BITS: u32 = 48;

    pub(crate) const fn same(bits: u32) -> Self {
        Self(bits as u64)
    }

    /// The value, if it is plainly the same for all.
    #[inline]
    pub(crate) fn common(self) -> Option<u32> {
        self.0.try_into().ok()
    }
}

/// A [`Held`], ready to read.
#[derive(Clone, Copy)]
pub(crate) enum Values<'r> {
    Same(u32),
    Each(&'r [u32]),
}

impl Values<'_> {
    #[inline]
    pub(super) fn common(self) -> Option<u32> {
        if let Self::Same(bits) = self { Some(bits) } else { None }
    }

    #[inline]
    pub(super) fn copy_to(self, out: &mut [u32]) {
        match self {
            Self::Same(bits) => out.fill(bits),
            Self::Each(all) => out.copy_from_slice(all),
        }
    }

    #[inline(always)]
    pub(crate) fn of(self, member: usize) -> u32 {
        match self {
            Self::Same(bits) => bits,
            Self::Each(all) => all[member],
        }
    }
}

#[derive(Default)]
struct Slot {
    column: Column,
    stamp: u32,
    /// The newest stamp when it was last read.
    last_read: Cell<u32>,
}

#[derive(Default)]
pub(crate) struct Registers {
    members: usize,
    each_depth: usize,
    slots: Vec<Slot>,
    next: [usize; DEPTHS],
    stamps: u32,
    spare: Column,
    pub(crate) depth: usize,
}

impl Registers {
    pub(super) fn restart(&mut self, members: usize, each_depth: usize) {
        (self.members, self.each_depth, self.next, self.depth) = (members, each_depth, [0; _], 0);
        if members > 1 && self.slots.len() < DEPTHS * each_depth {
            self.slots.resize_with(DEPTHS * each_depth, Slot::default);
        }
        // All that the last batch read is then old.
        self.stamps = self.stamps.wrapping_add(each_depth as u32);
    }

    #[inline]
    pub(crate) fn get(&self, held: Held) -> Values<'_> {
        if let Some(bits) = held.common() {
            return Values::Same(bits);
        }
        let slot = &self.slots[(held.0 >> u32::BITS) as usize - 1];
        if slot.stamp != held.0 as u32 {
            std::panic::resume_unwind(Box::new(Evicted));
        }
        slot.last_read.set(self.stamps);
        Values::Each(&slot.column.get()[..self.members])
    }

    /// A new value, which `fill` writes for each member that matters.
    #[inline(always)]
    pub(crate) fn make(&mut self, fill: impl FnOnce(&Self, &mut [u32])) -> Held {
        if self.members == 1 {
            let mut only = [0];
            fill(self, &mut only);
            return Held::same(only[0]);
        }
        let mut column = std::mem::take(&mut self.spare);
        column.reserve(size_of::<u32>() * self.members);
        fill(self, &mut column.get_mut()[..self.members]);
        self.keep(column)
    }

    #[inline(always)]
    fn keep(&mut self, column: Column) -> Held {
        let (first, next) =
            (self.depth.min(DEPTHS - 1) * self.each_depth, &mut self.next[self.depth.min(DEPTHS - 1)]);
        self.stamps = self.stamps.wrapping_add(1);
        let mut at = first;
        for _ in 0..self.each_depth {
            (at, *next) = (first + *next, if *next + 1 == self.each_depth { 0 } else { *next + 1 });
            if self.stamps.wrapping_sub(self.slots[at].last_read.get()) as usize > self.each_depth / 2 {
                break;
            }
        }
        let slot = &mut self.slots[at];
        (slot.stamp, slot.last_read) = (self.stamps, Cell::new(self.stamps));
        self.spare = std::mem::replace(&mut slot.column, column);
        Held(u64::from(self.stamps) | (at as u64 + 1) << u32::BITS)
    }
}
