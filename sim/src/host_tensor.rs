//! Tensor data on the host.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use crate::host::buffer::Buffer;
use crate::{DType, Element, limits};

/// Why a shape cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum ShapeError {
    #[error("a tensor of rank {0} is past the limit of {max}", max = limits::RANK)]
    Rank(usize),
    #[error("shape {0:?} is past the limit of {max} elements", max = limits::ELEMENTS)]
    TooLarge(Vec<usize>),
    #[error("shape {shape:?} needs {needed} bytes, but {found} were given")]
    Length { shape: Vec<usize>, needed: usize, found: usize },
    #[error("the host has no room for {0} bytes")]
    HostMemory(usize),
}

/// The number of elements in `shape`, if it is within the [`limits`].
pub fn element_count(shape: &[usize]) -> Result<usize, ShapeError> {
    if shape.len() > limits::RANK {
        return Err(ShapeError::Rank(shape.len()));
    }
    // An empty axis must not hide huge ones: reducing it away would bring them back.
    let bound = shape.iter().try_fold(1usize, |n, &axis| n.checked_mul(axis.max(1)));
    match bound {
        Some(bound) if bound <= limits::ELEMENTS => Ok(shape.iter().product()),
        _ => Err(ShapeError::TooLarge(shape.to_vec())),
    }
}

/// An immutable row-major tensor in host memory. Clones share the data.
#[derive(Clone)]
pub struct HostTensor {
    dtype: DType,
    shape: Vec<usize>,
    owner: Arc<dyn AsRef<[u8]> + Send + Sync>,
    range: Range<usize>,
}

impl HostTensor {
    /// Copies `values` into a tensor of `shape`.
    pub fn new<T: Element>(shape: &[usize], values: &[T]) -> Result<Self, ShapeError> {
        let bytes = bytemuck::cast_slice(values);
        check_length(T::DTYPE, shape, bytes.len())?;
        Self::build(T::DTYPE, shape, |data| data.copy_from_slice(bytes))
    }

    /// Copies `values` into a tensor of rank 1.
    ///
    /// # Panics
    /// If the host has no room for the copy.
    pub fn vector<T: Element>(values: &[T]) -> Self {
        Self::new(&[values.len()], values).expect("room for a copy of the values")
    }

    /// Makes a tensor whose bytes, zero at first and 8-byte aligned, `fill` writes.
    pub fn build(dtype: DType, shape: &[usize], fill: impl FnOnce(&mut [u8])) -> Result<Self, ShapeError> {
        let len = element_count(shape)? * dtype.bytes();
        let mut buffer = Buffer::zeroed(len).ok_or(ShapeError::HostMemory(len))?;
        fill(&mut buffer);
        Ok(Self { dtype, shape: shape.to_vec(), owner: Arc::new(buffer), range: 0..len })
    }

    /// Uses native-endian bytes that `owner` holds, such as a mapped file. Only misaligned data is copied.
    pub fn shared(
        dtype: DType,
        shape: &[usize],
        owner: Arc<dyn AsRef<[u8]> + Send + Sync>,
        range: Range<usize>,
    ) -> Result<Self, ShapeError> {
        let bytes = (*owner).as_ref().get(range.clone()).unwrap_or_default();
        check_length(dtype, shape, bytes.len())?;
        if bytes.is_empty() || bytes.as_ptr().addr() % dtype.bytes().max(4) != 0 {
            return Self::build(dtype, shape, |data| data.copy_from_slice(bytes));
        }
        Ok(Self { dtype, shape: shape.to_vec(), owner, range })
    }

    /// The same data under another shape.
    pub fn reshape(&self, shape: &[usize]) -> Result<Self, ShapeError> {
        check_length(self.dtype, shape, self.range.len())?;
        Ok(Self { shape: shape.to_vec(), ..self.clone() })
    }

    /// The element type.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.range.len() / self.dtype.bytes()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.range.is_empty()
    }

    /// The elements as native-endian bytes.
    pub fn bytes(&self) -> &[u8] {
        &(*self.owner).as_ref()[self.range.clone()]
    }

    /// The elements of an `f16` or `f32` tensor, exactly. There are none for an integer tensor.
    pub fn floats(&self) -> Vec<f32> {
        let halves = self.values::<half::f16>().into_iter().flatten().map(|half| half.to_f32());
        halves.chain(self.values::<f32>().into_iter().flatten().copied()).collect()
    }

    /// The elements, or `None` if they are not of type `T`.
    pub fn values<T: Element>(&self) -> Option<&[T]> {
        (T::DTYPE == self.dtype).then(|| bytemuck::cast_slice(self.bytes()))
    }
}

fn check_length(dtype: DType, shape: &[usize], found: usize) -> Result<(), ShapeError> {
    let needed = element_count(shape)? * dtype.bytes();
    if needed != found {
        return Err(ShapeError::Length { shape: shape.to_vec(), needed, found });
    }
    Ok(())
}

/// Tensors are equal when their bits are, so a NaN equals itself.
impl PartialEq for HostTensor {
    fn eq(&self, other: &Self) -> bool {
        self.dtype == other.dtype && self.shape == other.shape && self.bytes() == other.bytes()
    }
}

impl fmt::Debug for HostTensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 32;
        write!(f, "{}{:?} ", self.dtype, self.shape)?;
        crate::with_element!(self.dtype, T => {
            f.debug_list().entries(self.values::<T>().into_iter().flatten().take(SHOWN)).finish()?;
        });
        f.write_str(if self.len() > SHOWN { "..." } else { "" })
    }
}
