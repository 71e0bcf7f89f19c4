//! Latency on one chip, from where the two tiles are.
//!
//! The geometry is that recovered by ipu-stack (github.com/osmarks/ipu-stack) for the C600. With 19
//! rows it gives the latencies that Jia et al. measured on Mk1.

use std::sync::OnceLock;

use crate::Target;
use crate::target::TILES_PER_ISLAND;

/// A machine, with where its tiles are.
pub(crate) struct Fabric {
    target: Target,
    places: OnceLock<Vec<Place>>,
}

impl Fabric {
    pub(crate) fn new(target: &Target) -> Self {
        Self { target: target.clone(), places: OnceLock::new() }
    }

    pub(crate) fn target(&self) -> &Target {
        &self.target
    }

    pub(super) fn places(&self) -> &[Place] {
        let all = || (0..self.target.total_tiles()).map(|tile| Place::of(&self.target, tile)).collect();
        self.places.get_or_init(all)
    }
}

/// Where a tile is.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub(super) chip: usize,
    /// From the spine outwards.
    row: i64,
    /// Along the spine.
    column: i64,
    second_side: bool,
    /// Each column has two lanes, and each lane a pair of tiles in every row.
    lane: i64,
    member: i64,
}

impl Place {
    fn of(target: &Target, tile: usize) -> Self {
        let narrow = |value: usize| value as u32;
        let rows = narrow(target.rows.max(target.tiles.div_ceil(target.columns * TILES_PER_ISLAND)));
        let (chip, tile) = (narrow(tile) / narrow(target.tiles), narrow(tile) % narrow(target.tiles));
        // Tiles are numbered in pairs, out along one lane and back along the next.
        let (leg, step, columns) = (tile / 2 / rows, tile / 2 % rows, narrow(target.columns));
        let second_side = leg / 2 >= columns / 2;
        Self {
            chip: chip as usize,
            row: if leg % 2 == 0 { step } else { rows - 1 - step }.into(),
            column: if second_side { columns - 1 - leg / 2 } else { leg / 2 }.into(),
            second_side,
            lane: ((u32::from(second_side) + leg) % 2).into(),
            member: (tile % 2).into(),
        }
    }

    /// How long after this tile starts to send `to` must listen. If negative, the sender waits instead.
    pub(super) fn lead(self, to: Self, target: &Target) -> i64 {
        let per_column = target.exchange_column_cycles as i64;
        let entry = if to.lane == 0 { 1 + to.member } else { per_column - 1 - to.member };
        let along = (per_column * (to.column - self.column - self.lane) + entry).abs();
        let skew =
            if to.second_side { target.exchange_far_skew_cycles } else { target.exchange_near_skew_cycles };
        let crossing = if self.second_side && !to.second_side { target.exchange_crossing_cycles } else { 0 };
        along
            + target.exchange_row_cycles as i64 * (self.row - to.row)
            + skew as i64 * (self.column - to.column)
            + crossing as i64
            - target.exchange_hidden_cycles as i64
    }

    /// How much longer than a tile beside the sync controller this one takes to reach it and hear back.
    pub(super) fn sync_delay(self, target: &Target) -> u64 {
        target.sync_row_cycles * self.row as u64 + target.sync_column_cycles * self.column as u64
    }

    /// From this tile's starting to listen until the first word is in its memory.
    pub(super) fn arrival(self, target: &Target) -> u64 {
        target.exchange_base_cycles + target.exchange_row_cycles * self.row as u64
    }
}
