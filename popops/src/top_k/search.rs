//! Which plans for a top-k are worth pricing. Rules of thumb here only leave out sure losers; prices decide.

use sim::Target;

use super::TopKJob;
use super::bitonic::{Move, moves};
use crate::Plan;
use crate::planner::{Buildable, Plannable, Pricer, tile_counts};

/// A tile's part of a row is no shorter than this.
const SHORTEST_PART: usize = 24;
/// From this length, a part costs more to search than the merges that it adds, so fewer tiles cannot pay.
const LONG_PART: usize = 1024;
/// Up to this many elements, searching them all is quicker than searching the heads and a block.
const LONGEST_UNBLOCKED: usize = 32;
/// PopLibs' loop takes no less for a pair.
const LEAST_PAIR_SLOTS: u64 = 16;
/// Nor before and after its loop.
const LEAST_STEP_SLOTS: u64 = 70;

impl Plannable for TopKJob {
    fn search(&self, pricer: &mut Pricer<Self>) {
        let target = pricer.graph.target().clone();
        let (rows, len, parts) = (self.rows.shape()[0], self.row_len(), self.most_parts(&target));
        let rows_each = rows.div_ceil(target.total_tiles());
        if rows_each > 1 || len <= 4 * LONGEST_UNBLOCKED {
            pricer.offer(self.on_parts(&target, 1, true));
        }
        if rows_each < 3 * target.workers {
            let counts = tile_counts(parts).take(if len / parts >= LONG_PART { 1 } else { usize::MAX });
            pricer.descend(counts.map(|parts| self.on_parts(&target, parts, false)));
        }
        if pricer.best().is_none_or(|(_, cycles)| cycles > self.least_network_cycles(&target)) {
            pricer.offer(Plan::Poplibs);
        }
    }

    fn rivals(&self, pricer: &Pricer<Self>) -> Vec<Plan> {
        let target = pricer.graph.target();
        let shared =
            tile_counts(self.most_parts(target)).take(3).map(|parts| self.on_parts(target, parts, false));
        shared.chain([self.on_parts(target, self.most_parts(target), true)]).collect()
    }
}

impl TopKJob {
    /// The most tiles that it could pay to cut a row between.
    fn most_parts(&self, target: &Target) -> usize {
        (target.total_tiles() / self.rows.shape()[0]).min(self.row_len() / SHORTEST_PART).max(1)
    }

    /// The plan that cuts each row in so many parts, with blocks that balance a selection's two searches.
    fn on_parts(&self, target: &Target, parts: usize, by_row: bool) -> Plan {
        let share = self.row_len().div_ceil(parts * if by_row { 1 } else { target.workers });
        // A head takes about 28 slots to make and 4 to search, and an element of a block 20 to search.
        let k = self.k.min(share);
        let balanced =
            (share * (4 * k + 28) / (20 * k)).isqrt().next_multiple_of(target.lanes(self.rows.dtype()));
        let block = if share <= LONGEST_UNBLOCKED { 1 } else { balanced };
        Plan::TopK { tiles: (parts * self.rows.shape()[0]).min(target.total_tiles()), block, by_row }
    }

    /// What PopLibs' network cannot beat. Pricing it takes the host long, so that is done only if it could win.
    fn least_network_cycles(&self, target: &Target) -> u64 {
        let cycles = |next| match next {
            Move::Compare(step) if step.comparisons > 0 => {
                let each = step.comparisons.div_ceil(target.total_tiles() * target.workers) as u64;
                target.compute_set_cycles
                    + (each * LEAST_PAIR_SLOTS + LEAST_STEP_SLOTS) * target.slot_cycles()
            }
            _ => 0,
        };
        moves(self.rows.shape()[0], self.row_len(), self.k).into_iter().map(cycles).sum()
    }
}
