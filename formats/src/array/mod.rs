//! Arrays of any type and layout, to the chip's tensors and back.

mod convert;
mod narrow;
mod strides;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use popops::StoredType;
use prost::bytes::Bytes;
use sim::{DType, HostTensor};

pub use narrow::narrow;

use crate::Problem;

/// Elements that a thread takes at a time.
const CHUNK: usize = 1 << 17;

/// Which end of an element comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum ByteOrder {
    Little,
    Big,
}

impl ByteOrder {
    /// The host's.
    pub const NATIVE: Self = if cfg!(target_endian = "big") { Self::Big } else { Self::Little };
}

/// Where an array's elements lie in its bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Layout {
    /// End to end, with the last axis varying fastest.
    RowMajor,
    /// End to end, with the first axis varying fastest, as in Fortran.
    ColumnMajor,
    /// Anywhere, as NumPy describes a view.
    Strided {
        /// The byte at which the element with all indices 0 starts.
        first: usize,
        /// Bytes from an element to the next along each axis. They may be zero or negative.
        strides: Vec<isize>,
    },
}

/// Elements in memory, at any alignment. Clones share them.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Array {
    pub(crate) bytes: Bytes,
    pub dtype: StoredType,
    pub shape: Vec<usize>,
    pub byte_order: ByteOrder,
    pub layout: Layout,
}

/// An array as the chip holds it.
#[derive(Clone, Debug)]
pub struct Converted {
    /// The elements, in the type that holds the wanted one on the chip.
    pub tensor: HostTensor,
    /// How many of them the wanted type had to round.
    pub rounded: usize,
}

impl Array {
    /// A row-major array in the host's byte order, which keeps `owner` alive. Set the fields for any other.
    pub fn new(owner: impl AsRef<[u8]> + Send + 'static, dtype: StoredType, shape: &[usize]) -> Self {
        let (bytes, shape) = (Bytes::from_owner(owner), shape.to_vec());
        Self { bytes, dtype, shape, byte_order: ByteOrder::NATIVE, layout: Layout::RowMajor }
    }

    /// The values as `to`, each rounded once. One that is out of range, or a fraction that would become an
    /// integer, is an error. Nothing is copied if the array is already what the chip needs.
    pub fn convert(self, to: StoredType) -> Result<Converted, Problem> {
        let Self { mut bytes, dtype, shape, byte_order, mut layout } = self;
        let len = sim::element_count(&shape)? * dtype.bytes();
        if let Layout::Strided { first, strides } = &layout {
            (bytes, layout) = strides::packed(&bytes, *first, strides, &shape, dtype.bytes())?;
        }
        if bytes.len() != len {
            return Err(Problem::Length { promised: len as u64, found: bytes.len() as u64 });
        }
        let (swap, narrows) = (byte_order != ByteOrder::NATIVE, to != dtype && !to.is_native());
        let wide = if narrows && to.integers().is_none() { DType::F64 } else { to.on_chip() };
        let mut converted = if dtype == wide.into() && !swap {
            Converted { tensor: HostTensor::shared(wide, &shape, Arc::new(bytes), 0..len)?, rounded: 0 }
        } else {
            convert::convert(bytes, dtype, swap, wide, &shape).map_err(|problem| match problem {
                Problem::Overflow { value, .. } => Problem::Overflow { value, to },
                Problem::Inexact { value, .. } => Problem::Inexact { value, to },
                other => other,
            })?
        };
        if narrows {
            converted = narrow::confine(&converted.tensor, to)?;
        }
        if layout == Layout::ColumnMajor {
            converted.tensor = HostTensor::from_column_major(converted.tensor)?;
        }
        Ok(converted)
    }
}

impl From<HostTensor> for Array {
    fn from(tensor: HostTensor) -> Self {
        Self::new(TensorBytes(tensor.clone()), tensor.dtype().into(), tensor.shape())
    }
}

struct TensorBytes(HostTensor);

impl AsRef<[u8]> for TensorBytes {
    fn as_ref(&self) -> &[u8] {
        self.0.bytes()
    }
}
