//! Ways to spread a tensor over tiles.

use std::fmt;
use std::ops::Range;
use std::path::Path;

use serde::{Deserialize, Serialize};
use sim::{DType, MappingError, Target, TileMapping};

use crate::split::split;
use crate::{Error, Result, limits, ron_text};

/// The newest format of a mapping's file.
const VERSION: u32 = 1;
/// PopLibs puts no less than this on a tile.
const LEAST_BYTES: usize = 128;

/// Where a tensor's elements lie.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Mapping {
    /// Even, consecutive parts from tile 0 on, as PopLibs' `mapTensorLinearly` makes them.
    #[default]
    Linear,
    /// The tensor with its axes reversed is mapped linearly.
    Transposed,
    /// The tensor with its axes in this order is mapped linearly.
    Permuted(Vec<usize>),
    /// All on one tile.
    Tile(usize),
    /// Dealt to the tiles in turn, this many elements at a time.
    Cyclic(usize),
    /// Wherever suits the first operation that reads it.
    Best,
    /// Explicit regions, which must hold each element once.
    Regions(Vec<Region>),
}

/// Row-major elements `start..end` on one tile.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[allow(missing_docs)]
pub struct Region {
    pub tile: usize,
    pub start: usize,
    pub end: usize,
}

/// The parts of a linear mapping: part `i` is on tile `i`.
pub(crate) fn linear_parts(
    target: &Target,
    dtype: DType,
    len: usize,
) -> impl ExactSizeIterator<Item = Range<usize>> + Clone + use<> {
    split(len, target.lanes(dtype), target.total_tiles(), LEAST_BYTES / dtype.bytes())
}

/// A matrix of `width` columns with a row on each of `tiles`.
pub(crate) fn row_on_each(tiles: impl IntoIterator<Item = usize>, width: usize) -> TileMapping {
    TileMapping::ranges(
        tiles.into_iter().enumerate().map(|(row, tile)| (row * width..(row + 1) * width, tile)),
    )
}

impl Mapping {
    /// Reads a mapping as `--mapping` spells it. A RON file, which lists [`Region`]s, is looked for in `folder`.
    pub fn parse(text: &str, folder: &Path) -> Result<Self> {
        let number = |digits: &str| digits.trim().parse().map_err(|_| Error::UnknownMapping(text.to_owned()));
        Ok(match (text, text.split_once(':')) {
            ("linear", _) => Self::Linear,
            ("transposed", _) => Self::Transposed,
            ("best", _) => Self::Best,
            (_, Some(("tile", tile))) => Self::Tile(number(tile)?),
            (_, Some(("cyclic", grain))) => Self::Cyclic(number(grain)?),
            (_, Some(("permuted", axes))) => {
                Self::Permuted(axes.split(',').map(number).collect::<Result<_>>()?)
            }
            _ if ron_text::names_file(text) => {
                Self::Regions(ron_text::read_bare(&folder.join(text), "mapping", VERSION)?)
            }
            _ => return Err(Error::UnknownMapping(text.to_owned())),
        })
    }

    /// This mapping of a variable of `shape`. [`Best`](Self::Best) starts out linear.
    pub(crate) fn on(&self, target: &Target, dtype: DType, shape: &[usize]) -> Result<TileMapping> {
        let len = sim::element_count(shape)?;
        let linear = linear_parts(target, dtype, len);
        let permuted =
            |axes: &[usize]| TileMapping::permuted(shape, axes, linear.clone().map(|part| part.end));
        Ok(match self {
            Self::Linear | Self::Best => TileMapping::ranges(linear.zip(0..)),
            Self::Transposed => permuted(&(0..shape.len()).rev().collect::<Vec<_>>())?,
            Self::Permuted(axes) => permuted(axes)?,
            Self::Tile(tile) => TileMapping::ranges([(0..len, *tile)]),
            Self::Cyclic(grain) => {
                let mapping = TileMapping::cyclic(len, *grain, target.total_tiles())?;
                limits::check_oversize(
                    target,
                    "grains of a cyclic mapping",
                    len / grain,
                    len * dtype.bytes(),
                )?;
                mapping
            }
            Self::Regions(regions) if regions.iter().any(|region| region.end < region.start) => {
                return Err(MappingError::Invalid("a region ends before it starts").into());
            }
            Self::Regions(regions) => {
                TileMapping::ranges(regions.iter().map(|region| (region.start..region.end, region.tile)))
            }
        })
    }
}

impl fmt::Display for Mapping {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Linear => f.write_str("linear"),
            Self::Transposed => f.write_str("transposed"),
            Self::Permuted(axes) => {
                write!(f, "permuted:{}", axes.iter().map(usize::to_string).collect::<Vec<_>>().join(","))
            }
            Self::Tile(tile) => write!(f, "tile:{tile}"),
            Self::Cyclic(grain) => write!(f, "cyclic:{grain}"),
            Self::Best => f.write_str("best"),
            Self::Regions(regions) => write!(f, "{} explicit regions", regions.len()),
        }
    }
}
