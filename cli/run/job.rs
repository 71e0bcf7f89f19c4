//! A workload together with the files behind it.

use std::path::{Path, PathBuf};

use anyhow::Result;
use popops::workload::{Input, Loader, RunError, Source, Workload};

use crate::files::FileLoader;
use crate::onnx::{Declarations, Model};

const LARGE_ELEMENTS: usize = 1 << 16;

#[derive(Default)]
pub struct Job {
    pub workload: Workload,
    pub loader: FileLoader,
    /// The file that it came from.
    pub origin: Option<PathBuf>,
    /// What a model says beyond its workload.
    pub declarations: Declarations,
}

impl Job {
    /// Reads a RON workload or an ONNX model, and gives the named inputs these sources.
    pub fn read(path: &Path, sources: &[(String, Source)]) -> Result<Self> {
        let origin = Some(path.to_owned());
        let mut job = if is_model(path) {
            let Model { workload, constants, declarations } = Model::read(path)?;
            Self { workload, loader: FileLoader::with_constants(constants), origin, declarations }
        } else {
            Self { workload: Workload::read(path)?, origin, ..Self::default() }
        };
        job.workload.bind(sources.iter().cloned())?;
        for input in job.workload.inputs.iter_mut().filter(|input| input.tensor.is_some()) {
            // The old name still picks from another checkpoint, but a file of one tensor leaves no choice.
            if let Some((_, Source::File(file))) = sources.iter().find(|(name, _)| *name == input.name)
                && job.loader.tensor_names(file).is_ok_and(|names| names.len() == 1)
            {
                input.tensor = None;
            }
        }
        Ok(job)
    }

    /// Holds `workload`, which is this job's or a variation of it, to the model's declarations, and names
    /// the conversions that the model needs.
    pub fn review(&self, workload: &Workload) -> Result<Vec<String>> {
        let mut shapes = Vec::new();
        for input in workload.inputs.iter().filter(|input| self.declarations.has_shape(&input.name)) {
            let shape = match input.source {
                Some(_) => Some(input.describe(&self.loader)?.1),
                None => input.shape.clone(),
            };
            shapes.extend(shape.map(|shape| (input.name.as_str(), shape)));
        }
        self.declarations.check_shapes(shapes.iter().map(|(name, shape)| (*name, &shape[..])))?;
        Ok(self.declarations.conversions(&workload.inputs))
    }

    /// The first input that fills a chip's tiles, if any does.
    pub fn large_input(&self) -> Option<&Input> {
        let elements = |input: &Input| sim::element_count(&input.describe(&self.loader).ok()?.1).ok();
        self.workload.inputs.iter().find(|input| elements(input) >= Some(LARGE_ELEMENTS))
    }

    /// Shows `error` in the workload's text, if it has one.
    pub fn locate(&self, error: RunError) -> RunError {
        match &self.origin {
            Some(path) if !is_model(path) => error.shown_in(path),
            _ => error,
        }
    }

    /// The files that no output may replace: those that it reads, and all of its models' weights.
    pub fn protected_files(&self) -> Vec<PathBuf> {
        self.files().into_iter().chain(self.loader.external_files(&self.workload)).collect()
    }

    /// Every file that running it may read.
    pub fn files(&self) -> Vec<PathBuf> {
        self.origin.iter().cloned().chain(self.loader.files(&self.workload)).collect()
    }
}

fn is_model(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("onnx"))
}
