//! `ipusim target`.

use popops::Machine;
use report::table::{Table, grouped};
use sim::Target;

use super::Outcome;
use crate::machine::MachineArgs;
use crate::output;

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  ipusim target list\n  ipusim target show mk2 --set workers=8 > mine.ron"
)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    /// Print one JSON object.
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the built-in targets.
    #[command(after_help = "Example:\n  ipusim target list --json")]
    List,
    /// Print a target, with each figure's source, as a file that --target reads.
    #[command(after_help = "Example:\n  ipusim target show mk2 --set workers=8 > mine.ron")]
    Show {
        /// A built-in target or a .ron file [default: mk2].
        #[arg(conflicts_with = "target")]
        name: Option<String>,
        #[command(flatten)]
        machine: MachineArgs,
    },
}

pub fn run(args: Args) -> anyhow::Result<Outcome> {
    match args.action {
        Action::List => {
            let targets = Target::names().map(Target::named).collect::<Result<Vec<_>, _>>()?;
            if args.json {
                output::print_json(&serde_json::json!({ "targets": targets }))?;
            } else {
                output::print(table(&targets).to_string().trim_start())?;
            }
        }
        Action::Show { name, machine } => {
            let settings = machine.settings();
            let machine = Machine { target: name.or(settings.target), ..settings };
            if args.json {
                output::print_json(&machine.resolve()?)?;
            } else {
                output::print(machine.to_ron()?)?;
            }
        }
    }
    Ok(Outcome::Success)
}

fn table(targets: &[Target]) -> Table {
    let row = |target: &Target| {
        let figures = [target.tiles as u64, target.tile_bytes / 1024, target.clock_mhz as u64];
        [target.name.clone()].into_iter().chain(figures.map(grouped)).collect()
    };
    Table::new("Built-in targets", &["name"], &["tiles", "KiB a tile", "MHz"], targets.iter().map(row))
}
