//! The plans of an argmax.

use popops::options::{Arithmetic, Extreme};
use popops::{ArgOptions, Layout, Plan, Search};
use proptest::prelude::*;
use proptest::sample::select;

use super::{force, suited};
use crate::selection::properties::{allowed, cases, check_extreme};

fn check_plans(count: u32) {
    let modes = (select(Arithmetic::ALL), select(&[Extreme::Max, Extreme::Min][..]), any::<[bool; 2]>());
    force(
        count,
        (cases(6000), 0..6usize, modes),
        11,
        |(case, axis, (mode, extreme, [last_index, values])), sizes| {
            let axis = (axis < case.data.shape().len()).then_some(axis as i64);
            let (arithmetic, mut suits) = (allowed(mode, &case), Vec::new());
            let options = ArgOptions { extreme, axis, last_index, values, arithmetic, ..Default::default() };
            for layout in sizes.layouts(&case.target).into_iter().chain([Layout::ByChip]) {
                for search in [Search::Scalar, Search::Vector { block: sizes.block }, Search::Columns] {
                    for by_row in [false, true] {
                        let plan = Plan::Extreme { layout, search, by_row, fan_in: sizes.fan_in };
                        let options = ArgOptions { plan: plan.clone(), ..options.clone() };
                        suits.push(suited(&plan, check_extreme(&case, &options)));
                    }
                }
            }
            suits
        },
    );
}

#[test]
fn every_plan_matches_the_model() {
    check_plans(60);
}

#[test]
#[ignore = "slow without optimisation"]
fn every_plan_matches_the_model_at_length() {
    check_plans(1000);
}
