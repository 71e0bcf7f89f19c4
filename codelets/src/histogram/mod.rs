//! Vertices that count a tile's data into bins.

mod binned;
mod by_data;
mod by_limit;
mod counter;
mod ends;
mod model;
mod regions;
mod settled;
pub(crate) mod tile_counts;

pub use binned::{Binning, Guess, HistogramBinned};
pub use by_data::HistogramByData;
pub use by_limit::HistogramByLimit;
pub use counter::Counting;
pub use regions::HistogramRegions;
pub use settled::HistogramSettled;
pub use tile_counts::{CountTypes, TileCounts};

#[rustfmt::skip]
pub(crate) const ENTRIES: &[crate::entry::Entry] = &[
    by_limit::ENTRY,
    by_data::ENTRY,
    regions::ENTRY,
    binned::ENTRY,
    settled::ENTRY,
];
