//! What the figures say, in plain sentences.

use popops::profile::Profile;
use sim::{Step, StepKind};

use super::breakdown::{costliest, cycles_of, kind, label};
use super::table::{grouped, share};

/// A step is uneven if its mean tile takes less than this much of its slowest.
const EVEN: f64 = 0.7;

/// Which step dominates and why, and what else takes a notable share.
pub fn findings(profile: &Profile) -> Vec<String> {
    let (cycles, memory) = (profile.execution.cycles, &profile.execution.memory);
    let mut found = Vec::new();
    if let Some(steps) = costliest(profile).first()
        && let Some(step) = steps.iter().max_by_key(|step| step.cycles)
    {
        let part = share(cycles_of(steps), cycles.total);
        found.push(format!(
            "The costliest step is {} ({}), with {part} of the cycles.",
            label(step),
            kind(step)
        ));
        found.extend(cause(step, profile.target.total_tiles()));
    }
    if cycles.exchange > cycles.total / 3 {
        let part = share(cycles.exchange, cycles.total);
        found.push(format!("Exchange takes {part} of the cycles; another mapping may move less data."));
    }
    if cycles.sync > cycles.total / 4 {
        let part = share(cycles.sync, cycles.total);
        found.push(format!("Barriers take {part} of the cycles: there is little work between them."));
    }
    if cycles.host > cycles.total {
        let times = cycles.host as f64 / cycles.total.max(1) as f64;
        found.push(format!("Host transfers take {times:.1} times as long as the program."));
    }
    if memory.peak_tile_bytes > profile.target.tile_bytes / 10 * 9
        && let Some((name, bytes)) = memory.largest.first()
    {
        let (tile, bytes) = (memory.peak_tile, grouped(*bytes));
        found.push(format!(
            "Tile {tile} is short of memory; its largest variable is {name}, with {bytes} bytes."
        ));
    }
    found
}

fn cause(step: &Step, tiles: usize) -> Option<String> {
    let (slowest, active) = (step.tile_cycles.max(), step.active_tiles);
    if matches!(step.kind, StepKind::Sync | StepKind::Branch) {
        None
    } else if step.launch_cycles > slowest / 3 {
        Some(format!("Launching vertices takes {} of its slowest tile.", share(step.launch_cycles, slowest)))
    } else if step.balance < EVEN {
        let tile = step.tile_cycles.iter().position(|cycles| cycles == slowest)?;
        let mean = 100.0 * step.balance;
        Some(format!("It is imbalanced: the mean active tile takes {mean:.0}% as long as tile {tile}."))
    } else if active < tiles / 2 {
        Some(format!("It uses only {active} of {tiles} tiles."))
    } else if step.kind == StepKind::Compute {
        let vertex = step.vertices.iter().max_by_key(|vertex| vertex.cycles)?;
        Some(format!("It is spread evenly, so its cost is that of the vertex {}.", vertex.name))
    } else {
        Some(format!("It is spread evenly, and moves {} bytes.", grouped(step.bytes)))
    }
}
