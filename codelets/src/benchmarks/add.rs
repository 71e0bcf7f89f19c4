//! `sum = a + b`, in the loop that PopLibs uses.

use sim::BenchRun;
use sim::prelude::*;

use super::blocks::for_my_blocks;
use super::exact_data::{pairwise, typed, whole_numbers};
use crate::entry::{CheckError, Entry, Request, expect};

/// What PopLibs' assembly takes outside its loop, beyond what is spelt out here.
const FURTHER_SETUP_SLOTS: usize = 15;

pub(crate) const ENTRY: Entry = Entry {
    name: "add",
    summary: "Adds two arrays, at two loads and a store a vector.",
    dtypes: &[DType::F16, DType::F32],
    has_uint_form: false,
    check: |request| check(Add { dtype: request.dtype }, request),
};

/// Writes `a + b` to `sum`.
#[derive(Clone, Hash)]
pub struct Add {
    /// `f16` or `f32`.
    pub dtype: DType,
}

impl Vertex for Add {
    fn name(&self) -> &'static str {
        ENTRY.name
    }

    fn fields(&self) -> Vec<Field> {
        vec![
            Field::input("a", self.dtype).aligned(),
            Field::input("b", self.dtype).len_of("a", 0).aligned(),
            Field::output("sum", self.dtype).len_of("a", 0).aligned(),
        ]
    }

    fn run(&self, tile: &mut Tile) {
        match self.dtype {
            DType::F16 => add::<f16>(tile),
            _ => add::<f32>(tile),
        }
    }
}

fn add<T: Float>(tile: &mut Tile) {
    let (a, b, sum) = (tile.input::<T>("a"), tile.input::<T>("b"), tile.output::<T>("sum"));
    let lanes = tile.target().lanes(T::DTYPE);
    tile.each_worker(|w| {
        w.add_slots("the rest of PopLibs' set-up", FURTHER_SETUP_SLOTS);
        for_my_blocks(w, (a.len(), lanes), 3, |w, block| {
            let (b, sum) = (b.slice(block.clone()), w.claim(sum.slice(block.clone())));
            w.repeat_over(a.slice(block), |op, x| {
                let y = op.load(b);
                let total = op.add(x, y);
                op.store(sum, total);
            });
        });
    });
}

/// Checks any vertex with the fields of [`Add`].
pub(super) fn check(
    vertex: impl Vertex + Clone + 'static,
    request: &Request,
) -> Result<BenchRun, CheckError> {
    let (a, b) = (whole_numbers(request, 0)?, whole_numbers(request, 1)?);
    let bench = Bench::new(vertex).target(&request.target).offset("a", request.offset);
    let run = bench.tensor("a", typed(request, &a)).tensor("b", typed(request, &b)).run()?;
    expect(run, "sum", pairwise(request, &a, &b, |a, b| a + b))
}

#[test]
fn adds_at_three_slots_a_vector() {
    assert_eq!(super::exact_data::sweep(&ENTRY, 1), Some(3.0));
}
