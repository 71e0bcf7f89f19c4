//! End-to-end tests of the `ipusim` command.

mod edge_cases;
mod examples;
mod folder;
mod histogram_test;
mod machine;
mod operations;
#[path = "../reference/mod.rs"]
mod reference;
mod studies;
mod workloads;
