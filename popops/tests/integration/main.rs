//! Whole operations on simulated chips.

mod histogram;
#[path = "../../../tests/reference/mod.rs"]
pub mod reference;
mod selection;
