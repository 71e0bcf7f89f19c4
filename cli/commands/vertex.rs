//! `ipusim vertex`.

use anyhow::bail;
use codelets::registry::{CheckError, Entry, Request, entries};
use popops::bench::{Options, USUAL_ELEMENTS, warnings};
use popops::options::Arithmetic;
use report::table::{Table, grouped, lines};
use serde_json::{Value, json};
use sim::{BenchRun, DType};

use super::Outcome;
use super::assembly::{self, AssemblyArgs, View};
use crate::machine::MachineArgs;
use crate::output;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  ipusim vertex list\n  ipusim vertex show add --dtype f16\n  \
                        ipusim vertex run histogram_by_data --dtype f16 --elements 4096 --levels 8\n  \
                        ipusim vertex run examples/scale/scale.ron --input x=x.npy --value scale=0.5 --out results")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    /// Print one JSON object.
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List every vertex.
    #[command(after_help = "Example:\n  ipusim vertex list --json")]
    List,
    /// Print a vertex's fields and loops, or its assembly with each line's runs and slots.
    #[command(after_help = "Example:\n  ipusim vertex show add --dtype f16")]
    Show(RunArgs),
    /// Run a vertex and print its cycles. A built-in one runs on seeded data, and its result is checked.
    #[command(after_help = "Example:\n  ipusim vertex run add --dtype f16 --elements 4096")]
    Run(RunArgs),
}

#[derive(clap::Args)]
struct RunArgs {
    /// A name from `ipusim vertex list`, or the description of an assembly vertex.
    #[arg(value_name = "NAME|VERTEX.ron")]
    name: String,
    /// The type of the data [default: f32 if the vertex takes it, else its first].
    #[arg(long, value_name = "T")]
    dtype: Option<DType>,
    /// Elements of data in all.
    #[arg(long, value_name = "N", default_value_t = USUAL_ELEMENTS)]
    elements: usize,
    /// Histogram levels, or the columns of a matrix.
    #[arg(long, value_name = "L", default_value_t = 1)]
    levels: usize,
    /// How many regions or rows the data is cut into.
    #[arg(long, value_name = "R", default_value_t = 1)]
    regions: usize,
    /// Compare magnitudes.
    #[arg(long)]
    absolute: bool,
    /// How far apart the elements of a compare-and-swap are.
    #[arg(long, value_name = "D", default_value_t = 1)]
    distance: usize,
    /// Start the data this many elements past a vector boundary.
    #[arg(long, value_name = "K", default_value_t = 0)]
    offset: usize,
    /// exact or float run a vertex's usual form, and uint its integer form.
    #[arg(long, value_name = "MODE", default_value = "exact")]
    arithmetic: Arithmetic,
    /// Seeds the data.
    #[arg(long, default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    assembly: AssemblyArgs,
    #[command(flatten)]
    machine: MachineArgs,
}

pub fn run(Args { action, json }: Args) -> anyhow::Result<Outcome> {
    let (args, is_shown) = match action {
        Action::List => return list(json).map(|()| Outcome::Success),
        Action::Show(args) => (args, true),
        Action::Run(args) => (args, false),
    };
    if args.name.to_lowercase().ends_with(".ron") {
        let RunArgs { elements, regions, offset, seed, .. } = args;
        let is_plain = args.dtype.is_none() && !args.absolute && args.arithmetic == Arithmetic::Exact;
        if !is_plain || (args.levels, args.distance) != (1, 1) {
            bail!("--dtype, --levels, --absolute, --distance and --arithmetic are for built-in vertices");
        }
        let (data, target) =
            (assembly::Data { elements, regions, offset, seed }, args.machine.settings().resolve()?);
        let view = if json {
            View::Json
        } else if is_shown {
            View::Listing
        } else {
            View::Results
        };
        return assembly::run(args.name.as_ref(), args.assembly, &data, &target, view)
            .map(|()| Outcome::Success);
    } else if args.assembly != AssemblyArgs::default() {
        bail!("--input, --value, --length, --out and --trace are for an assembly vertex's .ron file");
    }
    let RunArgs { dtype, elements, levels, regions, absolute, distance, offset, arithmetic, seed, .. } = args;
    let options = Options { dtype, elements, levels, regions, absolute, distance, offset, arithmetic, seed };
    let (entry, request) = options.request(&args.name, args.machine.settings().resolve()?)?;
    let run = match entry.run(&request) {
        Err(wrong @ CheckError::WrongResult { .. }) => {
            output::print(format!("{} FAILED: {wrong}\n", entry.name))?;
            return Ok(Outcome::FailedCheck);
        }
        outcome => outcome?,
    };
    if json {
        output::print_json(&as_json(entry, &request, &run))?;
    } else if is_shown {
        output::print(format!("{}\n{}\n{}", entry.summary, headline(entry, &request, &run), run.listing))?;
    } else {
        let slots = &run.worker_slots;
        let checked = "The result matches a plain host model.";
        output::print(format!(
            "{}Slots of each worker: {slots:?}\n{checked}\n",
            headline(entry, &request, &run)
        ))?;
    }
    Ok(Outcome::Success)
}

fn headline(entry: &Entry, request: &Request, run: &BenchRun) -> String {
    let (elements, cycles) = (grouped(request.elements as u64), grouped(run.cycles));
    format!("{} on {elements} {} elements: {cycles} cycles, without its launch\n", entry.name, request.dtype)
        + &lines("Warning: ", &warnings(request))
}

fn as_json(entry: &Entry, request: &Request, run: &BenchRun) -> Value {
    let loops = run.listing.loops().iter().map(|body| {
        json!({
            "slots_per_trip": body.slots_per_trip(),
            "slots_per_element": body.slots_per_element(),
            "bound_by": body.bound_by(),
        })
    });
    json!({
        "vertex": entry.name,
        "dtype": request.dtype.name(),
        "elements": request.elements,
        "cycles": { "total": run.cycles },
        "worker_slots": run.worker_slots,
        "instructions": run.mix,
        "warnings": warnings(request),
        "loops": loops.collect::<Vec<_>>(),
    })
}

fn list(json: bool) -> anyhow::Result<()> {
    let types = |entry: &Entry| entry.dtypes.iter().map(|dtype| dtype.name()).collect::<Vec<_>>();
    if json {
        let describe = |entry: &Entry| {
            let Entry { name, has_uint_form, summary, .. } = entry;
            json!({ "name": name, "dtypes": types(entry), "uint_form": has_uint_form, "summary": summary })
        };
        return output::print_json(&json!({ "vertices": entries().map(describe).collect::<Vec<_>>() }));
    }
    let cells = |entry: &Entry| {
        let uint = if entry.has_uint_form { "yes" } else { "" };
        vec![entry.name.to_owned(), types(entry).join(" "), uint.to_owned(), entry.summary.to_owned()]
    };
    let table =
        Table::new("Vertices", &["name", "types", "uint form", "what it does"], &[], entries().map(cells));
    output::print(table.to_string().trim_start())
}
