//! The figures that head a report, in the terminal and on a page.

use std::collections::HashMap;

use popops::profile::Profile;

use crate::steps::{device_steps, peak_place};
use crate::table::{grouped, share};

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
        ("Peak bytes", grouped(memory.peak_tile_bytes), format!("{full} of {}", peak_place(profile))),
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
