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
//! assert_eq!(workload.steps[0].writes(), ["counts"]);
//! # Ok::<(), popops::workload::WorkloadError>(())
//! ```

mod source;
mod step;
mod validate;

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use sim::DType;
use sim::random::Distribution;

pub use source::{BadSource, Source};
pub use step::{ArgExtreme, Axis, Histogram, Median, MedianGrad, Step};
pub use validate::{Problem, WorkloadError};

use crate::options::Arithmetic;
use crate::ron_text;

/// The newest format that this build reads.
pub const VERSION: u32 = 1;

/// A program and, optionally, the machine to run it on. Flags override the settings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Workload {
    /// The format's version.
    pub version: Option<u32>,
    /// A built-in target's name, or a `.ron` file.
    pub target: Option<String>,
    /// Tiles on each chip.
    pub tiles: Option<usize>,
    /// Chips in the machine.
    pub chips: Option<usize>,
    /// Overrides of target fields, each `NAME=VALUE`.
    pub set: Vec<String>,
    /// `auto`, `poplibs` or a `.ron` file, for operations that name no plan.
    pub plan: Option<String>,
    /// The mode of operations that name none.
    pub arithmetic: Option<Arithmetic>,
    /// Whether to run a program that does not fit in tile memory.
    pub allow_oversize: Option<bool>,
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
    pub source: Option<Source>,
    /// The elements in row-major order: an f32 vector unless `dtype` and `shape` say otherwise.
    pub values: Option<Vec<f64>>,
    /// Which tensor to take from a file of several.
    pub tensor: Option<String>,
    /// The type to convert to on loading.
    pub dtype: Option<DType>,
    /// The shape that the data must have.
    pub shape: Option<Vec<usize>>,
    /// How a random source is drawn.
    pub distribution: Option<Distribution>,
    /// A random source's seed.
    pub seed: Option<u64>,
    /// The tile mapping, spelled as for `--mapping`.
    pub mapping: Option<String>,
}

impl Workload {
    /// Reads and validates a file. The paths in it are taken from the file's folder.
    pub fn read(path: &Path) -> Result<Self, WorkloadError> {
        let mut workload = Self::checked(ron_text::read(path), || ron_text::read(path).ok())?;
        workload.rebase(path.parent().unwrap_or(path));
        Ok(workload)
    }

    /// Parses and validates `text`, which errors call `origin`.
    pub fn parse(text: &str, origin: &str) -> Result<Self, WorkloadError> {
        Self::checked(ron_text::parse(text, origin), || ron_text::parse(text, origin).ok())
    }

    /// A newer file may not parse at all, and then its version is the better explanation.
    fn checked(
        parsed: Result<Self, ron_text::RonError>,
        peek: impl FnOnce() -> Option<VersionOnly>,
    ) -> Result<Self, WorkloadError> {
        let workload = parsed.map_err(|mistake| match peek() {
            Some(VersionOnly { version }) if version > VERSION => WorkloadError::Version(version),
            _ => mistake.into(),
        })?;
        workload.validate()?;
        Ok(workload)
    }

    /// Puts `folder` before every relative path.
    pub fn rebase(&mut self, folder: &Path) {
        rebase_setting(&mut self.target, folder);
        rebase_setting(&mut self.plan, folder);
        for input in &mut self.inputs {
            rebase_setting(&mut input.mapping, folder);
            if let Some(Source::File(path)) = &mut input.source {
                *path = folder.join(&path);
            }
        }
        rebase_plans(&mut self.steps, folder);
    }

    /// The source that `--input NAME=...` gives to each input that it names.
    pub fn bind(&mut self, sources: impl IntoIterator<Item = (String, Source)>) -> Result<(), WorkloadError> {
        let mut bound = BTreeMap::new();
        for (name, source) in sources {
            if !self.inputs.iter().any(|input| input.name == name) {
                let inputs = self.inputs.iter().map(|input| input.name.clone()).collect();
                return Err(WorkloadError::UnknownInput { name, inputs });
            }
            if bound.insert(name.clone(), source).is_some() {
                return Err(WorkloadError::BoundTwice(name));
            }
        }
        for input in &mut self.inputs {
            if let Some(source) = bound.remove(&input.name) {
                (input.source, input.values) = (Some(source), None);
            }
        }
        Ok(())
    }
}

#[derive(Deserialize)]
#[serde(rename = "Workload")]
struct VersionOnly {
    version: u32,
}

fn rebase_setting(setting: &mut Option<String>, folder: &Path) {
    if let Some(file) = setting.as_mut().filter(|text| text.ends_with(".ron")) {
        *file = folder.join(&file).display().to_string();
    }
}

fn rebase_plans(steps: &mut [Step], folder: &Path) {
    for step in steps {
        match step {
            Step::Histogram(Histogram { plan, .. })
            | Step::ArgMax(ArgExtreme { plan, .. })
            | Step::ArgMin(ArgExtreme { plan, .. })
            | Step::Median(Median { plan, .. })
            | Step::MedianGrad(MedianGrad { plan, .. }) => rebase_setting(plan, folder),
            Step::Repeat { steps, .. } => rebase_plans(steps, folder),
            _ => {}
        }
    }
}
