//! Whole operations on simulated chips.

mod histogram;
mod mappings;
mod planner;
#[path = "../../../tests/reference/mod.rs"]
pub mod reference;
mod selection;
