//! PopLibs' histogram vertex that deals the data to the workers.

use sim::Target;
use sim::prelude::*;

use super::Counting;
use super::counter::{Counter, Data, form_bins, with_counter};
use super::ends::{BY_DATA, head};
use super::model;
use crate::entry::Entry;
use crate::keys::Bits;

/// Counts contiguous `data` into `counts`, one more than its `levels`. Each worker scans a share of the
/// data for every level, and worker 0 adds up their rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct HistogramByData {
    how: Counting,
    /// The counts of every worker but the first.
    scratch_len: usize,
}

pub(crate) const ENTRY: Entry = Entry {
    name: "histogram_by_data",
    summary: "PopLibs' histogram: each worker scans its share of the data for every level",
    dtypes: &[DType::F16, DType::F32],
    has_uint_form: true,
    check: |request| {
        let vertex = HistogramByData::new(model::counting(request), request.levels, &request.target);
        model::check(request, vertex, 1)
    },
};

impl Vertex for HistogramByData {
    fn name(&self) -> &'static str {
        ENTRY.name
    }

    fn fields(&self) -> Vec<Field> {
        let mut fields = self.how.fields_with(Field::input("data", self.how.dtype));
        fields.push(Field::scratch("rows", self.how.counts(), self.scratch_len));
        fields
    }

    fn run(&self, tile: &mut Tile) {
        with_counter!(self.how, self.count(tile))
    }
}

impl HistogramByData {
    /// The vertex for this many levels.
    pub fn new(how: Counting, levels: usize, target: &Target) -> Self {
        Self { how, scratch_len: target.workers.saturating_sub(1).saturating_mul(levels) }
    }

    fn count<K: Counter>(&self, tile: &mut Tile) {
        let data = Bits::input(tile, "data", self.how.dtype);
        let levels = Bits::input(tile, "levels", self.how.level_type());
        let (counts, rows) = (tile.output::<K::Count>("counts"), tile.output::<K::Count>("rows"));
        let (how, lanes, workers) = (self.how, tile.target().lanes(self.how.dtype), tile.target().workers);
        let head = head(how, data, lanes);
        let vectors = (data.len() - head) / lanes;
        let row = |worker: usize| rows.row(worker - 1, levels.len());
        tile.each_worker(|w| {
            // Worker 0 has the head and the largest share. The assembly gives it the tail too, so it pays for that.
            let edge = |worker: usize| match worker {
                0 => 0,
                _ if worker == workers => data.len(),
                _ => head + (worker * vectors).div_ceil(workers) * lanes,
            };
            let below_levels = if w.id() == 0 { counts.slice(..levels.len()) } else { row(w.id()) };
            let (mine, below_levels) = (data.slice(edge(w.id())..edge(w.id() + 1)), w.claim(below_levels));
            w.add_slots("loading the vertex state, finding a share and leaving", 18);
            let rewinding = if w.id() == 0 { BY_DATA.of(how, data.len(), head) } else { 0 };
            if w.id() == 0 && !how.uint && head + vectors * lanes < data.len() {
                w.add_slots("finding the tail", 4);
            }
            let counter = K::new(w, how);
            w.each(0..levels.len(), |w, level| {
                w.add_slots("rewinding the data", rewinding);
                let below = counter.below(w, levels, level, Data::Contiguous(mine));
                w.store(below_levels, level, below);
            });
        });
        tile.join(|w| {
            let more: Vec<_> = (1..workers).map(|worker| w.share(row(worker))).collect();
            let counts = w.claim(counts);
            form_bins(w, counts, &more, data.len());
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_counts_as_the_model_does() {
        model::sweep(HistogramByData::new, 1);
    }
}
