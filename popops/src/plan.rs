//! Plans: how an operation is done.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::{Count, Error, Result, Search, Select, ron_text};

/// The newest format of a plan's file. A plan that is retired must go on parsing, as the nearest current one.
const VERSION: u32 = 1;

/// How an operation is done. The answer is the same under every plan that suits the operation.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub enum Plan {
    /// The planner chooses.
    #[default]
    Auto,
    /// What Graphcore's library does.
    Poplibs,
    /// Each tile counts its share, and a tree adds up the counts.
    Histogram {
        /// Where the counting is done. `InPlace`, `Pieces` or `Spread`.
        layout: Layout,
        /// How a tile counts.
        count: Count,
        /// The most rows of counts that one node of the tree adds.
        fan_in: usize,
    },
    /// An argmax or argmin. Each tile searches its share, and a tree combines rows that span tiles.
    Extreme {
        /// Where the searching is done.
        layout: Layout,
        /// How a worker searches.
        search: Search,
        /// Whether workers take whole rows, rather than even parts of the tile's share.
        by_row: bool,
        /// The most partial results that one node of the tree combines.
        fan_in: usize,
    },
    /// Each row's median is selected on one tile.
    Median {
        /// The most tiles to use.
        tiles: usize,
        /// How a tile selects.
        select: Select,
    },
    /// Each row's median is selected on the tile that holds the middle of the row.
    MedianInPlace {
        /// How a tile selects.
        select: Select,
        /// Whether a tile copies its rows together for one vertex. If not, a row that is partly elsewhere has its own.
        joined: bool,
    },
    /// The rows of a median or a top-k, or a histogram's levels, are done in two parts, one after the other.
    Split {
        /// The first row or level of the second part.
        at: usize,
        /// The plan for the first part.
        first: Box<Plan>,
        /// The plan for the second.
        rest: Box<Plan>,
    },
    /// Each row is sent to several tiles, and each of those ranks some of its elements.
    MedianRanks {
        /// The most tiles to use, and at least one for each row.
        tiles: usize,
        /// The most tiles' findings that one node of the tree adds.
        fan_in: usize,
    },
    /// Each row's median is settled a digit at a time, by rounds of counting on the tiles that have its parts.
    MedianRounds {
        /// Where the counting is done. `InPlace`, for one row, or `Spread`.
        layout: Layout,
        /// The most bits of the key that a round settles. Up to 3 can compare floats.
        bits: u32,
        /// The most rows of counts that one node of the tree adds.
        fan_in: usize,
    },
    /// A top-k. Each tile selects the best of its part of a row, and a tree merges the tiles' lists.
    TopK {
        /// The most tiles to use.
        tiles: usize,
        /// Elements in a block. A selection searches the best of every block, and then one block.
        block: usize,
        /// Whether workers take whole rows, rather than even parts of each.
        by_row: bool,
    },
    /// A top-k of long rows. Rounds of counting find the K-th best, and only the elements that pass it are sorted.
    TopKRounds {
        /// The most tiles to use, and at least one for each row.
        tiles: usize,
        /// The most bits of the key that a round settles.
        bits: u32,
        /// The most rows of counts, or of kept elements, that one node of the tree adds.
        fan_in: usize,
    },
}

/// Where an operation's first stage works.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub enum Layout {
    /// Where the input lies.
    InPlace,
    /// Where the input lies, with a vertex for each range that a tile holds. For a histogram.
    Pieces,
    /// Where the input lies, with the reduced axis strided and every tile holding some of each row.
    Strided,
    /// After each chip has divided the rows of its own part between its tiles. For an argmax whose reduced axis
    /// is not the last.
    ByChip,
    /// After an exchange that divides the input evenly between tiles.
    Spread {
        /// The most tiles to use.
        tiles: usize,
    },
}

impl Layout {
    /// Whether a vertex has its rows side by side, and not one after another.
    pub(crate) fn interleaves_rows(self) -> bool {
        matches!(self, Self::Strided | Self::ByChip)
    }
}

impl Plan {
    /// Reads a plan as `--plan` spells it. A RON file is looked for in `folder`.
    pub fn parse(text: &str, folder: &Path) -> Result<Self> {
        match text {
            "auto" => Ok(Self::Auto),
            "poplibs" => Ok(Self::Poplibs),
            _ if ron_text::names_file(text) => Ok(ron_text::read_bare(&folder.join(text), "plan", VERSION)?),
            _ => Err(Error::UnknownPlan(text.to_owned())),
        }
    }

    /// The plan as a file that [`parse`](Self::parse) reads.
    pub fn to_ron(&self) -> String {
        ron_text::to_line(self).expect("a plan is plain data")
    }
}
