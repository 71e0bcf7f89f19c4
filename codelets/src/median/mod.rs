//! Vertices for the median and its gradient.

pub(crate) mod census;
pub(crate) mod compare_and_swap;
mod comparisons;
mod counting;
pub(crate) mod decide;
pub(crate) mod digits;
pub(crate) mod locate;
pub(crate) mod median_grad;
mod network;
pub(crate) mod pivots;
pub(crate) mod ranks;
pub(crate) mod rows;
pub(crate) mod shared;
pub(crate) mod unpack;
mod windows;

pub use census::{CENSUS_WORDS, MedianCensus};
pub use compare_and_swap::CompareAndSwap;
pub use comparisons::Comparisons;
pub use counting::Order;
pub use decide::MedianDecide;
pub use digits::{Digit, MedianDigits};
pub use locate::MedianLocate;
pub use median_grad::{Axis, MedianGrad, Patch};
pub use pivots::MedianPivots;
pub use ranks::MedianRanks;
pub use rows::{MedianRows, Selection};
pub use shared::MedianShared;
pub use unpack::MedianUnpack;
pub use windows::Windows;
