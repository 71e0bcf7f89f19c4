//! `ipusim exchange`.

use std::path::PathBuf;

use popops::traffic::{Pattern, Traffic};
use report::table::grouped;
use report::terminal;
use sim::RunOptions;

use super::Outcome;
use crate::budget::BudgetArgs;
use crate::machine::MachineArgs;
use crate::output;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  ipusim exchange all-to-all --count 1472 --bytes 16\n  \
                        ipusim exchange gather --count 608 --bytes 4 --target mk1")]
pub struct Args {
    /// Who sends to whom. Tile 0 is the root.
    pattern: Name,
    /// Use tiles 0 to N-1; a root with N = 1 takes tile 1. A permutation draws N pairs from the whole machine.
    #[arg(long, value_name = "N")]
    count: usize,
    /// The size of each message.
    #[arg(long, value_name = "B")]
    bytes: usize,
    /// Seeds the data, and the tiles of a permutation.
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Run even if the messages do not fit in tile memory.
    #[arg(long)]
    allow_oversize: bool,
    /// Host threads [default: all].
    #[arg(long, value_name = "N")]
    threads: Option<std::num::NonZeroUsize>,
    /// Write the profile.
    #[arg(long, value_name = "FILE.ron")]
    profile: Option<PathBuf>,
    /// Print one JSON object in place of the summary.
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    machine: MachineArgs,
    #[command(flatten)]
    budget: BudgetArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Name {
    Permutation,
    Broadcast,
    Gather,
    Scatter,
    AllToAll,
}

pub fn run(args: Args) -> anyhow::Result<Outcome> {
    let machine = args.machine.settings();
    output::check_paths(machine.file(), &args.profile)?;
    let target = machine.resolve()?;
    let pattern = match args.pattern {
        Name::Permutation => Pattern::Permutation,
        Name::Broadcast => Pattern::Broadcast,
        Name::Gather => Pattern::Gather,
        Name::Scatter => Pattern::Scatter,
        Name::AllToAll => Pattern::AllToAll,
    };
    let traffic = Traffic::new(&target, pattern, args.count, args.bytes, args.seed)?;
    let (threads, allow_oversize) = (args.threads.map_or(0, usize::from), args.allow_oversize);
    let profile =
        traffic.run(&target, args.seed, RunOptions { threads, allow_oversize, ..RunOptions::default() })?;
    if let Some(path) = &args.profile {
        output::write(path, profile.to_ron()?)?;
    }
    let (messages, bytes) = (traffic.messages(), traffic.delivered_bytes());
    let gb_per_s = bytes as f64 / target.microseconds(profile.execution.cycles.total) / 1e3;
    if args.json {
        let mut object = terminal::json(&profile);
        object["messages"] = messages.into();
        object["bytes"] = bytes.into();
        object["gb_per_s"] = gb_per_s.into();
        output::print_json(&object)?;
    } else {
        let plural = if messages == 1 { "" } else { "s" };
        let [messages, bytes] = [messages, bytes].map(|count| grouped(count as u64));
        let summary = terminal::summary(&profile);
        output::print(format!(
            "Delivered and checked {messages} message{plural}, {bytes} bytes in all, at {gb_per_s:.2} GB/s\n{summary}"
        ))?;
    }
    Ok(args.budget.check(&profile))
}
