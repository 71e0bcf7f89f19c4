//! `ipusim median`.

use formats::{Data, Operation};
use popops::workload::{Axes, Source};

use super::Outcome;
use crate::run::{self, InputArgs, RunArgs};

const EXAMPLES: &str = "\
Examples:
  ipusim median random:f32:256x1001 --axes 1
  ipusim median frames.npy --axes -1,-2 --keepdims --out results
  ipusim median x.npy --axes 0 --grad upstream.npy --out results";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    input: InputArgs,
    /// The axes to reduce, negative from the end.
    #[arg(long, value_name = "A,B|all|none", default_value = "all", allow_hyphen_values = true)]
    axes: Axes,
    /// Keep reduced axes, with length 1.
    #[arg(long)]
    keepdims: bool,
    /// Also run the backward pass, from this gradient of the medians.
    #[arg(long, value_name = "UPSTREAM.npy")]
    grad: Option<Source>,
    #[command(flatten)]
    run: RunArgs,
}

pub fn run(args: Args) -> anyhow::Result<Outcome> {
    let Args { input, axes, keepdims, grad, run } = args;
    let job = input.job(Operation::Median { axes, keepdims, grad: grad.map(Data::from) })?;
    run::execute(job, &run)
}
