//! Chooses how a histogram counts, then where, then its tree, and last whether to skip blocks.

use sim::{DType, Graph, HostTensor, Target, f16};

use super::HistogramJob;
use super::plans::{Placement, in_slices};
use crate::options::Arithmetic;
use crate::planner::search::{is_uneven, likely_fan_ins, most_tiles, rival_fan_ins, sum_cycles};
use crate::planner::{Plannable, Pricer, tile_counts};
use crate::{Count, Layout, Plan, Result};

/// Skipping blocks may cost this much, on data that straddles the levels, over not trying to.
const SETTLE_RISK: f64 = 0.015;
/// Or it may cost one part in this many of what it gains on normal data.
const SETTLE_ODDS: u64 = 4;
/// Vectors in the first block, and how many such blocks a worker needs to gain much on one level.
const FIRST_BLOCK: usize = 8;
const LEAST_SETTLED: usize = 8;
/// Normal data reaches a level in this range too rarely for an estimate's sample to show which blocks fail.
const UNSAMPLED_TAIL: std::ops::Range<f32> = 3.0..7.0;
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
        let fan_ins = |layout| likely_fan_ins(&target, leaves(placement, layout), sum_cycles(&target));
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
        if count == Count::Passes {
            self.offer_settling(pricer);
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
            for count in [Count::Exponent, Count::Even, Count::Search, Count::Passes] {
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
    /// The quickest way to find each element's bin, and passes unless they take twice its slots.
    fn likely_counts(&self, target: &Target, placement: &Placement) -> Vec<Count> {
        let (levels, in_floats) = (self.levels.len(), self.arithmetic != Arithmetic::Uint);
        if levels == 1 || self.last_level_inclusive || !self.input.dtype().has_float_instructions() {
            return vec![Count::Passes];
        }
        let search = (Count::Search, 5 + 4 * (levels + 1).next_power_of_two().ilog2() as usize);
        let (binned, binned_slots) = match (placement.exponent, placement.even) {
            (Some(_), _) if in_floats => (Count::Exponent, 8),
            (_, Some(_)) if in_floats => (Count::Even, 12),
            _ => search,
        };
        let pass_slots = 3 * levels / if in_floats { target.lanes(self.input.dtype()) } else { 1 };
        let also_search = binned != Count::Search && levels < 4;
        let others =
            [also_search.then_some(Count::Search), (pass_slots <= 2 * binned_slots).then_some(Count::Passes)];
        [binned].into_iter().chain(others.into_iter().flatten()).collect()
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

    /// Offers to skip blocks, and takes that back if data that straddles the levels would pay for it.
    fn offer_settling(&self, pricer: &mut Pricer<Self>) {
        let Some((Plan::Histogram { layout, fan_in, .. }, safe)) = pricer.best() else { return };
        let plan = Plan::Histogram { layout, count: Count::Settle { first_block: FIRST_BLOCK }, fan_in };
        let is_too_short = self.levels.len() == 1
            && pricer.placement.largest_share
                < LEAST_SETTLED
                    * FIRST_BLOCK
                    * pricer.graph.target().workers
                    * pricer.graph.target().lanes(self.input.dtype());
        if is_too_short
            || UNSAMPLED_TAIL.contains(&pricer.placement.first_level)
            || !pricer.offer(plan.clone())
        {
            return;
        }
        let gain = safe.saturating_sub(pricer.best().map_or(safe, |(_, cycles)| cycles));
        let risk = ((SETTLE_RISK * safe as f64) as u64).max(gain / SETTLE_ODDS);
        // Nothing is below levels of minus infinity, so no block is skipped.
        let worst = self.with_lowest_levels(pricer.graph).and_then(|job| pricer.probe(&job, &plan));
        match worst.ok().and_then(|price| price.cycles) {
            Some(worst) if worst <= safe.saturating_add(risk) => {}
            Some(worst) => pricer.bar_leader(format!("{worst} cycles on data that straddles the levels")),
            None => pricer.bar_leader("it could not be timed on data that straddles the levels".to_owned()),
        }
    }

    fn with_lowest_levels(&self, graph: &mut Graph) -> Result<Self> {
        let level_values = match self.input.dtype() {
            DType::F16 => HostTensor::vector(&vec![f16::NEG_INFINITY; self.levels.len()]),
            _ => HostTensor::vector(&vec![f32::NEG_INFINITY; self.levels.len()]),
        };
        let levels = graph.add_constant("lowest levels", level_values.clone())?;
        graph.set_tile_mapping(&levels, graph.tile_of(&self.levels, 0)?)?;
        Ok(Self { input: self.input.clone(), levels, level_values, ..*self })
    }
}
