//! Vertices for argmax and argmin.

mod argmax_gather;
mod argmax_sparse;
mod rows;
mod scan;
mod search;
mod tiny;

pub use argmax_gather::{ArgmaxGather, LEAST_WORKER_SHARE};
pub use argmax_sparse::ArgmaxSparse;
pub use rows::{ArgmaxRows, Rows, Sharing};
pub use scan::{Goal, Scan};
pub use search::Search;

#[rustfmt::skip]
pub(crate) const ENTRIES: &[crate::entry::Entry] = &[
    rows::ENTRY,
    argmax_gather::ENTRY,
    argmax_sparse::ENTRY,
];
