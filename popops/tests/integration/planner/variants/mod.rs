//! Every kind of plan, forced on awkward data, against the naive models.

mod argmax;
mod histogram;
mod median;

use std::cell::RefCell;
use std::collections::BTreeSet;

use popops::{Error, Layout, Plan, Result};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::TestRunner;
use sim::Target;

use crate::selection::properties::seeded;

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
        Err(error) => panic!("{plan:?}: {error}"),
    }
}

fn split(at: usize, first: Plan, rest: Plan) -> Plan {
    Plan::Split { at, first: Box::new(first), rest: Box::new(rest) }
}
