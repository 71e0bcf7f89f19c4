//! The plans of a histogram.

use popops::{Count, HistogramOptions, Layout, Plan, Screen};
use proptest::prelude::*;
use proptest::sample::select;
use sim::DType;

use super::{force, split, suited};
use crate::histogram;
use crate::selection::properties::mapping;

fn check_plans(count: u32) {
    let dtypes = select(vec![DType::F16, DType::F32]);
    let inputs = (dtypes, 1..60usize, 1..60usize, 0..8usize, 0..1000usize, any::<bool>());
    // One level has a tree of its own, and `TopByte` needs powers of two that halves can hold.
    let narrow = select(&["1.5", "pow2:-24:14", "pow2:-6:2"][..]).prop_map(|text| text.parse().unwrap());
    let levels = prop_oneof![histogram::level_sets(), narrow];
    let strategy = (histogram::targets(), levels, histogram::modes(), inputs)
        .prop_filter("closed bins need two levels", |(_, levels, mode, _)| mode.bin_count(levels).is_ok());
    force(
        count,
        strategy,
        30,
        |(target, levels, mode, (dtype, rows, columns, kind, seed, is_low)), sizes| {
            let (shape, mut suits) = ([rows, columns], Vec::new());
            let mut data = histogram::data(dtype, &shape, &levels, seed as u64);
            if is_low {
                // Mostly one low value, so that there are blocks to skip.
                let low = if mode.absolute { 0.0 } else { -60000.0 };
                let value = |(at, &x): (usize, &f64)| if (at + seed) % 97 == 0 { x as f32 } else { low };
                let values: Vec<f32> = histogram::numbers(&data).iter().enumerate().map(value).collect();
                data = histogram::tensor(dtype, &shape, &values);
            }
            let mapping = mapping(kind, seed, &shape, target.total_tiles());
            let expected = histogram::model(&data, &levels, &mode);
            let settle = Count::Settle { first_block: sizes.block };
            let screens =
                [Screen::Largest, Screen::Squares, Screen::WideSquares].map(|by| Count::Screen { by });
            let counts = [
                Count::Passes,
                settle,
                Count::Search,
                Count::Grid,
                Count::Even,
                Count::Exponent,
                Count::TopByte,
            ];
            // No histogram is `Strided`, so a split of the levels takes that turn.
            for layout in sizes.layouts(&target) {
                for count in counts.into_iter().chain(screens) {
                    let whole = |layout| Plan::Histogram { layout, count, fan_in: sizes.fan_in };
                    let plan = match layout {
                        Layout::Strided => split(1 + seed % 3, whole(Layout::InPlace), whole(Layout::Pieces)),
                        _ => whole(layout),
                    };
                    let options = HistogramOptions { plan: plan.clone(), ..mode.clone() };
                    let outcome =
                        histogram::run(&target, &data, &mapping, &levels, &options).inspect(|outcome| {
                            assert_eq!(histogram::numbers(&outcome.outputs["counts"]), expected, "{plan:?}")
                        });
                    suits.push(suited(&plan, outcome));
                }
            }
            suits
        },
    );
}

#[test]
fn every_plan_matches_the_model() {
    check_plans(40);
}

#[test]
#[ignore = "slow without optimisation"]
fn every_plan_matches_the_model_at_length() {
    check_plans(400);
}
