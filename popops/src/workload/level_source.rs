//! Where a histogram's levels come from.

use std::borrow::Cow;
use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{LoadError, Loader, Number};
use crate::levels::{Levels, LevelsError};

/// In RON: a list, a string as for `--levels`, or `(sorted: [...])` for any order with duplicates kept.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum LevelSource {
    Given(Levels),
    /// A tensor file that holds a vector, or a text file of numbers.
    File(PathBuf),
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct AnyOrder {
    sorted: Vec<f64>,
}

impl FromStr for LevelSource {
    type Err = LevelsError;

    fn from_str(text: &str) -> Result<Self, LevelsError> {
        // No number ends in a point and letters, or starts as these paths do.
        let extension = Path::new(text).extension().and_then(|extension| extension.to_str());
        let has_extension =
            extension.is_some_and(|end| end.len() > 1 && end.chars().all(char::is_alphabetic));
        if has_extension || ["/", "./", "../"].iter().any(|start| text.starts_with(start)) {
            Ok(Self::File(text.into()))
        } else {
            text.parse().map(Self::Given)
        }
    }
}

impl LevelSource {
    /// The levels, which `loader` reads if they are in a file.
    pub fn load(&self, loader: &dyn Loader) -> Result<Cow<'_, Levels>, LoadError> {
        match self {
            Self::Given(levels) => Ok(Cow::Borrowed(levels)),
            Self::File(path) => loader.levels(path).map(Cow::Owned),
        }
    }
}

impl Number {
    /// These numbers as levels, with integers kept exact.
    pub fn levels(numbers: impl IntoIterator<Item = Self>) -> Result<Levels, LevelsError> {
        Levels::exact(numbers.into_iter().map(|number| (number.to_f64(), number.whole())))
    }
}

/// The levels as they were given.
fn numbers(levels: &Levels) -> Vec<Number> {
    let exact = |(&value, whole): (&f64, Option<i128>)| match whole {
        Some(whole) => u64::try_from(whole).map_or(Number::Signed(whole as i64), Number::Unsigned),
        None => Number::Float(value),
    };
    levels.values().iter().zip(levels.long_integers()).map(exact).collect()
}

impl Serialize for LevelSource {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::File(path) => serializer.collect_str(&path.display()),
            Self::Given(levels) => match numbers(levels) {
                numbers if numbers.windows(2).all(|pair| pair[0] != pair[1]) => numbers.serialize(serializer),
                _ => AnyOrder { sorted: levels.values().to_vec() }.serialize(serializer),
            },
        }
    }
}

impl<'de> Deserialize<'de> for LevelSource {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Spelling)
    }
}

struct Spelling;

impl<'de> Visitor<'de> for Spelling {
    type Value = LevelSource;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of levels, or a string such as \"pow2:-24:14\" or \"levels.npy\"")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<LevelSource, E> {
        text.parse().map_err(E::custom)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<LevelSource, A::Error> {
        let values = Vec::<Number>::deserialize(SeqAccessDeserializer::new(items))?;
        Number::levels(values).map(LevelSource::Given).map_err(Error::custom)
    }

    fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<LevelSource, A::Error> {
        let AnyOrder { sorted } = AnyOrder::deserialize(MapAccessDeserializer::new(fields))?;
        Levels::sorted(sorted).map(LevelSource::Given).map_err(Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ron_text::{parse, to_line};

    #[test]
    fn every_form_reads_back_equal() {
        for text in [
            "[-inf, 0.1, 7]",
            "\"pow2:-2:2\"",
            "\"data/levels.npy\"",
            "(sorted: [7, 0.5, 7])",
            "[-9007199254740993, 9007199254740992, 9007199254740993]",
            "\"levels.txt\"",
        ] {
            let levels: LevelSource = parse(text, "levels").unwrap();
            assert_eq!(parse::<LevelSource>(&to_line(&levels).unwrap(), "levels").unwrap(), levels);
        }
        assert!(parse::<LevelSource>("[7, 7]", "levels").is_err());
    }
}
