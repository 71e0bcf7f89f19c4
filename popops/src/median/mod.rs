//! The median and quantiles: their meaning, their steps of a workload, PopLibs' plan, our own, and the search among them.

pub(crate) mod baseline;
mod choices;
mod gradient;
mod in_rounds;
mod job;
mod plans;
pub(crate) mod rounds;
mod search;
mod step;

pub use choices::Select;
use job::MedianJob;
use sim::{DType, Tensor};
pub use step::{Median, MedianGrad, Quantile};

use crate::ops::axes::Reduction;
use crate::ops::check_arithmetic;
use crate::options::Arithmetic;
use crate::{Builder, Error, Mapping, Plan, Result, limits};

/// Every percentile and every thousandth fit.
const MOST_QUANTILES: usize = 1024;
/// Each of the ranks that are sought together takes bins of its own on every worker.
const RANKS_IN_A_JOB: usize = 16;

/// How [`Builder::median`] or [`Builder::quantile`] reduces. The default is over all axes.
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

/// The results of [`Builder::median`] or [`Builder::quantile`].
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
        self.select_ranks(name, "median", input, &[0.5], options)
    }

    /// The [`median`](Self::median), but at position `floor(q (n - 1))` for each `q`, which is NumPy's method
    /// `lower`. More than one `q` adds a leading axis to the results.
    pub fn quantile(
        &mut self,
        name: &str,
        input: &Tensor,
        q: &[f64],
        options: &MedianOptions,
    ) -> Result<Medians> {
        if q.is_empty() {
            return Err(Error::InvalidOption("a quantile needs at least one `q`"));
        } else if let Some(&q) = q.iter().find(|q| !(0.0..=1.0).contains(*q)) {
            return Err(Error::QuantileOutOfRange(q));
        }
        limits::check("quantiles", q.len(), MOST_QUANTILES)?;
        let list = Vec::from_iter(q.iter().map(f64::to_string)).join(", ");
        self.select_ranks(name, &format!("quantile {list} (NumPy's method `lower`)"), input, q, options)
    }

    fn select_ranks(
        &mut self,
        name: &str,
        what: &str,
        input: &Tensor,
        q: &[f64],
        options: &MedianOptions,
    ) -> Result<Medians> {
        self.graph.check_owns(input)?;
        check_arithmetic(input, options.arithmetic)?;
        let reduction = Reduction::new(input.shape(), options.axes.as_deref())?;
        let mut shape = reduction.result_shape(options.keepdims);
        shape.splice(..0, (q.len() > 1).then_some(q.len()));
        if input.is_empty() {
            let mut empty = |dtype| self.variable(name, dtype, &shape, &Mapping::Linear);
            return Ok(Medians { values: empty(input.dtype())?, indices: empty(DType::I32)? });
        }
        let (mut values, mut indices) = (Vec::new(), Vec::new());
        let ranks = Vec::from_iter(q.iter().map(|q| (q * (reduction.columns() - 1) as f64) as usize));
        for ranks in ranks.chunks(RANKS_IN_A_JOB) {
            let job = MedianJob {
                rows: reduction.rows(input)?,
                ranks: ranks.to_vec(),
                arithmetic: options.arithmetic,
            };
            let picked = self.planned(name, reduction.describe(what, input), &job, &options.plan)?;
            let by_rank =
                |results: Tensor| results.reshape(&[job.rows.shape()[0], ranks.len()])?.transpose(&[1, 0]);
            values.push(by_rank(picked.values.expect("a median job gives values"))?);
            indices.push(by_rank(picked.indices)?);
        }
        let joined = |parts| Tensor::concat(parts, 0)?.reshape(&shape);
        Ok(Medians { values: joined(&values)?, indices: joined(&indices)? })
    }
}
