//! End-to-end tests of the `ipusim` command.

mod assembly;
#[cfg(unix)]
mod changing_inputs;
mod checkpoints;
mod diffs;
mod edge_cases;
mod examples;
mod figures;
mod files;
mod folder;
mod help;
mod histogram_test;
mod limits;
mod listings;
mod machine;
mod manual;
mod models;
mod onnx_file;
mod operations;
#[cfg(unix)]
mod outputs;
mod profiles;
#[path = "../reference/mod.rs"]
mod reference;
mod released;
mod reports;
mod studies;
mod types;
mod workloads;
