//! Argmax, argmin, the median and its gradient.

mod cases;
pub mod model;
mod plans;
pub mod properties;
