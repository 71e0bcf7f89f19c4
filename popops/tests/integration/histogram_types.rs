//! Histograms of f64 and integers, on values that f32 cannot tell apart.

use std::cmp::Ordering;

use popops::levels::Levels;
use popops::options::{Arithmetic, Bins};
use popops::{Count, Error, HistogramOptions, Layout, Mapping, Plan};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use sim::{DType, HostTensor, Target};

use crate::histogram::{numbers, run, targets};

/// `place(x, level)` says how an element compares with a level.
fn model(
    len: usize,
    levels: usize,
    bins: Bins,
    place: impl Fn(usize, usize) -> Option<Ordering>,
) -> Vec<f64> {
    let mut counts = vec![0.0; levels + 1];
    for at in 0..len {
        let on_closed_edge = bins == Bins::Closed && place(at, levels - 1) == Some(Ordering::Equal);
        let bin = (0..levels).find(|&level| place(at, level) == Some(Ordering::Less)).unwrap_or(levels);
        counts[bin - usize::from(on_closed_edge)] += 1.0;
    }
    if bins == Bins::Closed { counts[1..levels].to_vec() } else { counts }
}

fn options() -> impl Strategy<Value = HistogramOptions> {
    let modes = select(vec![Arithmetic::Exact, Arithmetic::Uint]);
    (any::<bool>(), select(Bins::ALL), modes, select(vec![Plan::Auto, Plan::Poplibs])).prop_map(
        |(absolute, bins, arithmetic, plan)| HistogramOptions {
            absolute,
            bins,
            arithmetic,
            plan,
            ..Default::default()
        },
    )
}

fn mappings() -> impl Strategy<Value = Mapping> {
    select(vec![Mapping::Linear, Mapping::Cyclic(3), Mapping::Best])
}

/// Integers beside the ends of every type, and beside 2^24 and 2^53.
fn integers() -> impl Strategy<Value = i128> {
    (select(vec![0, 24, 31, 32, 53, 63, 64]), -2..=2i128, any::<bool>())
        .prop_map(|(power, step, is_negative)| ((1 << power) + step) * if is_negative { -1 } else { 1 })
}

fn doubles() -> impl Strategy<Value = f64> {
    (select(vec![0.0, 1e-60, 1.0, 1.7e9, 1e300, f64::INFINITY]), 0..3u64, any::<bool>()).prop_map(
        |(centre, step, is_negative)| {
            f64::from_bits(centre.to_bits() + step + (u64::from(is_negative) << 63))
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(3), ..ProptestConfig::default() })]

    #[test]
    fn integers_are_compared_exactly(
        (target, mapping, options) in (targets(), mappings(), options()),
        dtype in select(vec![DType::I32, DType::U32, DType::I64, DType::U64]),
        drawn in prop::collection::vec(integers(), 1..400),
        levels in prop::collection::btree_set(integers(), 2..12),
    ) {
        let data = match dtype {
            DType::I32 => HostTensor::vector(&Vec::from_iter(drawn.iter().map(|&x| x as i32))),
            DType::U32 => HostTensor::vector(&Vec::from_iter(drawn.iter().map(|&x| x as u32))),
            DType::I64 => HostTensor::vector(&Vec::from_iter(drawn.iter().map(|&x| x as i64))),
            _ => HostTensor::vector(&Vec::from_iter(drawn.iter().map(|&x| x as u64))),
        };
        let text = |at: usize| sim::with_element!(dtype, T => data.values::<T>().unwrap()[at].to_string());
        let value = |at| text(at).parse::<i128>().map(|x| if options.absolute { x.abs() } else { x }).unwrap();
        let levels = Vec::from_iter(levels);
        let expected = model(data.len(), levels.len(), options.bins, |at, level| value(at).partial_cmp(&levels[level]));
        let typed: Levels = Vec::from_iter(levels.iter().map(i128::to_string)).join(",").parse().unwrap();
        let forced = [Count::Search, Count::Grid].map(|count| Plan::Histogram { layout: Layout::InPlace, count, fan_in: 5 });
        for plan in [options.plan.clone()].into_iter().chain(forced) {
            match run(&target, &data, &mapping, &typed, &HistogramOptions { plan: plan.clone(), ..options.clone() }) {
                Err(Error::UnsuitablePlan(why)) => prop_assert!(why.starts_with("no `Grid`"), "{}", why),
                outcome => prop_assert_eq!(&numbers(&outcome.unwrap().outputs["counts"]), &expected, "{:?}", plan),
            }
        }
    }

    #[test]
    fn doubles_are_compared_exactly(
        (target, mapping, options) in (targets(), mappings(), options()),
        data in prop::collection::vec(doubles(), 1..400),
        levels in prop::collection::vec(doubles().prop_filter("a number", |x| !x.is_nan()), 2..12),
    ) {
        let levels = Levels::sorted(levels).unwrap();
        let value = |at: usize| if options.absolute { data[at].abs() } else { data[at] };
        let place = |at, level: usize| value(at).partial_cmp(&levels.values()[level]);
        let outcome = run(&target, &HostTensor::vector(&data), &mapping, &levels, &options).unwrap();
        prop_assert_eq!(numbers(&outcome.outputs["counts"]), model(data.len(), levels.values().len(), options.bins, place));
    }
}

#[test]
fn fractions_and_infinities_divide_integers_as_on_the_number_line() {
    let data = HostTensor::vector(&[i32::MIN, -1, 0, 1, 2, i32::MAX]);
    for (levels, bins, expected) in [
        ("-inf,-0.5,1.5,inf", Bins::Open, &[0.0, 2.0, 2.0, 2.0, 0.0][..]),
        ("-0.5,1.5", Bins::Closed, &[2.0]),
        ("-inf,inf", Bins::Closed, &[6.0]),
        ("3e9,4e9", Bins::Open, &[6.0, 0.0, 0.0]),
    ] {
        let options = HistogramOptions { bins, ..Default::default() };
        let outcome = run(&Target::mk2(), &data, &Mapping::Linear, &levels.parse().unwrap(), &options);
        assert_eq!(numbers(&outcome.unwrap().outputs["counts"]), expected, "{levels}");
    }
}
