//! `histogram_top_byte` against the same kernel in assembly.

use codelets::histogram::{CountTypes, HistogramTopByte, Powers, TileCounts};
use sim::asm::Assembly;
use sim::{Bench, DType, Target, f16};

#[test]
fn the_rust_vertex_gives_the_assemblys_counts_and_is_charged_its_cycles() {
    let twin =
        Assembly::load(concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/binades/binades.ron")).unwrap();
    let (target, levels) = (Target::mk2(), Vec::from_iter((-24..15).map(|power| 2f32.powi(power))));
    let counts = TileCounts::new(&target, 40, CountTypes { inside: DType::F32, output: DType::U32 });
    // The longest has every half once.
    for len in [4, 20, 100, 716, 2852, 65536] {
        let data = Vec::from_iter((0..len).map(|at| f16::from_bits((at * 40503) as u16)));
        let vertex = HistogramTopByte::new(&target, true, Powers::of(&levels).unwrap(), counts, len);
        let rust = Bench::new(vertex).input("data", &data).run().unwrap();
        let assembly = Bench::new(twin.clone()).input("data", &data).run().unwrap();
        assert_eq!(rust.outputs["counts"], assembly.outputs["counts"], "{len}");
        assert!(100 * rust.cycles >= 97 * assembly.cycles, "{len}: {} and {}", rust.cycles, assembly.cycles);
    }
}
