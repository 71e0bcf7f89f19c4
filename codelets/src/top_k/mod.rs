//! Vertices for top-k. They pass *lists* to each other: the best elements of part of a row, best first, with their
//! keys and their indices.

pub(crate) mod keep;
pub(crate) mod keys;
mod lists;
pub(crate) mod merge;
pub(crate) mod pairs;
mod ranking;
pub(crate) mod rows;
mod tournament;

pub use keep::TopKKeep;
pub use keys::TopKKeys;
pub use merge::TopKMerge;
pub use pairs::TopKPairs;
pub use ranking::Ranking;
pub use rows::{Source, TopKRows};
