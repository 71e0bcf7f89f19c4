//! The host's vectors and cache lines.

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};
use fearless_simd::Level;

use crate::isa::FloatBits;

pub(crate) const LINE_BYTES: usize = 64;

/// Which of the host's instructions to use.
#[derive(Clone, Copy)]
pub(crate) struct Simd(pub(super) Level);

impl Default for Simd {
    fn default() -> Self {
        Self::new(true)
    }
}

impl Simd {
    pub(crate) fn new(is_widest: bool) -> Self {
        Self(if is_widest { Level::new() } else { Level::baseline() })
    }

    /// Runs plain loops, which the compiler vectorises. Other hosts' baselines have all that those need.
    #[inline(always)]
    pub(crate) fn run<R>(self, loops: impl FnOnce() -> R) -> R {
        #[cfg(target_arch = "x86_64")]
        if let Some(avx512) = self.0.as_avx512() {
            return fearless_simd::Simd::vectorize(avx512, loops);
        } else if let Some(avx2) = self.0.as_avx2() {
            return fearless_simd::Simd::vectorize(avx2, loops);
        }
        loops()
    }

    /// Eight halves as singles. Any NaN gives a NaN.
    #[inline(always)]
    pub(crate) fn widen(self, halves: [u16; 8]) -> [f32; 8] {
        #[cfg(target_arch = "x86_64")]
        if let Some(avx2) = self.0.as_avx2() {
            fearless_simd::kernel!(
                #[inline(always)]
                fn convert(avx2: Avx2, halves: [u16; 8]) -> [f32; 8] {
                    bytemuck::cast(std::arch::x86_64::_mm256_cvtph_ps(bytemuck::cast(halves)))
                }
            );
            return convert(avx2, halves);
        }
        halves.map(FloatBits::to_f32)
    }

    /// Works on halves as singles, and rounds to the nearest finite half. Says whether it could: the host must have
    /// instructions to convert, and the operands must be finite and fill a vector.
    #[inline(always)]
    pub(super) fn on_finite_halves(
        self,
        out: &mut [u16],
        inputs: [&[u16]; 2],
        work: impl Fn(f32, f32) -> f32,
    ) -> bool {
        #[cfg(target_arch = "x86_64")]
        if let (Some(avx2), Some(last)) = (self.0.as_avx2(), out.len().checked_sub(8)) {
            use std::arch::x86_64::{_MM_FROUND_TO_NEAREST_INT, _mm256_cvtps_ph};

            use fearless_simd::prelude::*;
            use fearless_simd::{f32x8, u16x8};
            fearless_simd::kernel!(
                #[inline(always)]
                fn narrow(avx2: Avx2, singles: [f32; 8]) -> [u16; 8] {
                    bytemuck::cast(_mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(bytemuck::cast(singles)))
                }
            );
            let [a, b] = inputs.map(|all| &all[..out.len()]);
            return avx2.vectorize(
                #[inline(always)]
                || {
                    let (mut largest, most) = (u16x8::splat(avx2, 0), f32x8::splat(avx2, 65504.0));
                    macro_rules! eight {
                        ($out:expr, $a:expr, $b:expr) => {
                            let (a, b) = (u16x8::from_slice(avx2, $a), u16x8::from_slice(avx2, $b));
                            largest = largest.max((a & 0x7fff).max(b & 0x7fff));
                            let [x, y] = [
                                Self(avx2.level()).widen(a.to_array()),
                                Self(avx2.level()).widen(b.to_array()),
                            ];
                            let exact = f32x8::from_fn(avx2, |lane| work(x[lane], y[lane]));
                            $out.copy_from_slice(&narrow(avx2, exact.min(most).max(-most).to_array()));
                        };
                    }
                    for ((out, a), b) in out.chunks_exact_mut(8).zip(a.chunks_exact(8)).zip(b.chunks_exact(8))
                    {
                        eight!(out, a, b);
                    }
                    eight!(out[last..], &a[last..], &b[last..]);
                    largest.reduce_max().is_finite()
                },
            );
        }
        let _ = (out, inputs, work);
        false
    }
}

#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Line([u8; LINE_BYTES]);

// SAFETY: a line is as many plain bytes as its alignment, so it has no padding and any bits are valid.
#[allow(unsafe_code)]
unsafe impl Zeroable for Line {}
#[allow(unsafe_code)]
unsafe impl Pod for Line {}

/// Memory that starts on a cache line.
#[derive(Clone, Default)]
pub(crate) struct Column(Box<[Line]>);

impl Column {
    /// Makes room for at least `bytes`. What it holds is then unspecified.
    #[inline]
    pub(crate) fn reserve(&mut self, bytes: usize) {
        if self.0.len() * LINE_BYTES < bytes {
            self.0 = bytemuck::zeroed_slice_box(bytes.div_ceil(LINE_BYTES));
        }
    }

    /// [`reserve`](Self::reserve), if the host has room.
    pub(crate) fn try_reserve(&mut self, bytes: usize) -> Option<()> {
        if self.0.len() * LINE_BYTES < bytes {
            self.0 = bytemuck::allocation::try_zeroed_slice_box(bytes.div_ceil(LINE_BYTES)).ok()?;
        }
        Some(())
    }

    #[inline]
    pub(crate) fn get<T: Pod>(&self) -> &[T] {
        cast_slice(&self.0)
    }

    #[inline]
    pub(crate) fn get_mut<T: Pod>(&mut self) -> &mut [T] {
        cast_slice_mut(&mut self.0)
    }
}

/// Starts fetching the line that is `ahead` bytes on from the start of `data`, which may be past its end.
#[inline(always)]
pub(crate) fn prefetch<T>(data: &[T], ahead: usize) {
    let address = data.as_ptr().cast::<i8>().wrapping_add(ahead);
    // SAFETY: a prefetch reads nothing, whatever the address, and every x86-64 has the instruction.
    #[cfg(target_arch = "x86_64")]
    #[allow(unsafe_code)]
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address);
    }
    let _ = address;
}
