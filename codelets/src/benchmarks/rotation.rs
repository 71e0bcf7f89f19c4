//! A plane rotation of two rows, in two loops as tessellate-ipu writes it.

use sim::BenchRun;
use sim::prelude::*;

use super::blocks::for_my_blocks;
use super::exact_data::{pairwise, whole_numbers};
use crate::entry::{CheckError, Entry, Request, expect};

pub(crate) const ENTRY: Entry = Entry {
    name: "rotation",
    summary: "Rotates two rows in their plane, with paired loads.",
    dtypes: &[DType::F32],
    has_uint_form: false,
    check,
};

/// Writes `c x - s y` to `new_x` and `s x + c y` to `new_y`, where `angle` holds `c` and `s`.
#[derive(Clone, Hash)]
pub struct Rotation;

impl Vertex for Rotation {
    fn name(&self) -> &'static str {
        ENTRY.name
    }

    fn fields(&self) -> Vec<Field> {
        vec![
            Field::input("x", DType::F32).aligned(),
            Field::input("y", DType::F32).len_of("x", 0).aligned(),
            Field::input("angle", DType::F32).len(2),
            Field::output("new_x", DType::F32).len_of("x", 0).aligned(),
            Field::output("new_y", DType::F32).len_of("x", 0).aligned(),
        ]
    }

    fn run(&self, tile: &mut Tile) {
        let [x, y, angle] = ["x", "y", "angle"].map(|name| tile.input::<f32>(name));
        let [new_x, new_y] = ["new_x", "new_y"].map(|name| tile.output::<f32>(name));
        let lanes = tile.target().lanes(DType::F32);
        tile.each_worker(|w| {
            let (cosine, sine, zero) = (w.load(angle, 0), w.load(angle, 1), w.constant(0.0));
            let minus_sine = w.sub(zero, sine);
            for_my_blocks(w, (x.len(), lanes), 5, |w, block| {
                for (row, of_x, of_y) in [(new_x, cosine, minus_sine), (new_y, sine, cosine)] {
                    let (y, row) = (y.slice(block.clone()), w.claim(row.slice(block.clone())));
                    w.repeat_over(x.slice(block.clone()), |op, x| {
                        let y = op.load_paired(y);
                        let part = op.mul(of_y, y);
                        let rotated = op.axpy(of_x, x, part);
                        op.store(row, rotated);
                    });
                }
            });
        });
    }
}

fn check(request: &Request) -> Result<BenchRun, CheckError> {
    let (x, y) = (whole_numbers(request, 0)?, whole_numbers(request, 1)?);
    let bench = Bench::new(Rotation).target(&request.target).offset("x", request.offset);
    let run = bench.input("x", &x).input("y", &y).input("angle", &[0.75f32, 0.5]).run()?;
    let run = expect(run, "new_x", pairwise(request, &x, &y, |x, y| 0.75 * x - 0.5 * y))?;
    expect(run, "new_y", pairwise(request, &x, &y, |x, y| 0.5 * x + 0.75 * y))
}

#[test]
fn each_loop_takes_two_slots_a_vector() {
    assert_eq!(super::exact_data::sweep(&ENTRY, 1), Some(2.0));
}
