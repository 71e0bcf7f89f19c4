//! Chooses how a median selects within tiles, and for long rows how it counts in rounds across them.

use sim::Target;

use super::MedianJob;
use super::plans::LONGEST_RANKED_ACROSS;
use crate::options::Arithmetic;
use crate::parts::placement::Placement;
use crate::planner::search::{is_uneven, likely_fan_ins, rival_fan_ins, sum_cycles};
use crate::planner::{Buildable, Plannable, Pricer, tile_counts};
use crate::{Layout, Plan, Select};

/// Up to this many elements, fewer tiles can save more in the exchange than they lose in selecting.
const SMALL_INPUT: usize = 1 << 14;
/// Comparing a vector with an element, and counting the result.
const LEAST_COUNT_SLOTS: usize = 3;
/// Rows shorter than this are not worth a tree to rank them across tiles.
const SHORTEST_ACROSS: usize = 6;
/// Rows shorter than this are not worth a sync for each digit.
const SHORTEST_IN_ROUNDS: usize = 128;
/// A tile's part of a row in rounds is no shorter than this.
const SHORTEST_PART: usize = 64;
/// From this length, a part costs more to count than its tree does, so fewer tiles cannot pay.
const LONG_PART: usize = 512;
/// If tiles take more turns at their rows than this, saving most of one is worth less than a twentieth.
const MOST_TURNS_SPLIT: usize = 18;
/// Digits that settle a key of 16 or 32 bits in few rounds for their size, the leanest in memory first.
const DIGIT_BITS: [u32; 6] = [2, 4, 1, 6, 8, 11];

impl Plannable for MedianJob {
    fn poplibs_differs(&self) -> Option<&'static str> {
        (self.row_len() > 1).then_some("its sort is not stable, so a tied median's index could differ")
    }

    fn search(&self, pricer: &mut Pricer<Self>) {
        let target = pricer.graph.target().clone();
        let most_parts = self.most_parts(&target);
        // One tile cannot keep up with many on a row this long.
        if most_parts < 8 || self.row_len() < 64 * LONG_PART {
            self.search_within_tiles(pricer, &target);
        }
        if most_parts > 1 || self.could_count_whole_rows(&target) {
            self.search_rounds(pricer, &target);
        }
        pricer.descend(self.rankings(pricer));
        if let Some((Plan::Median { select, .. }, _)) = pricer.best() {
            // Moving rows takes little beside selecting, unless that is by a network or there are other chips.
            let ways = if target.chips > 1 { 2 } else { usize::from(select == Select::Network) };
            pricer.offer_all(in_place(pricer.placement, select).take(ways));
        }
        if let Some((plan, _)) = pricer.best() {
            self.offer_split(pricer, plan);
        }
        // Rows of one element need no sort, and PopLibs only copies them.
        pricer.offer_all(self.poplibs_differs().is_none().then_some(Plan::Poplibs));
    }

    fn rivals(&self, pricer: &Pricer<Self>) -> Vec<Plan> {
        let (target, placement) = (pricer.graph.target(), pricer.placement);
        let tiles = self.rows.shape()[0].min(target.total_tiles());
        let quadratic = [Select::Network, Select::Ranks, Select::SharedRanks];
        let selects = quadratic.into_iter().filter(|_| self.row_len() <= LONG_PART);
        let selects = selects.chain([Select::Bisection, Select::Digits, Select::SharedBisection]);
        let mut rivals: Vec<_> = selects.map(|select| Plan::Median { tiles, select }).collect();
        rivals.extend(
            [Select::Bisection, Select::SharedBisection]
                .into_iter()
                .flat_map(|select| in_place(placement, select)),
        );
        rivals.extend(self.rankings(pricer).into_iter().take(3));
        if self.most_parts(target) > 1 || self.could_count_whole_rows(target) {
            for layout in self.layouts(target, placement).take(3) {
                let fan_ins = rival_fan_ins(target, self.parts(placement, layout), sum_cycles(target));
                for (tree, fan_in) in fan_ins.into_iter().enumerate() {
                    // Few bins and a small fan-in take the least memory.
                    let digits = DIGIT_BITS.into_iter().take(if tree == 0 { DIGIT_BITS.len() } else { 2 });
                    rivals.extend(digits.map(|bits| Plan::MedianRounds { layout, bits, fan_in }));
                }
            }
        }
        rivals
    }
}

fn in_place(placement: &Placement, select: Select) -> impl Iterator<Item = Plan> + use<> {
    let suits = placement.in_order.is_some();
    [true, false].into_iter().filter(move |_| suits).map(move |joined| Plan::MedianInPlace { select, joined })
}

impl MedianJob {
    /// If a few rows are left over when each tile has as many, offers to give those a plan of their own.
    fn offer_split(&self, pricer: &mut Pricer<Self>, first: Plan) {
        let (rows, target) = (self.rows.shape()[0], pricer.graph.target());
        let at_once = target.total_tiles()
            * match first {
                Plan::Median { select: Select::SharedRanks | Select::SharedBisection, .. }
                | Plan::MedianRounds { .. } => 1,
                Plan::Median { .. } => target.workers,
                _ => return,
            };
        let at = rows / at_once * at_once;
        if let Ok([_, rest]) = self.halves(at)
            && at / at_once <= MOST_TURNS_SPLIT
            && rows - at <= at_once / 2
            && self.row_len() >= SHORTEST_IN_ROUNDS
            && let Some(rest) = pricer.plan_for(&rest)
        {
            pricer.offer(Plan::Split { at, first: Box::new(first), rest: Box::new(rest) });
        }
    }

    fn search_within_tiles(&self, pricer: &mut Pricer<Self>, target: &Target) {
        let (rows, len, bits) = (self.rows.shape()[0], self.row_len(), self.order().key_bits() as usize);
        let tiles = rows.min(target.total_tiles());
        let rows_each = rows.div_ceil(tiles);
        let plan = |select| Plan::Median { tiles, select };
        let has_network = pricer.offer(plan(Select::Network));
        if !has_network || len > 2 * target.aux_registers || rows_each < target.workers {
            // Ranking makes a pass for each element, and bisection one for each bit.
            let could_share = rows_each < 3 * target.workers && len > 4;
            let could_win = [
                (Select::Ranks, len <= bits + 4 && !has_network),
                (Select::Bisection, len + 4 >= bits && (rows_each > 1 || len < 64)),
                (Select::Digits, self.has_digits() && len >= bits),
                (Select::SharedRanks, could_share && len <= 2 * bits * target.workers),
                (Select::SharedBisection, could_share && len > bits),
            ];
            pricer
                .offer_all(could_win.into_iter().filter(|&(_, could)| could).map(|(select, _)| plan(select)));
        }
        if let Some((Plan::Median { select, .. }, _)) =
            pricer.best().filter(|_| self.rows.len() <= SMALL_INPUT)
        {
            pricer.descend(tile_counts(tiles).map(|tiles| Plan::Median { tiles, select }));
        }
    }

    /// Whether rounds could win with each row on one tile. They keep all workers busy, and count wide elements less
    /// often than bisection does.
    fn could_count_whole_rows(&self, target: &Target) -> bool {
        let has_idle_workers = self.rows.shape()[0] < 2 * target.workers * target.total_tiles();
        has_idle_workers
            && self.row_len() >= self.shortest_in_rounds()
            && self.arithmetic != Arithmetic::Float
            && !self.clamps()
    }

    fn shortest_in_rounds(&self) -> usize {
        SHORTEST_IN_ROUNDS * self.order().key_words().pow(2)
    }

    /// Whether the elements are halves that are counted in vectors.
    fn clamps(&self) -> bool {
        self.order().on_floats && self.rows.dtype() == sim::DType::F16
    }

    fn search_rounds(&self, pricer: &mut Pricer<Self>, target: &Target) {
        let placement = pricer.placement;
        let part_len = |layout| self.row_len() / self.parts(placement, layout);
        let fan_ins = |layout| likely_fan_ins(target, self.parts(placement, layout), sum_cycles(target));
        let plan = |layout, bits| Plan::MedianRounds { layout, bits, fan_in: fan_ins(layout)[0] };
        let likeliest = |layout| plan(layout, self.likely_bits(part_len(layout))[0]);

        let is_long = self.row_len() / self.most_parts(target) >= LONG_PART;
        pricer.descend(
            self.layouts(target, placement).take(if is_long { 1 } else { usize::MAX }).map(likeliest),
        );
        // Other digits could overtake a plan within tiles, so they are tried even if one of those leads.
        let layout = match pricer.best() {
            Some((Plan::MedianRounds { layout, .. }, _)) => layout,
            _ => self.layouts(target, placement).next().expect("there is a spread"),
        };
        pricer.offer_all(self.likely_bits(part_len(layout)).into_iter().map(|bits| plan(layout, bits)));
        if let Some((Plan::MedianRounds { bits, .. }, _)) = pricer.best() {
            pricer.offer_all(fan_ins(layout).into_iter().map(|fan_in| Plan::MedianRounds {
                layout,
                bits,
                fan_in,
            }));
        }
    }

    /// Plans that rank across ever fewer tiles, from a tile for each element down to two for each row.
    /// There are none if the comparisons alone would take longer than the best plan so far.
    fn rankings(&self, pricer: &Pricer<Self>) -> Vec<Plan> {
        let (target, rows, len) = (pricer.graph.target(), self.rows.shape()[0], self.row_len());
        let vectors = len / if self.order().on_floats { target.lanes(self.rows.dtype()) } else { 1 };
        let could_win = |parts: usize| {
            let slots = (len.div_ceil(parts.max(1)) * vectors * LEAST_COUNT_SLOTS / target.workers) as u64;
            parts > 1 && pricer.best().is_none_or(|(_, cycles)| slots * target.slot_cycles() < cycles)
        };
        let plan = |parts| Plan::MedianRanks {
            tiles: parts * rows,
            fan_in: likely_fan_ins(target, parts, sum_cycles(target))[0],
        };
        // Sending a row to other chips costs more than their tiles save.
        let tiles = if 2 * rows <= target.tiles { target.tiles } else { target.total_tiles() };
        let most =
            (SHORTEST_ACROSS..=LONGEST_RANKED_ACROSS).contains(&len).then_some((tiles / rows).min(len));
        std::iter::successors(most, |parts| Some(parts.div_ceil(2)))
            .take_while(|&parts| could_win(parts))
            .map(plan)
            .collect()
    }

    /// The digits that could win, the likeliest first. A longer part repays more bins, and only short
    /// digits can be counted in vectors.
    fn likely_bits(&self, part_len: usize) -> Vec<u32> {
        let mut bits = match (self.arithmetic, part_len) {
            (Arithmetic::Float, ..LONG_PART) => return vec![3, 2],
            (Arithmetic::Float, _) => return vec![2, 1],
            (_, ..128) => vec![6, 4, 8],
            (_, 128..LONG_PART) => vec![6, 8],
            // Integer counts are added one at a time, so each bin costs more.
            (_, LONG_PART..768) | (Arithmetic::Uint, 768..4096) => vec![8, 6],
            (_, 768..4096) => vec![8],
            _ => vec![8, 11],
        };
        bits.extend([2, 1].into_iter().filter(|_| self.clamps() && part_len >= 2 * LONG_PART));
        bits
    }

    /// The most tiles that it could pay to cut a row between.
    fn most_parts(&self, target: &Target) -> usize {
        let (rows, len) = (self.rows.shape()[0], self.row_len());
        if len < self.shortest_in_rounds() {
            1
        } else {
            (target.total_tiles() / rows).min(len.div_ceil(SHORTEST_PART)).max(1)
        }
    }

    fn parts(&self, placement: &Placement, layout: Layout) -> usize {
        match layout {
            Layout::Spread { tiles } => (tiles / self.rows.shape()[0]).max(1),
            _ => placement.in_order.as_ref().map_or(1, Vec::len),
        }
    }

    /// Layouts for rounds on ever fewer tiles. One row that is spread evenly already starts where it is.
    fn layouts(&self, target: &Target, placement: &Placement) -> impl Iterator<Item = Layout> + use<> {
        let rows = self.rows.shape()[0];
        let stays = rows == 1
            && placement.in_order.is_some()
            && !is_uneven(target, self.rows.len(), placement.largest_share);
        let most = target.total_tiles();
        let spreads = tile_counts(self.most_parts(target))
            .map(move |parts| Layout::Spread { tiles: most.min(parts * rows) });
        stays.then_some(Layout::InPlace).into_iter().chain(spreads.skip(usize::from(stays)))
    }
}
