//! Which plans for a top-k are worth pricing. Rules of thumb here only leave out sure losers; prices decide.

use sim::Target;

use super::TopKJob;
use super::bitonic::comparisons;
use super::lists::Listing;
use crate::Plan;
use crate::median::baseline::sort::Step;
use crate::parts::halves::offer_splits;
use crate::planner::search::{likely_fan_ins, sum_cycles};
use crate::planner::{Buildable, Plannable, Pricer, tile_counts};

/// A tile's part of a row is no shorter than this.
pub(super) const SHORTEST_PART: usize = 24;
/// From this length, a part costs more to search than the merges that it adds, so fewer tiles cannot pay.
const LONG_PART: usize = 1024;
/// Up to this many elements, searching them all is quicker than searching the heads and a block.
const LONGEST_UNBLOCKED: usize = 32;
/// Selecting this many from each worker's share can take longer than rounds of counting.
const MANY_SELECTIONS: usize = 24;
/// And this many from a long share is sure to.
const TOO_MANY_SELECTIONS: usize = 256;
/// A tile's part of a row in rounds is no shorter than this.
const SHORTEST_IN_ROUNDS: usize = 256;
/// PopLibs' loop takes no less for a pair.
const LEAST_PAIR_SLOTS: u64 = 16;
/// Nor before and after its loop.
const LEAST_STEP_SLOTS: u64 = 70;

impl Plannable for TopKJob {
    fn search(&self, pricer: &mut Pricer<Self>) {
        let target = pricer.graph.target().clone();
        let (rows, len, parts) = (self.rows.shape()[0], self.row_len(), self.most_parts(&target));
        let rows_each = rows.div_ceil(target.total_tiles());
        let selections = self.k.min(len.div_ceil(parts * target.workers));
        let has_rounds = selections >= MANY_SELECTIONS
            && self.rounds(&target).into_iter().filter(|plan| pricer.offer(plan.clone())).count() > 0;
        if rows_each > 1 || len <= 4 * LONGEST_UNBLOCKED {
            pricer.offer(self.on_parts(&target, 1, true));
        }
        if rows_each < 3 * target.workers && !(has_rounds && selections >= TOO_MANY_SELECTIONS) {
            let counts = tile_counts(parts).take(if len / parts >= LONG_PART { 1 } else { usize::MAX });
            pricer.descend(counts.map(|parts| self.on_parts(&target, parts, false)));
        }
        let by_row = matches!(pricer.best(), Some((Plan::TopK { by_row: true, .. }, _)));
        offer_splits(pricer, if by_row { target.workers } else { 1 });
        if pricer.best().is_none_or(|(_, cycles)| cycles > self.least_network_cycles(&target)) {
            pricer.offer(Plan::Poplibs);
        }
    }

    fn rivals(&self, pricer: &Pricer<Self>) -> Vec<Plan> {
        let target = pricer.graph.target();
        let shared =
            tile_counts(self.most_parts(target)).take(3).map(|parts| self.on_parts(target, parts, false));
        shared
            .chain([self.on_parts(target, self.most_parts(target), true)])
            .chain(self.rounds(target))
            .collect()
    }
}

impl TopKJob {
    /// The most tiles that it could pay to cut a row between.
    fn most_parts(&self, target: &Target) -> usize {
        (target.total_tiles() / self.rows.shape()[0]).min(self.row_len() / SHORTEST_PART).max(1)
    }

    /// The plan that cuts each row in so many parts.
    fn on_parts(&self, target: &Target, parts: usize, by_row: bool) -> Plan {
        let Listing { tiles, block, by_row } = self.listing(target, self.row_len(), parts, by_row);
        Plan::TopK { tiles, block, by_row }
    }

    /// For rows of `len` in so many parts, with blocks that balance a selection's two searches.
    pub(super) fn listing(&self, target: &Target, len: usize, parts: usize, by_row: bool) -> Listing {
        let share = len.div_ceil(parts * if by_row { 1 } else { target.workers });
        // A head takes about 28 slots to make and 4 to search, and an element of a block 20 to search.
        let (k, lanes) = (self.k.min(share), target.lanes(self.rows.dtype()));
        let balanced = ((share * (4 * k + 28) / (20 * k)).isqrt() + lanes / 2).max(lanes) / lanes * lanes;
        let block = if share <= LONGEST_UNBLOCKED { 1 } else { balanced };
        Listing { tiles: (parts * self.rows.shape()[0]).min(target.total_tiles()), block, by_row }
    }

    /// Plans in rounds, if most of each row is left out. A longer part repays more bins.
    fn rounds(&self, target: &Target) -> Vec<Plan> {
        let (rows, len) = (self.rows.shape()[0], self.row_len());
        let parts = (target.total_tiles() / rows).max(1).min(len / SHORTEST_IN_ROUNDS);
        // Each tile has a place for every kept element and its index.
        if parts == 0 || 2 * self.k > len || 8 * self.k as u64 > target.tile_bytes {
            return Vec::new();
        }
        let (tiles, fan_in) =
            (target.total_tiles().min(parts * rows), likely_fan_ins(target, parts, sum_cycles(target))[0]);
        let bits: &[u32] = if len / parts < LONG_PART { &[6, 8] } else { &[8] };
        bits.iter().map(|&bits| Plan::TopKRounds { tiles, bits, fan_in }).collect()
    }

    /// What PopLibs' network cannot beat. Pricing it takes the host long, so that is done only if it could win.
    fn least_network_cycles(&self, target: &Target) -> u64 {
        let cycles = |step: Step| {
            let each = step.comparisons.div_ceil(target.total_tiles() * target.workers) as u64;
            target.compute_set_cycles + (each * LEAST_PAIR_SLOTS + LEAST_STEP_SLOTS) * target.slot_cycles()
        };
        comparisons(self.rows.shape()[0], self.row_len(), self.k).map(cycles).sum()
    }
}
