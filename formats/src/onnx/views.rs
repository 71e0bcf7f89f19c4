//! The operators that move no data.

use popops::workload::{RunError, Step};

use super::NodeProblem;
use super::node::Node;
use super::operators::Lowered;

type Lowering = Result<Lowered, NodeProblem>;

pub fn identity(node: &mut Node) -> Lowering {
    Ok(Step::Identity { input: node.input(0)?, output: node.output(0) }.into())
}

pub fn reshape(node: &mut Node) -> Lowering {
    let shape = node.list(1, "shape")?.ok_or(NodeProblem::Missing("shape"))?;
    let copy_zeros = !node.flag("allowzero", false)?;
    Ok(Step::Reshape { input: node.input(0)?, output: node.output(0), shape, copy_zeros }.into())
}

pub fn flatten(node: &mut Node) -> Lowering {
    Ok(Step::Flatten { input: node.input(0)?, output: node.output(0), axis: node.int("axis")?.or(Some(1)) }
        .into())
}

pub fn transpose(node: &mut Node) -> Lowering {
    let axes = node.ints("perm")?.filter(|axes| !axes.is_empty());
    Ok(Step::Transpose { input: node.input(0)?, output: node.output(0), axes }.into())
}

/// As in ONNX's reference, an empty attribute counts as absent, and an empty input names no axes.
pub fn squeeze(node: &mut Node) -> Lowering {
    let axes = node.values(1)?.or(node.ints("axes")?.filter(|axes| !axes.is_empty()));
    Ok(Step::Squeeze { input: node.input(0)?, output: node.output(0), axes }.into())
}

pub fn unsqueeze(node: &mut Node) -> Lowering {
    let axes = node.list(1, "axes")?.ok_or(NodeProblem::Missing("axes"))?;
    Ok(Step::Unsqueeze { input: node.input(0)?, output: node.output(0), axes }.into())
}

pub fn concat(node: &mut Node) -> Lowering {
    let inputs =
        (0..node.proto.input.len().max(1)).map(|index| node.input(index)).collect::<Result<_, _>>()?;
    // Only the first opsets may leave the axis out.
    Ok(Step::Concat { inputs, output: node.output(0), axis: node.int("axis")?.unwrap_or(1) }.into())
}

/// The indices' shape takes the place of the axis.
pub fn gather(node: &mut Node) -> Lowering {
    let (input, output, shape) = (node.input(0)?, node.output(0), &node.input_type(0)?.shape);
    let (axis, indices) =
        (node.int("axis")?.unwrap_or(0), node.values(1)?.ok_or(NodeProblem::Missing("indices"))?);
    Ok(match &node.input_type(1)?.shape[..] {
        [] => Step::Index { input, output, axis, index: indices[0] }.into(),
        [_] => Step::Gather { input, output, axis, indices }.into(),
        middle => {
            let (at, flat) = (resolve(axis, shape.len())?, node.spare_name());
            let shape =
                [&shape[..at], middle, &shape[at + 1..]].concat().into_iter().map(|len| len as i64).collect();
            Lowered::Steps(vec![
                Step::Gather { input, output: flat.clone(), axis, indices },
                Step::Reshape { input: flat, output, shape, copy_zeros: false },
            ])
        }
    })
}

/// One step for each axis.
pub fn slice(node: &mut Node) -> Lowering {
    let starts = node.list(1, "starts")?.ok_or(NodeProblem::Missing("starts"))?;
    let ends = node.list(2, "ends")?.ok_or(NodeProblem::Missing("ends"))?;
    let axes = node.list(3, "axes")?.unwrap_or_else(|| (0..starts.len() as i64).collect());
    let strides = node.values(4)?.unwrap_or(vec![1; starts.len()]);
    if [&ends, &axes, &strides].iter().any(|list| list.len() != starts.len()) {
        return Err(NodeProblem::Operands("its starts, ends, axes and steps differ in length"));
    }
    let (shape, mut input) = (&node.input_type(0)?.shape, node.input(0)?);
    let (mut steps, mut is_sliced) = (Vec::new(), vec![false; shape.len()]);
    for (at, &axis) in axes.iter().enumerate() {
        let resolved = resolve(axis, shape.len())?;
        if std::mem::replace(&mut is_sliced[resolved], true) {
            return Err(NodeProblem::Operands("it names an axis twice"));
        }
        let (start, end) = clamped(starts[at], ends[at], strides[at], shape[resolved] as i64);
        let output = if at + 1 == axes.len() { node.output(0) } else { node.spare_name() };
        let step = Some(strides[at]).filter(|&step| step != 1);
        let input = std::mem::replace(&mut input, output.clone());
        steps.push(Step::Slice { input, output, axis, start, end: Some(end), step });
    }
    if steps.is_empty() { identity(node) } else { Ok(Lowered::Steps(steps)) }
}

/// The ascending range that a slice passes through. ONNX takes positions beyond an axis for its ends.
pub fn clamped(start: i64, end: i64, step: i64, len: i64) -> (i64, i64) {
    let from_start = |position: i64| if position < 0 { position + len } else { position };
    let (low, high) = match step {
        ..0 => (from_start(end).clamp(-1, len - 1) + 1, from_start(start).max(0).min(len - 1) + 1),
        _ => (from_start(start).clamp(0, len), from_start(end).clamp(0, len)),
    };
    (low, high.max(low))
}

fn resolve(axis: i64, rank: usize) -> Result<usize, RunError> {
    let from_start = usize::try_from(if axis < 0 { axis + rank as i64 } else { axis }).ok();
    Ok(from_start.filter(|&axis| axis < rank).ok_or(popops::Error::AxisOutOfRange { axis, rank })?)
}
