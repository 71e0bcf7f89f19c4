//! The vertices, one a file. [`registry`] runs any of them by name and checks its result.

pub mod argmax;
pub mod basic;
pub mod below;
pub mod benchmarks;
mod entry;
pub mod histogram;
pub mod keys;
pub mod median;
mod model;
mod number;
pub mod registry;
pub mod top_k;

/// The vertices of each folder.
const FAMILIES: &[&[entry::Entry]] = &[
    histogram::ENTRIES,
    argmax::ENTRIES,
    median::ENTRIES,
    top_k::ENTRIES,
    basic::ENTRIES,
    benchmarks::ENTRIES,
];
