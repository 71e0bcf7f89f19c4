//! Whole operations on simulated chips.

mod histogram;
mod histogram_types;
mod mappings;
mod planner;
#[path = "../../../tests/reference/mod.rs"]
pub mod reference;
mod selection;
mod stored;
