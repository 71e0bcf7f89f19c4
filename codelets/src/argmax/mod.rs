//! Vertices for argmax and argmin.

pub(crate) mod argmax_gather;
pub(crate) mod argmax_sparse;
mod search;

pub use argmax_gather::{ArgmaxGather, LEAST_WORKER_SHARE};
pub use argmax_sparse::ArgmaxSparse;
pub use search::Search;
