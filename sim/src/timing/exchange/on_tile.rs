//! The cost of moving data within a tile, which the workers do.

use crate::Target;
use crate::dtype::WORD;

/// Fetching a run's addresses and length, and starting its repeat.
const RUN_SLOTS: u64 = 4;
/// Loading, merging and storing the lone half at each end of a run.
const EDGE_SLOTS: u64 = 6;

/// The copies that each tile has to make in one step.
pub(crate) struct Copies<'t> {
    target: &'t Target,
    slots: Vec<u64>,
    pub(crate) bytes: u64,
}

impl<'t> Copies<'t> {
    pub(crate) fn new(target: &'t Target) -> Self {
        Self { target, slots: Vec::new(), bytes: 0 }
    }

    /// Adds `runs` of `run_bytes` each, whose addresses are all multiples of `alignment`, so many `times`.
    pub(crate) fn add(&mut self, tile: usize, runs: u64, run_bytes: u64, alignment: usize, times: u64) {
        let (vector, words) = (self.target.data_path_bytes, run_bytes.div_ceil(WORD as u64));
        let slots = if run_bytes <= WORD as u64 && alignment as u64 >= run_bytes {
            // A strided loop: a load and a store for each word, or two loads, a merge and a store for two halves.
            2 * runs
        } else if alignment >= vector {
            runs * run_bytes.div_ceil(vector as u64) + (runs - 1) * RUN_SLOTS
        } else {
            // A load and a store for each vector, with the aux pipe shifting it into place meanwhile.
            let edges = if alignment >= WORD { 2 } else { EDGE_SLOTS };
            let by_vector = 2 * run_bytes.div_ceil(vector as u64) + edges;
            runs * if alignment >= WORD { by_vector.min(2 * words) } else { by_vector }
                + (runs - 1) * RUN_SLOTS
        };
        if self.slots.len() <= tile {
            self.slots.resize(tile + 1, 0);
        }
        self.slots[tile] += times * slots;
        self.bytes += times * runs * run_bytes;
    }

    /// The cycles of a copy that has next to nothing to move.
    pub(crate) fn call_cycles(target: &Target) -> u64 {
        let launch = target.compute_set_cycles + target.worker_join_cycles + target.all_worker_launch_cycles;
        launch + target.copy_setup_slots * target.slot_cycles()
    }

    pub(crate) fn tile_cycles(&self) -> Vec<(usize, u64)> {
        let cycles = |slots: u64| {
            Self::call_cycles(self.target)
                + slots.div_ceil(self.target.workers as u64) * self.target.slot_cycles()
        };
        self.slots
            .iter()
            .enumerate()
            .filter(|(_, slots)| **slots > 0)
            .map(|(tile, &slots)| (tile, cycles(slots)))
            .collect()
    }
}
