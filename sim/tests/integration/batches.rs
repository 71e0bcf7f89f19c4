//! Instances of one kind must give what separate vertices give: results, cycles and faults.

use std::sync::atomic::{AtomicUsize, Ordering};

use proptest::prelude::*;
use sim::prelude::*;
use sim::{HostTensor, Program, Run, RunOptions};

use crate::loops::{RESULTS, reduce, search, values};
use crate::rig::Rig;
use crate::support::{Kernel, seeded};

const TILES: usize = 40;

/// Runs `kernel` on each tile's share of `data`. Its `results` start as zeros.
fn run(kernel: &Kernel, data: &HostTensor, as_kind: bool) -> Result<Run, String> {
    let (mut rig, tiles, each) = (Rig::mk2(), Vec::from_iter(0..TILES), data.len() / TILES);
    let data = rig.input("data", data.clone(), &tiles);
    let results = rig.input("results", HostTensor::vector(&[0f32; RESULTS * TILES]), &tiles);
    let set = rig.graph.add_compute_set("work");
    for tile in tiles {
        let vertex = if as_kind {
            rig.graph.add_alike(set, tile, kernel.clone())
        } else {
            rig.graph.add_vertex(set, tile, kernel.clone())
        };
        let vertex = vertex.connect("data", &data.range(tile * each..(tile + 1) * each).unwrap());
        vertex.connect("results", &results.range(tile * RESULTS..(tile + 1) * RESULTS).unwrap());
    }
    rig.program.push(Program::Execute(set));
    rig.output("results", &results);
    rig.run_with(RunOptions::default()).map_err(|error| error.to_string())
}

/// What both ways give.
#[track_caller]
fn agreed(kernel: &Kernel, data: &HostTensor) -> Result<Run, String> {
    let separate = run(kernel, data, false);
    assert_eq!(run(kernel, data, true), separate);
    separate
}

fn kernel(dtype: DType, run: fn(&mut Tile)) -> Kernel {
    Kernel::on_one(&[Field::input("data", dtype).aligned(), Field::in_out("results", DType::F32)], run)
}

/// `each` words for each tile.
fn words(each: usize, word: impl Fn(usize, usize) -> usize) -> HostTensor {
    HostTensor::vector(&Vec::from_iter((0..TILES * each).map(|at| word(at / each, at % each) as u32)))
}

fn loops_agree<T: Float>(values: &[f32]) {
    let data = HostTensor::vector(&Vec::from_iter(values.iter().map(|&value| T::from_f32(value))));
    let ways: [fn(&mut Tile); 5] = [
        |tile| reduce::<T>(tile, 0),
        |tile| reduce::<T>(tile, 1),
        |tile| reduce::<T>(tile, 2),
        |tile| search::<T>(tile, true),
        |tile| search::<T>(tile, false),
    ];
    for way in ways {
        agreed(&kernel(T::DTYPE, way), &data).unwrap();
    }
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn loops_give_the_same(values in (1usize..13).prop_flat_map(|root| values(TILES * root * root))) {
        loops_agree::<f16>(&values);
        loops_agree::<f32>(&values);
    }
}

#[test]
fn a_batch_splits_where_its_members_branch_apart() {
    static RUNS: AtomicUsize = AtomicUsize::new(0);
    let add_up = kernel(DType::U32, |tile| {
        RUNS.fetch_add(1, Ordering::Relaxed);
        let (data, results) = (tile.input::<u32>("data"), tile.output::<f32>("results"));
        tile.each_worker(|w| {
            let (results, word) = (w.claim(results).cast::<u32>(), w.load(data, 0));
            // Starting again must not add twice.
            let before = w.load(results, 0);
            let sum = w.iadd(before, 5);
            w.store(results, 0, sum);
            if w.branch(word) {
                w.store(results, 1, word);
            }
        });
    });
    let data = words(1, |tile, _| if tile % 16 == 7 { tile } else { 0 });
    run(&add_up, &data, true).unwrap();
    // The spot check runs six of the vertices twice.
    assert!(RUNS.load(Ordering::Relaxed) - 12 < TILES / 2, "most run together");
    let results = agreed(&add_up, &data).unwrap().outputs.remove("results").unwrap();
    assert_eq!(results.values::<f32>().unwrap()[7 * RESULTS..][..2], [5, 7].map(f32::from_bits));
}

#[test]
fn a_span_that_data_moves_costs_what_its_alignment_does() {
    let mut moved = kernel(DType::U32, |tile| {
        let (data, results) = (tile.input::<u32>("data"), tile.output::<f32>("results"));
        for _ in 0..2 {
            tile.each_worker(|w| {
                let (start, zero) = (w.load(data, w.id()), w.constant(0f32));
                let part = w.slice_at(data.cast::<f32>(), start, 10 + 2 * w.id());
                let most = w.fold_over(part, zero, |op, most, x| op.max(most, x));
                let own = w.claim(results.row(w.id(), 1));
                w.store(own, 0, most);
            });
        }
    });
    moved.workers = Workers::All;
    let data = words(40, |tile, at| if at < 6 { tile / (at + 1) % 20 } else { at * tile % 23 });
    let steps = agreed(&moved, &data).unwrap().execution.steps;
    let cycles = &steps.iter().find(|step| step.name == "work").unwrap().tile_cycles;
    assert!(cycles.0.len() > 2, "every tile took as long: {cycles:?}");

    let past_the_end = words(40, |tile, _| if tile == 31 { 25 } else { tile % 2 });
    assert!(agreed(&moved, &past_the_end).unwrap_err().contains("tile 31"));
}

#[test]
fn the_first_tile_that_faults_is_reported() {
    let look_up = kernel(DType::U32, |tile| {
        let data = tile.input::<u32>("data");
        tile.each_worker(|w| {
            w.repeat(data.len(), |op| {
                let index = op.load(data);
                op.load_at(data, index);
            });
        });
    });
    for each in [4, 400] {
        let error = agreed(&look_up, &words(each, |tile, at| at + usize::from(tile == 21 || tile == 33)))
            .unwrap_err();
        assert!(error.contains("tile 21") && error.contains("out of bounds"), "{error}");
    }
}

#[test]
fn reading_what_was_never_written_is_caught_wherever_data_points() {
    let mut half_written = kernel(DType::U32, |tile| {
        let (data, table) = (tile.input::<u32>("data"), tile.output::<u32>("table"));
        tile.each_worker(|w| {
            let (table, index) = (w.claim(table), w.load(data, 0));
            w.store(table, 0, index);
            w.load(table, index);
        });
    });
    half_written.fields.push(Field::scratch("table", DType::U32, 2));
    let error = agreed(&half_written, &words(1, |tile, _| usize::from(tile == 9))).unwrap_err();
    assert!(error.contains("tile 9") && error.contains("never written"), "{error}");
}

#[test]
fn a_cast_of_a_moved_span_is_checked_for_each_vertex() {
    let cast = kernel(DType::U32, |tile| {
        let data = tile.input::<u32>("data");
        tile.each_worker(|w| {
            let start = w.load(data, 0);
            w.slice_at(data.cast::<f16>(), start, 2).cast::<u32>();
        });
    });
    let error = agreed(&cast, &words(4, |tile, _| usize::from(tile == 9))).unwrap_err();
    assert!(error.contains("tile 9") && error.contains("misaligned"), "{error}");
}

#[test]
fn scattered_adds_of_what_is_not_a_number_give_the_chips_nan_and_flag() {
    let bump = kernel(DType::F32, |tile| {
        let (data, results) = (tile.input::<f32>("data"), tile.output::<f32>("results"));
        tile.each_worker(|w| {
            let (results, first, amount, zero) =
                (w.claim(results), w.load(data, 0), w.load(data, 1), w.constant(0));
            w.store(results, 0, first);
            w.repeat(7, |op| {
                let cell = op.load_at(results, zero);
                let sum = op.add(cell, amount);
                op.store_at(results, zero, sum);
            });
            let invalid = w.invalid_flag();
            w.store(results.cast::<u32>(), 1, invalid);
        });
    });
    let odd_nan = f32::from_bits(0xffc0_1234);
    for (pair, invalid) in [([0.0, odd_nan], 0), ([odd_nan, 1.0], 0), ([f32::NEG_INFINITY, f32::INFINITY], 1)]
    {
        let run = agreed(&bump, &HostTensor::vector(&pair.repeat(TILES))).unwrap();
        let results = run.outputs["results"].values::<f32>().unwrap();
        assert_eq!([results[0], results[1]].map(f32::to_bits), [f32::NAN.to_bits(), invalid]);
    }
}
