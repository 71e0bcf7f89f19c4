//! `median_shared` against the same kernel in assembly.

use codelets::median::{MedianShared, Order};
use sim::asm::Assembly;
use sim::random::{self, Distribution};
use sim::{Bench, DType, f16};

/// The cycles of the Rust vertex and of the assembly, which must agree on the answer.
fn both(data: &[f16], rank: usize) -> [u64; 2] {
    let twin = Assembly::load(concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/bisection/bisection.ron"));
    let twin = twin.unwrap().with_value("rank", rank as u32).unwrap();
    let order = Order { dtype: DType::F16, on_floats: true };
    let vertex =
        MedianShared { order, by_rank: false, rows: 1, len: data.len(), ranks: vec![rank], workers: 6 };
    let rust = Bench::new(vertex).input("data", data).run().unwrap();
    let assembly = Bench::new(twin).input("data", data).run().unwrap();
    for field in ["indices", "values"] {
        assert_eq!(rust.outputs[field], assembly.outputs[field], "rank {rank} of {}", data.len());
    }
    [rust.cycles, assembly.cycles]
}

#[test]
fn the_rust_vertex_is_charged_the_assemblys_cycles() {
    for len in [4, 100, 1000, 4096, 30_000] {
        let data = random::tensor(DType::F16, &[len], Distribution::Normal, 0).unwrap();
        let [rust, assembly] = both(data.values().unwrap(), (len - 1) / 2);
        println!("{len} halves: {rust} cycles in Rust, and {assembly} in assembly");
        assert!(100 * rust >= 97 * assembly, "{len}: {rust} and {assembly}");
    }
}

#[test]
fn they_agree_on_ties_zeros_infinities_and_nan() {
    let pool = [0.0, -0.0, f32::INFINITY, f32::NEG_INFINITY, 65504.0, -65504.0, 1.5].map(f16::from_f32);
    let mut data = Vec::from_iter((0..1000).map(|at| pool[at * at / 3 % pool.len()]));
    (0..data.len()).step_by(37).for_each(|rank| _ = both(&data, rank));
    for (at, nan) in [(999, 0x7e00), (400, 0x7c01), (399, 0xffff)] {
        data[at] = f16::from_bits(nan);
        both(&data, 500);
    }
}
