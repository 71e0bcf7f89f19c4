//! `ipusim vertex run` and `show`, for a vertex in assembly.

use std::collections::BTreeMap;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use formats::Output;
use popops::workload::Source;
use report::results;
use report::table::{grouped, lines, printable};
use serde_json::json;
use sim::asm::{Arguments, Assembly, Number, Port, Role, Run, Traced};
use sim::isa::Pipe;
use sim::random::{self, Distribution};
use sim::{HostTensor, Target};

use crate::output::{self, Outputs};

#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "Assembly")]
pub struct AssemblyArgs {
    /// Give a field a tensor file, or random:TYPE:SHAPE. With no --input and no --out, all get seeded data.
    #[arg(long, value_name = "NAME=FILE", value_parser = named::<Source>)]
    input: Vec<(String, Source)>,
    /// Set a value of the vertex's state.
    #[arg(long, value_name = "NAME=NUMBER", value_parser = named::<Number>)]
    value: Vec<(String, Number)>,
    /// Set the length of an output whose description gives none.
    #[arg(long, value_name = "NAME=N", value_parser = named::<usize>)]
    length: Vec<(String, usize)>,
    /// Write each Output and InOut to DIR/NAME.npy.
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print every instruction of this worker, and the registers that it writes, to standard error.
    #[arg(long, value_name = "WORKER", value_parser = clap::value_parser!(u8).range(0..6))]
    trace: Option<u8>,
}

/// The flags that shape a vertex's data.
pub struct Data {
    pub elements: usize,
    pub regions: usize,
    pub offset: usize,
    pub seed: u64,
}

pub enum View {
    Results,
    Listing,
    Json,
}

fn named<T: FromStr<Err: std::error::Error + Send + Sync + 'static>>(text: &str) -> Result<(String, T)> {
    let (name, value) = text.split_once('=').context("write the name, `=` and then what it gets")?;
    Ok((name.to_owned(), value.parse()?))
}

fn each_once<T>(pairs: Vec<(String, T)>) -> Result<BTreeMap<String, T>> {
    let mut all = BTreeMap::new();
    for (name, value) in pairs {
        ensure!(all.insert(name.clone(), value).is_none(), "`{name}` is given twice");
    }
    Ok(all)
}

pub fn run(path: &Path, args: AssemblyArgs, data: &Data, target: &Target, view: View) -> Result<()> {
    sim::asm::check_target(target)?;
    let vertex = Assembly::load(path)?;
    let (ports, sources) = (vertex.ports(), each_once(args.input)?);
    let names =
        Vec::from_iter(ports.iter().filter(|port| port.role.writes()).map(|port| port.name.to_owned()));
    let paths = args.out.iter().map(|folder| output::paths_in(folder, &names, "npy")).next().transpose()?;
    let read =
        sources.values().filter_map(|source| if let Source::File(file) = source { Some(file) } else { None });
    output::check_paths(read.chain(vertex.files()), paths.iter().flatten())?;

    let mut arguments = Arguments {
        values: each_once(args.value)?,
        lengths: each_once(args.length)?,
        ..Arguments::default()
    };
    let mut notes = Vec::new();
    if sources.is_empty() && args.out.is_none() {
        draw(&ports, data, &mut arguments, &mut notes)?;
    }
    let inputs = sources.into_iter().map(|(name, source)| (name, source.into()));
    notes.extend(formats::load_fields(&vertex, inputs, data.seed, &mut arguments)?);
    for port in ports.iter().filter(|port| {
        port.role != Role::Value && (data.offset % 8 * port.scalar.bytes()).is_multiple_of(port.alignment)
    }) {
        arguments.offsets.insert(port.name.to_owned(), vec![data.offset]);
    }

    let run = run_traced(&vertex, &arguments, args.trace)?;
    let outputs = formats::written_fields(&vertex, &run);
    if let (Some(folder), Some(paths)) = (&args.out, paths) {
        output::create_folder(folder)?;
        let mut files = Outputs::default();
        outputs.iter().zip(paths).try_for_each(|(output, path)| files.add_parts(&path, &output.npy()))?;
        files.commit()?;
    }
    print(&vertex, &run, &outputs, &notes, view)
}

/// Gives each input seeded data: floats from N(0, 1), and integers that are zero, which is safe as an index.
fn draw(ports: &[Port], data: &Data, arguments: &mut Arguments, notes: &mut Vec<String>) -> Result<()> {
    ensure!(data.elements < 1 << 20, "{} elements do not fit in a tile", data.elements);
    for (nth, port) in (0..).zip(ports.iter().filter(|port| port.role.reads())) {
        let (len, dtype) =
            (port.len.unwrap_or(data.elements + port.like.map_or(0, |(_, plus)| plus)), port.scalar.dtype());
        let rows = Some(data.regions).filter(|_| port.is_list);
        ensure!(
            rows.is_none_or(|rows| rows > 0 && len.is_multiple_of(rows)),
            "--regions must divide the {len} elements of `{}`",
            port.name
        );
        let shape = rows.map_or(vec![len], |rows| vec![rows, len / rows]);
        let tensor = match dtype.is_float() {
            true => random::tensor(dtype, &shape, Distribution::Normal, data.seed.wrapping_add(nth))?,
            false => HostTensor::build(dtype, &shape, |_| {})?,
        };
        notes.push(format!(
            "`{}` holds {len} {}",
            port.name,
            if dtype.is_float() { "seeded values" } else { "zeros" }
        ));
        arguments.inputs.insert(port.name.to_owned(), tensor);
    }
    Ok(())
}

fn run_traced(vertex: &Assembly, arguments: &Arguments, worker: Option<u8>) -> Result<Run> {
    let mut log = BufWriter::new(std::io::stderr());
    let mut report = |Traced { slot, instructions, written }: Traced| {
        let mnemonics = Vec::from_iter(instructions.iter().map(|(_, mnemonic)| *mnemonic)).join(" | ");
        let registers: String = written.iter().map(|(name, bits)| format!(" {name}={bits:#010x}")).collect();
        let line = format!("{slot:>8}  {:<24} {mnemonics:<24}{registers}", instructions[0].0.to_string());
        // A reader that has left wants no more.
        _ = writeln!(log, "{}", printable(line.trim_end()));
    };
    let run = vertex.run_traced(arguments, worker.map(|worker| (worker.into(), &mut report as _)))?;
    ensure!(
        worker.is_none_or(|worker| usize::from(worker) < run.worker_slots.len()),
        "the vertex runs only on worker 0"
    );
    Ok(run)
}

fn print(vertex: &Assembly, run: &Run, outputs: &[Output], notes: &[String], view: View) -> Result<()> {
    let body = match view {
        View::Results => results::tensors(outputs),
        View::Listing => format!("\n{}", run.listing),
        View::Json => {
            return output::print_json(&json!({
                "vertex": vertex.name(),
                "cycles": { "total": run.cycles },
                "worker_slots": run.worker_slots,
                "instructions": run.mix,
                "pipes": { "main": run.listing.fullness(Pipe::Main), "aux": run.listing.fullness(Pipe::Aux) },
                "results": results::tensors_json(outputs),
                "lines": run.listing.lines(),
                "notes": notes,
            }));
        }
    };
    let (name, cycles, slots) = (printable(vertex.name()), grouped(run.cycles), &run.worker_slots);
    output::print(format!(
        "{name}: {cycles} cycles, without its launch\nSlots of each worker: {slots:?}\n{}{body}",
        lines("Note: ", notes)
    ))
}
