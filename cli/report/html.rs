//! The report as one page that works offline.

use askama::Template;
use popops::profile::Profile;
use serde_json::{Value, json};
use sim::PerTile;

use super::breakdown::{self, category, kind, label, phase};
use super::folding::folds;
use super::table::Table;
use super::timeline::Timeline;
use super::{findings, terminal};

/// The most tiles times steps that the page draws.
const CELLS: usize = 2_000_000;

#[derive(Template)]
#[template(path = "report.html")]
struct Page {
    title: String,
    subtitle: String,
    totals: Vec<(&'static str, String, String)>,
    caveats: Vec<String>,
    findings: Vec<String>,
    steps: Table,
    tables: Vec<Table>,
    memory: [Table; 2],
    data: Value,
}

/// Renders the page.
pub fn page(profile: &Profile) -> askama::Result<String> {
    let timeline = Timeline::new(profile, CELLS);
    let spans = timeline.spans.iter().map(|span| {
        let step = span.step;
        json!({"name": label(step), "kind": kind(step), "phase": phase(step), "start": span.start,
            "cycles": step.cycles, "runs": step.runs, "active": step.active_tiles, "balance": step.balance,
            "live": step.live_bytes, "tileCycles": flat(&span.cycles)})
    });
    let memory = profile.execution.memory.categories.iter();
    let data = json!({
        "tiles": timeline.tiles,
        "allTiles": profile.target.total_tiles(),
        "tileBytes": profile.target.tile_bytes,
        "steps": Value::from_iter(spans),
        "memory": Value::from_iter(memory.map(|(held, bytes)| json!({"name": category(*held), "bytes": flat(bytes)}))),
    });
    let mut tables = breakdown::plans(profile);
    tables.extend([breakdown::operations(profile), breakdown::vertices(profile)]);
    // The page draws the peak of every tile, so it needs no table of them.
    let [by_category, _, largest] = breakdown::memory(profile);
    let inputs =
        profile.inputs.iter().map(|i| format!(" · {}: {}{:?}, {}", i.name, i.dtype, i.shape, i.mapping));
    let page = Page {
        title: match &profile.operations[..] {
            [only] => only.what.clone(),
            [] => "Profile".into(),
            [first, second] => format!("{} and {}", first.name, second.name),
            several => format!("Profile of {} operations", several.len()),
        },
        subtitle: terminal::machine(profile) + &String::from_iter(inputs.take(4)),
        totals: terminal::totals(profile),
        caveats: terminal::caveats(profile),
        findings: findings(profile),
        steps: breakdown::steps("Steps, repeats folded", profile, &folds(profile)),
        tables,
        memory: [by_category, largest],
        data,
    };
    page.render()
}

/// Runs as one list, which a browser parses much faster than a list of pairs.
fn flat(figure: &PerTile) -> Value {
    figure.0.iter().flat_map(|&(tiles, value)| [u64::from(tiles), value]).collect()
}
