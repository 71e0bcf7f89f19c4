//! Kernels that have been timed on real chips, for comparing the model with them. No operation uses these.

pub(crate) mod add;
pub(crate) mod add_unbundled;
mod blocks;
pub(crate) mod copy;
pub(crate) mod dot_product;
mod exact_data;
pub(crate) mod pointer_chase;
pub(crate) mod read_bandwidth;
pub(crate) mod rotation;
pub(crate) mod scaled_add;
pub(crate) mod serial_sum;
pub(crate) mod sum_arrays;

pub use add::Add;
pub use add_unbundled::AddUnbundled;
pub use copy::CopyVectors;
pub use dot_product::DotProduct;
pub use pointer_chase::PointerChase;
pub use read_bandwidth::{LoadWidth, ReadBandwidth};
pub use rotation::Rotation;
pub use scaled_add::ScaledAdd;
pub use serial_sum::SerialSum;
pub use sum_arrays::SumArrays;
