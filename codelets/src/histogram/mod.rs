//! Vertices that count a tile's data into bins.

mod binned;
mod binning;
mod by_data;
mod by_limit;
mod counter;
mod ends;
pub(crate) mod few_levels;
mod grid;
mod model;
mod passes;
mod regions;
mod screened;
pub(crate) mod tile_counts;
mod top_byte;

pub use binned::HistogramBinned;
pub use binning::{Binning, Guess};
pub use by_data::HistogramByData;
pub use by_limit::HistogramByLimit;
pub use counter::Counting;
pub use few_levels::FewLevels;
pub use grid::Grid;
pub use passes::HistogramPasses;
pub use regions::HistogramRegions;
pub use screened::{BlockTest, HistogramScreened};
pub use tile_counts::{CountTypes, TileCounts};
pub use top_byte::{HistogramTopByte, Powers};

#[rustfmt::skip]
pub(crate) const ENTRIES: &[crate::entry::Entry] = &[
    by_limit::ENTRY,
    by_data::ENTRY,
    regions::ENTRY,
    binned::ENTRY,
    passes::ENTRY,
    screened::ENTRY,
    top_byte::ENTRY,
];
