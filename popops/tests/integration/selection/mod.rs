//! Argmax, argmin, top-k, quantiles, the median and its gradient.

mod cases;
pub mod model;
mod plans;
pub mod properties;
mod top_k;
mod windows;
