//! What an input can be given.

use popops::workload::{Source, TensorType};

use crate::Array;

/// What an input is given.
#[derive(Clone, Debug)]
pub enum Data {
    /// A file, or a random tensor.
    Source(Source),
    /// Elements in memory.
    Array(Array),
    /// A type and a shape with no elements, which serve an estimate.
    Declared(TensorType),
}

impl From<Source> for Data {
    fn from(source: Source) -> Self {
        Self::Source(source)
    }
}

impl From<Array> for Data {
    fn from(array: Array) -> Self {
        Self::Array(array)
    }
}
