//! A grid over uneven levels. An element's cell is worked out, and leaves only a few bins to search.

use sim::HostTensor;
use sim::prelude::*;

use super::binning::just_below;

/// The most cells of a grid, and the fewest that are worth trying.
const MOST_CELLS: usize = 2048;
const FEWEST_CELLS: usize = 16;
/// So many low bits of a single are dropped, at least and at most, for its cell. That leaves an immediate's worth.
const FLOAT_SHIFTS: std::ops::RangeInclusive<u16> = 16..=25;

/// How a value gives its cell, which never falls as the value rises. NaN is in the last. Floats are held as bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Cells {
    /// Cells of one width, by rounding `x * scale + offset`.
    Linear { scale: u32, offset: u32 },
    /// Cells that widen with the value, by the top bits of a single that is clamped to positive bounds.
    Logarithmic { low: u32, high: u32, shift: u16 },
    /// Cells of one width, by the top bits of how far a clamped signed key is above `low`.
    Integer { low: i32, high: i32, shift: u16 },
}

/// A grid, without its table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Grid {
    cells: Cells,
    len: usize,
    /// The most bins that a cell touches.
    choices: usize,
}

impl Grid {
    /// The grid that leaves the fewest probes of `levels`, if that is fewer than all of them take. Its table gives the
    /// bin from which to search down, for each cell. Types of 64 bits have none.
    pub fn over(levels: &HostTensor) -> Option<(Self, Vec<u32>)> {
        let sizes = (FEWEST_CELLS.ilog2()..=MOST_CELLS.ilog2()).map(|bits| 1usize << bits);
        let grids = match levels.dtype() {
            DType::F16 | DType::F32 => Self::of_floats(&levels.floats(), levels.dtype(), sizes),
            DType::I32 => Self::of_keys(levels.values()?, sizes),
            DType::U32 => {
                let keys = levels.values::<u32>()?.iter().map(|level| (level ^ 1 << 31) as i32);
                Self::of_keys(&Vec::from_iter(keys), sizes)
            }
            _ => return None,
        };
        let best = grids.into_iter().min_by_key(|(grid, _)| (grid.probes(), grid.len))?;
        (best.0.probes() < probes(levels.len() + 1)).then_some(best)
    }

    /// The levels that an element is compared with.
    pub fn probes(self) -> usize {
        probes(self.choices)
    }

    pub(super) fn len(self) -> usize {
        self.len
    }

    pub(super) fn choices(self) -> usize {
        self.choices
    }

    fn of_floats(levels: &[f32], dtype: DType, sizes: impl Iterator<Item = usize>) -> Vec<(Self, Vec<u32>)> {
        let edges = Vec::from_iter(levels.iter().map(|&level| [just_below(level, dtype), level]));
        let mut finite = levels.iter().copied().filter(|level| level.is_finite());
        let Some(last) = finite.clone().next_back() else { return Vec::new() };
        let first = finite.clone().next().unwrap_or(last);
        let linear = sizes.filter_map(|len| {
            let top = (len - 1) as f32;
            let scale = top / (last - first);
            let offset = -first * scale;
            let cell = |x: f32| (x * scale + offset).min(top).max(0.0).round_ties_even() as usize;
            let cells = Cells::Linear { scale: scale.to_bits(), offset: offset.to_bits() };
            (scale.is_normal() && offset.is_finite()).then(|| Self::new(cells, len, &edges, cell))
        });
        let low = finite.find(|&level| level >= 2.0 * f32::MIN_POSITIVE).map(|level| level / 2.0);
        let logarithmic = FLOAT_SHIFTS.filter_map(|shift| {
            let low = low?;
            let cell =
                |x: f32| ((x.min(last).max(low).to_bits() >> shift) - (low.to_bits() >> shift)) as usize;
            let cells = Cells::Logarithmic { low: low.to_bits(), high: last.to_bits(), shift };
            (cell(last) < MOST_CELLS).then(|| Self::new(cells, cell(last) + 1, &edges, cell))
        });
        linear.chain(logarithmic).collect()
    }

    fn of_keys(keys: &[i32], sizes: impl Iterator<Item = usize>) -> Vec<(Self, Vec<u32>)> {
        let edges = Vec::from_iter(keys.iter().map(|&key| [key.saturating_sub(1), key]));
        let (low, high) = (edges[0][0], keys[keys.len() - 1]);
        let grid = |most: usize| {
            let bits = u32::BITS - high.abs_diff(low).leading_zeros();
            let shift = bits.saturating_sub(most.ilog2()) as u16;
            let cell = |x: i32| (x.abs_diff(low) >> shift) as usize;
            Self::new(Cells::Integer { low, high, shift }, cell(high) + 1, &edges, cell)
        };
        sizes.map(grid).collect()
    }

    /// `edges` has the value just below each level, and the level.
    fn new<T: Copy>(
        cells: Cells,
        len: usize,
        edges: &[[T; 2]],
        cell: impl Fn(T) -> usize,
    ) -> (Self, Vec<u32>) {
        // For each cell: the levels that all of it reaches, and those that some of it may.
        let mut reached = vec![[0; 2]; len + 1];
        for &[below, level] in edges {
            reached[cell(below) + 1][0] += 1;
            reached[cell(level)][1] += 1;
        }
        for at in 1..len {
            reached[at] = [0, 1].map(|which| reached[at][which] + reached[at - 1][which]);
        }
        // A cell between two neighbouring halves holds no value, and so has no doubts.
        let doubts =
            reached[..len].iter().map(|[all, some]: &[u32; 2]| some.saturating_sub(*all)).max().unwrap_or(0);
        // A search goes `doubts` bins down from where it starts, so it starts no lower than that.
        let table = reached[..len].iter().map(|[_, some]| doubts.max(*some)).collect();
        (Self { cells, len, choices: doubts as usize + 1 }, table)
    }

    /// Whether a float's NaNs must be quiet for its cell to be right.
    pub(super) fn needs_quiet_nans(self) -> bool {
        matches!(self.cells, Cells::Logarithmic { .. })
    }

    /// Loads the grid's constants, and gives the code for the cell of a float.
    pub(super) fn of_float(self, w: &mut Worker) -> impl Fn(&mut Body, Reg<f32>) -> Reg<u32> + Sync + use<> {
        let bits = match self.cells {
            Cells::Linear { scale, offset } => vec![((self.len - 1) as f32).to_bits(), scale, offset],
            Cells::Logarithmic { low, high, .. } => vec![high, low],
            Cells::Integer { .. } => unreachable!("the levels of floats are floats"),
        };
        let constants = Vec::from_iter(bits.into_iter().map(|bits| w.constant(f32::from_bits(bits))));
        move |op, x| match self.cells {
            Cells::Logarithmic { low, shift, .. } => {
                top_bits(op, x, [constants[1], constants[0]], shift, (low >> shift) as u16)
            }
            _ => nearest(op, x, [constants[1], constants[2]], constants[0]),
        }
    }

    /// Loads the grid's constants, and gives the code for the cell of a signed key.
    pub(super) fn of_key(self, w: &mut Worker) -> impl Fn(&mut Body, Reg<u32>) -> Reg<u32> + Sync + use<> {
        let Cells::Integer { low, high, shift } = self.cells else {
            unreachable!("the levels of integers are integers")
        };
        let [low, high] = [low, high].map(|bound| w.constant(bound as u32));
        move |op, key| {
            let key = op.imin(key, high);
            let key = op.imax(key, low);
            let above = op.isub(key, low);
            if shift == 0 { above } else { op.shr(above, shift) }
        }
    }
}

/// The comparisons that tell so many bins apart.
fn probes(choices: usize) -> usize {
    choices.next_power_of_two().ilog2() as usize
}

/// The whole number from 0 to `top` that is nearest to `x * scale + offset`. It is `top` for a NaN.
pub(super) fn nearest(op: &mut Body, x: Reg<f32>, [scale, offset]: [Reg<f32>; 2], top: Reg<f32>) -> Reg<u32> {
    let place = op.mul(x, scale);
    let place = op.add(place, offset);
    // `min` drops a NaN, and a place below 0 converts to 0.
    let place = op.min(place, top);
    let nearest = op.round_to_uint(place);
    op.to_main(nearest)
}

/// The bits above `shift` of `x` within positive bounds, less `least`. A quiet NaN gives those of the upper bound.
pub(super) fn top_bits(
    op: &mut Body,
    x: Reg<f32>,
    [low, high]: [Reg<f32>; 2],
    shift: u16,
    least: u16,
) -> Reg<u32> {
    let x = op.min(x, high);
    let x = op.max(x, low);
    let bits = op.to_main(x);
    let top = op.shr(bits, shift);
    op.isub(top, least)
}
