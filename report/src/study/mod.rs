//! Running a study, the journal that lets it resume, and its results as tables and plots.

mod error;
mod journal;
mod plot;
mod run;
mod sheet;
mod tables;

pub use error::Error;
pub use run::{Completed, Settings, job, run};
pub use sheet::{columns, csv};
pub use tables::{page, pictures, summary};
