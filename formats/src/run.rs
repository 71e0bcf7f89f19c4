//! From a job to its results.

use std::collections::BTreeMap;

use popops::levels::RoundedLevels;
use popops::options::Bins;
use popops::profile::Profile;
use popops::workload::{Compiled, Loader, RunError, Workload};
use popops::{Outcome, StoredType};
use sim::HostTensor;

use crate::{Error, Job, Output, checkpoint};

const LARGE_ELEMENTS: usize = 1 << 16;

/// A job whose steps are all known. Nothing has been planned.
pub struct Prepared<'j> {
    job: &'j Job,
    /// What will run.
    pub workload: Workload,
    /// What the profile's warnings will end with.
    pub notes: Vec<String>,
}

/// A job that has been compiled, to run any number of times on data of the same types and shapes.
pub struct Session {
    compiled: Compiled<'static>,
    outputs: Vec<Declared>,
    notes: Vec<String>,
    estimate: bool,
    joins_counts: bool,
}

/// What is known of an [`Output`] before a run.
#[derive(Clone)]
struct Declared {
    name: String,
    dtype: StoredType,
    bins: Option<(RoundedLevels, Bins)>,
}

/// How to run a job. None of these changes a result.
#[derive(Clone, Copy, Debug, Default)]
pub struct RunSettings {
    /// Whether to predict cycles and memory with no data, and give no outputs.
    pub estimate: bool,
    /// Whether to price every candidate plan in full, for the profile.
    pub explain: bool,
    /// Whether the profile keeps the listings of each step's slowest tile.
    pub listings: bool,
    /// The most host threads to use, or 0 for all.
    pub threads: usize,
}

/// What a job gave.
#[derive(Clone, Debug)]
pub struct Finished {
    /// In the order of the workload's outputs. An estimate has none.
    pub outputs: Vec<Output>,
    /// Where the cycles and memory went.
    pub profile: Profile,
}

impl Job {
    /// Makes a model's steps for its inputs as they now are, or an operation's for each tensor of a pattern.
    pub fn prepare(&self) -> Result<Prepared<'_>, Error> {
        let mut workload = self.over_tensors()?.unwrap_or_else(|| self.workload.clone());
        let notes = self.complete(&mut workload)?;
        Ok(Prepared { job: self, workload, notes })
    }
}

impl Prepared<'_> {
    /// The names of the outputs that a run will give.
    pub fn output_names(&self) -> Vec<String> {
        if checkpoint::joins_counts(&self.workload) {
            checkpoint::joined_names()
        } else {
            self.workload.outputs.clone()
        }
    }

    /// Whether the first input has enough elements to be worth a second thread.
    pub fn has_large_input(&self) -> bool {
        let described =
            self.workload.inputs.first().and_then(|input| self.job.loader.describe(input).ok()?);
        described.is_some_and(|input| sim::element_count(&input.shape).is_ok_and(|len| len >= LARGE_ELEMENTS))
    }

    /// Plans, compiles and runs, calling `progress` with the steps done so far and the steps expected.
    pub fn run(&self, settings: RunSettings, progress: &mut dyn FnMut(u64, u64)) -> Result<Finished, Error> {
        self.compile(settings)?.run(&self.job.loader, progress)
    }

    /// Plans and compiles. No data is read.
    pub fn compile(&self, settings: RunSettings) -> Result<Session, Error> {
        static NO_DATA: BTreeMap<String, HostTensor> = BTreeMap::new();
        let build = || self.workload.build(&self.job.loader, settings.explain);
        let built = sim::threads::at_most(settings.threads, build).map_err(|error| self.job.locate(error))?;
        tracing::info!("planned");
        let compiled = built.compile_with(settings.threads, settings.listings)?.with_loader(&NO_DATA);
        tracing::info!("compiled");
        let declare = |name: &String| {
            Some(Declared {
                name: name.clone(),
                dtype: built.output_type(name)?,
                bins: built.bins(name).cloned(),
            })
        };
        let outputs = self.workload.outputs.iter().filter_map(declare).collect();
        let mut notes = self.notes.clone();
        let estimate = settings.estimate || self.job.is_estimate;
        if estimate && self.job.shapes_data {
            notes.push("an estimate ignores --seed and --distribution".to_owned());
        }
        Ok(Session {
            compiled,
            outputs,
            notes,
            estimate,
            joins_counts: checkpoint::joins_counts(&self.workload),
        })
    }
}

impl Session {
    /// Runs on the data that `loader` gives, calling `progress` with the steps done so far and the steps expected.
    pub fn run(&self, loader: &dyn Loader, progress: &mut dyn FnMut(u64, u64)) -> Result<Finished, Error> {
        let compiled = self.compiled.with_loader(loader);
        let Outcome { mut outputs, mut profile } = match self.estimate {
            true => Outcome { outputs: Default::default(), profile: compiled.estimate()? },
            false => compiled.run(progress)?,
        };
        tracing::info!(cycles = profile.execution.cycles.total, "finished");
        profile.warnings.extend(self.notes.iter().cloned());
        let output = |Declared { name, dtype, bins }| {
            Some(Output { tensor: outputs.remove(&name)?, name, dtype, bins })
        };
        let mut outputs = self.outputs.iter().cloned().filter_map(output).collect();
        if self.joins_counts {
            outputs = checkpoint::join_counts(outputs)
                .map_err(|cause| RunError::from(popops::Error::from(cause)))?;
        }
        Ok(Finished { outputs, profile })
    }
}
