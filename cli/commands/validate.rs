//! `ipusim validate`.

use popops::validation::{self, Basis, Bound, Group, Row};
use report::table::Table;
use serde_json::{Value, json};

use super::Outcome;
use crate::output;

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  ipusim validate --set sync_cycles=100\n\nThe exit status is 1 if a group of rows misses its bound."
)]
pub struct Args {
    /// Override a field of every target, to see what it does to the errors.
    #[arg(long, value_name = "NAME=VALUE")]
    set: Vec<String>,
    /// Print one JSON object, which also gives each row's source.
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<Outcome> {
    let groups = validation::run(&args.set)?;
    let passed = groups.iter().all(Group::passes);
    if args.json {
        let rows: Vec<Value> = groups.iter().flat_map(rows_as_json).collect();
        let groups: Vec<Value> = groups.iter().map(group_as_json).collect();
        output::print_json(&json!({ "passed": passed, "groups": groups, "rows": rows }))?;
    } else {
        let tables = groups.iter().map(rows_table).chain([groups_table(&groups)]);
        output::print(tables.map(|table| table.to_string()).collect::<String>().trim_start())?;
    }
    Ok(if passed { Outcome::Success } else { Outcome::FailedCheck })
}

fn rows_as_json(group: &Group) -> impl Iterator<Item = Value> {
    group.rows.iter().map(|row| {
        let mut object = json!(row);
        object["group"] = group.name.into();
        object
    })
}

fn group_as_json(group: &Group) -> Value {
    let ([mean, median, worst], mut object) = (group.errors(), json!(group));
    object["error_percent"] = json!({ "mean": mean, "median": median, "worst": worst });
    object["passed"] = group.passes().into();
    object
}

fn rows_table(group: &Group) -> Table {
    let cells = |row: &Row| {
        let basis = if row.basis == Basis::Calibration { "calibration" } else { "prediction" };
        let decimals = if row.unit == validation::Unit::Cycles {
            0
        } else {
            3 - row.measured.log10().clamp(0.0, 3.0) as usize
        };
        vec![
            row.id.clone(),
            basis.to_owned(),
            <&str>::from(row.unit).to_owned(),
            format!("{:.decimals$}", row.measured),
            format!("{:.decimals$}", row.simulated),
            format!("{:+.1}%", row.error_percent),
        ]
    };
    Table::new(
        group.name,
        &["row", "basis", "unit"],
        &["measured", "simulated", "error"],
        group.rows.iter().map(cells),
    )
}

fn groups_table(groups: &[Group]) -> Table {
    let cells = |group: &Group| {
        let Bound { mean, median, worst } = group.bound;
        let limits = [("mean", mean), ("median", median), ("each", worst)];
        let limits: Vec<_> =
            limits.iter().filter_map(|(name, most)| most.map(|most| format!("{name} {most}%"))).collect();
        let verdict = match (limits.is_empty(), group.passes()) {
            (true, _) => "reported",
            (_, true) => "met",
            (_, false) => "MISSED",
        };
        let predictions = group.rows.iter().filter(|row| row.basis == Basis::Prediction).count();
        let labels = [group.name.to_owned(), limits.join(", "), verdict.to_owned()];
        let counts = [group.rows.len(), predictions].map(|count| count.to_string());
        labels.into_iter().chain(counts).chain(group.errors().map(|error| format!("{error:.1}%"))).collect()
    };
    let figures = ["rows", "predictions", "mean", "median", "worst"];
    Table::new("errors by group", &["group", "bound", "verdict"], &figures, groups.iter().map(cells))
}
