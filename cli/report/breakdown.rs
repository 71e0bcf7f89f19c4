//! A profile's figures, grouped in the ways that reports show them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;

use popops::profile::{OperationInfo, Profile};
use sim::{MemoryCategory, PerTile, Step, StepKind, VertexUse};

use super::folding::Fold;
use super::table::{Table, grouped, share};

const BANDS: u64 = 8;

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
        for &(count, value) in &figure.0 {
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
pub fn slowest(cycles: &[u64]) -> (usize, u64) {
    cycles.iter().copied().enumerate().min_by_key(|&(_, cycles)| Reverse(cycles)).unwrap_or_default()
}

/// A row for each fold. Tiles and balance are those of its costliest step.
pub fn steps(title: &str, profile: &Profile, folds: &[Fold]) -> Table {
    let rows = folds.iter().map(|fold| {
        let main = fold.costliest();
        let sum = |figure: fn(&Step) -> u64| grouped(fold.steps.iter().map(|step| figure(step)).sum());
        let of_total = share(fold.cycles(), profile.execution.cycles.total);
        vec![
            fold.label.clone(),
            kind(main).into(),
            sum(|step| step.cycles),
            if main.kind == StepKind::Host { "-".into() } else { of_total },
            sum(|step| step.runs),
            grouped(main.active_tiles as u64),
            format!("{:.2}", main.balance),
            sum(|step| step.bytes),
        ]
    });
    Table::new(title, &["Step", "Kind"], &["Cycles", "Share", "Runs", "Tiles", "Balance", "Bytes"], rows)
}

pub fn operations(profile: &Profile) -> Table {
    let rows = group_by(device_steps(profile), |&step| operation(step)).into_iter().map(|(name, steps)| {
        let part = |wanted| grouped(steps.iter().filter(|s| phase(s) == wanted).map(|s| s.cycles).sum());
        let cycles = cycles_of(&steps);
        let of_total = share(cycles, profile.execution.cycles.total);
        vec![name.into(), grouped(cycles), of_total, part("compute"), part("exchange"), part("sync")]
    });
    Table::new(
        "Cycles by operation",
        &["Operation"],
        &["Cycles", "Share", "Compute", "Exchange", "Sync"],
        rows,
    )
}

pub fn vertices(profile: &Profile) -> Table {
    let mut types = BTreeMap::<&str, VertexUse>::new();
    for used in profile.execution.steps.iter().flat_map(|step| &step.vertices) {
        let sum = types.entry(&used.name).or_default();
        sum.count += used.count;
        sum.cycles += used.cycles;
        sum.mix += used.mix;
    }
    let mut types = Vec::from_iter(types);
    types.sort_by_key(|(_, used)| Reverse(used.cycles));
    let rows = types.into_iter().map(|(name, VertexUse { count, cycles, mix, .. })| {
        let pipes = [mix.memory, mix.integer, mix.branch, mix.float, mix.added];
        let shares = pipes.map(|issued| share(issued, pipes.iter().sum()));
        [name.into(), grouped(count), grouped(cycles)].into_iter().chain(shares).collect()
    });
    let figures = ["Count", "Cycles", "Memory", "Integer", "Branch", "Float", "Added"];
    Table::new("Cycles and instruction mix by vertex type, over all tiles", &["Vertex"], &figures, rows)
}

pub fn memory(profile: &Profile) -> [Table; 3] {
    let memory = &profile.execution.memory;
    let by_category = memory.categories.iter().filter(|(_, bytes)| bytes.max() > 0).map(|(held, bytes)| {
        let fullest = bytes.iter().nth(memory.peak_tile).unwrap_or(0);
        let all = bytes.0.iter().map(|&(tiles, value)| u64::from(tiles) * value).sum();
        vec![category(*held).into(), grouped(fullest), share(fullest, memory.peak_tile_bytes), grouped(all)]
    });
    let mut peaks = tile_sums(profile, memory.categories.iter().map(|(_, bytes)| bytes));
    peaks.sort_unstable();
    let band = peaks.last().unwrap_or(&0) / BANDS + 1;
    let by_tile = peaks
        .chunk_by(|a, b| a / band == b / band)
        .map(|tiles| vec![grouped(tiles.len() as u64), grouped(tiles[0]), grouped(tiles[tiles.len() - 1])]);
    let largest = memory.largest.iter().map(|(name, bytes)| vec![name.clone(), grouped(*bytes)]);
    [
        Table::new("Bytes by category", &["Category"], &["Fullest tile", "Share", "All tiles"], by_category),
        Table::new("Peak bytes by tile", &[], &["Tiles", "From", "To"], by_tile),
        Table::new("Largest variables on the fullest tile", &["Variable"], &["Bytes"], largest),
    ]
}

/// Each operation's priced plans, best first.
pub fn plans(profile: &Profile) -> Vec<Table> {
    let tables = profile.operations.iter().map(|operation| {
        let rows = operation.candidates.iter().map(|candidate| {
            let varies = if candidate.data_dependent { "yes" } else { "no" };
            let peak = candidate.peak_tile_bytes.map_or("-".into(), grouped);
            vec![
                candidate.plan.clone(),
                candidate.verdict.clone(),
                varies.into(),
                grouped(candidate.cycles),
                peak,
            ]
        });
        let title = format!("Plans for {}", described(operation));
        let mut table =
            Table::new(title, &["Plan", "Verdict", "Data-dependent"], &["Cycles", "Peak bytes"], rows);
        if table.rows.is_empty() {
            table.rows.push([&operation.plan, "no rival priced", "-", "-", "-"].map(String::from).into());
        }
        table
    });
    tables.collect()
}
