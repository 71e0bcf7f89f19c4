//! Jobs, and what they give.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::anyhow;
use formats::Operation;
use popops::workload::{LevelSource, Number};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::{Given, by_name, to_numpy};
use crate::error::{Result, guarded};
use crate::keywords::Keywords;
use crate::profile::Profile;
use crate::watch::{detached, watched};

/// A workload, a model or one operation, with its data.
#[pyclass(module = "ipusim._native")]
pub struct Job(pub formats::Job);

#[derive(FromPyObject)]
enum Levels<'py> {
    Text(String),
    File(PathBuf),
    Numbers(Bound<'py, pyo3::types::PyList>),
}

impl Levels<'_> {
    fn source(self) -> Result<LevelSource> {
        Ok(match self {
            Self::Text(text) => text.parse()?,
            Self::File(path) => LevelSource::File(path),
            Self::Numbers(list) => {
                let numbers: Vec<Number> =
                    pythonize::depythonize(&list).map_err(|cause| anyhow!("levels: {cause}"))?;
                LevelSource::Given(Number::levels(numbers)?)
            }
        })
    }
}

fn operation(name: &str, flags: &Keywords) -> Result<Operation> {
    let data = |name| flags.take::<Given>(name)?.map(Given::data).transpose();
    let axis = || Result::Ok(flags.word("axis")?.unwrap_or_default());
    let axes = || Result::Ok(flags.word("axes")?.unwrap_or_default());
    let (keepdims, last_index) = (|| flags.flag("keepdims"), || flags.flag("last_index"));
    Ok(match name {
        "histogram" => Operation::Histogram {
            levels: flags
                .take::<Levels>("levels")?
                .ok_or_else(|| anyhow!("a histogram needs levels"))?
                .source()?,
            absolute: flags.flag("absolute")?,
            bins: flags.word("bins")?.unwrap_or_default(),
            counts: flags.word("counts")?,
            update: data("update")?,
        },
        "argmax" => Operation::ArgMax { axis: axis()?, keepdims: keepdims()?, last_index: last_index()? },
        "argmin" => Operation::ArgMin { axis: axis()?, keepdims: keepdims()?, last_index: last_index()? },
        "median" => Operation::Median { axes: axes()?, keepdims: keepdims()?, grad: data("grad")? },
        "quantile" => Operation::Quantile {
            q: flags.take("q")?.unwrap_or_default(),
            axes: axes()?,
            keepdims: keepdims()?,
        },
        "topk" => Operation::TopK {
            k: flags.take("k")?.ok_or_else(|| anyhow!("top-k needs k"))?,
            axis: flags.take("axis")?.ok_or_else(|| anyhow!("top-k needs one axis"))?,
            smallest: flags.flag("smallest")?,
        },
        _ => return Err(anyhow!("there is no operation `{name}`").into()),
    })
}

#[pymethods]
impl Job {
    #[staticmethod]
    fn single(py: Python, name: &str, input: Given, flags: &Bound<PyDict>) -> Result<Self> {
        let (operation, data) = (Keywords::read(flags, |flags| operation(name, flags))?, input.data()?);
        detached(py, || Ok(Self(formats::Job::single(operation, data)?)))
    }

    #[staticmethod]
    fn read(py: Python, path: PathBuf, inputs: Vec<(String, Given)>, outputs: Vec<String>) -> Result<Self> {
        let inputs = Given::all(inputs)?;
        detached(py, || Ok(Self(formats::Job::read(&path, inputs, &outputs)?)))
    }

    fn set_tensor(&mut self, input: Option<&str>, tensor: &str) -> Result<()> {
        guarded(|| Ok(self.0.set_tensor(input, tensor)?))
    }

    fn set_dtype(&mut self, input: Option<&str>, dtype: &str) -> Result<()> {
        Ok(self.0.set_dtype(input, dtype.parse()?)?)
    }

    fn run(&mut self, py: Python, options: &Bound<PyDict>, show: Option<Py<PyAny>>) -> Result<Finished> {
        let (overrides, settings) =
            Keywords::read(options, |given| Ok((given.overrides()?, given.settings()?)))?;
        watched(py, show, |progress| {
            self.0.apply(&overrides)?;
            let finished = self.0.prepare()?.run(settings, progress)?;
            Ok(Finished { finished, files: self.0.protected_files() })
        })
    }
}

/// A run's outputs and its profile.
#[pyclass(frozen, module = "ipusim._native")]
pub struct Finished {
    pub finished: formats::Finished,
    /// The files that it read.
    pub files: BTreeSet<PathBuf>,
}

#[pymethods]
impl Finished {
    #[getter]
    fn cycles(&self) -> u64 {
        self.finished.profile.execution.cycles.total
    }

    #[getter]
    fn warnings(&self) -> Vec<String> {
        self.finished.profile.warnings.clone()
    }

    fn outputs<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        by_name(py, &self.finished.outputs)
    }

    fn levels<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let arrays = PyDict::new(py);
        for output in &self.finished.outputs {
            if let Some((levels, _)) = &output.bins {
                let tensor = &levels.tensor;
                arrays.set_item(
                    &output.name,
                    to_numpy(py, tensor.bytes(), tensor.dtype().into(), tensor.shape())?,
                )?;
            }
        }
        Ok(arrays)
    }

    fn profile(&self) -> Profile {
        Profile { profile: self.finished.profile.clone(), files: self.files.clone() }
    }

    fn text(&self) -> Result<String> {
        guarded(|| Ok(report::results::summary(&self.finished)))
    }
}
