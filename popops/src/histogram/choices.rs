//! What a histogram's plan can choose.

use serde::{Deserialize, Serialize};

/// How a tile counts for a histogram.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub enum Count {
    /// A pass over the data for each level.
    Passes,
    /// The same, but only over the blocks that a quick test cannot show to be all below the first level.
    Screen {
        /// The test.
        by: Screen,
    },
    /// An older form of `Screen(by: Largest)`, which it runs as.
    Settle {
        /// Not used.
        first_block: usize,
    },
    /// A binary search of the levels for each element.
    Search,
    /// A search of only those levels that are in the element's cell of a grid.
    Grid,
    /// The bin is computed from evenly spaced levels.
    Even,
    /// The bin is the exponent, for levels that are consecutive powers of two.
    Exponent,
    /// The same for halves, from a byte of a code that is made a vector at a time.
    TopByte,
}

/// How a block is shown to be all below the first level.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Screen {
    /// By its largest value.
    Largest,
    /// By the sum of its squares.
    Squares,
    /// The same with 128-bit loads, for which the input must lie in interleaved memory.
    WideSquares,
}
