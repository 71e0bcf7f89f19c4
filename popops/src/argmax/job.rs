//! What the plans of an argmax or an argmin have to do.

use codelets::argmax::Goal;
use sim::Tensor;

use crate::options::{Arithmetic, Extreme};

pub(crate) struct ExtremeJob {
    /// A view of shape `[rows, columns]`, neither of them 0.
    pub(crate) rows: Tensor,
    pub(crate) extreme: Extreme,
    pub(crate) last_index: bool,
    pub(crate) wants_values: bool,
    pub(crate) arithmetic: Arithmetic,
}

impl ExtremeJob {
    pub(crate) fn goal(&self) -> Goal {
        Goal { dtype: self.rows.dtype(), smallest: self.extreme == Extreme::Min, last: self.last_index }
    }
}
