//! Tests that use `sim` as another crate does.

mod arrays;
mod assembly;
mod batches;
mod charges;
mod control_flow;
mod exchange;
mod faults;
mod generated;
mod kernels;
mod layers;
mod layout;
mod loops;
mod memory;
mod programs;
mod rig;
mod sampling;
mod slowest;
mod support;
mod targets;
mod views;
