//! `ipusim completions`.

use clap::CommandFactory;

use super::{Cli, Outcome};
use crate::output;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  source <(ipusim completions bash)")]
pub struct Args {
    /// The shell to complete in.
    shell: clap_complete::Shell,
}

pub fn run(args: Args) -> anyhow::Result<Outcome> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "ipusim", &mut script);
    output::print(script)?;
    Ok(Outcome::Success)
}
