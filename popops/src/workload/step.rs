//! The steps of a workload.
//!
//! Tensors go by name, and negative axes and positions count from the end. An operation's `name` labels it in
//! the profile; its `plan` and `arithmetic` override the workload's.
#![allow(missing_docs)]

use std::fmt;
use std::str::FromStr;

use serde::de::Visitor;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use sim::DType;

use super::LevelSource;
use crate::options::{Arithmetic, Bins, CountType};

/// An operation, a view or a loop.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub enum Step {
    Histogram(Histogram),
    ArgMax(ArgExtreme),
    ArgMin(ArgExtreme),
    Median(Median),
    MedianGrad(MedianGrad),
    Cast {
        name: Option<String>,
        input: String,
        output: String,
        to: DType,
    },
    Abs {
        name: Option<String>,
        input: String,
        output: String,
    },
    /// One length may be -1, for the rest. With `copy_zeros`, as in ONNX, 0 keeps the input's length.
    Reshape {
        input: String,
        output: String,
        shape: Vec<i64>,
        #[serde(default)]
        copy_zeros: bool,
    },
    /// Puts the axes in the order `axes`, or reverses them.
    Transpose {
        input: String,
        output: String,
        axes: Option<Vec<i64>>,
    },
    /// Keeps `start..end` of one axis.
    Slice {
        input: String,
        output: String,
        #[serde(default)]
        axis: i64,
        #[serde(default)]
        start: i64,
        end: Option<i64>,
    },
    /// Keeps one position of an axis, and drops the axis.
    Index {
        input: String,
        output: String,
        #[serde(default)]
        axis: i64,
        index: i64,
    },
    Concat {
        inputs: Vec<String>,
        output: String,
        #[serde(default)]
        axis: i64,
    },
    /// Gives a vector, or with `axis` a matrix whose rows are the axes before it.
    Flatten {
        input: String,
        output: String,
        axis: Option<i64>,
    },
    /// Drops the given axes of length 1, or all of them.
    Squeeze {
        input: String,
        output: String,
        axes: Option<Vec<i64>>,
    },
    /// Adds axes of length 1, at these positions of the result.
    Unsqueeze {
        input: String,
        output: String,
        axes: Vec<i64>,
    },
    Identity {
        input: String,
        output: String,
    },
    /// A device loop. Tensors made inside keep their last values after it.
    Repeat {
        name: Option<String>,
        times: u64,
        steps: Vec<Step>,
    },
}

/// Counts into the new tensor `output`, or adds to the tensor `update` in place: one or the other.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Histogram {
    pub name: Option<String>,
    pub input: String,
    pub output: Option<String>,
    pub update: Option<String>,
    pub levels: LevelSource,
    #[serde(default)]
    pub absolute: bool,
    #[serde(default)]
    pub bins: Bins,
    /// By default u32, or the type of `update`.
    pub counts: Option<CountType>,
    pub plan: Option<String>,
    pub arithmetic: Option<Arithmetic>,
}

/// The fields of `ArgMax` and `ArgMin`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ArgExtreme {
    pub name: Option<String>,
    pub input: String,
    pub output: String,
    #[serde(default)]
    pub axis: Axis,
    #[serde(default)]
    pub keepdims: bool,
    #[serde(default)]
    pub last_index: bool,
    /// Gives i64 indices, as ONNX does, in place of i32.
    #[serde(default)]
    pub wide_indices: bool,
    pub plan: Option<String>,
    pub arithmetic: Option<Arithmetic>,
}

/// The lower median over `axes`: all of them if absent, none if empty.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Median {
    pub name: Option<String>,
    pub input: String,
    pub values: Option<String>,
    pub indices: Option<String>,
    pub axes: Option<Vec<i64>>,
    #[serde(default)]
    pub keepdims: bool,
    pub plan: Option<String>,
    pub arithmetic: Option<Arithmetic>,
}

/// Zeros shaped like the median's `input`, with `upstream` at its `indices` within `axes`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MedianGrad {
    pub name: Option<String>,
    pub input: String,
    pub indices: String,
    pub upstream: String,
    pub output: String,
    pub axes: Option<Vec<i64>>,
}

impl Step {
    /// The tensors that must exist before this step, then those that it makes. A loop's are in its steps.
    fn tensors(&self) -> (Vec<&String>, Vec<&String>) {
        match self {
            Self::Histogram(op) => {
                ([&op.input].into_iter().chain(&op.update).collect(), op.output.iter().collect())
            }
            Self::Median(op) => (vec![&op.input], op.values.iter().chain(&op.indices).collect()),
            Self::MedianGrad(op) => (vec![&op.input, &op.indices, &op.upstream], vec![&op.output]),
            Self::Concat { inputs, output, .. } => (inputs.iter().collect(), vec![output]),
            Self::Repeat { .. } => (Vec::new(), Vec::new()),
            Self::ArgMax(ArgExtreme { input, output, .. })
            | Self::ArgMin(ArgExtreme { input, output, .. })
            | Self::Cast { input, output, .. }
            | Self::Abs { input, output, .. }
            | Self::Reshape { input, output, .. }
            | Self::Transpose { input, output, .. }
            | Self::Slice { input, output, .. }
            | Self::Index { input, output, .. }
            | Self::Flatten { input, output, .. }
            | Self::Squeeze { input, output, .. }
            | Self::Unsqueeze { input, output, .. }
            | Self::Identity { input, output } => (vec![input], vec![output]),
        }
    }

    /// The `plan` field, if this is an operation that is planned.
    pub fn plan(&self) -> Option<&Option<String>> {
        match self {
            Self::Histogram(Histogram { plan, .. })
            | Self::ArgMax(ArgExtreme { plan, .. })
            | Self::ArgMin(ArgExtreme { plan, .. })
            | Self::Median(Median { plan, .. }) => Some(plan),
            _ => None,
        }
    }

    /// The plan and the arithmetic of an operation that has them.
    pub(super) fn settings(&mut self) -> Option<(&mut Option<String>, &mut Option<Arithmetic>)> {
        match self {
            Self::Histogram(Histogram { plan, arithmetic, .. })
            | Self::ArgMax(ArgExtreme { plan, arithmetic, .. })
            | Self::ArgMin(ArgExtreme { plan, arithmetic, .. })
            | Self::Median(Median { plan, arithmetic, .. }) => Some((plan, arithmetic)),
            _ => None,
        }
    }

    /// The tensors that this step uses, apart from those of a loop's steps.
    pub fn reads(&self) -> Vec<&String> {
        self.tensors().0
    }

    /// The tensors that this step makes, apart from those of a loop's steps.
    pub fn writes(&self) -> Vec<&String> {
        self.tensors().1
    }
}

/// One axis, or all of them flattened: a number or `"all"`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Axis {
    One(i64),
    All,
}

impl Default for Axis {
    fn default() -> Self {
        Self::One(0)
    }
}

impl FromStr for Axis {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text == "all" { Ok(Self::All) } else { text.parse().map(Self::One) }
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
        struct Spelling;
        impl Visitor<'_> for Spelling {
            type Value = Axis;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an axis, or \"all\" in quotes")
            }

            fn visit_i64<E>(self, axis: i64) -> Result<Axis, E> {
                Ok(Axis::One(axis))
            }

            fn visit_u64<E: serde::de::Error>(self, axis: u64) -> Result<Axis, E> {
                axis.try_into().map(Axis::One).map_err(E::custom)
            }

            fn visit_str<E: serde::de::Error>(self, text: &str) -> Result<Axis, E> {
                text.parse().map_err(|_| E::invalid_value(serde::de::Unexpected::Str(text), &self))
            }
        }
        deserializer.deserialize_any(Spelling)
    }
}
