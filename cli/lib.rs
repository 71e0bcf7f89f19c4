//! The `ipusim` command, which is a library so that the Python package can install it too.

mod budget;
mod commands;
mod machine;
mod outcome;
mod output;
mod paging;
mod run;

use std::ffi::OsString;
use std::io::Write;

use clap::Parser;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use commands::Cli;
use outcome::Outcome;

/// Runs the command, and gives its exit status. The first of `arguments` is its name.
///
/// It must be all that the process does, since it sets up logging and signals, and exits on a misused flag.
pub fn command(arguments: Vec<OsString>) -> u8 {
    paging::use_huge_pages();
    let cli = Cli::parse_from(arguments);
    formats::map_large_files();
    allow_many_files();
    start_logging(cli.verbose);
    match cli.command.run() {
        Ok(Outcome::Success) => 0,
        Ok(Outcome::FailedCheck) => 1,
        Err(error) => {
            // If standard error is closed too, the status is all that is left to give.
            let _ = writeln!(std::io::stderr(), "error: {error:#}");
            2
        }
    }
}

/// Large inputs stay open for a whole run, and outputs until all are written. The usual limit is only 1,024.
fn allow_many_files() {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        let maximum = getrlimit(Resource::Nofile).maximum;
        let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
    }
}

fn start_logging(verbose: u8) {
    let filter = match (verbose, std::env::var("RUST_LOG")) {
        // The variable may be meant for another program, so one that cannot be read is no error.
        (0, text) => match text.map(|text| text.parse()) {
            Ok(Ok(filter)) => filter,
            _ => return,
        },
        (1, _) => Targets::new().with_default(Level::INFO),
        (2, _) => Targets::new().with_default(Level::DEBUG),
        _ => Targets::new().with_default(Level::TRACE),
    };
    let log = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).log_internal_errors(false);
    tracing_subscriber::registry().with(filter).with(log).init();
}
