//! Operations with their options settled and their arguments checked: what a plan has to do.

use codelets::argmax::Goal;
use sim::{DType, Graph, HostTensor, Program, Tensor};

use crate::Result;
use crate::options::{Arithmetic, Extreme};

/// Every count up to this one is exact in `f32`.
pub(crate) const EXACT_FLOAT_COUNT: usize = 1 << f32::MANTISSA_DIGITS;

/// A job that PopLibs has a way of doing.
pub(crate) trait Baseline {
    type Output;

    fn input(&self) -> &Tensor;

    /// Whether no other plan takes its type.
    fn only_poplibs(&self) -> bool {
        self.input().dtype() == DType::F64
    }

    /// Adds PopLibs' vertices to `graph` and its steps to `program`.
    fn poplibs(&self, graph: &mut Graph, program: &mut Vec<Program>) -> Result<Self::Output>;
}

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
}

/// One element picked from each row, with its `i32` index in the row. Both are flat.
pub(crate) struct Picked {
    /// `None` if the job did not ask for them.
    pub(crate) values: Option<Tensor>,
    pub(crate) indices: Tensor,
}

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

/// A median, or other quantiles. Always gives values.
pub(crate) struct MedianJob {
    /// A view of shape `[rows, columns]`, neither of them 0.
    pub(crate) rows: Tensor,
    /// The positions to pick in each row's stable sort. Each row's results come together.
    pub(crate) ranks: Vec<usize>,
    pub(crate) arithmetic: Arithmetic,
}
