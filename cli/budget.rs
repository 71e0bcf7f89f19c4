//! The flag that fails a command whose total is too high.

use std::io::Write;

use popops::profile::Profile;

use crate::outcome::Outcome;

// A doc comment would become each command's.
#[derive(Clone, Copy, clap::Args)]
pub struct BudgetArgs {
    /// Exit with 1 if the total is above N cycles. Everything is still written.
    #[arg(long, value_name = "N", value_parser = count, help_heading = "The check")]
    max_cycles: Option<u64>,
}

/// Reports print their figures with commas, and people paste them.
fn count(text: &str) -> Result<u64, &'static str> {
    text.replace([',', '_'], "").parse().or(Err("give a whole number of cycles"))
}

impl BudgetArgs {
    /// A failure is told on standard error, so that `--json` still prints one object.
    pub fn check(self, profile: &Profile) -> Outcome {
        let Some(excess) = self.max_cycles.and_then(|most| report::over_budget(profile, most)) else {
            return Outcome::Success;
        };
        let _ = writeln!(std::io::stderr(), "Failed: {excess}");
        Outcome::FailedCheck
    }
}
