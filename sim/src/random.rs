//! Seeded tensors that are the same on every host and for any number of threads.

use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use half::slice::HalfFloatSliceExt;
use rand_pcg::Pcg64Mcg;
use rand_pcg::rand_core::{Rng, SeedableRng};
use serde::{Deserialize, Serialize};

use crate::{DType, HostTensor, ShapeError, element_count, f16, threads};

/// Elements drawn from one stream. Changing this changes every tensor.
const CHUNK: usize = 1 << 16;

/// How values are drawn. Integers span their type evenly under both `Normal` and `Uniform`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Distribution {
    /// Mean 0 and variance 1.
    #[default]
    Normal,
    /// Even over [0, 1).
    Uniform,
    /// Uniform values that ascend in row-major order.
    Sorted,
    /// One uniform value, repeated.
    Constant,
}

impl Distribution {
    /// Every distribution.
    pub const ALL: [Self; 4] = [Self::Normal, Self::Uniform, Self::Sorted, Self::Constant];
}

impl fmt::Display for Distribution {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["normal", "uniform", "sorted", "constant"][*self as usize])
    }
}

/// A name that is not a [`Distribution`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{0}` is not a distribution; use normal, uniform, sorted or constant")]
pub struct UnknownDistribution(pub String);

impl FromStr for Distribution {
    type Err = UnknownDistribution;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let named = Self::ALL.into_iter().find(|distribution| distribution.to_string() == name);
        named.ok_or_else(|| UnknownDistribution(name.to_owned()))
    }
}

/// Draws a tensor. Its values depend only on the arguments.
pub fn tensor(
    dtype: DType,
    shape: &[usize],
    distribution: Distribution,
    seed: u64,
) -> Result<HostTensor, ShapeError> {
    let len = element_count(shape)?;
    let key = Pcg64Mcg::seed_from_u64(seed).next_u64();
    HostTensor::build(dtype, shape, |bytes| {
        threads::for_each_chunk(bytes, CHUNK * dtype.bytes(), |index, chunk| {
            let mut rng = Pcg64Mcg::seed_from_u64(key.wrapping_add(index as u64));
            match distribution {
                Distribution::Normal if dtype == DType::F64 => {
                    bytemuck::cast_slice_mut(chunk).fill_with(|| ZIGGURAT.draw(&mut rng));
                }
                Distribution::Normal if dtype.is_float() => {
                    let ziggurat = &*ZIGGURAT;
                    fill_floats(dtype, chunk, || ziggurat.draw(&mut rng) as f32);
                }
                Distribution::Normal | Distribution::Uniform => fill_range(dtype, chunk, || rng.next_u64()),
                Distribution::Constant => fill_range(dtype, chunk, || key),
                Distribution::Sorted => {
                    // One draw from each of `len` equal strata ascends with no sort.
                    let width = u64::MAX / len as u64;
                    let mut floor = width * (index * CHUNK) as u64;
                    fill_range(dtype, chunk, || {
                        floor += width;
                        floor - width + ((u128::from(rng.next_u64()) * u128::from(width)) >> 64) as u64
                    });
                }
            }
        });
    })
}

/// Maps 64-bit fractions, in order, onto [0, 1) or an integer type's whole range.
fn fill_range(dtype: DType, bytes: &mut [u8], mut fraction: impl FnMut() -> u64) {
    const SIGN: u64 = 1 << 63;
    let unit = |fraction: u64| (fraction >> 40) as i32 as f32 / (1 << 24) as f32;
    match dtype {
        // Dropping the 13 bits that f16 lacks keeps a value from rounding up to 1.
        DType::F16 => fill_floats(dtype, bytes, || f32::from_bits(unit(fraction()).to_bits() & !0x1fff)),
        DType::F32 => fill_floats(dtype, bytes, || unit(fraction())),
        DType::F64 => {
            bytemuck::cast_slice_mut(bytes).fill_with(|| (fraction() >> 11) as f64 / (1u64 << 53) as f64)
        }
        DType::I32 => bytemuck::cast_slice_mut(bytes).fill_with(|| ((fraction() ^ SIGN) >> 32) as u32),
        DType::U32 => bytemuck::cast_slice_mut(bytes).fill_with(|| (fraction() >> 32) as u32),
        DType::I64 => bytemuck::cast_slice_mut(bytes).fill_with(|| fraction() ^ SIGN),
        DType::U64 => bytemuck::cast_slice_mut(bytes).fill_with(fraction),
    }
}

fn fill_floats(dtype: DType, bytes: &mut [u8], mut value: impl FnMut() -> f32) {
    if dtype == DType::F32 {
        return bytemuck::cast_slice_mut(bytes).fill_with(value);
    }
    let mut block = [0.0; 1024];
    for halves in bytemuck::cast_slice_mut::<u8, f16>(bytes).chunks_mut(block.len()) {
        let block = &mut block[..halves.len()];
        block.fill_with(&mut value);
        halves.convert_from_f32_slice(block);
    }
}

/// Marsaglia and Tsang's sampler: the bell curve cut into layers of equal area.
/// It uses `libm`, whose results do not vary with the host.
struct Ziggurat {
    edges: [f64; LAYERS + 1],
    heights: [f64; LAYERS + 1],
}

const LAYERS: usize = 256;
const TAIL_START: f64 = 3.654_152_885_361_009;
const LAYER_AREA: f64 = 4.928_673_233_99e-3;

static ZIGGURAT: LazyLock<Ziggurat> = LazyLock::new(|| {
    let mut edges = [0.0; LAYERS + 1];
    edges[0] = LAYER_AREA / bell(TAIL_START);
    edges[1] = TAIL_START;
    for layer in 2..LAYERS {
        let below = edges[layer - 1];
        edges[layer] = (-2.0 * libm::log(LAYER_AREA / below + bell(below))).sqrt();
    }
    Ziggurat { edges, heights: edges.map(bell) }
});

fn bell(x: f64) -> f64 {
    libm::exp(-0.5 * x * x)
}

impl Ziggurat {
    #[inline(always)]
    fn draw(&self, rng: &mut Pcg64Mcg) -> f64 {
        const ULP: f64 = 1.0 / (1u64 << 53) as f64;
        loop {
            let bits = rng.next_u64();
            let layer = bits as usize % LAYERS;
            let x = (bits as i64 >> 10) as f64 * ULP * self.edges[layer];
            if x.abs() < self.edges[layer + 1] {
                return x;
            }
            let mut unit = || ((rng.next_u64() >> 11) + 1) as f64 * ULP;
            if layer == 0 {
                loop {
                    let beyond = -libm::log(unit()) / TAIL_START;
                    if -2.0 * libm::log(unit()) > beyond * beyond {
                        return (TAIL_START + beyond).copysign(x);
                    }
                }
            }
            let (low, high) = (self.heights[layer], self.heights[layer + 1]);
            if low + (high - low) * unit() < bell(x) {
                return x;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LEN: usize = 3 * CHUNK + 5;

    #[test]
    fn normal_values_follow_the_bell_curve() {
        let drawn = tensor(DType::F32, &[LEN], Distribution::Normal, 1).unwrap();
        for edge in [-3.8, -2.0, -1.0, 0.0, 0.3, 1.5, 3.0] {
            let below = drawn.values::<f32>().unwrap().iter().filter(|&&x| f64::from(x) < edge).count();
            let share = 0.5 * libm::erfc(-edge / 2f64.sqrt());
            let deviation = (LEN as f64 * share * (1.0 - share)).sqrt();
            assert!((below as f64 - LEN as f64 * share).abs() < 3.5 * deviation, "{below} below {edge}");
        }
    }

    #[test]
    fn sorted_ascends_and_constant_repeats_in_every_type() {
        for dtype in DType::ALL {
            let draw = |distribution| tensor(dtype, &[LEN], distribution, 2).unwrap();
            let (sorted, constant) = (draw(Distribution::Sorted), draw(Distribution::Constant));
            crate::with_element!(dtype, T => {
                let (sorted, constant) = (sorted.values::<T>().unwrap(), constant.values::<T>().unwrap());
                assert!(sorted.is_sorted() && sorted[0] < sorted[LEN - 1], "{dtype}");
                assert!(constant.iter().all(|&x| x == constant[0]), "{dtype}");
            });
        }
    }

    #[test]
    fn uniform_halves_stay_below_one() {
        let drawn = tensor(DType::F16, &[LEN], Distribution::Uniform, 3).unwrap();
        assert!(drawn.values::<f16>().unwrap().iter().all(|x| (f16::ZERO..f16::ONE).contains(x)));
    }

    /// Saved profiles depend on these streams. Several chunks are drawn, so threads would show.
    #[test]
    fn the_streams_are_pinned() {
        let digest = |dtype, distribution| {
            let drawn = tensor(dtype, &[LEN], distribution, 7).unwrap();
            drawn.bytes().iter().fold(0u32, |digest, &byte| digest.wrapping_mul(31).wrapping_add(byte.into()))
        };
        let digests = [DType::F16, DType::I64].map(|dtype| Distribution::ALL.map(|kind| digest(dtype, kind)));
        assert_eq!(
            digests,
            [
                [4040797812, 1975643708, 2870246242, 3101176969],
                [1253194777, 1253194777, 2293104337, 2081724727]
            ]
        );
    }
}
