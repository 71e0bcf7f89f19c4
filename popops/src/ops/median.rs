//! The median.

use sim::{DType, Tensor};

use super::axes::Reduction;
use super::check_arithmetic;
use crate::job::MedianJob;
use crate::options::Arithmetic;
use crate::{Builder, Mapping, Plan, Result};

/// How [`Builder::median`] reduces. The default is over all axes.
#[derive(Clone, Debug, Default)]
pub struct MedianOptions {
    /// The axes to reduce, in any order and negative from the end. `None` means all, and an empty list none.
    pub axes: Option<Vec<i64>>,
    /// Whether the reduced axes stay in the results, with length 1.
    pub keepdims: bool,
    /// Which instructions compare.
    pub arithmetic: Arithmetic,
    /// How the work is done.
    pub plan: Plan,
}

/// The results of [`Builder::median`].
#[derive(Clone, Debug)]
pub struct Medians {
    /// The medians, in the input's type.
    pub values: Tensor,
    /// Each one's `i32` row-major offset within the reduced axes.
    pub indices: Tensor,
}

impl Builder {
    /// Finds the element at position `(n - 1) / 2` of a stable ascending sort, or the first NaN if there
    /// is one. Under [`Plan::Poplibs`] the index may be that of any element equal to the median.
    pub fn median(&mut self, name: &str, input: &Tensor, options: &MedianOptions) -> Result<Medians> {
        self.graph.check_owns(input)?;
        check_arithmetic(input, options.arithmetic)?;
        let reduction = Reduction::new(input.shape(), options.axes.as_deref())?;
        let shape = reduction.result_shape(options.keepdims);
        if input.is_empty() {
            let mut empty = |dtype| self.variable(name, dtype, &shape, &Mapping::Linear);
            return Ok(Medians { values: empty(input.dtype())?, indices: empty(DType::I32)? });
        }
        let job = MedianJob { rows: reduction.rows(input)?, arithmetic: options.arithmetic };
        let picked = self.planned(name, reduction.describe("median", input), &job, &options.plan)?;
        let values = picked.values.expect("a median job gives values");
        Ok(Medians { values: values.reshape(&shape)?, indices: picked.indices.reshape(&shape)? })
    }
}
