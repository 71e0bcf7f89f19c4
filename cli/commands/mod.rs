//! The subcommands, one a module.

mod arg_extreme;
mod assembly;
mod completions;
mod diff;
mod exchange;
mod histogram;
mod histogram_test;
mod median;
mod quantile;
mod report;
mod run;
mod study;
mod target;
mod top_k;
mod validate;
mod vertex;

use popops::options::Extreme;

use crate::outcome::Outcome;

const EXAMPLES: &str = "\
Examples:
  ipusim argmax random:f16:1024x4096 --axis 1 --profile argmax.ron
  ipusim report argmax.ron --steps --html argmax.html
  ipusim diff before.ron after.ron --fail-above 2

Exit status: 0 for success, 1 for a failed check, 2 for bad input.";

/// A cycle-approximate simulator of Graphcore's IPU.
#[derive(clap::Parser)]
#[command(name = "ipusim", version, after_help = EXAMPLES)]
pub struct Cli {
    /// Log to standard error; repeat for more detail. Without it, RUST_LOG sets the filter.
    #[arg(short, long, global = true, action = clap::ArgAction::Count, display_order = 1000)]
    pub verbose: u8,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Count a tensor's values between levels.
    Histogram(histogram::Args),
    /// Find where the largest values are.
    Argmax(arg_extreme::Args),
    /// Find where the smallest values are.
    Argmin(arg_extreme::Args),
    /// Find medians and their indices, and optionally their gradient.
    Median(median::Args),
    /// Find quantiles and their indices.
    Quantile(quantile::Args),
    /// Find the K largest values along an axis, in order, and their indices.
    Topk(top_k::Args),
    /// Run a workload, an ONNX model or a profile's workload.
    Run(run::Args),
    /// Sweep a workload over shapes, plans and machines, and plot the results.
    Study(study::Args),
    /// Explain a profile, in the terminal, as a page or as a trace.
    Report(report::Args),
    /// Compare two profiles, and optionally fail on a regression.
    Diff(diff::Args),
    /// List the vertices, or show or run one.
    Vertex(vertex::Args),
    /// Run a standard exchange pattern, and check the bytes that arrive.
    Exchange(exchange::Args),
    /// Compare the simulator with published timings of real IPUs.
    Validate(validate::Args),
    /// List the built-in machines, or print one as a file.
    Target(target::Args),
    /// Check PopLibs' histogram against a host model, with the flags of its HistogramTest.
    HistogramTest(histogram_test::Args),
    /// Print a completion script for a shell.
    Completions(completions::Args),
}

impl Command {
    pub fn run(self) -> anyhow::Result<Outcome> {
        match self {
            Self::Histogram(args) => histogram::run(args),
            Self::Argmax(args) => arg_extreme::run(args, Extreme::Max),
            Self::Argmin(args) => arg_extreme::run(args, Extreme::Min),
            Self::Median(args) => median::run(args),
            Self::Quantile(args) => quantile::run(args),
            Self::Topk(args) => top_k::run(args),
            Self::Run(args) => run::run(args),
            Self::Study(args) => study::run(args),
            Self::Report(args) => report::run(args),
            Self::Diff(args) => diff::run(args),
            Self::Vertex(args) => vertex::run(args),
            Self::Exchange(args) => exchange::run(args),
            Self::Validate(args) => validate::run(args),
            Self::Target(args) => target::run(args),
            Self::HistogramTest(args) => histogram_test::run(args),
            Self::Completions(args) => completions::run(args),
        }
    }
}
