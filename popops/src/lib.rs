//! Tile mappings, operations, the planner, workloads, studies and profiles.

pub mod bench;
mod builder;
mod error;
mod job;
pub mod levels;
mod limits;
mod machine;
mod mapping;
mod ops;
pub mod options;
mod plan;
mod planner;
mod poplibs;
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

pub use builder::{Builder, Executable, Outcome};
pub use error::{Error, Result};
pub use machine::{Machine, MachineError};
pub use mapping::{Mapping, Region};
pub use ops::arg_extreme::{ArgOptions, Extremes};
pub use ops::histogram::{Fill, HistogramOptions};
pub use ops::histogram_flags::PoplibsHistogramFlags;
pub use ops::median::{MedianOptions, Medians};
pub use plan::{Count, Layout, Plan, Search, Select};
pub use stored_type::{StoredType, UnknownStoredType};
pub use top_k::{TopKOptions, TopKs};
