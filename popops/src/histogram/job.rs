//! What a histogram's plans have to do.

use sim::{DType, HostTensor, Tensor};

use crate::options::Arithmetic;

/// Counts into one more bin than there are levels. Its output is a new tensor of `counts`.
pub(crate) struct HistogramJob {
    /// Not empty.
    pub(crate) input: Tensor,
    /// A constant on tile 0, of the input's type, that never descends; and its values.
    pub(crate) levels: Tensor,
    pub(crate) level_values: HostTensor,
    pub(crate) absolute: bool,
    /// Whether a value equal to the last level counts below it. Closed bins move a finite last level up
    /// instead, so this is only set for an infinite one.
    pub(crate) last_level_inclusive: bool,
    pub(crate) arithmetic: Arithmetic,
    /// `f32` or `u32`.
    pub(crate) counts: DType,
    /// Whether earlier operations have left room for the input in interleaved memory.
    pub(crate) may_interleave: bool,
}

impl HistogramJob {
    /// The first level, if the input is compared as floats.
    pub(super) fn first_level(&self) -> Option<f32> {
        let first = || self.level_values.floats()[0];
        (self.arithmetic != Arithmetic::Uint && !self.last_level_inclusive).then(first)
    }
}
