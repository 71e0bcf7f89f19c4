//! `x += scale * v`, in place: PopLibs' scaled add, and BLAS's axpy.

use sim::BenchRun;
use sim::prelude::*;

use super::blocks::for_my_blocks;
use super::exact_data::{pairwise, typed, whole_numbers};
use crate::entry::{CheckError, Entry, Request, expect};

/// What PopLibs' assembly takes outside its loop, beyond what is spelt out here.
const FURTHER_SETUP_SLOTS: usize = 7;

pub(crate) const ENTRY: Entry = Entry {
    name: "scaled_add",
    summary: "Adds a multiple of one array to another, in place.",
    dtypes: &[DType::F32],
    has_uint_form: false,
    check,
};

/// Adds `scale * v` to `x`.
#[derive(Clone, Hash)]
pub struct ScaledAdd;

impl Vertex for ScaledAdd {
    fn name(&self) -> &'static str {
        ENTRY.name
    }

    fn fields(&self) -> Vec<Field> {
        vec![
            Field::in_out("x", DType::F32).aligned(),
            Field::input("v", DType::F32).len_of("x", 0).aligned(),
            Field::input("scale", DType::F32).len(1),
        ]
    }

    fn run(&self, tile: &mut Tile) {
        let (x, v, scale) = (tile.output::<f32>("x"), tile.input::<f32>("v"), tile.input::<f32>("scale"));
        let lanes = tile.target().lanes(DType::F32);
        tile.each_worker(|w| {
            w.add_slots("the rest of PopLibs' set-up", FURTHER_SETUP_SLOTS);
            let scale = w.load(scale, 0);
            for_my_blocks(w, (x.len(), lanes), 2, |w, block| {
                let x = w.claim(x.slice(block.clone()));
                w.repeat_over(v.slice(block), |op, v| {
                    let old = op.load(x);
                    let new = op.axpy(scale, v, old);
                    op.store(x, new);
                });
            });
        });
    }
}

fn check(request: &Request) -> Result<BenchRun, CheckError> {
    let (x, v) = (whole_numbers(request, 0)?, whole_numbers(request, 1)?);
    let bench = Bench::new(ScaledAdd).target(&request.target).offset("x", request.offset);
    let run = bench.tensor("x", typed(request, &x)).input("v", &v).input("scale", &[1.5f32]).run()?;
    expect(run, "x", pairwise(request, &x, &v, |x, v| x + 1.5 * v))
}

#[test]
fn takes_three_slots_a_vector() {
    assert_eq!(super::exact_data::sweep(&ENTRY, 1), Some(3.0));
}
