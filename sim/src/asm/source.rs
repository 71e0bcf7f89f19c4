//! Files of assembly, and the call to the C preprocessor.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::{Error, limits};

/// What real code includes from the SDK. One header of ours stands for them all.
const SDK_HEADERS: [&str; 4] = [
    "poplar/TileConstants.hpp",
    "poplar/AvailableVTypes.h",
    "poplar/StackSizeDefs.hpp",
    "arch/gc_tile_defines.h",
];

/// One file, ready for the assembler.
pub(super) struct Source {
    pub(super) name: String,
    pub(super) text: String,
    /// If so, line markers say where each line came from.
    pub(super) is_preprocessed: bool,
}

impl Source {
    pub(super) fn plain(name: &str, text: &str) -> Self {
        Self { name: name.to_owned(), text: with_newlines(text), is_preprocessed: false }
    }

    pub(super) fn load(path: &Path, includes: &[PathBuf], defines: &[String]) -> Result<Self, Error> {
        let (name, text) = (path.display().to_string(), read(path)?);
        if path.extension().is_none_or(|extension| extension != "S") {
            return Ok(Self { name, text, is_preprocessed: false });
        }
        let text =
            preprocess(path, includes, defines).map_err(|error| Error::NoPreprocessor(error.to_string()))?;
        Ok(Self { name, text: text.map_err(Error::Preprocessor)?, is_preprocessed: true })
    }
}

/// A text file, without any byte order mark.
pub(super) fn read(path: &Path) -> Result<String, Error> {
    let text = File::open(path).and_then(read_limited);
    text.map_err(|cause| Error::Read { path: path.display().to_string(), cause: cause.to_string() })
}

fn read_limited(reader: impl Read) -> io::Result<String> {
    let mut bytes = Vec::new();
    if reader.take(limits::TEXT_BYTES as u64 + 1).read_to_end(&mut bytes)? > limits::TEXT_BYTES {
        return Err(io::Error::other(format!("the text is past the limit of {} bytes", limits::TEXT_BYTES)));
    } else if bytes.contains(&0) {
        return Err(io::Error::other("it is not UTF-8 text"));
    }
    Ok(with_newlines(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}')))
}

/// Lines may end in CR alone, and a comment must end with its line.
fn with_newlines(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// The preprocessor's output, or its complaints.
fn preprocess(path: &Path, includes: &[PathBuf], defines: &[String]) -> io::Result<Result<String, String>> {
    let sdk = tempfile::tempdir()?;
    for header in SDK_HEADERS.map(|header| sdk.path().join(header)) {
        fs::create_dir_all(header.parent().expect("it is in a folder"))?;
        fs::write(header, include_str!("sdk/constants.h"))?;
    }
    let complaints = sdk.path().join("complaints");
    // A name that starts like an option must not be taken for one.
    let plain = |path: &Path| match path.as_os_str().as_encoded_bytes() {
        [] | [b'-' | b'@', ..] => Path::new(".").join(path),
        _ => path.to_owned(),
    };
    let folders = includes.iter().map(|folder| plain(folder)).chain([sdk.path().to_owned()]);
    let mut child = Command::new("cc")
        .args(["-E", "-x", "assembler-with-cpp", "-fno-dollars-in-identifiers", "-nostdinc", "-undef", "-w"])
        .args(["-D__IPU__", "-D__IPU_ARCH_VERSION__=2"])
        .args(defines.iter().map(|define| format!("-D{define}")))
        .args(folders.flat_map(|folder| ["-I".into(), folder]))
        .arg(plain(path))
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(File::create(&complaints)?)
        .spawn()?;
    let text = read_limited(child.stdout.take().expect("it is piped"));
    Ok(match (child.wait()?.success(), text) {
        (_, Err(error)) => Err(format!("{}: {error}", path.display())),
        (true, Ok(text)) => Ok(text),
        (false, _) => Err(read_limited(File::open(complaints)?)?.trim_end().to_owned()),
    })
}
