//! The median's gradient. It has one plan: every worker zeroes and writes its own part of the result.

use std::ops::Range;

use codelets::median::{Axis, MedianGrad, Patch};
use sim::{DType, Program, Tensor};

use crate::mapping::linear_parts;
use crate::ops::axes::Reduction;
use crate::split::split;
use crate::{Builder, Error, Mapping, Result};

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
            let cut = |share: Range<usize>| patches(&axes, part.start + share.start..part.start + share.end);
            let mut shares: Vec<_> = split(part.len(), lanes, target.workers, 0).map(cut).collect();
            let rows = pack_rows(&mut shares);
            self.graph
                .add_vertex(set, tile, MedianGrad { dtype, shares })
                .connect("indices", &indices.ranges(rows.iter().cloned())?)
                .connect("upstream", &upstream.ranges(rows)?)
                .connect("grad", &result.range(part)?);
        }
        self.unplanned(name, reduction.describe("median gradient", &result), &result, Program::Execute(set));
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

/// Cuts row-major `elements` into the largest boxes. The rows that cross each are consecutive.
fn patches(axes: &[Axis], mut elements: Range<usize>) -> Vec<Patch> {
    let mut patches = Vec::new();
    while !elements.is_empty() {
        let mut stride: usize = axes.iter().map(|axis| axis.len).product();
        let mut patch = Patch { first_row: 0, first_column: 0, axes: Vec::new() };
        let mut is_inside = false;
        for axis in axes {
            stride /= axis.len;
            let at = elements.start / stride % axis.len;
            let first = if axis.reduced { &mut patch.first_column } else { &mut patch.first_row };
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
        patches.push(patch);
    }
    patches
}

/// The rows that a tile's patches need, each once. Renumbers the patches' rows to match.
fn pack_rows(shares: &mut [Vec<Patch>]) -> Vec<Range<usize>> {
    let mut patches: Vec<&mut Patch> = shares.iter_mut().flatten().collect();
    patches.sort_by_key(|patch| patch.first_row);
    let (mut ranges, mut end, mut skipped) = (Vec::new(), 0, 0);
    for patch in patches {
        skipped += patch.first_row.saturating_sub(end);
        let start = end.max(patch.first_row);
        end = end.max(patch.first_row + patch.rows());
        ranges.push(start..end);
        patch.first_row -= skipped;
    }
    ranges
}
