//! `sum = a + b` on halves, shaped like the kernel that ipu-stack timed on a C600.
//!
//! Only that kernel's timings were seen. Their slope gives four slots a vector, which is the add with no
//! bundles, and their intercept gives the set-up.

use sim::prelude::*;

use super::add::{Add, check};
use super::blocks::for_my_blocks;
use crate::entry::Entry;

/// What the timed kernel spends outside its loop beyond what is spelt out here.
const FURTHER_SETUP_SLOTS: usize = 36;

pub(crate) const ENTRY: Entry = Entry {
    name: "add_unbundled",
    summary: "Adds two arrays of halves with no dual issue, as a kernel timed on a C600 does.",
    dtypes: &[DType::F16],
    has_uint_form: false,
    check: |request| check(AddUnbundled, request),
};

/// Writes `a + b` to `sum`.
#[derive(Clone, Hash)]
pub struct AddUnbundled;

impl Vertex for AddUnbundled {
    fn name(&self) -> &'static str {
        ENTRY.name
    }

    fn fields(&self) -> Vec<Field> {
        Add { dtype: DType::F16 }.fields()
    }

    fn run(&self, tile: &mut Tile) {
        let (a, b, sum) = (tile.input::<f16>("a"), tile.input::<f16>("b"), tile.output::<f16>("sum"));
        let lanes = tile.target().lanes(DType::F16);
        tile.each_worker(|w| {
            w.add_slots("set-up inferred from the timings", FURTHER_SETUP_SLOTS);
            for_my_blocks(w, (a.len(), lanes), 3, |w, block| {
                let (b, sum) = (b.slice(block.clone()), w.claim(sum.slice(block.clone())));
                w.repeat_over(a.slice(block), |op, x| {
                    op.unbundled();
                    let y = op.load(b);
                    let total = op.add(x, y);
                    op.store(sum, total);
                });
            });
        });
    }
}

#[test]
fn adds_at_four_slots_a_vector() {
    assert_eq!(super::exact_data::sweep(&ENTRY, 1), Some(4.0));
}
