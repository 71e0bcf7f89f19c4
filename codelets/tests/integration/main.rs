//! The vertices against reference figures.

mod histogram_tables;
mod histogram_twin;
mod median_twin;
#[path = "../../../tests/reference/mod.rs"]
mod reference;
mod registry;
mod selection_tables;
