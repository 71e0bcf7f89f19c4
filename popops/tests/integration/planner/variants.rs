//! Every kind of plan, forced on awkward data, against the naive models.

use std::cell::RefCell;
use std::collections::BTreeSet;

use popops::options::{Arithmetic, Extreme};
use popops::{
    ArgOptions, Count, Error, HistogramOptions, Layout, MedianOptions, Plan, Result, Search, Select,
};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::TestRunner;
use sim::{DType, Target};

use crate::histogram;
use crate::selection::properties::{allowed, cases, check_extreme, check_median, mapping, seeded};

/// The numbers in a plan: its tiles, its fan-in and its block.
#[derive(Clone, Copy, Debug)]
struct Sizes {
    tiles: usize,
    fan_in: usize,
    block: usize,
}

impl Sizes {
    fn layouts(self, target: &Target) -> [Layout; 3] {
        [Layout::InPlace, Layout::Strided, Layout::Spread { tiles: self.tiles.min(target.total_tiles()) }]
    }
}

/// Runs `check` on seeded cases. It returns how each of a fixed list of plans fared, and `suitable` of
/// those must suit at least one case.
fn force<S: Strategy>(
    cases: u32,
    strategy: S,
    suitable: usize,
    check: impl Fn(S::Value, Sizes) -> Vec<bool>,
) {
    let numbers = (select(&[1, 2, 5, 33, 200][..]), select(&[2, 3, 40, usize::MAX][..]));
    let sizes = (numbers, select(&[1, 3, 8, 50, 5000, usize::MAX][..]))
        .prop_map(|((tiles, fan_in), block)| Sizes { tiles, fan_in, block });
    let ran = RefCell::new(BTreeSet::new());
    let outcome = TestRunner::new(seeded(cases)).run(&(strategy, sizes), |(case, sizes)| {
        let suited = check(case, sizes);
        ran.borrow_mut().extend((0..suited.len()).filter(|&plan| suited[plan]));
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{:.3000}", failure.to_string()));
    assert_eq!(ran.borrow().len(), suitable, "{ran:?}");
}

/// Whether a plan ran. The only other outcome allowed is a refusal.
fn suited<T>(plan: &Plan, outcome: Result<T>) -> bool {
    match outcome {
        Ok(_) => true,
        Err(Error::UnsuitablePlan(_)) => false,
        // The simulator refuses a network that is too long for a repeat or for the registers.
        Err(Error::Sim(error)) if matches!(plan, Plan::Median { select: Select::Network, .. }) => {
            assert!(error.to_string().contains("repeat body"), "{error}");
            false
        }
        Err(error) => panic!("{plan:?}: {error}"),
    }
}

fn split(at: usize, first: Plan, rest: Plan) -> Plan {
    Plan::Split { at, first: Box::new(first), rest: Box::new(rest) }
}

fn histogram_plans(count: u32) {
    let dtypes = select(vec![DType::F16, DType::F32]);
    let inputs = (dtypes, 1..60usize, 1..60usize, 0..8usize, 0..1000usize, any::<bool>());
    let strategy = (histogram::targets(), histogram::level_sets(), histogram::modes(), inputs)
        .prop_filter("closed bins need two levels", |(_, levels, mode, _)| mode.bin_count(levels).is_ok());
    force(
        count,
        strategy,
        15,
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
            // No histogram is `Strided`, so a split of the levels takes that turn.
            for layout in sizes.layouts(&target) {
                for count in [Count::Passes, settle, Count::Search, Count::Even, Count::Exponent] {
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

fn extreme_plans(count: u32) {
    let modes = (select(Arithmetic::ALL), select(&[Extreme::Max, Extreme::Min][..]), any::<bool>());
    force(count, (cases(6000), 0..6usize, modes), 9, |(case, axis, (mode, extreme, last_index)), sizes| {
        let axis = (axis < case.data.shape().len()).then_some(axis as i64);
        let (arithmetic, mut suits) = (allowed(mode, &case), Vec::new());
        let options =
            ArgOptions { extreme, axis, last_index, values: true, arithmetic, ..Default::default() };
        for layout in sizes.layouts(&case.target) {
            for search in [Search::Scalar, Search::Vector { block: sizes.block }] {
                for by_row in [false, true] {
                    let plan = Plan::Extreme { layout, search, by_row, fan_in: sizes.fan_in };
                    let options = ArgOptions { plan: plan.clone(), ..options.clone() };
                    suits.push(suited(&plan, check_extreme(&case, &options)));
                }
            }
        }
        suits
    });
}

fn median_plans(count: u32) {
    force(count, (cases(1500), 0..4usize, select(Arithmetic::ALL)), 17, |(case, axis, mode), sizes| {
        let axes = (axis < case.data.shape().len()).then(|| vec![axis as i64]);
        let options = MedianOptions { axes, arithmetic: allowed(mode, &case), ..Default::default() };
        let tiles = sizes.tiles.min(case.target.total_tiles());
        let selects =
            [Select::Network, Select::Ranks, Select::Bisection, Select::SharedRanks, Select::SharedBisection];
        let in_rounds = sizes.layouts(&case.target).into_iter().flat_map(|layout| {
            [1, 2 + sizes.block as u32 % 5, 9].map(|bits| Plan::MedianRounds {
                layout,
                bits,
                fan_in: sizes.fan_in,
            })
        });
        let plans = selects
            .map(|select| Plan::Median { tiles, select })
            .into_iter()
            .chain([Plan::MedianRanks { tiles, fan_in: sizes.fan_in }])
            .chain(in_rounds)
            .chain([true, false].map(|joined| Plan::MedianInPlace { select: Select::Bisection, joined }))
            .chain([true, false].map(|joined| Plan::MedianInPlace { select: Select::SharedRanks, joined }))
            .chain([split(
                1,
                Plan::MedianRanks { tiles, fan_in: 2 },
                Plan::Median { tiles, select: Select::Bisection },
            )]);
        plans
            .map(|plan| {
                suited(&plan, check_median(&case, &MedianOptions { plan: plan.clone(), ..options.clone() }))
            })
            .collect()
    });
}

#[test]
fn every_histogram_plan_matches_the_model() {
    histogram_plans(30);
}

#[test]
fn every_argmax_plan_matches_the_model() {
    extreme_plans(60);
}

#[test]
fn every_median_plan_matches_the_model() {
    median_plans(30);
}

#[test]
#[ignore = "slow without optimisation"]
fn every_plan_matches_its_model_at_length() {
    histogram_plans(400);
    extreme_plans(1000);
    median_plans(400);
}
