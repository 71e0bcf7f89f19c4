//! The free addresses of one tile's memory.

use std::ops::Range;

use smallvec::SmallVec;

#[derive(Default)]
pub(super) struct Space {
    /// What is free below `top`, in order.
    holes: SmallVec<[(u64, u64); 2]>,
    top: u64,
}

impl Space {
    /// Keeps the addresses below `floor` from being given out. Nothing may have been taken yet.
    pub(super) fn start_above(&mut self, floor: u64) {
        self.top = self.top.max(floor);
    }

    /// Takes the lowest `bytes` that are free.
    #[inline]
    pub(super) fn take(&mut self, bytes: u64) -> Range<u64> {
        let Some(at) = self.holes.iter().position(|&(start, end)| end - start >= bytes) else {
            self.top += bytes;
            return self.top - bytes..self.top;
        };
        let (start, end) = self.holes[at];
        if start + bytes == end {
            _ = self.holes.remove(at)
        } else {
            self.holes[at].0 += bytes
        }
        start..start + bytes
    }

    #[inline]
    pub(super) fn free(&mut self, Range { mut start, mut end }: Range<u64>) {
        let mut at = self.holes.partition_point(|hole| hole.0 < start);
        if self.holes.get(at).is_some_and(|next| next.0 == end) {
            end = self.holes.remove(at).1;
        }
        if at > 0 && self.holes[at - 1].1 == start {
            at -= 1;
            start = self.holes.remove(at).0;
        }
        if end == self.top { self.top = start } else { self.holes.insert(at, (start, end)) }
    }
}
