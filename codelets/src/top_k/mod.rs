//! Vertices for top-k. They pass *lists* to each other: the best elements of part of a row, best first, with their
//! keys and their indices.

mod keep;
mod keys;
mod lists;
mod merge;
mod pairs;
mod ranking;
mod rows;
mod tournament;

pub use keep::TopKKeep;
pub use keys::TopKKeys;
pub use merge::TopKMerge;
pub use pairs::TopKPairs;
pub use ranking::Ranking;
pub use rows::{Source, TopKRows};

#[rustfmt::skip]
pub(crate) const ENTRIES: &[crate::entry::Entry] = &[
    rows::ENTRY,
    merge::ENTRY,
    keys::ENTRY,
    keep::ENTRY,
    pairs::ENTRY,
];
