//! A workload together with the files behind it.

use std::path::{Path, PathBuf};

use anyhow::Result;
use popops::workload::Workload;

use crate::files::FileLoader;
use crate::onnx::Model;

#[derive(Default)]
pub struct Job {
    pub workload: Workload,
    pub loader: FileLoader,
    /// The file that it came from.
    pub origin: Option<PathBuf>,
    /// Conversions made in reading it.
    pub notes: Vec<String>,
}

impl Job {
    /// Reads a RON workload or an ONNX model, and lets `bind` give its inputs their sources.
    pub fn read(path: &Path, bind: impl FnOnce(&mut Workload) -> Result<()>) -> Result<Self> {
        let origin = Some(path.to_owned());
        if !path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("onnx")) {
            let mut workload = Workload::read(path)?;
            bind(&mut workload)?;
            return Ok(Self { workload, origin, ..Self::default() });
        }
        let mut model = Model::read(path)?;
        bind(&mut model.workload)?;
        let loader = FileLoader::with_constants(std::mem::take(&mut model.constants));
        let mut shapes = Vec::new();
        for input in model.workload.inputs.iter().filter(|input| input.source.is_some()) {
            shapes.push((input.name.as_str(), input.describe(&loader)?.1));
        }
        model.check_shapes(shapes.iter().map(|(name, shape)| (*name, &shape[..])))?;
        Ok(Self { workload: model.workload, loader, origin, notes: model.notes })
    }

    /// Every file that running it reads.
    pub fn files(&self) -> Vec<PathBuf> {
        self.origin.iter().cloned().chain(self.loader.files(&self.workload)).collect()
    }
}
