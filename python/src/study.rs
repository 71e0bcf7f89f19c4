//! Studies, and their results.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use anyhow::anyhow;
use popops::study::Study;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use pythonize::{depythonize, pythonize};
use report::study::Settings;

use crate::error::Result;
use crate::job::Job;
use crate::keywords::Keywords;
use crate::watch::{detached, watched};

#[pyclass(frozen, module = "ipusim._native")]
pub struct Results(popops::study::Results);

/// The flags of `ipusim study`.
struct Flags {
    out: Option<PathBuf>,
    overwrite: bool,
    estimate: bool,
    threads: usize,
}

impl Flags {
    fn take(given: &Keywords) -> Result<Self> {
        let (overwrite, estimate) = (given.flag("overwrite")?, given.flag("estimate")?);
        Ok(Self { out: given.take("out")?, overwrite, estimate, threads: given.threads()? })
    }

    fn run(
        self,
        mut study: Study,
        file: Option<&Path>,
        job: &formats::Job,
        progress: &mut dyn FnMut(u64, u64),
    ) -> Result<Results> {
        let Self { out, overwrite, estimate, threads } = self;
        study.estimate |= estimate;
        let settings = Settings { file, folder: out.as_deref(), overwrite, threads };
        let mut go_on = |done, points| {
            progress(done, points);
            ControlFlow::Continue(())
        };
        Ok(Results(report::study::run(&study, job, settings, &mut go_on)?.results))
    }
}

#[pymethods]
impl Results {
    #[new]
    fn parse(text: &str) -> Result<Self> {
        Ok(Self(popops::ron_text::parse(text, "a pickle")?))
    }

    fn __getnewargs__(&self) -> Result<(String,)> {
        Ok((self.0.to_ron()?,))
    }

    #[staticmethod]
    fn read(py: Python, path: PathBuf) -> Result<Self> {
        detached(py, || Ok(Self(popops::study::Results::read(&path)?)))
    }

    /// Sweeps `job` as `study` says, which has the fields of a study's file.
    #[staticmethod]
    fn of_job(
        py: Python,
        job: &mut Job,
        study: &Bound<PyAny>,
        options: &Bound<PyDict>,
        show: Option<Py<PyAny>>,
    ) -> Result<Self> {
        let (overrides, flags) =
            Keywords::read(options, |given| Ok((given.overrides()?, Flags::take(given)?)))?;
        let study = depythonize(study).map_err(|cause| anyhow!("an axis has a bad value: {cause}"))?;
        job.0.apply(&overrides)?;
        watched(py, show, |progress| flags.run(study, None, &job.0, progress))
    }

    #[staticmethod]
    fn of_file(py: Python, path: PathBuf, options: &Bound<PyDict>, show: Option<Py<PyAny>>) -> Result<Self> {
        let flags = Keywords::read(options, Flags::take)?;
        watched(py, show, |progress| {
            let study = Study::read(&path)?;
            let job = report::study::job(&study)?;
            flags.run(study, Some(&path), &job, progress)
        })
    }

    fn axes<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        Ok(pythonize(py, &self.0.axes)?)
    }

    /// The labels and the further columns of each point, or of each total.
    fn rows<'py>(&self, py: Python<'py>, totals: bool) -> Result<Bound<'py, PyAny>> {
        let rows = if totals { &self.0.totals } else { &self.0.rows };
        let rows = rows.iter().map(|row| (&row.values, report::study::columns(&row.measurement)));
        Ok(pythonize(py, &Vec::from_iter(rows))?)
    }

    fn text(&self, py: Python) -> Result<String> {
        detached(py, || Ok(report::study::summary(&self.0)))
    }

    fn page(&self, py: Python) -> Result<String> {
        detached(py, || Ok(report::study::page(&self.0)))
    }
}
