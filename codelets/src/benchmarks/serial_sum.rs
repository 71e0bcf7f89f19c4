//! A sum as a C++ compiler makes it from the plain loop: scalar, with a branch each trip.

use sim::prelude::*;
use sim::{BenchRun, HostTensor};

use super::exact_data::whole_numbers;
use crate::entry::{CheckError, Entry, Request, expect};

pub(crate) const ENTRY: Entry = Entry {
    name: "serial_sum",
    summary: "Sums an array on one worker, as a plain branching loop.",
    dtypes: &[DType::F32],
    has_uint_form: false,
    check,
};

/// Writes the sum of `data` to `sum`.
#[derive(Clone, Hash)]
pub struct SerialSum;

impl Vertex for SerialSum {
    fn name(&self) -> &'static str {
        ENTRY.name
    }

    fn fields(&self) -> Vec<Field> {
        vec![Field::input("data", DType::F32), Field::output("sum", DType::F32).len(1)]
    }

    fn workers(&self) -> Workers {
        Workers::One
    }

    fn run(&self, tile: &mut Tile) {
        let (data, sum) = (tile.input::<f32>("data"), tile.output::<f32>("sum"));
        tile.each_worker(|w| {
            w.add_slots("fetch the pointers and the length", 3);
            let mut total = w.constant(0.0);
            w.each(0..data.len(), |w, i| {
                let x = w.load(data, i);
                total = w.add(total, x);
            });
            let sum = w.claim(sum);
            w.store(sum, 0, total);
        });
    }
}

fn check(request: &Request) -> Result<BenchRun, CheckError> {
    let data = whole_numbers(request, 0)?;
    let sum = data.iter().fold(0.0, |sum, x| sum + x);
    let bench = Bench::new(SerialSum).target(&request.target).offset("data", request.offset);
    expect(bench.input("data", &data).run()?, "sum", HostTensor::vector::<f32>(&[sum]))
}

#[test]
fn takes_three_slots_an_element_with_no_repeat() {
    assert_eq!(super::exact_data::sweep(&ENTRY, 1), None);
    let slots = |len| ENTRY.run(&Request::new(DType::F32, len)).unwrap().worker_slots[0];
    assert_eq!(slots(110) - slots(10), 300);
}
