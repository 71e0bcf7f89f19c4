//! From a workload to its results and profile: build, compile, then run or estimate.

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Arc;

use sim::{RunOptions, Tensor};

use super::lower::Lowering;
use super::transfers::Transfers;
use super::{Loader, Place, RunError, TensorType, Workload};
use crate::levels::RoundedLevels;
use crate::options::Bins;
use crate::profile::Profile;
use crate::{Builder, Error, Executable, Machine, Mapping, Outcome, StoredType};

/// How often a workload that does not fit is planned again.
const MOST_REPLANS: usize = 8;

/// A workload whose operations have been planned. No data has been read.
pub struct Built<'w> {
    workload: &'w Workload,
    loader: &'w dyn Loader,
    explain: bool,
    builder: Builder,
    bins: BTreeMap<String, (RoundedLevels, Bins)>,
    /// The declared type of each output.
    types: BTreeMap<String, StoredType>,
    /// How the chip holds the inputs whose types it lacks.
    notes: Vec<String>,
}

/// A workload that has been placed in tile memory. No data has been read.
pub struct Compiled<'l> {
    placed: Arc<Placed>,
    loader: &'l dyn Loader,
}

/// What a compiled workload is, whatever its data.
struct Placed {
    workload: Workload,
    notes: Vec<String>,
    executable: Executable,
    threads: usize,
}

impl Workload {
    /// Builds, compiles and runs on all host threads.
    pub fn run(&self, loader: &dyn Loader) -> Result<Outcome, RunError> {
        self.build(loader, false)?.compile(0)?.run(&mut |_, _| {})
    }

    /// Plans every operation. `explain` is as for [`Builder::explain`].
    pub fn build<'w>(&'w self, loader: &'w dyn Loader, explain: bool) -> Result<Built<'w>, RunError> {
        self.validate()?;
        self.build_with(loader, explain, BTreeMap::new())
    }

    fn build_with<'w>(
        &'w self,
        loader: &'w dyn Loader,
        explain: bool,
        reserves: BTreeMap<String, u64>,
    ) -> Result<Built<'w>, RunError> {
        let mut builder = Builder::new(&Machine::from(self).resolve().map_err(Error::from)?)?;
        builder.explain(explain);
        builder.reserves = reserves;
        let (mut lowering, mut types) = (Lowering::new(self, loader), BTreeMap::new());
        for (at, Transfers { outputs, inputs }) in self.transfers().into_iter().enumerate() {
            for index in inputs {
                let (tensor, dtype) = self.add_input(&mut builder, index, loader)?;
                lowering.define(&self.inputs[index].name, tensor, dtype);
            }
            for name in outputs {
                let (tensor, dtype) = &lowering.tensors[name.as_str()];
                builder.output(name, tensor);
                types.insert(name.clone(), *dtype);
            }
            if at < self.steps.len() {
                lowering.outermost(&mut builder, at)?;
            }
        }
        let declared = Vec::from_iter(
            self.inputs.iter().map(|input| (&input.name, lowering.tensors[input.name.as_str()].1)),
        );
        let notes = StoredType::ALL.iter().filter_map(|&dtype| stand_in(&declared, dtype)).collect();
        Ok(Built { workload: self, loader, explain, builder, bins: lowering.bins, types, notes })
    }

    fn add_input(
        &self,
        builder: &mut Builder,
        index: usize,
        loader: &dyn Loader,
    ) -> Result<(Tensor, StoredType), RunError> {
        let (input, place) = (&self.inputs[index], Place::default().item("inputs", index));
        let TensorType { dtype, shape } = input.describe(loader)?;
        let tensor = Mapping::parse(input.mapping.as_deref().unwrap_or("linear"), Path::new(""))
            .and_then(|mapping| builder.input(&input.name, dtype.on_chip(), &shape, &mapping));
        let tensor = tensor.map_err(RunError::at(format_args!("input `{}`", input.name), &place))?;
        // Planning for a tensor far larger than its tiles is slow, so let the compiler refuse it first.
        let (graph, options) = (builder.graph(), self.run_options(0));
        if !options.allow_oversize
            && graph.largest_share(&tensor).map_err(Error::from)? > graph.target().tile_bytes
        {
            builder.compile(options)?;
        }
        Ok((tensor, dtype))
    }

    fn run_options(&self, threads: usize) -> RunOptions {
        RunOptions { threads, allow_oversize: self.allow_oversize.unwrap_or(false), ..Default::default() }
    }
}

/// Says how the chip holds those of `inputs` that are of `dtype`, unless it has the type.
fn stand_in(inputs: &[(&String, StoredType)], dtype: StoredType) -> Option<String> {
    let mut names = inputs.iter().filter(|(_, declared)| *declared == dtype).map(|(name, _)| name);
    let subject = match (names.next()?, names.count()) {
        (first, 0) => format!("`{first}` is {dtype}"),
        (first, more) => format!("`{first}` and {more} more are {dtype}"),
    };
    match dtype {
        StoredType::F64 => Some(format!(
            "{subject}, which the chip compares exactly as pairs of words; --dtype f32 gives what PopXL would run"
        )),
        _ if dtype.is_native() => None,
        _ => Some(format!("{subject}, which the chip holds exactly as {}", dtype.on_chip())),
    }
}

impl<'w> Built<'w> {
    /// Refuses a program that does not fit, unless the workload allows that. Runs will use at most
    /// `threads` host threads, or all of them if that is 0.
    pub fn compile(&self, threads: usize) -> Result<Compiled<'w>, RunError> {
        self.compile_with(threads, false)
    }

    /// [`compile`](Self::compile), for profiles that keep their steps' `listings` if that is set.
    pub fn compile_with(&self, threads: usize, listings: bool) -> Result<Compiled<'w>, RunError> {
        let executable = self.fit(RunOptions { listings, ..self.workload.run_options(threads) })?;
        let placed =
            Placed { workload: self.workload.clone(), notes: self.notes.clone(), executable, threads };
        Ok(Compiled { placed: Arc::new(placed), loader: self.loader })
    }

    /// Compiles the program. For as long as an operation overfills a tile that it alone would not, it is planned
    /// again with less room.
    fn fit(&self, options: RunOptions) -> Result<Executable, RunError> {
        let mut outcome = self.builder.compile(options);
        let mut again: Option<Builder> = None;
        for _ in 0..MOST_REPLANS {
            let Err(Error::Sim(sim::Error::OutOfMemory(refusal))) = &outcome else { break };
            let Some(reserves) = again.as_ref().unwrap_or(&self.builder).reserves_after(refusal) else {
                break;
            };
            outcome = again
                .insert(self.workload.build_with(self.loader, self.explain, reserves)?.builder)
                .compile(options);
        }
        Ok(outcome?)
    }

    /// The declared type of the output `name`. A run gives it in the type that holds this one on the chip.
    pub fn output_type(&self, name: &str) -> Option<StoredType> {
        self.types.get(name).copied()
    }

    /// The levels and the convention of the last histogram to count into the tensor `name`.
    pub fn bins(&self, name: &str) -> Option<&(RoundedLevels, Bins)> {
        self.bins.get(name)
    }
}

impl Compiled<'_> {
    /// The same program with data from another loader, of the same types and shapes. Nothing is compiled again, and
    /// nothing but that loader is borrowed.
    pub fn with_loader<'l>(&self, loader: &'l dyn Loader) -> Compiled<'l> {
        Compiled { placed: Arc::clone(&self.placed), loader }
    }

    /// Loads the inputs and runs, calling `progress` with the steps done so far and the steps expected.
    /// A workload that is streamed counts its inputs.
    pub fn run(&self, progress: &mut dyn FnMut(u64, u64)) -> Result<Outcome, RunError> {
        let outcome = self.load_and_run(progress);
        // A changed file also explains any error.
        self.loader.check_unchanged()?;
        outcome
    }

    fn load_and_run(&self, progress: &mut dyn FnMut(u64, u64)) -> Result<Outcome, RunError> {
        let (Placed { workload, notes, executable, threads }, loader) = (&*self.placed, self.loader);
        let inputs =
            HashMap::<_, _>::from_iter(workload.inputs.iter().map(|input| (input.name.as_str(), input)));
        let (mut notes, mut failure, fetched) = (notes.clone(), None, Cell::new(0u64));
        let mut fetch = |name: &str| {
            fetched.set(fetched.get() + 1);
            let loaded = sim::threads::at_most(*threads, || inputs[name].load(loader));
            let (tensor, conversions) = loaded.map_err(|error| failure = Some(error)).ok()?;
            notes.extend(conversions);
            Some(tensor)
        };
        let outcome = executable.run_fetching(&mut fetch, &mut |done, steps| match workload.stream {
            true => progress(fetched.get().saturating_sub(u64::from(done < steps)), inputs.len() as u64),
            false => progress(done, steps),
        });
        let mut outcome = failure.map_or_else(|| Ok(outcome?), Err)?;
        outcome.profile.warnings.splice(0..0, notes);
        outcome.profile.workload = Some(Workload::clone(workload));
        Ok(outcome)
    }

    /// Predicts cycles and memory with no data.
    pub fn estimate(&self) -> Result<Profile, RunError> {
        let (Placed { workload, notes, executable, threads }, loader) = (&*self.placed, self.loader);
        let mut profile = sim::threads::at_most(*threads, || executable.estimate())?;
        let conversions = workload.inputs.iter().filter_map(|input| loader.conversion(input));
        profile.warnings.splice(0..0, notes.iter().cloned().chain(conversions));
        Ok(Profile { workload: Some(Workload::clone(workload)), ..profile })
    }
}
