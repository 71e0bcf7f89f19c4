//! Files that are written whole or not at all, and never over an input.

mod paths;
mod staged;

use std::fs::OpenOptions;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use paths::{Destination, destination};
pub use paths::{check_paths, paths_in};
use staged::Staged;

/// Why a file was not written.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum WriteError {
    #[error("cannot write {}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("cannot create {}: {cause}", path.display())]
    Folder { path: PathBuf, cause: io::Error },
    #[error("cannot write {}: it is also {other}", path.display())]
    Taken { path: PathBuf, other: String },
    #[error("outputs {first:?} and {second:?} would both be written to {}", path.display())]
    SameName { first: String, second: String, path: PathBuf },
}

type Result<T> = std::result::Result<T, WriteError>;

pub(crate) fn cannot_write(path: &Path) -> impl Fn(io::Error) -> WriteError {
    |cause| WriteError::Io { path: path.to_owned(), cause }
}

/// Makes a folder, and any above it that are missing.
pub fn create_folder(path: &Path) -> Result<()> {
    std::fs::create_dir_all(path).map_err(|cause| WriteError::Folder { path: path.to_owned(), cause })
}

/// Writes one file.
pub fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    let mut outputs = Outputs::default();
    outputs.add(path, contents)?;
    outputs.commit()
}

/// A set of files. None replaces an old one until all have been written, so a failure leaves the old set.
#[derive(Default)]
#[must_use]
pub struct Outputs(Vec<(PathBuf, Staged)>);

impl Outputs {
    /// Writes what will replace the file at `path`, or the one that it links to. Devices and pipes are written
    /// at once, in place.
    pub fn add(&mut self, path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
        self.add_parts(path, &[contents])
    }

    /// [`add`](Self::add), for contents in pieces.
    pub fn add_parts(&mut self, path: &Path, parts: &[impl AsRef<[u8]>]) -> Result<()> {
        let written = destination(path).and_then(|destination| match destination {
            Destination::Stdout => {
                parts.iter().try_for_each(|part| stream(io::stdout().lock(), part.as_ref()))
            }
            Destination::Stream => {
                let file = OpenOptions::new().append(true).open(path)?;
                parts.iter().try_for_each(|part| stream(&file, part.as_ref()))
            }
            Destination::File(real) => {
                Staged::write(&real, parts).map(|file| self.0.push((path.into(), file)))
            }
        });
        written.map_err(cannot_write(path))
    }

    /// Gives every file its name.
    pub fn commit(self) -> Result<()> {
        let mut ready = Vec::new();
        for (number, (path, file)) in self.0.into_iter().enumerate() {
            ready.push((file.ready(number).map_err(cannot_write(&path))?, path));
        }
        for (file, path) in ready {
            file.commit().map_err(cannot_write(&path))?;
            tracing::info!(path = %path.display(), "wrote");
        }
        Ok(())
    }
}

/// Writes to a pipe or a device, whose reader may leave early.
pub fn stream(mut writer: impl Write, contents: &[u8]) -> io::Result<()> {
    match writer.write_all(contents).and_then(|()| writer.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_link_stands_for_its_target() {
        let folder = tempfile::tempdir().unwrap();
        let (link, target) = (folder.path().join("link"), folder.path().join("target"));
        std::os::unix::fs::symlink("target", &link).unwrap();
        write(&link, "text").unwrap();
        assert!(link.is_symlink());
        assert_eq!(fs::read_to_string(&target).unwrap(), "text");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
        assert!(check_paths([&target], [&link]).is_err());
        assert!(check_paths([&target], [folder.path().join("other")]).is_ok());
    }
}
