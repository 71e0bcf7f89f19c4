//! `Auto` against PopLibs' plan, and its predictions against its runs. `--nocapture` shows the worst cases.

use std::collections::BTreeMap;
use std::ops::Range;

use popops::profile::Profile;
use popops::{Mapping, Outcome, Plan};
use sim::random::Distribution;
use sim::{RunOptions, Target};

use super::trial::{Operation, Trial, Values};

fn oversize() -> RunOptions {
    RunOptions { allow_oversize: true, ..RunOptions::default() }
}

fn run(trial: &Trial, plan: Plan) -> Outcome {
    let outcome = trial.build(plan, false).and_then(|b| b.compile(oversize())?.run(&[("x", trial.data())]));
    outcome.unwrap_or_else(|error| panic!("{trial}: {error}"))
}

fn estimate(trial: &Trial, explain: bool) -> Profile {
    let profile = trial.build(Plan::Auto, explain).and_then(|b| b.compile(oversize())?.estimate());
    profile.unwrap_or_else(|error| panic!("{trial}: {error}"))
}

/// The worst ratio for each promise, and every case that broke one.
#[derive(Default)]
struct Record {
    worst: BTreeMap<&'static str, (f64, String)>,
    broken: Vec<String>,
    /// How often each kind of plan, layout, count, search and select was chosen.
    wins: BTreeMap<String, usize>,
}

impl Record {
    fn at_most(&mut self, promise: &'static str, limit: f64, [ours, theirs]: [u64; 2], case: &str) {
        self.note(promise, limit, ours as f64 / theirs as f64, format!("{ours} to {theirs} in {case}"));
    }

    fn note(&mut self, promise: &'static str, limit: f64, ratio: f64, case: String) {
        if ratio > limit {
            self.broken.push(format!("{promise}: {ratio:.3}, {case}"));
        }
        if self.worst.get(promise).is_none_or(|worst| ratio > worst.0) {
            self.worst.insert(promise, (ratio, case));
        }
    }

    fn within(&mut self, promise: &'static str, error: f64, [predicted, run]: [u64; 2], case: &str) {
        let found = predicted.abs_diff(run) as f64 / run as f64;
        self.note(promise, error, found, format!("{predicted} for {run} in {case}"));
    }

    fn check(&mut self, mut trial: Trial) {
        let (ours, theirs) = (run(&trial, Plan::Auto), run(&trial, Plan::Poplibs));
        let (operation, execution) = (&ours.profile.operations[0], &ours.profile.execution);
        let (cycles, case) = (execution.cycles.total, format!("{trial}, under {}", operation.plan));
        assert!(ours.outputs == theirs.outputs, "the answers differ in {case}");
        let baseline = &theirs.profile.execution;
        if baseline.memory.excess_bytes == 0 {
            self.at_most("auto over poplibs", 1.02, [cycles, baseline.cycles.total], &case);
        }

        let is_data_dependent = execution.steps.iter().any(|step| step.data_dependent);
        if !is_data_dependent || trial.values == Values::Drawn(Distribution::Normal) {
            let estimate = estimate(&trial, false);
            let (promise, error) = match estimate.execution.steps.iter().any(|step| step.data_dependent) {
                true => ("data-dependent estimate", 0.2),
                false => ("estimate", 0.02),
            };
            self.within(promise, error, [estimate.execution.cycles.total, cycles], &case);
            // A plan that is far from fitting is not timed.
            if execution.memory.excess_bytes == 0 || !operation.candidates.is_empty() {
                self.within("the planner's price", 0.2, [operation.candidates[0].cycles, cycles], &case);
            }
        }

        // No promise is made here, but the search's rules of thumb should not leave out a clear winner.
        if trial.seed.is_multiple_of(3) {
            let explained = estimate(&trial, true).operations.remove(0);
            assert_eq!(explained.plan, operation.plan, "explaining changed the choice in {case}");
            let missed = explained.candidates.iter().filter(|rival| rival.verdict.contains("missed"));
            if let Some(rival) = missed.min_by_key(|rival| rival.cycles) {
                let case = format!("{case}, against {}", rival.plan);
                self.at_most(
                    "auto over its best rival",
                    1.25,
                    [explained.candidates[0].cycles, rival.cycles],
                    &case,
                );
            }
        }
        let words = operation.plan.split(|letter: char| !letter.is_alphabetic());
        words
            .filter(|word| word.starts_with(char::is_uppercase))
            .for_each(|word| *self.wins.entry(word.to_owned()).or_default() += 1);

        if trial.mapping == Mapping::Linear && execution.memory.excess_bytes == 0 {
            trial.mapping = Mapping::Best;
            let placed = run(&trial, Plan::Auto);
            assert!(placed.outputs == ours.outputs, "the answers differ in {trial}");
            self.at_most("best over linear", 1.0, [placed.profile.execution.cycles.total, cycles], &case);
            trial.mapping = Mapping::Linear;
        }

        // The hardest tile to fit in is the smallest that holds PopLibs' plan.
        let least = if matches!(trial.operation, Operation::Median(_)) { MEDIAN_TILE_BYTES } else { 0 };
        trial.target.tile_bytes = baseline.memory.peak_tile_bytes.max(least);
        let tight = run(&trial, Plan::Auto);
        let (plan, execution) = (&tight.profile.operations[0].plan, &tight.profile.execution);
        let case = format!("{trial}, under {plan}");
        assert!(tight.outputs == theirs.outputs, "the answers differ in {case}");
        self.at_most("tight memory", 1.0, [execution.memory.peak_tile_bytes, trial.target.tile_bytes], &case);
        self.at_most(
            "tight, auto over poplibs",
            1.02,
            [execution.cycles.total, baseline.cycles.total],
            &case,
        );
    }
}

/// A median's plans have more code than PopLibs' has, which tells on tiles smaller than this.
const MEDIAN_TILE_BYTES: u64 = 32 << 10;

fn keeps_its_promises(seeds: Range<u64>, most_elements: usize) -> BTreeMap<String, usize> {
    let mut record = Record::default();
    seeds.for_each(|seed| record.check(Trial::new(seed, most_elements)));
    record.worst.iter().for_each(|(promise, (ratio, case))| println!("worst {promise}: {ratio:.4}, {case}"));
    println!("chosen: {:?}", record.wins);
    assert!(record.broken.is_empty(), "{}", record.broken.join("\n"));
    record.wins
}

#[test]
fn the_planner_keeps_its_promises() {
    keeps_its_promises(0..40, 3000);
}

#[test]
#[ignore = "slow without optimisation"]
fn the_planner_keeps_its_promises_at_length() {
    let wins = keeps_its_promises(1000..1400, 400_000);
    // A choice that never wins should be dropped.
    let choices = "InPlace Strided Spread Passes Screen Search Even Exponent Scalar Vector Network Ranks Bisection \
                   SharedRanks SharedBisection MedianRanks MedianRounds";
    choices.split(' ').for_each(|choice| assert!(wins.contains_key(choice), "{choice} never won"));
}

#[test]
fn a_median_is_never_left_to_the_unstable_sort() {
    let starved = |target: &Target| {
        [
            Target { tile_bytes: 4096, ..target.clone() },
            Target { max_repeat_body: 16, max_repeat_count: 15, ..target.clone() },
            Target { main_registers: 6, aux_registers: 4, ..target.clone() },
        ]
    };
    let trials = (0..60).map(|seed| Trial::new(seed, 5000));
    for mut trial in trials.filter(|trial| matches!(trial.operation, Operation::Median(_))) {
        for target in starved(&trial.target) {
            trial.target = target;
            // A target too poor for every selection is refused, with the vertex that it cannot run.
            match trial.build(Plan::Auto, false).and_then(|b| b.compile(oversize())?.estimate()) {
                Ok(profile) => {
                    let mut vertices = profile.execution.steps.iter().flat_map(|step| &step.vertices);
                    assert!(vertices.all(|vertex| vertex.name != "compare_and_swap"), "{trial}");
                }
                Err(error) => assert!(error.to_string().contains("median_"), "{trial}: {error}"),
            }
        }
    }
}
