//! What the chip would pay for, and what it would refuse.

use std::sync::Mutex;

use sim::prelude::*;
use sim::{BenchRun, Error, Fault, HostTensor, MemoryCategory, Program, RunOptions, Target};

use crate::rig::Rig;
use crate::support::Kernel;

fn kernel(run: fn(&mut Tile)) -> Kernel {
    Kernel::on_one(&[Field::input("data", DType::F32).aligned()], run)
}

fn on_bench(len: usize, run: fn(&mut Tile)) -> sim::Result<BenchRun> {
    Bench::new(kernel(run)).input("data", &vec![1f32; len]).run()
}

macro_rules! run {
    ($len:expr, |$w:ident, $data:pat_param| $body:expr) => {
        on_bench($len, |tile| {
            let $data = tile.input::<f32>("data");
            tile.each_worker(|$w| _ = $body);
        })
    };
}

macro_rules! slots {
    (|$w:ident, $data:pat_param| $body:expr) => {
        run!(64, |$w, $data| $body).unwrap().worker_slots[0]
    };
}

fn fault_of<T: std::fmt::Debug>(outcome: sim::Result<T>) -> Fault {
    match outcome.unwrap_err() {
        Error::Vertex(error) => error.fault,
        other => panic!("{other}"),
    }
}

#[test]
fn constants_and_immediates_cost_what_does_not_fit() {
    assert_eq!([slots!(|w, _| w.constant(0xf_ffffu32)), slots!(|w, _| w.constant(0x10_0001u32))], [1, 2]);
    assert_eq!(
        [
            slots!(|w, _| w.constant(1f32)),
            slots!(|w, _| w.constant(0.1f32)),
            slots!(|w, _| w.constant(f16::ONE))
        ],
        [1, 2, 2]
    );
    macro_rules! with {
        ($op:ident, $number:expr) => {
            slots!(|w, _| {
                let x = w.constant(7u32);
                w.$op(x, $number)
            }) - 1
        };
    }
    assert_eq!(
        [
            with!(iadd, -5),
            with!(iand, 4095),
            with!(iand, 4096),
            with!(ixor, 1),
            with!(ilt, 40_000),
            with!(iadd, 0x1234_5678)
        ],
        [1, 1, 2, 2, 2, 3]
    );
}

#[test]
fn sequences_and_slow_instructions_cost_their_slots() {
    macro_rules! of {
        (|$w:ident, $x:ident| $body:expr) => {
            slots!(|$w, data| {
                let $x = $w.load(data, 0);
                $body
            }) - 1
        };
    }
    assert_eq!(
        [
            of!(|w, x| w.mul_add(x, x, x)),
            of!(|w, x| w.float_to_int(x)),
            of!(|w, x| w.div(x, x)),
            of!(|w, x| w.ln(x))
        ],
        [2, 2, 3, 6]
    );
    let exponentials = run!(64, |w, data| w.repeat_over(data, |op, x| _ = op.exp(x))).unwrap();
    assert_eq!(exponentials.listing.loops()[0].slots_per_element(), 3.0);
}

#[test]
fn more_live_values_than_registers_are_spilt() {
    fn sum_of<const N: usize>(tile: &mut Tile) {
        let data = tile.input::<f32>("data");
        tile.each_worker(|w| {
            let all: [_; N] = std::array::from_fn(|at| w.load(data, at));
            all.into_iter().rev().reduce(|sum, x| w.add(sum, x));
        });
    }
    let slots = |run| on_bench(16, run).unwrap().worker_slots[0];
    assert_eq!([slots(sum_of::<8>), slots(sum_of::<11>)], [8 + 7, 11 + 10 + 3 * 2]);
}

#[test]
fn a_value_that_lives_across_a_full_loop_is_spilt() {
    fn across<const SQUARES: usize>(tile: &mut Tile) {
        let data = tile.input::<f32>("data");
        tile.each_worker(|w| {
            let kept = w.load(data, 0);
            w.repeat_over(data, |op, x| {
                _ = [(); SQUARES]
                    .map(|()| op.mul(x, x))
                    .into_iter()
                    .fold(x, |sum, square| op.add(sum, square))
            });
            w.add(kept, kept);
        });
    }
    let spills = |run| {
        on_bench(16, run)
            .unwrap()
            .listing
            .others
            .iter()
            .filter(|part| part.0.starts_with("spills"))
            .map(|part| part.1.all)
            .sum::<u64>()
    };
    assert_eq!([spills(across::<1>), spills(across::<3>)], [0, 2]);
}

#[test]
fn a_loop_keeps_within_its_registers_and_pays_for_its_prologue() {
    let chain = kernel(|tile| {
        let data = tile.input::<f32>("data");
        tile.each_worker(|w| {
            w.repeat_over(data, |op, x| {
                let square = op.mul(x, x);
                let sum = op.add(square, x);
                op.flag_nan(sum);
            })
        });
    });
    let with = |aux_registers, len: usize| {
        let target = Target { aux_registers, ..Target::mk2() };
        Bench::new(chain.clone()).target(&target).input("data", &vec![1f32; len]).run().unwrap()
    };
    let cramped = with(6, 200).listing.loops.remove(0);
    assert_eq!((cramped.slots_per_trip(), cramped.bound_by(), cramped.registers[1]), (2.5, "aux pipe", 6));
    let too_few = Bench::new(chain.clone()).target(&Target { aux_registers: 4, ..Target::mk2() });
    assert!(matches!(fault_of(too_few.input("data", &[1f32; 8]).run()), Fault::Registers { needed: 6, .. }));
    // The first two trips take longer than any later two.
    let slots = |len| with(16, len).worker_slots[0];
    assert!(slots(4) - slots(0) > slots(8) - slots(4));
}

#[test]
fn each_distinct_stream_takes_a_pointer() {
    let Fault::Registers { file, live, .. } =
        fault_of(run!(200, |w, data| w
            .repeat(4, |op| (1..14).for_each(|row| _ = op.load(data.slice(row * row..))))))
    else {
        panic!("it is short of registers");
    };
    assert_eq!((file, live.iter().filter(|what| *what == "a pointer into `data`").count()), ("main", 13));
}

#[test]
fn unrolled_code_is_larger_than_a_loop() {
    let looped = run!(500, |w, data| w.each(0..500, |w, at| _ = w.load(data, at))).unwrap();
    let unrolled = run!(500, |w, data| (0..500).for_each(|at| _ = w.load(data, at))).unwrap();
    assert_eq!([looped.listing.code_bytes, unrolled.listing.code_bytes], [8, 2000]);

    let code_of = |run| {
        let mut rig = Rig::mk2();
        let data = rig.input("data", HostTensor::vector(&[1f32; 500]), &[0]);
        rig.execute(0, kernel(run), &[("data", &data)]);
        let memory = rig.run_with(RunOptions::default()).unwrap().execution.memory;
        memory.categories.iter().find(|(category, _)| *category == MemoryCategory::Code).unwrap().1.max()
    };
    assert_eq!(
        code_of(|tile| tile.each_worker(|w| (0..500).for_each(|_| _ = w.constant(1u32)))) - code_of(|_| {}),
        2000
    );
}

#[test]
fn code_counts_both_sides_of_a_branch() {
    let run = run!(4, |w, data| {
        let word = w.load(data.cast::<u32>(), 0);
        match w.branch(word) {
            true => (0..10).for_each(|_| _ = w.iadd(word, 1)),
            false => (0..20).for_each(|_| _ = w.iadd(word, 2)),
        }
    });
    assert_eq!(run.unwrap().listing.code_bytes, 4 * (2 + 10 + 20));
}

#[test]
fn workers_pay_to_meet_and_to_learn_their_numbers() {
    let slots = |run| {
        Bench::new(Kernel { workers: Workers::All, fields: Vec::new(), run }).run().unwrap().worker_slots
    };
    assert_eq!(slots(|tile| (0..2).for_each(|_| tile.each_worker(|_| {}))), [12; 6]);
    assert_eq!(slots(|tile| tile.each_worker(|w| _ = w.id() + w.id())), [4; 6]);
}

#[test]
fn when_costs_and_does_its_body_only_if_the_condition_holds() {
    let doubled = Kernel::on_one(&[Field::in_out("x", DType::U32)], |tile| {
        let x = tile.output::<u32>("x");
        tile.each_worker(|w| {
            let x = w.claim(x);
            let (flag, old) = (w.load(x, 0), w.load(x, 1));
            let new = w.when(flag, old, |w, old| {
                w.store(x, 0, old);
                w.iadd(old, old)
            });
            w.store(x, 1, new);
        });
    });
    for (flag, expected, slots) in [(0, [0, 5], 4), (1, [5, 10], 6)] {
        let run = Bench::new(doubled.clone()).input("x", &[flag, 5u32]).run().unwrap();
        assert_eq!((run.output::<u32>("x"), run.worker_slots[0]), (&expected[..], slots));
    }
}

#[test]
fn a_count_in_a_register_costs_its_trips() {
    let sum = Kernel::on_one(&[Field::in_out("x", DType::U32)], |tile| {
        let x = tile.output::<u32>("x");
        tile.each_worker(|w| {
            let (x, zero) = (w.claim(x), w.constant(0));
            let count = w.load(x, 0);
            let part = w.slice_at(x, count, count);
            let sum = w.fold(count, zero, |op, sum| {
                let term = op.load(part);
                op.iadd(sum, term)
            });
            w.store(x, 0, sum);
        });
    });
    let [two, three] = [2, 3].map(|count| {
        Bench::new(sum.clone()).input("x", &[count, 1, 10, 100, 1000, 10_000u32]).run().unwrap()
    });
    assert_eq!(
        (two.output::<u32>("x")[0], three.output::<u32>("x")[0], three.worker_slots[0] - two.worker_slots[0]),
        (110, 11_100, 2)
    );
}

#[test]
fn a_float_parameter_is_rounded_to_its_type() {
    let fields = [Field::float_parameter("scale", DType::F16), Field::output("out", DType::F16).len(1)];
    let copy = Kernel::on_one(&fields, |tile| {
        let (scale, out) = (tile.float_parameter::<f16>("scale"), tile.output::<f16>("out"));
        tile.each_worker(|w| {
            let (out, scale) = (w.claim(out), w.parameter(scale));
            w.store(out, 0, scale);
        });
    });
    assert_eq!(
        Bench::new(copy).float_parameter("scale", 0.1).run().unwrap().output::<f16>("out"),
        [f16::from_f32(0.1)]
    );
}

#[test]
fn wide_loads_need_interleaved_memory_which_can_run_out() {
    let run: fn(&mut Tile) = |tile| {
        let data = tile.input::<f32>("data");
        tile.each_worker(|w| w.repeat_over(data.wide(), |op, x| op.accumulate_squares(x)));
    };
    assert!(
        matches!(fault_of(on_bench(16, run)), Fault::Unsupported(reason) if reason.contains("interleaved"))
    );
    let wide = Kernel::on_one(&[Field::input("data", DType::F32).interleaved()], run);
    let listing = Bench::new(wide.clone()).input("data", &[1f32; 64]).run().unwrap().listing;
    assert!(
        listing.to_string().contains("ld128step") && listing.loops()[0].slots_per_element() == 0.25,
        "{listing}"
    );

    let on_chip = |len| {
        let mut rig = Rig::new(&Target { interleaved_bytes: 1024, ..Target::mk2() });
        let data = rig.input("weights", HostTensor::vector(&vec![1f32; len]), &[2]);
        rig.execute(2, wide.clone(), &[("data", &data)]);
        rig.run_with(RunOptions::default()).map(drop).map_err(|error| error.to_string())
    };
    assert_eq!(on_chip(256), Ok(()));
    assert_eq!(
        on_chip(260).unwrap_err(),
        "tile 2 needs 1040 bytes of interleaved memory to place `weights`, and has 1024"
    );
}

#[test]
fn a_register_cannot_leave_its_closure() {
    static SMUGGLED: Mutex<Option<Reg<f32>>> = Mutex::new(None);
    run!(1, |w, data| SMUGGLED.lock().unwrap().replace(w.load(data, 0))).unwrap();
    fn taken() -> Reg<f32> {
        SMUGGLED.lock().unwrap().unwrap()
    }
    assert_eq!(fault_of(run!(1, |w, _| w.abs(taken()))), Fault::Escaped);
    assert_eq!(
        fault_of(run!(4, |w, data| w.repeat_over(data, |op, x| _ = op.max(x, taken())))),
        Fault::Escaped
    );
    let from_a_loop = run!(4, |w, data| {
        w.repeat_over(data, |_, x| _ = SMUGGLED.lock().unwrap().replace(x));
        w.abs(taken())
    });
    assert_eq!(fault_of(from_a_loop), Fault::Escaped);
}

#[test]
fn an_endless_loop_is_a_fault_at_a_limit_that_can_be_raised() {
    let run = |max_instructions, run| {
        let mut rig = Rig::mk2();
        let set = rig.graph.add_compute_set("work");
        (0..40).for_each(|tile| _ = rig.graph.add_alike(set, tile, Kernel::on_one(&[], run)));
        rig.program.push(Program::Execute(set));
        rig.run_with(RunOptions { max_instructions, ..RunOptions::default() }).map(drop)
    };
    let endless: fn(&mut Tile) = |tile| {
        tile.each_worker(|w| {
            loop {
                w.jump()
            }
        })
    };
    let long: fn(&mut Tile) = |tile| tile.each_worker(|w| w.each(0..2000, |_, _| {}));
    assert_eq!(fault_of(run(1000, endless)), Fault::Endless { limit: 1000 });
    assert_eq!(
        fault_of(run(1000, |tile| loop {
            tile.each_worker(|_| {})
        })),
        Fault::Endless { limit: 1000 }
    );
    assert_eq!(fault_of(run(1000, long)), Fault::Endless { limit: 1000 });
    run(3000, long).unwrap();
}

#[test]
fn exchange_code_grows_with_the_messages() {
    let code_of = |tiles: usize| {
        let (mut rig, holders) = (Rig::mk2(), Vec::from_iter(0..tiles));
        let [from, to] = ["from", "to"]
            .map(|name| rig.input(name, HostTensor::vector(&vec![0f32; tiles * tiles]), &holders));
        let square = |tensor: &sim::Tensor| tensor.reshape(&[tiles, tiles]).unwrap();
        rig.program.push(Program::copy(&square(&from).transpose(&[1, 0]).unwrap(), &square(&to)));
        let memory = rig.run_with(RunOptions::default()).unwrap().execution.memory;
        memory.categories.iter().find(|(category, _)| *category == MemoryCategory::Code).unwrap().1.max()
    };
    // The first is scheduled message by message, and the second is priced whole.
    for tiles in [40, 400] {
        let each = code_of(tiles) / Target::mk2().message_code_bytes;
        assert!(
            (2 * tiles as u64 - 2..2 * tiles as u64 + 8).contains(&each),
            "{each} messages on {tiles} tiles"
        );
    }
}

#[test]
fn code_behind_nested_branches_and_after_a_loop_is_counted() {
    let nested = run!(4, |w, data| {
        let word = w.load(data.cast::<u32>(), 0);
        if w.branch(word) && !w.branch(word) {
            (0..100).for_each(|_| _ = w.iadd(word, 1));
        }
    });
    assert_eq!(nested.unwrap().listing.code_bytes, 4 * (3 + 100));
    let after_a_loop = run!(8, |w, data| {
        let mut all = Vec::new();
        w.each(0..8, |w, at| all.push(w.load(data, at)));
        (0..8).for_each(|at| _ = w.abs(all[at]))
    });
    assert_eq!(after_a_loop.unwrap().listing.code_bytes, 4 * (2 + 8));
}

#[test]
fn an_arm_that_is_not_taken_leaves_sums_and_set_up_as_they_were() {
    let fields = [Field::input("data", DType::F32), Field::output("sum", DType::F32).len(1)];
    let sum = Kernel::on_one(&fields, |tile| {
        let (data, sum) = (tile.input::<f32>("data"), tile.output::<f32>("sum"));
        tile.each_worker(|w| {
            let (sum, never) = (w.claim(sum), w.constant(0));
            w.repeat_over(data, |op, x| op.accumulate(x));
            w.when(never, (), |w, ()| _ = w.take_sum());
            let total = w.take_sum();
            w.store(sum, 0, total);
        });
    });
    assert_eq!(
        Bench::new(sum).input("data", &[1f32, 2.0, 4.0, 8.0]).run().unwrap().output::<f32>("sum"),
        [15.0]
    );
    let with_dead_code = slots!(|w, _| {
        let never = w.constant(0);
        w.when(never, (), |w, ()| _ = w.invalid_flag());
        w.invalid_flag()
    });
    assert_eq!(with_dead_code, 2 + slots!(|w, _| w.invalid_flag()));
}

#[test]
fn what_a_loop_has_no_registers_for_is_loaded_on_each_trip() {
    let between = run!(64, |w, data| {
        let [low, high, one] = [0.5f32, 1.5, 1.0].map(|value| w.constant(value));
        w.repeat_over(data, |op, x| {
            let (above, below) = (op.less_than(low, x), op.less_than(x, high));
            let both = op.and(above, below);
            let ones = op.and(both, one);
            op.accumulate(ones);
        })
    });
    let listing = between.unwrap().listing;
    assert!(listing.to_string().contains("stack") && listing.loops()[0].registers[1] <= 8, "{listing}");
}

#[test]
fn misuse_is_a_fault() {
    let outcomes = [
        run!(8, |w, data| w.repeat_over(data, |op, x| _ = (op.watch(x), op.accumulate(x)))),
        run!(8, |w, data| w.fold(2, None, |op, _| Some(op.load(data)))),
        run!(8, |w, _| w.add_slots("too many", usize::MAX)),
        run!(8, |w, data| w.load(data.step_by(0), 0)),
    ];
    outcomes.into_iter().for_each(|outcome| assert!(matches!(fault_of(outcome), Fault::Unsupported(_))));
}

#[test]
fn sums_may_overwrite_a_row_of_their_matrix() {
    let in_place = Kernel::on_one(&[Field::in_out("x", DType::U32)], |tile| {
        let x = tile.output::<u32>("x");
        tile.each_worker(|w| {
            let x = w.claim(x);
            w.sum_rows(x, 16, 2, x.slice(30..));
        });
    });
    let run = Bench::new(in_place).input("x", &Vec::from_iter(0..32u32)).run().unwrap();
    assert_eq!(run.output::<u32>("x")[30..], [240, 256]);
}
