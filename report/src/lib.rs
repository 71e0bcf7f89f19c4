//! Profiles and studies as people and other tools read them: terminal text, JSON, pages, traces and plots.
//!
//! ```
//! use formats::{Array, Job, Operation, RunSettings};
//! use popops::{StoredType, workload::Axes};
//!
//! let median = Operation::Median { axes: Axes(None), keepdims: false, grad: None };
//! let job = Job::single(median, Array::new([9u8, 200, 30], StoredType::U8, &[3]).into())?;
//! let finished = job.prepare()?.run(RunSettings::default(), &mut |_, _| {})?;
//! assert!(report::results::summary(&finished).contains("values: u8[] = 30"));
//! assert!(report::page(&finished.profile).starts_with("<!doctype html>"));
//! # Ok::<(), formats::Error>(())
//! ```

mod breakdown;
mod detail;
mod diff;
pub mod files;
mod findings;
mod folding;
mod gate;
mod html;
mod overview;
pub mod results;
mod setup;
mod steps;
pub mod study;
pub mod table;
pub mod terminal;
mod timeline;
mod trace;

pub use detail::{NoSuchStep, matching};
pub use diff::Diff;
pub use findings::findings;
pub use gate::{Limits, NotComparable, over_budget};
pub use html::page;
pub use trace::trace;
