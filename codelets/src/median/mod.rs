//! Vertices for the median and its gradient.

mod board;
mod census;
mod comparators;
pub(crate) mod compare_and_swap;
mod comparisons;
mod counting;
mod decide;
mod digits;
mod earlier;
mod find;
mod keep;
mod lanes;
mod locate;
mod median_grad;
mod network;
mod pivots;
mod radix;
mod ranks;
mod row_digits;
mod rows;
mod second_bytes;
mod shared;
mod state;
mod unpack;
mod windows;

pub(crate) use board::my_range;
pub use census::{CENSUS_WORDS, MedianCensus};
pub use compare_and_swap::CompareAndSwap;
pub use comparisons::Comparisons;
pub use counting::Order;
pub use decide::MedianDecide;
pub use digits::MedianDigits;
pub(crate) use earlier::Earlier;
pub use earlier::LEVEL_FIELDS;
pub use keep::MedianKeep;
pub use lanes::{LONGEST_IN_LANES, ROWS_IN_A_GROUP};
pub use locate::MedianLocate;
pub use median_grad::{Axis, MedianGrad, Patch};
pub use pivots::MedianPivots;
pub use radix::{BITS_BEFORE_KEEPING, Digit};
pub use ranks::MedianRanks;
pub use rows::{MedianRows, Selection};
pub use second_bytes::MedianSecondBytes;
pub use shared::MedianShared;
pub(crate) use state::State;
pub use unpack::MedianUnpack;
pub use windows::Windows;

#[rustfmt::skip]
pub(crate) const ENTRIES: &[crate::entry::Entry] = &[
    rows::ENTRY,
    shared::ENTRY,
    ranks::ENTRY,
    digits::ENTRY,
    second_bytes::ENTRY,
    keep::ENTRY,
    pivots::ENTRY,
    decide::ENTRY,
    census::ENTRY,
    locate::ENTRY,
    unpack::ENTRY,
    compare_and_swap::ENTRY,
    median_grad::ENTRY,
];
