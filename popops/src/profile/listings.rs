//! Listings as a file keeps them: each once, however many steps share it, and each loop's instructions once.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use sim::{ListedVertex, Listing, SlowestTile};

use super::file::is_unset;
use crate::ron_text::{self, RonError};

/// What steps refer to may come to this many lines in all.
const MOST_LINES: usize = 1 << 24;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Listings {
    /// For each loop of a listing, its place in `loops`; and the listing, without those loops' bundles.
    vertices: Vec<(Vec<usize>, Listing)>,
    loops: Vec<Vec<[String; 2]>>,
    /// The places in `vertices` of the listings with these workers' slots.
    #[serde(skip)]
    known: HashMap<Vec<u64>, Vec<usize>>,
    #[serde(skip)]
    lines_given: usize,
}

/// A [`SlowestTile`], with each vertex as its count, its cycles and the place of its listing.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SlowestLine {
    tile: usize,
    cycles: u64,
    launch_cycles: u64,
    vertices: Vec<(u64, u64, usize)>,
    #[serde(default, skip_serializing_if = "is_unset")]
    unlisted_cycles: u64,
}

impl Listings {
    pub(super) fn is_empty(&self) -> bool {
        self.vertices.is_empty()
    }

    /// Each item starts a line, and has no spaces to spare: `report --step` is the way to read them.
    pub(super) fn to_ron(&self) -> Result<String, RonError> {
        fn lines(items: &[impl Serialize]) -> Result<String, RonError> {
            items.iter().map(|item| Ok(format!("  {},\n", ron_text::to_line(item)?))).collect()
        }
        Ok(format!("(vertices: [\n{}], loops: [\n{}])", lines(&self.vertices)?, lines(&self.loops)?))
    }

    pub(super) fn add(&mut self, slowest: &SlowestTile) -> SlowestLine {
        let SlowestTile { tile, cycles, launch_cycles, unlisted_cycles, .. } = *slowest;
        let vertices =
            slowest.vertices.iter().map(|vertex| (vertex.count, vertex.cycles, self.place(&vertex.listing)));
        SlowestLine { tile, cycles, launch_cycles, vertices: vertices.collect(), unlisted_cycles }
    }

    fn place(&mut self, listing: &Listing) -> usize {
        let mut bare = listing.clone();
        let loops = bare.loops.iter_mut().map(|body| {
            let bundles = std::mem::take(&mut body.bundles);
            self.loops.iter().position(|known| *known == bundles).unwrap_or_else(|| {
                self.loops.push(bundles);
                self.loops.len() - 1
            })
        });
        let entry = (loops.collect(), bare);
        let alike = self.known.entry(listing.worker_slots.clone()).or_default();
        alike.iter().copied().find(|&place| self.vertices[place] == entry).unwrap_or_else(|| {
            self.vertices.push(entry);
            *alike.push_mut(self.vertices.len() - 1)
        })
    }

    pub(super) fn get(&mut self, line: SlowestLine) -> Result<SlowestTile, String> {
        let SlowestLine { tile, cycles, launch_cycles, vertices, unlisted_cycles } = line;
        let vertices = vertices
            .into_iter()
            .map(|(count, cycles, place)| Ok(ListedVertex { count, cycles, listing: self.whole(place)? }));
        Ok(SlowestTile {
            tile,
            cycles,
            launch_cycles,
            vertices: vertices.collect::<Result<_, String>>()?,
            unlisted_cycles,
        })
    }

    fn whole(&mut self, place: usize) -> Result<Listing, String> {
        let (loops, mut listing) =
            self.vertices.get(place).ok_or(format!("there is no listing {place}"))?.clone();
        for (body, at) in listing.loops.iter_mut().zip(loops) {
            body.bundles = self.loops.get(at).ok_or(format!("there is no loop {at}"))?.clone();
            self.lines_given += body.bundles.len();
        }
        self.lines_given += listing.others.len();
        if self.lines_given > MOST_LINES {
            Err(format!("its listings are past the limit of {MOST_LINES} lines"))
        } else {
            Ok(listing)
        }
    }
}
