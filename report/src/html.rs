//! The report as one page that works offline.

use askama::Template;
use popops::profile::Profile;
use popops::profile::packed::pack;
use serde::Serialize;
use sim::Step;

use crate::detail::Detail;
use crate::folding::folds;
use crate::steps::{category, kind, label, phase, slowest};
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
    has_loops: bool,
    data: Charts,
    details: Vec<Detail>,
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
    peak: Peak,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ChartStep {
    name: String,
    kind: &'static str,
    phase: &'static str,
    vertices: String,
    start: u64,
    end: u64,
    runs: u64,
    active: usize,
    slowest: usize,
    balance: f64,
    live: u64,
    gaps: u64,
    /// A sync has this in place of each tile's cycles, which differ too much to pack well.
    meeting: Option<u64>,
    tile_cycles: String,
}

#[derive(Serialize)]
struct ChartMemory {
    name: &'static str,
    bytes: String,
}

#[derive(Serialize)]
struct Peak {
    bytes: u64,
    tile: usize,
    /// None if it never ran, or the profile is too old to say.
    step: Option<usize>,
    largest: Vec<(String, u64)>,
}

/// Renders the page.
pub fn page(profile: &Profile) -> String {
    let mut tables = breakdown::plans(profile);
    tables.extend([breakdown::operations(profile), breakdown::all_vertices(profile)]);
    // The page draws the peak of every tile, so it needs no table of them.
    let [by_category, _, largest] = breakdown::memory(profile);
    let steps = &profile.execution.steps;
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
        steps: breakdown::steps("Steps, repeats folded; click one to open it", profile, &folds(profile)),
        tables,
        memory: [by_category, largest],
        has_loops: steps.iter().any(|step| step.runs > 1),
        data: charts(profile),
        details: steps.iter().map(|step| Detail::new(profile, step)).collect(),
    };
    page.to_string()
}

fn charts(profile: &Profile) -> Charts {
    let Timeline { tiles, spans } = Timeline::new(profile, CELLS);
    let steps = spans.into_iter().map(|Span { step, start, end, meeting, cycles }| ChartStep {
        name: label(step),
        kind: kind(step),
        phase: phase(step),
        vertices: Vec::from_iter(step.vertices.iter().map(|vertex| vertex.name.as_str())).join(", "),
        start,
        end,
        runs: step.runs,
        active: step.active_tiles,
        slowest: slowest(step.tile_cycles.iter()).0,
        balance: step.balance,
        live: step.live_bytes,
        gaps: step.gap_bytes,
        meeting,
        tile_cycles: if meeting.is_none() { pack(&cycles) } else { String::new() },
    });
    let memory = &profile.execution.memory;
    let is_peak = |step: &Step| step.live_bytes == memory.peak_tile_bytes && label(step) == memory.peak_step;
    let categories = memory.categories.iter();
    Charts {
        tiles,
        all_tiles: profile.target.total_tiles(),
        tile_bytes: profile.target.tile_bytes,
        steps: steps.collect(),
        memory: categories
            .map(|(held, bytes)| ChartMemory { name: category(*held), bytes: pack(bytes) })
            .collect(),
        peak: Peak {
            bytes: memory.peak_tile_bytes,
            tile: memory.peak_tile,
            step: profile.execution.steps.iter().position(is_peak),
            largest: memory.largest.clone(),
        },
    }
}
