//! `ipusim diff`.

use std::path::PathBuf;

use popops::profile::Profile;
use report::{Diff, Limits};

use super::Outcome;
use crate::budget::BudgetArgs;
use crate::output;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  ipusim diff before.ron after.ron --fail-above 2 --html diff.html")]
pub struct Args {
    /// The profile to compare against.
    before: PathBuf,
    /// The new profile.
    after: PathBuf,
    /// Exit with 1 if the total time or peak tile memory rises by more, or the program no longer fits.
    #[arg(long, value_name = "PERCENT", value_parser = percentage, allow_negative_numbers = true)]
    fail_above: Option<f64>,
    /// The limit for time alone, which wins over --fail-above.
    #[arg(long, value_name = "PERCENT", value_parser = percentage, allow_negative_numbers = true)]
    fail_time_above: Option<f64>,
    /// The limit for memory alone, which wins over --fail-above.
    #[arg(long, value_name = "PERCENT", value_parser = percentage, allow_negative_numbers = true)]
    fail_memory_above: Option<f64>,
    /// Write the comparison as a page.
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    budget: BudgetArgs,
}

fn percentage(text: &str) -> Result<f64, &'static str> {
    let value = text.trim_end_matches('%').parse().ok();
    value.filter(|value| (0.0..f64::INFINITY).contains(value)).ok_or("give a number that is 0 or more")
}

pub fn run(args: Args) -> anyhow::Result<Outcome> {
    output::check_paths([&args.before, &args.after], &args.html)?;
    // Parsing is nearly all of the work.
    let (before, after) = std::thread::scope(|scope| {
        let after = scope.spawn(|| Profile::read(&args.after));
        (Profile::read(&args.before), after.join().expect("reading a profile does not panic"))
    });
    let (before, after) = (before?, after?);
    let [time, memory] = [args.fail_time_above, args.fail_memory_above].map(|own| own.or(args.fail_above));
    let diff = Diff::new(&before, &after, Limits { time, memory })?;
    if let Some(path) = &args.html {
        output::write(path, diff.page())?;
    }
    output::print(diff.text())?;
    let within_budget = args.budget.check(&after);
    Ok(if diff.failed() { Outcome::FailedCheck } else { within_budget })
}
