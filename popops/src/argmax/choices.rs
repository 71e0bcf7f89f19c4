//! What the plan of an argmax or an argmin can choose.

use serde::{Deserialize, Serialize};

/// How a worker searches for an extreme.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub enum Search {
    /// An element at a time.
    Scalar,
    /// The vector extreme of each block, then a search of the best block. For floats.
    Vector {
        /// About how many elements a block has. A short part of a row gets shorter blocks.
        block: usize,
    },
    /// A row in each lane of a vector. For short rows of floats, which a tile receives side by side.
    Columns,
}
