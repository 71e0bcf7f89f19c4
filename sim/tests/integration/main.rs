//! Tests that use `sim` as another crate does.

mod assembly;
mod exchange;
mod faults;
mod kernels;
mod loops;
mod memory;
mod programs;
mod replay;
mod rig;
mod support;
mod targets;
mod views;
