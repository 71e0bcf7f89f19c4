//! End-to-end tests of the `ipusim` command.

mod histogram_test;
mod machine;
#[path = "../reference/mod.rs"]
mod reference;
