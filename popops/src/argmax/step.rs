//! `ArgMax` and `ArgMin`.
#![allow(missing_docs)]

use serde::{Deserialize, Serialize};
use sim::Tensor;

use crate::options::{Arithmetic, Extreme};
use crate::workload::steps::axes::reduced;
use crate::workload::steps::{Axis, Operation, Site};
use crate::workload::{Loader, RunError, TensorType};
use crate::{ArgOptions, StoredType};

/// The fields of `ArgMax` and `ArgMin`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ArgExtreme {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    pub input: String,
    pub output: String,
    #[serde(default)]
    pub axis: Axis,
    #[serde(default)]
    pub keepdims: bool,
    #[serde(default)]
    pub last_index: bool,
    /// Gives i64 indices, as ONNX does, in place of i32.
    #[serde(default)]
    pub wide_indices: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arithmetic: Option<Arithmetic>,
}

impl<'s> Operation<'s> for (Extreme, &'s ArgExtreme) {
    fn names(&self) -> (&'s Option<String>, &'static str) {
        (&self.1.name, if self.0 == Extreme::Max { "argmax" } else { "argmin" })
    }

    fn reads(&self) -> Vec<&'s String> {
        vec![&self.1.input]
    }

    fn writes(&self) -> Vec<&'s String> {
        vec![&self.1.output]
    }

    fn plan(&self) -> Option<&'s Option<String>> {
        Some(&self.1.plan)
    }

    fn results(&self, inputs: &[TensorType], _: &dyn Loader) -> Result<Vec<TensorType>, RunError> {
        let (op, axis) = (self.1, self.1.axis.one());
        let shape = reduced(&inputs[0].shape, axis.as_ref().map(std::slice::from_ref), op.keepdims)?;
        Ok(vec![TensorType { dtype: if op.wide_indices { StoredType::I64 } else { StoredType::I32 }, shape }])
    }

    fn lower(&self, inputs: &[Tensor], mut site: Site) -> Result<Vec<Tensor>, RunError> {
        let (extreme, op) = *self;
        let (plan, arithmetic) = site.settings(&op.plan, op.arithmetic)?;
        let (axis, keepdims, last_index) = (op.axis.one(), op.keepdims, op.last_index);
        let options = ArgOptions { extreme, axis, keepdims, last_index, values: false, arithmetic, plan };
        let found = site.builder.arg_extreme(site.name, &inputs[0], &options)?;
        Ok(vec![site.indices(found.indices, op.wide_indices)?])
    }
}
