//! `TopK`, as a step of a workload.

use serde::{Deserialize, Serialize};
use sim::Tensor;

use super::{TopKOptions, result_shape};
use crate::StoredType;
use crate::options::Arithmetic;
use crate::workload::steps::{Operation, Site, Wanted};
use crate::workload::{Loader, RunError, TensorType};

/// The `k` largest or smallest elements along `axis`, which is the last by default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[allow(missing_docs)]
pub struct TopK {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    pub input: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub values: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub indices: Option<String>,
    pub k: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub axis: Option<i64>,
    #[serde(default)]
    pub smallest: bool,
    /// Gives i64 indices, as ONNX does, in place of i32.
    #[serde(default)]
    pub wide_indices: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arithmetic: Option<Arithmetic>,
}

impl<'s> Operation<'s> for &'s TopK {
    fn names(&self) -> (&'s Option<String>, &'static str) {
        (&self.name, "topk")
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
        let (_, shape) = result_shape(&inputs[0].shape, self.axis.unwrap_or(-1), self.k)?;
        let indices = if self.wide_indices { StoredType::I64 } else { StoredType::I32 };
        Ok(Wanted(&self.values, &self.indices).types(shape, inputs[0].dtype, indices))
    }

    fn lower(&self, inputs: &[Tensor], mut site: Site) -> Result<Vec<Tensor>, RunError> {
        let (plan, arithmetic) = site.settings(&self.plan, self.arithmetic)?;
        let options =
            TopKOptions { axis: self.axis.unwrap_or(-1), smallest: self.smallest, arithmetic, plan };
        let kept = site.builder.top_k(site.name, &inputs[0], self.k, &options)?;
        let indices = site.indices(kept.indices, self.wide_indices && self.indices.is_some())?;
        Ok(Wanted(&self.values, &self.indices).of(kept.values, indices))
    }
}
