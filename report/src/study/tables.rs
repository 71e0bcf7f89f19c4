//! A study's results for the terminal, a spreadsheet and a browser.

use askama::Template;
use popops::study::{Measurement, Results, Row};

use super::plot::{Plot, plots};
use crate::table::{Table, grouped, lines};

const TERMINAL_ROWS: usize = 40;
const PAGE_ROWS: usize = 5000;

fn remark(row: &Row) -> String {
    match &row.measurement {
        Measurement::Done(figures) => figures.warnings.join("; "),
        Measurement::Failed(reason) => reason.clone(),
    }
}

fn axis_names(results: &Results) -> Vec<&str> {
    results.axes.iter().map(|axis| axis.name.as_str()).collect()
}

fn tables(results: &Results, most_rows: usize) -> Vec<Table> {
    let names = axis_names(results);
    let title = |title: &str, count: usize| {
        if count > most_rows {
            format!("{title}: the first {most_rows} of {count}")
        } else {
            title.to_owned()
        }
    };
    let figures = |name, rows: &[Row]| {
        let cells = |row: &Row| {
            let mut cells = row.values.clone();
            if let Some(figures) = row.measurement.figures() {
                let cycles = figures.cycles;
                cells.extend([cycles.total, cycles.compute, cycles.exchange, cycles.sync].map(grouped));
                cells.extend([format!("{:.2}", figures.microseconds), grouped(figures.peak_tile_bytes)]);
            } else {
                cells.extend(["failed", "", "", "", "", ""].map(String::from));
            }
            cells
        };
        let headers = ["Cycles", "Compute", "Exchange", "Sync", "Microseconds", "Peak bytes"];
        Table::new(title(name, rows.len()), &names, &headers, rows.iter().take(most_rows).map(cells))
    };
    let remarked = Vec::from_iter(results.rows.iter().filter(|row| !remark(row).is_empty()));
    let remarks = remarked.iter().take(most_rows).map(|row| [row.values.clone(), vec![remark(row)]].concat());
    vec![
        figures("Totals over the tensors", &results.totals),
        figures("Points", &results.rows),
        Table::new(
            title("Failures and warnings", remarked.len()),
            &[&names[..], &["Reason"]].concat(),
            &[],
            remarks,
        ),
    ]
}

fn notes(results: &Results) -> Vec<String> {
    let failed = results.rows.iter().filter(|row| row.measurement.figures().is_none()).count();
    let failed = (failed > 0).then(|| format!("{failed} of {} points failed.", results.rows.len()));
    let estimated = results.estimated.then(|| "Estimated: no data was run.".to_owned());
    let idle = results.idle_axes.iter().map(|axis| format!("The axis `{axis}` changed nothing."));
    estimated.into_iter().chain(failed).chain(idle).collect()
}

/// The tables and notes, as terminal text.
pub fn summary(results: &Results) -> String {
    let tables = String::from_iter(tables(results, TERMINAL_ROWS).iter().map(Table::to_string));
    format!("{tables}\n{}", lines("", &notes(results)))
}

/// A row for each point, then one for each total.
pub fn csv(results: &Results) -> Vec<u8> {
    write_csv(results).expect("writing to memory cannot fail")
}

fn write_csv(results: &Results) -> csv::Result<Vec<u8>> {
    const FIGURES: [&str; 7] =
        ["cycles", "compute", "exchange", "sync", "host", "microseconds", "peak_tile_bytes"];
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record([&axis_names(results)[..], &FIGURES, &["status", "remark"]].concat())?;
    for row in results.rows.iter().chain(&results.totals) {
        let mut cells = Vec::from_iter(row.values.iter().map(|value| inert(value)));
        if let Some(figures) = row.measurement.figures() {
            let cycles = figures.cycles;
            cells.extend(
                [cycles.total, cycles.compute, cycles.exchange, cycles.sync, cycles.host]
                    .map(|n| n.to_string()),
            );
            cells.extend([
                format!("{:.4}", figures.microseconds),
                figures.peak_tile_bytes.to_string(),
                "ok".into(),
            ]);
        } else {
            cells.extend(FIGURES.map(|_| String::new()).into_iter().chain(["failed".into()]));
        }
        writer.write_record(cells.into_iter().chain([inert(&remark(row))]))?;
    }
    Ok(writer.into_inner().map_err(csv::IntoInnerError::into_error)?)
}

/// Stops a spreadsheet from taking a name for a formula.
fn inert(text: &str) -> String {
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@']) || text.starts_with(['\t', '\r']);
    if is_formula { format!("'{text}") } else { text.to_owned() }
}

#[derive(Template)]
#[template(path = "study.html")]
struct Page<'r> {
    title: &'r str,
    subtitle: String,
    notes: Vec<String>,
    plots: Vec<Plot>,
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
    let subtitle = format!("{} points over {}", results.rows.len(), axis_names(results).join(" × "));
    Page { title, subtitle, notes, plots, tables: tables(results, PAGE_ROWS) }.to_string()
}
