//! The element-by-element sum of several arrays of halves.
//!
//! Like ipu-stack's kernel, it finishes two vectors at a time, and pays its loop overhead for each two.

use sim::BenchRun;
use sim::prelude::*;

use super::exact_data::{typed, whole_numbers};
use crate::entry::{CheckError, Entry, Request, expect};

const VECTORS_AT_A_TIME: usize = 2;

pub(crate) const ENTRY: Entry = Entry {
    name: "sum_arrays",
    summary: "Sums several arrays of halves (--regions) element by element, two vectors at a time.",
    dtypes: &[DType::F16],
    has_uint_form: false,
    check,
};

/// Writes the sum of the rows of `arrays` to `sum`. Each row is padded to whole vectors.
#[derive(Clone, Hash)]
pub struct SumArrays {
    /// How many rows there are; at least one.
    pub arrays: usize,
}

impl Vertex for SumArrays {
    fn name(&self) -> &'static str {
        ENTRY.name
    }

    fn fields(&self) -> Vec<Field> {
        vec![Field::input("arrays", DType::F16).aligned(), Field::output("sum", DType::F16).aligned()]
    }

    fn run(&self, tile: &mut Tile) {
        let (arrays, sum) = (tile.input::<f16>("arrays"), tile.output::<f16>("sum"));
        let lanes = tile.target().lanes(DType::F16);
        let (pitch, step) = (sum.len().next_multiple_of(lanes), VECTORS_AT_A_TIME * lanes);
        tile.each_worker(|w| {
            w.add_slots("fetch the pointers and the lengths", 4);
            let part = w.my_part(sum.len(), step);
            w.each(part.clone().step_by(step), |w, start| {
                let block = start..part.end.min(start + step);
                let row = |row| arrays.row(row, pitch).slice(block.clone());
                let sum = w.claim(sum.slice(block.clone()));
                let first = if block.len().is_multiple_of(lanes) { row(0).whole_vectors() } else { row(0) };
                w.repeat_over(first, |op, first| {
                    let total = (1..self.arrays).fold(first, |total, next| {
                        let x = op.load(row(next));
                        op.add(total, x)
                    });
                    op.store(sum, total);
                });
            });
        });
    }
}

fn check(request: &Request) -> Result<BenchRun, CheckError> {
    let arrays = request.regions;
    if arrays == 0 || !request.elements.is_multiple_of(arrays) {
        return Err(CheckError::BadRequest(format!(
            "{} elements are not {arrays} equal arrays",
            request.elements
        )));
    }
    let len = request.elements / arrays;
    let pitch = len.next_multiple_of(request.target.lanes(DType::F16));
    let data = whole_numbers(&Request { elements: arrays * pitch, ..request.clone() }, 0)?;
    let sums: Vec<f32> = (0..len).map(|column| data[column..].iter().step_by(pitch).sum()).collect();
    let bench = Bench::new(SumArrays { arrays }).target(&request.target).offset("arrays", request.offset);
    expect(
        bench.tensor("arrays", typed(request, &data)).output("sum", len).run()?,
        "sum",
        typed(request, &sums),
    )
}

#[test]
fn takes_a_slot_for_each_array_and_one_to_store() {
    assert_eq!(super::exact_data::sweep(&ENTRY, 1), Some(2.0));
    assert_eq!(super::exact_data::sweep(&ENTRY, 5), Some(6.0));
}
