//! `ipusim argmax` and `ipusim argmin`.

use popops::workload::{ArgExtreme, Axis, Step};

use super::Outcome;
use crate::run::{self, InputArgs, Job, RunArgs};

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

/// `step` is `Step::ArgMax` or `Step::ArgMin`.
pub fn run(args: Args, step: fn(ArgExtreme) -> Step) -> anyhow::Result<Outcome> {
    let Args { input, axis, keepdims, last_index, run } = args;
    let mut job = Job::default();
    job.workload.inputs.push(input.input(&run)?);
    let (input, output) = (InputArgs::NAME.to_owned(), "indices".to_owned());
    job.workload.outputs.push(output.clone());
    job.workload.steps.push(step(ArgExtreme {
        input,
        output,
        axis,
        keepdims,
        last_index,
        ..Default::default()
    }));
    run::execute(job, &run).map(|()| Outcome::Success)
}
