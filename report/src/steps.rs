//! What reports call a profile's steps, and sums over them.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::hash::Hash;

use popops::profile::{OperationInfo, Profile};
use sim::{Memory, MemoryCategory, PerTile, Step, StepKind};

/// Groups items by key, in order of first appearance.
pub fn group_by<T, K: Clone + Eq + Hash>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> Vec<(K, Vec<T>)> {
    let mut places = HashMap::new();
    let mut groups: Vec<(K, Vec<T>)> = Vec::new();
    for item in items {
        let place = *places.entry(key(&item)).or_insert_with_key(|key| {
            groups.push((key.clone(), Vec::new()));
            groups.len() - 1
        });
        groups[place].1.push(item);
    }
    groups
}

pub fn kind(step: &Step) -> &'static str {
    match step.kind {
        StepKind::Sync => "sync",
        StepKind::Exchange => "exchange",
        StepKind::Copy => "copy",
        StepKind::Compute => "compute",
        StepKind::Branch => "branch",
        StepKind::Host => "host",
    }
}

/// The part of the total that a step counts under.
pub fn phase(step: &Step) -> &'static str {
    if matches!(step.kind, StepKind::Copy | StepKind::Branch) { "compute" } else { kind(step) }
}

pub fn label(step: &Step) -> String {
    joined(step, &step.name)
}

/// The label that `step` would have with another name.
pub fn joined(step: &Step, name: &str) -> String {
    match (step.operation.as_str(), name) {
        ("", "") => kind(step).into(),
        (name, "") | ("", name) => name.into(),
        (operation, name) => format!("{operation}/{name}"),
    }
}

pub fn operation(step: &Step) -> &str {
    if step.operation.is_empty() { "(no operation)" } else { &step.operation }
}

/// What an operation computes, after its name if that adds anything.
pub fn described(operation: &OperationInfo) -> String {
    let OperationInfo { name, what, .. } = operation;
    if what.starts_with(name) { what.clone() } else { format!("{name}: {what}") }
}

pub fn category(category: MemoryCategory) -> &'static str {
    match category {
        MemoryCategory::Variables => "variables",
        MemoryCategory::ExchangeBuffers => "exchange buffers",
        MemoryCategory::Scratch => "scratch",
        MemoryCategory::VertexState => "vertex state",
        MemoryCategory::Code => "code",
        MemoryCategory::Stacks => "stacks",
        MemoryCategory::Gaps => "gaps",
    }
}

/// The tile where memory peaks, and the step if the profile has it.
pub fn peak_place(profile: &Profile) -> String {
    let Memory { peak_tile, peak_step, .. } = &profile.execution.memory;
    if peak_step.is_empty() {
        format!("tile {peak_tile}")
    } else {
        format!("tile {peak_tile}, at {peak_step}")
    }
}

/// The steps that make up the total.
pub fn device_steps(profile: &Profile) -> impl Iterator<Item = &Step> {
    profile.execution.steps.iter().filter(|step| step.kind != StepKind::Host)
}

pub fn cycles_of(steps: &[&Step]) -> u64 {
    steps.iter().map(|step| step.cycles).sum()
}

/// Each tile's sum of `figures`, in time that grows with their runs and not with their tiles.
pub fn tile_sums<'a>(profile: &Profile, figures: impl Iterator<Item = &'a PerTile>) -> Vec<u64> {
    let mut changes = vec![0i128; profile.target.total_tiles() + 1];
    for figure in figures {
        let mut tile = 0;
        for &(count, value) in figure.0.iter() {
            changes[tile] += i128::from(value);
            tile += count as usize;
            changes[tile] -= i128::from(value);
        }
    }
    changes.pop();
    let add = |sum: &mut i128, change| {
        *sum += change;
        Some(*sum as u64)
    };
    changes.into_iter().scan(0, add).collect()
}

/// The cycles that each tile spends computing and exchanging.
pub fn busy_cycles(profile: &Profile) -> Vec<u64> {
    let working = device_steps(profile).filter(|step| step.kind != StepKind::Sync);
    tile_sums(profile, working.map(|step| &step.tile_cycles))
}

/// The first tile with the most cycles, and those cycles.
pub fn slowest(cycles: impl IntoIterator<Item = u64>) -> (usize, u64) {
    cycles.into_iter().enumerate().min_by_key(|&(_, cycles)| Reverse(cycles)).unwrap_or_default()
}
