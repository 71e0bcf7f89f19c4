//! What the commands print.

use popops::profile::Profile;
use serde_json::{Value, json};
use sim::Step;

use crate::detail::Detail;
use crate::overview::totals;
use crate::setup::{caveats, lacks, setup};
use crate::steps::described;
use crate::table::{Table, lines, printable};
use crate::{breakdown, findings, folding};

const COSTLIEST: usize = 5;
/// The most steps that are opened at once.
const OPENED: usize = 20;

/// The short summary of a run: totals, the costliest steps, caveats and warnings.
pub fn summary(profile: &Profile) -> String {
    let mut text = lines("", &setup(profile));
    for (name, value, remark) in totals(profile) {
        text += &format!("  {name:<13}{value:>13}  {}\n", printable(&remark));
    }
    let mut costliest = folding::costliest(profile);
    costliest.truncate(COSTLIEST);
    text += &breakdown::steps("Costliest steps", profile, &costliest).to_string();
    let caveats = lines("", &caveats(profile));
    if caveats.is_empty() { text } else { format!("{text}\n{caveats}") }
}

/// The ranked candidates of every operation.
pub fn explain(profile: &Profile) -> String {
    breakdown::plans(profile).iter().map(Table::to_string).collect()
}

/// What each operation computes, a line each.
pub fn operations(profile: &Profile) -> String {
    lines("", &Vec::from_iter(profile.operations.iter().map(described)))
}

/// The whole report.
pub fn full(profile: &Profile, with_steps: bool) -> String {
    let mut text = operations(profile) + &summary(profile);
    let findings = findings(profile);
    if !findings.is_empty() {
        text += &format!("\nFindings\n{}", lines("  - ", &findings));
    }
    let mut tables = vec![breakdown::operations(profile), breakdown::all_vertices(profile)];
    tables.extend(breakdown::memory(profile));
    if with_steps {
        tables.push(breakdown::steps("Steps in order, repeats folded", profile, &folding::folds(profile)));
    }
    text.extend(tables.iter().map(Table::to_string));
    text + &explain(profile)
}

/// Each of some steps of `profile`, opened to its vertices or its ports. Of very many, the costliest are shown.
pub fn steps(profile: &Profile, steps: &[&Step]) -> String {
    let mut shown = Vec::from_iter(0..steps.len());
    shown.sort_by_key(|&at| std::cmp::Reverse(steps[at].cycles));
    shown.truncate(OPENED);
    shown.sort_unstable();
    let mut text = lines("", &setup(profile));
    for at in shown {
        let Detail { title, remark, tables, listings } = Detail::new(profile, steps[at]);
        text += &format!("\n== {}\n{remark}\n", printable(&title));
        text.extend(tables.iter().map(Table::to_string));
        for (heading, listing) in listings {
            text += &format!(
                "\n{}\n{}",
                printable(&heading),
                lines("  ", &Vec::from_iter(listing.lines().map(String::from)))
            );
        }
    }
    let cut = format!("These are the {OPENED} costliest of the {} steps that match.", steps.len());
    let notes = Vec::from_iter((steps.len() > OPENED).then_some(cut).into_iter().chain(caveats(profile)));
    if notes.is_empty() { text } else { format!("{text}\n{}", lines("", &notes)) }
}

/// The fields that every `--json` object of a run has. Callers add theirs by indexing.
pub fn json(profile: &Profile) -> Value {
    let (execution, memory) = (&profile.execution, &profile.execution.memory);
    json!({
        "cycles": execution.cycles,
        "microseconds": profile.target.microseconds(execution.cycles.total),
        "memory": {
            "peak_tile_bytes": memory.peak_tile_bytes,
            "peak_tile": memory.peak_tile,
            "peak_step": Some(&memory.peak_step).filter(|step| !step.is_empty()),
            "tile_bytes": profile.target.tile_bytes,
            "excess_bytes": memory.excess_bytes,
        },
        "estimated": profile.estimated,
        "data_dependent": execution.steps.iter().any(|step| step.data_dependent),
        "extrapolated": profile.is_extrapolated(),
        "overrides": profile.overrides,
        "setup": setup(profile),
        "lacks": lacks(profile),
        "warnings": profile.warnings,
    })
}
