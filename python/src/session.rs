//! What `ipusim.popxl` needs: the types of a step's results, and a workload that is compiled once.

use std::collections::{BTreeMap, BTreeSet};

use formats::FileLoader;
use numpy::PyUntypedArray;
use popops::workload::{Step, TensorType};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use pythonize::depythonize;

use crate::arrays::borrow;
use crate::error::{Result, guarded};
use crate::job::Finished;
use crate::keywords::Keywords;
use crate::watch::watched;

/// The shape and type of each tensor that `step` writes, from those of the tensors that it reads.
#[pyfunction]
pub fn step_results(
    step: &Bound<PyAny>,
    inputs: Vec<(Vec<usize>, String)>,
) -> Result<Vec<(Vec<usize>, &'static str)>> {
    let step: Step = depythonize(step).map_err(|cause| anyhow::anyhow!("{cause}"))?;
    let typed = |(shape, dtype): (_, String)| Ok(TensorType { dtype: dtype.parse()?, shape });
    let inputs = inputs.into_iter().map(typed).collect::<Result<Vec<_>>>()?;
    let results = guarded(|| Ok(step.results(&inputs, &BTreeMap::new())?))?;
    Ok(results.into_iter().map(|TensorType { dtype, shape }| (shape, dtype.name())).collect())
}

#[pyclass(frozen, module = "ipusim._native")]
pub struct Session(formats::Session);

#[pymethods]
impl Session {
    /// Compiles `workload`, which has the fields of a workload's file.
    #[new]
    fn compile(
        py: Python,
        workload: &Bound<PyAny>,
        options: &Bound<PyDict>,
        show: Option<Py<PyAny>>,
    ) -> Result<Self> {
        let (overrides, settings) =
            Keywords::read(options, |given| Ok((given.overrides()?, given.settings()?)))?;
        let mut job = formats::Job::default();
        job.workload = depythonize(workload)?;
        overrides.apply(&mut job.workload)?;
        watched(py, show, |_| Ok(Self(job.prepare()?.compile(settings)?)))
    }

    fn run(
        &self,
        py: Python,
        inputs: BTreeMap<String, (Bound<PyUntypedArray>, String)>,
        show: Option<Py<PyAny>>,
    ) -> Result<Finished> {
        let mut loader = FileLoader::default();
        for (name, (array, dtype)) in inputs {
            loader.provide(&name, borrow(array, dtype.parse()?)?);
        }
        watched(py, show, |progress| {
            Ok(Finished { finished: self.0.run(&loader, progress)?, files: BTreeSet::new() })
        })
    }
}
