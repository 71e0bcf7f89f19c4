//! Launches, control flow, names, estimates, and results that do not depend on the host.

use sim::StepKind::{Branch, Compute, Exchange, Sync};
use sim::random::{self, Distribution};
use sim::{DType, HostTensor, Program, RunOptions, Target, Workers};

use crate::rig::{Rig, SPIN_SLOTS, decrement, spin, sum_of_squares, tiles, words_of};

/// One compute set of spinning vertices on tile 0.
fn launch(workers: Workers, count: usize) -> u64 {
    let mut rig = Rig::mk2();
    let set = rig.execute(0, spin(workers), &[]);
    (1..count).for_each(|_| rig.add(set, 0, spin(workers), &[]));
    rig.cycles().total
}

#[test]
fn single_worker_vertices_queue_on_the_workers_and_others_run_in_turn() {
    let mk2 = Target::mk2();
    let (fixed, body) = (mk2.compute_set_cycles + mk2.worker_join_cycles, SPIN_SLOTS * mk2.slot_cycles());
    for (count, rounds) in [(1, 1), (6, 1), (7, 2), (13, 3)] {
        assert_eq!(launch(Workers::One, count), fixed + rounds * (mk2.one_worker_launch_cycles + body));
    }
    assert_eq!(launch(Workers::All, 3), fixed + 3 * (mk2.all_worker_launch_cycles + body));
}

#[test]
fn tiles_run_ahead_of_each_other_until_an_exchange() {
    let (mut rig, one) = (Rig::mk2(), launch(Workers::All, 1));
    let x = rig.words("x", &[7], 1);
    rig.execute(0, spin(Workers::All), &[]);
    rig.execute(1, spin(Workers::All), &[]);
    assert_eq!((rig.kinds(), rig.cycles().total), (vec![Compute, Compute], one));
    rig.send(&x, &[8]);
    rig.execute(2, spin(Workers::All), &[]);
    assert_eq!(rig.cycles().total, 2 * one + Target::mk2().sync_cycles);
}

#[test]
fn a_field_on_another_tile_is_fetched_and_sent_back() {
    let mut rig = Rig::mk2();
    let x = rig.input("x", HostTensor::vector(&[5u32, 6, 7, 8]), &[1, 2]);
    rig.execute(0, decrement(), &[("x", &x)]);
    rig.output("x", &x);
    assert_eq!(rig.kinds(), [Sync, Exchange, Compute, Sync, Exchange]);
    assert_eq!(words_of(&rig.run(), "x"), [4, 5, 6, 7]);
}

#[test]
fn a_repeat_pays_a_branch_each_trip_and_has_one_record_for_each_step() {
    let mut rig = Rig::mk2();
    let set = rig.set(0, spin(Workers::All), &[]);
    rig.program.push(Program::Execute(set).repeated(3).repeated(4));
    let execution = rig.run().execution;
    let steps: Vec<_> = execution.steps.iter().map(|step| (step.kind, step.runs)).collect();
    assert_eq!(steps, [(Compute, 12), (Branch, 12), (Branch, 4)]);
    assert_eq!(execution.cycles.total, 12 * launch(Workers::All, 1) + 16 * Target::mk2().branch_cycles);
}

#[test]
fn an_if_tells_every_tile_and_runs_one_arm() {
    for (condition, expected) in [(1u32, [9, 20]), (0, [10, 19])] {
        let mut rig = Rig::mk2();
        let condition = rig.input("condition", HostTensor::vector(&[condition]), &[3]);
        let x = rig.input("x", HostTensor::vector(&[10u32, 20]), &[0]);
        let [then, otherwise] = [0, 1].map(|at| {
            Box::new(Program::Execute(rig.set(0, decrement(), &[("x", &x.range(at..at + 1).unwrap())])))
        });
        rig.program.push(Program::If { condition, then, otherwise });
        rig.output("x", &x);
        let run = rig.run();
        assert_eq!(rig.kinds(), [Sync, Exchange, Branch, Compute]);
        assert_eq!(words_of(&run, "x"), expected);
        assert!(run.execution.steps.iter().any(|step| step.data_dependent));
    }
}

#[test]
fn a_while_runs_as_the_data_says_and_is_estimated_as_declared() {
    let mut rig = Rig::mk2();
    let left = rig.input("left", HostTensor::vector(&[5u32]), &[0]);
    let body = Box::new(Program::Execute(rig.set(0, decrement(), &[("x", &left)])));
    rig.program.push(Program::While { condition: left, body, expected_trips: 2 });
    let runs =
        |execution: sim::Execution| execution.steps[3..].iter().map(|step| step.runs).collect::<Vec<_>>();
    assert_eq!(runs(rig.run().execution), [6, 5]);
    assert_eq!(runs(rig.engine(RunOptions::default()).unwrap().estimate().unwrap()), [3, 2]);
}

#[test]
fn names_nest() {
    let mut rig = Rig::mk2();
    let set = Program::Execute(rig.set(0, spin(Workers::One), &[]));
    rig.program.push(Program::from(vec![set.clone().named("inner").named("middle"), set]).named("outer"));
    let steps = rig.run().execution.steps;
    let names: Vec<_> = steps.iter().map(|step| (step.operation.as_str(), step.name.as_str())).collect();
    assert_eq!(names, [("outer", "middle/inner/work"), ("outer", "work")]);
}

/// Each tile sums the squares of a column, which it must first be sent. Enough work for several threads.
fn column_norms() -> Rig {
    let (mut rig, all) = (Rig::mk2(), tiles(0..128));
    let data = random::tensor(DType::F32, &[128 * 8191], Distribution::Normal, 1).unwrap();
    let matrix = rig.input("matrix", data, &all).reshape(&[8191, 128]).unwrap();
    let (sums, set) = (rig.variable("sums", DType::F32, &all, 1), rig.graph.add_compute_set("norms"));
    for &tile in &all {
        let (column, sum) = (matrix.index(1, tile).unwrap(), sums.range(tile..tile + 1).unwrap());
        rig.add(set, tile, sum_of_squares(), &[("data", &column), ("sum", &sum)]);
    }
    rig.program.push(Program::Execute(set));
    rig.output("sums", &sums);
    rig
}

#[test]
fn the_host_changes_no_result_and_no_cycle() {
    let (rig, default) = (column_norms(), RunOptions::default());
    let one = rig.run_with(RunOptions { threads: 1, ..default }).unwrap();
    assert!(one.outputs["sums"].values::<f32>().unwrap().iter().all(|sum| (7500.0..9000.0).contains(sum)));
    for options in [
        RunOptions { threads: 2, ..default },
        RunOptions { threads: 7, ..default },
        RunOptions { simd: false, ..default },
        RunOptions { checks: false, ..default },
    ] {
        assert_eq!(rig.run_with(options).unwrap(), one, "{options:?}");
    }
}

#[test]
fn an_estimate_matches_a_run_whose_cycles_do_not_depend_on_data() {
    let rig = column_norms();
    let execution = rig.run().execution;
    assert_eq!(rig.engine(RunOptions::default()).unwrap().estimate().unwrap(), execution);
    let on_device = execution.steps.iter().filter(|step| step.kind != sim::StepKind::Host);
    assert_eq!(on_device.map(|step| step.cycles).sum::<u64>(), execution.cycles.total);
}

#[test]
fn a_tensor_that_outlives_a_trial_names_nothing() {
    let mut graph = sim::Graph::new(&Target::mk2().with_tiles(1)).unwrap();
    let on_tile = |graph: &mut sim::Graph, dtype| {
        let tensor = graph.add_variable("x", dtype, &[8]).unwrap();
        graph.set_tile_mapping(&tensor, 0).unwrap();
        tensor
    };
    let stale = graph.trial(|graph| on_tile(graph, DType::U32));
    let real = on_tile(&mut graph, DType::U64);
    assert!(sim::Engine::new(&graph, &Program::from_host("x", &real)).is_ok());
    let error = sim::Engine::new(&graph, &Program::from_host("x", &stale)).map(drop).unwrap_err();
    assert!(error.to_string().contains("not mapped"), "{error}");
}

#[test]
fn an_engine_keeps_its_graph_as_it_was() {
    let mut rig = Rig::mk2();
    let words = rig.words("x", &[0], 4);
    let copy = rig.send(&words, &[1]);
    rig.output("copy", &copy);
    let (engine, expected) = (rig.engine(RunOptions::default()).unwrap(), rig.run());
    rig.graph.set_mapping(&copy, sim::TileMapping::ranges([(0..4, 0)])).unwrap();
    assert_ne!(rig.cycles(), expected.execution.cycles);
    drop(rig);
    let run = std::thread::spawn(move || engine.run(&[("x", HostTensor::vector(&[0u32, 1, 2, 3]))]));
    assert_eq!(run.join().unwrap(), Ok(expected));
}
