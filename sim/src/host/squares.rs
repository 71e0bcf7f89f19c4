//! Transposes squares of elements in the host's registers.

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, u32x16};

use super::batch::Members;
use super::simd::{self, LINE_BYTES, prefetch};
use crate::dtype::WORD;

/// Words in a cache line.
pub(super) const SIDE: usize = 16;

#[inline(always)]
pub(crate) fn transpose<S: Simd, V: SimdBase<S>, const SIDE: usize>(square: &mut [V; SIDE]) {
    for _ in 0..SIDE.ilog2() {
        let before = *square;
        for pair in 0..SIDE / 2 {
            (square[2 * pair], square[2 * pair + 1]) = before[pair].interleave(before[pair + SIDE / 2]);
        }
    }
}

/// Fills [`SIDE`] rows of `out`, each with an element of `size` bytes for each member. An active member's are the first
/// of its `bytes`, as far as those go.
#[inline(always)]
pub(super) fn read<'b>(
    simd: simd::Simd,
    members: &Members,
    size: usize,
    bytes: impl Fn(usize) -> &'b [u8],
    out: &mut [u32],
) {
    #[inline(always)]
    fn words<M: bytemuck::Pod + Into<u32>>(bytes: &[u8]) -> [u32; SIDE] {
        let (len, mut line) = (SIDE * size_of::<M>(), [M::zeroed(); SIDE]);
        match bytes.get(..len) {
            Some(whole) => bytemuck::cast_slice_mut(&mut line).copy_from_slice(whole),
            None => bytemuck::cast_slice_mut(&mut line)[..bytes.len()].copy_from_slice(bytes),
        }
        let mut words = [0; SIDE];
        words.iter_mut().zip(line).for_each(|(word, element)| *word = element.into());
        words
    }
    let pitch = members.len.next_multiple_of(SIDE);
    dispatch!(simd.0, simd => for group in members.active.chunk_by(|a, b| a / SIDE == b / SIDE) {
        let mut square = [u32x16::splat(simd, 0); SIDE];
        for &member in group {
            let bytes = bytes(member);
            prefetch(bytes, 2 * LINE_BYTES);
            let line = match size {
                WORD => words::<u32>(bytes),
                2 => words::<u16>(bytes),
                _ => words::<u8>(bytes),
            };
            square[member % SIDE] = u32x16::from_slice(simd, &line);
        }
        transpose(&mut square);
        for (row, vector) in square.iter().enumerate() {
            vector.store_slice(&mut out[row * pitch + group[0] / SIDE * SIDE..][..SIDE]);
        }
    })
}
