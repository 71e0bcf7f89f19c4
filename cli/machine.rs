//! The flags that choose a machine.

use popops::Machine;

// All are optional, so that they can override a workload's settings. A doc comment would become each command's.
#[derive(Clone, clap::Args)]
#[command(next_help_heading = "The machine")]
pub struct MachineArgs {
    /// mk1, mk2, bow, c600 or a .ron file [default: mk2].
    #[arg(long, value_name = "NAME|FILE.ron")]
    target: Option<String>,
    /// Use each chip's first N tiles. Beyond its real count, rows are added.
    #[arg(long, value_name = "N")]
    tiles: Option<usize>,
    /// Join N chips in a ladder.
    #[arg(long, value_name = "N")]
    chips: Option<usize>,
    /// Override a field of the target; `ipusim target show` lists them.
    #[arg(long, value_name = "NAME=VALUE")]
    set: Vec<String>,
}

impl MachineArgs {
    pub fn settings(&self) -> Machine {
        let Self { target, tiles, chips, set } = self.clone();
        Machine { target, tiles, chips, set }
    }
}
