//! Kernels that have been timed on real chips, for comparing the model with them. No operation uses these.

mod add;
mod add_unbundled;
mod blocks;
mod copy;
mod dot_product;
mod exact_data;
mod pointer_chase;
mod read_bandwidth;
mod rotation;
mod scaled_add;
mod serial_sum;
mod sum_arrays;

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

#[rustfmt::skip]
pub(crate) const ENTRIES: &[crate::entry::Entry] = &[
    add::ENTRY,
    add_unbundled::ENTRY,
    copy::ENTRY,
    dot_product::ENTRY,
    pointer_chase::ENTRY,
    read_bandwidth::ENTRY,
    rotation::ENTRY,
    scaled_add::ENTRY,
    serial_sum::ENTRY,
    sum_arrays::ENTRY,
];
