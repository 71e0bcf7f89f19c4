//! A figure for each tile. Neighbours mostly have the same one.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// A figure for each tile from tile 0 on, run-length coded as `(tiles, value)` pairs. Clones share the pairs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Vec<(u32, u64)>", into = "Vec<(u32, u64)>")]
pub struct PerTile(pub Arc<[(u32, u64)]>);

impl From<Vec<(u32, u64)>> for PerTile {
    fn from(pairs: Vec<(u32, u64)>) -> Self {
        Self(pairs.into())
    }
}

impl From<PerTile> for Vec<(u32, u64)> {
    fn from(figures: PerTile) -> Self {
        figures.0.to_vec()
    }
}

/// Appends `tiles` tiles that each have `value`.
#[inline]
fn push(pairs: &mut Vec<(u32, u64)>, tiles: usize, value: u64) {
    match pairs.last_mut() {
        _ if tiles == 0 => {}
        Some((before, last)) if *last == value => *before += tiles as u32,
        _ => pairs.push((tiles as u32, value)),
    }
}

impl PerTile {
    /// Each tile's value in turn.
    pub fn iter(&self) -> impl Iterator<Item = u64> + '_ {
        self.0.iter().flat_map(|&(tiles, value)| std::iter::repeat_n(value, tiles as usize))
    }

    /// The value of one tile.
    pub fn on(&self, tile: usize) -> u64 {
        self.nonzero().find(|(tiles, _)| tiles.contains(&tile)).map_or(0, |(_, value)| value)
    }

    /// The largest value.
    pub fn max(&self) -> u64 {
        self.0.iter().map(|&(_, value)| value).max().unwrap_or(0)
    }

    /// From some of `tiles` tiles, in order, with their values. The others have `rest`.
    pub(crate) fn sparse(tiles: usize, values: impl IntoIterator<Item = (usize, u64)>, rest: u64) -> Self {
        let (mut all, mut next) = (Vec::new(), 0);
        for (tile, value) in values {
            push(&mut all, tile - next, rest);
            push(&mut all, 1, value);
            next = tile + 1;
        }
        push(&mut all, tiles - next, rest);
        all.into()
    }

    /// The ranges of tiles that have the same value, with it, other than 0.
    pub(crate) fn nonzero(&self) -> impl Iterator<Item = (Range<usize>, u64)> + '_ {
        let mut end = 0;
        let placed = self.0.iter().map(move |&(tiles, value)| {
            end += tiles as usize;
            (end - tiles as usize..end, value)
        });
        placed.filter(|&(_, value)| value > 0)
    }
}

impl FromIterator<u64> for PerTile {
    fn from_iter<I: IntoIterator<Item = u64>>(values: I) -> Self {
        let (mut all, mut tiles, mut last) = (Vec::new(), 0, 0);
        for value in values {
            if value != last {
                push(&mut all, std::mem::take(&mut tiles), std::mem::replace(&mut last, value));
            }
            tiles += 1;
        }
        push(&mut all, tiles, last);
        all.into()
    }
}
