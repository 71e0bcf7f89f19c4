//! Which tile holds each element of a variable.

use std::borrow::Cow;
use std::hash::BuildHasher;
use std::ops::Range;

use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use super::block::{Block, Dim};
use super::is_permutation;
use crate::PerTile;

/// Why a variable's mapping cannot be used. Elements are counted in row-major order.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum MappingError {
    #[error("elements {0:?} are not mapped to any tile")]
    Gap(Range<usize>),
    #[error("elements {elements:?} are mapped twice, to tiles {first} and {second}")]
    Overlap { elements: Range<usize>, first: usize, second: usize },
    #[error("elements {elements:?} are mapped, but there are only {len}")]
    PastEnd { elements: Range<usize>, len: usize },
    #[error("elements {elements:?} are mapped to tile {tile}, but the machine has {tiles} tiles")]
    NoSuchTile { elements: Range<usize>, tile: usize, tiles: usize },
    #[error("{0}")]
    Invalid(&'static str),
}

/// Consecutive positions on one tile.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Stretch {
    pub(crate) positions: Range<usize>,
    pub(crate) tile: usize,
    /// Elements of the variable that the tile holds before these.
    pub(crate) packed: usize,
}

/// An order of a variable's elements in which each tile's are consecutive.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Order {
    position_of: Block,
    element_at: Block,
}

impl Order {
    fn new(shape: &[usize], axes: &[usize]) -> Option<Self> {
        let elements = Block::row_major(shape.iter().copied());
        let positions = Block::row_major(axes.iter().map(|&axis| shape[axis]));
        let place_of = |axis| positions[axes.iter().position(|&moved| moved == axis).expect("a permutation")];
        let position_of = Block::new(0, (0..shape.len()).map(place_of));
        let element_at = Block::new(0, axes.iter().map(|&axis| elements[axis]));
        (!shape.contains(&0) && position_of.as_range().is_none()).then_some(Self { position_of, element_at })
    }
}

/// A whole variable's mapping, for [`Graph::set_mapping`](crate::Graph::set_mapping). It takes host
/// memory for each tile, not for each element or run.
#[derive(Clone, Debug, Default)]
pub struct TileMapping {
    order: Option<Order>,
    stretches: Vec<Stretch>,
}

impl TileMapping {
    /// Each range of row-major elements goes to its tile.
    pub fn ranges(ranges: impl IntoIterator<Item = (Range<usize>, usize)>) -> Self {
        let ranges = ranges.into_iter();
        let mut mapping = Self { order: None, stretches: Vec::with_capacity(ranges.size_hint().0) };
        ranges.for_each(|(range, tile)| mapping.push(range, tile));
        mapping
    }

    /// Tile `i` gets the `i`th of consecutive parts, with the given `ends`, of the variable transposed by `axes`.
    pub fn permuted(
        shape: &[usize],
        axes: &[usize],
        ends: impl IntoIterator<Item = usize>,
    ) -> Result<Self, MappingError> {
        if !is_permutation(axes, shape.len()) {
            return Err(MappingError::Invalid("a permuted mapping must name each axis once"));
        }
        let mut start = 0;
        let parts = ends.into_iter().map(|end| std::mem::replace(&mut start, end)..end);
        let mapping = Self::ranges(parts.zip(0..));
        if start != shape.iter().product::<usize>()
            || !mapping.stretches.is_sorted_by(|a, b| a.positions.end == b.positions.start)
        {
            return Err(MappingError::Invalid(
                "the parts of a permuted mapping must cover the variable in order",
            ));
        }
        Ok(Self { order: Order::new(shape, axes), ..mapping })
    }

    /// Deals `len` elements to tiles `0..tiles` in turn, `grain` at a time.
    pub fn cyclic(len: usize, grain: usize, tiles: usize) -> Result<Self, MappingError> {
        if grain == 0 || tiles == 0 {
            return Err(MappingError::Invalid(
                "a cyclic mapping needs a grain and a tile count of at least 1",
            ));
        }
        let grain = grain.min(len.max(1));
        let (round, rounds) = (grain * tiles, len.div_ceil(grain * tiles));
        // The last round may be short, which leaves unused positions at the end of a tile's stretch.
        let held = |tile: usize| len / round * grain + (len % round).saturating_sub(tile * grain).min(grain);
        let stretch = |tile| (tile * rounds * grain..tile * rounds * grain + held(tile), tile);
        Ok(Self {
            order: Order::new(&[rounds, tiles, grain], &[1, 0, 2]),
            ..Self::ranges((0..tiles).map(stretch))
        })
    }

    #[inline]
    pub(crate) fn push(&mut self, positions: Range<usize>, tile: usize) {
        match self.stretches.last_mut() {
            _ if positions.is_empty() => {}
            Some(last) if (last.tile, last.positions.end) == (tile, positions.start) => {
                last.positions.end = positions.end
            }
            _ => self.stretches.push(Stretch { positions, tile, packed: 0 }),
        }
    }

    /// The same for equal mappings, and seldom for others.
    pub(crate) fn fingerprint(&self) -> u64 {
        let mix = |sum: u64, stretch: &Stretch| {
            sum.wrapping_add(FxBuildHasher.hash_one((stretch.positions.end, stretch.tile)))
        };
        self.stretches.iter().fold(FxBuildHasher.hash_one(&self.order), mix)
    }

    pub(crate) fn is_reordered(&self) -> bool {
        self.order.is_some()
    }
}

/// A checked mapping, ready for questions.
///
/// A tile packs its part of a variable in row-major order. Under a permutation of three or more
/// axes, it does so within each of a few boxes.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Layout {
    len: usize,
    order: Option<Order>,
    stretches: Vec<Stretch>,
    /// The stretch at or after every `1 << bucket_bits`th position, and at the end.
    buckets: Vec<usize>,
    bucket_bits: u32,
    /// How many elements each tile holds.
    pub(crate) held: PerTile,
    /// If there is an order, each stretch's elements as the tile packs them.
    shares: Vec<SmallVec<[Block; 3]>>,
}

impl Layout {
    pub(crate) fn new(mapping: &TileMapping, len: usize, tiles: usize) -> Result<Self, MappingError> {
        let mut sorted = Cow::from(&mapping.stretches);
        if !sorted.is_sorted_by_key(|stretch| stretch.positions.start) {
            sorted.to_mut().sort_by_key(|stretch| stretch.positions.start);
        }
        let mut stretches: Vec<Stretch> = Vec::with_capacity(sorted.len());
        let mut counts =
            vec![
                0;
                sorted.iter().map(|stretch| stretch.tile.saturating_add(1)).max().unwrap_or(0).min(tiles)
            ];
        let (mut end, mut last_tile) = (0, 0);
        for Stretch { positions, tile, .. } in sorted.iter().cloned() {
            if tile >= tiles {
                return Err(MappingError::NoSuchTile { elements: positions, tile, tiles });
            } else if positions.start < end {
                return Err(MappingError::Overlap {
                    elements: positions.start..end.min(positions.end),
                    first: last_tile,
                    second: tile,
                });
            } else if mapping.order.is_none() && positions.end > len {
                return Err(MappingError::PastEnd { elements: positions, len });
            } else if mapping.order.is_none() && positions.start > end {
                return Err(MappingError::Gap(end..positions.start));
            }
            let packed = counts[tile];
            (counts[tile], end, last_tile) = (packed + positions.len(), positions.end, tile);
            match stretches.last_mut() {
                Some(last) if last.tile == tile => last.positions.end = end,
                _ => stretches.push(Stretch { positions, tile, packed }),
            }
        }
        match counts.iter().sum::<usize>() {
            mapped if mapped < len => return Err(MappingError::Gap(mapped..len)),
            mapped if mapped > len => return Err(MappingError::PastEnd { elements: len..mapped, len }),
            _ => {}
        }
        let held = counts.into_iter().map(|count| count as u64).collect();
        let order = mapping.order.clone();
        let shares =
            order.iter().flat_map(|order| stretches.iter().map(|stretch| share(order, stretch))).collect();
        let bucket_bits = (end / stretches.len().max(1)).max(1).ilog2();
        let mut buckets = Vec::with_capacity((end >> bucket_bits) + 2);
        for (index, stretch) in stretches.iter().enumerate() {
            while buckets.len() << bucket_bits < stretch.positions.end {
                buckets.push(index);
            }
        }
        buckets.push(stretches.len());
        Ok(Self { len, order, stretches, buckets, bucket_bits, held, shares })
    }

    pub(crate) fn is_reordered(&self) -> bool {
        self.order.is_some()
    }

    /// The mapping that gives this layout.
    pub(crate) fn mapping(&self) -> TileMapping {
        TileMapping { order: self.order.clone(), stretches: self.stretches.clone() }
    }

    /// Whether it is plain that `mapping` gives this layout to a variable of `len` elements.
    pub(crate) fn is_of(&self, mapping: &TileMapping, len: usize) -> bool {
        let agree = |(ours, theirs): (&Stretch, &Stretch)| {
            ours.positions == theirs.positions && ours.tile == theirs.tile
        };
        (self.len, &self.order, self.stretches.len()) == (len, &mapping.order, mapping.stretches.len())
            && self.stretches.iter().zip(&mapping.stretches).all(agree)
    }

    /// The positions of `elements`, in their order, if those are one block.
    pub(crate) fn position_block(&self, elements: &Block) -> Option<Block> {
        let Some(order) = &self.order else { return Some(elements.clone()) };
        let mut blocks: SmallVec<[Block; 1]> = SmallVec::new();
        order.position_of.select(elements, &mut |positions| blocks.push(positions));
        blocks.pop().filter(|_| blocks.is_empty())
    }

    #[cfg(test)]
    pub(crate) fn element_at(&self, position: usize) -> usize {
        self.order.as_ref().map_or(position, |order| order.element_at.nth(position))
    }

    /// Emits each tile's elements as it packs them.
    pub(crate) fn for_each_share(&self, mut emit: impl FnMut(usize, Block)) {
        for (index, stretch) in self.stretches.iter().enumerate() {
            match self.shares.get(index) {
                Some(blocks) => blocks.iter().for_each(|block| emit(stretch.tile, block.clone())),
                None => emit(stretch.tile, Block::range(stretch.positions.clone())),
            }
        }
    }

    /// The stretch that holds `position`.
    #[inline]
    pub(crate) fn stretch_at(&self, position: usize) -> usize {
        let bucket = position >> self.bucket_bits;
        let (first, last) = (self.buckets[bucket], self.buckets[bucket + 1]);
        first + self.stretches[first..last].partition_point(|stretch| stretch.positions.end <= position)
    }

    /// The [`address`](Self::address) of `elements`, if it is plain that they are one run in one tile's memory.
    #[inline]
    pub(crate) fn run_address(&self, elements: &Block) -> Option<(usize, usize)> {
        self.range_address(&elements.as_range()?)
    }

    #[inline]
    pub(crate) fn range_address(&self, range: &Range<usize>) -> Option<(usize, usize)> {
        let Stretch { positions, tile, packed } = self.order.is_none().then(|| self.stretch(range.start))?;
        (range.end <= positions.end).then(|| (*tile, packed + range.start - positions.start))
    }

    #[inline]
    pub(crate) fn stretch(&self, position: usize) -> &Stretch {
        &self.stretches[self.stretch_at(position)]
    }

    /// The tile that holds `element`, and how many of the variable's elements it holds before it.
    pub(crate) fn address(&self, element: usize) -> (usize, usize) {
        let Some(order) = &self.order else {
            let stretch = self.stretch(element);
            return (stretch.tile, stretch.packed + element - stretch.positions.start);
        };
        let index = self.stretch_at(order.position_of.nth(element));
        let mut packed = 0;
        for block in &self.shares[index] {
            let before = block.count_below(element);
            if block.count_below(element + 1) > before {
                return (self.stretches[index].tile, packed + before);
            }
            packed += block.len();
        }
        unreachable!("a tile's share holds the elements of its stretch")
    }

    /// Emits the positions of `elements` as [`Block::sorted`] does.
    pub(crate) fn positions(&self, elements: &Block, emit: &mut impl FnMut(Block, Block, usize)) {
        let Some(order) = &self.order else { return elements.sorted(0, emit) };
        let mut base = 0;
        order.position_of.select(elements, &mut |positions| {
            positions.sorted(base, emit);
            base += positions.len();
        });
    }

    /// Cuts ascending `positions` between tiles: each stretch, its first position, and which of them it holds.
    pub(crate) fn for_each_holder(
        &self,
        positions: &Block,
        mut emit: impl FnMut(&Stretch, usize, Range<usize>),
    ) {
        let (len, mut done) = (positions.len(), 0);
        while done < len {
            let first = positions.nth(done);
            let stretch = self.stretch(first);
            let end = positions.count_below(stretch.positions.end);
            emit(stretch, first, done..end);
            done = end;
        }
    }

    /// Whether `tile` holds all of `elements`.
    pub(crate) fn is_on(&self, elements: &Block, tile: usize) -> bool {
        if self.order.is_none() && self.stretch(elements.offset).tile != tile {
            return false;
        }
        let mut all = true;
        self.positions(elements, &mut |positions, _, _| {
            let ends = [positions.offset, positions.last()].map(|position| self.stretch_at(position));
            all &= ends.iter().all(|&end| self.stretches[end].tile == tile);
            if all && ends[0] != ends[1] {
                self.for_each_holder(&positions, |stretch, _, _| all &= stretch.tile == tile);
            }
        });
        all
    }

    /// Cuts `elements` between tiles: each tile that is `wanted`, with places in `elements` that it holds.
    pub(crate) fn for_each_part(
        &self,
        elements: &Block,
        wanted: impl Fn(usize) -> bool,
        mut emit: impl FnMut(usize, Block),
    ) {
        self.positions(elements, &mut |positions, places, repeats| {
            self.for_each_holder(&positions, |stretch, _, held| {
                if wanted(stretch.tile) {
                    places.select(&Block::range(held), &mut |picks| {
                        (0..repeats).for_each(|_| emit(stretch.tile, picks.clone()))
                    });
                }
            });
        });
    }
}

/// A stretch's elements in row-major order, as few boxes with the longest runs.
fn share(order: &Order, stretch: &Stretch) -> SmallVec<[Block; 3]> {
    let axes = Block::row_major(order.position_of.dims.iter().map(|dim| dim.len));
    let mut corners = Vec::new();
    order.element_at.select(&Block::range(stretch.positions.clone()), &mut |part| {
        corners.push((part.offset, part.last()))
    });
    bands(&corners, &axes)
}

/// Cuts boxes, given by their first and last elements, wherever one starts or ends on the first axis.
fn bands(corners: &[(usize, usize)], axes: &[Dim]) -> SmallVec<[Block; 3]> {
    let Some((axis, inner)) = axes.split_first() else { return smallvec::smallvec![Block::range(0..1)] };
    let extent =
        |&(first, last): &(usize, usize)| first / axis.stride % axis.len..last / axis.stride % axis.len + 1;
    let mut cuts: SmallVec<[usize; 8]> =
        corners.iter().map(extent).flat_map(|range| [range.start, range.end]).collect();
    cuts.sort_unstable();
    cuts.dedup();
    let mut blocks: SmallVec<[Block; 3]> = SmallVec::new();
    for band in cuts.windows(2) {
        let inside: SmallVec<[_; 4]> =
            corners.iter().filter(|corner| extent(corner).contains(&band[0])).copied().collect();
        for part in if inside.is_empty() { SmallVec::new() } else { bands(&inside, inner) } {
            let dims = std::iter::once(Dim { len: band[1] - band[0], ..*axis }).chain(part.dims);
            let block = Block::new(band[0] * axis.stride + part.offset, dims);
            if !blocks.last_mut().is_some_and(|last| last.absorb(&block)) {
                blocks.push(block);
            }
        }
    }
    blocks
}
