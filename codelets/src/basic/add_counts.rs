//! Adds new counts to running totals.

use sim::prelude::*;

use super::matrix::{counts_as, seeded_counts};
use crate::entry::{Entry, expect};

/// Adds `counts` to `totals`, both `f32` or both `u32`. A `u32` total that overflows stops the run.
#[derive(Clone, Copy, Debug, Hash)]
pub struct AddCounts(pub DType);

pub(crate) const ENTRY: Entry = Entry {
    name: "add_counts",
    summary: "Adds new counts to running totals, and traps if a u32 total overflows",
    dtypes: &[DType::F32, DType::U32],
    has_uint_form: false,
    check: |request| {
        let (counts, typed) = (seeded_counts(request)?, |counts: &[u32]| counts_as(request.dtype, counts));
        let totals: Vec<u32> = counts.iter().rev().copied().collect();
        let sums: Vec<u32> = counts.iter().zip(&totals).map(|(count, total)| count + total).collect();
        let bench =
            Bench::new(AddCounts(request.dtype)).target(&request.target).offset("counts", request.offset);
        expect(
            bench.tensor("counts", typed(&counts)).tensor("totals", typed(&totals)).run()?,
            "totals",
            typed(&sums),
        )
    },
};

impl Vertex for AddCounts {
    fn name(&self) -> &'static str {
        ENTRY.name
    }

    fn fields(&self) -> Vec<Field> {
        vec![Field::input("counts", self.0), Field::in_out("totals", self.0).len_of("counts", 0)]
    }

    fn run(&self, tile: &mut Tile) {
        if self.0 == DType::F32 {
            in_pieces::<f32>(tile, |w, counts, totals| {
                w.repeat(counts.len(), |op| {
                    let (count, total) = (op.load(counts), op.load(totals));
                    let total = op.add(total, count);
                    op.store(totals, total);
                });
            });
        } else {
            in_pieces::<u32>(tile, |w, counts, totals| {
                let none = w.constant(0);
                let wrapped = w.fold(counts.len(), none, |op, wrapped| {
                    let (count, total) = (op.load(counts), op.load(totals));
                    let total = op.iadd(total, count);
                    op.store(totals, total);
                    let wraps = op.ult(total, count);
                    op.ior(wrapped, wraps)
                });
                w.trap_if(wrapped, "a u32 bin would overflow: its count passes 4294967295");
            });
        }
    }
}

/// Gives each worker its part of both fields, in pieces that one hardware repeat can take.
fn in_pieces<T: sim::Element>(tile: &mut Tile, add: impl Fn(&mut Worker, Span<T>, Span<T, Write>) + Sync) {
    let (counts, totals) = (tile.input::<T>("counts"), tile.output::<T>("totals"));
    tile.each_worker(|w| {
        w.add_slots("loading the vertex state and leaving", 12);
        let (part, most) = (w.my_part(counts.len(), 1), w.target().max_repeat_count);
        let totals = w.claim(totals.slice(part.clone()));
        for (counts, totals) in counts.slice(part).chunks(most).zip(totals.chunks(most)) {
            add(w, counts, totals);
        }
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_adds() {
        super::super::matrix::sweep(&ENTRY, &[1]);
    }

    #[test]
    fn a_total_may_reach_the_largest_u32_but_not_pass_it() {
        let bench = Bench::new(AddCounts(DType::U32)).input("totals", &[7, u32::MAX - 2]);
        let add = |count: u32| bench.clone().input("counts", &[1, count]).run();
        assert_eq!(add(2).unwrap().output::<u32>("totals"), [8, u32::MAX]);
        assert!(add(3).unwrap_err().to_string().contains("would overflow"));
    }
}
