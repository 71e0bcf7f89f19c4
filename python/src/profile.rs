//! Profiles, and the difference between two.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use pyo3::prelude::*;
use pythonize::pythonize;
use report::files;
use serde_json::{Value, json};

use crate::error::Result;
use crate::watch::detached;

#[pyclass(frozen, eq, module = "ipusim._native")]
pub struct Profile {
    pub profile: popops::profile::Profile,
    /// The files that its run read, which saving it must not replace.
    pub files: BTreeSet<PathBuf>,
}

impl PartialEq for Profile {
    fn eq(&self, other: &Self) -> bool {
        self.profile == other.profile
    }
}

impl Profile {
    fn write(&self, path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
        files::check_paths(&self.files, [path])?;
        Ok(files::write(path, contents)?)
    }
}

/// The fields of `record` that are single values, so that they suit the cells of a table.
fn cells(record: Value) -> serde_json::Map<String, Value> {
    let Value::Object(mut fields) = record else { unreachable!("records are structs") };
    fields.retain(|_, value| !value.is_object() && !value.is_array());
    fields
}

#[pymethods]
impl Profile {
    #[new]
    fn parse(py: Python, text: &str) -> Result<Self> {
        detached(py, || {
            Ok(Self { profile: popops::profile::Profile::parse(text, "a pickle")?, files: BTreeSet::new() })
        })
    }

    fn __getnewargs__(&self, py: Python) -> Result<(String,)> {
        detached(py, || Ok((self.profile.to_ron()?,)))
    }

    #[staticmethod]
    fn read(py: Python, path: PathBuf) -> Result<Self> {
        detached(py, || Ok(Self { profile: popops::profile::Profile::read(path)?, files: BTreeSet::new() }))
    }

    fn save(&self, py: Python, path: PathBuf) -> Result<()> {
        detached(py, || self.write(&path, self.profile.to_ron()?))
    }

    fn save_page(&self, py: Python, path: PathBuf) -> Result<()> {
        detached(py, || self.write(&path, report::page(&self.profile)))
    }

    fn save_trace(&self, py: Python, path: PathBuf) -> Result<()> {
        detached(py, || self.write(&path, report::trace(&self.profile)))
    }

    fn page(&self, py: Python) -> Result<String> {
        detached(py, || Ok(report::page(&self.profile)))
    }

    fn text(&self, py: Python) -> Result<String> {
        detached(py, || Ok(report::terminal::full(&self.profile, false)))
    }

    fn steps_text(&self, py: Python, pattern: &str) -> Result<String> {
        detached(py, || {
            Ok(report::terminal::steps(&self.profile, &report::matching(&self.profile, pattern)?))
        })
    }

    fn findings(&self, py: Python) -> Result<Vec<String>> {
        detached(py, || Ok(report::findings(&self.profile)))
    }

    fn summary<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        Ok(pythonize(py, &report::terminal::json(&self.profile))?)
    }

    fn operations<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        Ok(pythonize(py, &self.profile.operations)?)
    }

    fn steps<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        let rows = self.profile.execution.steps.iter().map(|step| cells(json!(step)));
        Ok(pythonize(py, &Vec::from_iter(rows))?)
    }

    fn vertices<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        let mut rows = Vec::new();
        for (index, step) in self.profile.execution.steps.iter().enumerate() {
            for vertex in &step.vertices {
                let place = json!({"step": index, "operation": step.operation, "step_name": step.name});
                rows.push(Value::from_iter(
                    [place, json!(vertex), json!(vertex.mix)].into_iter().flat_map(cells),
                ));
            }
        }
        Ok(pythonize(py, &rows)?)
    }

    fn diff(&self, py: Python, after: &Self, time: Option<f64>, memory: Option<f64>) -> Result<Diff> {
        detached(py, || {
            let diff = report::Diff::new(&self.profile, &after.profile, report::Limits { time, memory })?;
            Ok(Diff { failed: diff.failed(), text: diff.text(), page: diff.page() })
        })
    }
}

#[pyclass(frozen, get_all, module = "ipusim._native")]
pub struct Diff {
    failed: bool,
    text: String,
    page: String,
}
