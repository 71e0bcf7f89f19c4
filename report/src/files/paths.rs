//! Where outputs go, and whether they may.

use std::collections::HashMap;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::{Result, WriteError, cannot_write};

/// As many as Linux follows.
const MAX_LINKS: usize = 40;
/// Leaves room for an extension and a temporary suffix within the usual 255 bytes.
const MAX_STEM_BYTES: usize = 200;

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
        let found = destination(output.as_ref()).map_err(cannot_write(output.as_ref()))?;
        if let Destination::File(real) = found
            && let Some(other) = taken.insert(real, format!("the output {shown}"))
        {
            return Err(WriteError::Taken { path: output.as_ref().to_owned(), other });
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
            Some(first) => Err(WriteError::SameName { first, second: name.to_owned(), path }),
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

pub enum Destination {
    Stdout,
    /// A device, a pipe or an open descriptor, which renaming would destroy or miss.
    Stream,
    /// A regular file, or the place for one, with links followed.
    File(PathBuf),
}

pub fn destination(path: &Path) -> io::Result<Destination> {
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
}
