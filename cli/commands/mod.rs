//! The subcommands, one a module.

mod completions;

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
    /// Print a completion script for a shell.
    Completions(completions::Args),
}

impl Command {
    pub fn run(self) -> anyhow::Result<Outcome> {
        match self {
            Self::Completions(args) => completions::run(args),
        }
    }
}
