//! The profile: everything that a run measured, as versioned RON.

use std::path::Path;

use serde::{Deserialize, Serialize};
use sim::{DType, Execution, PerTile, Target};

use crate::ron_text::{self, RonError};
use crate::workload::Workload;

/// The format version that this build writes.
pub const VERSION: u32 = 2;

/// Why a profile could not be read.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum ProfileError {
    #[error(transparent)]
    Ron(#[from] RonError),
    #[error("{origin} has profile format version {found}, and this ipusim reads versions up to {VERSION}")]
    Version { origin: String, found: u32 },
    #[error("{origin} is not a consistent profile: {cause}")]
    Inconsistent { origin: String, cause: String },
}

/// One run or estimate of a workload.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    /// The format version.
    pub version: u32,
    /// The version of ipusim that wrote it.
    pub simulator: String,
    /// Whether the figures were predicted with no data.
    pub estimated: bool,
    /// The machine.
    pub target: Target,
    /// The workload that ran, with any overrides. A program made with a `Builder` has none.
    pub workload: Option<Workload>,
    /// The tensors that came from the host.
    pub inputs: Vec<InputInfo>,
    /// The operations, in program order.
    pub operations: Vec<OperationInfo>,
    /// What the user should know about the results.
    pub warnings: Vec<String>,
    /// Cycles, memory and steps.
    pub execution: Execution,
}

/// A tensor that came from the host.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct InputInfo {
    /// Its name in the workload.
    pub name: String,
    /// Its type on the chip.
    pub dtype: DType,
    /// The length of each axis.
    pub shape: Vec<usize>,
    /// Its tile mapping, as `--mapping` spells it. What the planner chose follows `best: `.
    pub mapping: String,
}

/// An operation and how it was planned.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OperationInfo {
    /// Its name, which its steps carry as their `operation`.
    pub name: String,
    /// What it computes, such as `argmax of f16[8, 1000] over axis 1`.
    pub what: String,
    /// The plan that ran, as the RON that `--plan` reads.
    pub plan: String,
    /// Cycles for every tile to read its share of the input once, in each run of the operation.
    pub floor_cycles: u64,
    /// The plans that were priced, best first.
    pub candidates: Vec<Candidate>,
}

/// A plan that the planner priced.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Candidate {
    /// The plan, as RON.
    pub plan: String,
    /// Its predicted cycles.
    pub cycles: u64,
    /// Its predicted peak on the fullest tile, if it was worked out.
    pub peak_tile_bytes: Option<u64>,
    /// Whether other data could give other cycles.
    pub data_dependent: bool,
    /// `chosen`, or why it lost.
    pub verdict: String,
}

/// The one field that every format version has.
#[derive(Deserialize)]
struct Versioned {
    version: u32,
}

impl Profile {
    /// Reads the profile at `path`, as [`parse`](Self::parse) does.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, ProfileError> {
        let path = path.as_ref();
        let text = ron_text::read_text(path)?;
        Self::parse(&text, &path.display().to_string())
    }

    /// Parses `text`, which errors call `origin`. In the result no list of tiles is longer than the
    /// machine, and no figure overflows when it is summed over steps, vertices or categories.
    pub fn parse(text: &str, origin: &str) -> Result<Self, ProfileError> {
        let parsed = ron_text::parse::<Self>(text, origin);
        // Another version's fields need not parse, and its number is the better message.
        let version = match &parsed {
            Ok(profile) => profile.version,
            Err(_) => ron_text::parse::<Versioned>(text, origin).map_or(VERSION, |file| file.version),
        };
        if !(1..=VERSION).contains(&version) {
            return Err(ProfileError::Version { origin: origin.into(), found: version });
        }
        let profile = parsed?;
        profile.check().map_err(|cause| ProfileError::Inconsistent { origin: origin.into(), cause })?;
        Ok(profile)
    }

    /// The profile as RON, with one line a step.
    pub fn to_ron(&self) -> Result<String, RonError> {
        ron_text::to_text(self)
    }

    fn check(&self) -> Result<(), String> {
        self.target.check().map_err(|error| error.to_string())?;
        let Execution { cycles, memory, steps } = &self.execution;
        let tiles = self.target.total_tiles();
        let covers_machine = |figure: &PerTile| {
            figure.0.iter().all(|run| run.0 > 0)
                && figure.0.iter().map(|run| u64::from(run.0)).sum::<u64>() <= tiles as u64
        };
        if sum([cycles.compute, cycles.exchange, cycles.sync]) != Some(cycles.total) {
            return Err("cycles.total is not compute + exchange + sync".into());
        }
        if memory.peak_tile >= tiles || !memory.categories.iter().all(|(_, bytes)| covers_machine(bytes)) {
            return Err(format!("memory does not describe a machine of {tiles} tiles"));
        }
        for (index, step) in steps.iter().enumerate() {
            if step.active_tiles > tiles || !covers_machine(&step.tile_cycles) {
                return Err(format!("step {index} does not describe a machine of {tiles} tiles"));
            }
            if !step.balance.is_finite() {
                return Err(format!("the balance of step {index} is not a finite number"));
            }
        }
        let of_steps =
            steps.iter().flat_map(|s| [s.runs, s.cycles, s.tile_cycles.max(), s.bytes, s.launch_cycles]);
        let of_vertices = steps.iter().flat_map(|step| &step.vertices).flat_map(|v| {
            [v.count, v.cycles, v.mix.memory, v.mix.integer, v.mix.branch, v.mix.float, v.mix.added]
        });
        let of_memory = memory.categories.iter().map(|(_, bytes)| bytes.max().saturating_mul(tiles as u64));
        let floors = self.operations.iter().map(|operation| operation.floor_cycles);
        match sum(of_steps.chain(of_vertices).chain(of_memory).chain(floors)) {
            Some(all) if all < u64::MAX => Ok(()),
            _ => Err("its figures add up to more than 64 bits hold".into()),
        }
    }
}

fn sum(figures: impl IntoIterator<Item = u64>) -> Option<u64> {
    figures.into_iter().try_fold(0, u64::checked_add)
}
