//! `ipusim report`.

use std::path::PathBuf;

use popops::profile::Profile;

use super::Outcome;
use crate::budget::BudgetArgs;
use crate::output;

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  ipusim report run.ron --steps\n  ipusim report run.ron --step count\n  ipusim report run.ron --html run.html"
)]
pub struct Args {
    /// A file that --profile wrote.
    profile: PathBuf,
    /// List every step.
    #[arg(long)]
    steps: bool,
    /// Open the steps of this name, in which * and ? are wild, to their vertices, listings and ports.
    #[arg(long, value_name = "PATTERN", conflicts_with = "steps")]
    step: Option<String>,
    /// Write an interactive page that works offline.
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write a trace for Perfetto.
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Print one JSON object in place of the report.
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    budget: BudgetArgs,
}

#[derive(serde::Serialize)]
struct Json<'p> {
    #[serde(flatten)]
    summary: serde_json::Value,
    findings: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    steps: Option<Vec<&'p sim::Step>>,
}

pub fn run(args: Args) -> anyhow::Result<Outcome> {
    output::check_paths([&args.profile], args.html.iter().chain(&args.trace))?;
    let profile = Profile::read(&args.profile)?;
    let opened = args.step.map(|pattern| report::matching(&profile, &pattern)).transpose()?;
    let mut files = output::Outputs::default();
    if let Some(path) = &args.html {
        files.add(path, report::page(&profile))?;
    }
    if let Some(path) = &args.trace {
        files.add(path, report::trace(&profile))?;
    }
    files.commit()?;
    if args.json {
        output::print_json(&Json {
            summary: report::terminal::json(&profile),
            findings: report::findings(&profile),
            steps: opened.or_else(|| args.steps.then(|| profile.execution.steps.iter().collect())),
        })?;
    } else if let Some(steps) = opened {
        output::print(report::terminal::steps(&profile, &steps))?;
    } else {
        output::print(report::terminal::full(&profile, args.steps))?;
    }
    Ok(args.budget.check(&profile))
}
