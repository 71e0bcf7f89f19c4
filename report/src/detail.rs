//! One step, opened: where its cycles come from.

use popops::profile::Profile;
use serde::Serialize;
use sim::{Step, StepKind};
use wildmatch::WildMatch;

use crate::steps::{kind, label, slowest};
use crate::table::{Table, grouped, printable};
use crate::{breakdown, folding};

/// The steps that an error suggests.
const SUGGESTED: usize = 5;

const UNLISTED: &str =
    "It has no listings; a new run keeps them with --profile, or in Python with listings=True.";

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
    /// Each listing's heading and text.
    pub listings: Vec<(String, String)>,
}

impl Detail {
    pub fn new(profile: &Profile, step: &Step) -> Self {
        let over = if step.runs > 1 { format!(" over {} runs", grouped(step.runs)) } else { String::new() };
        let title = format!("{} ({}): {} cycles{over}", label(step), kind(step), grouped(step.cycles));
        let mut tables = vec![
            ports(profile, step),
            account(profile, step),
            breakdown::vertices("Its vertices, over all tiles", profile, [step]),
        ];
        tables.retain(|table| !table.rows.is_empty());
        let listed = step.slowest.iter().flat_map(|slowest| &slowest.vertices);
        let listings = listed.zip(1..).map(|(vertex, number)| {
            let text = Vec::from_iter(vertex.listing.to_string().lines().map(printable)).join("\n");
            (format!("Listing {number}: {}", vertex.listing.vertex), text)
        });
        Self { title, remark: remark(profile, step), tables, listings: listings.collect() }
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
        StepKind::Copy => {
            format!("It copies {bytes} bytes within {tiles} Its cost is modelled, so it has no listing.")
        }
        StepKind::Compute if step.slowest.is_none() => {
            format!("It runs on {tiles} {UNLISTED}")
        }
        StepKind::Compute => format!("It runs on {tiles}"),
    }
}

/// From the slots of each listing to the step's cycles.
fn account(profile: &Profile, step: &Step) -> Table {
    let mut rows = Vec::new();
    let mut title = String::new();
    if let Some(slowest) = &step.slowest {
        let (run, slot) =
            (if step.runs > 1 { ", in its slowest run" } else { "" }, profile.target.slot_cycles());
        title = format!("Its cycles on tile {}{run}, at {slot} a slot", slowest.tile);
        rows.extend(slowest.vertices.iter().zip(1..).map(|(vertex, number)| {
            let figures =
                [vertex.count, vertex.listing.slots().critical, vertex.count * vertex.cycles].map(grouped);
            [format!("listing {number}: {}", vertex.listing.vertex)].into_iter().chain(figures).collect()
        }));
        let rest = if step.runs > 1 {
            "its other runs, less any head start"
        } else {
            "less its head start on the last tile"
        };
        let sign = if step.cycles < slowest.cycles { "-" } else { "" };
        let parts = [
            ("further vertices", "", slowest.unlisted_cycles),
            ("launches", "", slowest.launch_cycles),
            (rest, sign, step.cycles.abs_diff(slowest.cycles)),
        ];
        let parts = parts.into_iter().filter(|part| part.2 > 0).chain([("the step", "", step.cycles)]);
        rows.extend(parts.map(|(name, sign, cycles)| {
            vec![name.into(), String::new(), String::new(), format!("{sign}{}", grouped(cycles))]
        }));
    }
    Table::new(title, &["Part"], &["Count", "Critical slots", "Cycles"], rows)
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
