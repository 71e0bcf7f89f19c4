//! The flags that every command that runs a workload shares, and the input of those that run one operation.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::Result;
use formats::{Job, Operation, RunSettings};
use popops::StoredType;
use popops::options::Arithmetic;
use popops::workload::{Overrides, Source};
use sim::random::Distribution;

use crate::budget::BudgetArgs;
use crate::machine::MachineArgs;

#[derive(clap::Args)]
pub struct InputArgs {
    /// A .npy, .npz, .safetensors, .onnx or .pb file, a sharded checkpoint, or random:TYPE:SHAPE such as
    /// random:f16:1024x4096.
    input: Source,
    /// The tensor to take from a file of several, or a pattern such as 'h.*.weight' for each that matches.
    #[arg(long, value_name = "NAME")]
    tensor: Option<String>,
    /// Convert on loading, to a type such as f16, f32, i32 or u8.
    #[arg(long, value_name = "TYPE")]
    dtype: Option<StoredType>,
}

impl InputArgs {
    /// The job of running `operation` on this input.
    pub fn job(self, operation: Operation) -> Result<Job> {
        let mut job = Job::single(operation, self.input.into())?;
        self.tensor.map(|tensor| job.set_tensor(None, &tensor)).transpose()?;
        self.dtype.map(|dtype| job.set_dtype(None, dtype)).transpose()?;
        Ok(job)
    }
}

#[derive(clap::Args)]
pub struct RunArgs {
    /// How random inputs are drawn: normal, uniform, sorted or constant [default: normal].
    #[arg(long, value_name = "NAME")]
    distribution: Option<Distribution>,
    /// Seeds the first random input; the next takes N+1, and so on [default: 0].
    #[arg(long, value_name = "N")]
    seed: Option<u64>,

    #[command(flatten)]
    machine: MachineArgs,

    /// linear, transposed, permuted:AXES, tile:N, cyclic:GRAIN, best or a .ron file [default: linear].
    #[arg(long, help_heading = "The plan")]
    mapping: Option<String>,
    /// auto, poplibs or a .ron file [default: auto].
    #[arg(long, help_heading = "The plan")]
    plan: Option<String>,
    /// exact, float or uint [default: exact].
    #[arg(long, value_name = "MODE", help_heading = "The plan")]
    arithmetic: Option<Arithmetic>,
    /// Rank the plans that were priced, and say why each lost.
    #[arg(long, help_heading = "The plan")]
    pub explain: bool,
    /// Write the plan that ran, to edit and give back to --plan.
    #[arg(long, value_name = "FILE.ron", help_heading = "The plan")]
    pub save_plan: Option<PathBuf>,
    /// Predict cycles and memory with no data.
    #[arg(long, conflicts_with = "out", help_heading = "The plan")]
    pub estimate: bool,
    /// Run a program that does not fit in tile memory, and report the excess.
    #[arg(long, help_heading = "The plan")]
    allow_oversize: bool,

    /// Write each result to DIR/NAME.npy.
    #[arg(long, value_name = "DIR", help_heading = "The output")]
    pub out: Option<PathBuf>,
    /// Write the profile, for `ipusim report` and `ipusim diff`.
    #[arg(long, value_name = "FILE.ron", help_heading = "The output")]
    pub profile: Option<PathBuf>,
    /// Print one JSON object in place of the summary.
    #[arg(long, help_heading = "The output")]
    pub json: bool,
    /// Host threads, which change no result [default and limit: one for each core].
    #[arg(long, value_name = "N", help_heading = "The output")]
    threads: Option<NonZeroUsize>,

    #[command(flatten)]
    pub budget: BudgetArgs,
}

impl RunArgs {
    pub fn overrides(&self) -> Overrides {
        let Self { distribution, seed, arithmetic, allow_oversize, .. } = *self;
        let (machine, mapping, plan) = (self.machine.settings(), self.mapping.clone(), self.plan.clone());
        Overrides { machine, mapping, plan, arithmetic, allow_oversize, distribution, seed }
    }

    pub fn settings(&self) -> RunSettings {
        RunSettings {
            estimate: self.estimate,
            explain: self.explain,
            listings: self.profile.is_some(),
            threads: self.threads.map_or(0, usize::from),
        }
    }
}
