//! A copy with the combined load and store.

use sim::BenchRun;
use sim::prelude::*;

use super::blocks::for_my_blocks;
use crate::entry::{CheckError, Entry, Request, expect};

pub(crate) const ENTRY: Entry = Entry {
    name: "copy",
    summary: "Copies an array, at one slot a vector.",
    dtypes: &[DType::F32],
    has_uint_form: false,
    check,
};

/// Copies `from` to `to`.
#[derive(Clone, Hash)]
pub struct CopyVectors;

impl Vertex for CopyVectors {
    fn name(&self) -> &'static str {
        ENTRY.name
    }

    fn fields(&self) -> Vec<Field> {
        vec![
            Field::input("from", DType::F32).aligned(),
            Field::output("to", DType::F32).len_of("from", 0).aligned(),
        ]
    }

    fn run(&self, tile: &mut Tile) {
        let (from, to) = (tile.input::<f32>("from"), tile.output::<f32>("to"));
        let lanes = tile.target().lanes(DType::F32);
        tile.each_worker(|w| {
            for_my_blocks(w, (from.len(), lanes), 2, |w, block| {
                let to = w.claim(to.slice(block.clone()));
                w.repeat_over(from.slice(block), |op, x| op.store_paired(to, x));
            });
        });
    }
}

fn check(request: &Request) -> Result<BenchRun, CheckError> {
    let (bench, data) = (Bench::new(CopyVectors).target(&request.target), request.data()?);
    expect(bench.offset("from", request.offset).tensor("from", data.clone()).run()?, "to", data)
}

#[test]
fn takes_one_slot_a_vector() {
    assert_eq!(super::exact_data::sweep(&ENTRY, 1), Some(1.0));
}
