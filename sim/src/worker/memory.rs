//! The bytes that a running vertex can reach, and the checks on them.

use std::ops::Range;

use super::span::{RawSpan, RegionRun};
use crate::fault::{Fault, raise};

pub(crate) const WORD: usize = 4;

/// Both halves of a word have been written.
const WHOLE: u8 = 0b11;
const UNCLAIMED: u8 = 0;
const SHARED: u8 = u8::MAX;

pub(crate) enum Bytes<'a> {
    Shared(&'a [u8]),
    Exclusive(&'a mut [u8]),
}

/// One field of a running vertex.
pub(crate) struct FieldMemory<'a> {
    pub(crate) bytes: Bytes<'a>,
    /// Bytes from a vector boundary to the field, in tile memory.
    pub(crate) misalignment: usize,
    pub(crate) regions: &'a [RegionRun],
    /// A bit for each half of each word. Empty for a field that starts out written.
    pub(crate) written: &'a mut [u8],
    /// For each word, the worker that claimed it plus one. Empty if nothing can race.
    pub(crate) owners: &'a mut [u8],
    pub(crate) claims: Claims,
}

/// A summary of the claims on a field since the workers last met.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Claims {
    None,
    /// All of it is being read, which `owners` does not show.
    AllShared,
    InOwners,
}

impl FieldMemory<'_> {
    #[inline(always)]
    pub(crate) fn bytes(&self) -> &[u8] {
        match &self.bytes {
            Bytes::Shared(bytes) => bytes,
            Bytes::Exclusive(bytes) => bytes,
        }
    }

    #[inline(always)]
    pub(crate) fn bytes_mut(&mut self) -> &mut [u8] {
        match &mut self.bytes {
            Bytes::Exclusive(bytes) => bytes,
            Bytes::Shared(_) => unreachable!("only a claim on a writable field can store"),
        }
    }

    #[inline(always)]
    pub(crate) fn load(&self, span: &RawSpan, index: usize) -> u32 {
        let at = span.locate(index) * span.size;
        if self.written.get(at / WORD).is_some_and(|&have| !have & halves(at, span.size) != 0) {
            raise(Some(span.field), Fault::ReadUnwritten { offset: at });
        }
        self.read(at, span.size)
    }

    /// The half or word at byte `at`, whether or not it has been written.
    #[inline(always)]
    pub(crate) fn read(&self, at: usize, size: usize) -> u32 {
        match size {
            2 => bytemuck::pod_read_unaligned::<u16>(&self.bytes()[at..at + 2]).into(),
            _ => bytemuck::pod_read_unaligned(&self.bytes()[at..at + WORD]),
        }
    }

    #[inline(always)]
    pub(crate) fn store(&mut self, span: &RawSpan, index: usize, bits: u32) {
        let at = span.locate(index) * span.size;
        if let Some(have) = self.written.get_mut(at / WORD) {
            *have |= halves(at, span.size);
        }
        self.write(at, span.size, bits);
    }

    /// Stores at byte `at`, and marks nothing.
    #[inline(always)]
    pub(crate) fn write(&mut self, at: usize, size: usize, bits: u32) {
        match size {
            2 => self.bytes_mut()[at..at + 2].copy_from_slice(&(bits as u16).to_ne_bytes()),
            _ => self.bytes_mut()[at..at + WORD].copy_from_slice(&bits.to_ne_bytes()),
        }
    }

    /// The first of `bytes` that has not been written.
    #[inline]
    pub(crate) fn first_unwritten(&self, bytes: Range<usize>) -> Option<usize> {
        if self.written.is_empty() || all_equal(&self.written[words(&bytes)], WHOLE) {
            return None;
        }
        bytes.step_by(2).find(|&at| self.written[at / WORD] & halves(at, 2) == 0)
    }

    /// Faults unless all of `span` has been written.
    #[inline(always)]
    pub(crate) fn check_written(&self, span: &RawSpan) {
        if !self.written.is_empty() && self.first_unwritten(span.extent()).is_some() {
            // The gaps of a strided span may be unwritten; loading finds out.
            (0..span.len).for_each(|index| _ = self.load(span, index));
        }
    }

    pub(crate) fn mark_written(&mut self, span: &RawSpan) {
        if self.written.is_empty() {
            return;
        }
        for bytes in runs(span) {
            self.written[bytes.start.div_ceil(WORD)..bytes.end / WORD].fill(WHOLE);
            for edge in [bytes.start, bytes.end - 2].into_iter().filter(|_| span.size < WORD) {
                self.written[edge / WORD] |= halves(edge, 2);
            }
        }
    }

    /// Gives `span` to `worker` to write, or to all workers to read.
    #[inline(always)]
    pub(crate) fn claim(&mut self, span: &RawSpan, worker: usize, writes: bool) {
        if self.owners.is_empty() {
            return;
        } else if !writes
            && (self.claims == Claims::AllShared
                || (self.claims == Claims::None && span.len * span.size == self.bytes().len()))
        {
            return self.claims = Claims::AllShared;
        } else if std::mem::replace(&mut self.claims, Claims::InOwners) == Claims::AllShared {
            self.owners.fill(SHARED);
        }
        // A lone result is the commonest claim.
        match self.owners.get_mut(span.start) {
            Some(owner @ &mut UNCLAIMED) if writes && (span.len, span.size) == (1, WORD) => {
                *owner = worker as u8 + 1
            }
            _ => self.claim_words(span, worker, writes),
        }
    }

    /// The workers meet: claims start afresh, and a field that is all written needs no more watching.
    pub(crate) fn settle(&mut self) {
        if std::mem::replace(&mut self.claims, Claims::None) == Claims::InOwners {
            self.owners.fill(UNCLAIMED);
        }
        if all_equal(self.written, WHOLE) {
            self.written = &mut [];
        }
    }

    fn claim_words(&mut self, span: &RawSpan, worker: usize, writes: bool) {
        let mine = worker as u8 + 1;
        let skew = self.misalignment % WORD;
        for bytes in runs(span) {
            let range = words(&(bytes.start + skew..bytes.end + skew));
            let owners = &mut self.owners[range.clone()];
            if all_equal(owners, UNCLAIMED) {
                owners.fill(if writes { mine } else { SHARED });
                continue;
            } else if !writes && all_equal(owners, SHARED) {
                continue;
            }
            for (owner, word) in owners.iter_mut().zip(range) {
                let offset = (word * WORD).saturating_sub(skew);
                let other = usize::from(owner.wrapping_sub(1));
                match (*owner, writes) {
                    (UNCLAIMED, _) => *owner = if writes { mine } else { SHARED },
                    (SHARED, false) => {}
                    (SHARED, true) => {
                        raise(Some(span.field), Fault::WorkerReadsWrite { writer: worker, offset })
                    }
                    (same, _) if same == mine => {}
                    (_, false) => raise(Some(span.field), Fault::WorkerReadsWrite { writer: other, offset }),
                    (_, true) => raise(
                        Some(span.field),
                        Fault::WorkersWriteOneWord { first: other, second: worker, offset },
                    ),
                }
            }
        }
    }
}

#[inline(always)]
fn halves(at: usize, size: usize) -> u8 {
    if size == 2 { 1 << (at / 2 % 2) } else { WHOLE }
}

fn words(bytes: &Range<usize>) -> Range<usize> {
    bytes.start / WORD..bytes.end.div_ceil(WORD)
}

#[inline]
fn all_equal(marks: &[u8], wanted: u8) -> bool {
    let (words, rest) = marks.as_chunks::<8>();
    let differences =
        words.iter().fold(0, |any, word| any | (u64::from_ne_bytes(*word) ^ u64::from_ne_bytes([wanted; 8])));
    differences == 0 && rest.iter().all(|&mark| mark == wanted)
}

/// The span's unbroken, non-empty ranges of bytes.
fn runs(span: &RawSpan) -> impl Iterator<Item = Range<usize>> {
    let (count, len) = if span.stride == 1 { (span.len.min(1), span.len) } else { (span.len, 1) };
    let RawSpan { start, stride, size, .. } = *span;
    (0..count).map(move |run| (start + run * stride) * size..(start + run * stride + len) * size)
}
