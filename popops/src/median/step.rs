//! `Median`, `Quantile` and `MedianGrad`.
#![allow(missing_docs)]

use serde::{Deserialize, Serialize};
use sim::Tensor;

use crate::options::Arithmetic;
use crate::workload::steps::axes::{all_or_listed, reduced};
use crate::workload::steps::{Operation, Site, Wanted};
use crate::workload::{Loader, RunError, TensorType};
use crate::{MedianOptions, StoredType};

/// The lower median over `axes`: all of them if absent, none if empty.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Median {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    pub input: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub values: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub indices: Option<String>,
    #[serde(default, deserialize_with = "all_or_listed", skip_serializing_if = "Option::is_none")]
    pub axes: Option<Vec<i64>>,
    #[serde(default)]
    pub keepdims: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arithmetic: Option<Arithmetic>,
}

impl<'s> Operation<'s> for &'s Median {
    fn names(&self) -> (&'s Option<String>, &'static str) {
        (&self.name, "median")
    }

    fn reads(&self) -> Vec<&'s String> {
        vec![&self.input]
    }

    fn writes(&self) -> Vec<&'s String> {
        Wanted(&self.values, &self.indices).names()
    }

    fn plan(&self) -> Option<&'s Option<String>> {
        Some(&self.plan)
    }

    fn misuse(&self) -> Option<&'static str> {
        Wanted(&self.values, &self.indices).misuse()
    }

    fn results(&self, inputs: &[TensorType], _: &dyn Loader) -> Result<Vec<TensorType>, RunError> {
        let shape = reduced(&inputs[0].shape, self.axes.as_deref(), self.keepdims)?;
        Ok(Wanted(&self.values, &self.indices).types(shape, inputs[0].dtype, StoredType::I32))
    }

    fn lower(&self, inputs: &[Tensor], site: Site) -> Result<Vec<Tensor>, RunError> {
        let (plan, arithmetic) = site.settings(&self.plan, self.arithmetic)?;
        let options = MedianOptions { axes: self.axes.clone(), keepdims: self.keepdims, arithmetic, plan };
        let medians = site.builder.median(site.name, &inputs[0], &options)?;
        Ok(Wanted(&self.values, &self.indices).of(medians.values, medians.indices))
    }
}

/// A [`Median`] at position `floor(q (n - 1))` for each `q`. More than one adds a leading axis.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Quantile {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    pub input: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub values: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub indices: Option<String>,
    pub q: Vec<f64>,
    #[serde(default, deserialize_with = "all_or_listed", skip_serializing_if = "Option::is_none")]
    pub axes: Option<Vec<i64>>,
    #[serde(default)]
    pub keepdims: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arithmetic: Option<Arithmetic>,
}

impl<'s> Operation<'s> for &'s Quantile {
    fn names(&self) -> (&'s Option<String>, &'static str) {
        (&self.name, "quantile")
    }

    fn reads(&self) -> Vec<&'s String> {
        vec![&self.input]
    }

    fn writes(&self) -> Vec<&'s String> {
        Wanted(&self.values, &self.indices).names()
    }

    fn plan(&self) -> Option<&'s Option<String>> {
        Some(&self.plan)
    }

    fn misuse(&self) -> Option<&'static str> {
        Wanted(&self.values, &self.indices).misuse()
    }

    fn results(&self, inputs: &[TensorType], _: &dyn Loader) -> Result<Vec<TensorType>, RunError> {
        let mut shape = reduced(&inputs[0].shape, self.axes.as_deref(), self.keepdims)?;
        shape.splice(..0, (self.q.len() > 1).then_some(self.q.len()));
        Ok(Wanted(&self.values, &self.indices).types(shape, inputs[0].dtype, StoredType::I32))
    }

    fn lower(&self, inputs: &[Tensor], site: Site) -> Result<Vec<Tensor>, RunError> {
        let (plan, arithmetic) = site.settings(&self.plan, self.arithmetic)?;
        let options = MedianOptions { axes: self.axes.clone(), keepdims: self.keepdims, arithmetic, plan };
        let found = site.builder.quantile(site.name, &inputs[0], &self.q, &options)?;
        Ok(Wanted(&self.values, &self.indices).of(found.values, found.indices))
    }
}

/// Zeros shaped like the median's `input`, with `upstream` at its `indices` within `axes`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MedianGrad {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    pub input: String,
    pub indices: String,
    pub upstream: String,
    pub output: String,
    #[serde(default, deserialize_with = "all_or_listed", skip_serializing_if = "Option::is_none")]
    pub axes: Option<Vec<i64>>,
}

impl<'s> Operation<'s> for &'s MedianGrad {
    fn names(&self) -> (&'s Option<String>, &'static str) {
        (&self.name, "median_grad")
    }

    fn reads(&self) -> Vec<&'s String> {
        vec![&self.input, &self.indices, &self.upstream]
    }

    fn writes(&self) -> Vec<&'s String> {
        vec![&self.output]
    }

    fn plan(&self) -> Option<&'s Option<String>> {
        None
    }

    fn results(&self, inputs: &[TensorType], _: &dyn Loader) -> Result<Vec<TensorType>, RunError> {
        Ok(vec![TensorType { dtype: inputs[2].dtype, shape: inputs[0].shape.clone() }])
    }

    fn lower(&self, inputs: &[Tensor], site: Site) -> Result<Vec<Tensor>, RunError> {
        let (shape, axes) = (inputs[0].shape(), self.axes.as_deref());
        Ok(vec![site.builder.median_grad(site.name, shape, axes, &inputs[1], &inputs[2])?])
    }
}
