//! One step, opened: where its cycles come from.

use popops::profile::Profile;
use serde::Serialize;
use sim::{Step, StepKind};
use wildmatch::WildMatch;

use crate::steps::{kind, label, slowest};
use crate::table::{Table, grouped};
use crate::{breakdown, folding};

/// The steps that an error suggests.
const SUGGESTED: usize = 5;

/// A pattern that matches no step.
#[derive(Debug, thiserror::Error)]
#[error("no step matches `{pattern}`; the costliest are {costliest:?}, and --steps lists them all")]
pub struct NoSuchStep {
    pattern: String,
    costliest: Vec<String>,
}

/// The steps that `pattern` names, with or without their operation, or else those whose label contains it. In it, `*`
/// and `?` are wild.
pub fn matching<'p>(profile: &'p Profile, pattern: &str) -> Result<Vec<&'p Step>, NoSuchStep> {
    let found = [pattern.to_owned(), format!("*{pattern}*")].into_iter().map(|pattern| {
        let wild = WildMatch::new(&pattern);
        Vec::from_iter(
            profile
                .execution
                .steps
                .iter()
                .filter(|step| wild.matches(&label(step)) || wild.matches(&step.name)),
        )
    });
    found.into_iter().find(|steps| !steps.is_empty()).ok_or_else(|| NoSuchStep {
        pattern: pattern.to_owned(),
        costliest: folding::costliest(profile).into_iter().take(SUGGESTED).map(|fold| fold.label).collect(),
    })
}

/// What the terminal and the page show of a step.
#[derive(Serialize)]
pub struct Detail {
    pub title: String,
    pub remark: String,
    pub tables: Vec<Table>,
}

impl Detail {
    pub fn new(profile: &Profile, step: &Step) -> Self {
        let over = if step.runs > 1 { format!(" over {} runs", grouped(step.runs)) } else { String::new() };
        let title = format!("{} ({}): {} cycles{over}", label(step), kind(step), grouped(step.cycles));
        let mut tables =
            vec![ports(profile, step), breakdown::vertices("Its vertices, over all tiles", profile, [step])];
        tables.retain(|table| !table.rows.is_empty());
        Self { title, remark: remark(profile, step), tables }
    }
}

fn remark(profile: &Profile, step: &Step) -> String {
    let (tile, most) = slowest(step.tile_cycles.iter());
    let (bytes, all) = (grouped(step.bytes), grouped(profile.target.total_tiles() as u64));
    let tiles = format!(
        "{} of {all} tiles. The slowest is tile {tile}, at {} cycles, and the mean takes {:.0}% as long.",
        grouped(step.active_tiles as u64),
        grouped(most),
        100.0 * step.balance
    );
    match step.kind {
        StepKind::Sync => {
            "The tiles meet at a barrier. Waiting for a slow tile counts under the step that it ran.".into()
        }
        StepKind::Branch => "Every tile takes a branch.".into(),
        StepKind::Host => format!("It moves {bytes} bytes, and is not part of the total."),
        StepKind::Exchange => format!("It delivers {bytes} bytes, and involves {tiles}"),
        StepKind::Copy => format!("It copies {bytes} bytes within {tiles}"),
        StepKind::Compute => format!("It runs on {tiles}"),
    }
}

fn ports(profile: &Profile, step: &Step) -> Table {
    let rate = profile.target.exchange_bytes_per_cycle;
    let directions = [("receives", &step.ports.receiving), ("sends", &step.ports.sending)];
    let rows = directions.into_iter().flat_map(|(direction, ports)| {
        ports.iter().map(move |&(tile, bytes)| {
            let figures = [bytes, bytes.div_ceil(rate), step.tile_cycles.on(tile)].map(grouped);
            [format!("tile {tile} {direction}")].into_iter().chain(figures).collect()
        })
    });
    let streaming = format!("Cycles at {rate} bytes each");
    Table::new("Its busiest ports", &["Port"], &["Bytes", &streaming, "The tile's cycles"], rows)
}
