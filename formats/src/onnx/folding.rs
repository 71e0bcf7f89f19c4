//! The operators that are worked out on the host: shapes, and the arithmetic that exporters do on them.

use std::path::Path;

use popops::StoredType;
use popops::workload::{Number, TensorType};

use super::NodeProblem;
use super::lowering::{Known, fits_host};
use super::node::{Node, TENSOR};
use super::operators::Lowered;
use super::views::clamped;
use crate::files::Files;
use crate::files::onnx::describe;

type Lowering = Result<Lowered, NodeProblem>;

fn integers(dtype: StoredType, shape: Vec<usize>, values: impl IntoIterator<Item = i64>) -> Lowering {
    let values = Some(values.into_iter().map(Number::Signed).collect());
    Ok(Lowered::Values(Known { kind: TensorType { dtype, shape }, values }))
}

pub fn shape(node: &mut Node) -> Lowering {
    let all = &node.input_type(0)?.shape;
    let (start, end) = (node.int("start")?.unwrap_or(0), node.int("end")?.unwrap_or(i64::MAX));
    let (start, end) = clamped(start, end, 1, all.len() as i64);
    let kept = &all[start as usize..end as usize];
    integers(StoredType::I64, vec![kept.len()], kept.iter().map(|&len| len as i64))
}

pub fn size(node: &mut Node) -> Lowering {
    integers(StoredType::I64, Vec::new(), [node.input_type(0)?.shape.iter().product::<usize>() as i64])
}

pub fn constant_of_shape(node: &mut Node) -> Lowering {
    let lengths = node.values(0)?.ok_or(NodeProblem::Missing("shape"))?.into_iter().map(usize::try_from);
    let shape: Vec<_> =
        lengths.collect::<Result<_, _>>().or(Err(NodeProblem::Operands("a length is negative")))?;
    if !fits_host(&shape) {
        return Err(NodeProblem::TooManyValues);
    }
    let (dtype, value) = match node.attribute("value", TENSOR)?.and_then(|value| value.t.as_ref()) {
        Some(value) if value.external_data.is_empty() && value.dims.iter().all(|&len| len == 1) => {
            let stored = describe(value, Path::new("value"))?;
            let tensor = stored.load(None, &Files::default()).map_err(|error| error.problem)?.tensor;
            (stored.dtype?, Vec::from_iter(Number::all(&tensor)))
        }
        Some(_) => return Err(NodeProblem::Operands("its `value` must be one element")),
        None => (StoredType::F32, vec![Number::Float(0.0)]),
    };
    let values = Some(value.repeat(shape.iter().product()));
    Ok(Lowered::Values(Known { kind: TensorType { dtype, shape }, values }))
}

pub fn negation(node: &mut Node) -> Lowering {
    let (kind, values) = operand(node, 0)?;
    checked(kind, values.into_iter().map(i64::checked_neg))
}

/// With `fmod` the remainder has the sign of the dividend, and otherwise that of the divisor.
pub fn remainder(node: &mut Node) -> Lowering {
    match node.flag("fmod", false)? {
        true => arithmetic(node, i64::checked_rem),
        false => arithmetic(node, |a, b| a.checked_rem(b)?.checked_add(b)?.checked_rem(b)),
    }
}

/// Combines integer tensors of one shape. One of a single element goes with any shape.
pub fn arithmetic(node: &mut Node, combine: fn(i64, i64) -> Option<i64>) -> Lowering {
    let operands = (0..node.proto.input.len().max(1)).map(|index| operand(node, index));
    let operands = operands.collect::<Result<Vec<_>, _>>()?;
    let rank = operands.iter().map(|(kind, _)| kind.shape.len()).max().unwrap_or(0);
    let padded = |kind: &TensorType| [&vec![1; rank - kind.shape.len()], &kind.shape[..]].concat();
    let mut shapes = operands.iter().filter(|(_, values)| values.len() != 1).map(|(kind, _)| padded(kind));
    let shape = shapes.next().unwrap_or(vec![1; rank]);
    if shapes.any(|other| other != shape) {
        return Err(NodeProblem::Operands("its operands must have one shape, or one element"));
    }
    let element = |at: usize| {
        let mut terms = operands.iter().map(|(_, values)| values[at % values.len()]);
        terms.next().and_then(|first| terms.try_fold(first, combine))
    };
    let count = shape.iter().product();
    checked(TensorType { dtype: operands[0].0.dtype, shape }, (0..count).map(element))
}

fn operand(node: &Node, index: usize) -> Result<(TensorType, Vec<i64>), NodeProblem> {
    let kind = node.input_type(index)?.clone();
    match (kind.dtype.integers(), node.values(index)?) {
        (Some(_), Some(values)) => Ok((kind, values)),
        _ => Err(NodeProblem::NotIntegers(node.input(index)?)),
    }
}

fn checked(kind: TensorType, values: impl Iterator<Item = Option<i64>>) -> Lowering {
    let fits = |&value: &i64| kind.dtype.integers().is_some_and(|range| range.contains(&value.into()));
    let values: Option<Vec<_>> = values.map(|value| value.filter(fits)).collect();
    integers(kind.dtype, kind.shape, values.ok_or(NodeProblem::Operands("it overflows, or divides by zero"))?)
}
