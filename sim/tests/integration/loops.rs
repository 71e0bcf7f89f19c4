//! However the host runs a repeat, it must give what the same instructions give one at a time.

use proptest::prelude::*;
use sim::prelude::*;

use crate::support::{Kernel, seeded};

/// What each way of computing leaves in `results`.
pub const RESULTS: usize = 11;

/// Reduces `data` in every way that has a fast path, against its first element: in vector loops, in
/// scalar loops or in straight-line code, as `way` says.
pub fn reduce<T: Float>(tile: &mut Tile, way: usize) {
    let (data, results) = (tile.input::<T>("data"), tile.output::<f32>("results"));
    tile.each_worker(|w| {
        let (results, pivot) = (w.claim(results), w.load(data, 0));
        let [zero, one] = [0.0, 1.0].map(|value| w.constant(T::from_f32(value)));
        let mut found = Vec::new();
        macro_rules! fold {
            ($start:expr, |$op:ident, $state:ident, $x:ident| $body:expr) => {{
                let result = match way {
                    0 => w.fold_over(data, $start, |$op, $state, $x| $body),
                    1 => w.fold(data.len(), $start, |$op, $state| {
                        let $x = $op.load(data);
                        $body
                    }),
                    _ => (0..data.len()).fold($start, |$state, at| {
                        let ($x, $op) = (w.load(data, at), &mut *w);
                        $body
                    }),
                };
                found.push(w.widen(result));
            }};
        }
        fold!(zero, |op, most, x| op.max(most, x));
        fold!(one, |op, least, x| op.min(least, x));
        fold!(zero, |op, most, x| op.abs_max(most, x));
        for absolute in [false, true] {
            let mut count = w.constant(0f32);
            if way == 0 {
                w.repeat_over(data, |op, x| {
                    let x = if absolute { op.abs(x) } else { x };
                    let below = op.less_than(x, pivot);
                    let ones = op.and(below, one);
                    op.accumulate(ones);
                });
                count = w.take_sum();
            }
            for at in (0..data.len()).filter(|_| way > 0) {
                let x = w.load(data, at);
                let x = if absolute { w.abs(x) } else { x };
                let below = w.less_than(x, pivot);
                let ones = w.and(below, one);
                let ones = w.widen(ones);
                count = w.add(count, ones);
            }
            found.push(count);
        }
        for up in [false, true] {
            w.clear_flags();
            let mut most = zero;
            if way == 0 {
                most = w.fold_over(data, zero, |op, most, x| {
                    if up { op.last_equal(most, x, pivot) } else { op.first_equal(most, x, pivot) }
                });
            }
            for at in (0..data.len()).filter(|_| way > 0) {
                let (x, count) = (
                    w.load(data, at),
                    w.constant(T::from_f32(if up { at + 1 } else { data.len() - at } as f32)),
                );
                let equal = w.equal(x, pivot);
                let marked = w.and(equal, count);
                most = w.max(most, marked);
            }
            let invalid = w.invalid_flag();
            found.extend([w.widen(most), w.to_aux(invalid)]);
        }

        let mut non_finite = w.constant(0);
        if way == 0 {
            let most = w.fold_over(data, zero, |op, most, x| {
                op.watch(x);
                op.max(most, x)
            });
            non_finite = w.saw_non_finite();
            found.push(w.widen(most));
        } else {
            found.push(found[0]);
        }
        for at in (0..data.len()).filter(|_| way > 0) {
            let x = w.load(data, at);
            let nan_unless_finite = w.sub(x, x);
            let mask = w.not_equal(nan_unless_finite, zero);
            let mask = w.to_main(mask);
            let bit = w.iand(mask, 1);
            non_finite = w.ior(non_finite, bit);
        }
        found.push(w.to_aux(non_finite));
        found.into_iter().enumerate().for_each(|(at, result)| w.store(results, at, result));
    });
}

/// Searches `data` in every way that a scalar loop has a fast path for, on floats and on their bits: in loops
/// or in straight-line code.
pub fn search<T: Float>(tile: &mut Tile, in_loops: bool) {
    let (data, results) = (tile.input::<T>("data"), tile.output::<f32>("results"));
    tile.each_worker(|w| {
        let (results, words) = (w.claim(results).cast::<u32>(), data.slice(..data.len() / 2 * 2).cast::<u32>());
        let (pivot, zero) = (w.load(data, data.len() / 2), w.constant(0));
        let word = if words.is_empty() { zero } else { w.load(words, 0) };
        macro_rules! fold {
            ($span:expr, $start:expr, |$op:ident, $state:pat_param, $x:ident $(, $here:ident)?| $body:expr) => {
                match in_loops {
                    true => w.fold($span.len(), $start, |$op, $state| {
                        let $x = $op.load($span);
                        $(let $here = $op.index();)?
                        $body
                    }),
                    false => (0..$span.len()).fold($start, |$state, at| {
                        let $x = w.load($span, at);
                        $(let $here = w.constant(at as u32);)?
                        let $op = &mut *w;
                        $body
                    }),
                }
            };
        }
        let (_, first_largest) = fold!(data, (pivot, zero), |op, (best, at), x, here| {
            let wins = op.less_than(best, x);
            let wins = op.to_main(wins);
            (op.max(best, x), op.select(wins, here, at))
        });
        let (least, last_least) = fold!(data, (pivot, zero), |op, (best, at), x, here| {
            let wins = op.less_equal(x, best);
            let wins = op.to_main(wins);
            (op.min(best, x), op.select(wins, here, at))
        });
        let (least_word, first_least_word) = fold!(words, (word, zero), |op, (best, at), x, here| {
            let wins = op.ilt(x, best);
            (op.imin(best, x), op.select(wins, here, at))
        });
        let largest_word = fold!(words, word, |op, best, x| op.imax(best, x));
        let words_below = fold!(words, zero, |op, count, x| {
            let below = op.ilt(x, word);
            op.iadd(count, below)
        });
        let skip = w.iand(first_largest, 7);
        let skip = w.isub(skip, 1);
        let (left, past) = fold!(data, (skip, zero), |op, (left, past), x| {
            let mask = op.equal(x, pivot);
            let minus_one = op.to_main(mask);
            let left = op.iadd(left, minus_one);
            let is_past = op.sar(left, 31);
            (left, op.iadd(past, is_past))
        });
        let (_, words_past) = fold!(words, (skip, zero), |op, (left, past), x| {
            let same = op.ieq(x, word);
            let left = op.isub(left, same);
            let is_past = op.sar(left, 31);
            (left, op.iadd(past, is_past))
        });
        let (least, invalid) = (w.to_main(least), w.invalid_flag());
        let found: [_; RESULTS] = [
            first_largest, least, last_least, least_word, first_least_word, largest_word, words_below, left, past, words_past, invalid,
        ];
        found.into_iter().enumerate().for_each(|(at, result)| w.store(results, at, result));
    });
}

/// Few distinct values, so that there are ties, with some that are not ordinary numbers.
pub fn values(len: impl Into<prop::collection::SizeRange>) -> impl Strategy<Value = Vec<f32>> {
    const SPECIAL: [f32; 8] =
        [f32::NAN, -f32::NAN, f32::INFINITY, f32::NEG_INFINITY, -0.0, 6e-8, 65504.0, -65504.0];
    let ordinary = prop::collection::vec((-9i8..9).prop_map(|x| f32::from(x) / 4.0), len);
    let specials = prop::collection::vec((0.0..1.0f32, prop::sample::select(&SPECIAL)), 0..3);
    (ordinary, specials).prop_map(|(mut values, specials)| {
        let len = values.len() as f32;
        specials.into_iter().for_each(|(place, value)| values[(place * place * len) as usize] = value);
        values
    })
}

fn agree<T: Float>(values: &[f32]) -> Result<(), TestCaseError> {
    let fields =
        [Field::input("data", T::DTYPE).aligned(), Field::output("results", DType::F32).len(RESULTS)];
    let data: Vec<T> = values.iter().map(|&value| T::from_f32(value)).collect();
    let run = |run| Bench::new(Kernel::on_one(&fields, run)).input("data", &data).run().unwrap().outputs;
    let straight = run(|tile| reduce::<T>(tile, 2));
    prop_assert_eq!(&run(|tile| reduce::<T>(tile, 0)), &straight);
    prop_assert_eq!(&run(|tile| reduce::<T>(tile, 1)), &straight);
    prop_assert_eq!(run(|tile| search::<T>(tile, true)), run(|tile| search::<T>(tile, false)));
    Ok(())
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn reductions_agree_with_straight_line_code(values in values(1..300)) {
        agree::<f16>(&values)?;
        agree::<f32>(&values)?;
    }

    #[test]
    fn scattered_adds_agree_with_a_plain_loop(
        draws in prop::collection::vec(0u32..3000, 1..1500),
        (step, clamped) in (prop::sample::select(vec![10u32, 100, 600]), any::<bool>()),
        start in prop::sample::select(vec![0.0f32, 0.3, 16_777_210.0]),
    ) {
        let fields = [Field::input("bins", DType::U32), Field::in_out("counts", DType::F32)];
        let count = Kernel::on_one(&fields, |tile| {
            let (bins, counts) = (tile.input::<u32>("bins"), tile.output::<f32>("counts"));
            tile.each_worker(|w| {
                let (counts, one) = (w.claim(counts), w.constant(1.0));
                w.repeat(bins.len(), |op| {
                    let bin = op.load(bins);
                    let count = op.load_at(counts, bin);
                    let count = op.add(count, one);
                    op.store_at(counts, bin, count);
                });
            });
        });
        let bins = Vec::from_iter(draws.iter().map(|draw| if clamped { draw.clamp(&1300, &1599) - 1300 } else { draw / step }));
        let mut expected = [start; 300];
        let run = Bench::new(count).input("bins", &bins).input("counts", &expected).run().unwrap();
        bins.iter().for_each(|&bin| expected[bin as usize] += 1.0);
        prop_assert_eq!(run.output::<f32>("counts"), expected);
    }
}

#[test]
fn a_trip_waits_for_what_the_last_one_stored() {
    let recur = Kernel::on_one(&[Field::in_out("x", DType::F32)], |tile| {
        let x = tile.output::<f32>("x");
        tile.each_worker(|w| {
            let (x, two) = (w.claim(x), w.constant(2.0));
            w.repeat(x.len() - 1, |op| {
                let last = op.load(x.slice(..x.len() - 1));
                let doubled = op.mul(last, two);
                let next = op.add(doubled, two);
                op.store(x.slice(1..), next);
            });
        });
    });
    let run = |len| Bench::new(recur.clone()).input("x", &vec![0f32; len]).run().unwrap();
    assert_eq!(run(4).output::<f32>("x"), [0.0, 2.0, 6.0, 14.0]);
    assert_eq!(run(30).worker_slots[0] - run(20).worker_slots[0], 10 * 4);
}

#[test]
fn a_worker_keeps_its_flag_and_accumulators_over_a_join() {
    let fields = [Field::input("data", DType::F32), Field::output("results", DType::F32).len(2)];
    let kernel = Kernel::on_one(&fields, |tile| {
        let (data, results) = (tile.input::<f32>("data"), tile.output::<f32>("results"));
        tile.each_worker(|w| {
            let nan = w.constant(f32::NAN);
            w.equal(nan, nan);
            w.repeat_over(data, |op, x| op.accumulate(x));
        });
        tile.join(|w| {
            let (results, sum, invalid) = (w.claim(results), w.take_sum(), w.invalid_flag());
            w.store(results, 0, sum);
            w.store(results.cast::<u32>(), 1, invalid);
        });
    });
    let run = Bench::new(kernel).input("data", &[1f32, 2.0, 3.0]).run().unwrap();
    assert_eq!(run.output::<f32>("results"), [6.0, f32::from_bits(1)]);
}

#[test]
fn a_bundle_cannot_hide_another() {
    let nested = Kernel::on_one(&[], |tile| {
        tile.each_worker(|w| _ = w.bundle(Worker::jump, |w| w.bundle(Worker::jump, Worker::clear_flags)));
    });
    assert!(Bench::new(nested).run().unwrap_err().to_string().contains("one main instruction and one aux"));
}

#[test]
fn a_sweep_names_the_offset_at_which_a_pair_is_misaligned() {
    let pairs = Kernel::on_one(&[Field::input("data", DType::F32)], |tile| {
        let data = tile.input::<f32>("data");
        tile.each_worker(|w| w.repeat(data.len() / 2, |op| _ = op.load_pair(data)));
    });
    let error = Bench::sweep([4], |len| Bench::new(pairs.clone()).input("data", &vec![0f32; len]), |_, _| {})
        .unwrap_err()
        .to_string();
    assert!(
        error.starts_with("at length 4, with fields offset by [(\"data\", 1)]")
            && error.contains("misaligned"),
        "{error}"
    );
}
