//! A dot product as a C++ compiler makes it from the plain loop: scalar, with a branch each trip.

use sim::prelude::*;
use sim::{BenchRun, HostTensor};

use super::exact_data::whole_numbers;
use crate::entry::{CheckError, Entry, Request, expect};

pub(crate) const ENTRY: Entry = Entry {
    name: "dot_product",
    summary: "A dot product on one worker, as a plain branching loop.",
    dtypes: &[DType::F32],
    has_uint_form: false,
    check,
};

/// Writes the dot product of `a` and `b` to `product`.
#[derive(Clone, Hash)]
pub struct DotProduct;

impl Vertex for DotProduct {
    fn name(&self) -> &'static str {
        ENTRY.name
    }

    fn fields(&self) -> Vec<Field> {
        vec![
            Field::input("a", DType::F32),
            Field::input("b", DType::F32).len_of("a", 0),
            Field::output("product", DType::F32).len(1),
        ]
    }

    fn workers(&self) -> Workers {
        Workers::One
    }

    fn run(&self, tile: &mut Tile) {
        let (a, b, product) = (tile.input::<f32>("a"), tile.input::<f32>("b"), tile.output::<f32>("product"));
        tile.each_worker(|w| {
            w.add_slots("fetch the pointers and the length", 4);
            let mut sum = w.constant(0.0);
            for i in 0..a.len() {
                let (x, y) = (w.load(a, i), w.load(b, i));
                let term = w.mul(x, y);
                ((), sum) = w.bundle(Worker::jump, |w| w.add(sum, term));
            }
            let product = w.claim(product);
            w.store(product, 0, sum);
        });
    }
}

fn check(request: &Request) -> Result<BenchRun, CheckError> {
    let (a, b) = (whole_numbers(request, 0)?, whole_numbers(request, 1)?);
    let product = a.iter().zip(&b).fold(0.0, |sum, (a, b)| sum + a * b);
    let bench = Bench::new(DotProduct).target(&request.target).offset("a", request.offset);
    expect(bench.input("a", &a).input("b", &b).run()?, "product", HostTensor::vector::<f32>(&[product]))
}

#[test]
fn takes_four_slots_an_element_with_no_repeat() {
    assert_eq!(super::exact_data::sweep(&ENTRY, 1), None);
    let slots = |len| ENTRY.run(&Request::new(DType::F32, len)).unwrap().worker_slots[0];
    assert_eq!(slots(110) - slots(10), 400);
}
