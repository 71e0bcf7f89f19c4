//! `ipusim quantile`.

use formats::Operation;
use popops::workload::Axes;

use super::Outcome;
use crate::run::{self, InputArgs, RunArgs};

const EXAMPLES: &str = "\
Examples:
  ipusim quantile random:f32:256x1001 --q 0.999
  ipusim quantile activations.npy --q 0.25,0.5,0.75 --axes -1 --out results";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    input: InputArgs,
    /// Fractions from 0 to 1. Each picks position floor(q (n - 1)) of the sorted elements.
    #[arg(long, value_name = "Q", required = true, value_delimiter = ',', allow_negative_numbers = true)]
    q: Vec<f64>,
    /// The axes to reduce, negative from the end.
    #[arg(long, value_name = "A,B|all|none", default_value = "all", allow_hyphen_values = true)]
    axes: Axes,
    /// Keep reduced axes, with length 1.
    #[arg(long)]
    keepdims: bool,
    #[command(flatten)]
    run: RunArgs,
}

pub fn run(args: Args) -> anyhow::Result<Outcome> {
    let Args { input, q, axes, keepdims, run } = args;
    run::execute(input.job(Operation::Quantile { q, axes, keepdims })?, &run)
}
