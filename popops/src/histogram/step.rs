//! `Histogram`.
#![allow(missing_docs)]

use serde::{Deserialize, Serialize};
use sim::{DType, Tensor};

use crate::options::{Arithmetic, Bins, CountType};
use crate::workload::steps::{Operation, Site};
use crate::workload::{LevelSource, Loader, RunError, TensorType};
use crate::{Fill, HistogramOptions};

/// Counts into the new tensor `output`, or adds to the tensor `update` in place: one or the other.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Histogram {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    pub input: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub update: Option<String>,
    pub levels: LevelSource,
    #[serde(default)]
    pub absolute: bool,
    #[serde(default)]
    pub bins: Bins,
    /// By default u32, or the type of `update`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub counts: Option<CountType>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arithmetic: Option<Arithmetic>,
}

impl Histogram {
    /// Counts `input` into open bins of u32.
    pub fn new(input: impl Into<String>, output: impl Into<String>, levels: LevelSource) -> Self {
        let (input, output) = (input.into(), Some(output.into()));
        let (name, update, absolute, bins, counts, plan, arithmetic) = Default::default();
        Self { name, input, output, update, levels, absolute, bins, counts, plan, arithmetic }
    }

    fn count_type(&self, inputs: &[TensorType]) -> Result<CountType, RunError> {
        let Some(running) = inputs.get(1) else { return Ok(self.counts.unwrap_or_default()) };
        let own = if running.dtype == DType::F32.into() { CountType::F32 } else { CountType::U32 };
        match self.counts.unwrap_or(own) {
            counts if running.dtype == counts.dtype().into() => Ok(counts),
            counts => Err(RunError::UpdateType { needed: counts, found: running.dtype }),
        }
    }
}

impl<'s> Operation<'s> for &'s Histogram {
    fn names(&self) -> (&'s Option<String>, &'static str) {
        (&self.name, "histogram")
    }

    fn reads(&self) -> Vec<&'s String> {
        [&self.input].into_iter().chain(&self.update).collect()
    }

    fn writes(&self) -> Vec<&'s String> {
        self.output.iter().collect()
    }

    fn plan(&self) -> Option<&'s Option<String>> {
        Some(&self.plan)
    }

    fn misuse(&self) -> Option<&'static str> {
        (self.output.is_some() == self.update.is_some()).then_some("give either `output` or `update`")
    }

    fn results(&self, inputs: &[TensorType], loader: &dyn Loader) -> Result<Vec<TensorType>, RunError> {
        let (dtype, levels) = (self.count_type(inputs)?.dtype().into(), self.levels.load(loader)?);
        let bins = match self.bins {
            Bins::Open => levels.values().len() + 1,
            Bins::Closed => levels.values().len() - 1,
        };
        Ok(self.output.iter().map(|_| TensorType { dtype, shape: vec![bins] }).collect())
    }

    fn lower(&self, inputs: &[Tensor], site: Site) -> Result<Vec<Tensor>, RunError> {
        let (plan, arithmetic) = site.settings(&self.plan, self.arithmetic)?;
        let (levels, counts) = (self.levels.load(site.loader)?, self.count_type(site.types)?);
        let options = HistogramOptions { absolute: self.absolute, bins: self.bins, counts, arithmetic, plan };
        let (input, mut results) = (&inputs[0], Vec::new());
        match inputs.get(1) {
            Some(running) => {
                site.builder.histogram_into(site.name, input, &levels, running, Fill::Add, &options)?
            }
            None => results.push(site.builder.histogram(site.name, input, &levels, &options)?),
        }
        let rounded = levels.rounded(input.dtype()).map_err(crate::Error::from)?;
        for counted in self.output.iter().chain(&self.update) {
            site.bins.insert(counted.clone(), (rounded.clone(), self.bins));
        }
        Ok(results)
    }
}
