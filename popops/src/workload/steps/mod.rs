//! The steps of a workload.
//!
//! Tensors go by name, and negative axes and positions count from the end. An operation's `name` labels it in
//! the profile; its `plan` and `arithmetic` override the workload's.
//!
//! A new operation is a type that implements [`Operation`], and a variant of [`Step`]. No match on a step
//! in this file has a default arm, so the compiler asks for the rest.
#![allow(missing_docs)]
#![deny(clippy::wildcard_enum_match_arm)]

mod assembly;
pub(crate) mod axes;
mod elementwise;
mod operation;
mod views;

use serde::{Deserialize, Serialize};
use sim::{Graph, Target, Tensor};

pub use assembly::Assembly;
pub use axes::{Axes, Axis, BadAxes};
pub use elementwise::{Abs, Cast};
pub(crate) use operation::{Names, Operation, Site, Wanted};

pub use crate::argmax::ArgExtreme;
pub use crate::histogram::Histogram;
pub use crate::median::{Median, MedianGrad, Quantile};
pub use crate::top_k::TopK;

use super::{Loader, RunError, TensorType};
use crate::options::{Arithmetic, Extreme};
use crate::{Error, Result};

/// An operation, a view or a loop.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub enum Step {
    Histogram(Histogram),
    ArgMax(ArgExtreme),
    ArgMin(ArgExtreme),
    Median(Median),
    MedianGrad(MedianGrad),
    Quantile(Quantile),
    TopK(TopK),
    Cast(Cast),
    Abs(Abs),
    Assembly(Assembly),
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
        #[serde(skip_serializing_if = "Option::is_none")]
        axes: Option<Vec<i64>>,
    },
    /// Keeps every `step`th position of `start..end` on one axis. A negative step goes back from the last.
    Slice {
        input: String,
        output: String,
        #[serde(default)]
        axis: i64,
        #[serde(default)]
        start: i64,
        #[serde(skip_serializing_if = "Option::is_none")]
        end: Option<i64>,
        #[serde(skip_serializing_if = "Option::is_none")]
        step: Option<i64>,
    },
    /// Keeps one position of an axis, and drops the axis.
    Index {
        input: String,
        output: String,
        #[serde(default)]
        axis: i64,
        index: i64,
    },
    /// Keeps these positions of an axis, in this order.
    Gather {
        input: String,
        output: String,
        #[serde(default)]
        axis: i64,
        indices: Vec<i64>,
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
        #[serde(skip_serializing_if = "Option::is_none")]
        axis: Option<i64>,
    },
    /// Drops the given axes of length 1, or all of them.
    Squeeze {
        input: String,
        output: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        axes: Option<Vec<i64>>,
    },
    /// Adds axes of length 1, at these positions of the result.
    Unsqueeze {
        input: String,
        output: String,
        axes: Vec<i64>,
    },
    /// Every window of this `shape`, as NumPy's `sliding_window_view`. Its axes come last in the result. It slides
    /// along `axes`, or along all of them.
    Windows {
        input: String,
        output: String,
        shape: Vec<usize>,
        #[serde(skip_serializing_if = "Option::is_none")]
        axes: Option<Vec<i64>>,
    },
    Identity {
        input: String,
        output: String,
    },
    /// A device loop. Tensors made inside keep their last values after it.
    Repeat {
        #[serde(skip_serializing_if = "Option::is_none")]
        name: Option<String>,
        times: u64,
        steps: Vec<Step>,
    },
}

/// Makes a view of the tensors that a step reads.
type Viewing<'s> = Box<dyn Fn(&[Tensor]) -> Result<Tensor> + 's>;

/// What a step does.
pub(super) enum Action<'s> {
    Run(Box<dyn Operation<'s> + 's>),
    View { inputs: &'s [String], output: &'s String, view: Viewing<'s> },
    Repeat { name: &'s Option<String>, times: u64, steps: &'s [Step] },
}

impl<'s> Action<'s> {
    fn view(input: &'s String, output: &'s String, view: impl Fn(&Tensor) -> Result<Tensor> + 's) -> Self {
        Self::View { inputs: std::slice::from_ref(input), output, view: Box::new(move |all| view(&all[0])) }
    }
}

impl Step {
    pub(super) fn action(&self) -> Action<'_> {
        match self {
            Self::Histogram(op) => Action::Run(Box::new(op)),
            Self::ArgMax(op) => Action::Run(Box::new((Extreme::Max, op))),
            Self::ArgMin(op) => Action::Run(Box::new((Extreme::Min, op))),
            Self::Median(op) => Action::Run(Box::new(op)),
            Self::MedianGrad(op) => Action::Run(Box::new(op)),
            Self::Quantile(op) => Action::Run(Box::new(op)),
            Self::TopK(op) => Action::Run(Box::new(op)),
            Self::Cast(op) => Action::Run(Box::new(op)),
            Self::Abs(op) => Action::Run(Box::new(op)),
            Self::Assembly(op) => Action::Run(Box::new(op)),
            Self::Reshape { input, output, shape, copy_zeros } => {
                Action::view(input, output, |x| views::reshape(x, shape, *copy_zeros))
            }
            Self::Transpose { input, output, axes } => {
                Action::view(input, output, |x| views::transpose(x, axes.as_deref()))
            }
            Self::Slice { input, output, axis, start, end, step } => {
                Action::view(input, output, |x| views::slice(x, *axis, *start, *end, step.unwrap_or(1)))
            }
            Self::Index { input, output, axis, index } => {
                Action::view(input, output, |x| views::index(x, *axis, *index))
            }
            Self::Gather { input, output, axis, indices } => {
                Action::view(input, output, |x| views::gather(x, *axis, indices))
            }
            Self::Concat { inputs, output, axis } => {
                Action::View { inputs, output, view: Box::new(|parts| views::concat(parts, *axis)) }
            }
            Self::Flatten { input, output, axis } => {
                Action::view(input, output, |x| views::flatten(x, *axis))
            }
            Self::Squeeze { input, output, axes } => {
                Action::view(input, output, |x| views::squeeze(x, axes.as_deref()))
            }
            Self::Unsqueeze { input, output, axes } => {
                Action::view(input, output, |x| views::unsqueeze(x, axes))
            }
            Self::Windows { input, output, shape, axes } => {
                Action::view(input, output, |x| views::windows(x, shape, axes.as_deref()))
            }
            Self::Identity { input, output } => Action::view(input, output, |x| Ok(x.clone())),
            Self::Repeat { name, times, steps } => Action::Repeat { name, times: *times, steps },
        }
    }

    /// The plan and the arithmetic of an operation that has them.
    pub(super) fn settings(&mut self) -> Option<(&mut Option<String>, &mut Option<Arithmetic>)> {
        match self {
            Self::Histogram(Histogram { plan, arithmetic, .. })
            | Self::ArgMax(ArgExtreme { plan, arithmetic, .. })
            | Self::ArgMin(ArgExtreme { plan, arithmetic, .. })
            | Self::Quantile(Quantile { plan, arithmetic, .. })
            | Self::TopK(TopK { plan, arithmetic, .. })
            | Self::Median(Median { plan, arithmetic, .. }) => Some((plan, arithmetic)),
            Self::MedianGrad(_)
            | Self::Cast(_)
            | Self::Abs(_)
            | Self::Assembly(_)
            | Self::Reshape { .. }
            | Self::Transpose { .. }
            | Self::Slice { .. }
            | Self::Index { .. }
            | Self::Gather { .. }
            | Self::Concat { .. }
            | Self::Flatten { .. }
            | Self::Squeeze { .. }
            | Self::Unsqueeze { .. }
            | Self::Windows { .. }
            | Self::Identity { .. }
            | Self::Repeat { .. } => None,
        }
    }

    /// The `plan` field, if this is an operation that is planned.
    pub fn plan(&self) -> Option<&Option<String>> {
        match self.action() {
            Action::Run(operation) => operation.plan(),
            Action::View { .. } | Action::Repeat { .. } => None,
        }
    }

    /// The tensors that this step uses, apart from those of a loop's steps.
    pub fn reads(&self) -> Vec<&String> {
        match self.action() {
            Action::Run(operation) => operation.reads(),
            Action::View { inputs, .. } => inputs.iter().collect(),
            Action::Repeat { .. } => Vec::new(),
        }
    }

    /// The tensors that this step makes, apart from those of a loop's steps.
    pub fn writes(&self) -> Vec<&String> {
        match self.action() {
            Action::Run(operation) => operation.writes(),
            Action::View { output, .. } => vec![output],
            Action::Repeat { .. } => Vec::new(),
        }
    }

    /// The type and shape of each tensor that it [`writes`](Self::writes), from those of the tensors that it
    /// [`reads`](Self::reads). Nothing is planned.
    ///
    /// # Panics
    /// If there is not one of `inputs` for each tensor that it reads.
    pub fn results(
        &self,
        inputs: &[TensorType],
        loader: &dyn Loader,
    ) -> std::result::Result<Vec<TensorType>, RunError> {
        match self.action() {
            Action::Run(operation) => operation.results(inputs, loader),
            Action::View { view, .. } => {
                let shape = view(&stand_ins(inputs).map_err(Error::from)?)?.shape().to_vec();
                Ok(vec![TensorType { dtype: TensorType::shared_dtype(inputs), shape }])
            }
            Action::Repeat { .. } => Ok(Vec::new()),
        }
    }
}

/// Tensors of a graph that never runs.
fn stand_ins(inputs: &[TensorType]) -> sim::Result<Vec<Tensor>> {
    let mut graph = Graph::new(&Target::mk2().with_tiles(1))?;
    inputs.iter().map(|input| graph.add_variable("", input.dtype.on_chip(), &input.shape)).collect()
}
