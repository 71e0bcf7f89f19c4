//! Why a study did not finish. A point that fails is a row of the results instead.

use std::io;
use std::path::PathBuf;

use popops::ron_text::RonError;
use popops::study::StudyError;
use popops::workload::RunError;

use crate::files::WriteError;

/// Why a study did not finish.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Error {
    #[error(transparent)]
    Study(#[from] StudyError),
    #[error(transparent)]
    File(#[from] formats::FileError),
    #[error(transparent)]
    Run(#[from] RunError),
    #[error(transparent)]
    Ron(#[from] RonError),
    #[error(transparent)]
    Write(#[from] WriteError),
    #[error("cannot read {}: {cause}", path.display())]
    Read { path: PathBuf, cause: io::Error },
    #[error(
        "{} holds another study, or this one from before a change to it, its files or ipusim; \
         use --overwrite or another folder",
        .0.display()
    )]
    OtherStudy(PathBuf),
    #[error("another study is writing to {}", .0.display())]
    InUse(PathBuf),
    #[error("the study was stopped")]
    Stopped,
}
