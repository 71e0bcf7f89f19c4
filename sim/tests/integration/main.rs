//! Tests that use `sim` as another crate does.

mod kernels;
mod support;
mod views;
