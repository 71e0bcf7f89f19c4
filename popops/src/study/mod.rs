//! Studies: one workload, run at every combination of some settings.
//!
//! ```
//! use popops::{study::Study, workload::Workload};
//!
//! let workload = r#"(
//!     inputs: [(name: "x", source: "random:f16:64x1000")],
//!     steps: [ArgMax(input: "x", output: "best", axis: 1)],
//!     outputs: ["best"],
//! )"#;
//! let study = r#"(workload: "w.ron", estimate: true, axes: [Tiles([4, 16]), Dtype([f16, f32])])"#;
//! let (workload, study) = (Workload::parse(workload, "w.ron")?, Study::parse(study, "s.ron")?);
//! let loader = std::collections::BTreeMap::new();
//! let grid = study.grid(&workload, &loader)?;
//! let results = grid.results((0..grid.points()).map(|point| grid.measure(point, 0)).collect());
//! assert_eq!(results.rows[3].values, ["16", "f32"]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod grid;
mod results;
mod setup;
mod standing;
mod sweep;

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use serde::Deserialize;

pub use grid::{Attempt, Completion, Grid};
pub use results::{Axis, Figures, Measurement, Results, Row};
pub use standing::Standing;
pub use sweep::{Sweep, SweepProblem};

use crate::ron_seek::{Key, Seek};
use crate::ron_text::{self, RonError};
use crate::workload::{LoadError, Source};

/// The newest format of studies, and of their results.
const VERSION: u32 = 1;
/// The most points in a study.
const MAX_POINTS: usize = 100_000;

/// A workload and the axes to sweep it over.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Study {
    /// The format's version. If it is absent, it is 1.
    pub version: Option<u32>,
    /// Heads the page of plots.
    #[serde(default)]
    pub title: String,
    /// A workload or an ONNX model.
    pub workload: PathBuf,
    /// Sources for the workload's inputs, as `--input` gives them.
    #[serde(default)]
    pub inputs: BTreeMap<String, Source>,
    /// The tensors to compute in place of the workload's outputs, as `--output` gives them.
    #[serde(default)]
    pub outputs: Vec<String>,
    /// The input that axes change; by default the first.
    pub input: Option<String>,
    /// Whether to predict each point with no data.
    #[serde(default)]
    pub estimate: bool,
    /// The first runs along the plots, and the last varies fastest.
    pub axes: Vec<Sweep>,
    /// Where the files that axes name are looked for.
    #[serde(skip)]
    pub folder: PathBuf,
}

/// Why a study cannot start. A point that fails is a row of the results instead.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum StudyError {
    #[error(transparent)]
    Ron(#[from] RonError),
    #[error("axis {} (`{name}`): {problem}", index + 1)]
    Axis { index: usize, name: String, problem: SweepProblem },
    #[error("a study needs at least one axis")]
    NoAxes,
    #[error("the workload has no input `{0}`")]
    UnknownInput(String),
    #[error("the study is past the limit of {MAX_POINTS} points")]
    TooManyPoints,
    #[error("{0}")]
    Load(LoadError),
}

impl StudyError {
    /// This error with its axis underlined, if `path` is the file that the study came from.
    pub fn shown_in(self, path: &Path) -> Self {
        match ron_text::read_again(path) {
            Some(text) => self.underlined(&text, &path.display().to_string()),
            None => self,
        }
    }

    fn underlined(self, text: &str, origin: &str) -> Self {
        let Self::Axis { index, problem, .. } = &self else { return self };
        let word = match problem {
            SweepProblem::Word(bad) => Some(bad.word.as_str()),
            _ => None,
        };
        let path = [Key::Field("axes"), Key::Item(*index)];
        let seek = Seek { path: &path, word, message: &self.to_string() };
        ron_text::underline(text, origin, seek).map_or(self, Self::Ron)
    }
}

impl Study {
    /// Reads a file. The paths in it are taken from the file's folder.
    pub fn read(path: &Path) -> Result<Self, StudyError> {
        let mut study = Self::parse(&ron_text::read_text(path)?, &path.display().to_string())?;
        study.folder = path.parent().unwrap_or(path).to_owned();
        study.workload = study.folder.join(&study.workload);
        for source in study.inputs.values_mut() {
            if let Source::File(path) = source {
                *path = study.folder.join(&path);
            }
        }
        Ok(study)
    }

    /// Parses and checks `text`, which errors call `origin`.
    pub fn parse(text: &str, origin: &str) -> Result<Self, StudyError> {
        let study = ron_text::parse_versioned(text, origin, "study", VERSION, |own: &Self| own.version)?;
        study.check().map_err(|error| error.underlined(text, origin))?;
        Ok(study)
    }

    /// Each axis, with those of a `Paired` one in turn, and its place in `axes`.
    fn sweeps(&self) -> impl Iterator<Item = (usize, &Sweep)> {
        self.axes
            .iter()
            .enumerate()
            .flat_map(|(index, sweep)| sweep.parts().iter().map(move |part| (index, part)))
    }

    fn check(&self) -> Result<(), StudyError> {
        for (index, sweep) in self.axes.iter().enumerate() {
            sweep.check_pairing().map_err(|problem| self.axis_error(index, problem))?;
        }
        let mut names = HashSet::new();
        for (index, sweep) in self.sweeps() {
            let checked =
                if names.insert(sweep.name()) { sweep.check() } else { Err(SweepProblem::Repeated) };
            checked.map_err(|problem| self.axis_error(index, problem))?;
        }
        if self.axes.is_empty() { Err(StudyError::NoAxes) } else { Ok(()) }
    }

    fn axis_error(&self, index: usize, problem: SweepProblem) -> StudyError {
        StudyError::Axis { index, name: self.axes[index].name().to_owned(), problem }
    }
}
