//! A result, in its declared type.

use std::borrow::Cow;

use popops::StoredType;
use popops::levels::RoundedLevels;
use popops::options::Bins;
use sim::HostTensor;

use crate::files::npy;
use crate::narrow;

/// One result.
#[derive(Clone, Debug)]
pub struct Output {
    /// Its name in the workload.
    pub name: String,
    /// Its declared type.
    pub dtype: StoredType,
    /// Its elements, in the type that holds `dtype` on the chip.
    pub tensor: HostTensor,
    /// The levels and the convention, if it is a histogram's counts.
    pub bins: Option<(RoundedLevels, Bins)>,
}

impl Output {
    /// Its elements as its declared type, row-major and in the host's byte order.
    pub fn bytes(&self) -> Cow<'_, [u8]> {
        narrow(&self.tensor, self.dtype)
    }

    /// Its declared type if NumPy has that. For bf16 and 8-bit floats it is the wider type that holds them.
    pub fn numpy_dtype(&self) -> StoredType {
        npy::nearest_type(self.dtype)
    }

    /// A `.npy` file of it: the header, then the elements.
    pub fn npy(&self) -> [Cow<'_, [u8]>; 2] {
        [npy::header(self.dtype, self.tensor.shape()).into(), narrow(&self.tensor, self.numpy_dtype())]
    }
}
