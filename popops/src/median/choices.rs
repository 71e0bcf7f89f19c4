//! What a median's plan can choose.

use serde::{Deserialize, Serialize};

/// How a tile selects medians.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Select {
    /// A network in registers, a row to a worker.
    Network,
    /// Counting the elements below each element, a row to a worker.
    Ranks,
    /// Counting to settle each bit, a row to a worker.
    Bisection,
    /// Counting in a table to settle each digit, a row to a worker.
    Digits,
    /// `Ranks`, with all workers on one row.
    SharedRanks,
    /// `Bisection`, with all workers on one row.
    SharedBisection,
}
