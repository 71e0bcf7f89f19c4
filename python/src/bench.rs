//! One vertex on one tile.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::anyhow;
use codelets::registry::entries;
use formats::Output;
use popops::bench::{self, Options};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use pythonize::{depythonize, pythonize};
use serde_json::{Value, json};
use sim::asm::{self, Arguments};

use crate::arrays::{Given, by_name};
use crate::error::Result;
use crate::keywords::Keywords;
use crate::watch::{detached, watched};

/// The fields of a `VertexRun`, and the run's warnings.
fn fields<'py>(py: Python<'py>, (outputs, figures): (Vec<Output>, Value)) -> Result<Bound<'py, PyAny>> {
    let fields = pythonize(py, &figures)?;
    fields.set_item("outputs", by_name(py, &outputs)?)?;
    Ok(fields)
}

#[pyclass(frozen, module = "ipusim._native")]
pub struct Assembly(asm::Assembly);

#[pymethods]
impl Assembly {
    #[staticmethod]
    fn load(py: Python, path: PathBuf) -> Result<Self> {
        detached(py, || Ok(Self(asm::Assembly::load(path)?)))
    }

    #[staticmethod]
    fn from_text(py: Python, description: &str, source: &str) -> Result<Self> {
        detached(py, || Ok(Self(asm::Assembly::from_text(description, source)?)))
    }

    fn run<'py>(
        &self,
        py: Python<'py>,
        inputs: Vec<(String, Given)>,
        others: &Bound<PyDict>,
    ) -> Result<Bound<'py, PyAny>> {
        let inputs = Given::all(inputs)?;
        let mut arguments = Keywords::read(others, |given| {
            let values = given.take::<Bound<PyAny>>("values")?.map(|values| depythonize(&values)).transpose();
            Ok(Arguments {
                inputs: BTreeMap::new(),
                values: values.map_err(|cause| anyhow!("values: {cause}"))?.unwrap_or_default(),
                lengths: given.take("lengths")?.unwrap_or_default(),
                regions: given.take("regions")?.unwrap_or_default(),
                offsets: given.take("offsets")?.unwrap_or_default(),
            })
        })?;
        let finished = watched(py, None, |_| {
            let warnings = formats::load_fields(&self.0, inputs, 0, &mut arguments)?;
            let run = self.0.run(&arguments)?;
            let figures = json!({
                "cycles": run.cycles,
                "worker_slots": run.worker_slots,
                "instructions": run.mix,
                "listing": run.listing.to_string(),
                "warnings": warnings,
            });
            Ok((formats::written_fields(&self.0, &run), figures))
        })?;
        fields(py, finished)
    }
}

#[pyfunction]
pub fn vertex_names() -> Vec<&'static str> {
    entries().map(|entry| entry.name).collect()
}

#[pyfunction]
pub fn built_in<'py>(py: Python<'py>, name: &str, flags: &Bound<PyDict>) -> Result<Bound<'py, PyAny>> {
    let (options, machine) = Keywords::read(flags, |given| {
        let usual = Options::default();
        let options = Options {
            dtype: given.word("dtype")?,
            elements: given.take("elements")?.unwrap_or(usual.elements),
            levels: given.take("levels")?.unwrap_or(usual.levels),
            regions: given.take("regions")?.unwrap_or(usual.regions),
            absolute: given.flag("absolute")?,
            distance: given.take("distance")?.unwrap_or(usual.distance),
            offset: given.take("offset")?.unwrap_or(usual.offset),
            arithmetic: given.word("arithmetic")?.unwrap_or(usual.arithmetic),
            seed: given.take("seed")?.unwrap_or(usual.seed),
        };
        Ok((options, given.machine()?))
    })?;
    let finished = watched(py, None, |_| {
        let (entry, request) = options.request(name, machine.resolve()?)?;
        let run = entry.run(&request)?;
        let figures = json!({
            "cycles": run.cycles,
            "worker_slots": run.worker_slots,
            "instructions": run.mix,
            "listing": run.listing.to_string(),
            "warnings": bench::warnings(&request),
        });
        let output = |(name, tensor): (&str, sim::HostTensor)| Output {
            name: name.to_owned(),
            dtype: tensor.dtype().into(),
            tensor,
            bins: None,
        };
        Ok((run.outputs.into_iter().map(output).collect(), figures))
    })?;
    fields(py, finished)
}
