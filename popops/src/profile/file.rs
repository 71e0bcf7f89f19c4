//! The layout of a profile's file: the summary first, then a line a step, and each tile's figures last.

use std::collections::BTreeMap;
use std::fmt::Write;

use serde::{Deserialize, Serialize};
use sim::{Cycles, Execution, Memory, MemoryCategory, PerTile, Ports, Step, StepKind, Target, VertexUse};

use super::listings::{Listings, SlowestLine};
use super::{InputInfo, OperationInfo, Override, Profile, packed};
use crate::ron_text::{self, RonError};
use crate::workload::Workload;

/// Per-tile text is wrapped after this many characters.
const LINE: usize = 100;
/// So are the workload, the target and the listings, after this many.
const WRAP: usize = 160;
/// Packed figures may unpack to this many runs of tiles in all, which take 2 GiB.
const MOST_RUNS: usize = 1 << 27;

#[derive(Deserialize)]
#[serde(rename = "Profile", deny_unknown_fields)]
pub(super) struct File {
    pub(super) version: u32,
    simulator: String,
    #[serde(default)]
    estimated: bool,
    cycles: Cycles,
    memory: Peak,
    chip: String,
    #[serde(default)]
    overrides: Vec<Override>,
    #[serde(default)]
    warnings: Vec<String>,
    #[serde(default)]
    inputs: Vec<InputInfo>,
    #[serde(default)]
    operations: Vec<OperationInfo>,
    #[serde(default)]
    steps: Vec<StepLine>,
    workload: Option<Workload>,
    target: Target,
    #[serde(default)]
    listings: Listings,
    per_tile: Tiles,
}

/// [`Memory`], without its per-tile figures.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Peak {
    peak_tile_bytes: u64,
    peak_tile: usize,
    peak_step: String,
    #[serde(default, skip_serializing_if = "is_unset")]
    excess_bytes: u64,
    largest: Vec<(String, u64)>,
}

/// A [`Step`], without its per-tile figures.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StepLine {
    kind: StepKind,
    #[serde(default, skip_serializing_if = "is_unset")]
    operation: String,
    #[serde(default, skip_serializing_if = "is_unset")]
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    runs: Option<u64>,
    cycles: u64,
    active_tiles: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    balance: Option<f64>,
    #[serde(default, skip_serializing_if = "is_unset")]
    bytes: u64,
    #[serde(default, skip_serializing_if = "is_unset")]
    launch_cycles: u64,
    live_bytes: u64,
    #[serde(default, skip_serializing_if = "is_unset")]
    gap_bytes: u64,
    #[serde(default, skip_serializing_if = "is_unset")]
    data_dependent: bool,
    #[serde(default, skip_serializing_if = "is_unset")]
    vertices: Vec<VertexUse>,
    #[serde(default, skip_serializing_if = "is_unset")]
    ports: Ports,
    #[serde(skip_serializing_if = "Option::is_none")]
    slowest: Option<SlowestLine>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Tiles {
    bytes: Vec<(MemoryCategory, String)>,
    /// By the number of the step. One that is absent took its own `cycles` on every tile.
    cycles: BTreeMap<usize, String>,
}

pub(super) fn is_unset<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

fn even(target: &Target, cycles: u64) -> PerTile {
    PerTile::from(vec![(target.total_tiles() as u32, cycles)])
}

impl StepLine {
    fn new(step: &Step, listings: &mut Listings) -> Self {
        let Step {
            kind,
            runs,
            cycles,
            active_tiles,
            balance,
            bytes,
            launch_cycles,
            live_bytes,
            gap_bytes,
            data_dependent,
            ..
        } = *step;
        Self {
            kind,
            operation: step.operation.clone(),
            name: step.name.clone(),
            runs: (runs != 1).then_some(runs),
            cycles,
            active_tiles,
            balance: (balance != 1.0).then_some(balance),
            bytes,
            launch_cycles,
            live_bytes,
            gap_bytes,
            data_dependent,
            vertices: step.vertices.clone(),
            ports: step.ports.clone(),
            slowest: step.slowest.as_ref().map(|slowest| listings.add(slowest)),
        }
    }

    fn with(self, tile_cycles: PerTile, listings: &mut Listings) -> Result<Step, String> {
        Ok(Step {
            kind: self.kind,
            operation: self.operation,
            name: self.name,
            runs: self.runs.unwrap_or(1),
            cycles: self.cycles,
            tile_cycles,
            active_tiles: self.active_tiles,
            balance: self.balance.unwrap_or(1.0),
            bytes: self.bytes,
            launch_cycles: self.launch_cycles,
            live_bytes: self.live_bytes,
            gap_bytes: self.gap_bytes,
            data_dependent: self.data_dependent,
            vertices: self.vertices,
            ports: self.ports,
            slowest: self.slowest.map(|line| listings.get(line)).transpose()?,
        })
    }
}

impl File {
    /// The profile, or what is wrong with its per-tile figures or its listings.
    pub(super) fn unpack(self) -> Result<Profile, String> {
        let Self {
            version,
            simulator,
            estimated,
            cycles,
            memory,
            chip,
            overrides,
            warnings,
            inputs,
            operations,
            steps,
            workload,
            target,
            mut listings,
            mut per_tile,
        } = self;
        target.check().map_err(|error| error.to_string())?;
        let (tiles, mut runs) = (target.total_tiles(), 0);
        let mut unpack = |text: &str| {
            let figure = packed::unpack(text, tiles)
                .map_err(|word| format!("`{word}` does not describe a machine of {tiles} tiles"))?;
            runs += figure.0.len();
            if runs > MOST_RUNS {
                Err(format!("it is past the limit of {MOST_RUNS} figures"))
            } else {
                Ok(figure)
            }
        };
        let categories = per_tile.bytes.iter().map(|(category, text)| match unpack(text) {
            Ok(bytes) => Ok((*category, bytes)),
            Err(cause) => Err(format!("per_tile.bytes of {category:?}: {cause}")),
        });
        let categories = categories.collect::<Result<_, _>>()?;
        let steps = steps.into_iter().enumerate().map(|(index, line)| {
            let cycles =
                per_tile.cycles.remove(&index).map_or(Ok(even(&target, line.cycles)), |text| unpack(&text));
            cycles
                .and_then(|cycles| line.with(cycles, &mut listings))
                .map_err(|cause| format!("step {index}: {cause}"))
        });
        let steps = steps.collect::<Result<_, String>>()?;
        if let Some(index) = per_tile.cycles.keys().next() {
            return Err(format!("per_tile.cycles names step {index}, which is not there"));
        }
        let Peak { peak_tile_bytes, peak_tile, peak_step, excess_bytes, largest } = memory;
        let memory = Memory { peak_tile_bytes, peak_tile, peak_step, excess_bytes, categories, largest };
        let execution = Execution { cycles, memory, steps };
        Ok(Profile {
            version,
            simulator,
            estimated,
            target,
            chip,
            overrides,
            workload,
            inputs,
            operations,
            warnings,
            execution,
        })
    }
}

/// The text of the file.
pub(super) fn write(profile: &Profile) -> Result<String, RonError> {
    let Execution { cycles, memory, steps } = &profile.execution;
    let Memory { peak_tile_bytes, peak_tile, peak_step, excess_bytes, categories, largest } = memory.clone();
    let mut text = Text("(\n".into());
    text.field("version", &profile.version, 0)?;
    text.field("simulator", &profile.simulator, 0)?;
    if profile.estimated {
        text.field("estimated", &true, 0)?;
    }
    text.field("cycles", cycles, 0)?;
    text.field("memory", &Peak { peak_tile_bytes, peak_tile, peak_step, excess_bytes, largest }, 2)?;
    text.field("chip", &profile.chip, 0)?;
    text.list("overrides", &profile.overrides, 1)?;
    text.list("warnings", &profile.warnings, 1)?;
    text.list("inputs", &profile.inputs, 1)?;
    text.list("operations", &profile.operations, 3)?;
    let mut listings = Listings::default();
    text.list("steps", &Vec::from_iter(steps.iter().map(|step| StepLine::new(step, &mut listings))), 1)?;
    if let Some(workload) = &profile.workload {
        text.wrapped("workload", &ron_text::indented(workload, 2)?);
    }
    text.wrapped("target", &ron_text::indented(&profile.target, 0)?);
    if !listings.is_empty() {
        text.wrapped("listings", &listings.to_ron()?);
    }

    text.0 += "    per_tile: (\n        bytes: [\n";
    for (category, bytes) in &categories {
        text.tiles(format_args!("({category:?}, "), bytes, ")");
    }
    text.0 += "        ],\n        cycles: {\n";
    for (index, step) in steps.iter().enumerate() {
        if step.tile_cycles != even(&profile.target, step.cycles) {
            text.tiles(format_args!("{index}: "), &step.tile_cycles, "");
        }
    }
    Ok(text.0 + "        },\n    ),\n)\n")
}

/// ron breaks lines down to one depth in a whole value, and here each field has its own.
struct Text(String);

impl Text {
    fn field(&mut self, name: &str, value: &impl Serialize, depth: usize) -> Result<(), RonError> {
        ron_text::indented(value, depth).map(|value| self.put(name, &value))
    }

    fn put(&mut self, name: &str, value: &str) {
        _ = writeln!(self.0, "    {name}: {},", value.trim_end().replace('\n', "\n    "));
    }

    /// Breaks long lines after a comma that is not in a string.
    fn wrapped(&mut self, name: &str, value: &str) {
        let (mut text, mut line_start, mut is_in_string, mut is_escaped) = (String::new(), 0, false, false);
        for character in value.chars() {
            text.push(character);
            match character {
                _ if std::mem::take(&mut is_escaped) => {}
                '\\' => is_escaped = true,
                '"' => is_in_string = !is_in_string,
                '\n' => line_start = text.len(),
                ',' if !is_in_string && text.len() - line_start > WRAP => {
                    line_start = text.len();
                    text += "\n    ";
                }
                _ => {}
            }
        }
        self.put(name, &text.replace("\n    \n", "\n"));
    }

    fn list(&mut self, name: &str, items: &[impl Serialize], depth: usize) -> Result<(), RonError> {
        if items.is_empty() { Ok(()) } else { self.field(name, &items, depth) }
    }

    fn tiles(&mut self, before: std::fmt::Arguments, figure: &PerTile, after: &str) {
        let packed = packed::pack(figure);
        let mut rest = packed.as_str();
        _ = write!(self.0, "            {before}\"");
        while let Some(space) = rest.get(LINE..).and_then(|beyond| beyond.find(' ')) {
            _ = write!(self.0, "{}\n                ", &rest[..LINE + space]);
            rest = &rest[LINE + space + 1..];
        }
        _ = writeln!(self.0, "{rest}\"{after},");
    }
}
