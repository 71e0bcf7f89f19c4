//! The censuses of the tiles before this one, as the levels of a tree of sums hold them.

use sim::prelude::*;

use super::census::CENSUS_WORDS;

macro_rules! names {
    ($($level:literal)*) => { [$([concat!("siblings_", $level), concat!("place_", $level)]),*] };
}

/// For each level of the tree, from the leaves up: the input with the census of each child of the node above this
/// tile, and the parameter that says how many of them come before it.
pub const LEVEL_FIELDS: [[&str; 2]; 24] =
    names!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24);

/// One level's fields.
#[derive(Clone, Copy)]
pub(crate) struct Earlier {
    siblings: Span<u32>,
    place: sim::Parameter,
}

impl Earlier {
    pub(crate) fn fields(levels: usize) -> impl Iterator<Item = Field> {
        let fields = |&[siblings, place]: &[&'static str; 2]| {
            [Field::input(siblings, DType::U32), Field::parameter(place)]
        };
        LEVEL_FIELDS[..levels].iter().flat_map(fields)
    }

    pub(crate) fn of(tile: &Tile, levels: usize) -> Vec<Self> {
        let level = |&[siblings, place]: &[&'static str; 2]| Self {
            siblings: tile.input(siblings),
            place: tile.parameter(place),
        };
        LEVEL_FIELDS[..levels].iter().map(level).collect()
    }

    /// Adds one word of each earlier sibling's census to `sum`. A node has no more children than a repeat has trips.
    pub(crate) fn add_to(self, w: &mut Worker, sum: Reg<u32>, word: usize) -> Reg<u32> {
        w.add_slots("load a level's pointer", 1);
        let (counts, place) = (self.siblings.slice(word..).step_by(CENSUS_WORDS), w.parameter(self.place));
        w.fold(place, sum, |op, sum| {
            let count = op.load(counts);
            op.iadd(sum, count)
        })
    }
}
