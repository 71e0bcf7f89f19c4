//! Median plans. They select rather than sort, and take as long on sorted or tied data as on any other.

use codelets::median::{MedianRows, MedianShared, Order, Selection};
use sim::{Graph, Vertex};

use super::extreme::Placement;
use super::{Plannable, Pricer, Sketch, check_tiles, compares_floats, fan_ins, tile_counts, unsuitable};
use crate::job::{MedianJob, Picked};
use crate::options::Arithmetic;
use crate::{Layout, Plan, Result, Select};

/// No target's repeat body holds a network for a longer row.
const LONGEST_NETWORK: usize = 64;
/// Ranking takes time in the square of the row's length, so it is refused past this.
const LONGEST_RANKED: usize = 4096;
/// Rows shorter than this are not worth a sync for each digit.
const SHORTEST_IN_ROUNDS: usize = 128;

impl Plannable for MedianJob {
    type Placement = Placement;

    const POPLIBS_DIFFERS: Option<&'static str> =
        Some("its sort is not stable, so a tied median's index could differ");

    fn placement(&self, graph: &Graph) -> Result<Placement> {
        Placement::of(graph, &self.rows)
    }

    fn row_len(&self) -> usize {
        self.rows.shape()[1]
    }

    fn build(&self, placement: &Placement, plan: &Plan, sketch: &mut Sketch) -> Result<Picked> {
        match *plan {
            Plan::Median { tiles, select } => self.within_tiles(placement, tiles, select, sketch),
            Plan::MedianRounds { layout, bits, fan_in } => {
                self.in_rounds(placement, layout, bits, fan_in, sketch)
            }
            _ => unsuitable("a median takes a `Median` or `MedianRounds` plan"),
        }
    }

    fn search(&self, pricer: &mut Pricer<Self>) {
        let (target, rows, len) = (pricer.graph.target().clone(), self.rows.shape()[0], self.row_len());
        let (tiles, bits) = (rows.min(target.total_tiles()), self.order().key_bits() as usize);
        let (rows_each, fits) =
            (rows.div_ceil(tiles), (len * self.rows.dtype().bytes()) as u64 <= target.tile_bytes);
        let can_go_in_rounds = rows * 2 <= target.total_tiles() && len >= SHORTEST_IN_ROUNDS;
        let few_rows = rows_each < 3 * target.workers && len > 4;
        for (select, could_win) in [
            (Select::Network, len <= 16),
            (Select::Ranks, len <= bits + 4),
            (Select::Bisection, len + 4 >= bits && (rows_each > 1 || len < 64)),
            (Select::SharedRanks, few_rows && len <= 2 * bits * target.workers),
            (Select::SharedBisection, few_rows && len > bits && (fits || !can_go_in_rounds)),
        ] {
            if could_win {
                pricer.offer(Plan::Median { tiles, select });
            }
        }
        if let Some((Plan::Median { select, .. }, _)) = pricer.best().filter(|_| self.rows.len() <= 1 << 14) {
            tile_counts(tiles).take(3).for_each(|tiles| pricer.offer(Plan::Median { tiles, select }));
        }
        if !can_go_in_rounds {
            return;
        }

        let held = pricer.placement.ranges_in_order();
        let parts_of = |layout| match layout {
            Layout::Spread { tiles } => tiles / rows,
            _ => held.unwrap_or(1),
        };
        let first_bits = if self.arithmetic == Arithmetic::Float { 1 } else { 6 };
        let most = (target.total_tiles() / rows).min(len.div_ceil(64));
        let in_place = (rows == 1 && held.is_some()).then_some(Layout::InPlace);
        let spreads = tile_counts(most)
            .take(if len / most > 512 { 1 } else { 3 })
            .map(|parts| Layout::Spread { tiles: parts * rows });
        let layouts: Vec<_> = in_place
            .into_iter()
            .chain(spreads)
            .map(|layout| (layout, fan_ins(parts_of(layout), 64)))
            .collect();
        layouts.iter().for_each(|(layout, fan_ins)| {
            pricer.offer(Plan::MedianRounds { layout: *layout, bits: first_bits, fan_in: fan_ins[0] })
        });
        let Some((Plan::MedianRounds { layout, fan_in, .. }, _)) = pricer.best() else { return };
        [8, 4, 1].into_iter().for_each(|bits| pricer.offer(Plan::MedianRounds { layout, bits, fan_in }));
    }
}

impl MedianJob {
    pub(super) fn order(&self) -> Order {
        Order { dtype: self.rows.dtype(), on_floats: compares_floats(&self.rows, self.arithmetic) }
    }

    fn within_tiles(
        &self,
        placement: &Placement,
        tiles: usize,
        select: Select,
        sketch: &mut Sketch,
    ) -> Result<Picked> {
        let (order, len, workers) = (self.order(), self.row_len(), sketch.graph.target().workers);
        check_tiles(sketch.graph, tiles)?;
        if select == Select::Network && (order.key_words() > 1 || len > LONGEST_NETWORK) {
            return unsuitable(format!(
                "a `Network` takes rows of at most {LONGEST_NETWORK} elements of at most 32 bits"
            ));
        } else if matches!(select, Select::Ranks | Select::SharedRanks) && len > LONGEST_RANKED {
            return unsuitable(format!("`{select:?}` takes rows of at most {LONGEST_RANKED} elements"));
        }
        let parts =
            placement.parts(&self.rows, Layout::Spread { tiles: tiles.min(self.rows.shape()[0]) }, sketch)?;
        let results =
            sketch.results(order.dtype, parts.iter().map(|(range, tile)| (range.len() / len, *tile)))?;
        let set = sketch.stage("select");
        for index in sketch.pick(parts.iter().map(|(range, tile)| (*tile, range.len()))) {
            let ((range, tile), rows) = (parts[index].clone(), parts[index].0.len() / len);
            let by_worker = |selection| MedianRows { order, selection, rows, len, workers }.into();
            let vertex: Box<dyn Vertex> = match select {
                Select::Network => by_worker(Selection::Network),
                Select::Ranks => by_worker(Selection::Ranks),
                Select::Bisection => by_worker(Selection::Bisection),
                _ => {
                    MedianShared { order, by_rank: select == Select::SharedRanks, rows, len, workers }.into()
                }
            };
            let own = results.slice(range.start / len..range.end / len)?;
            own.connect(sketch.graph.add_vertex(set, tile, vertex).connect("data", &self.rows.range(range)?));
        }
        results.picked()
    }
}
