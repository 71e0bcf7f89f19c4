//! Limits on jobs whose graph grows with their elements. Other graphs grow only with the tiles.

use sim::Target;

use crate::{Error, Result};

/// PopLibs' argmax has a vertex for each row, and the host some time for each.
pub(crate) const POPLIBS_ARGMAX_ROWS: usize = 1 << 23;
/// PopLibs' networks have a vertex on each tile in each step. Those mostly differ, so each takes the host about 450 bytes.
const NETWORK_VERTICES: usize = 1 << 23;
/// The most items in a job that cannot fit on its machine, if the host has work to do for each.
const OVERSIZE_ITEMS: usize = 1 << 27;

/// Refuses more than `most` of `what`.
pub(crate) fn check(what: &'static str, count: usize, most: usize) -> Result<()> {
    if count <= most { Ok(()) } else { Err(Error::TooMany { what, count, most }) }
}

/// Refuses a bitonic network of so many vertices.
pub(crate) fn check_network(vertices: usize) -> Result<()> {
    check("vertices in PopLibs' sorting network", vertices, NETWORK_VERTICES)
}

/// Refuses many of `what`, unless the machine has room for the `bytes` that they take.
pub(crate) fn check_oversize(target: &Target, what: &'static str, count: usize, bytes: usize) -> Result<()> {
    if count <= OVERSIZE_ITEMS || could_hold(target, bytes) {
        return Ok(());
    }
    Err(Error::FarOversize { what, count, most: OVERSIZE_ITEMS })
}

/// Whether all the tiles together have this much memory.
pub(crate) fn could_hold(target: &Target, bytes: usize) -> bool {
    bytes as u64 <= target.tile_bytes * target.total_tiles() as u64
}
