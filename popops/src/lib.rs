//! Tile mappings, operations, the planner, workloads, studies and profiles.

pub mod levels;
pub mod options;
pub mod profile;
pub mod ron_text;
pub mod workload;
