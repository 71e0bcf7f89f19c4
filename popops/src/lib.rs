//! Tile mappings, operations, the planner, workloads, studies and profiles.

mod argmax;
pub mod bench;
mod builder;
mod error;
mod histogram;
pub mod levels;
mod limits;
mod machine;
mod mapping;
mod median;
mod ops;
pub mod options;
mod parts;
mod plan;
mod planner;
pub mod profile;
#[cfg(test)]
#[path = "../../tests/reference/mod.rs"]
mod reference;
mod ron_seek;
pub mod ron_text;
mod split;
mod stored_type;
mod stored_values;
pub mod study;
mod top_k;
pub mod traffic;
mod typed_list;
pub mod validation;
mod views;
pub mod workload;

pub use argmax::{ArgOptions, Extremes, Search};
pub use builder::{Builder, Executable, Outcome};
pub use error::{Error, Result};
pub use histogram::{Count, Fill, HistogramOptions, PoplibsHistogramFlags, Screen};
pub use machine::{Machine, MachineError};
pub use mapping::{Mapping, Region};
pub use median::{MedianOptions, Medians, Select};
pub use plan::{Layout, Plan};
pub use stored_type::{StoredType, UnknownStoredType};
pub use top_k::{TopKOptions, TopKs};
