//! The free addresses of one part of a tile's memory.

use std::ops::Range;

use smallvec::SmallVec;

#[derive(Clone, Default)]
pub(super) struct Space {
    /// What is free below `top`, in order.
    holes: SmallVec<[(u64, u64); 2]>,
    top: u64,
    /// Where blocks below `top` end, in order, with and without their padding. Some may have been freed.
    ends: SmallVec<[(u64, u64); 4]>,
}

impl Space {
    /// Keeps the addresses below `floor` from being given out. Nothing may have been taken yet.
    pub(super) fn start_above(&mut self, floor: u64) {
        self.top = self.top.max(floor);
    }

    /// Where the highest block ends.
    pub(super) fn extent(&self) -> Option<u64> {
        self.ends.last().map(|&(_, end)| end)
    }

    /// Takes the lowest `bytes` that are free, padded to `alignment`, which must always be the same.
    pub(super) fn take(&mut self, bytes: u64, alignment: u64) -> Range<u64> {
        let padded = (bytes + alignment - 1) & !(alignment - 1);
        let Some(at) = self.holes.iter().position(|&(start, end)| end - start >= padded) else {
            let start = self.top;
            self.top += padded;
            self.ends.push((self.top, start + bytes));
            return start..self.top;
        };
        let (start, end) = self.holes[at];
        if start + padded == end {
            _ = self.holes.remove(at)
        } else {
            self.holes[at].0 += padded
        }
        match self.ends.binary_search_by_key(&(start + padded), |&(end, _)| end) {
            Ok(at) => self.ends[at].1 = start + bytes,
            Err(at) => self.ends.insert(at, (start + padded, start + bytes)),
        }
        start..start + padded
    }

    pub(super) fn free(&mut self, Range { mut start, mut end }: Range<u64>) {
        let mut at = self.holes.partition_point(|hole| hole.0 < start);
        if self.holes.get(at).is_some_and(|next| next.0 == end) {
            end = self.holes.remove(at).1;
        }
        if at > 0 && self.holes[at - 1].1 == start {
            at -= 1;
            start = self.holes.remove(at).0;
        }
        if end < self.top {
            return self.holes.insert(at, (start, end));
        }
        self.top = start;
        while self.ends.last().is_some_and(|&(end, _)| end > start) {
            self.ends.pop();
        }
    }
}
