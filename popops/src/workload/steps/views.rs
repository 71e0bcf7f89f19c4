//! The steps that move no data.

use sim::{Tensor, limits};

use crate::ops::axes::{distinct, resolve};
use crate::{Error, Result};

pub(super) fn reshape(input: &Tensor, wanted: &[i64], copy_zeros: bool) -> Result<Tensor> {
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
    if sim::element_count(&shape)? == input.len() { Ok(input.reshape(&shape)?) } else { Err(refusal()) }
}

pub(super) fn transpose(input: &Tensor, axes: Option<&[i64]>) -> Result<Tensor> {
    let rank = input.shape().len();
    let axes = axes.map_or_else(|| Ok((0..rank).rev().collect()), |axes| distinct(axes, rank))?;
    Ok(input.transpose(&axes)?)
}

pub(super) fn slice(input: &Tensor, axis: i64, start: i64, end: Option<i64>, step: i64) -> Result<Tensor> {
    let axis = resolve(axis, input.shape().len())?;
    let whole = input.shape()[axis];
    let part =
        input.slice(axis, boundary(start, whole)?..end.map_or(Ok(whole), |end| boundary(end, whole))?)?;
    let (len, stride) = (part.shape()[axis], step.unsigned_abs() as usize);
    match step {
        0 => Err(Error::InvalidOption("a slice's `step` cannot be 0")),
        _ if step == 1 || len <= 1 => Ok(part),
        ..0 => picked(&part, axis, (0..len).rev().step_by(stride)),
        _ => {
            let count = len.div_ceil(stride);
            along(&part, axis, count, |slabs, slab| slabs.strided(0..slab, count, stride.min(len) * slab))
        }
    }
}

pub(super) fn index(input: &Tensor, axis: i64, index: i64) -> Result<Tensor> {
    let axis = resolve(axis, input.shape().len())?;
    Ok(input.index(axis, position(index, input.shape()[axis])?)?)
}

pub(super) fn gather(input: &Tensor, axis: i64, indices: &[i64]) -> Result<Tensor> {
    let axis = resolve(axis, input.shape().len())?;
    let positions = indices.iter().map(|&index| position(index, input.shape()[axis]));
    picked(input, axis, positions.collect::<Result<Vec<_>>>()?.into_iter())
}

/// `parts` has at least one tensor.
pub(super) fn concat(parts: &[Tensor], axis: i64) -> Result<Tensor> {
    Ok(Tensor::concat(parts, resolve(axis, parts[0].shape().len())?)?)
}

pub(super) fn flatten(input: &Tensor, axis: Option<i64>) -> Result<Tensor> {
    let (Some(axis), shape) = (axis, input.shape()) else { return Ok(input.flatten()) };
    let cut = boundary(axis, shape.len()).or(Err(Error::AxisOutOfRange { axis, rank: shape.len() }))?;
    Ok(input.reshape(&[shape[..cut].iter().product(), shape[cut..].iter().product()])?)
}

pub(super) fn squeeze(input: &Tensor, axes: Option<&[i64]>) -> Result<Tensor> {
    let (shape, rank) = (input.shape(), input.shape().len());
    let dropped = match axes {
        Some(axes) => distinct(axes, rank)?,
        None => (0..rank).filter(|&axis| shape[axis] == 1).collect(),
    };
    if let Some(&axis) = dropped.iter().find(|&&axis| shape[axis] != 1) {
        return Err(Error::NotSqueezable { axis, len: shape[axis] });
    }
    let kept = (0..rank).filter(|axis| !dropped.contains(axis));
    Ok(input.reshape(&Vec::from_iter(kept.map(|axis| shape[axis])))?)
}

pub(super) fn unsqueeze(input: &Tensor, axes: &[i64]) -> Result<Tensor> {
    let rank = input.shape().len() + axes.len();
    sim::element_count(&vec![1; rank])?;
    let (mut added, mut shape) = (distinct(axes, rank)?, input.shape().to_vec());
    added.sort_unstable();
    added.into_iter().for_each(|axis| shape.insert(axis, 1));
    Ok(input.reshape(&shape)?)
}

pub(super) fn windows(input: &Tensor, shape: &[usize], axes: Option<&[i64]>) -> Result<Tensor> {
    let rank = input.shape().len();
    let axes = axes.map_or_else(|| Vec::from_iter(0..rank as i64), <[_]>::to_vec);
    if axes.len() != shape.len() {
        return Err(Error::InvalidOption(
            "a window's `shape` needs a length for each of `axes`, or for every axis",
        ));
    }
    axes.into_iter()
        .zip(shape)
        .try_fold(input.clone(), |view, (axis, &len)| Ok(view.windows(resolve(axis, rank)?, len)?))
}

/// One of `len` items.
fn position(position: i64, len: usize) -> Result<usize> {
    resolve(position, len).or(Err(Error::PositionOutOfRange { position, len }))
}

/// A place between two of `len` items, or at either end.
fn boundary(place: i64, len: usize) -> Result<usize> {
    if place == len as i64 { Ok(len) } else { position(place, len) }
}

/// These positions of an axis. No stride describes them, so each is a piece in each row before the axis.
fn picked(input: &Tensor, axis: usize, positions: impl ExactSizeIterator<Item = usize>) -> Result<Tensor> {
    let (count, rows) = (positions.len(), input.shape()[..axis].iter().product::<usize>());
    crate::limits::check(
        "pieces of a gather or a reversed slice",
        count.saturating_mul(rows),
        limits::BOXES,
    )?;
    along(input, axis, count, |slabs, slab| slabs.ranges(positions.map(|at| at * slab..(at + 1) * slab)))
}

/// `input` with `count` positions on `axis`. `choose` gets it with that axis first, and the number of elements
/// at each position.
fn along(
    input: &Tensor,
    axis: usize,
    count: usize,
    choose: impl FnOnce(&Tensor, usize) -> std::result::Result<Tensor, sim::ViewError>,
) -> Result<Tensor> {
    let after = axis + 1..input.shape().len();
    let slabs = input.transpose(&Vec::from_iter([axis].into_iter().chain(0..axis).chain(after.clone())))?;
    let shape = [&[count], &slabs.shape()[1..]].concat();
    sim::element_count(&shape)?;
    let chosen = choose(&slabs, shape[1..].iter().product())?.reshape(&shape)?;
    Ok(chosen.transpose(&Vec::from_iter((1..=axis).chain([0]).chain(after)))?)
}
