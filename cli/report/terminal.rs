//! What the commands print.

use std::collections::HashMap;

use popops::profile::Profile;
use serde_json::{Value, json};

use super::breakdown::{self, described, device_steps};
use super::table::{Table, grouped, lines, printable, share};
use super::{findings, folding};

const COSTLIEST: usize = 5;

/// The machine, in one line.
pub(super) fn machine(profile: &Profile) -> String {
    let target = &profile.target;
    let chips = if target.chips > 1 { format!("{} chips of ", target.chips) } else { String::new() };
    let plural = if target.tiles == 1 { "" } else { "s" };
    format!("{}, {chips}{} tile{plural} at {} MHz", target.name, target.tiles, target.clock_mhz)
}

/// The headline figures, each as a name, a value and a remark.
pub(super) fn totals(profile: &Profile) -> Vec<(&'static str, String, String)> {
    let (target, cycles, memory) = (&profile.target, profile.execution.cycles, &profile.execution.memory);
    let time = |cycles| format!("{:.2} µs", target.microseconds(cycles));
    let part = |name, part| (name, grouped(part), share(part, cycles.total));
    let full = share(memory.peak_tile_bytes, target.tile_bytes);
    let mut totals = vec![
        ("Total cycles", grouped(cycles.total), time(cycles.total)),
        part("Compute", cycles.compute),
        part("Exchange", cycles.exchange),
        part("Sync", cycles.sync),
        ("Host cycles", grouped(cycles.host), format!("{}, not in the total", time(cycles.host))),
        ("Peak bytes", grouped(memory.peak_tile_bytes), format!("{full} of tile {}", memory.peak_tile)),
    ];
    let floor = floor_cycles(profile);
    if floor > 0 {
        let remark = format!("to read the input; the total is {:.1}x", cycles.total as f64 / floor as f64);
        totals.push(("Floor cycles", grouped(floor), remark));
    }
    totals
}

/// An operation's floor is for one run, and it ran as often as the step of it that ran least.
fn floor_cycles(profile: &Profile) -> u64 {
    let mut runs = HashMap::new();
    for step in device_steps(profile) {
        let least = runs.entry(&step.operation).or_insert(step.runs);
        *least = step.runs.min(*least);
    }
    let floors = profile
        .operations
        .iter()
        .filter_map(|operation| Some(operation.floor_cycles.saturating_mul(*runs.get(&operation.name)?)));
    floors.fold(0, u64::saturating_add)
}

/// What qualifies the figures.
pub(super) fn caveats(profile: &Profile) -> Vec<String> {
    let execution = &profile.execution;
    let excess = execution.memory.excess_bytes;
    let oversize = format!("Does not fit: the fullest tile is {} bytes over.", grouped(excess));
    let caveats = [
        (profile.estimated, "Estimated: no data was run."),
        (
            execution.steps.iter().any(|step| step.data_dependent),
            "Data-dependent: other data could give other cycles.",
        ),
        (profile.target.is_extrapolated(), "Extrapolated: the real chip has fewer tiles."),
        (excess > 0, &oversize),
    ];
    let caveats = caveats.into_iter().filter(|caveat| caveat.0).map(|caveat| caveat.1.to_owned());
    caveats.chain(profile.warnings.iter().map(|warning| format!("Warning: {warning}"))).collect()
}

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

/// The whole report.
pub fn full(profile: &Profile, with_steps: bool) -> String {
    let mut text = lines("", &Vec::from_iter(profile.operations.iter().map(described))) + &summary(profile);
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
