//! `ipusim study`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Context, Result};
use formats::Job;
use popops::study::Study;
use popops::workload::{Loader, RunError, Workload};

use super::Outcome;
use crate::output::{self, Outputs};
use crate::run::progress;
use crate::study::{self, Journal};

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
    /// The folder for results.ron, results.csv, results.html and the journal of finished points.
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
    let inputs = study.inputs.iter().map(|(name, source)| (name.clone(), source.clone().into()));
    let job = Job::read(&study.workload, inputs.collect(), &study.outputs)?;
    let complete = |workload: &mut Workload| job.complete(workload);
    let grid = study
        .grid_with(&job.workload, &job.loader, &complete)
        .map_err(|error| error.shown_in(&args.study))?;

    let inputs = Vec::from_iter([args.study].into_iter().chain(job.files()).chain(study.files()));
    let outputs = ["results.ron", "results.csv", "results.html"].map(|name| args.out.join(name));
    let journal = args.out.join("journal.txt");
    output::check_paths(inputs.iter().chain(&job.protected_files()), outputs.iter().chain([&journal]))?;
    let fingerprint = study::fingerprint(study.estimate, &inputs, &job.loader)?;
    std::fs::create_dir_all(&args.out).with_context(|| format!("cannot create {}", args.out.display()))?;
    let mut journal = Journal::open(&journal, &fingerprint, grid.points(), &outputs, args.overwrite)?;

    let waiting = Vec::from_iter((0..grid.points()).filter(|&point| journal.points[point].is_none()));
    let (points, kept) = (grid.points(), grid.points() - waiting.len());
    let threads = args.threads.or_else(|| std::thread::available_parallelism().ok()).map_or(1, usize::from);
    let (mut done, mut unsettled, mut show) = (kept, 0, progress("points"));
    grid.measure_all(&waiting, threads, |point, attempt| {
        job.loader.check_unchanged().map_err(RunError::Load)?;
        done += 1;
        unsettled += usize::from(!attempt.is_final);
        show(done as u64, points as u64);
        journal.record(point, attempt)
    })?;
    drop(show);

    let results = grid.results(journal.points.drain(..).flatten().collect());
    let [ron, csv, html] = &outputs;
    let mut files = Outputs::default();
    files.add(ron, results.to_ron()?)?;
    files.add(csv, study::csv(&results)?)?;
    files.add(html, study::page(&results)?)?;
    files.commit()?;
    if args.json {
        output::print_json(&results)?;
    } else {
        let resumed = if kept > 0 { format!(", {kept} of them from before") } else { String::new() };
        let retry = match unsettled {
            0 => String::new(),
            _ => format!(
                "The same command will try again the {unsettled} that the host could not load or run.\n"
            ),
        };
        output::print(format!(
            "{points} points{resumed}; see {}\n{}{retry}",
            html.display(),
            study::summary(&results)
        ))?;
    }
    Ok(Outcome::Success)
}
