//! The axes that an operation reduces, as people write them.

use std::fmt;
use std::str::FromStr;

use serde::de::value::SeqAccessDeserializer;
use serde::de::{Error, SeqAccess, Unexpected, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::ops::axes::distinct;
use crate::typed_list;

/// Text that names no axes.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{found}` is not {expected}")]
pub struct BadAxes {
    found: String,
    expected: &'static str,
}

/// One axis, or all of them flattened: a number or `"all"`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Axis {
    One(i64),
    All,
}

impl Axis {
    pub(crate) fn one(self) -> Option<i64> {
        match self {
            Self::One(axis) => Some(axis),
            Self::All => None,
        }
    }
}

impl Default for Axis {
    fn default() -> Self {
        Self::One(0)
    }
}

impl FromStr for Axis {
    type Err = BadAxes;

    fn from_str(text: &str) -> Result<Self, BadAxes> {
        match text.parse::<Axes>().as_ref().map(|axes| axes.0.as_deref()) {
            Ok(None) => Ok(Self::All),
            Ok(Some(&[axis])) => Ok(Self::One(axis)),
            Ok(Some(_)) | Err(_) => {
                Err(BadAxes { found: text.into(), expected: "one axis, such as -1, or `all`" })
            }
        }
    }
}

impl Serialize for Axis {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::One(axis) => serializer.serialize_i64(*axis),
            Self::All => serializer.serialize_str("all"),
        }
    }
}

impl<'de> Deserialize<'de> for Axis {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match deserializer.deserialize_any(Spelling("an axis, or \"all\" in quotes"))?.as_deref() {
            None => Ok(Self::All),
            Some(&[axis]) => Ok(Self::One(axis)),
            Some(_) => Err(Error::custom("give one axis, or \"all\" in quotes")),
        }
    }
}

/// Some axes, or with `None` all of them: `0,-1`, `[0, -1]`, `all` or `none`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Axes(pub Option<Vec<i64>>);

impl FromStr for Axes {
    type Err = BadAxes;

    fn from_str(text: &str) -> Result<Self, BadAxes> {
        let bad =
            |_| BadAxes { found: text.into(), expected: "a list of axes, such as 0,-1, `all` or `none`" };
        match text.trim() {
            all if all.eq_ignore_ascii_case("all") => Ok(Self(None)),
            // Python's `None` means all, so it is not taken for this.
            "none" => Ok(Self(Some(Vec::new()))),
            "" => Err(bad(())),
            list => {
                let axes = typed_list::items(list).map(|axis| axis.parse().map_err(drop));
                Ok(Self(Some(axes.collect::<Result<_, _>>().map_err(bad)?)))
            }
        }
    }
}

/// Reads an `axes` field: a list, one axis, or a string as for `--axes`.
pub(crate) fn all_or_listed<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Vec<i64>>, D::Error> {
    from.deserialize_option(Spelling("a list of axes, or \"all\" in quotes"))
}

struct Spelling(&'static str);

impl<'de> Visitor<'de> for Spelling {
    type Value = Option<Vec<i64>>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }

    fn visit_none<E>(self) -> Result<Self::Value, E> {
        Ok(None)
    }

    fn visit_some<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_any(self)
    }

    fn visit_i64<E>(self, axis: i64) -> Result<Self::Value, E> {
        Ok(Some(vec![axis]))
    }

    fn visit_u64<E: Error>(self, axis: u64) -> Result<Self::Value, E> {
        self.visit_i64(axis.try_into().map_err(E::custom)?)
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Self::Value, E> {
        text.parse().map(|Axes(axes)| axes).map_err(|_| E::invalid_value(Unexpected::Str(text), &self))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, axes: A) -> Result<Self::Value, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(axes)).map(Some)
    }
}

/// What is left of `shape` when `axes`, or all of them, are reduced.
pub(crate) fn reduced(shape: &[usize], axes: Option<&[i64]>, keepdims: bool) -> crate::Result<Vec<usize>> {
    let axes = axes.map(|axes| distinct(axes, shape.len())).transpose()?;
    let is_reduced = |axis| axes.as_ref().is_none_or(|axes| axes.contains(&axis));
    let left = |(axis, &len)| if is_reduced(axis) { keepdims.then_some(1) } else { Some(len) };
    Ok(shape.iter().enumerate().filter_map(left).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ron_text::parse;
    use crate::workload::Median;

    #[test]
    fn axes_are_read_as_they_are_typed() {
        for text in ["0,-1", "[0, -1]", "(0, -1)", "0 -1"] {
            assert_eq!(text.parse(), Ok(Axes(Some(vec![0, -1]))), "{text}");
        }
        assert_eq!(("all".parse(), "none".parse()), (Ok(Axes(None)), Ok(Axes(Some(vec![])))));
        assert_eq!(("(1,)".parse(), "ALL".parse()), (Ok(Axis::One(1)), Ok(Axis::All)));
        assert!(["None", "", "0,,1", "1.5"].iter().all(|text| text.parse::<Axes>().is_err()));
        assert!(["0,1", "none"].iter().all(|text| text.parse::<Axis>().is_err()));
    }

    #[test]
    fn a_field_is_a_list_one_axis_or_all() {
        let axes = |text: &str| parse::<Median>(&format!("(input: \"x\", axes: {text})"), "w").unwrap().axes;
        assert!(["[1]", "Some([1])", "1"].into_iter().all(|text| axes(text) == Some(vec![1])));
        assert_eq!(["\"all\"", "None", "[]"].map(axes), [None, None, Some(vec![])]);
    }
}
