//! Where an input's data comes from.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{StoredType, typed_list};

/// A path, or `random:TYPE:SHAPE`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
#[allow(missing_docs)]
pub enum Source {
    File(PathBuf),
    Random { dtype: StoredType, shape: Vec<usize> },
}

/// A `random:` source that is misspelled or too large.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cannot generate `{text}`: {cause}")]
pub struct BadSource {
    text: String,
    cause: String,
}

impl FromStr for Source {
    type Err = BadSource;

    fn from_str(text: &str) -> Result<Self, BadSource> {
        let Some(random) = text.strip_prefix("random:") else { return Ok(Self::File(text.into())) };
        let bad = |cause: &dyn fmt::Display| BadSource { text: text.to_owned(), cause: cause.to_string() };
        let misspelled = || bad(&"write a type and a shape, as in random:f16:1024x4096");
        let (dtype, shape) = random.split_once(':').ok_or_else(misspelled)?;
        let dtype: StoredType = dtype.parse().map_err(|cause| bad(&cause))?;
        if !Self::can_draw(dtype) {
            return Err(bad(&format_args!("draw {} and convert it, with --dtype {dtype}", dtype.on_chip())));
        }
        let shape = match shape {
            "scalar" | "()" | "[]" => Some(Vec::new()),
            _ => lengths(shape),
        };
        let shape = shape.ok_or_else(misspelled)?;
        sim::element_count(&shape).map_err(|cause| bad(&cause))?;
        Ok(Self::Random { dtype, shape })
    }
}

impl Source {
    /// Floats are drawn only in the chip's own types.
    pub(crate) fn can_draw(dtype: StoredType) -> bool {
        dtype.is_native() || dtype.integers().is_some()
    }
}

/// Reads `16x64`, `16,64` or `(16, 64)`.
fn lengths(text: &str) -> Option<Vec<usize>> {
    const TIMES: [char; 4] = ['x', 'X', '×', '*'];
    let items = if text.contains(TIMES) {
        text.split(TIMES).collect()
    } else {
        Vec::from_iter(typed_list::items(text))
    };
    // In 50,000 the comma marks thousands.
    let length = |item: &&str| item.trim().parse().ok().filter(|_| item.len() == 1 || !item.starts_with('0'));
    items.iter().map(length).collect::<Option<Vec<_>>>().filter(|shape| !shape.is_empty())
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::Random { dtype, shape } if shape.is_empty() => write!(f, "random:{dtype}:scalar"),
            Self::Random { dtype, shape } => {
                write!(
                    f,
                    "random:{dtype}:{}",
                    shape.iter().map(usize::to_string).collect::<Vec<_>>().join("x")
                )
            }
        }
    }
}

impl TryFrom<String> for Source {
    type Error = BadSource;

    fn try_from(text: String) -> Result<Self, BadSource> {
        text.parse()
    }
}

impl From<Source> for String {
    fn from(source: Source) -> Self {
        source.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shape_is_read_as_it_is_typed() {
        for text in ["f16:16x64", "float16:16,64", "half:(16, 64)", "F16:[16,64]", "fp16:16 × 64"] {
            assert_eq!(format!("random:{text}").parse::<Source>().unwrap().to_string(), "random:f16:16x64");
        }
        for text in ["f16:", "f16:16x", "f16:50,000", "f16:8x50,257", "f16:-1", "float:8", "bf16:8"] {
            assert!(format!("random:{text}").parse::<Source>().is_err(), "{text}");
        }
    }
}
