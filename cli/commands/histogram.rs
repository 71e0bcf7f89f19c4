//! `ipusim histogram`.

use std::path::PathBuf;

use formats::Operation;
use popops::options::{Bins, CountType};
use popops::workload::{LevelSource, Source};

use super::Outcome;
use crate::run::{self, InputArgs, RunArgs};

const EXAMPLES: &str = "\
Examples:
  ipusim histogram random:f16:1024x4096 --levels pow2:-24:14 --absolute
  ipusim histogram weights.npy --levels even:-1:1:21 --bins closed --out results
  ipusim histogram model.safetensors --tensor wte.weight --levels -0.1,0,0.1 --profile run.ron";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    input: InputArgs,
    /// 0.1,3.1,7 or even:LOW:HIGH:COUNT or pow2:FIRST:LAST, or a .npy or text file.
    #[arg(long, allow_hyphen_values = true)]
    levels: LevelSource,
    /// Compare magnitudes.
    #[arg(long)]
    absolute: bool,
    /// open: L+1 bins that take every value. closed: NumPy's L-1 bins.
    #[arg(long, value_name = "open|closed", default_value_t)]
    bins: Bins,
    /// The type of the counts [default: u32, or f32 if that is what --update holds].
    #[arg(long, value_name = "u32|f32")]
    counts: Option<CountType>,
    /// Add to these counts. The file is only read.
    #[arg(long, value_name = "COUNTS.npy")]
    update: Option<PathBuf>,
    #[command(flatten)]
    run: RunArgs,
}

pub fn run(args: Args) -> anyhow::Result<Outcome> {
    let Args { input, levels, absolute, bins, counts, update, run } = args;
    let update = update.map(|path| Source::File(path).into());
    let job = input.job(Operation::Histogram { levels, absolute, bins, counts, update })?;
    run::execute(job, &run)
}
