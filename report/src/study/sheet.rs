//! A study's results as rows, for a spreadsheet or a data frame.

use popops::study::{Figures, Measurement, Results};
use serde_json::Value;

/// What a row holds after the values of its axes, by the name of each column. A point that failed has null figures.
pub fn columns(measurement: &Measurement) -> [(&'static str, Value); 9] {
    let figure = |of: fn(&Figures) -> Value| measurement.figures().map_or(Value::Null, of);
    let (status, remark) = match measurement {
        Measurement::Done(figures) => ("ok", figures.warnings.join("; ")),
        Measurement::Failed(reason) => ("failed", reason.clone()),
    };
    [
        ("cycles", figure(|done| done.cycles.total.into())),
        ("compute", figure(|done| done.cycles.compute.into())),
        ("exchange", figure(|done| done.cycles.exchange.into())),
        ("sync", figure(|done| done.cycles.sync.into())),
        ("host", figure(|done| done.cycles.host.into())),
        ("microseconds", figure(|done| done.microseconds.into())),
        ("peak_tile_bytes", figure(|done| done.peak_tile_bytes.into())),
        ("status", status.into()),
        ("remark", remark.into()),
    ]
}

/// A row for each point, then one for each total.
pub fn csv(results: &Results) -> Vec<u8> {
    write_csv(results).expect("writing to memory cannot fail")
}

fn write_csv(results: &Results) -> csv::Result<Vec<u8>> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    let names = columns(&Measurement::Failed(String::new())).map(|(name, _)| name);
    writer.write_record(results.axes.iter().map(|axis| axis.name.as_str()).chain(names))?;
    for row in results.rows.iter().chain(&results.totals) {
        let cells = columns(&row.measurement).map(|(_, value)| match value {
            Value::Null => String::new(),
            Value::String(text) => inert(&text),
            Value::Number(time) if time.is_f64() => format!("{:.4}", time.as_f64().unwrap_or_default()),
            count => count.to_string(),
        });
        writer.write_record(row.values.iter().map(|value| inert(value)).chain(cells))?;
    }
    Ok(writer.into_inner().map_err(csv::IntoInnerError::into_error)?)
}

/// Stops a spreadsheet from taking a name for a formula.
fn inert(text: &str) -> String {
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@']) || text.starts_with(['\t', '\r']);
    if is_formula { format!("'{text}") } else { text.to_owned() }
}
