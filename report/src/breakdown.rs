//! A profile's figures as tables.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use popops::profile::Profile;
use sim::{Step, StepKind, VertexUse};

use crate::folding::Fold;
use crate::steps::{
    category, cycles_of, described, device_steps, group_by, kind, operation, peak_place, phase, tile_sums,
};
use crate::table::{Role, Table, grouped, share};

const BANDS: u64 = 8;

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
    let roles = folds.iter().map(|fold| Role {
        step: profile.execution.steps.element_offset(fold.costliest()),
        is_unranked: fold.costliest().kind == StepKind::Host,
        ..Role::default()
    });
    Table::new(title, &["Step", "Kind"], &["Cycles", "Share", "Runs", "Tiles", "Balance", "Bytes"], rows)
        .with_roles(roles)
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

/// What each operation of a stream computes and takes, and the sum.
pub fn streamed(profile: &Profile) -> Table {
    let steps = BTreeMap::from_iter(group_by(device_steps(profile), |&step| operation(step)));
    let rows = profile.operations.iter().map(|info| {
        let cycles = steps.get(info.name.as_str()).map_or(0, |steps| cycles_of(steps));
        vec![info.name.clone(), info.what.clone(), grouped(cycles)]
    });
    let sum = vec!["Sum".to_owned(), String::new(), grouped(profile.execution.cycles.total)];
    Table::new("Cycles by tensor", &["Tensor", "Operation"], &["Cycles"], rows.chain([sum]))
}

/// A row for each type of vertex in `steps`. Its cycles are a whole tile's, so one worker of six counts for a sixth.
pub fn vertices<'p>(title: &str, profile: &Profile, steps: impl IntoIterator<Item = &'p Step>) -> Table {
    let knows_workers = profile.version > 1;
    let mut types = BTreeMap::<&str, VertexUse>::new();
    for used in steps.into_iter().flat_map(|step| &step.vertices) {
        let sum = types.entry(&used.name).or_default();
        sum.count += used.count;
        sum.cycles +=
            if knows_workers { used.worker_cycles / profile.target.workers as u64 } else { used.cycles };
        sum.mix += used.mix;
    }
    let mut types = Vec::from_iter(types);
    types.sort_by_key(|(_, used)| Reverse(used.cycles));
    let rows = types.into_iter().map(|(name, VertexUse { count, cycles, mix, .. })| {
        let pipes = [mix.memory, mix.integer, mix.branch, mix.float, mix.added];
        let shares = pipes.map(|issued| share(issued, pipes.iter().sum()));
        [name.into(), grouped(count), grouped(cycles)].into_iter().chain(shares).collect()
    });
    let cycles = if knows_workers { "Tile cycles" } else { "Tile or worker cycles" };
    Table::new(title, &["Vertex"], &["Count", cycles, "Memory", "Integer", "Branch", "Float", "Added"], rows)
}

pub fn all_vertices(profile: &Profile) -> Table {
    vertices("Cycles and instruction mix by vertex type, over all tiles", profile, &profile.execution.steps)
}

pub fn memory(profile: &Profile) -> [Table; 3] {
    let memory = &profile.execution.memory;
    let by_category = memory.categories.iter().filter(|(_, bytes)| bytes.max() > 0).map(|(held, bytes)| {
        let fullest = bytes.on(memory.peak_tile);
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
        Table::new(
            format!("Largest variables live on {}", peak_place(profile)),
            &["Variable"],
            &["Bytes"],
            largest,
        ),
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
