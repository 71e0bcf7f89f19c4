//! An assembly vertex on the bench and in a graph.

use sim::asm::Assembly;
use sim::{Bench, DType, Engine, Graph, HostTensor, MemoryCategory, Program, Target, f16};

/// Counts the halves of each region of `x` that are above `level`, a half at a time.
fn counter() -> Assembly {
    let description = r#"(entry: "count", workers: one, state: [Input(name: "x", dtype: f16, layout: span, list: span),
        Output(name: "n", dtype: u32, len: 1), Value(name: "level", dtype: f16)])"#;
    let source = "count: ld32 $m0, $mvertex_base, 0; ld32 $m1, $mvertex_base, 1; ldb16 $a1, $mvertex_base, 6; zero $m4; bri 4f
        1: ld32step $m2, $m0+=, 1; ld32step $m3, $m0+=, 1; bri 3f
        2: ldb16step $a0, $m2+=, 1; f16v2cmpgt $a0, $a0, $a1; atom $m5, $a0; sub $m4, $m4, $m5
        3: brnzdec $m3, 2b
        4: brnzdec $m1, 1b
        ld32 $m0, $mvertex_base, 2; st32 $m4, $m0, 0; exitz $mzero";
    Assembly::from_text(description, source).unwrap()
}

fn halves(len: usize) -> Vec<f16> {
    (0..len).map(|at| f16::from_f32(at as f32)).collect()
}

#[test]
fn the_bench_gives_it_regions_and_parameters() {
    let bench = Bench::new(counter()).regions("x", HostTensor::vector(&halves(9)), &[4, 5]).offset("x", 3);
    let run = bench.float_parameter("level", 2.5).run().unwrap();
    let slots = 5 + 2 * 5 + 9 * 5 + 1 + 3;
    assert_eq!(
        (run.output::<u32>("n"), run.cycles, &run.worker_slots[..]),
        (&[6][..], 6 * slots, &[slots][..])
    );
    assert_eq!((run.listing.slots().critical, run.listing.code_bytes), (slots, 4 * 17));
}

#[test]
fn the_sweep_finds_code_that_assumes_alignment() {
    let sweep = |align: u32| {
        let state = format!(
            r#"Input(name: "x", dtype: f32, align: {align}), Output(name: "y", dtype: f32, len: 2, align: 8)"#
        );
        let source = "go: ld32 $m0, $mvertex_base, 0; ld32 $m1, $mvertex_base, 1; ld64 $a0:1, $m0, 0; st64 $a0:1, $m1, 0; exitz $mzero";
        let vertex =
            Assembly::from_text(&format!("(entry: \"go\", workers: one, state: [{state}])"), source).unwrap();
        let bench = |len| Bench::new(vertex.clone()).input("x", &vec![7f32; len]);
        Bench::sweep(2..5, bench, |_, run| assert_eq!(run.output::<f32>("y"), [7.0; 2]))
    };
    sweep(8).unwrap();
    assert!(sweep(4).unwrap_err().to_string().contains("source:1: worker 0: the access of 8 bytes"));
}

#[test]
fn each_tile_runs_it_on_its_own_data_and_an_estimate_agrees() {
    let mut graph = Graph::new(&Target::mk2().with_tiles(40)).unwrap();
    let x = graph.add_variable("x", DType::F16, &[40, 8]).unwrap();
    let (n, set) = (graph.add_variable("n", DType::U32, &[40]).unwrap(), graph.add_compute_set("count"));
    let vertex = counter();
    for tile in 0..40 {
        let (row, count) = (x.index(0, tile).unwrap(), n.range(tile..tile + 1).unwrap());
        [&row, &count].into_iter().for_each(|part| graph.set_tile_mapping(part, tile).unwrap());
        let level = (8 * tile + tile % 8) as f32;
        graph
            .add_alike(set, tile, vertex.clone())
            .connect("x", &row)
            .connect("n", &count)
            .float_parameter("level", level);
    }
    let program = vec![Program::from_host("x", &x), Program::Execute(set), Program::to_host("n", &n)].into();
    let engine = Engine::new(&graph, &program).unwrap();
    let run = engine.run(&[("x", HostTensor::new(&[40, 8], &halves(320)).unwrap())]).unwrap();
    assert_eq!(run.outputs["n"].values::<u32>().unwrap(), Vec::from_iter((0..40).map(|tile| 7 - tile % 8)));
    assert_eq!(run.execution.cycles, engine.estimate().unwrap().cycles);
    let code = run.execution.memory.categories.iter().find(|(category, _)| *category == MemoryCategory::Code);
    assert!(code.unwrap().1.max() >= 4 * 17);
}

#[test]
fn another_tile_is_refused() {
    let bench = Bench::new(counter().with_value("level", 1).unwrap()).input("x", &halves(4));
    assert_eq!(bench.run().unwrap().output::<u32>("n"), [2]);
    let wide = Target { data_path_bytes: 16, ..Target::mk2() };
    assert!(bench.target(&wide).run().unwrap_err().to_string().contains("an 8-byte data path"));
}
