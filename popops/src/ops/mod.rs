//! The operations, as methods of [`Builder`](crate::Builder): they check their arguments and hand a job to the planner.

pub(crate) mod arg_extreme;
pub(crate) mod axes;
mod elementwise;
pub(crate) mod histogram;
pub(crate) mod histogram_flags;
pub(crate) mod median;
mod median_grad;
