//! The points that a study has finished, a line each, after a line that says which study they are of.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use formats::Job;
use popops::ron_text;
use popops::study::{Measurement, Study};
use popops::workload::{Loader, RunError};

use super::Error;
use crate::files::cannot_write;

/// A line that changes with the simulator's version, the study, the job's arrays and the `files`.
pub fn fingerprint(study: &Study, is_in_files: bool, job: &Job, files: &[PathBuf]) -> Result<String, Error> {
    let mut hasher = DefaultHasher::new();
    study.estimate.hash(&mut hasher);
    // A file counts by its contents, so that its path may be spelled another way.
    if !is_in_files {
        format!("{study:?}{:?}", job.workload).hash(&mut hasher);
    }
    files.iter().try_for_each(|path| job.loader.identify(path, &mut hasher))?;
    for input in job.workload.inputs.iter().filter(|input| input.source.is_none()) {
        if job.loader.describe(input).map_err(RunError::Load)?.is_some() {
            let (array, _) = job.loader.load(input).map_err(RunError::Load)?;
            (array.dtype(), array.shape(), array.bytes()).hash(&mut hasher);
        }
    }
    Ok(format!("ipusim {} study {:016x}\n", env!("CARGO_PKG_VERSION"), hasher.finish()))
}

pub struct Journal {
    file: File,
    path: PathBuf,
}

impl Journal {
    /// Starts a journal at `path`, or takes up the one there and fills in its `points`. `results` are the files that
    /// the study ends by writing.
    pub fn open(
        path: &Path,
        fingerprint: &str,
        points: &mut [Option<Measurement>],
        results: &[PathBuf],
        overwrite: bool,
    ) -> Result<Self, Error> {
        let refusal = || Err(Error::OtherStudy(path.parent().unwrap_or(path).to_owned()));
        let has_results = results.iter().any(|result| result.exists());
        if has_results && !overwrite && !path.exists() {
            return refusal();
        }
        let mut file =
            OpenOptions::new().read(true).append(true).create(true).open(path).map_err(cannot_write(path))?;
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            return Err(Error::InUse(path.to_owned()));
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).map_err(|cause| Error::Read { path: path.to_owned(), cause })?;

        let mut journal = Self { file, path: path.to_owned() };
        let started = if overwrite || (bytes.is_empty() && !has_results) {
            journal.restart(fingerprint, results)
        } else if bytes.starts_with(fingerprint.as_bytes()) {
            journal.resume(&bytes, fingerprint.len(), points)
        } else {
            return refusal();
        };
        started.map_err(cannot_write(path))?;
        Ok(journal)
    }

    fn restart(&mut self, fingerprint: &str, results: &[PathBuf]) -> io::Result<()> {
        // If this run were interrupted, old results would pass for its own.
        results.iter().filter(|result| result.is_file()).try_for_each(fs::remove_file)?;
        self.file.set_len(0)?;
        self.file.write_all(fingerprint.as_bytes())
    }

    /// Reads the points after the first `kept` bytes, and cuts off a line that an interruption tore.
    fn resume(
        &mut self,
        bytes: &[u8],
        mut kept: usize,
        points: &mut [Option<Measurement>],
    ) -> io::Result<()> {
        for line in bytes[kept..].split_inclusive(|&byte| byte == b'\n') {
            let text = str::from_utf8(line).ok().filter(|text| text.ends_with('\n'));
            match text.and_then(|text| ron_text::parse::<(usize, Measurement)>(text, "journal").ok()) {
                Some((point, measurement)) if point < points.len() => points[point] = Some(measurement),
                _ => break,
            }
            kept += line.len();
        }
        self.file.set_len(kept as u64)
    }

    pub fn record(&mut self, point: usize, measurement: &Measurement) -> Result<(), Error> {
        let line = ron_text::to_line(&(point, measurement))? + "\n";
        Ok(self.file.write_all(line.as_bytes()).map_err(cannot_write(&self.path))?)
    }
}
