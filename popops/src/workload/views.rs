//! The steps that move no data.

use sim::Tensor;

use super::Step;
use crate::ops::axes::{distinct, resolve};
use crate::{Error, Result};

/// The view that `step` makes of the tensors that it reads.
pub(super) fn apply(step: &Step, inputs: &[Tensor]) -> Result<Tensor> {
    let input = &inputs[0];
    let (shape, rank) = (input.shape(), input.shape().len());
    Ok(match step {
        Step::Reshape { shape: wanted, copy_zeros, .. } => {
            input.reshape(&lengths(input, wanted, *copy_zeros)?)?
        }
        Step::Transpose { axes: Some(axes), .. } => input.transpose(&distinct(axes, rank)?)?,
        Step::Transpose { axes: None, .. } => input.transpose(&Vec::from_iter((0..rank).rev()))?,
        Step::Slice { axis, start, end, .. } => {
            let axis = resolve(*axis, rank)?;
            let place = |position| boundary(position, shape[axis]);
            input.slice(axis, place(*start)?..end.map_or(Ok(shape[axis]), place)?)?
        }
        Step::Index { axis, index, .. } => {
            let axis = resolve(*axis, rank)?;
            let outside = Error::PositionOutOfRange { position: *index, len: shape[axis] };
            input.index(axis, resolve(*index, shape[axis]).or(Err(outside))?)?
        }
        Step::Concat { axis, .. } => Tensor::concat(inputs, resolve(*axis, rank)?)?,
        Step::Flatten { axis: None, .. } => input.flatten(),
        Step::Flatten { axis: Some(axis), .. } => {
            let cut = boundary(*axis, rank).or(Err(Error::AxisOutOfRange { axis: *axis, rank }))?;
            input.reshape(&[shape[..cut].iter().product(), shape[cut..].iter().product()])?
        }
        Step::Squeeze { axes, .. } => {
            let dropped = match axes {
                Some(axes) => distinct(axes, rank)?,
                None => (0..rank).filter(|&axis| shape[axis] == 1).collect(),
            };
            if let Some(&axis) = dropped.iter().find(|&&axis| shape[axis] != 1) {
                return Err(Error::NotSqueezable { axis, len: shape[axis] });
            }
            let kept = (0..rank).filter(|axis| !dropped.contains(axis));
            input.reshape(&Vec::from_iter(kept.map(|axis| shape[axis])))?
        }
        Step::Unsqueeze { axes, .. } => {
            sim::element_count(&vec![1; rank + axes.len()])?;
            let (mut added, mut shape) = (distinct(axes, rank + axes.len())?, shape.to_vec());
            added.sort_unstable();
            added.into_iter().for_each(|axis| shape.insert(axis, 1));
            input.reshape(&shape)?
        }
        _ => input.clone(),
    })
}

/// A place between two of `len` items, or at either end.
fn boundary(position: i64, len: usize) -> Result<usize> {
    if position == len as i64 {
        return Ok(len);
    }
    resolve(position, len).or(Err(Error::PositionOutOfRange { position, len }))
}

fn lengths(input: &Tensor, wanted: &[i64], copy_zeros: bool) -> Result<Vec<usize>> {
    let refusal = || Error::Reshape { from: input.shape().to_vec(), to: wanted.to_vec() };
    let rest = wanted.iter().position(|&len| len == -1);
    let length = |(axis, &len): (usize, &i64)| match len {
        -1 if rest == Some(axis) => Some(1),
        0 if copy_zeros => input.shape().get(axis).copied(),
        _ => usize::try_from(len).ok(),
    };
    let mut shape: Vec<usize> =
        wanted.iter().enumerate().map(length).collect::<Option<_>>().ok_or_else(refusal)?;
    if let Some(axis) = rest {
        shape[axis] = input.len().checked_div(sim::element_count(&shape)?).ok_or_else(refusal)?;
    }
    if sim::element_count(&shape)? == input.len() { Ok(shape) } else { Err(refusal()) }
}
