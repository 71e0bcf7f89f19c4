//! Lists the vertices that a compute set waited for, by running each again on its own.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use crate::compile::CompiledSet;
use crate::compile::lowered::Lowered;
use crate::timing::vertices::{Link, SetTiming};
use crate::{ListedVertex, Listing, Result};

/// The most listings for one step. The rest of its vertices are only counted.
const MOST_LISTINGS: usize = 8;

/// Gives `timing` the listings of its chain. `list` runs the one vertex of a set on the values that it had before.
pub(super) fn add_listings(
    set: &CompiledSet,
    timing: &mut SetTiming,
    mut list: impl FnMut(&Lowered, &mut Listing) -> Result<()>,
) -> Result<()> {
    let Some(slowest) = &mut timing.slowest else { return Ok(()) };
    // Equal vertices that were added one by one each have a class of their own.
    let (mut by_key, mut by_class) = (FxHashMap::default(), FxHashMap::default());
    for &Link { class, .. } in &timing.chain {
        by_class.entry(class).or_insert_with(|| *by_key.entry(set.key(class)).or_insert(class));
    }
    let likeness = |link: &Link| (by_class[&link.class], link.cycles);
    timing.chain.sort_by_key(likeness);
    let mut groups = Vec::from_iter(timing.chain.chunk_by(|a, b| likeness(a) == likeness(b)));
    groups.sort_by_key(|links| Reverse(links.len() as u64 * links[0].cycles));
    let mut alone = Lowered::new(set);
    for links in groups {
        let (count, Link { place, cycles, .. }) = (links.len() as u64, links[0]);
        if slowest.vertices.len() == MOST_LISTINGS {
            slowest.unlisted_cycles += count * cycles;
            continue;
        }
        let mut listing = Listing::default();
        alone.fill(set.wiring.members(|tile| tile == slowest.tile).skip(place).take(1));
        list(&alone, &mut listing)?;
        slowest.vertices.push(ListedVertex { count, cycles, listing });
    }
    Ok(())
}
