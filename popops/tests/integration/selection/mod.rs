//! Argmax, argmin, the median and its gradient.

mod cases;
mod model;
mod plans;
mod properties;
