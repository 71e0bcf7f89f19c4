//! The subcommands, one a module.

mod completions;
mod diff;
mod histogram_test;
mod report;
mod target;

/// How a command ended, if its input was good.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// Exit status 0.
    Success,
    /// Exit status 1.
    FailedCheck,
}

#[derive(clap::Subcommand)]
pub enum Command {
    /// Explain a profile, in the terminal, as a page or as a trace.
    Report(report::Args),
    /// Compare two profiles, and optionally fail on a regression.
    Diff(diff::Args),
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
            Self::Report(args) => report::run(args),
            Self::Diff(args) => diff::run(args),
            Self::Target(args) => target::run(args),
            Self::HistogramTest(args) => histogram_test::run(args),
            Self::Completions(args) => completions::run(args),
        }
    }
}
