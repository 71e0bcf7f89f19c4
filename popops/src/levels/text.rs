//! Levels as people write them: on a command line, or in a text file.

use std::str::FromStr;

use super::{Levels, LevelsError, MAX_LEVELS};
use crate::typed_list;

/// Characters of a wrong item that a message shows.
const SHOWN: usize = 40;

impl Levels {
    /// Reads the text of a file: a list as for `--levels`, or a level a line. A comment, from `# ` on, is left
    /// out, and so is a heading.
    pub fn from_file_text(text: &str) -> Result<Self, LevelsError> {
        let mut is_first = true;
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let lines = text.split(['\n', '\r']).map(|line| {
            // A spreadsheet's `#N/A` is a missing level, and no comment.
            let line = line.split("# ").next().unwrap_or_default().trim();
            let line = if line == "#" { "" } else { line };
            let is_heading = is_first
                && line.trim_start_matches('"').starts_with(char::is_alphabetic)
                && !line.contains(|c: char| c.is_ascii_digit())
                && typed_list::items(line).all(|item| level(item).is_none());
            is_first &= line.is_empty();
            if is_heading { "" } else { line }
        });
        let text = lines.collect::<Vec<_>>().join("\n");
        if text.trim_start().starts_with(char::is_alphabetic) && text.contains(':') {
            return text.parse();
        }
        let levels = listed(&text, |item| {
            let before = &text[..item.as_ptr().addr() - text.as_ptr().addr()];
            let found = item.chars().take(SHOWN).collect::<String>().escape_debug().to_string();
            LevelsError::Line { line: before.split('\n').count(), found }
        });
        match (levels, columns(&text)) {
            (Err(word @ LevelsError::Line { .. }), _) => Err(word),
            (_, Some(columns)) => Err(columns),
            (levels, None) => levels,
        }
    }
}

/// Refuses a table, whose columns would be interleaved. A list in brackets may wrap, as NumPy's do.
fn columns(text: &str) -> Option<LevelsError> {
    if text.trim_start().starts_with(['[', '(', '{']) {
        return None;
    }
    let is_row = |line: &str| typed_list::items(line).filter(|item| !item.is_empty()).nth(1).is_some();
    let mut rows = (1..).zip(text.lines()).filter(|(_, line)| is_row(line));
    Some(LevelsError::Columns(rows.next()?.0, rows.next()?.0))
}

/// The nearest `f64` and, if the item is written as an integer, that integer.
fn level(item: &str) -> Option<(f64, Option<i128>)> {
    let item = item.trim_matches('"').replace('−', "-");
    Some((item.parse().ok()?, item.parse().ok()))
}

fn listed(text: &str, refusal: impl Fn(&str) -> LevelsError) -> Result<Levels, LevelsError> {
    let levels = typed_list::items(text).map(|item| level(item).ok_or_else(|| refusal(item)));
    Levels::exact(levels.collect::<Result<Vec<_>, _>>()?)
}

fn field<T: FromStr>(text: &str, expected: &'static str, fits: fn(&T) -> bool) -> Result<T, LevelsError> {
    let value = text.trim().parse().ok().filter(fits);
    value.ok_or_else(|| LevelsError::Syntax { found: text.to_owned(), expected })
}

impl FromStr for Levels {
    type Err = LevelsError;

    fn from_str(text: &str) -> Result<Self, LevelsError> {
        let end = |text| field(text, "a finite number", |end: &f64| end.is_finite());
        let exponent =
            |text| field(text, "an exponent from -1022 to 1023", |e: &i64| (-1022..1024).contains(e));
        match text.trim().split(':').collect::<Vec<_>>()[..] {
            ["even", low, high, count] => {
                let (low, high) = (end(low)?, end(high)?);
                let gaps = field(count, "a count of 2 or more", |&count: &usize| count > 1)? - 1;
                if gaps >= MAX_LEVELS {
                    return Err(LevelsError::TooMany(gaps + 1));
                }
                // The same operations as `numpy.linspace`, and so the same levels.
                let step = (high - low) / gaps as f64;
                Self::new(Vec::from_iter((0..gaps).map(|index| index as f64 * step + low).chain([high])))
            }
            ["pow2", first, last] => {
                let power = |exponent: i64| f64::from_bits(((exponent + 1023) as u64) << 52);
                let (first, last) = (exponent(first)?, exponent(last)?);
                if first > last {
                    return Err(LevelsError::NotIncreasing { previous: power(first), next: power(last) });
                }
                Self::new(Vec::from_iter((first..=last).map(power)))
            }
            _ => listed(text, |item| LevelsError::Syntax { found: item.to_owned(), expected: "a number" }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_is_read_as_python_and_numpy_print_it() {
        for text in
            ["[-1, 0.5, 2]", "(-1,0.5,2,)", "[-1.   0.5  2. ]", "-1;0.5;2", "−1 .5 2e0", "[[-1, 0.5, 2]]"]
        {
            assert_eq!(text.parse::<Levels>().unwrap().values(), [-1.0, 0.5, 2.0], "{text}");
        }
    }

    #[test]
    fn a_file_may_have_comments_and_a_heading() {
        for text in [
            "-inf\n0.5\n2\n",
            "edge\r-inf\r0.5\r2",
            "\u{feff}upper edge\r\n-inf\r\n\r\n\"0.5\"\r\n2",
            "# 3 edges\n-inf # first\n5.000000000000000000e-01\n2\n",
            "[\n  -Infinity,\n  0.5,\n  2\n]\n",
        ] {
            assert_eq!(Levels::from_file_text(text).unwrap().values(), [-f64::INFINITY, 0.5, 2.0], "{text}");
        }
        assert_eq!(Levels::from_file_text("pow2:0:1\n").unwrap().values(), [1.0, 2.0]);
    }

    #[test]
    fn columns_are_refused_but_a_list_in_brackets_may_wrap() {
        for text in ["low high\n0 1\n2 3\n", "\n0\t5\n1\t4", "# a\n0,1,\n2,3,\n"] {
            assert!(matches!(Levels::from_file_text(text), Err(LevelsError::Columns(2, 3))), "{text}");
        }
        for text in ["[0. 1.\n 2. 3.]\n", "[0, 1,\n 2, 3]", "0 1 2 3\n", "0,\n1,\n2,\n3"] {
            assert_eq!(Levels::from_file_text(text).unwrap().values(), [0.0, 1.0, 2.0, 3.0], "{text}");
        }
    }

    #[test]
    fn decimal_commas_and_stray_words_are_refused_by_line() {
        for (text, line) in
            [("1,5\n7,9\n", 1), ("# a\n1\nfive\n", 3), ("O.5\n1\n", 1), ("0,5;1,5", 1), ("#N/A\n1", 1)]
        {
            let error = Levels::from_file_text(text).unwrap_err();
            assert!(
                matches!(error, LevelsError::Line { line: found, .. } if found == line),
                "{text}: {error}"
            );
        }
    }
}
