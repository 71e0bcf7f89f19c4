//! The median's gradient. It has one plan: every worker zeroes and writes its own part of the result.

use std::ops::Range;

use codelets::median::{Axis, MedianGrad, Patch};
use sim::{DType, Program, Tensor};

use super::axes::Reduction;
use crate::mapping::linear_parts;
use crate::profile::OperationInfo;
use crate::split::split;
use crate::{Builder, Error, Mapping, Plan, Result};

/// A worker takes at least this many vectors, so that a small part is not mostly launches.
const LEAST_VECTORS: usize = 16;

impl Builder {
    /// Zeros of `input_shape`, mapped linearly, with each element of `upstream` at the index that the
    /// [`median`](Self::median) over `axes` saved for it.
    ///
    /// `indices` and `upstream` have the shape of the median's results, with or without `keepdims`. An
    /// index outside its row leaves the row zero.
    pub fn median_grad(
        &mut self,
        name: &str,
        input_shape: &[usize],
        axes: Option<&[i64]>,
        indices: &Tensor,
        upstream: &Tensor,
    ) -> Result<Tensor> {
        let (dtype, len) = (upstream.dtype(), sim::element_count(input_shape)?);
        let reduction = Reduction::new(input_shape, axes)?;
        if indices.dtype() != DType::I32 {
            return Err(Error::WrongType {
                what: "the saved indices",
                allowed: "i32",
                found: indices.dtype(),
            });
        }
        for (what, tensor) in [("the saved indices", indices), ("the upstream gradient", upstream)] {
            self.graph.check_owns(tensor)?;
            let needed = reduction.result_shape(tensor.shape().len() == input_shape.len());
            if tensor.shape() != needed {
                return Err(Error::WrongShape { what, needed, found: tensor.shape().to_vec() });
            }
        }
        let result = self.variable(name, dtype, input_shape, &Mapping::Linear)?;
        if result.is_empty() {
            return Ok(result);
        }

        let (axes, target) = (merged_axes(input_shape, reduction.axes()), self.graph.target().clone());
        let (set, lanes) = (self.graph.add_compute_set("scatter"), target.lanes(dtype));
        for (tile, part) in linear_parts(&target, dtype, len).enumerate() {
            for share in split(part.len(), lanes, target.workers, LEAST_VECTORS * lanes) {
                let elements = part.start + share.start..part.start + share.end;
                let (patches, rows) = patches(&axes, elements.clone());
                let of_patches = |tensor: &Tensor| -> Result<Tensor> {
                    let parts = rows.iter().map(|rows| tensor.range(rows.clone()));
                    Ok(Tensor::concat(&parts.collect::<std::result::Result<Vec<_>, _>>()?, 0)?)
                };
                self.graph
                    .add_vertex(set, tile, MedianGrad { dtype, patches })
                    .connect("indices", &of_patches(indices)?)
                    .connect("upstream", &of_patches(upstream)?)
                    .connect("grad", &result.range(elements)?);
            }
        }
        self.push(Program::Execute(set).named(name));
        self.operations.push(OperationInfo {
            name: name.to_owned(),
            what: reduction.describe("median gradient", &result),
            plan: Plan::Auto.to_ron(),
            floor_cycles: self.floor_cycles(&result).saturating_mul(self.runs),
            candidates: Vec::new(),
        });
        Ok(result)
    }
}

/// The shape with neighbouring axes of one kind joined. It starts with a reduced axis, perhaps of length 1.
fn merged_axes(shape: &[usize], reduced: &[usize]) -> Vec<Axis> {
    let mut axes = vec![Axis { len: 1, reduced: true }];
    for (axis, &len) in shape.iter().enumerate().filter(|&(_, &len)| len > 1) {
        match axes.last_mut() {
            Some(last) if last.reduced == reduced.contains(&axis) => last.len *= len,
            _ => axes.push(Axis { len, reduced: reduced.contains(&axis) }),
        }
    }
    axes
}

/// Cuts row-major `elements` into the largest boxes, each with the consecutive rows that cross it.
fn patches(axes: &[Axis], mut elements: Range<usize>) -> (Vec<Patch>, Vec<Range<usize>>) {
    let (mut patches, mut rows) = (Vec::new(), Vec::new());
    while !elements.is_empty() {
        let mut stride: usize = axes.iter().map(|axis| axis.len).product();
        let (mut patch, mut first_row) = (Patch { first_column: 0, axes: Vec::new() }, 0);
        let mut is_inside = false;
        for axis in axes {
            stride /= axis.len;
            let at = elements.start / stride % axis.len;
            let first = if axis.reduced { &mut patch.first_column } else { &mut first_row };
            *first = *first * axis.len + at;
            // The box is one deep down to the first axis that it can step along, and whole below that.
            let fits = elements.start.is_multiple_of(stride) && elements.len() >= stride;
            let len = match (is_inside, fits) {
                (true, _) => axis.len,
                (false, true) => (axis.len - at).min(elements.len() / stride),
                (false, false) => 1,
            };
            is_inside |= fits;
            patch.axes.push(Axis { len, ..*axis });
        }
        elements.start += patch.elements();
        rows.push(first_row..first_row + patch.rows());
        patches.push(patch);
    }
    (patches, rows)
}
