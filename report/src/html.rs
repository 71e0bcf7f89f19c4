//! The report as one page that works offline.

use askama::Template;
use popops::profile::Profile;
use serde::Serialize;
use sim::PerTile;

use crate::folding::folds;
use crate::steps::{category, kind, label, phase};
use crate::table::Table;
use crate::timeline::{Span, Timeline};
use crate::{breakdown, findings, overview, setup};

/// The most tiles times steps that the page draws.
const CELLS: usize = 2_000_000;

#[derive(Template)]
#[template(path = "report.html")]
struct Page {
    title: String,
    setup: Vec<String>,
    totals: Vec<(&'static str, String, String)>,
    caveats: Vec<String>,
    findings: Vec<String>,
    steps: Table,
    tables: Vec<Table>,
    memory: [Table; 2],
    data: Charts,
}

/// What the page's script draws.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Charts {
    tiles: Vec<usize>,
    all_tiles: usize,
    tile_bytes: u64,
    steps: Vec<ChartStep>,
    memory: Vec<ChartMemory>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ChartStep {
    name: String,
    kind: &'static str,
    phase: &'static str,
    start: u64,
    cycles: u64,
    runs: u64,
    active: usize,
    balance: f64,
    live: u64,
    tile_cycles: Vec<u64>,
}

#[derive(Serialize)]
struct ChartMemory {
    name: &'static str,
    bytes: Vec<u64>,
}

/// Renders the page.
pub fn page(profile: &Profile) -> String {
    let mut tables = breakdown::plans(profile);
    tables.extend([breakdown::operations(profile), breakdown::all_vertices(profile)]);
    // The page draws the peak of every tile, so it needs no table of them.
    let [by_category, _, largest] = breakdown::memory(profile);
    let page = Page {
        title: match &profile.operations[..] {
            [only] => only.what.clone(),
            [] => "Profile".into(),
            [first, second] => format!("{} and {}", first.name, second.name),
            several => format!("Profile of {} operations", several.len()),
        },
        setup: setup::setup(profile),
        totals: overview::totals(profile),
        caveats: setup::caveats(profile),
        findings: findings(profile),
        steps: breakdown::steps("Steps, repeats folded", profile, &folds(profile)),
        tables,
        memory: [by_category, largest],
        data: charts(profile),
    };
    page.to_string()
}

fn charts(profile: &Profile) -> Charts {
    let Timeline { tiles, spans } = Timeline::new(profile, CELLS);
    let steps = spans.into_iter().map(|Span { step, start, cycles }| ChartStep {
        name: label(step),
        kind: kind(step),
        phase: phase(step),
        start,
        cycles: step.cycles,
        runs: step.runs,
        active: step.active_tiles,
        balance: step.balance,
        live: step.live_bytes,
        tile_cycles: flat(&cycles),
    });
    let memory = profile.execution.memory.categories.iter();
    Charts {
        tiles,
        all_tiles: profile.target.total_tiles(),
        tile_bytes: profile.target.tile_bytes,
        steps: steps.collect(),
        memory: memory
            .map(|(held, bytes)| ChartMemory { name: category(*held), bytes: flat(bytes) })
            .collect(),
    }
}

/// Runs as one list, which a browser parses much faster than a list of pairs.
fn flat(figure: &PerTile) -> Vec<u64> {
    figure.0.iter().flat_map(|&(tiles, value)| [u64::from(tiles), value]).collect()
}
