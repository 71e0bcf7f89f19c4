//! The median of rows that span tiles: rounds of counting settle its key, then a census locates it.

use codelets::keys::words_each;
use codelets::median::{MedianCensus, MedianLocate};
use sim::DType;

use super::MedianJob;
use super::rounds::{Rounds, Shape};
use crate::Result;
use crate::parts::placement::Placement;
use crate::parts::table::Picked;
use crate::planner::Sketch;

impl MedianJob {
    pub(super) fn in_rounds(
        &self,
        placement: &Placement,
        shape: Shape,
        sketch: &mut Sketch,
    ) -> Result<Picked> {
        let (order, workers) = (self.order(), sketch.graph.target().workers);
        let mut rounds = Rounds::new(&self.rows, placement, shape, self.arithmetic, &self.ranks, sketch)?;
        let state = rounds.settle(sketch, order, order.key_bits())?;
        let census = rounds.census(sketch, MedianCensus { order, needs_below: false, workers }, &state)?;
        let shares =
            rounds.table(sketch, "shares", DType::U32, self.ranks.len() * (1 + words_each(order.dtype)))?;
        let set = sketch.stage("locate");
        for (number, &rank) in self.ranks.iter().enumerate() {
            let array = rounds.add_array(
                sketch,
                set,
                MedianLocate { order, rank, levels: rounds.levels(), workers },
                "data",
            );
            rounds.connect_census(array, &state, &census, number).connect_each(
                "share",
                &shares.all,
                rounds.of_rank(&shares, number, 1),
            );
        }
        self.unpack(sketch, &mut rounds.tree, shares)
    }
}
