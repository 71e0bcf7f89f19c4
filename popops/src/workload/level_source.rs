//! Where a histogram's levels come from.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::levels::{Levels, LevelsError};

/// In RON: a list, a string as for `--levels`, or `(sorted: [...])` for any order with duplicates kept.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum LevelSource {
    Given(Levels),
    /// A `.npy` file that holds a vector.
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
        if text.to_lowercase().ends_with(".npy") {
            Ok(Self::File(text.into()))
        } else {
            text.parse().map(Self::Given)
        }
    }
}

impl Serialize for LevelSource {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::File(path) => serializer.collect_str(&path.display()),
            Self::Given(levels) if levels.values().is_sorted_by(|a, b| a < b) => {
                levels.values().serialize(serializer)
            }
            Self::Given(levels) => AnyOrder { sorted: levels.values().to_vec() }.serialize(serializer),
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
        let values = Vec::<f64>::deserialize(SeqAccessDeserializer::new(items))?;
        Levels::new(values).map(LevelSource::Given).map_err(Error::custom)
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
        for text in ["[-inf, 0.1, 7]", "\"pow2:-2:2\"", "\"data/levels.npy\"", "(sorted: [7, 0.5, 7])"] {
            let levels: LevelSource = parse(text, "levels").unwrap();
            assert_eq!(parse::<LevelSource>(&to_line(&levels).unwrap(), "levels").unwrap(), levels);
        }
        assert!(parse::<LevelSource>("[7, 7]", "levels").is_err());
    }
}
