//! Vertices that work element by element, and sums.

pub(crate) mod abs;
pub(crate) mod add_counts;
pub(crate) mod cast;
pub(crate) mod cast_counts;
pub(crate) mod cast_halves;
mod casting;
pub(crate) mod column_sum_contiguous;
pub(crate) mod column_sum_general;
pub(crate) mod column_sum_strided;
pub(crate) mod count_sums;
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
