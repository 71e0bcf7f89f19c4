//! RON as people type it, with mistakes shown in place.

use std::path::{Path, PathBuf};

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use ron::error::{Position, SpannedError};
use ron::extensions::Extensions;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::ron_seek::Seek;

/// One level of a nested program spends several of ron's.
const RECURSION_LIMIT: usize = 8 * sim::limits::NESTING;

/// Why RON could not be read or written.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum RonError {
    #[error("cannot read {}: {cause}", path.display())]
    Read { path: PathBuf, cause: std::io::Error },
    #[error("{} is not UTF-8 text, from line {line} on; save it as UTF-8", path.display())]
    Encoding { path: PathBuf, line: usize },
    #[error("{origin} has {format} format version {found}, and this ipusim reads versions up to {newest}")]
    Version { origin: String, format: &'static str, found: u32, newest: u32 },
    /// `report` holds the message, the place and the underlined text. Lines and columns count from 1.
    #[error("{report}")]
    Mistake { origin: String, line: usize, column: usize, report: String },
    #[error("{origin} contradicts itself: {cause}")]
    Inconsistent { origin: String, cause: &'static str },
    #[error("cannot write RON: {0}")]
    Write(ron::Error),
}

/// Whether a target, plan or mapping is a file rather than a word.
pub(crate) fn names_file(setting: &str) -> bool {
    setting.to_lowercase().ends_with(".ron")
}

/// Reads a plan or a mapping. Neither is a struct, so version 1 is the bare value, and any version may be written
/// as `(version: 1, value: ...)`.
pub(crate) fn read_bare<T: DeserializeOwned>(
    path: &Path,
    format: &'static str,
    newest: u32,
) -> Result<T, RonError> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Wrapped<T> {
        version: u32,
        value: T,
    }
    let (text, origin) = (read_text(path)?, path.display().to_string());
    if stated_version(&text).is_none() {
        return parse(&text, &origin);
    }
    Ok(parse_versioned(&text, &origin, format, newest, |own: &Wrapped<T>| Some(own.version))?.value)
}

/// The text of the file at `path`, which must be UTF-8.
pub fn read_text(path: &Path) -> Result<String, RonError> {
    let bytes = std::fs::read(path).map_err(|cause| RonError::Read { path: path.into(), cause })?;
    String::from_utf8(bytes).map_err(|error| {
        let good = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        RonError::Encoding { path: path.into(), line: good.split(|&byte| byte == b'\n').count() }
    })
}

/// The mistake that `seek` describes, if `text` has its place.
pub(crate) fn underline(text: &str, origin: &str, seek: Seek) -> Option<RonError> {
    let text = text.trim_start_matches('\u{feff}');
    let error = options().from_str_seed(text, seek).err()?;
    matches!(error.code, ron::Error::Message(_)).then(|| locate(&error, text, origin))
}

/// The text of a file that was read before, for [`underline`]. A pipe cannot be read twice.
pub(crate) fn read_again(path: &Path) -> Option<String> {
    path.is_file().then(|| read_text(path).ok())?
}

/// Parses `text`, which errors call `origin`. A byte-order mark and `Some(...)` are optional.
pub fn parse<T: DeserializeOwned>(text: &str, origin: &str) -> Result<T, RonError> {
    let text = text.trim_start_matches('\u{feff}');
    options().from_str(text).map_err(|error| locate(&error, text, origin))
}

/// [`parse`] for a `format` whose `version` field, if it is there, must be from 1 to `newest`.
pub(crate) fn parse_versioned<T: DeserializeOwned>(
    text: &str,
    origin: &str,
    format: &'static str,
    newest: u32,
    version: impl Fn(&T) -> Option<u32>,
) -> Result<T, RonError> {
    let parsed = parse(text, origin);
    // A newer file may not parse at all, and then its version is the better explanation.
    let found = parsed.as_ref().map_or_else(|_| stated_version(text), version);
    match found.filter(|found| !(1..=newest).contains(found)) {
        Some(found) => Err(RonError::Version { origin: origin.to_owned(), format, found, newest }),
        None => parsed,
    }
}

/// The `version` field of `text`, whatever its other fields and the name of its struct.
fn stated_version(text: &str) -> Option<u32> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    parse::<ron::Value>(text, "").ok()?.into_rust().ok().map(|Versioned { version }| version)
}

/// Indented text that ends in a newline.
pub(crate) fn to_text<T: Serialize>(value: &T) -> Result<String, RonError> {
    indented(value, 3)
}

/// Indented text that ends in a newline, with one line for each item of a field's list.
pub(crate) fn to_shallow_text<T: Serialize>(value: &T) -> Result<String, RonError> {
    indented(value, 2)
}

/// Text that ends in a newline, with a line for each item down to `depth`.
pub(crate) fn indented<T: Serialize>(value: &T, depth: usize) -> Result<String, RonError> {
    let layout = ron::ser::PrettyConfig::new().new_line("\n").depth_limit(depth);
    options().to_string_pretty(value, layout).map(|text| text + "\n").map_err(RonError::Write)
}

/// Compact text on one line.
pub fn to_line<T: Serialize>(value: &T) -> Result<String, RonError> {
    options().to_string(value).map_err(RonError::Write)
}

fn options() -> ron::Options {
    ron::Options::default()
        .with_default_extension(Extensions::IMPLICIT_SOME | Extensions::UNWRAP_VARIANT_NEWTYPES)
        .with_recursion_limit(RECURSION_LIMIT)
}

fn locate(error: &SpannedError, text: &str, origin: &str) -> RonError {
    let end = byte_offset(text, error.span.end);
    let start = byte_offset(text, error.span.start).min(end);
    // ron's span may begin with the white space before the mistake.
    let start = end - text[start..end].trim_start().len();
    let snippet = Snippet::source(text).path(origin).annotation(AnnotationKind::Primary.span(start..end));
    let title = match &error.code {
        ron::Error::ExceededRecursionLimit => "the text nests too deeply".to_owned(),
        code => code.to_string(),
    };
    let group = Level::ERROR.no_name().primary_title(title).element(snippet);
    let before = &text[..start];
    RonError::Mistake {
        origin: origin.to_owned(),
        line: before.split('\n').count(),
        column: before.chars().rev().take_while(|&c| c != '\n').count() + 1,
        report: Renderer::plain().render(&[group]),
    }
}

/// ron counts columns in characters, and the renderer in bytes.
fn byte_offset(text: &str, position: Position) -> usize {
    let line: usize = text.split_inclusive('\n').take(position.line.saturating_sub(1)).map(str::len).sum();
    line + text[line..].chars().take(position.col.saturating_sub(1)).map(char::len_utf8).sum::<usize>()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, PartialEq, Serialize, serde::Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Sample {
        name: String,
        tiles: Option<u32>,
    }

    #[test]
    fn reads_what_people_type_and_what_it_writes() {
        let sample: Sample =
            parse("\u{feff}// a\r\n(\r\n name: \"é\", /* b */ tiles: 4,\r\n)\r\n", "a").unwrap();
        assert_eq!(sample, Sample { name: "é".into(), tiles: Some(4) });
        assert_eq!(to_line(&sample).unwrap(), "(name:\"é\",tiles:4)");
        assert_eq!(parse::<Sample>(&to_text(&sample).unwrap(), "a").unwrap(), sample);
    }

    #[test]
    fn a_mistake_is_placed_and_underlined() {
        let report = parse::<Sample>("(\r\n name: \"é\", tils: 4)", "a.ron").unwrap_err().to_string();
        for part in ["a.ron:2:13", "^^^^", "`tiles`"] {
            assert!(report.contains(part), "{report}");
        }
    }

    #[test]
    fn every_truncation_is_an_error() {
        let text = "(\r\n\tname: \"é漢\",\n tiles: 4,\n)";
        for (end, _) in text.char_indices() {
            assert!(matches!(parse::<Sample>(&text[..end], "a"), Err(RonError::Mistake { .. })));
        }
    }
}
