//! The `ipusim` command.

mod files;
mod onnx;
fn main() {}
