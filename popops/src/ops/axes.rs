//! Turning a reduction over any axes into one over rows.

use sim::Tensor;

use crate::{Error, Result};

/// An axis that may count from the end, counted from the start.
pub(crate) fn resolve(axis: i64, rank: usize) -> Result<usize> {
    let from_start = usize::try_from(if axis < 0 { axis + rank as i64 } else { axis });
    from_start.ok().filter(|&axis| axis < rank).ok_or(Error::AxisOutOfRange { axis, rank })
}

/// [`resolve`] for each of `axes`, of which no two may be the same.
pub(crate) fn distinct(axes: &[i64], rank: usize) -> Result<Vec<usize>> {
    let mut resolved = Vec::new();
    for &axis in axes {
        let axis = resolve(axis, rank)?;
        if resolved.contains(&axis) {
            return Err(Error::RepeatedAxis(axis));
        }
        resolved.push(axis);
    }
    Ok(resolved)
}

/// Which axes of a shape are reduced.
pub(crate) struct Reduction {
    shape: Vec<usize>,
    reduced: Vec<usize>,
}

impl Reduction {
    /// `axes` may be in any order, and negative from the end. `None` means all.
    pub(crate) fn new(shape: &[usize], axes: Option<&[i64]>) -> Result<Self> {
        let rank = shape.len();
        let mut reduced = match axes {
            Some(axes) => distinct(axes, rank)?,
            None => (0..rank).collect(),
        };
        reduced.sort_unstable();
        if let Some(&axis) = reduced.iter().find(|&&axis| shape[axis] == 0) {
            return Err(Error::EmptyAxis(axis));
        }
        let reduction = Self { shape: shape.to_vec(), reduced };
        match reduction.columns() {
            columns if i32::try_from(columns).is_ok() => Ok(reduction),
            columns => Err(Error::RowTooLong(columns)),
        }
    }

    /// The reduced axes, ascending.
    pub(crate) fn axes(&self) -> &[usize] {
        &self.reduced
    }

    /// The shape of the results.
    pub(crate) fn result_shape(&self, keepdims: bool) -> Vec<usize> {
        let len = |(axis, &len)| if self.reduced.contains(&axis) { keepdims.then_some(1) } else { Some(len) };
        self.shape.iter().enumerate().filter_map(len).collect()
    }

    /// The length of a row.
    pub(crate) fn columns(&self) -> usize {
        self.reduced.iter().map(|&axis| self.shape[axis]).product()
    }

    /// The kept axes, then the reduced ones.
    fn order(&self) -> Vec<usize> {
        (0..self.shape.len())
            .filter(|axis| !self.reduced.contains(axis))
            .chain(self.reduced.iter().copied())
            .collect()
    }

    /// The view with a row for each result.
    pub(crate) fn rows(&self, tensor: &Tensor) -> Result<Tensor> {
        Ok(tensor.transpose(&self.order())?.reshape(&[tensor.len() / self.columns(), self.columns()])?)
    }

    /// Such as `argmax of f16[8, 1000] over axis 1`.
    pub(crate) fn describe(&self, operation: &str, input: &Tensor) -> String {
        let over = match self.reduced.as_slice() {
            [] => "no axes".to_owned(),
            [axis] => format!("axis {axis}"),
            axes => format!("axes {axes:?}"),
        };
        format!("{operation} of {}{:?} over {over}", input.dtype(), input.shape())
    }
}
