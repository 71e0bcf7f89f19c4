//! Repeats folded: steps of one kind and name, and those whose names differ only in a number.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use popops::profile::Profile;
use sim::{Step, StepKind};

use crate::steps::{cycles_of, group_by, joined};

/// Fewer numbered steps than this are stages, each worth its own row, and not repeats.
const REPEATS: usize = 5;

/// Steps that make one row of a report. There is at least one.
pub struct Fold<'a> {
    pub label: String,
    pub steps: Vec<&'a Step>,
}

impl<'a> Fold<'a> {
    pub fn cycles(&self) -> u64 {
        cycles_of(&self.steps)
    }

    /// The step that speaks for the others.
    pub fn costliest(&self) -> &'a Step {
        self.steps
            .iter()
            .fold(self.steps[0], |most, step| if step.cycles > most.cycles { step } else { most })
    }
}

/// Which names repeat, in any of some profiles.
pub struct Folding<'a>(HashSet<(&'a str, String)>);

impl<'a> Folding<'a> {
    pub fn new(profiles: &[&'a Profile]) -> Self {
        let mut names = HashMap::<_, HashSet<_>>::new();
        for step in profiles.iter().flat_map(|profile| &profile.execution.steps) {
            names.entry((&*step.operation, pattern(&step.name))).or_default().insert(&step.name);
        }
        Self(names.into_iter().filter(|(_, names)| names.len() >= REPEATS).map(|(key, _)| key).collect())
    }

    /// The step's label, with `*` for each number if it is a repeat.
    pub fn label(&self, step: &'a Step) -> String {
        let key = (&*step.operation, pattern(&step.name));
        joined(step, if self.0.contains(&key) { &key.1 } else { &step.name })
    }
}

/// All steps, in order of first appearance.
pub fn folds(profile: &Profile) -> Vec<Fold<'_>> {
    let folding = Folding::new(&[profile]);
    let groups = group_by(&profile.execution.steps, |&step| (step.kind, folding.label(step)));
    groups.into_iter().map(|((_, label), steps)| Fold { label, steps }).collect()
}

/// The steps that add to the total, costliest first.
pub fn costliest(profile: &Profile) -> Vec<Fold<'_>> {
    let mut folds = folds(profile);
    folds.retain(|fold| fold.costliest().kind != StepKind::Host && fold.cycles() > 0);
    folds.sort_by_cached_key(|fold| Reverse(fold.cycles()));
    folds
}

/// `name` with `*` for each word that is a number.
fn pattern(name: &str) -> String {
    let mut pattern = String::with_capacity(name.len());
    for piece in name.split_inclusive([' ', '/']) {
        let word = piece.trim_end_matches([' ', '/']);
        pattern += if word.parse::<u64>().is_ok() { "*" } else { word };
        pattern += &piece[word.len()..];
    }
    pattern
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_numbers_are_masked() {
        assert_eq!(pattern("sort step 12/cast to u32/pass 3"), "sort step */cast to u32/pass *");
    }
}
