//! Standard output, and files that are written whole or not at all.

use std::collections::HashMap;
use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use atomic_write_file::AtomicWriteFile;

/// As many as Linux follows.
const MAX_LINKS: usize = 40;
/// Leaves room for an extension and a temporary suffix within the usual 255 bytes.
const MAX_STEM_BYTES: usize = 200;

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

/// Refuses an output that is a folder, an input or another output, however each is spelled.
pub fn check_paths(
    inputs: impl IntoIterator<Item = impl AsRef<Path>>,
    outputs: impl IntoIterator<Item = impl AsRef<Path>>,
) -> Result<()> {
    let mut taken = HashMap::new();
    for input in inputs {
        if let Ok(real) = fs::canonicalize(&input) {
            taken.insert(real, format!("the input {}", input.as_ref().display()));
        }
    }
    for output in outputs {
        let shown = output.as_ref().display();
        let found = destination(output.as_ref()).with_context(|| format!("cannot write {shown}"))?;
        if let Destination::File(real) = found
            && let Some(other) = taken.insert(real, format!("the output {shown}"))
        {
            bail!("cannot write {shown}: it is also {other}");
        }
    }
    Ok(())
}

/// A path directly inside `folder` for each name. Names that differ only in case collide, as they do
/// on some file systems.
pub fn paths_in(
    folder: &Path,
    names: impl IntoIterator<Item = impl AsRef<str>>,
    extension: &str,
) -> Result<Vec<PathBuf>> {
    let mut taken = HashMap::new();
    let place = |name: &str, taken: &mut HashMap<String, String>| {
        let path = folder.join(format!("{}.{extension}", safe_stem(name)));
        match taken.insert(path.to_string_lossy().to_lowercase(), name.to_owned()) {
            Some(other) => {
                bail!("outputs {other:?} and {name:?} would both be written to {}", path.display())
            }
            None => Ok(path),
        }
    };
    names.into_iter().map(|name| place(name.as_ref(), &mut taken)).collect()
}

fn safe_stem(name: &str) -> String {
    let keep = |at, c: char| c.is_alphanumeric() || (at > 0 && matches!(c, '.' | '-'));
    let mut stem: String = name.char_indices().map(|(at, c)| if keep(at, c) { c } else { '_' }).collect();
    stem.truncate(stem.floor_char_boundary(MAX_STEM_BYTES));
    if stem.is_empty() { "_".into() } else { stem }
}

enum Destination {
    Stdout,
    /// A device, a pipe or an open descriptor, which renaming would destroy or miss.
    Stream,
    /// A regular file, or the place for one, with links followed.
    File(PathBuf),
}

fn destination(path: &Path) -> io::Result<Destination> {
    match fs::metadata(path) {
        Ok(found) if found.is_dir() => return Err(ErrorKind::IsADirectory.into()),
        Ok(found) if !found.is_file() => return Ok(Destination::Stream),
        _ => {}
    }
    let mut path = std::path::absolute(path)?;
    for _ in 0..MAX_LINKS {
        if path == Path::new("/dev/stdout") {
            return Ok(Destination::Stdout);
        }
        if path.starts_with("/dev/fd") || path.starts_with("/proc") {
            return Ok(Destination::Stream);
        }
        match fs::read_link(&path) {
            Ok(target) => path = path.with_file_name(target),
            Err(_) => return Ok(Destination::File(real_path(&path))),
        }
    }
    Err(io::Error::other("too many levels of symbolic links"))
}

/// Like `canonicalize`, for a path whose last parts may not exist yet.
fn real_path(path: &Path) -> PathBuf {
    let resolve = |above| Some(fs::canonicalize(above).ok()?.join(path.strip_prefix(above).ok()?));
    path.ancestors().skip(1).find_map(resolve).unwrap_or_else(|| path.into())
}

fn stream(mut writer: impl Write, contents: &[u8]) -> io::Result<()> {
    match writer.write_all(contents).and_then(|()| writer.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_inside_the_folder() {
        let paths = paths_in(Path::new("out"), ["../up", "/a/b:0", "", "fc.w"], "npy").unwrap();
        assert_eq!(
            paths,
            ["out/_._up.npy", "out/_a_b_0.npy", "out/_.npy", "out/fc.w.npy"].map(PathBuf::from)
        );
        let error = paths_in(Path::new("out"), ["a/b", "A:b"], "npy").unwrap_err().to_string();
        assert!(error.contains("\"a/b\" and \"A:b\""), "{error}");
    }

    #[cfg(unix)]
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
