//! A study's folder: the journal that lets it resume, and its results as tables and plots.

mod journal;
mod plot;
mod scale;
mod tables;

pub use journal::{Journal, fingerprint};
pub use tables::{csv, page, summary};
