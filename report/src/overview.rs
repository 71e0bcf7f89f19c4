//! What heads a report, in the terminal and on a page.

use std::collections::HashMap;

use popops::profile::Profile;

use crate::steps::device_steps;
use crate::table::{grouped, share};

/// The machine, in one line.
pub fn machine(profile: &Profile) -> String {
    let target = &profile.target;
    let chips = if target.chips > 1 { format!("{} chips of ", target.chips) } else { String::new() };
    let plural = if target.tiles == 1 { "" } else { "s" };
    format!("{}, {chips}{} tile{plural} at {} MHz", target.name, target.tiles, target.clock_mhz)
}

/// The headline figures, each as a name, a value and a remark.
pub fn totals(profile: &Profile) -> Vec<(&'static str, String, String)> {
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
pub fn caveats(profile: &Profile) -> Vec<String> {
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
