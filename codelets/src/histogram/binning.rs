//! The ways to find an element's bin, and which levels each is exact for.

use sim::{DType, f16};

use super::grid::Grid;

/// The position of a single's exponent.
pub(super) const EXPONENT_SHIFT: u16 = 23;

/// How an element's bin is found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binning {
    /// A binary search of the levels, on floats.
    Search,
    /// A binary search with integer instructions: of integers, or of the keys of floats.
    SearchKeys,
    /// The levels are nearly even: scale to the nearest, then compare with it.
    Even(Guess),
    /// The levels are consecutive powers of two, so the exponent is the bin.
    Exponent(Guess),
    /// A search of the few levels in the element's cell. The vertex has a field `cells` for the grid's table.
    Grid(Grid),
}

/// Two floats that follow from the levels, as bits: a scale and an offset, or the bounds of a clamp.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Guess(pub(super) [u32; 2]);

impl Binning {
    /// Whether the vertex has a field for the levels.
    pub fn reads_levels(self) -> bool {
        !matches!(self, Self::Exponent(_))
    }

    /// The way for nearly even `levels`, if it is exact for every value of their type.
    pub fn even(levels: &[f32], dtype: DType) -> Option<Self> {
        let (first, top) = (levels[0], (levels.len() - 1) as f32);
        let scale = top / (levels[levels.len() - 1] - first);
        let offset = -first * scale;
        let nearest = |x: f32| (x * scale + offset).min(top).max(0.0).round_ties_even() as usize;
        let holds = scale.is_normal() && offset.is_finite() && is_a_neighbour(levels, dtype, nearest);
        holds.then_some(Self::Even(Guess([scale, offset].map(f32::to_bits))))
    }

    /// The way for `levels` that are consecutive powers of two.
    pub fn exponent(levels: &[f32]) -> Option<Self> {
        let (first, last) = (levels[0], levels[levels.len() - 1]);
        let is_power =
            first.is_normal() && first > 0.0 && first.to_bits().trailing_zeros() >= EXPONENT_SHIFT.into();
        let holds = is_power && last.is_finite() && levels.windows(2).all(|pair| pair[1] == 2.0 * pair[0]);
        holds.then_some(Self::Exponent(Guess([first / 2.0, last].map(f32::to_bits))))
    }
}

/// Whether `nearest`, which never falls as `x` rises, always names a level at one edge of the bin of `x`.
/// It is enough to try the two ends of each bin.
fn is_a_neighbour(levels: &[f32], dtype: DType, nearest: impl Fn(f32) -> usize) -> bool {
    levels.iter().all(|level| level.is_finite())
        && levels.is_sorted_by(|a, b| a < b)
        && nearest(f32::INFINITY) == levels.len() - 1
        && levels
            .iter()
            .enumerate()
            .all(|(index, &level)| nearest(level) >= index && nearest(just_below(level, dtype)) <= index)
}

/// The greatest value of `dtype` that is below `level`, which is one too.
pub(super) fn just_below(level: f32, dtype: DType) -> f32 {
    match (dtype, f16::from_f32(level).to_bits()) {
        (DType::F32, _) => level.next_down(),
        (_, 0 | 0x8000) => -f16::MIN_POSITIVE_SUBNORMAL.to_f32(),
        (_, bits) => f16::from_bits(if level > 0.0 { bits - 1 } else { bits + 1 }).to_f32(),
    }
}
