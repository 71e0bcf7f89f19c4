//! Vertices for argmax and argmin.

mod argmax_gather;
mod argmax_sparse;
mod columns;
mod layout;
mod nan;
mod packed;
mod rows;
mod scan;
mod search;
mod task;
mod tiny;
#[cfg(test)]
mod twin;
mod vectors;
mod work;

pub use argmax_gather::{ArgmaxGather, LEAST_WORKER_SHARE};
pub use argmax_sparse::ArgmaxSparse;
pub use columns::ArgmaxColumns;
pub use layout::{Rows, Sharing};
pub use rows::ArgmaxRows;
pub use scan::{Goal, Scan};
pub use search::Search;
pub use task::Task;
pub use vectors::best_block;

#[rustfmt::skip]
pub(crate) const ENTRIES: &[crate::entry::Entry] = &[
    rows::ENTRY,
    columns::ENTRY,
    argmax_gather::ENTRY,
    argmax_sparse::ENTRY,
];
