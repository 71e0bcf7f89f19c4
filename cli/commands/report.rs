//! `ipusim report`.

use std::path::PathBuf;

use popops::profile::Profile;

use super::Outcome;
use crate::output;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  ipusim report run.ron --steps\n  ipusim report run.ron --html run.html")]
pub struct Args {
    /// A file that --profile wrote.
    profile: PathBuf,
    /// List every step.
    #[arg(long)]
    steps: bool,
    /// Write an interactive page that works offline.
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write a trace for Perfetto.
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Print one JSON object in place of the report.
    #[arg(long)]
    json: bool,
}

#[derive(serde::Serialize)]
struct Json<'p> {
    #[serde(flatten)]
    summary: serde_json::Value,
    findings: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    steps: Option<&'p [sim::Step]>,
}

pub fn run(args: Args) -> anyhow::Result<Outcome> {
    output::check_paths([&args.profile], args.html.iter().chain(&args.trace))?;
    let profile = Profile::read(&args.profile)?;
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
            steps: args.steps.then_some(&profile.execution.steps),
        })?;
    } else {
        output::print(report::terminal::full(&profile, args.steps))?;
    }
    Ok(Outcome::Success)
}
