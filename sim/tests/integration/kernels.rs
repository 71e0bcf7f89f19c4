//! Five kinds of kernel, each checked for its answer and for the slots that its loop must take.

use sim::prelude::*;

use crate::support::Kernel;

fn scrambled(len: usize) -> Vec<f32> {
    (0..len).map(|i| ((i * 7919 + 13) % 101) as f32 - 50.0).collect()
}

#[test]
fn counting_halves_takes_three_slots_a_vector() {
    let fields = [Field::input("data", DType::F16), Field::output("below", DType::F32).len(1)];
    let count = Kernel::on_one(&fields, |tile| {
        let (data, below) = (tile.input::<f16>("data"), tile.output::<f32>("below"));
        tile.each_worker(|w| {
            let (level, one) = (w.constant(f16::ZERO), w.constant(f16::ONE));
            w.repeat_over(data, |op, x| {
                let mask = op.less_than(x, level);
                let ones = op.and(mask, one);
                op.accumulate(ones);
            });
            let (below, sum) = (w.claim(below), w.take_sum());
            w.store(below, 0, sum);
        });
    });
    let bench = |len| {
        Bench::new(count.clone())
            .input("data", &scrambled(len).into_iter().map(f16::from_f32).collect::<Vec<_>>())
    };
    Bench::sweep([0, 1, 3, 4, 33, 5000], bench, |len, run| {
        assert_eq!(run.output::<f32>("below"), [scrambled(len).iter().filter(|&&x| x < 0.0).count() as f32]);
    })
    .unwrap();
    assert_eq!(bench(4000).run().unwrap().cycles - bench(400).run().unwrap().cycles, 900 * 3 * 6);
}

#[test]
fn an_argmax_carries_its_value_and_index() {
    let fields = [Field::input("data", DType::F32), Field::output("index", DType::U32).len(1)];
    let argmax = Kernel::on_one(&fields, |tile| {
        let (data, index) = (tile.input::<f32>("data"), tile.output::<u32>("index"));
        tile.each_worker(|w| {
            let start = (w.constant(f32::NEG_INFINITY), w.constant(0));
            let (_, at) = w.fold(data.len(), start, |op, (best, at)| {
                let (x, here) = (op.load(data), op.index());
                let beats = op.less_than(best, x);
                let beats = op.to_main(beats);
                (op.max(best, x), op.select(beats, here, at))
            });
            let index = w.claim(index);
            w.store(index, 0, at);
        });
    });
    let mut data = scrambled(3000);
    (data[2222], data[2900]) = (99.0, 99.0);
    let run = Bench::new(argmax).input("data", &data).run().unwrap();
    assert_eq!(run.output::<u32>("index"), [2222]);
    assert_eq!(
        (run.listing.loops()[0].slots_per_trip(), run.listing.loops()[0].bound_by()),
        (3.0, "main pipe")
    );
}

#[test]
fn a_scattered_update_waits_for_its_own_store() {
    let fields = [Field::input("bin", DType::U32), Field::in_out("counts", DType::F32)];
    let update = Kernel::on_one(&fields, |tile| {
        let (bin, counts) = (tile.input::<u32>("bin"), tile.output::<f32>("counts"));
        tile.each_worker(|w| {
            let (counts, one) = (w.claim(counts), w.constant(1.0));
            w.repeat(bin.len(), |op| {
                let at = op.load(bin);
                let old = op.load_at(counts, at);
                let new = op.add(old, one);
                let new = op.max(new, one);
                op.store_at(counts, at, new);
            });
        });
    });
    let run = Bench::new(update).input("bin", &[2u32, 2, 0, 2]).input("counts", &[0f32; 3]).run().unwrap();
    assert_eq!(run.output::<f32>("counts"), [1.0, 0.0, 3.0]);
    assert_eq!(
        (run.listing.loops()[0].slots_per_trip(), run.listing.loops()[0].bound_by()),
        (4.0, "loop-carried chain")
    );
}

#[test]
fn compare_and_swap_costs_what_the_data_makes_it() {
    let swap = Kernel::on_one(&[Field::in_out("keys", DType::F32)], |tile| {
        let keys = tile.output::<f32>("keys");
        tile.each_worker(|w| {
            let keys = w.claim(keys);
            w.each((0..keys.len()).step_by(2), |w, i| {
                let (a, b) = (w.load(keys, i), w.load(keys, i + 1));
                let wrong = w.less_than(b, a);
                let wrong = w.to_main(wrong);
                if w.branch(wrong) {
                    w.store(keys, i, b);
                    w.store(keys, i + 1, a);
                }
            });
        });
    });
    let run = |keys: &[f32]| Bench::new(swap.clone()).input("keys", keys).run().unwrap();
    let (sorted, reversed) = (run(&[1.0, 2.0, 3.0, 4.0]), run(&[2.0, 1.0, 4.0, 3.0]));
    assert_eq!(sorted.outputs, reversed.outputs);
    assert_eq!((sorted.worker_slots[0], reversed.worker_slots[0]), (12, 16));
}

#[test]
fn a_nine_input_network_fits_the_main_registers() {
    let sort = Kernel::on_one(&[Field::in_out("rows", DType::I32)], |tile| {
        let rows = tile.output::<i32>("rows");
        tile.each_worker(|w| {
            let rows = w.claim(rows);
            let column = |i: usize| rows.slice(i..).step_by(9);
            w.repeat(rows.len() / 9, |op| {
                let mut x: [_; 9] = std::array::from_fn(|i| op.load(column(i)));
                for i in (0..9).flat_map(|round| (round % 2..8).step_by(2)) {
                    (x[i], x[i + 1]) = (op.imin(x[i], x[i + 1]), op.imax(x[i], x[i + 1]));
                }
                (0..9).for_each(|i| op.store(column(i), x[i]));
            });
        });
    });
    let mut rows: Vec<i32> = scrambled(900).into_iter().map(|x| x as i32).collect();
    let run = Bench::new(sort).input("rows", &rows).run().unwrap();
    rows.chunks_mut(9).for_each(<[i32]>::sort_unstable);
    assert_eq!(run.output::<i32>("rows"), rows);
    assert_eq!(run.listing.loops()[0].slots_per_trip(), 9.0 + 2.0 * 36.0 + 9.0);
}

#[test]
fn a_scalar_loop_pays_for_each_region_of_a_list_and_long_regions_are_cut() {
    let run = |longest| {
        let data = Field::regions("data", DType::F16).longest_region(longest);
        let negatives = Kernel::on_one(&[data, Field::output("count", DType::U32).len(1)], |tile| {
            let (data, count) = (tile.regions::<f16>("data"), tile.output::<u32>("count"));
            tile.each_worker(|w| {
                let (count, zero) = (w.claim(count), w.constant(0));
                let total = w.fold_bits(data, zero, |op, total, bits| {
                    let sign = op.shr(bits, 15);
                    op.iadd(total, sign)
                });
                w.store(count, 0, total);
            });
        });
        let values = sim::HostTensor::vector(&[-1f32, 2.0, -3.0, -4.0, 5.0, 6.0, -7.0].map(f16::from_f32));
        let run = Bench::new(negatives).regions("data", values, &[2, 5]).run().unwrap();
        assert_eq!(run.output::<u32>("count"), [4]);
        run.worker_slots[0]
    };
    assert_eq!((run(5), run(2)), (2 + 7 * 3 + 2 * 2, 2 + 7 * 3 + 4 * 2));
}

#[test]
fn a_trap_ends_the_run_with_its_reason() {
    let guard = Kernel::on_one(&[Field::input("flag", DType::U32)], |tile| {
        let flag = tile.input::<u32>("flag");
        tile.each_worker(|w| {
            let flag = w.load(flag, 0);
            w.trap_if(flag, "the flag is set");
        });
    });
    let run = |flag: u32| Bench::new(guard.clone()).input("flag", &[flag]).run();
    assert_eq!(run(0).unwrap().worker_slots[0], 2);
    assert!(run(1).unwrap_err().to_string().contains("the flag is set"));
}

#[test]
fn pairs_and_fills_take_one_instruction_for_two_floats() {
    let fields = [Field::input("data", DType::F32).aligned(), Field::output("out", DType::F32).aligned()];
    let swap = Kernel::on_one(&fields, |tile| {
        let (data, out) = (tile.input::<f32>("data"), tile.output::<f32>("out"));
        tile.each_worker(|w| {
            let (out, seven) = (w.claim(out), w.constant(7.0));
            w.repeat(data.len() / 2, |op| {
                let [a, b] = op.load_pair(data);
                op.store_pair(out, [b, a]);
            });
            w.fill(out.slice(data.len()..), seven);
        });
    });
    let run = Bench::new(swap).input("data", &[1f32, 2.0, 3.0, 4.0]).output("out", 7).run().unwrap();
    assert_eq!(run.output::<f32>("out"), [2.0, 1.0, 4.0, 3.0, 7.0, 7.0, 7.0]);
    assert_eq!(run.listing.loops().iter().map(|each| each.slots_per_trip()).collect::<Vec<_>>(), [2.0, 1.0]);
}
