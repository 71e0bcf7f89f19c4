//! The points that a study has finished, a line each, after a line that says which study they are of.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use formats::FileLoader;
use popops::ron_text;
use popops::study::{Attempt, Measurement};

/// A line that changes with the simulator's version, the `settings` and the `files` as `loader` has them.
pub fn fingerprint(settings: impl Hash, files: &[PathBuf], loader: &FileLoader) -> Result<String> {
    let mut hasher = DefaultHasher::new();
    settings.hash(&mut hasher);
    files.iter().try_for_each(|path| loader.identify(path, &mut hasher))?;
    Ok(format!("ipusim {} study {:016x}\n", env!("CARGO_PKG_VERSION"), hasher.finish()))
}

pub struct Journal {
    file: File,
    path: PathBuf,
    /// One for each point of the study.
    pub points: Vec<Option<Measurement>>,
}

impl Journal {
    /// Takes up the journal at `path`, or starts one. `results` are the files that the study ends by writing.
    pub fn open(
        path: &Path,
        fingerprint: &str,
        points: usize,
        results: &[PathBuf],
        overwrite: bool,
    ) -> Result<Self> {
        let refusal = || {
            format!(
                "{} holds another study, or this one from before a change to it, its files or ipusim; \
                 use --overwrite or another folder",
                path.parent().unwrap_or(path).display()
            )
        };
        let has_results = results.iter().any(|result| result.exists());
        ensure!(overwrite || path.exists() || !has_results, refusal());
        let cannot_write = || format!("cannot write {}", path.display());
        let mut file =
            OpenOptions::new().read(true).append(true).create(true).open(path).with_context(cannot_write)?;
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            bail!("another study is writing to {}", path.display());
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).with_context(|| format!("cannot read {}", path.display()))?;
        let is_new = overwrite || (bytes.is_empty() && !has_results);
        ensure!(is_new || bytes.starts_with(fingerprint.as_bytes()), refusal());

        let mut journal = Self { file, path: path.to_owned(), points: vec![None; points] };
        let started = if is_new {
            journal.restart(fingerprint, results)
        } else {
            journal.resume(&bytes, fingerprint.len())
        };
        started.with_context(cannot_write)?;
        Ok(journal)
    }

    fn restart(&mut self, fingerprint: &str, results: &[PathBuf]) -> io::Result<()> {
        // If this run were interrupted, old results would pass for its own.
        results.iter().filter(|result| result.is_file()).try_for_each(fs::remove_file)?;
        self.file.set_len(0)?;
        self.file.write_all(fingerprint.as_bytes())
    }

    /// Reads the points after the first `kept` bytes, and cuts off a line that an interruption tore.
    fn resume(&mut self, bytes: &[u8], mut kept: usize) -> io::Result<()> {
        for line in bytes[kept..].split_inclusive(|&byte| byte == b'\n') {
            let text = str::from_utf8(line).ok().filter(|text| text.ends_with('\n'));
            match text.and_then(|text| ron_text::parse::<(usize, Measurement)>(text, "journal").ok()) {
                Some((point, measurement)) if point < self.points.len() => {
                    self.points[point] = Some(measurement)
                }
                _ => break,
            }
            kept += line.len();
        }
        self.file.set_len(kept as u64)
    }

    /// A point that failed for the host's reasons is a row of these results, but is left for the next run to try.
    pub fn record(&mut self, point: usize, Attempt { measurement, is_final }: Attempt) -> Result<()> {
        if is_final {
            let line = ron_text::to_line(&(point, &measurement))? + "\n";
            let written = self.file.write_all(line.as_bytes());
            written.with_context(|| format!("cannot write {}", self.path.display()))?;
        }
        self.points[point] = Some(measurement);
        Ok(())
    }
}
