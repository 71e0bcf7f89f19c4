//! The flags that every command that runs a workload shares, and the input of those that run one operation.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use popops::options::Arithmetic;
use popops::workload::{Input, Source, Workload};
use sim::DType;
use sim::random::Distribution;

use crate::machine::MachineArgs;

#[derive(clap::Args)]
pub struct InputArgs {
    /// A .npy, .npz, .safetensors or ONNX .pb file, or random:TYPE:SHAPE such as random:f16:1024x4096.
    input: Source,
    /// The tensor to take from a file of several.
    #[arg(long, value_name = "NAME")]
    tensor: Option<String>,
    /// Convert on loading, to f16, f32, i32, u32, i64 or u64.
    #[arg(long, value_name = "TYPE")]
    dtype: Option<DType>,
}

impl InputArgs {
    /// What the input is called in the workload and the profile.
    pub const NAME: &str = "input";

    pub fn input(self, run: &RunArgs) -> Result<Input> {
        let Self { input, tensor, dtype } = self;
        ensure!(tensor.is_none() || matches!(input, Source::File(_)), "--tensor needs a file as the input");
        let (name, mapping) = (Self::NAME.to_owned(), run.mapping.clone());
        Ok(Input { name, source: Some(input), tensor, dtype, mapping, ..Input::default() })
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
    pub mapping: Option<String>,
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
    pub threads: Option<NonZeroUsize>,
}

impl RunArgs {
    /// Says when a flag has no effect.
    pub fn warning(&self) -> Option<String> {
        let shapes_data = self.seed.is_some() || self.distribution.is_some();
        (self.estimate && shapes_data).then(|| "an estimate ignores --seed and --distribution".to_owned())
    }

    /// Lets the flags win over the workload's own settings. Each command applies `--mapping` itself.
    pub fn apply(&self, workload: &mut Workload) -> Result<()> {
        workload.set_machine(self.machine.settings());
        if let Some(plan) = &self.plan {
            workload.set_plan(plan);
        }
        if let Some(arithmetic) = self.arithmetic {
            workload.set_arithmetic(arithmetic);
        }
        if self.allow_oversize {
            workload.allow_oversize = Some(true);
        }
        let is_random = |input: &Input| matches!(input.source, Some(Source::Random { .. }));
        ensure!(
            workload.inputs.iter().any(is_random) || (self.seed.is_none() && self.distribution.is_none()),
            "--seed and --distribution need a random input, such as random:f16:1024x4096"
        );
        for (input, place) in workload.inputs.iter_mut().filter(|input| is_random(input)).zip(0..) {
            input.distribution = self.distribution.or(input.distribution);
            input.seed = self.seed.map(|seed| seed.wrapping_add(place)).or(input.seed);
        }
        Ok(())
    }
}
