//! PopLibs' sum of a single column.

use sim::prelude::*;

use super::matrix::{self, Rows};
use crate::entry::Entry;

/// Sums the contiguous `f32` elements of `matrix` into the one element of `sums`, on one worker.
#[derive(Clone, Copy, Debug, Hash)]
pub struct ColumnSumContiguous;

pub(crate) const ENTRY: Entry = Entry {
    name: "column_sum_contiguous",
    summary: "Sums one contiguous column of floats, a vector at a time",
    dtypes: &[DType::F32],
    has_uint_form: false,
    check: |request| matrix::check(request, 1, |_| ColumnSumContiguous),
};

impl Vertex for ColumnSumContiguous {
    fn name(&self) -> &'static str {
        ENTRY.name
    }

    fn fields(&self) -> Vec<Field> {
        Rows::fields(DType::F32)
    }

    fn workers(&self) -> Workers {
        Workers::One
    }

    fn run(&self, tile: &mut Tile) {
        let (column, sum) = (tile.input::<f32>("matrix"), tile.output::<f32>("sums"));
        tile.each_worker(|w| {
            w.add_slots("loading the vertex state and leaving", 8);
            w.repeat_over(column, |op, x| op.accumulate(x));
            let (sum, total) = (w.claim(sum), w.take_sum());
            w.store(sum, 0, total);
        });
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn it_sums() {
        super::matrix::sweep(&super::ENTRY, &[1]);
    }
}
