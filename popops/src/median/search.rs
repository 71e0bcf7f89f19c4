//! Chooses how a median selects within tiles, and how it counts in rounds across them.

use codelets::median::BITS_BEFORE_KEEPING;
use sim::{DType, Target};

use super::MedianJob;
use super::plans::{LONGEST_RANKED_ACROSS, grain};
use super::rounds::MOST_FLOAT_BITS;
use crate::options::Arithmetic;
use crate::parts::halves::offer_splits;
use crate::parts::placement::Placement;
use crate::planner::search::{is_uneven, likely_fan_ins, rival_fan_ins, sum_cycles};
use crate::planner::{Buildable, Plannable, Pricer, tile_counts};
use crate::{Layout, Plan, Select};

/// Up to this many elements, fewer tiles can save more in the exchange than they lose in selecting.
const SMALL_INPUT: usize = 1 << 14;
/// Rows shorter than this are not worth a tree to rank them across tiles.
const SHORTEST_ACROSS: usize = 6;
/// Two digits of this many bits come before a list is kept, and the first is loaded as a byte.
const BYTE_BITS: u32 = BITS_BEFORE_KEEPING / 2;
/// Three digits of up to this many bits come before a list is kept, in tables of at most a quarter of the size.
const SHORT_BITS: u32 = BITS_BEFORE_KEEPING.div_ceil(3);
/// Digits that settle a key of 16 or 32 bits in few rounds for their size, the leanest in memory first.
const DIGIT_BITS: [u32; 6] = [2, 4, 1, SHORT_BITS, BYTE_BITS, 11];
/// Sharing a row costs a meeting for each bit, which loses once workers have this many rows each.
const MOST_TURNS_SHARED: usize = 3;

impl Plannable for MedianJob {
    fn poplibs_differs(&self) -> Option<&'static str> {
        (self.row_len() > 1).then_some("its sort is not stable, so a tied median's index could differ")
    }

    fn search(&self, pricer: &mut Pricer<Self>) {
        let target = pricer.graph.target().clone();
        // One tile cannot keep up with as many as it has workers, once each of those has a long part.
        if self.most_parts(&target) <= target.workers || self.row_len() < long_part(&target) * target.workers
        {
            self.search_within_tiles(pricer, &target);
        }
        if self.could_count_in_rounds(&target) {
            self.search_rounds(pricer, &target);
        }
        pricer.descend(self.rankings(pricer));
        let within = pricer.best().and_then(|(plan, _)| match plan {
            Plan::Median { tiles, select } => Some((select, self.selection(select, tiles, &target))),
            _ => None,
        });
        let selection = within.and_then(|(_, selection)| selection);
        offer_splits(pricer, selection.map_or(1, |_| target.workers * grain(selection)));
        if let Some((select, _)) = within {
            // A vertex for each row that crosses tiles only pays where joining them would cross a link too.
            pricer.offer_all(in_place(pricer.placement, select).take(target.chips));
        }
        // Rows of one element need no sort, and PopLibs only copies them.
        pricer.offer_all(self.poplibs_differs().is_none().then_some(Plan::Poplibs));
    }

    fn rivals(&self, pricer: &Pricer<Self>) -> Vec<Plan> {
        let (target, placement) = (pricer.graph.target(), pricer.placement);
        let tiles = self.rows.shape()[0].min(target.total_tiles());
        let (could_share, could_rank) =
            (self.could_share(target), self.row_len() <= self.longest_ranked(target));
        let quadratic = [
            (Select::Network, true),
            (Select::Ranks, could_rank),
            (Select::SharedRanks, could_rank && could_share),
        ];
        let linear =
            [(Select::Bisection, true), (Select::Digits, true), (Select::SharedBisection, could_share)];
        let [quadratic, linear] = [quadratic, linear].map(those_that_could);
        let mut rivals =
            Vec::from_iter(quadratic.chain(linear.clone()).map(|select| Plan::Median { tiles, select }));
        rivals.extend(linear.flat_map(|select| in_place(placement, select)));
        rivals.extend(self.rankings(pricer).into_iter().take(3));
        if self.could_count_in_rounds(target) {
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

fn those_that_could<const N: usize>(selects: [(Select, bool); N]) -> impl Iterator<Item = Select> + Clone {
    selects.into_iter().filter(|&(_, could)| could).map(|(select, _)| select)
}

fn in_place(placement: &Placement, select: Select) -> impl Iterator<Item = Plan> + use<> {
    let suits = placement.in_order.is_some();
    [true, false].into_iter().filter(move |_| suits).map(move |joined| Plan::MedianInPlace { select, joined })
}

/// A tile's part of a row in rounds has no fewer elements than a short digit has values.
const SHORTEST_PART: usize = 1 << SHORT_BITS;

/// From this length, counting a part takes longer than clearing and adding up the workers' tables for a byte. So
/// neither fewer tiles nor shorter digits can pay.
fn long_part(target: &Target) -> usize {
    (target.workers << BYTE_BITS) / target.lanes(DType::F32)
}

impl MedianJob {
    /// Ranking makes a pass for each element, where bisection makes one for each bit and also has the workers meet.
    fn longest_ranked(&self, target: &Target) -> usize {
        2 * self.order().key_bits() as usize * target.workers
    }

    fn search_within_tiles(&self, pricer: &mut Pricer<Self>, target: &Target) {
        let (rows, len, bits) = (self.rows.shape()[0], self.row_len(), self.order().key_bits() as usize);
        let tiles = rows.min(target.total_tiles());
        let rows_each = rows.div_ceil(tiles);
        let plan = |select| Plan::Median { tiles, select };
        let has_network = pricer.offer(plan(Select::Network));
        // No other way beats a network that keeps the workers busy, unless each lane has more elements than a key has bits.
        let lanes = grain(self.selection(Select::Network, tiles, target));
        if !has_network || len > bits * lanes || rows_each < target.workers {
            let could_share = self.could_share(target) && len > 4;
            // Digits beat bisection on any row that is long enough for either, and rounds do if they are offered.
            let (is_alone, has_digits) = (rows_each > 1 || len < SHORTEST_PART, self.has_digits());
            let has_rounds = has_digits && self.could_count_in_rounds(target);
            let could_win = [
                (Select::Ranks, len <= bits + 4 && !has_network),
                (Select::Bisection, len + 4 >= bits && is_alone && !has_digits),
                (Select::Digits, 2 * len >= bits && has_digits && (is_alone || !has_rounds)),
                (Select::SharedRanks, could_share && len <= self.longest_ranked(target)),
                (Select::SharedBisection, could_share && len > bits && !has_rounds),
            ];
            pricer.offer_all(those_that_could(could_win).map(plan));
        }
        if let Some((Plan::Median { select, .. }, _)) =
            pricer.best().filter(|_| self.rows.len() <= SMALL_INPUT)
        {
            pricer.descend(tile_counts(tiles).map(|tiles| Plan::Median { tiles, select }));
        }
    }

    /// Whether there are so few rows that all of a tile's workers might take each together.
    fn could_share(&self, target: &Target) -> bool {
        self.rows.shape()[0] < MOST_TURNS_SHARED * target.workers * target.total_tiles()
    }

    /// Whether rounds could win. With each row on one tile, they only do where tables beat bisection.
    fn could_count_in_rounds(&self, target: &Target) -> bool {
        let suits_tables = self.arithmetic != Arithmetic::Float && (!self.clamps() || self.ranks.len() > 1);
        self.row_len() >= self.shortest_in_rounds()
            && (self.most_parts(target) > 1 || (self.could_share(target) && suits_tables))
    }

    /// A shorter row is not worth the steps of each digit. Wide elements have twice as many, which ties make slow.
    fn shortest_in_rounds(&self) -> usize {
        2 * SHORTEST_PART * self.order().key_words().pow(2)
    }

    /// Whether the elements are halves that are counted in vectors.
    fn clamps(&self) -> bool {
        self.order().on_floats && self.rows.dtype() == DType::F16
    }

    fn search_rounds(&self, pricer: &mut Pricer<Self>, target: &Target) {
        let placement = pricer.placement;
        let likely_bits = |layout| self.likely_bits(target, self.row_len() / self.parts(placement, layout));
        let fan_ins = |layout| likely_fan_ins(target, self.parts(placement, layout), sum_cycles(target));
        let plan = |layout, bits| Plan::MedianRounds { layout, bits, fan_in: fan_ins(layout)[0] };

        let is_long = self.row_len() / self.most_parts(target) >= long_part(target);
        let layouts = self.layouts(target, placement).take(if is_long { 1 } else { usize::MAX });
        pricer.descend(layouts.map(|layout| plan(layout, likely_bits(layout)[0])));
        // Other digits could overtake a plan within tiles, so they are tried even if one of those leads.
        let layout = match pricer.best() {
            Some((Plan::MedianRounds { layout, .. }, _)) => layout,
            _ => self.layouts(target, placement).next().expect("there is a spread"),
        };
        pricer.offer_all(likely_bits(layout).into_iter().map(|bits| plan(layout, bits)));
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
            // No count takes under a slot and a half for each vector.
            let slots = (len.div_ceil(parts.max(1)) * vectors * 3 / (2 * target.workers)) as u64;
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

    /// The digits that could win, the likeliest first. Only short digits can be counted in vectors, and their many rounds
    /// beat tables only for long parts of halves.
    fn likely_bits(&self, target: &Target, part_len: usize) -> Vec<u32> {
        let is_long = part_len >= long_part(target);
        match (self.arithmetic, is_long) {
            (Arithmetic::Float, false) => vec![MOST_FLOAT_BITS, 2],
            (Arithmetic::Float, true) => vec![2, 1],
            (_, false) => vec![SHORT_BITS, BYTE_BITS],
            // Integer counts are added one at a time, so each bin costs more.
            (Arithmetic::Uint, true) => vec![BYTE_BITS, SHORT_BITS],
            (_, true) if self.clamps() => vec![BYTE_BITS, 2, 1],
            (_, true) => vec![BYTE_BITS],
        }
    }

    /// The most tiles that it could pay to cut a row between.
    fn most_parts(&self, target: &Target) -> usize {
        let (rows, len) = (self.rows.shape()[0], self.row_len());
        let parts = (target.total_tiles() / rows).min(len.div_ceil(SHORTEST_PART));
        if len < self.shortest_in_rounds() { 1 } else { parts.max(1) }
    }

    fn parts(&self, placement: &Placement, layout: Layout) -> usize {
        match layout {
            Layout::Spread { tiles } => (tiles / self.rows.shape()[0]).max(1),
            _ => placement.in_order.as_ref().map_or(1, Vec::len),
        }
    }

    /// Layouts for rounds on ever fewer tiles. One row that is spread evenly already starts where it is.
    fn layouts(&self, target: &Target, placement: &Placement) -> impl Iterator<Item = Layout> + use<> {
        let (rows, most) = (self.rows.shape()[0], target.total_tiles());
        let stays = rows == 1
            && placement.in_order.is_some()
            && !is_uneven(target, self.rows.len(), placement.largest_share);
        let spreads = tile_counts(self.most_parts(target))
            .map(move |parts| Layout::Spread { tiles: most.min(parts * rows) });
        stays.then_some(Layout::InPlace).into_iter().chain(spreads.skip(usize::from(stays)))
    }
}
