//! Vertices that work element by element, and sums.

mod abs;
mod add_counts;
mod cast;
mod cast_counts;
mod cast_halves;
mod casting;
mod column_sum_contiguous;
mod column_sum_general;
mod column_sum_strided;
mod count_sums;
mod elementwise;
mod matrix;
mod unpacked;

pub use abs::Abs;
pub use add_counts::AddCounts;
pub use cast::Cast;
pub use cast_counts::CastCounts;
pub use cast_halves::CastHalves;
pub(crate) use cast_halves::with_nan_payload;
pub use column_sum_contiguous::ColumnSumContiguous;
pub use column_sum_general::ColumnSumGeneral;
pub use column_sum_strided::ColumnSumStrided;
pub use count_sums::CountSums;
pub use matrix::Rows;

#[rustfmt::skip]
pub(crate) const ENTRIES: &[crate::entry::Entry] = &[
    count_sums::ENTRY,
    abs::ENTRY,
    cast::ENTRY,
    cast_halves::WIDEN,
    cast_halves::NARROW,
    add_counts::ENTRY,
    cast_counts::TO_FLOAT,
    cast_counts::TO_INT,
    cast_counts::TO_UNSIGNED,
    column_sum_contiguous::ENTRY,
    column_sum_general::ENTRY,
    column_sum_strided::ENTRY,
];
