//! What the figures say, in plain sentences.

use popops::profile::Profile;
use sim::StepKind;

use crate::folding::{Fold, costliest};
use crate::steps::{busy_cycles, kind, peak_place, slowest};
use crate::table::{grouped, share};

/// A step is uneven if its mean tile takes less than this much of its slowest.
const EVEN: f64 = 0.7;

/// Which step dominates and why, and what else takes a notable share.
pub fn findings(profile: &Profile) -> Vec<String> {
    let (cycles, memory) = (profile.execution.cycles, &profile.execution.memory);
    let mut found = Vec::new();
    if let Some(fold) = costliest(profile).first() {
        let runs: u64 = fold.steps.iter().map(|step| step.runs).sum();
        let over = if runs > 1 { format!(" over {} runs", grouped(runs)) } else { String::new() };
        found.push(format!(
            "The costliest step is {} ({}), with {} of the cycles{over}.{}",
            fold.label,
            kind(fold.costliest()),
            share(fold.cycles(), cycles.total),
            String::from_iter(causes(fold, profile.target.total_tiles()).iter().flat_map(|c| [" ", c]))
        ));
        let busy = busy_cycles(profile);
        let mean = busy.iter().map(|&cycles| u128::from(cycles)).sum::<u128>() / busy.len() as u128;
        let (tile, most) = slowest(busy);
        found.push(format!(
            "The slowest tile is {tile}, busy for {} of the cycles; the mean tile is busy for {}.",
            share(most, cycles.total),
            share(mean as u64, cycles.total)
        ));
    }
    if cycles.exchange > cycles.total / 3 {
        let part = share(cycles.exchange, cycles.total);
        found.push(format!("Exchange takes {part} of the cycles; another mapping may move less data."));
    }
    if cycles.sync > cycles.total / 4 {
        let part = share(cycles.sync, cycles.total);
        found.push(format!("Barriers take {part} of the cycles: there is little work between them."));
    }
    if cycles.host > cycles.total && cycles.total > 0 {
        let times = cycles.host as f64 / cycles.total as f64;
        found.push(format!("Host transfers take {times:.1} times as long as the program."));
    }
    if memory.peak_tile_bytes > profile.target.tile_bytes / 10 * 9
        && let Some((name, bytes)) = memory.largest.first()
    {
        let (place, bytes) = (peak_place(profile), grouped(*bytes));
        found.push(format!(
            "Memory is short on {place}; the largest variable there is {name}, with {bytes} bytes."
        ));
    }
    found
}

/// Why a step costs what it does, judged by its costliest run.
fn causes(fold: &Fold, tiles: usize) -> Vec<String> {
    let step = fold.costliest();
    if matches!(step.kind, StepKind::Sync | StepKind::Branch) {
        return Vec::new();
    }
    let (tile, most) = slowest(step.tile_cycles.iter());
    let mut causes = Vec::new();
    if step.active_tiles < tiles.div_ceil(2) {
        causes.push(format!("It uses only {} of {tiles} tiles.", step.active_tiles));
    }
    if step.balance < EVEN {
        let mean = 100.0 * step.balance;
        causes
            .push(format!("It is imbalanced: the mean active tile takes {mean:.0}% as long as tile {tile}."));
    }
    if step.launch_cycles > most / 3 {
        let part = share(step.launch_cycles, most);
        causes.push(format!("Launching vertices takes {part} of its slowest tile's time."));
    }
    if causes.is_empty() {
        let bytes = grouped(fold.steps.iter().map(|step| step.bytes).sum());
        causes.push(match step.vertices.iter().max_by_key(|vertex| (vertex.worker_cycles, vertex.cycles)) {
            Some(vertex) => {
                format!("It is spread evenly, so its cost is that of the vertex {}.", vertex.name)
            }
            None => format!("It is spread evenly, and moves {bytes} bytes."),
        });
    }
    causes
}
