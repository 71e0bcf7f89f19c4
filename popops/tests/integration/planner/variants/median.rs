//! The plans of a median.

use popops::options::Arithmetic;
use popops::{MedianOptions, Plan, Select};
use proptest::sample::select;

use super::{force, split, suited};
use crate::selection::properties::{allowed, cases, check_median};

fn check_plans(count: u32) {
    force(count, (cases(1500), 0..4usize, select(Arithmetic::ALL)), 18, |(case, axis, mode), sizes| {
        let axes = (axis < case.data.shape().len()).then(|| vec![axis as i64]);
        let options = MedianOptions { axes, arithmetic: allowed(mode, &case), ..Default::default() };
        let tiles = sizes.tiles.min(case.target.total_tiles());
        let selects = [
            Select::Network,
            Select::Ranks,
            Select::Bisection,
            Select::Digits,
            Select::SharedRanks,
            Select::SharedBisection,
        ];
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
fn every_plan_matches_the_model() {
    check_plans(30);
}

#[test]
#[ignore = "slow without optimisation"]
fn every_plan_matches_the_model_at_length() {
    check_plans(400);
}
