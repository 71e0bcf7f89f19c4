//! Where an input's data comes from.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use sim::DType;

/// A path, or `random:TYPE:SHAPE`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
#[allow(missing_docs)]
pub enum Source {
    File(PathBuf),
    Random { dtype: DType, shape: Vec<usize> },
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
        let dtype = dtype.parse().map_err(|cause| bad(&cause))?;
        let shape: Vec<usize> = match shape {
            "scalar" => Vec::new(),
            _ => shape.split('x').map(str::parse).collect::<Result<_, _>>().map_err(|_| misspelled())?,
        };
        sim::element_count(&shape).map_err(|cause| bad(&cause))?;
        Ok(Self::Random { dtype, shape })
    }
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
