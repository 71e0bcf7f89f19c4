//! PopLibs' fast column sum, for floats in aligned rows.

use sim::prelude::*;

use super::matrix::{self, Rows};
use crate::entry::Entry;

/// Sums the columns of an `f32` `matrix` into `sums` on one worker, a vector of columns at a time.
#[derive(Clone, Copy, Debug, Hash)]
pub struct ColumnSumStrided(pub Rows);

pub(crate) const ENTRY: Entry = Entry {
    name: "column_sum_strided",
    summary: "Sums evenly spaced rows of floats, a vector of columns at a time",
    dtypes: &[DType::F32],
    has_uint_form: false,
    check: |request| matrix::check(request, request.levels, ColumnSumStrided),
};

impl Vertex for ColumnSumStrided {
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
        self.0.sum::<f32>(tile, |w, width| {
            w.add_slots("loading the vertex state and leaving", 16);
            w.add_slots("reading out the accumulators", 4 * width.div_ceil(w.target().lanes(DType::F32)));
        });
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn it_sums() {
        super::matrix::sweep(&super::ENTRY, &[2, 4, 5, 18]);
    }
}
