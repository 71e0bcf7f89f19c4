//! End-to-end tests of the `ipusim` command.

mod histogram_test;
#[path = "../reference/mod.rs"]
mod reference;
