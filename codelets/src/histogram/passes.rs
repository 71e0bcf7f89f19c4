//! `histogram_passes`: a vector pass over the data for each of a few levels.

use sim::BenchRun;
use sim::prelude::*;

use super::few_levels::{FewLevels, in_turn, promised};
use super::model::{check_padded, even_levels, few_levels};
use crate::entry::{CheckError, Entry, Request};

/// Three pointers, a length, a test for ragged ends, and the exit.
const STATE_SLOTS: usize = 6;
/// A NaN has its piece counted twice. Halving a part of this many vectors keeps that under twice the cycles.
const VECTORS_WORTH_HALVING: usize = 128;

/// Counts `data` into one more bin than there are levels.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct HistogramPasses(pub FewLevels);

impl Vertex for HistogramPasses {
    fn name(&self) -> &'static str {
        ENTRY.name
    }

    fn fields(&self) -> Vec<Field> {
        [Field::input("data", self.0.dtype)].into_iter().chain(self.0.fields()).collect()
    }

    fn table_bytes(&self) -> usize {
        self.0.table_bytes()
    }

    fn run(&self, tile: &mut Tile) {
        if self.0.dtype == DType::F16 { self.count::<f16>(tile) } else { self.count::<f32>(tile) }
    }
}

impl HistogramPasses {
    fn count<T: Float>(&self, tile: &mut Tile) {
        let (Self(few), lanes) = (self, tile.target().lanes(T::DTYPE));
        let (data, reached) = (tile.input::<T>("data"), tile.output::<f32>("reached"));
        tile.each_worker(|w| {
            w.add_slots("load the vertex state and exit", STATE_SLOTS);
            let (mine, row) =
                (data.slice(w.my_part(data.len(), lanes)), w.claim(reached.row(w.id(), few.levels.len())));
            // With more levels, those that follow the first spend no time on clamping a NaN.
            let is_halved = T::DTYPE == DType::F16
                && few.levels.len() <= 2
                && mine.len() >= VECTORS_WORTH_HALVING * lanes;
            let pieces = mine.len().div_ceil(few.longest::<T>(w)).max(1 + usize::from(is_halved));
            let each = mine.len().div_ceil(pieces).next_multiple_of(lanes);
            in_turn(w, 0..pieces, |w, number| {
                let piece = mine.slice(mine.len().min(number * each)..mine.len().min((number + 1) * each));
                let len = w.constant(piece.len() as f32);
                few.count(w, (promised(w, piece), len), |w, level, mut count| {
                    if number > 0 {
                        let so_far = w.load(row, level);
                        count = w.add(so_far, count);
                    }
                    w.store(row, level, count);
                });
            });
        });
        few.form_bins(tile, data.len());
    }
}

pub(crate) const ENTRY: Entry = Entry {
    name: "histogram_passes",
    summary: "a histogram of a few levels that it holds itself, by a vector pass for each",
    dtypes: &[DType::F16, DType::F32],
    has_uint_form: false,
    check,
};

fn check(request: &Request) -> Result<BenchRun, CheckError> {
    let levels = even_levels(request, -1.5)?;
    let few = few_levels(request, &levels);
    check_padded(request, HistogramPasses(few.clone()), (request.data()?, &levels), few.width)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_as_a_plain_model_does() {
        ENTRY.sweep(&[(0, 1), (5, 1), (100, 2), (3333, 1), (333, 7)]);
    }

    #[test]
    fn counts_awkward_values() {
        super::super::model::sweep_few_levels(|few| Some(HistogramPasses(few)));
    }
}
