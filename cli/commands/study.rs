//! `ipusim study`.

use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::path::PathBuf;

use anyhow::Result;
use popops::study::Study;
use report::study::{self, Completed, Settings};

use super::Outcome;
use crate::output;
use crate::run::progress;

const EXAMPLES: &str = "\
Examples:
  ipusim study profiles/studies/tiles.ron --out tiles
  ipusim study profiles/studies/levels.ron --out levels --estimate --overwrite

To resume an interrupted study, give the same command again.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A file that names a workload and the axes to sweep.
    #[arg(value_name = "STUDY.ron")]
    study: PathBuf,
    /// The folder for results.ron, results.csv, results.html, the plots as SVG, and the journal of finished points.
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Start afresh, whatever the folder holds.
    #[arg(long)]
    overwrite: bool,
    /// Predict each point with no data.
    #[arg(long)]
    estimate: bool,
    /// Print the results as one JSON object in place of the summary.
    #[arg(long)]
    json: bool,
    /// Host threads, which change no result [default: all].
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
}

pub fn run(args: Args) -> Result<Outcome> {
    let mut study = Study::read(&args.study)?;
    study.estimate |= args.estimate;
    let settings = Settings {
        file: Some(&args.study),
        folder: Some(&args.out),
        overwrite: args.overwrite,
        threads: args.threads.map_or(0, usize::from),
    };
    let mut show = progress("points");
    let Completed { results, resumed, unsettled, page } =
        study::run(&study, &study::job(&study)?, settings, &mut |done, points| {
            show(done, points);
            ControlFlow::Continue(())
        })?;
    drop(show);
    if args.json {
        output::print_json(&results)?;
    } else {
        let resumed = if resumed > 0 { format!(", {resumed} of them from before") } else { String::new() };
        let retry = match unsettled {
            0 => String::new(),
            _ => format!(
                "The same command will try again the {unsettled} that the host could not load or run.\n"
            ),
        };
        output::print(format!(
            "{} points{resumed}; see {}\n{}{retry}",
            results.rows.len(),
            page.unwrap_or_default().display(),
            study::summary(&results)
        ))?;
    }
    Ok(Outcome::Success)
}
