//! `ipusim median`.

use std::num::ParseIntError;
use std::str::FromStr;

use popops::workload::{Input, Median, MedianGrad, Source, Step};

use super::Outcome;
use crate::run::{self, InputArgs, Job, RunArgs};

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
    /// The axes to reduce, negative from the end [default: all].
    #[arg(long, value_name = "A,B|none", allow_hyphen_values = true)]
    axes: Option<Axes>,
    /// Keep reduced axes, with length 1.
    #[arg(long)]
    keepdims: bool,
    /// Also run the backward pass, from this gradient of the medians.
    #[arg(long, value_name = "UPSTREAM.npy")]
    grad: Option<Source>,
    #[command(flatten)]
    run: RunArgs,
}

#[derive(Clone)]
struct Axes(Vec<i64>);

impl FromStr for Axes {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Self, ParseIntError> {
        match text {
            "none" => Ok(Self(Vec::new())),
            _ => text.split(',').map(|axis| axis.trim().parse()).collect::<Result<_, _>>().map(Self),
        }
    }
}

pub fn run(args: Args) -> anyhow::Result<Outcome> {
    let Args { input, axes, keepdims, grad, run } = args;
    let (mut job, axes) = (Job::default(), axes.map(|axes| axes.0));
    let workload = &mut job.workload;
    workload.inputs.push(input.input(&run)?);
    let [input, values, indices, upstream, output] =
        [InputArgs::NAME, "values", "indices", "upstream", "grad"].map(String::from);
    workload.outputs.extend([values.clone(), indices.clone()]);
    workload.steps.push(Step::Median(Median {
        input: input.clone(),
        values: Some(values),
        indices: Some(indices.clone()),
        axes: axes.clone(),
        keepdims,
        ..Median::default()
    }));
    if grad.is_some() {
        workload.inputs.push(Input { name: upstream.clone(), source: grad, ..Input::default() });
        workload.outputs.push(output.clone());
        workload.steps.push(Step::MedianGrad(MedianGrad {
            name: None,
            input,
            indices,
            upstream,
            output,
            axes,
        }));
    }
    run::execute(job, &run).map(|()| Outcome::Success)
}
