//! Sets of a variable's elements, for finding overlaps and gaps.

use bitvec::prelude::{BitVec, Lsb0};

use super::block::Block;

/// Which elements of one variable have been touched. Bits are only set once a question needs them.
pub(crate) struct Footprint {
    len: usize,
    whole: bool,
    pending: Vec<Block>,
    /// No element from here on is in the set.
    end: usize,
    bits: BitVec<usize, Lsb0>,
}

impl Footprint {
    pub(crate) fn new(len: usize) -> Self {
        Self { len, whole: len == 0, pending: Vec::new(), end: 0, bits: BitVec::new() }
    }

    pub(crate) fn fill(&mut self) {
        *self = Self { whole: true, end: self.len, ..Self::new(self.len) };
    }

    pub(crate) fn is_whole(&self) -> bool {
        self.whole
    }

    pub(crate) fn insert(&mut self, block: &Block) {
        self.end = self.end.max(block.last() + 1);
        if !self.whole && !self.pending.last_mut().is_some_and(|last| last.absorb(block)) {
            self.pending.push(block.clone());
        }
        if self.pending.last().and_then(Block::as_range) == Some(0..self.len) {
            self.fill();
        }
    }

    /// Inserts `block`, and returns an element that was already in the set or that `block` repeats.
    pub(crate) fn insert_new(&mut self, block: &Block) -> Option<usize> {
        let mut repeated = None;
        block.sorted(0, &mut |part, _, repeats| {
            repeated = repeated.or((repeats > 1).then_some(part.offset)).or_else(|| self.first_inside(&part));
            self.insert(&part);
        });
        repeated
    }

    /// An element of `block` that is in the set.
    pub(crate) fn first_inside(&mut self, block: &Block) -> Option<usize> {
        if block.offset >= self.end {
            return None;
        }
        if self.whole { Some(block.offset) } else { self.find(block, true) }
    }

    /// An element of `block` that is not in the set.
    pub(crate) fn first_outside(&mut self, block: &Block) -> Option<usize> {
        if self.whole { None } else { self.find(block, false) }
    }

    fn find(&mut self, block: &Block, wanted: bool) -> Option<usize> {
        if self.bits.is_empty() {
            self.bits = BitVec::from_vec(vec![0; self.len.div_ceil(usize::BITS as usize)]);
        }
        for pending in self.pending.drain(..) {
            pending.for_each_run(|run| self.bits[run].fill(true));
        }
        let mut found = None;
        block.for_each_run(|run| {
            let bits = &self.bits[run.clone()];
            found = found.or_else(|| {
                if wanted { bits.first_one() } else { bits.first_zero() }.map(|at| run.start + at)
            });
        });
        found
    }
}
