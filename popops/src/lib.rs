//! Tile mappings, operations, the planner, workloads, studies and profiles.

pub mod profile;
