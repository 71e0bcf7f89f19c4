//! A study's results for the terminal and a browser.

use askama::Template;
use popops::study::{Axis, Figures, Measurement, Results, Row, Standing};
use sim::Cycles;

use super::plot::{Picture, plots};
use crate::setup::{DATA_DEPENDENT, ESTIMATED};
use crate::table::{Role, Table, grouped, lines};

const TERMINAL_ROWS: usize = 40;
const PAGE_ROWS: usize = 5000;
const CLOCKS_DIFFER: &str = "The clocks differ, so compare microseconds and not cycles.";

fn axis_names(results: &Results) -> Vec<&str> {
    results.axes.iter().map(|axis| axis.name.as_str()).collect()
}

/// What is said of a point beyond its standing.
fn reason(row: &Row) -> String {
    match &row.measurement {
        Measurement::Done(figures) => Vec::from_iter(
            figures
                .warnings
                .iter()
                .filter(|warning| Standing::of(warning) != Standing::Extrapolated)
                .cloned(),
        )
        .join("; "),
        Measurement::Failed(reason) => reason.clone(),
    }
}

fn role(results: &Results, row: &Row) -> Role {
    let size = |(axis, value): (&Axis, &String)| {
        let sizes = axis.sizes.as_ref()?;
        sizes.get(axis.values.iter().position(|known| known == value)?).copied()
    };
    let keys = results.axes.iter().zip(&row.values).map(size).collect();
    Role { keys, is_unranked: row.measurement.figures().is_none(), ..Role::default() }
}

fn tables(results: &Results, most_rows: usize) -> Vec<Table> {
    let names = axis_names(results);
    let table = |title: &str,
                 labels: &[&str],
                 figures: &[&str],
                 rows: Vec<&Row>,
                 cells: &dyn Fn(&Row) -> Vec<String>| {
        let cut = if rows.len() > most_rows {
            format!(": the first {most_rows} of {}", rows.len())
        } else {
            String::new()
        };
        let rows = &rows[..rows.len().min(most_rows)];
        let cells = rows.iter().map(|row| [row.values.clone(), cells(row)].concat());
        Table::new(format!("{title}{cut}"), &[&names, labels].concat(), figures, cells)
            .with_roles(rows.iter().map(|row| role(results, row)))
    };
    let is_marked = results.rows.iter().any(|row| row.measurement.standing() != Standing::Sound);
    let caveat = &["Caveat"][..usize::from(is_marked)];
    let time_at = if results.clocks_differ() { 0 } else { 4 };
    let mut headers = vec!["Cycles", "Compute", "Exchange", "Sync", "Peak bytes"];
    headers.insert(time_at, "Microseconds");
    let figures = |row: &Row| {
        let cells = row.measurement.figures().map_or(vec!["-".into(); headers.len()], |figures| {
            let Cycles { total, compute, exchange, sync, .. } = figures.cycles;
            let mut cells = Vec::from([total, compute, exchange, sync, figures.peak_tile_bytes].map(grouped));
            cells.insert(time_at, format!("{:.2}", figures.microseconds));
            cells
        });
        is_marked.then(|| row.measurement.standing().word().into()).into_iter().chain(cells).collect()
    };
    let remarked = results.rows.iter().filter(|row| !reason(row).is_empty());
    vec![
        table("Totals over the tensors", caveat, &headers, results.totals.iter().collect(), &figures),
        table("Points", caveat, &headers, results.rows.iter().collect(), &figures),
        table("Failures and warnings", &["Reason"], &[], remarked.collect(), &|row| vec![reason(row)]),
    ]
}

/// What qualifies every plot.
fn caveats(results: &Results) -> impl Iterator<Item = String> {
    let varies =
        results.rows.iter().filter_map(|row| row.measurement.figures()).any(|figures| figures.data_dependent);
    let caveats =
        [(results.estimated, ESTIMATED), (varies, DATA_DEPENDENT), (results.clocks_differ(), CLOCKS_DIFFER)];
    caveats.into_iter().filter(|caveat| caveat.0).map(|caveat| caveat.1.to_owned())
}

fn notes(results: &Results) -> Vec<String> {
    let count = |what: &str, holds: &dyn Fn(Option<&Figures>) -> bool| {
        let points = results.rows.iter().filter(|row| holds(row.measurement.figures())).count();
        (points > 0).then(|| format!("{points} of {} points {what}.", results.rows.len()))
    };
    let has = |figures: Option<&Figures>, standing| {
        figures.is_some_and(|figures| figures.caveats().any(|caveat| Standing::of(caveat) == standing))
    };
    let counts = [
        count("failed", &|figures| figures.is_none()),
        count("ran although they do not fit", &|figures| has(figures, Standing::Oversize)),
        count("are extrapolated: their machines are not real chips", &|figures| {
            has(figures, Standing::Extrapolated)
        }),
    ];
    let idle = results.idle_axes.iter().map(|axis| format!("The axis `{axis}` changed nothing."));
    caveats(results).chain(counts.into_iter().flatten()).chain(idle).collect()
}

/// The tables and notes, as terminal text.
pub fn summary(results: &Results) -> String {
    let tables = String::from_iter(tables(results, TERMINAL_ROWS).iter().map(Table::to_string));
    format!("{}{tables}\n{}", lines("", &results.setup), lines("", &notes(results)))
}

#[derive(Template)]
#[template(path = "study.html")]
struct Page<'r> {
    title: &'r str,
    subtitle: String,
    notes: Vec<String>,
    setup: &'r [String],
    plots: Vec<Picture>,
    tables: Vec<Table>,
}

/// The plots and tables, as one page that works offline.
pub fn page(results: &Results) -> String {
    let (plots, left_out) = plots(results);
    let mut notes = notes(results);
    if left_out > 0 {
        notes.push(format!("The plots leave out {left_out} points; results.csv has them all."));
    }
    let title = if results.title.is_empty() { "Study" } else { &results.title };
    let names = |axes: &[Axis]| Vec::from_iter(axes.iter().map(|axis| axis.name.as_str())).join(" with ");
    let names = Vec::from_iter(results.axes.chunk_by(|_, axis| axis.paired).map(names));
    let subtitle = format!("{} points over {}", results.rows.len(), names.join(" × "));
    let plots = plots.into_iter().map(|(_, picture)| picture).collect();
    Page { title, subtitle, setup: &results.setup, notes, plots, tables: tables(results, PAGE_ROWS) }
        .to_string()
}

/// Each plot as the name and the text of an SVG file. Its caption says what the study is of, so it can stand alone.
pub fn pictures(results: &Results) -> Vec<(String, String)> {
    let caption =
        Vec::from_iter(results.setup.iter().map(|line| format!("{line}.")).chain(caveats(results))).join(" ");
    let captioned = |(name, mut picture): (String, Picture)| {
        picture.paragraph(&caption);
        (name, format!("{picture}\n"))
    };
    plots(results).0.into_iter().map(captioned).collect()
}
