//! Finds the K-th best key of each row as a median would be found, and sorts only the elements that pass it.

use codelets::median::{MedianCensus, Order};
use codelets::top_k::{TopKKeep, TopKKeys};
use sim::DType;

use super::TopKJob;
use crate::median::baseline::sort::Pairs;
use crate::median::rounds::{Rounds, Shape};
use crate::options::Arithmetic;
use crate::parts::placement::Placement;
use crate::planner::Sketch;
use crate::{Layout, Result};

impl TopKJob {
    pub(super) fn by_threshold(
        &self,
        sketch: &mut Sketch,
        placement: &Placement,
        tiles: usize,
        bits: u32,
        fan_in: usize,
    ) -> Result<Pairs> {
        let (ranking, k, rows) = (self.ranking, self.k, self.rows.shape()[0]);
        // Keys are integers in every mode, which decides only how they are counted.
        let counting = if self.arithmetic == Arithmetic::Uint { Arithmetic::Uint } else { Arithmetic::Exact };
        let (shape, ranks) = (Shape { layout: Layout::Spread { tiles }, bits, fan_in }, [k - 1]);
        let mut rounds = Rounds::new(&self.rows, placement, shape, counting, &ranks, sketch)?;

        let (ranked, set) =
            (sketch.graph.add_like("ranked", ranking.key_type(), &rounds.data)?, sketch.stage("keys"));
        rounds.add_array(sketch, set, TopKKeys(ranking), "data").connect_each(
            "keys",
            &ranked,
            rounds.parts.clone(),
        );
        let elements = std::mem::replace(&mut rounds.data, ranked);
        let order = Order { dtype: ranking.key_type(), on_floats: false };
        let threshold = rounds.settle(sketch, order, if ranking.dtype == DType::F16 { 16 } else { 32 })?;
        let census = MedianCensus { order, needs_below: true, workers: sketch.graph.target().workers };
        let census = rounds.census(sketch, census, &threshold)?;

        let keep = TopKKeep::new(sketch.graph.target(), ranking, k, rounds.levels());
        let (shares, set) = (rounds.table(sketch, "kept", DType::U32, keep.width())?, sketch.stage("keep"));
        let array = rounds.add_array(sketch, set, keep, "ranked").connect_each(
            "data",
            &elements,
            rounds.parts.clone(),
        );
        rounds.connect_census(array, &threshold, &census, 0).connect_each(
            "counts",
            &shares.all,
            shares.each_row(),
        );
        let kept = rounds
            .sum(sketch, shares)?
            .pop()
            .expect("the leaves, at least")
            .all
            .reshape(&[rows, keep.width()])?;

        let values = kept.slice(1, 0..k * ranking.words())?.reshape(&[rows, k, ranking.words()])?;
        let indices = kept.slice(1, keep.first_index()..keep.first_index() + k)?;
        let listing = self.listing(
            sketch.graph.target(),
            k,
            (tiles / rows).max(1).min(k.div_ceil(super::search::SHORTEST_PART)),
            false,
        );
        self.select_and_merge(sketch, placement, &values, Some(&indices), listing)
    }
}
