//! What a loop over vectors costs besides its whole trips: heads, tails and folding across lanes.

use super::Charge;
use super::loops::Loop;

/// The vectors of a loop.
#[derive(Clone, Copy)]
pub(crate) struct Vectors {
    /// The lanes of the narrowest and of the widest that the target's data path can take.
    pub(crate) lanes: (usize, usize),
    /// Whether the code knows that it has no head and no tail.
    pub(crate) are_whole: bool,
    /// Registers that are folded across the lanes at the end.
    pub(crate) carried: u64,
    /// Whether it adds to the accumulators, and whether it stores.
    pub(crate) accumulates: bool,
    pub(crate) stores: bool,
    /// Spans of halves that are stored to. A lone half at either end is merged into its word.
    pub(crate) half_stores: u64,
}

/// So many runs of `len` elements, the first of which is `offset` elements past a vector boundary.
#[derive(Clone, Copy)]
pub(crate) struct Runs {
    pub(crate) count: usize,
    pub(crate) len: usize,
    pub(crate) offset: usize,
}

/// What some entries to a loop came to.
#[derive(Clone, Copy, Default)]
pub(crate) struct Entries {
    pub(crate) charge: Charge,
    pub(crate) count: u64,
    pub(crate) trips: u64,
    /// The most whole trips of any one.
    pub(crate) longest: usize,
}

impl Entries {
    #[inline]
    pub(crate) fn add(&mut self, each: Charge, count: usize, whole: usize, partial: u64) {
        self.charge.add(each, count as u64);
        self.count += count as u64;
        self.trips += count as u64 * (whole as u64 + partial);
        self.longest = self.longest.max(whole);
    }
}

impl Vectors {
    /// Entering `body` for each of `runs`. Code for a wide data path uses narrower vectors where they are quicker.
    #[inline]
    pub(crate) fn enter(
        &self,
        body: &Loop,
        runs: impl Iterator<Item = Runs> + Clone,
        most_trips: usize,
    ) -> Entries {
        let mut best = self.of_width(body, runs.clone(), self.lanes.1);
        for narrower in (self.lanes.0.ilog2()..self.lanes.1.ilog2())
            .map(|bits| self.of_width(body, runs.clone(), 1 << bits))
        {
            if narrower.charge.slots < best.charge.slots && narrower.longest <= most_trips {
                best = narrower;
            }
        }
        best
    }

    /// The code counts its vectors, and tests for a head and for a tail. A loop that only reads does each of those as
    /// one masked vector. One that stores does a power of two of the lanes at a time, with a test for each size.
    #[inline]
    fn of_width(&self, body: &Loop, runs: impl Iterator<Item = Runs>, lanes: usize) -> Entries {
        let sizes = u64::from(lanes.ilog2());
        // A mask is made and applied, unless a scalar instruction can do the one lane that is left.
        let masking = if self.accumulates || (self.carried > 0 && sizes > 1) { 2 } else { 0 };
        let mut entries = Entries {
            charge: Charge::plain([0, 0, 0, (2 * sizes).saturating_sub(1) * self.carried]),
            ..Entries::default()
        };
        for Runs { count, len, offset } in runs {
            let head = len.min(offset.wrapping_neg() & (lanes - 1));
            let (whole, tail) = ((len - head) >> sizes, (len - head) & (lanes - 1));
            let pieces = |end: usize| if self.stores { end.count_ones().into() } else { u64::from(end > 0) };
            let tests_of = |end: usize| if self.stores && end > 0 { sizes } else { 1 };
            let partial = pieces(head) + pieces(tail);
            let tests = if self.are_whole || sizes == 0 { 0 } else { tests_of(head) + tests_of(tail) };
            let merges = self.half_stores * (head % 2 + tail % 2) as u64;
            let mut each =
                body.entry(Charge::plain([0, tests + tests.min(1), tests, 0]).mix, whole as u64, partial);
            each.add(Charge::plain([merges, 0, 0, merges + masking * partial]), 1);
            entries.add(each, count, whole, partial);
        }
        entries
    }
}
