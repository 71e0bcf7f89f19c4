//! The vertices, one a file. [`registry`] runs any of them by name and checks its result.

pub mod basic;
pub mod histogram;
pub mod keys;
pub mod registry;
