//! The one path that operations, workloads and models take: check, run, write, print.

mod args;
mod progress;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use formats::{Finished, Job, Prepared};
use popops::Plan;
use popops::profile::Profile;
use popops::workload::{Loader, RunError};
use report::{results, terminal};

pub use args::{InputArgs, RunArgs};
pub use progress::progress;

use crate::outcome::Outcome;
use crate::output::{self, Outputs};

/// Runs or estimates `job` as the flags say.
pub fn execute(mut job: Job, args: &RunArgs) -> Result<Outcome> {
    // An estimate has no results to write.
    job.is_estimate &= args.out.is_none();
    job.apply(&args.overrides())?;
    let prepared = job.prepare()?;
    if args.settings().threads != 1 && prepared.has_large_input() {
        sim::threads::in_background(crate::paging::use_huge_pages);
    }
    let result_paths = checked_outputs(&job, &prepared, args)?;
    let finished = prepared
        .run(args.settings(), &mut progress(if prepared.workload.stream { "tensors" } else { "steps" }))?;
    let written = write(&finished, &result_paths, args);
    // A result may be its input's own pages.
    job.loader.check_unchanged().map_err(RunError::Load)?;
    written?.commit()?;
    if args.json {
        output::print_json(&results::json(&finished))?;
    } else {
        let plans = if args.explain { terminal::explain(&finished.profile) } else { String::new() };
        output::print(results::summary(&finished) + &plans)?;
    }
    Ok(args.budget.check(&finished.profile))
}

fn write(finished: &Finished, result_paths: &[PathBuf], args: &RunArgs) -> Result<Outputs> {
    if let Some(folder) = &args.out {
        output::create_folder(folder)?;
    }
    let mut files = Outputs::default();
    for (result, path) in finished.outputs.iter().zip(result_paths) {
        files.add_parts(path, &result.npy())?;
    }
    if let Some(path) = &args.profile {
        files.add(path, finished.profile.to_ron()?)?;
    }
    if let Some(path) = &args.save_plan {
        files.add(path, plan_that_ran(&finished.profile) + "\n")?;
    }
    Ok(files)
}

/// Refuses outputs that cannot be written, before any work is done. Returns the path of each result.
fn checked_outputs(job: &Job, prepared: &Prepared, args: &RunArgs) -> Result<Vec<PathBuf>> {
    let planned = prepared.workload.leaves().filter(|step| step.plan().is_some()).count();
    ensure!(
        args.save_plan.is_none() || planned == 1,
        "--save-plan needs exactly one operation that is planned, and there are {planned}; \
         --profile holds the plan of each"
    );
    let mut results = Vec::new();
    if let Some(folder) = &args.out {
        ensure!(
            folder.is_dir() || !folder.exists(),
            "--out needs a folder, and {} is a file",
            folder.display()
        );
        results = output::paths_in(folder, prepared.output_names(), "npy")?;
    }
    let outputs = Vec::from_iter(results.iter().chain(&args.profile).chain(&args.save_plan));
    if !outputs.is_empty() {
        let new_folder = args.out.iter().filter(|folder| !folder.exists());
        output::check_paths(job.protected_files(), new_folder.chain(outputs))?;
    }
    for path in args.profile.iter().chain(&args.save_plan) {
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let will_exist = folder.is_dir() || args.out.as_ref().is_some_and(|out| out.starts_with(folder));
        ensure!(will_exist, "cannot write {}: there is no folder {}", path.display(), folder.display());
    }
    Ok(results)
}

/// Operations with nothing to choose, such as a cast or one on an empty tensor, have the plan `Auto`.
fn plan_that_ran(profile: &Profile) -> String {
    let auto = Plan::Auto.to_ron();
    let mut plans = profile.operations.iter().map(|operation| &operation.plan);
    plans.find(|&plan| *plan != auto).unwrap_or(&auto).clone()
}
