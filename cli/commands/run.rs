//! `ipusim run`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use formats::{Data, Job};
use popops::workload::Source;

use super::Outcome;
use crate::run::{self, RunArgs};

const EXAMPLES: &str = "\
Examples:
  ipusim run profiles/loss-scaling.ron --profile run.ron
  ipusim run run.ron --target bow --profile bow.ron
  ipusim run model.onnx --input x=x.npy --out results
  ipusim run model.onnx --input logits=logits.npy --output tokens
  ipusim run model.onnx --estimate --tiles 64";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A workload in RON, an ONNX model, or a profile to run again.
    #[arg(value_name = "WORKLOAD.ron|MODEL.onnx|PROFILE.ron")]
    workload: PathBuf,
    /// Give an input a tensor file, or random:TYPE:SHAPE. A model is cut at any tensor that this names.
    #[arg(long, value_name = "NAME=FILE", value_parser = binding)]
    input: Vec<(String, Data)>,
    /// Give this tensor, in place of the file's own outputs.
    #[arg(long, value_name = "TENSOR")]
    output: Vec<String>,
    /// The tensor to take from each file that --input names, or with NAME= from that input's file.
    #[arg(long, value_name = "[NAME=]TENSOR")]
    tensor: Vec<String>,
    /// Convert each input that --input names as it is loaded, or with NAME= that input.
    #[arg(long, value_name = "[NAME=]TYPE")]
    dtype: Vec<String>,
    #[command(flatten)]
    run: RunArgs,
}

fn binding(text: &str) -> Result<(String, Data)> {
    let (name, source) = text.split_once('=').context("write NAME=FILE, such as x=x.npy")?;
    Ok((name.to_owned(), source.parse::<Source>()?.into()))
}

/// Parts `NAME=VALUE`, where the name may be left out.
fn choice(text: &str) -> (Option<&str>, &str) {
    text.split_once('=').map_or((None, text), |(name, value)| (Some(name), value))
}

pub fn run(args: Args) -> Result<Outcome> {
    let mut job = Job::read(&args.workload, args.input, &args.output)?;
    for (name, tensor) in args.tensor.iter().map(|text| choice(text)) {
        job.set_tensor(name, tensor)?;
    }
    for (name, dtype) in args.dtype.iter().map(|text| choice(text)) {
        job.set_dtype(name, dtype.parse()?)?;
    }
    run::execute(job, &args.run)
}
