//! Argmax and argmin: their meaning, their step of a workload, PopLibs' plan, our own, and the search among them.

mod baseline;
mod choices;
mod job;
mod plans;
mod search;
mod slabs;
mod step;
mod tree;

pub use choices::Search;
pub(crate) use job::ExtremeJob;
use sim::{DType, Tensor};
pub use step::ArgExtreme;

use crate::ops::axes::Reduction;
use crate::ops::check_arithmetic;
use crate::options::{Arithmetic, Extreme};
use crate::{Builder, Mapping, Plan, Result};

/// What [`Builder::arg_extreme`] looks for. The default is the first maximum along axis 0.
#[derive(Clone, Debug)]
pub struct ArgOptions {
    /// The largest or the smallest.
    pub extreme: Extreme,
    /// The axis to search, negative from the end. `None` searches the flattened input.
    pub axis: Option<i64>,
    /// Whether the searched axes stay in the results, with length 1.
    pub keepdims: bool,
    /// Whether a tie goes to the last index.
    pub last_index: bool,
    /// Whether to return the extreme values too.
    pub values: bool,
    /// Which instructions compare.
    pub arithmetic: Arithmetic,
    /// How the work is done.
    pub plan: Plan,
}

impl Default for ArgOptions {
    fn default() -> Self {
        let (extreme, arithmetic, plan) = Default::default();
        Self { extreme, axis: Some(0), keepdims: false, last_index: false, values: false, arithmetic, plan }
    }
}

/// The results of [`Builder::arg_extreme`].
#[derive(Clone, Debug)]
pub struct Extremes {
    /// Each extreme's `i32` index.
    pub indices: Tensor,
    /// The input's elements at those indices, if [`ArgOptions::values`] asked for them.
    pub values: Option<Tensor>,
}

impl Builder {
    /// Finds the largest or smallest element along an axis. A NaN beats every number, and -0 equals +0.
    pub fn arg_extreme(&mut self, name: &str, input: &Tensor, options: &ArgOptions) -> Result<Extremes> {
        let &ArgOptions { extreme, axis, keepdims, last_index, values, arithmetic, ref plan } = options;
        self.graph.check_owns(input)?;
        check_arithmetic(input, arithmetic)?;
        let reduction = Reduction::new(input.shape(), axis.as_ref().map(std::slice::from_ref))?;
        let shape = reduction.result_shape(keepdims);
        if input.is_empty() {
            let mut empty = |dtype| self.variable(name, dtype, &shape, &Mapping::Linear);
            let values = values.then(|| empty(input.dtype())).transpose()?;
            return Ok(Extremes { indices: empty(DType::I32)?, values });
        }
        let rows = reduction.rows(input)?;
        let job = ExtremeJob { rows, extreme, last_index, wants_values: values, arithmetic };
        let picked = self.planned(name, reduction.describe(&format!("arg{extreme}"), input), &job, plan)?;
        let values = picked.values.filter(|_| values).map(|values| values.reshape(&shape)).transpose()?;
        Ok(Extremes { indices: picked.indices.reshape(&shape)?, values })
    }
}
