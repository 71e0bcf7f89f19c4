//! What the commands print.

use popops::profile::Profile;
use serde_json::{Value, json};

use crate::overview::{caveats, machine, totals};
use crate::steps::described;
use crate::table::{Table, lines, printable};
use crate::{breakdown, findings, folding};

const COSTLIEST: usize = 5;

/// The short summary of a run: totals, the costliest steps, caveats and warnings.
pub fn summary(profile: &Profile) -> String {
    let mut text = format!("On {}\n", printable(&machine(profile)));
    for (name, value, remark) in totals(profile) {
        text += &format!("  {name:<13}{value:>13}  {remark}\n");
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
    let mut tables = vec![breakdown::operations(profile), breakdown::vertices(profile)];
    tables.extend(breakdown::memory(profile));
    if with_steps {
        tables.push(breakdown::steps("Steps in order, repeats folded", profile, &folding::folds(profile)));
    }
    text.extend(tables.iter().map(Table::to_string));
    text + &explain(profile)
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
            "tile_bytes": profile.target.tile_bytes,
            "excess_bytes": memory.excess_bytes,
        },
        "estimated": profile.estimated,
        "data_dependent": execution.steps.iter().any(|step| step.data_dependent),
        "extrapolated": profile.target.is_extrapolated(),
        "warnings": profile.warnings,
    })
}
