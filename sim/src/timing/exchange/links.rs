//! The links between chips: a ladder, with the two chips of each card as a rung.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::Target;

/// The links from one chip to another: along the rail, then across the rung.
fn path(from: usize, to: usize) -> impl Iterator<Item = (usize, usize)> {
    let next = move |chip: usize| match (chip / 2).cmp(&(to / 2)) {
        std::cmp::Ordering::Less => chip + 2,
        std::cmp::Ordering::Greater => chip - 2,
        std::cmp::Ordering::Equal => to,
    };
    std::iter::successors(Some(from), move |&chip| Some(next(chip)))
        .take_while(move |&chip| chip != to)
        .map(move |chip| (chip, next(chip)))
}

fn is_on_card((from, to): (usize, usize)) -> bool {
    from / 2 == to / 2
}

pub(crate) fn latency(target: &Target, from: usize, to: usize) -> u64 {
    let hop = |link| target.link_hop_ns + if is_on_card(link) { target.link_card_ns } else { 0.0 };
    target.cycles_in(target.link_latency_ns + path(from, to).map(hop).sum::<f64>())
}

/// What a sync of the whole machine takes beyond that of one chip.
pub(crate) fn sync_cycles(target: &Target) -> u64 {
    let hops = (0..target.chips).map(|chip| path(0, chip).count()).max().unwrap_or(0);
    target.cycles_in(target.link_sync_ns * hops as f64)
}

/// How long one tile takes to send or receive `bytes` off the chip.
pub(crate) fn tile_cycles(target: &Target, bytes: u64) -> u64 {
    target.cycles_in(bytes as f64 / target.link_tile_gb_per_s)
}

/// The bytes that cross each link in one exchange.
#[derive(Default)]
pub(crate) struct Loads {
    bytes: FxHashMap<(usize, usize), u64>,
}

impl Loads {
    /// One message, which crosses each link once however many chips it is for.
    pub(crate) fn add(&mut self, target: &Target, from: usize, to: impl Iterator<Item = usize>, bytes: u64) {
        let mut chips: SmallVec<[_; 4]> = SmallVec::new();
        to.for_each(|to| chips.extend((chips.last() != Some(&to)).then_some(to)));
        let mut links: SmallVec<[_; 16]> = chips.into_iter().flat_map(|to| path(from, to)).collect();
        links.sort_unstable();
        links.dedup();
        links
            .into_iter()
            .for_each(|link| *self.bytes.entry(link).or_default() += bytes.max(target.link_packet_bytes));
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    /// When the busiest link between two chips has carried all its bytes.
    pub(crate) fn drained(&self, target: &Target, from: usize, to: usize) -> u64 {
        let cycles = |link: (usize, usize)| {
            let lanes = if is_on_card(link) { target.links_on_card } else { 1 };
            target.cycles_in(
                self.bytes.get(&link).copied().unwrap_or(0) as f64 / (target.link_gb_per_s * lanes as f64),
            )
        };
        path(from, to).map(cycles).max().unwrap_or(0)
    }
}
