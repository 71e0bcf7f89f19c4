//! `ipusim run`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use popops::workload::Source;

use super::Outcome;
use crate::run::{self, Job, RunArgs};

const EXAMPLES: &str = "\
Examples:
  ipusim run profiles/loss-scaling.ron --profile run.ron
  ipusim run model.onnx --input x=x.npy --out results
  ipusim run model.onnx --estimate --tiles 64";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A workload in RON, or an ONNX model.
    #[arg(value_name = "WORKLOAD.ron|MODEL.onnx")]
    workload: PathBuf,
    /// Give an input a tensor file, or random:TYPE:SHAPE.
    #[arg(long, value_name = "NAME=FILE", value_parser = binding)]
    input: Vec<(String, Source)>,
    /// The tensor to take from each file that --input names, or with NAME= from that input's file.
    #[arg(long, value_name = "[NAME=]TENSOR")]
    tensor: Vec<String>,
    #[command(flatten)]
    run: RunArgs,
}

fn binding(text: &str) -> Result<(String, Source)> {
    let (name, source) = text.split_once('=').context("write NAME=FILE, such as x=x.npy")?;
    Ok((name.to_owned(), source.parse()?))
}

pub fn run(args: Args) -> Result<Outcome> {
    let mut job = Job::read(&args.workload, &args.input)?;
    for choice in &args.tensor {
        let (owner, tensor) = choice.split_once('=').map_or((None, &choice[..]), |(a, b)| (Some(a), b));
        let is_chosen = |name: &str| match owner {
            Some(owner) => owner == name,
            None => args.input.iter().any(|(bound, _)| bound == name),
        };
        let inputs = job.workload.inputs.iter_mut().filter(|input| is_chosen(&input.name));
        let files = Vec::from_iter(inputs.filter(|input| matches!(input.source, Some(Source::File(_)))));
        anyhow::ensure!(!files.is_empty(), "--tensor {choice} applies to no input that is a file");
        files.into_iter().for_each(|input| input.tensor = Some(tensor.to_owned()));
    }
    for input in &mut job.workload.inputs {
        input.mapping = args.run.mapping.clone().or(input.mapping.take());
    }
    run::execute(job, &args.run).map(|()| Outcome::Success)
}
