//! A broken vertex or graph for each fault, and the message that it must give.

use sim::prelude::*;
use sim::{HostTensor, Program, RunOptions, Target};

use crate::rig::{Rig, decrement, spin, sum_of_squares};
use crate::support::Kernel;

const PLACE: &str = "compute set `work`, tile 3, vertex `kernel`";
const IN_LOOP: &str = ", worker 0, in the loop at HERE";

/// Runs a broken kernel on the bench and in the engine, and expects `fault` after its place in both.
/// It has eight floats in `data`, eight to write in `out`, and eight of `scratch`.
#[track_caller]
fn faults(target: &Target, workers: Workers, fault: &str, run: fn(&mut Tile)) {
    let fields = vec![
        Field::input("data", DType::F32),
        Field::output("out", DType::F32).len(8),
        Field::scratch("scratch", DType::F32, 8),
    ];
    let (kernel, values) = (Kernel { workers, fields, run }, [1f32; 8]);
    let on_bench = Bench::new(kernel.clone()).target(target).input("data", &values).run().unwrap_err();
    assert_eq!(
        without_lines(&on_bench.to_string()),
        format!("compute set `bench`, tile 0, vertex `kernel`{fault}")
    );

    let mut rig = Rig::new(target);
    let data = rig.input("data", HostTensor::vector(&values), &[3]);
    let out = rig.variable("out", DType::F32, &[3], 8);
    rig.execute(3, kernel, &[("data", &data), ("out", &out)]);
    assert_eq!(without_lines(&rig.error()), format!("{PLACE}{fault}"));
}

/// A message with `HERE` for each line of this file that it names, and without one at its start.
fn without_lines(message: &str) -> String {
    let parts = message
        .split(concat!(file!(), ":"))
        .map(|part| part.trim_start_matches(|letter: char| letter.is_ascii_digit()));
    Vec::from_iter(parts).join("HERE").trim_start_matches("HERE: ").to_owned()
}

#[test]
fn a_fault_names_its_line_its_worker_and_its_loop() {
    const LINE: u32 = line!();
    let run = |tile: &mut Tile| {
        let data = tile.input::<f32>("data");
        tile.each_worker(|w| {
            w.repeat(w.id(), |op| {
                op.load(data.slice(..6));
                op.load(data.slice(..3));
            })
        });
    };
    let kernel = Kernel { workers: Workers::All, fields: vec![Field::input("data", DType::F32)], run };
    let error = Bench::new(kernel).input("data", &[0f32; 8]).run().unwrap_err().to_string();
    let (file, line, in_loop) = (file!(), LINE + 6, LINE + 4);
    let place = format!(
        "{file}:{line}: compute set `bench`, tile 0, vertex `kernel`, worker 4, in the loop at {file}:{in_loop}"
    );
    assert_eq!(error, format!("{place}, field `data`: element 3 is out of bounds for a span of 3"));
}

#[track_caller]
fn one_worker_faults(fault: &str, run: fn(&mut Tile)) {
    faults(&Target::mk2(), Workers::One, fault, run);
}

#[test]
fn an_access_out_of_bounds() {
    let fault = ", field `data`: element 8 is out of bounds for a span of 8";
    one_worker_faults(&format!(", worker 0{fault}"), |tile| {
        let data = tile.input::<f32>("data");
        tile.each_worker(|w| _ = w.load(data, 8));
    });
    one_worker_faults(&format!("{IN_LOOP}{fault}"), |tile| {
        let data = tile.input::<f32>("data");
        tile.each_worker(|w| {
            w.repeat(9, |op| {
                let x = op.load(data);
                op.accumulate(x);
            })
        });
    });
}

#[test]
fn a_misaligned_vector() {
    let fault = "field `out`: a vector loop needs its spans aligned alike, but `data` from element 0 starts 0 past a \
                 vector boundary and `out` from element 1 starts 1 past a vector boundary";
    one_worker_faults(&format!("{IN_LOOP}, {fault}"), |tile| {
        let (data, out) = (tile.input::<f32>("data"), tile.output::<f32>("out"));
        tile.each_worker(|w| {
            let out = w.claim(out.slice(1..));
            w.repeat_over(data.slice(..7), |op, x| op.store(out, x));
        });
    });
}

#[test]
fn a_read_of_scratch_that_was_never_written() {
    one_worker_faults(", worker 0, field `scratch`: byte 8 is read but was never written", |tile| {
        let scratch = tile.output::<f32>("scratch");
        tile.each_worker(|w| {
            let scratch = w.claim(scratch);
            w.load(scratch, 2);
        });
    });
}

#[test]
fn a_look_up_in_a_table_that_is_written_in_part() {
    one_worker_faults(
        &format!("{IN_LOOP}, field `scratch`: byte 24 is read but was never written"),
        |tile| {
            let scratch = tile.output::<f32>("scratch").cast::<u32>();
            tile.each_worker(|w| {
                let (table, zero) = (w.claim(scratch), w.constant(0));
                w.repeat(6, |op| op.store(table, zero));
                w.repeat(600, |op| {
                    let trip = op.index();
                    let entry = op.shr(trip, 6);
                    op.load_at(table, entry);
                });
            });
        },
    );
}

#[test]
fn an_output_left_unwritten() {
    one_worker_faults(", field `out`: element 7 of this output was left unwritten", |tile| {
        let (data, out) = (tile.input::<f32>("data"), tile.output::<f32>("out"));
        tile.each_worker(|w| {
            let out = w.claim(out);
            w.repeat_over(data.slice(..7), |op, x| op.store(out, x));
        });
    });
}

#[test]
fn two_workers_write_the_halves_of_one_word() {
    let fault = ", worker 1, field `out`: workers 0 and 1 both write the 32-bit word at byte 0";
    faults(&Target::mk2(), Workers::All, fault, |tile| {
        let halves = tile.output::<f32>("out").cast::<f16>();
        tile.each_worker(|w| _ = w.claim(halves.row(w.id(), 1)));
    });
}

#[test]
fn a_worker_reads_what_another_writes() {
    let fault = ", worker 1, field `out`: worker 0 writes the word at byte 0, which another worker reads with no join between";
    faults(&Target::mk2(), Workers::All, fault, |tile| {
        let out = tile.output::<f32>("out");
        tile.each_worker(|w| match w.id() {
            0 => _ = w.claim(out),
            _ => _ = w.share(out),
        });
    });
}

#[test]
fn a_repeat_beyond_the_targets_limits() {
    let mk1 = Target::named("mk1").unwrap();
    faults(
        &mk1,
        Workers::One,
        &format!("{IN_LOOP}: a repeat of 4096 trips is past the target's limit of 4095"),
        |tile| {
            tile.each_worker(|w| w.repeat(4096, |_| {}));
        },
    );
    one_worker_faults(
        &format!("{IN_LOOP}: a repeat body of 257 bundles is past the target's limit of 256"),
        |tile| {
            tile.each_worker(|w| {
                let one = w.constant(1u32);
                w.repeat(2, |op| _ = (0..257).fold(one, |x, _| op.iadd(x, 1)));
            });
        },
    );
    let live = ["the result of HERE"; 5].join(", ");
    one_worker_faults(
        &format!(
            "{IN_LOOP}: a repeat body needs 10 aux registers, and the target has 8; live at once are {live}"
        ),
        |tile| {
            let data = tile.input::<f32>("data");
            tile.each_worker(|w| {
                w.repeat_over(data, |op, x| {
                    let live = [(); 4].map(|()| op.mul(x, x));
                    let sum = live.into_iter().fold(x, |sum, square| op.add(sum, square));
                    live.into_iter().fold(sum, |product, square| op.mul(product, square));
                });
            });
        },
    );
}

#[test]
fn a_vertex_that_panics() {
    one_worker_faults(": it panicked: no level 3", |_| panic!("no level {}", 3));
}

#[test]
fn a_vertex_that_misnames_its_own_field() {
    one_worker_faults(": the vertex declares no input named `date`", |tile| _ = tile.input::<f32>("date"));
    one_worker_faults(", field `data`: its declared type is f32, but the type given is u32", |tile| {
        _ = tile.input::<u32>("data")
    });
}

#[test]
fn a_field_that_is_unconnected_or_of_the_wrong_type_or_size() {
    for (sum, fault) in [
        (None, "it is not connected"),
        (Some((DType::F16, 1)), "its declared type is f32, but the type given is f16"),
        (Some((DType::F32, 2)), "it needs 1 elements, not 2"),
    ] {
        let mut rig = Rig::mk2();
        let data = rig.input("data", HostTensor::vector(&[1f32]), &[3]);
        let sum = sum.map(|(dtype, len)| rig.variable("sum", dtype, &[3], len));
        let fields: Vec<_> =
            [("data", &data)].into_iter().chain(sum.iter().map(|sum| ("sum", sum))).collect();
        rig.execute(3, sum_of_squares(), &fields);
        assert_eq!(rig.error(), format!("{PLACE}, field `sum`: {fault}"));
    }
}

#[test]
fn a_variable_that_was_never_written() {
    let mut rig = Rig::mk2();
    let (seed, x) = (rig.words("seed", &[3], 2), rig.variable("x", DType::U32, &[3], 4));
    rig.program.push(Program::copy(&seed, &x.range(0..2).unwrap()));
    rig.execute(3, decrement(), &[("x", &x)]);
    assert_eq!(
        rig.error(),
        format!("{PLACE}, field `x`: it reads element 2 of `x`, which was never written")
    );
    rig.program.pop();
    rig.output("x", &x);
    assert_eq!(rig.error(), "step `x to host`: it reads element 2 of `x`, which was never written");
}

#[test]
fn two_vertices_write_one_word() {
    let mut rig = Rig::mk2();
    let x = rig.words("x", &[3], 4);
    let set = rig.execute(2, decrement(), &[("x", &x.range(0..3).unwrap())]);
    rig.add(set, 3, decrement(), &[("x", &x.range(2..4).unwrap())]);
    let fault = "it writes the 32-bit word that holds element 2 of `x`, and so does field `x` of vertex `kernel` on tile 2";
    assert_eq!(rig.error(), format!("{PLACE}, field `x`: {fault}"));
}

#[test]
fn two_vertices_write_the_halves_of_one_word() {
    let (mut rig, writer) = (Rig::mk2(), Kernel::on_one(&[Field::output("out", DType::F16)], |_| {}));
    let x = rig.variable("x", DType::F16, &[3], 6);
    let set = rig.execute(3, writer.clone(), &[("out", &x.range(0..3).unwrap())]);
    rig.add(set, 3, writer, &[("out", &x.range(3..6).unwrap())]);
    let fault = "it writes the 32-bit word that holds element 3 of `x`, and so does field `out` of vertex `kernel` on tile 3";
    assert_eq!(rig.error(), format!("{PLACE}, field `out`: {fault}"));
}

#[test]
fn a_vertex_reads_what_another_writes() {
    let mut rig = Rig::mk2();
    let x = rig.input("x", HostTensor::vector(&[1f32; 4]), &[3]);
    let part = |range| x.range(range).unwrap();
    let set = rig.execute(2, sum_of_squares(), &[("data", &part(0..1)), ("sum", &part(1..2))]);
    rig.add(set, 3, sum_of_squares(), &[("data", &part(0..3)), ("sum", &part(3..4))]);
    let fault = "it reads element 1 of `x`, which field `sum` of vertex `kernel` on tile 2 writes in the same compute set";
    assert_eq!(rig.error(), format!("{PLACE}, field `data`: {fault}"));
}

#[test]
fn an_unmapped_tensor_or_vertex() {
    let mut rig = Rig::mk2();
    let x = rig.graph.add_variable("x", DType::U32, &[4]).unwrap();
    rig.graph.set_tile_mapping(&x.range(0..3).unwrap(), 3).unwrap();
    rig.execute(3, decrement(), &[("x", &x)]);
    let fault = "variable `x`: elements 3..4 are not mapped to any tile";
    assert_eq!(rig.error(), format!("{PLACE}, field `x`: {fault}"));

    let mut rig = Rig::new(&Target::mk2().with_tiles(3));
    rig.execute(3, spin(Workers::One), &[]);
    assert_eq!(rig.error(), format!("{PLACE}: it is not mapped to one of the machine's 3 tiles"));
}

#[test]
fn a_device_loop_past_its_limit() {
    for (trips, error) in
        [(10u32, None), (11, Some("step `search/while`: the device loop passed its limit of 10 trips"))]
    {
        let mut rig = Rig::mk2();
        let left = rig.input("left", HostTensor::vector(&[trips]), &[3]);
        let body = Box::new(Program::Execute(rig.set(3, decrement(), &[("x", &left)])));
        rig.program.push(Program::While { condition: left, body, expected_trips: 1 }.named("search"));
        let outcome = rig.run_with(RunOptions { max_trips: 10, ..RunOptions::default() });
        assert_eq!(outcome.err().map(|error| error.to_string()).as_deref(), error);
    }
}
