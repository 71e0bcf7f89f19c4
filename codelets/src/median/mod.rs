//! Vertices for the median and its gradient.

mod census;
pub(crate) mod compare_and_swap;
mod comparisons;
mod counting;
mod decide;
mod digits;
mod locate;
mod median_grad;
mod network;
mod pivots;
mod ranks;
mod rows;
mod shared;
mod unpack;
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

#[rustfmt::skip]
pub(crate) const ENTRIES: &[crate::entry::Entry] = &[
    rows::ENTRY,
    shared::ENTRY,
    ranks::ENTRY,
    digits::ENTRY,
    pivots::ENTRY,
    decide::ENTRY,
    census::ENTRY,
    locate::ENTRY,
    unpack::ENTRY,
    compare_and_swap::ENTRY,
    median_grad::ENTRY,
];
