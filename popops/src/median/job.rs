//! What the plans of a median or of quantiles have to do.

use sim::Tensor;

use crate::options::Arithmetic;

/// A median, or other quantiles. Always gives values.
pub(crate) struct MedianJob {
    /// A view of shape `[rows, columns]`, neither of them 0.
    pub(crate) rows: Tensor,
    /// The positions to pick in each row's stable sort. Each row's results come together.
    pub(crate) ranks: Vec<usize>,
    pub(crate) arithmetic: Arithmetic,
}
