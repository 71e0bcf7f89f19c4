//! Sorts tiles into groups that hold the same at every step, so that each group is placed once.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::PerTile;

pub(super) struct Groups {
    /// The tile that stands for each group, in order.
    pub(super) tiles: Vec<usize>,
    /// Each tile's group. It is empty for a probe.
    pub(super) of_tile: Vec<u32>,
    /// For each tile and for the end, how many of `tiles` are before it.
    before: Vec<u32>,
}

impl Groups {
    /// Tiles are grouped if they agree in each of `holdings`. The first that has the most `fixed` bytes stands for
    /// each group.
    pub(super) fn new<'h>(
        count: usize,
        holdings: impl Iterator<Item = &'h PerTile>,
        fixed: impl Fn(usize) -> u64,
    ) -> Self {
        let (mut labels, mut next, mut seen) = (vec![0; count], 0, FxHashSet::default());
        let mut relabelled = FxHashMap::default();
        for holding in holdings.filter(|holding| seen.insert(holding.0.as_ptr())) {
            relabelled.clear();
            for (tiles, units) in holding.nonzero() {
                for labels in labels[tiles].chunk_by_mut(|a, b| a == b) {
                    labels.fill(*relabelled.entry((labels[0], units)).or_insert_with(|| {
                        next += 1u64;
                        next
                    }));
                }
            }
        }
        // Neighbours mostly share a label, so each run of them is looked up once.
        let (mut fullest, mut start) = (FxHashMap::default(), 0);
        for run in labels.chunk_by(|a, b| a == b) {
            let known = fullest.entry(run[0]).or_insert(start);
            let tiles = (start..start + run.len()).map(|tile| (fixed(tile), Reverse(tile)));
            *known = tiles.fold((fixed(*known), Reverse(*known)), Ord::max).1.0;
            start += run.len();
        }
        let mut groups = Self::only(count, &fullest.values().copied().collect());
        for run in labels.chunk_by(|a, b| a == b) {
            groups.of_tile.extend(std::iter::repeat_n(groups.before[fullest[&run[0]]], run.len()));
        }
        groups
    }

    /// A group for each of `tiles`, and none for the others.
    pub(super) fn only(count: usize, tiles: &BTreeSet<usize>) -> Self {
        let mut before = Vec::with_capacity(count + 1);
        for (number, &tile) in tiles.iter().chain([&count]).enumerate() {
            before.resize(tile + 1, number as u32);
        }
        Self { tiles: tiles.iter().copied().collect(), of_tile: Vec::new(), before }
    }

    /// The groups whose own tiles are among `tiles`.
    #[inline]
    pub(super) fn among(&self, tiles: Range<usize>) -> Range<usize> {
        self.before[tiles.start] as usize..self.before[tiles.end] as usize
    }
}
