//! Vertices for argmax and argmin.

pub(crate) mod argmax_gather;
pub(crate) mod argmax_sparse;
pub(crate) mod rows;
mod scan;
mod search;
mod tiny;

pub use argmax_gather::{ArgmaxGather, LEAST_WORKER_SHARE};
pub use argmax_sparse::ArgmaxSparse;
pub use rows::{ArgmaxRows, Rows, Sharing};
pub use scan::{Goal, Scan};
pub use search::Search;
