//! Loads that each need the one before, which measure the latency of tile memory.

use sim::prelude::*;
use sim::{BenchRun, HostTensor};

use crate::entry::{CheckError, Entry, Request, expect};

pub(crate) const ENTRY: Entry = Entry {
    name: "pointer_chase",
    summary: "Follows a chain of indices on one worker, one dependent load a slot.",
    dtypes: &[DType::U32],
    has_uint_form: false,
    check,
};

/// From element 0, follows `next` once for each of its elements, and writes where it stops to `end`.
#[derive(Clone, Hash)]
pub struct PointerChase;

impl Vertex for PointerChase {
    fn name(&self) -> &'static str {
        ENTRY.name
    }

    fn fields(&self) -> Vec<Field> {
        vec![Field::input("next", DType::U32), Field::output("end", DType::U32).len(1)]
    }

    fn workers(&self) -> Workers {
        Workers::One
    }

    fn run(&self, tile: &mut Tile) {
        let (next, end) = (tile.input::<u32>("next"), tile.output::<u32>("end"));
        tile.each_worker(|w| {
            w.add_slots("fetch the pointers and the length", 3);
            let mut at = w.constant(0);
            w.each(next.chunks(w.target().max_repeat_count), |w, block| {
                at = w.fold(block.len(), at, |op, at| op.load_at(next, at));
            });
            let end = w.claim(end);
            w.store(end, 0, at);
        });
    }
}

fn check(request: &Request) -> Result<BenchRun, CheckError> {
    let words = request.data()?;
    let next: Vec<u32> =
        words.values::<u32>().unwrap_or_default().iter().map(|word| word % request.elements as u32).collect();
    let end = next.iter().fold(0, |at, _| next[at as usize]);
    let bench = Bench::new(PointerChase).target(&request.target).offset("next", request.offset);
    expect(bench.input("next", &next).run()?, "end", HostTensor::vector(&[end]))
}

#[test]
fn takes_one_slot_a_load() {
    assert_eq!(super::exact_data::sweep(&ENTRY, 1), Some(1.0));
}
