//! `ipusim topk`.

use formats::Operation;

use super::Outcome;
use crate::run::{self, InputArgs, RunArgs};

const EXAMPLES: &str = "\
Examples:
  ipusim topk random:f16:8x32000 --k 50
  ipusim topk distances.npy --k 10 --axis 0 --smallest --out results";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    input: InputArgs,
    /// How many to keep, up to the whole axis.
    #[arg(short, long, allow_negative_numbers = true)]
    k: usize,
    /// The axis to select along, negative from the end.
    #[arg(long, value_name = "N", default_value_t = -1, allow_negative_numbers = true)]
    axis: i64,
    /// Keep the smallest, in place of the largest.
    #[arg(long)]
    smallest: bool,
    #[command(flatten)]
    run: RunArgs,
}

pub fn run(args: Args) -> anyhow::Result<Outcome> {
    let Args { input, k, axis, smallest, run } = args;
    run::execute(input.job(Operation::TopK { k, axis, smallest })?, &run)
}
