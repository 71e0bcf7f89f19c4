//! One tile's memory, with its banks, and what is known about each byte.

use std::ops::Range;

use rustc_hash::FxHashSet;

use super::left_overs::LEFT_OVER;
use crate::asm::Fault;

pub(in crate::asm) const BASE: u32 = 0x4_c000;
pub(in crate::asm) const INTERLEAVED: u32 = 0x8_0000;
pub(in crate::asm) const END: u32 = 0xe_8000;
pub(in crate::asm) const BANK_BYTES: u32 = 1 << 14;
/// Only the memory that is not interleaved can hold code.
pub(in crate::asm) const CODE_BYTES: u32 = INTERLEAVED - BASE;
/// How far past an instruction a worker may be fetching.
pub(in crate::asm) const FETCH_AHEAD: u32 = 16;

const SET: u8 = 1;
const WRITABLE: u8 = 2;
/// A byte that a field was given, or that an aux register stored.
const DATA: u8 = 4;

pub(super) fn bank(address: u32) -> u32 {
    match address.checked_sub(INTERLEAVED) {
        None => (address - BASE) / BANK_BYTES,
        Some(offset) => CODE_BYTES / BANK_BYTES + offset / (2 * BANK_BYTES) * 2 + (address >> 3 & 1),
    }
}

/// Memory up to the last byte in use. The rest of the tile can be read, and holds left-overs.
#[derive(Clone, Default)]
pub(in crate::asm) struct Memory {
    bytes: Vec<u8>,
    marks: Vec<u8>,
    /// The words that have been read while some of them was not set.
    stale: FxHashSet<u32>,
    /// Those of them that the reader has yet to take note of.
    pub(super) newly_stale: Vec<u32>,
}

impl Memory {
    fn extend_to(&mut self, end: u32) -> usize {
        let (old, len) = (self.bytes.len(), (end - BASE).next_multiple_of(16) as usize);
        if len > old {
            self.bytes.resize(len, 0);
            self.bytes[old..].as_chunks_mut().0.fill(LEFT_OVER.to_le_bytes());
            self.marks.resize(len, 0);
        }
        (end - BASE) as usize
    }

    fn indices(&mut self, range: Range<u32>) -> Range<usize> {
        (range.start - BASE) as usize..self.extend_to(range.end)
    }

    pub(in crate::asm) fn set(&mut self, address: u32, bytes: &[u8]) {
        let at = self.indices(address..address + bytes.len() as u32);
        self.bytes[at.clone()].copy_from_slice(bytes);
        self.marks[at].iter_mut().for_each(|mark| *mark |= SET);
    }

    pub(in crate::asm) fn mark_as_data(&mut self, range: Range<u32>) {
        let at = self.indices(range);
        self.marks[at].iter_mut().for_each(|mark| *mark |= DATA);
    }

    /// Whether the word round an address that has just been loaded may depend on the fields' values.
    #[inline(always)]
    pub(super) fn holds_data(&self, address: u32) -> bool {
        self.marks[(address - BASE) as usize & !3..][..4].iter().fold(0, |any, mark| any | mark) & DATA != 0
    }

    pub(in crate::asm) fn allow_stores(&mut self, range: Range<u32>) {
        let at = self.indices(range);
        self.marks[at].iter_mut().for_each(|mark| *mark |= WRITABLE);
    }

    /// The bytes of a range that has been set or allowed, or the offset of the first that is not set.
    pub(in crate::asm) fn get(&self, range: &Range<u32>) -> Result<&[u8], usize> {
        let at = (range.start - BASE) as usize..(range.end - BASE) as usize;
        self.marks[at.clone()].iter().position(|mark| mark & SET == 0).map_or(Ok(&self.bytes[at]), Err)
    }

    /// Leaves other bits in the bytes of a word that are not set.
    pub(super) fn leave(&mut self, word: u32, bits: u32) {
        for (at, byte) in self.indices(word..word + 4).zip(bits.to_le_bytes()) {
            if self.marks[at] & SET == 0 {
                self.bytes[at] = byte;
            }
        }
    }

    #[inline(always)]
    pub(super) fn check(address: u32, bytes: u8) -> Result<(), Fault> {
        if !(BASE..END).contains(&address) {
            Err(Fault::OutsideTile(address))
        } else if address & (u32::from(bytes) - 1) != 0 {
            Err(Fault::Misaligned { address, bytes })
        } else if bytes == 16 && address < INTERLEAVED {
            Err(Fault::NotInterleaved(address))
        } else {
            Ok(())
        }
    }

    /// Reads from an address that has passed [`check`](Self::check).
    #[inline(always)]
    pub(super) fn load<const N: usize>(&mut self, address: u32) -> u128 {
        let at = (address - BASE) as usize;
        if self.marks.get(at..at + N).is_none_or(|marks| marks.iter().fold(SET, |all, mark| all & mark) == 0)
        {
            self.note_stale(address, N as u32);
        }
        let mut bytes = [0; 16];
        bytes[..N].copy_from_slice(&self.bytes[at..at + N]);
        u128::from_le_bytes(bytes)
    }

    #[cold]
    fn note_stale(&mut self, address: u32, bytes: u32) {
        for (address, at) in (address..).zip(self.indices(address..address + bytes)) {
            if self.marks[at] & SET == 0 && self.stale.insert(address & !3) {
                self.newly_stale.push(address & !3);
            }
        }
    }

    /// Writes to an address that has passed [`check`](Self::check), or gives the first byte that may not be written.
    #[inline(always)]
    pub(super) fn store<const N: usize>(
        &mut self,
        address: u32,
        value: u128,
        is_data: bool,
    ) -> Result<(), u32> {
        let (at, new) = ((address - BASE) as usize, &value.to_le_bytes()[..N]);
        let marks = self.marks.get_mut(at..at + N).ok_or(address)?;
        let (old, mark) = (&mut self.bytes[at..at + N], SET | WRITABLE | if is_data { DATA } else { 0 });
        if marks.iter().fold(WRITABLE, |all, mark| all & mark) != 0 {
            marks.fill(mark);
            old.copy_from_slice(new);
            return Ok(());
        }
        // The chip has no store of less than a word, so the end of a field is written with its neighbour's own bytes.
        for byte in 0..N {
            let word = &marks[byte & !3..][..4];
            if marks[byte] & WRITABLE != 0 {
                (marks[byte], old[byte]) = (mark, new[byte]);
            } else if old[byte] != new[byte] || word.iter().all(|mark| mark & WRITABLE == 0) {
                return Err(address + byte as u32);
            }
        }
        Ok(())
    }
}
