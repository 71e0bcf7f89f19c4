//! Vertices that count a tile's data into bins.

pub(crate) mod by_data;
pub(crate) mod by_limit;
mod counter;
mod model;
pub(crate) mod regions;

pub use by_data::HistogramByData;
pub use by_limit::HistogramByLimit;
pub use counter::Counting;
pub use regions::HistogramRegions;
