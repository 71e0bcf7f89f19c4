//! The profile: everything that a run measured, as versioned RON.

mod check;
mod file;
mod listings;
mod overrides;
pub mod packed;

use std::path::Path;

use serde::{Deserialize, Serialize};
use sim::{DType, Execution, Target};

pub use overrides::Override;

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

/// One run or estimate of a workload. Files of version 1 have just these fields; [`to_ron`](Self::to_ron) writes the
/// present layout.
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
    /// The built-in chip that the machine is based on. Profiles of version 1 do not say.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub chip: String,
    /// How the machine differs from that chip, apart from how many tiles and chips it has.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub overrides: Vec<Override>,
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
    #[serde(default)]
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
        let inconsistent = |cause| ProfileError::Inconsistent { origin: origin.into(), cause };
        let profile = match ron_text::parse::<file::File>(text, origin) {
            Ok(file) if file.version == VERSION => file.unpack().map_err(inconsistent)?,
            newest => {
                let first = ron_text::parse::<Self>(text, origin);
                // Another version's fields need not parse, and its number is the better message.
                let stated = || ron_text::parse::<Versioned>(text, origin).ok().map(|file| file.version);
                match first.as_ref().map_or_else(|_| stated(), |profile| Some(profile.version)) {
                    Some(found) if !(1..=VERSION).contains(&found) => {
                        return Err(ProfileError::Version { origin: origin.into(), found });
                    }
                    Some(1) => first?.with_assigned_overrides(),
                    _ => first.map_err(|error| further(error, newest.err()))?,
                }
            }
        };
        profile.check().map_err(inconsistent)?;
        Ok(profile)
    }

    /// Whether `text` is meant to be a profile, sound or not. No other format has both of these fields.
    pub fn is_meant_by(text: &str) -> bool {
        ["simulator:", "target:"]
            .iter()
            .all(|field| text.lines().any(|line| line.trim_start().starts_with(field)))
    }

    /// Today's built-in chips may differ from those of version 1, so only its workload can say what was overridden.
    fn with_assigned_overrides(self) -> Self {
        let assignments = self.workload.as_ref().map_or(&[][..], |workload| &workload.set);
        Self { overrides: Override::assigned(&self.target, assignments), ..self }
    }

    /// The profile as RON. One of version 1 stays in that version, since it lacks what the present one promises.
    pub fn to_ron(&self) -> Result<String, RonError> {
        if self.version == 1 { ron_text::to_text(self) } else { file::write(self) }
    }

    /// Whether the machine is not a real chip, or part of one: it has overrides, or more tiles.
    pub fn is_extrapolated(&self) -> bool {
        self.target.is_extrapolated() || !self.overrides.is_empty()
    }
}

/// Of the mistakes that two layouts find in one text, the later is from the layout that the text was meant to have.
fn further(first: RonError, second: Option<RonError>) -> RonError {
    let place = |error: &RonError| match error {
        RonError::Mistake { line, column, .. } => (*line, *column),
        _ => (0, 0),
    };
    second.filter(|second| place(second) >= place(&first)).unwrap_or(first)
}
