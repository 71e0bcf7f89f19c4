//! Standard output, and files that are written whole or not at all.

mod paths;

use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use anyhow::{Context, Result};
use atomic_write_file::AtomicWriteFile;

use paths::{Destination, destination};
pub use paths::{check_paths, paths_in};

/// Writes to standard output. Unlike `print!`, it lets the reader leave early.
pub fn print(text: impl AsRef<[u8]>) -> Result<()> {
    stream(io::stdout().lock(), text.as_ref()).context("cannot write to standard output")
}

/// Prints `value` as one JSON object.
pub fn print_json(value: &impl serde::Serialize) -> Result<()> {
    print(serde_json::to_string_pretty(value)? + "\n")
}

/// Replaces the file at `path`, or the one that it links to. Devices and pipes are written in place.
pub fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    write_parts(path, &[contents.as_ref()])
}

/// [`write()`], for contents in pieces.
pub fn write_parts(path: &Path, parts: &[&[u8]]) -> Result<()> {
    let written = destination(path).and_then(|destination| match destination {
        Destination::Stdout => parts.iter().try_for_each(|part| stream(io::stdout().lock(), part)),
        Destination::Stream => {
            let file = OpenOptions::new().append(true).open(path)?;
            parts.iter().try_for_each(|part| stream(&file, part))
        }
        Destination::File(path) => replace(&path, parts),
    });
    written.with_context(|| format!("cannot write {}", path.display()))?;
    tracing::info!(path = %path.display(), "wrote");
    Ok(())
}

fn replace(path: &Path, parts: &[&[u8]]) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    if replace_without_sync(path, parts).is_ok() {
        return Ok(());
    }
    // Some file systems lack unnamed files. Any other failure recurs here, and is reported.
    let mut file = AtomicWriteFile::open(path)?;
    parts.iter().try_for_each(|part| file.write_all(part))?;
    file.commit()
}

/// `AtomicWriteFile` waits for the disk three times, which can take longer than a whole run. The file
/// has no name until it is complete, so a process that is killed or runs out of space leaves nothing.
#[cfg(target_os = "linux")]
fn replace_without_sync(path: &Path, parts: &[&[u8]]) -> io::Result<()> {
    use rustix::fs::{AtFlags, CWD, OFlags, linkat};
    use std::os::{fd::AsRawFd, unix::fs::OpenOptionsExt};

    let folder = path.parent().unwrap_or(path);
    let mut file = OpenOptions::new().write(true).custom_flags(OFlags::TMPFILE.bits() as i32).open(folder)?;
    parts.iter().try_for_each(|part| file.write_all(part))?;
    let unnamed = format!("/proc/self/fd/{}", file.as_raw_fd());
    let link = |name: &Path| Ok(linkat(CWD, &unnamed, CWD, name, AtFlags::SYMLINK_FOLLOW)?);
    let Ok(old) = fs::metadata(path) else { return link(path) };
    file.set_permissions(old.permissions())?;
    // A link cannot replace a file, but a rename can.
    let beside = folder.join(format!(".ipusim-{}", std::process::id()));
    link(&beside)?;
    fs::rename(&beside, path).inspect_err(|_| drop(fs::remove_file(&beside)))
}

fn stream(mut writer: impl Write, contents: &[u8]) -> io::Result<()> {
    match writer.write_all(contents).and_then(|()| writer.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

#[cfg(all(test, unix))]
mod tests {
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
