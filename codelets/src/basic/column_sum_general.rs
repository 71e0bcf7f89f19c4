//! PopLibs' column sum for any width, alignment and type.

use sim::prelude::*;

use super::matrix::{self, Rows};
use crate::entry::{CheckError, Entry};

/// What it takes to find a region's pointer and length, for each group of columns.
const REGION_SLOTS: usize = 10;

/// Sums the columns of `matrix` into `sums` on one worker.
///
/// PopLibs' vertex walks a list of regions and realigns every row, which takes far longer than the adds.
/// That work is charged as added slots, taken from Graphcore's estimate of the vertex.
#[derive(Clone, Copy, Debug, Hash)]
pub struct ColumnSumGeneral {
    /// `f32`, `i32` or `u32`.
    pub dtype: DType,
    /// Where the rows are.
    pub rows: Rows,
    /// How many regions the rows are listed as.
    pub regions: usize,
}

pub(crate) const ENTRY: Entry = Entry {
    name: "column_sum_general",
    summary: "Sums rows of any width and type that are listed as regions",
    dtypes: &[DType::F32, DType::I32, DType::U32],
    has_uint_form: false,
    check: |request| {
        let (dtype, regions) = (request.dtype, request.regions);
        if !(1..=request.elements).contains(&regions) {
            return Err(CheckError::BadRequest(
                "there must be at least one region, and an element for each".into(),
            ));
        }
        matrix::check(request, request.levels, |rows| ColumnSumGeneral { dtype, rows, regions })
    },
};

impl Vertex for ColumnSumGeneral {
    fn name(&self) -> &'static str {
        ENTRY.name
    }

    fn fields(&self) -> Vec<Field> {
        Rows::fields(self.dtype)
    }

    fn workers(&self) -> Workers {
        Workers::One
    }

    fn run(&self, tile: &mut Tile) {
        match self.dtype {
            DType::F32 => self.rows.sum::<f32>(tile, |w, width| self.charge_floats(w, width)),
            DType::I32 => self.rows.sum::<i32>(tile, |w, width| self.charge_integers(w, width)),
            _ => self.rows.sum::<u32>(tile, |w, width| self.charge_integers(w, width)),
        }
    }
}

impl ColumnSumGeneral {
    /// Floats go four columns at a time, then two, then one.
    fn charge_floats(&self, w: &mut Worker, width: usize) {
        let (Rows { count, pitch }, lanes) = (self.rows, w.target().lanes(DType::F32));
        let (fours, twos, ones) = (width / 4, width / 2 % 2, width % 2);
        // Each pass that `sum_rows` makes down the rows already pays a slot a row, and 6 more.
        let in_vectors = count == 1 || pitch.is_multiple_of(lanes);
        let passes = if in_vectors { width / lanes + (width % lanes).count_ones() as usize } else { width };
        let listing = (fours + twos + ones) * REGION_SLOTS * self.regions;
        w.add_slots("loading the vertex state and leaving", 61);
        w.add_slots(
            "walking the regions",
            (listing + 11 * fours + 9 * twos + 7 * ones).saturating_sub(6 * passes),
        );
        w.add_slots("finding and realigning each row", count * (9 * fours + 6 * (twos + ones) - passes));
    }

    /// Integers go a column at a time, in compiled code.
    fn charge_integers(&self, w: &mut Worker, width: usize) {
        w.add_slots("loading the vertex state and leaving", 57);
        w.add_slots("walking the regions", width * (4 + REGION_SLOTS * self.regions));
        w.add_slots("finding each row", width * 6 * self.rows.count);
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn it_sums() {
        super::matrix::sweep(&super::ENTRY, &[1, 2, 3, 4, 7, 18]);
    }
}
