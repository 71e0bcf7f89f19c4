//! Workloads: named inputs, steps that feed one another, and outputs.
//!
//! ```
//! let text = r#"(
//!     tiles: 64,
//!     inputs: [(name: "x", source: "random:f16:8x1000", mapping: "transposed")],
//!     steps: [
//!         Histogram(input: "x", output: "counts", levels: "pow2:-4:4", absolute: true),
//!         Repeat(times: 3, steps: [Histogram(input: "x", update: "counts", levels: "pow2:-4:4")]),
//!     ],
//!     outputs: ["counts"],
//! )"#;
//! let workload = popops::workload::Workload::parse(text, "example.ron")?;
//! let outcome = workload.run(&std::collections::BTreeMap::new())?;
//! let counts = outcome.outputs["counts"].values::<u32>().unwrap();
//! assert_eq!(counts.iter().sum::<u32>(), 4 * 8 * 1000);
//! assert_eq!(outcome.profile.operations[1].name, "histogram_2");
//! # Ok::<(), popops::workload::RunError>(())
//! ```

mod data;
mod describe;
mod error;
mod execute;
mod level_source;
mod liveness;
mod lower;
mod number;
mod overrides;
mod paths;
mod source;
mod step_count;
pub(crate) mod steps;
mod transfers;
mod validate;
mod words;

use std::path::Path;

use serde::{Deserialize, Serialize};
use sim::random::Distribution;

pub use data::{InputProblem, LoadError, Loader, TensorType};
pub use error::{Place, Problem, RunError, WorkloadError};
pub use execute::{Built, Compiled};
pub use level_source::LevelSource;
pub use number::Number;
pub use overrides::Overrides;
pub(crate) use paths::rebase_setting;
pub use source::{BadSource, Source};
pub use steps::*;
pub use words::BadWord;
pub(crate) use words::Setting;

use crate::options::Arithmetic;
use crate::{StoredType, ron_text};

/// The newest format that this build reads.
const VERSION: u32 = 1;

/// A program and, optionally, the machine to run it on. Flags override the settings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Workload {
    /// The format's version.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<u32>,
    /// A built-in target's name, or a `.ron` file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
    /// Tiles on each chip.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tiles: Option<usize>,
    /// Chips in the machine.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chips: Option<usize>,
    /// Overrides of target fields, each `NAME=VALUE`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub set: Vec<String>,
    /// `auto`, `poplibs` or a `.ron` file, for operations that name no plan.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan: Option<String>,
    /// The mode of operations that name none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arithmetic: Option<Arithmetic>,
    /// Whether to run a program that does not fit in tile memory.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allow_oversize: Option<bool>,
    /// Whether each input is loaded and sent only when a step first needs it, and a result that no step reads is
    /// fetched at once. The inputs then need not fit together, on the chip or on the host.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub stream: bool,
    /// The tensors that the host supplies.
    pub inputs: Vec<Input>,
    /// The program, in order.
    pub steps: Vec<Step>,
    /// The tensors that return to the host.
    pub outputs: Vec<String>,
}

/// A tensor from the host. With neither `source` nor `values` it is open, for `--input` to bind.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Input {
    /// What steps call it.
    pub name: String,
    /// A file, or a random tensor.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<Source>,
    /// The elements in row-major order: a vector unless `shape` says otherwise, and without `dtype` of f32
    /// if that keeps their digits.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub values: Option<Vec<Number>>,
    /// Which tensor to take from a file of several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tensor: Option<String>,
    /// The type to convert to on loading.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dtype: Option<StoredType>,
    /// Whether stored data is refused if `dtype` would round it, as it is when a model declares the type.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub exact: bool,
    /// The shape that the data must have.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shape: Option<Vec<usize>>,
    /// How a random source is drawn.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub distribution: Option<Distribution>,
    /// A random source's seed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seed: Option<u64>,
    /// The tile mapping, spelled as for `--mapping`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mapping: Option<String>,
}

impl Workload {
    /// Reads and validates a file. The paths in it are taken from the file's folder.
    pub fn read(path: &Path) -> Result<Self, WorkloadError> {
        let mut workload = Self::parse(&ron_text::read_text(path)?, &path.display().to_string())?;
        workload.rebase(path.parent().unwrap_or(path));
        Ok(workload)
    }

    /// Parses and validates `text`, which errors call `origin`.
    pub fn parse(text: &str, origin: &str) -> Result<Self, WorkloadError> {
        let workload =
            ron_text::parse_versioned(text, origin, "workload", VERSION, |own: &Self| own.version)?;
        workload
            .validate()
            .and_then(|()| workload.check_words())
            .map_err(|error| error.shown_in(text, origin))?;
        Ok(workload)
    }

    /// The steps in order, with each loop replaced by its own.
    pub fn leaves(&self) -> impl Iterator<Item = &Step> {
        let mut pending: Vec<_> = self.steps.iter().rev().collect();
        std::iter::from_fn(move || {
            loop {
                match pending.pop()? {
                    Step::Repeat { steps, .. } => pending.extend(steps.iter().rev()),
                    step => return Some(step),
                }
            }
        })
    }

    /// Changes each of the [`leaves`](Self::leaves), in no particular order.
    pub(crate) fn for_each_step(&mut self, change: &mut dyn FnMut(&mut Step)) {
        let mut pending: Vec<_> = self.steps.iter_mut().collect();
        while let Some(step) = pending.pop() {
            match step {
                Step::Repeat { steps, .. } => pending.extend(steps),
                step => change(step),
            }
        }
    }
}
