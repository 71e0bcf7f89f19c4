//! End-to-end tests of the `ipusim` command.

mod diffs;
mod edge_cases;
mod examples;
mod folder;
mod help;
mod histogram_test;
mod limits;
mod machine;
mod manual;
mod models;
mod operations;
#[cfg(unix)]
mod outputs;
#[path = "../reference/mod.rs"]
mod reference;
mod reports;
mod studies;
mod workloads;
