//! What a histogram's plan can choose.

use serde::{Deserialize, Serialize};

/// How a tile counts for a histogram.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub enum Count {
    /// A pass over the data for each level.
    Passes,
    /// The same, after skipping blocks that are all below the first level.
    Settle {
        /// Vectors in each worker's first block.
        first_block: usize,
    },
    /// A binary search of the levels for each element.
    Search,
    /// The bin is computed from evenly spaced levels.
    Even,
    /// The bin is the exponent, for levels that are consecutive powers of two.
    Exponent,
}
