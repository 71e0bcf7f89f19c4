//! PopLibs' histogram vertex that deals the levels to the workers.

use sim::prelude::*;

use super::Counting;
use super::counter::{Counter, Data, form_bins, with_counter};
use super::ends::{BY_LIMIT, head};
use super::model;
use crate::entry::Entry;
use crate::keys::Bits;

/// Counts contiguous `data` into `counts`, one more than its `levels`. Each worker takes every sixth
/// level and scans all the data for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct HistogramByLimit(pub Counting);

pub(crate) const ENTRY: Entry = Entry {
    name: "histogram_by_limit",
    summary: "PopLibs' histogram: each worker scans all the data for its share of the levels",
    dtypes: &[DType::F16, DType::F32],
    has_uint_form: true,
    check: |request| model::check(request, HistogramByLimit(model::counting(request)), 1),
};

impl Vertex for HistogramByLimit {
    fn name(&self) -> &'static str {
        ENTRY.name
    }

    fn fields(&self) -> Vec<Field> {
        self.0.fields_with(Field::input("data", self.0.dtype))
    }

    fn run(&self, tile: &mut Tile) {
        with_counter!(self.0, self.count(tile))
    }
}

impl HistogramByLimit {
    fn count<K: Counter>(&self, tile: &mut Tile) {
        let data = Bits::input(tile, "data", self.0.dtype);
        let levels = Bits::input(tile, "levels", self.0.level_type());
        let (how, counts) = (self.0, tile.output::<K::Count>("counts"));
        let rewinding = BY_LIMIT.of(how, data.len(), head(how, data, tile.target().lanes(how.dtype)));
        tile.each_worker(|w| {
            w.add_slots("loading the vertex state and leaving", how.by_type(11, 12));
            let counter = K::new(w, how);
            let mine = w.claim(counts.slice(w.id().min(levels.len())..levels.len()).step_by(w.count()));
            w.each((w.id()..levels.len()).step_by(w.count()).enumerate(), |w, (place, level)| {
                w.add_slots("rewinding the data", rewinding);
                let below = counter.below(w, levels, level, Data::Contiguous(data));
                w.store(mine, place, below);
            });
        });
        tile.join(|w| {
            let counts = w.claim(counts);
            form_bins(w, counts, &[], data.len());
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_counts_as_the_model_does() {
        model::sweep(|how, _, _| HistogramByLimit(how), 1);
    }
}
