//! The unit test of `docs/assembly.md`.

use sim::Bench;
use sim::asm::Assembly;

#[test]
fn it_scales_at_every_length_and_alignment() {
    let vertex = Assembly::load("examples/scale/scale.ron").unwrap().with_value("scale", 0.5).unwrap();
    let ramp = |len: usize, step: f32| Vec::from_iter((0..len).map(|at| at as f32 * step));
    let bench = |len| Bench::new(vertex.clone()).input("x", &ramp(len, 1.0));
    Bench::sweep(0..20, bench, |len, run| assert_eq!(run.output::<f32>("y"), ramp(len, 0.5))).unwrap();
}
