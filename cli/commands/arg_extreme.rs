//! `ipusim argmax` and `ipusim argmin`.

use formats::Operation;
use popops::options::Extreme;
use popops::workload::Axis;

use super::Outcome;
use crate::run::{self, InputArgs, RunArgs};

const EXAMPLES: &str = "\
Examples:
  ipusim argmax random:f16:32x50257 --axis -1
  ipusim argmin losses.npy --axis all --last-index --json
  ipusim argmax logits.npy --axis 1 --explain --out results";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    input: InputArgs,
    /// The axis to reduce, negative from the end; `all` flattens the input.
    #[arg(long, value_name = "N|all", default_value = "0", allow_negative_numbers = true)]
    axis: Axis,
    /// Keep reduced axes, with length 1.
    #[arg(long)]
    keepdims: bool,
    /// Among equal extremes take the last, not the first.
    #[arg(long)]
    last_index: bool,
    #[command(flatten)]
    run: RunArgs,
}

pub fn run(args: Args, extreme: Extreme) -> anyhow::Result<Outcome> {
    let Args { input, axis, keepdims, last_index, run } = args;
    let operation = match extreme {
        Extreme::Max => Operation::ArgMax { axis, keepdims, last_index },
        Extreme::Min => Operation::ArgMin { axis, keepdims, last_index },
    };
    run::execute(input.job(operation)?, &run)
}
