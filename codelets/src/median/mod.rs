//! Vertices for the median and its gradient.

pub(crate) mod cast_halves;
pub(crate) mod compare_and_swap;
mod comparisons;
pub(crate) mod median_grad;

pub use cast_halves::CastHalves;
pub use compare_and_swap::CompareAndSwap;
pub use comparisons::Comparisons;
pub use median_grad::{Axis, MedianGrad, Patch};
