//! Vertices that count a tile's data into bins.

pub(crate) mod binned;
pub(crate) mod by_data;
pub(crate) mod by_limit;
mod counter;
mod ends;
mod model;
pub(crate) mod regions;
pub(crate) mod settled;
pub(crate) mod tile_counts;

pub use binned::{Binning, Guess, HistogramBinned};
pub use by_data::HistogramByData;
pub use by_limit::HistogramByLimit;
pub use counter::Counting;
pub use regions::HistogramRegions;
pub use settled::HistogramSettled;
pub use tile_counts::{CountTypes, TileCounts};
