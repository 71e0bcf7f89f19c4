//! The one path that operations, workloads and models take: check, build, run, write, print.

mod args;
mod job;
mod progress;
mod results;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use popops::profile::Profile;
use popops::{Outcome, Plan};

pub use args::{InputArgs, RunArgs};
pub use job::Job;
pub use progress::progress;

use crate::files::npy_header;
use crate::report::terminal;
use crate::{heap, output};

/// Runs or estimates `job` as the flags say.
pub fn execute(mut job: Job, args: &RunArgs) -> Result<()> {
    args.apply(&mut job.workload)?;
    let large = job.large_input().filter(|_| args.threads.is_none_or(|threads| threads.get() > 1));
    let mapped = large.filter(|_| !args.estimate).and_then(|input| job.loader.map_ahead(input));
    if large.is_some() {
        let mapped = mapped.clone();
        sim::threads::in_background(move || {
            heap::use_huge_pages();
            mapped.inspect(|mapped| mapped.page_in());
        });
    }
    let notes = job.review(&job.workload)?;
    let result_paths = checked_outputs(&job, args)?;
    let built = job.workload.build(&job.loader, args.explain).map_err(|error| job.locate(error))?;
    tracing::info!("planned");
    let compiled = built.compile(args.threads.map_or(0, NonZeroUsize::get))?;
    tracing::info!("compiled");
    let mut outcome = if args.estimate {
        Outcome { outputs: Default::default(), profile: compiled.estimate()? }
    } else {
        compiled.run(&mut progress("steps"))?
    };
    tracing::info!(cycles = outcome.profile.execution.cycles.total, "finished");
    outcome.profile.warnings.extend(notes.into_iter().chain(args.warning()));

    if let Some(folder) = &args.out {
        std::fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    }
    for (name, path) in job.workload.outputs.iter().zip(&result_paths) {
        let tensor = &outcome.outputs[name];
        output::write_parts(path, &[&npy_header(tensor), tensor.bytes()])?;
    }
    if let Some(path) = &args.profile {
        output::write(path, outcome.profile.to_ron()?)?;
    }
    if let Some(path) = &args.save_plan {
        output::write(path, plan_that_ran(&outcome.profile) + "\n")?;
    }
    if args.json {
        output::print_json(&results::json(&built, &outcome))?;
    } else {
        let plans = if args.explain { terminal::explain(&outcome.profile) } else { String::new() };
        output::print(results::summary(&job.workload, &built, &outcome) + &plans)?;
    }
    if let Some(mapped) = mapped {
        mapped.page_out();
    }
    // The process is about to end, and freeing a full chip's graph piece by piece would delay that.
    std::mem::forget(compiled);
    std::mem::forget((built, outcome));
    std::mem::forget(job);
    Ok(())
}

/// Refuses outputs that cannot be written, before any work is done. Returns the path of each result.
fn checked_outputs(job: &Job, args: &RunArgs) -> Result<Vec<PathBuf>> {
    let planned = job.workload.leaves().filter(|step| step.plan().is_some()).count();
    ensure!(
        args.save_plan.is_none() || planned == 1,
        "--save-plan needs exactly one histogram, argmax, argmin or median, and there are {planned}; \
         --profile holds the plan of each"
    );
    let mut results = Vec::new();
    if let Some(folder) = &args.out {
        ensure!(
            folder.is_dir() || !folder.exists(),
            "--out needs a folder, and {} is a file",
            folder.display()
        );
        results = output::paths_in(folder, &job.workload.outputs, "npy")?;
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
