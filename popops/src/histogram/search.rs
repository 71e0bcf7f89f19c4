//! Chooses how a histogram counts, then where, then its tree, and last whether to screen blocks.

use codelets::histogram::HistogramScreened;
use sim::{DType, Target};

use super::HistogramJob;
use super::plans::{Placement, in_slices};
use crate::parts::sum_tree::EXACT_FLOAT_COUNT;
use crate::planner::search::{is_uneven, likely_fan_ins, most_tiles, rival_fan_ins, sum_cycles};
use crate::planner::{Plannable, Pricer, tile_counts};
use crate::{Count, Layout, Plan, Screen};

/// Prices are for normal values, of which under one in a million is this many deviations out. For a lower level, an
/// estimate's sample is too small to show how many blocks would fail a screen.
const BEYOND_NORMAL: f32 = 5.0;
/// Comparing an element with a level takes this many slots, and adding one to its bin takes about as many.
const PROBE_SLOTS: usize = 4;
/// Up to this many elements, fixed costs could favour PopLibs' plan.
const SMALL_INPUT: usize = 4096;
/// Up to this many elements on a tile take less time to count than a stage of the tree does.
const THIN_SHARE: usize = 128;
/// With more levels than this, a pass for each is worth pricing only if nothing else fits.
const MANY_LEVELS: usize = 256;
/// Levels whose counts do not fit are cut into at most this many slices.
const MOST_SLICES: usize = 32;
/// On up to this many tiles its tree is as good as ours, so passes could lose to it.
const FEW_TILES: usize = 16;

impl Plannable for HistogramJob {
    fn search(&self, pricer: &mut Pricer<Self>) {
        let (target, placement) = (pricer.graph.target().clone(), pricer.placement);
        let fan_ins = |layout| self.likely_fan_ins(&target, leaves(placement, layout));
        let plan = |layout, count| Plan::Histogram { layout, count, fan_in: fan_ins(layout)[0] };
        let counts = self.likely_counts(&target, placement);
        let leader = |pricer: &Pricer<Self>| match pricer.best() {
            Some((Plan::Histogram { layout, count, .. }, _)) => (layout, count),
            _ => (Layout::InPlace, counts[0]),
        };

        pricer.offer_all(counts.iter().map(|&count| plan(Layout::InPlace, count)));
        if placement.pieces.is_some() {
            pricer.offer_all(counts.iter().map(|&count| plan(Layout::Pieces, count)));
        }
        if self.could_gain_by_moving(&target, placement) {
            let (_, count) = leader(pricer);
            pricer.descend(self.spreads(&target).map(|layout| plan(layout, count)));
            let (layout, _) = leader(pricer);
            pricer.offer_all(counts.iter().map(|&count| plan(layout, count)));
        }
        let (layout, count) = leader(pricer);
        pricer.offer_all(fan_ins(layout).into_iter().map(|fan_in| Plan::Histogram { layout, count, fan_in }));
        if let Some((Plan::Histogram { layout, fan_in, .. }, _)) = pricer.best() {
            let screens = self.likely_screens(&target, placement);
            _ = screens
                .into_iter()
                .any(|by| pricer.offer(Plan::Histogram { layout, count: Count::Screen { by }, fan_in }));
        }
        // PopLibs makes passes too, and can give each worker a level, which suits a short share.
        let suits_poplibs = placement.tiles.len() <= FEW_TILES
            || (self.levels.len() > 1 && placement.largest_share <= THIN_SHARE * target.workers);
        if self.input.len() <= SMALL_INPUT || (leader(pricer).1 == Count::Passes && suits_poplibs) {
            pricer.offer(Plan::Poplibs);
        }
        if !pricer.fits() && self.levels.len() > MANY_LEVELS {
            let sliced = |slices, count| in_slices(&plan(layout, count), self.levels.len(), slices);
            for slices in (1..=MOST_SLICES.ilog2()).map(|doublings| 1 << doublings) {
                // A slice of even levels need not be even enough.
                if [count, Count::Search].into_iter().any(|count| pricer.offer(sliced(slices, count)))
                    && pricer.fits()
                {
                    break;
                }
            }
        }
    }

    fn poplibs_could_win(&self, pricer: &Pricer<Self>) -> bool {
        self.levels.len() <= MANY_LEVELS || !pricer.fits()
    }

    fn rivals(&self, pricer: &Pricer<Self>) -> Vec<Plan> {
        let (target, placement) = (pricer.graph.target(), pricer.placement);
        let fan_ins = |layout| rival_fan_ins(target, leaves(placement, layout), sum_cycles(target));
        let mut rivals = Vec::new();
        for layout in self.spreads(target).take(2).chain([Layout::InPlace]) {
            for count in
                [Count::TopByte, Count::Exponent, Count::Even, Count::Grid, Count::Search, Count::Passes]
            {
                if count == Count::Passes && !self.poplibs_could_win(pricer) {
                    continue;
                }
                let trees = if layout == Layout::InPlace { usize::MAX } else { 1 };
                rivals.extend(fan_ins(layout).into_iter().take(trees).map(|fan_in| Plan::Histogram {
                    layout,
                    count,
                    fan_in,
                }));
            }
        }
        rivals
    }
}

fn leaves(placement: &Placement, layout: Layout) -> usize {
    if let Layout::Spread { tiles } = layout { tiles } else { placement.tiles.len() }
}

impl HistogramJob {
    /// The quickest way to find each element's bin, and passes unless their loads alone would take longer.
    fn likely_counts(&self, target: &Target, placement: &Placement) -> Vec<Count> {
        let levels = self.levels.len();
        if levels == 1 || self.last_level_inclusive {
            return vec![Count::Passes];
        }
        let (binned, probes) = match (placement.exponent, placement.even) {
            (Some(_), _) => (vec![Count::Exponent], 1),
            (_, Some(_)) => (vec![Count::Even], 1),
            _ => match placement.grid(self) {
                Some((grid, _)) => (vec![Count::Grid, Count::Search], 1 + grid.probes()),
                None => (vec![Count::Search], 1 + levels.ilog2() as usize),
            },
        };
        let lanes = if self.first_level().is_some() { target.lanes(self.input.dtype()) } else { 1 };
        let passes = (levels <= lanes * PROBE_SLOTS * (probes + 1)).then_some(Count::Passes);
        placement.powers.map(|_| Count::TopByte).into_iter().chain(passes).chain(binned).collect()
    }

    /// The tests that normal values would pass, the quickest first.
    fn likely_screens(&self, target: &Target, placement: &Placement) -> Vec<Screen> {
        let block = HistogramScreened::block_len(target, self.input.dtype(), placement.largest_share) as f32;
        match self.first_level().filter(|&level| level >= BEYOND_NORMAL && self.levels.len() <= MANY_LEVELS) {
            None => vec![],
            // The sum of their squares has a mean of `block`, and a variance of twice that.
            Some(level)
                if HistogramScreened::greatest_sum(level)
                    < block + BEYOND_NORMAL * (2.0 * block).sqrt() + BEYOND_NORMAL.powi(2) =>
            {
                vec![Screen::Largest]
            }
            Some(_) if self.may_interleave => vec![Screen::WideSquares, Screen::Squares],
            Some(_) => vec![Screen::Squares],
        }
    }

    /// The fan-ins of the trees that could be quickest.
    fn likely_fan_ins(&self, target: &Target, leaves: usize) -> Vec<usize> {
        if (self.levels.len() + 1).pow(2) > leaves.max(4) || self.first_level().is_none() {
            return likely_fan_ins(target, leaves, sum_cycles(target));
        }
        // Each column has a node of its own, which takes a vector of its children at a time.
        let (lanes, each_vector) = (target.lanes(DType::F32), sum_cycles(target));
        let fan_ins = likely_fan_ins(target, leaves, |children| each_vector(children.div_ceil(lanes)));
        // A root that adds integers takes longer over each child, so it is given half as many.
        let widening = if self.input.len() > EXACT_FLOAT_COUNT { 2 } else { 1 };
        let widened =
            |fan_in: usize| if fan_in.saturating_pow(2) >= leaves { fan_in * widening } else { fan_in };
        fan_ins.into_iter().map(|fan_in| widened(fan_in).next_multiple_of(lanes)).collect()
    }

    /// Whether the input is on too few tiles, or so thin that the tree costs more than the counting.
    fn could_gain_by_moving(&self, target: &Target, placement: &Placement) -> bool {
        let is_thin =
            placement.tiles.len() > 1 && placement.largest_share <= (self.levels.len() / 4).max(THIN_SHARE);
        is_thin || is_uneven(target, self.input.len(), placement.largest_share)
    }

    fn spreads(&self, target: &Target) -> impl Iterator<Item = Layout> + use<> {
        tile_counts(most_tiles(target, self.input.len())).map(|tiles| Layout::Spread { tiles })
    }
}
