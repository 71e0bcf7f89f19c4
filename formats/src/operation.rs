//! Operations, with the names that the commands give to their inputs and results.

use popops::options::{Bins, CountType};
use popops::workload::{
    ArgExtreme, Axes, Axis, Histogram, LevelSource, Median, MedianGrad, Quantile, Step, TopK,
};

use crate::Data;

/// What the gradient of a median's results is called.
pub(crate) const UPSTREAM: &str = "upstream";

/// An operation on one tensor. The fields are the command's flags.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub enum Operation {
    /// Gives `counts`, which start from `update` if that is given.
    Histogram {
        levels: LevelSource,
        absolute: bool,
        bins: Bins,
        counts: Option<CountType>,
        update: Option<Data>,
    },
    /// Gives `indices`.
    ArgMax { axis: Axis, keepdims: bool, last_index: bool },
    /// Gives `indices`.
    ArgMin { axis: Axis, keepdims: bool, last_index: bool },
    /// Gives `values` and `indices`. From `grad`, the gradient of the medians, it also gives the input's `grad`.
    Median { axes: Axes, keepdims: bool, grad: Option<Data> },
    /// Gives `values` and `indices`.
    Quantile { q: Vec<f64>, axes: Axes, keepdims: bool },
    /// Gives `values` and `indices`.
    TopK { k: usize, axis: i64, smallest: bool },
}

impl Operation {
    /// Its steps on `input`. A `label` names the operation, and goes before its results' names.
    pub(crate) fn steps(&self, input: &str, label: Option<&str>) -> Vec<Step> {
        let result = |result: &str| label.map_or(result.to_owned(), |label| format!("{label}/{result}"));
        let (name, input) = (label.map(str::to_owned), input.to_owned());
        let (values, indices) = (Some(result("values")), Some(result("indices")));
        let extreme = |axis, keepdims, last_index| {
            let (name, input, output) = (name.clone(), input.clone(), result("indices"));
            ArgExtreme { name, input, output, axis, keepdims, last_index, ..ArgExtreme::default() }
        };
        match self.clone() {
            Self::Histogram { levels, absolute, bins, counts, update } => {
                let mut op = Histogram {
                    name,
                    absolute,
                    bins,
                    counts,
                    ..Histogram::new(input, result("counts"), levels)
                };
                op.update = op.output.take_if(|_| update.is_some());
                vec![Step::Histogram(op)]
            }
            Self::ArgMax { axis, keepdims, last_index } => {
                vec![Step::ArgMax(extreme(axis, keepdims, last_index))]
            }
            Self::ArgMin { axis, keepdims, last_index } => {
                vec![Step::ArgMin(extreme(axis, keepdims, last_index))]
            }
            Self::Median { axes: Axes(axes), keepdims, grad } => {
                let backward = grad.map(|_| {
                    let (input, axes, upstream) = (input.clone(), axes.clone(), UPSTREAM.to_owned());
                    MedianGrad {
                        name: None,
                        input,
                        indices: result("indices"),
                        upstream,
                        output: result("grad"),
                        axes,
                    }
                });
                let median = Median { name, input, values, indices, axes, keepdims, ..Median::default() };
                [Step::Median(median)].into_iter().chain(backward.map(Step::MedianGrad)).collect()
            }
            Self::Quantile { q, axes: Axes(axes), keepdims } => {
                vec![Step::Quantile(Quantile {
                    name,
                    input,
                    values,
                    indices,
                    q,
                    axes,
                    keepdims,
                    ..Quantile::default()
                })]
            }
            Self::TopK { k, axis, smallest } => {
                vec![Step::TopK(TopK {
                    name,
                    input,
                    values,
                    indices,
                    k,
                    axis: Some(axis),
                    smallest,
                    ..TopK::default()
                })]
            }
        }
    }
}
