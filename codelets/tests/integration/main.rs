//! The vertices against reference figures.

mod histogram_tables;
#[path = "../../../tests/reference/mod.rs"]
mod reference;
mod registry;
mod selection_tables;
