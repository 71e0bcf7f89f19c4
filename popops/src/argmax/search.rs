//! Chooses where an argmax searches and how workers share the rows, and then its tree.

use codelets::argmax::{Scan, best_block};
use sim::Target;

use super::ExtremeJob;
use super::tree::node_sharing;
use crate::parts::placement::Placement;
use crate::planner::search::{is_uneven, likely_fan_ins, most_tiles, rival_fan_ins, stage_cycles};
use crate::planner::{Plannable, Pricer, tile_counts};
use crate::{Layout, Plan, Search};

/// Up to this many elements, fixed costs could favour PopLibs' plan.
const SMALL_INPUT: usize = 1024;
/// About what an element takes to move and to search.
const ELEMENT_CYCLES: usize = 3;
/// Unless rows are few, a tile must hold this much of each for its partials to cost less than moving it.
const LEAST_STRIDED: usize = 6;
const FEW_ROWS: usize = 256;
/// With no more than this for each worker, one worker is about as quick as all, who have to meet.
const FEW_ELEMENTS: usize = 16;

/// About what a small level of the tree takes.
fn level_cycles(target: &Target) -> usize {
    stage_cycles(target, target.one_worker_launch_cycles) as usize
}

/// A layout, and the most that it gives one vertex.
#[derive(Clone, Copy)]
struct Site<'s> {
    job: &'s ExtremeJob,
    target: &'s Target,
    layout: Layout,
    share: usize,
}

impl<'s> Site<'s> {
    fn new(job: &'s ExtremeJob, target: &'s Target, placement: &Placement, layout: Layout) -> Self {
        let (rows, len) = (job.rows.shape()[0], job.rows.shape()[1]);
        let share = match layout {
            Layout::Spread { tiles } if job.tiles_for_rows(tiles) < tiles => job.rows.len().div_ceil(tiles),
            Layout::Spread { tiles } if tiles <= rows => rows.div_ceil(tiles) * len,
            Layout::Spread { tiles } => len.div_ceil(tiles / rows),
            Layout::ByChip => placement.largest_share,
            _ => placement.largest_range,
        };
        Self { job, target, layout, share }
    }

    fn row_len(self) -> usize {
        self.job.rows.shape()[1]
    }

    /// The most tiles that one row can span.
    fn leaves(self) -> usize {
        let span = if self.layout == Layout::Strided { self.job.rows.len() } else { self.row_len() };
        span.div_ceil(self.share) + 1
    }

    /// About what a node of the tree spends on receiving and comparing `partials`.
    fn node_cycles(self, partials: usize) -> u64 {
        let task = self.job.task(self.job.scalar_scan());
        let (slots, bytes) =
            (node_sharing(self.target, task, partials).1, 4 * task.partial_words() * partials);
        slots as u64 * self.target.slot_cycles() + bytes as u64 / self.target.exchange_bytes_per_cycle
    }

    fn fan_ins(self) -> Vec<usize> {
        if self.layout == Layout::ByChip {
            return vec![self.target.chips];
        }
        likely_fan_ins(self.target, self.leaves(), |partials| self.node_cycles(partials))
    }

    /// The values of `by_row` that could win. Whole rows need enough of them to go round.
    fn sharings(self) -> impl Iterator<Item = bool> {
        let (rows_each, workers) = (self.share / self.row_len(), self.target.workers);
        let is_short = self.share.min(self.row_len()) <= FEW_ELEMENTS * workers;
        let by_row = self.layout.interleaves_rows() || 2 * rows_each >= workers || is_short;
        let busiest = self.share.div_ceil(self.row_len()).div_ceil(workers);
        let is_uneven = 20 * busiest * workers * self.row_len() > 21 * self.share;
        let by_element = !self.layout.interleaves_rows() && (!by_row || is_uneven || rows_each < 3 * workers);
        [by_row.then_some(true), by_element.then_some(false)].into_iter().flatten()
    }

    /// A vertex takes short pieces an element at a time even under a `Vector` search, so that suits all floats.
    fn search(self, by_row: bool) -> Search {
        if self.job.scalar_scan() != Scan::Floats || self.layout.interleaves_rows() {
            return Search::Scalar;
        }
        let each = self.row_len().min(self.share.div_ceil(if by_row { 1 } else { self.target.workers }));
        Search::Vector { block: best_block(each, self.target.lanes(self.job.rows.dtype())) }
    }

    fn likeliest(self, by_row: bool) -> Plan {
        Plan::Extreme { layout: self.layout, search: self.search(by_row), by_row, fan_in: self.fan_ins()[0] }
    }
}

impl Plannable for ExtremeJob {
    fn search(&self, pricer: &mut Pricer<Self>) {
        let (target, placement) = (pricer.graph.target().clone(), pricer.placement);
        let site = |layout| Site::new(self, &target, placement, layout);
        let plans = |layout| site(layout).sharings().map(move |by_row| site(layout).likeliest(by_row));

        pricer.offer_all(self.in_place(&target, placement).flat_map(plans));
        let is_misplaced = placement.in_order.is_none()
            || placement.largest_share > placement.largest_range
            || is_uneven(&target, self.rows.len(), placement.largest_share);
        let (len, bytes) = (self.rows.shape()[1], self.rows.dtype().bytes());
        // What a tile can receive in the time of a level.
        let level_bytes = level_cycles(&target) * target.exchange_bytes_per_cycle as usize;
        if is_misplaced {
            // Fewer tiles of one chip can save only the levels of the tree.
            let is_worth_trying = |&(place, layout): &(usize, Layout)| {
                place == 0 || target.chips > 1 || site(layout).share * bytes <= 3 * level_bytes
            };
            let spreads =
                self.spreads(&target).enumerate().take_while(is_worth_trying).map(|(_, layout)| layout);
            pricer.descend(spreads.filter_map(|layout| plans(layout).last()));
            pricer.offer_all(self.regardless_of_rows(&target, placement));
        }
        // Whole rows need no tree.
        let most_bytes = if is_misplaced { 8 * level_bytes } else { level_bytes };
        let could_move = is_misplaced || placement.largest_share * bytes <= level_bytes;
        if could_move && len * bytes <= most_bytes {
            pricer.offer_all(plans(self.whole_rows(&target)));
        }

        if let Some((Plan::Extreme { layout, .. }, _)) = pricer.best() {
            pricer.offer_all(plans(layout));
        }
        if let Some((Plan::Extreme { layout, search, by_row, .. }, _)) = pricer.best() {
            let fan_ins = site(layout).fan_ins().into_iter();
            pricer.offer_all(fan_ins.map(|fan_in| Plan::Extreme { layout, search, by_row, fan_in }));
        }
        // Columns need rows enough to keep workers busy, unless they are short. A pair of singles is one comparison anyway.
        // Only halves save a transposition too.
        let vectors = if bytes == 2 { 1 } else { target.workers / 2 };
        let has_work = len <= 2 * FEW_ELEMENTS
            || is_misplaced
                && self.rows.shape()[0] * bytes >= vectors * target.data_path_bytes * target.total_tiles();
        if could_move && has_work && (len, bytes) != (2, 4) {
            pricer.offer_all(self.columns(&target));
        }
        if self.rows.len() <= SMALL_INPUT {
            pricer.offer(Plan::Poplibs);
        }
    }

    fn rivals(&self, pricer: &Pricer<Self>) -> Vec<Plan> {
        let (target, placement) = (pricer.graph.target(), pricer.placement);
        let mut rivals = Vec::new();
        let in_place = [(&placement.in_order, Layout::InPlace), (&placement.strided, Layout::Strided)];
        let in_place = in_place.into_iter().filter_map(|(ranges, layout)| ranges.as_ref().map(|_| layout));
        for layout in in_place.chain(self.spreads(target).take(2)).chain([self.whole_rows(target)]) {
            let site = Site::new(self, target, placement, layout);
            rivals.extend([true, false].map(|by_row| site.likeliest(by_row)));
        }
        if let Some((Plan::Extreme { layout, search, by_row, fan_in }, _)) = pricer.best() {
            let site = Site::new(self, target, placement, layout);
            let fan_ins = rival_fan_ins(target, site.leaves(), |partials| site.node_cycles(partials));
            rivals.push(Plan::Extreme { layout, search: Search::Scalar, by_row, fan_in });
            let fan_ins = fan_ins.into_iter().filter(|_| layout != Layout::ByChip);
            rivals.extend(fan_ins.map(|fan_in| Plan::Extreme { layout, search, by_row, fan_in }));
        }
        rivals.extend(self.columns(target).into_iter().chain(self.regardless_of_rows(target, placement)));
        rivals
    }
}

impl ExtremeJob {
    /// The layouts that move nothing, or nothing between chips.
    fn in_place(&self, target: &Target, placement: &Placement) -> impl Iterator<Item = Layout> + use<> {
        let rows = self.rows.shape()[0];
        // Anything is quicker than sending the input between chips.
        let could_win =
            rows <= FEW_ROWS || placement.largest_range >= LEAST_STRIDED * rows || target.chips > 1;
        let strided = (placement.strided.is_some() && could_win).then_some(Layout::Strided);
        let by_chip = (target.chips > 1 && placement.in_order.is_none()).then_some(Layout::ByChip);
        placement.in_order.is_some().then_some(Layout::InPlace).into_iter().chain(strided).chain(by_chip)
    }

    /// Layouts on ever fewer tiles. Each has a whole number of tiles for a row, or of rows for a tile.
    fn spreads(&self, target: &Target) -> impl Iterator<Item = Layout> {
        let counts = tile_counts(most_tiles(target, self.rows.len()));
        counts.map(|tiles| Layout::Spread { tiles: self.tiles_for_rows(tiles) })
    }

    /// An even spread on all tiles, if what that takes off the fullest could pay for a level of the tree.
    fn regardless_of_rows(&self, target: &Target, placement: &Placement) -> Option<Plan> {
        let tiles = most_tiles(target, self.rows.len());
        let [even, by_rows] = [tiles, self.tiles_for_rows(tiles)]
            .map(|tiles| Site::new(self, target, placement, Layout::Spread { tiles }));
        (ELEMENT_CYCLES * by_rows.share.saturating_sub(even.share) > level_cycles(target))
            .then(|| even.likeliest(false))
    }

    fn columns(&self, target: &Target) -> Option<Plan> {
        let layout = Layout::Spread { tiles: target.total_tiles() };
        self.suits_columns().then_some(Plan::Extreme {
            layout,
            search: Search::Columns,
            by_row: true,
            fan_in: 2,
        })
    }

    fn whole_rows(&self, target: &Target) -> Layout {
        Layout::Spread { tiles: self.tiles_for_rows(self.rows.shape()[0].min(target.total_tiles())) }
    }
}
