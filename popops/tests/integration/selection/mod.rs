//! Argmax, argmin, the median and its gradient.

mod model;
mod properties;
