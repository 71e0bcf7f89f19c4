//! Cuts text into statements.

use std::sync::Arc;

use crate::asm::source::Source;
use crate::asm::{Error, Place, Problem, limits};

/// A label, a brace, or a directive, instruction or macro call with its operands.
#[derive(Clone)]
pub(super) struct Statement {
    pub(super) text: String,
    pub(super) place: Arc<Place>,
}

pub(super) fn is_name_part(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '.' | '$')
}

/// The name or number that `text` starts with, and what follows it.
pub(super) fn first_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.split_at(text.find(|c| !is_name_part(c)).unwrap_or(text.len()));
    (word, rest.trim_start())
}

/// Each character of `text` that is outside quotes, with its position. The quotes themselves are left out.
pub(super) fn unquoted(text: &str) -> impl Iterator<Item = (usize, char)> {
    let (mut is_quoted, mut is_escaped) = (false, false);
    text.char_indices().filter(move |&(_, c)| {
        let toggles = c == '"' && !is_escaped;
        (is_quoted, is_escaped) = (is_quoted ^ toggles, is_quoted && c == '\\' && !is_escaped);
        !is_quoted && !toggles
    })
}

/// The parts of `text` between commas.
pub(super) fn operands(text: &str) -> Vec<&str> {
    let ends = unquoted(text).filter(|&(_, c)| c == ',').map(|(at, _)| at);
    let mut start = 0;
    let part = |end: usize| text[std::mem::replace(&mut start, end + 1)..end].trim();
    ends.chain((!text.is_empty()).then_some(text.len())).map(part).collect()
}

/// Adds the statements of a line that has no comment.
pub(super) fn split(line: &str, place: &Arc<Place>, into: &mut Vec<Statement>) {
    let mut push = |text: &str| {
        if !text.trim().is_empty() {
            into.push(Statement { text: text.trim().to_owned(), place: place.clone() });
        }
    };
    let (mut start, mut may_be_label) = (0, true);
    for (at, c) in unquoted(line) {
        match c {
            ';' => push(&line[start..at]),
            '{' | '}' => [&line[start..at], &line[at..=at]].into_iter().for_each(&mut push),
            ':' if std::mem::take(&mut may_be_label) && first_word(line[start..at].trim()).1.is_empty() => {
                push(&line[start..=at]);
            }
            _ => continue,
        }
        (start, may_be_label) = (at + 1, true);
    }
    push(&line[start..]);
}

/// A line without its comments. `is_open` says whether a `/*` is waiting for its end.
fn uncommented(mut line: &str, is_open: &mut bool) -> String {
    let mut kept = String::new();
    loop {
        if *is_open {
            let Some((_, rest)) = line.split_once("*/") else { return kept };
            (line, *is_open) = (rest, false);
        }
        let starts_comment = |&at: &usize| ["#", "//", "/*"].iter().any(|mark| line[at..].starts_with(mark));
        let (code, comment) =
            line.split_at(unquoted(line).map(|(at, _)| at).find(starts_comment).unwrap_or(line.len()));
        kept.extend([code, " "]);
        let Some(rest) = comment.strip_prefix("/*") else { return kept };
        (line, *is_open) = (rest, true);
    }
}

/// The line and the file that a marker such as `# 12 "a.S" 2` names.
fn line_marker(line: &str) -> Option<(u32, String)> {
    let (number, rest) = line.strip_prefix("# ")?.split_once(" \"")?;
    Some((number.parse().ok()?, rest.rsplit_once('"')?.0.replace("\\\"", "\"").replace("\\\\", "\\")))
}

pub(super) fn statements(source: &Source) -> Result<Vec<Statement>, Error> {
    let (mut all, mut file, mut number) = (Vec::new(), Arc::from(source.name.as_str()), 1);
    let mut open_comment = None;
    for line in source.text.lines() {
        if let Some((marked, name)) = line_marker(line).filter(|_| source.is_preprocessed) {
            (number, file) = (marked, name.into());
            continue;
        }
        let place = Arc::new(Place { file: Arc::clone(&file), line: number, called_from: None });
        let directive = line.trim_start().strip_prefix('#').map(|rest| first_word(rest).0);
        let mut is_open = open_comment.is_some();
        if let Some(word @ ("include" | "define" | "if" | "ifdef" | "ifndef")) =
            directive.filter(|_| !is_open)
        {
            return Err(Problem::NotPreprocessed(format!("#{word}")).at(&place));
        }
        split(&uncommented(line, &mut is_open), &place, &mut all);
        if all.len() > limits::STATEMENTS {
            return Err(Problem::TooLong.at(&place));
        }
        (open_comment, number) = (open_comment.or(Some(place)).filter(|_| is_open), number.saturating_add(1));
    }
    open_comment.map_or(Ok(all), |place| Err(Problem::Unclosed("/*").at(&place)))
}
