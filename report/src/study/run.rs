//! From a study to its results, and to the folder that keeps them.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use formats::Job;
use popops::study::{Results, Study};
use popops::workload::{Loader, RunError, Workload};

use super::journal::{Journal, fingerprint};
use super::{Error, csv, page, pictures, plot};
use crate::files::{self, Outputs};

const RESULTS: [&str; 3] = ["results.ron", "results.csv", "results.html"];

/// How to run a study. None of these changes a result.
#[derive(Clone, Copy, Debug, Default)]
pub struct Settings<'p> {
    /// The file that the study was read from, if it was. Errors point into it, and no output may replace it.
    pub file: Option<&'p Path>,
    /// Where to keep the results, and the journal that lets the study resume. Without one, nothing is written.
    pub folder: Option<&'p Path>,
    /// Whether to start afresh, whatever the folder holds.
    pub overwrite: bool,
    /// The most host threads to use, or 0 for all.
    pub threads: usize,
}

/// What a study gave.
#[derive(Clone, Debug)]
pub struct Completed {
    /// Every point.
    pub results: Results,
    /// How many of the points came from the journal.
    pub resumed: usize,
    /// How many failed for the host's reasons, so that the next run will try them again.
    pub unsettled: usize,
    /// The page of results, if it was written.
    pub page: Option<PathBuf>,
}

/// The job that a study's file names.
pub fn job(study: &Study) -> Result<Job, formats::Error> {
    let inputs = study.inputs.iter().map(|(name, source)| (name.clone(), source.clone().into()));
    Job::read(&study.workload, inputs.collect(), &study.outputs)
}

/// Runs `job` at each point of `study` that the journal lacks. As each ends, `progress` is given the points done
/// and the points in all, on the caller's thread, and may stop the study.
pub fn run(
    study: &Study,
    job: &Job,
    settings: Settings,
    progress: &mut dyn FnMut(u64, u64) -> ControlFlow<()>,
) -> Result<Completed, Error> {
    let complete = |workload: &mut Workload| job.complete(workload);
    let grid =
        study.grid_with(&job.workload, &job.loader, &complete).map_err(|error| match settings.file {
            Some(file) => error.shown_in(file),
            None => error,
        })?;
    let mut points = vec![None; grid.points()];
    let journal = settings.folder.map(|folder| {
        let inputs = settings.file.map(Path::to_owned).into_iter().chain(job.files()).chain(study.files());
        let names = RESULTS.map(String::from).into_iter().chain(plot::file_names());
        let (inputs, results) = (Vec::from_iter(inputs), Vec::from_iter(names.map(|name| folder.join(name))));
        let path = folder.join("journal.txt");
        files::check_paths(inputs.iter().chain(&job.protected_files()), results.iter().chain([&path]))?;
        let fingerprint = fingerprint(study, settings.file.is_some(), job, &inputs)?;
        files::create_folder(folder)?;
        Journal::open(&path, &fingerprint, &mut points, &results, settings.overwrite)
    });
    let mut journal = journal.transpose()?;

    let waiting = Vec::from_iter((0..points.len()).filter(|&point| points[point].is_none()));
    let resumed = points.len() - waiting.len();
    let (mut done, mut unsettled) = (resumed, 0);
    let threads = match settings.threads {
        0 => std::thread::available_parallelism().map_or(1, usize::from),
        threads => threads,
    };
    grid.measure_all(&waiting, threads, |point, attempt| {
        job.loader.check_unchanged().map_err(RunError::Load)?;
        match &mut journal {
            _ if !attempt.is_final => unsettled += 1,
            Some(journal) => journal.record(point, &attempt.measurement)?,
            None => {}
        }
        points[point] = Some(attempt.measurement);
        done += 1;
        progress(done as u64, points.len() as u64).continue_value().ok_or(Error::Stopped)
    })?;

    let results = grid.results(points.into_iter().flatten().collect());
    let page = settings.folder.map(|folder| write(&results, folder)).transpose()?;
    Ok(Completed { results, resumed, unsettled, page })
}

/// Gives the path of the page.
fn write(results: &Results, folder: &Path) -> Result<PathBuf, Error> {
    let [ron, table, html] = RESULTS.map(|name| folder.join(name));
    let mut files = Outputs::default();
    files.add(&ron, results.to_ron()?)?;
    files.add(&table, csv(results))?;
    files.add(&html, page(results))?;
    for (name, svg) in pictures(results) {
        files.add(&folder.join(name), svg)?;
    }
    files.commit()?;
    Ok(html)
}
