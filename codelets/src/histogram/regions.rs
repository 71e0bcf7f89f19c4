//! PopLibs' histogram vertex for data in pieces.

use sim::Target;
use sim::prelude::*;

use super::Counting;
use super::counter::{Counter, Data, form_bins, with_counter};
use super::ends::REGIONS;
use super::model;
use crate::entry::Entry;
use crate::keys::Bits;

/// The most elements in one region of a Poplar vector list.
const LONGEST_LISTED_REGION: usize = 2047;

/// Counts the regions of `data` into `counts`, one more than its `levels`, on one worker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct HistogramRegions {
    how: Counting,
    longest_region: usize,
}

pub(crate) const ENTRY: Entry = Entry {
    name: "histogram_regions",
    summary: "PopLibs' histogram: one worker scans a list of regions for every level",
    dtypes: &[DType::F16, DType::F32],
    has_uint_form: true,
    check: |request| {
        let vertex = HistogramRegions::new(model::counting(request), &request.target);
        model::check(request, vertex, request.regions)
    },
};

impl Vertex for HistogramRegions {
    fn name(&self) -> &'static str {
        ENTRY.name
    }

    fn fields(&self) -> Vec<Field> {
        self.how.fields_with(Field::regions("data", self.how.dtype).longest_region(self.longest_region))
    }

    fn workers(&self) -> Workers {
        Workers::One
    }

    fn run(&self, tile: &mut Tile) {
        with_counter!(self.how, self.count(tile))
    }
}

impl HistogramRegions {
    /// The vertex, with regions cut to fit a list's length field and the target's repeat count.
    pub fn new(how: Counting, target: &Target) -> Self {
        let lanes = target.lanes(how.dtype);
        let repeat = target.max_repeat_count * if how.uint { 1 } else { lanes };
        Self { how, longest_region: repeat.min(LONGEST_LISTED_REGION / lanes * lanes) }
    }

    fn count<K: Counter>(&self, tile: &mut Tile) {
        match self.how.dtype {
            DType::F16 => self.count_as::<K, f16>(tile, Data::Halves),
            _ => self.count_as::<K, f32>(tile, Data::Singles),
        }
    }

    fn count_as<K: Counter, T: Float>(&self, tile: &mut Tile, listed: fn(sim::Regions<T>) -> Data) {
        let (data, levels) = (tile.regions::<T>("data"), Bits::input(tile, "levels", T::DTYPE));
        let (how, counts) = (self.how, tile.output::<K::Count>("counts"));
        tile.each_worker(|w| {
            w.add_slots("loading the vertex state and leaving", how.by_type(4, 6));
            w.add_slots("adding up the regions' lengths", 3 * data.count());
            // The first region's pointer and length stay in registers.
            let unpacking = w
                .sum_regions(data, |len, head| how.by_type(4, 2) + REGIONS.of(how, len, head))
                .saturating_sub(how.by_type(2, 1));
            let (counter, counts) = (K::new(w, how), w.claim(counts));
            w.each(0..levels.len(), |w, level| {
                w.add_slots("unpacking each region", unpacking);
                let below = counter.below(w, levels, level, listed(data));
                w.store(counts, level, below);
            });
            form_bins(w, counts, &[], data.elements());
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_counts_as_the_model_does() {
        for regions in [1, 3] {
            model::sweep(|how, _, target| HistogramRegions::new(how, target), regions);
        }
    }
}
