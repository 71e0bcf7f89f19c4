//! Host memory for tensor data, aligned for every element type.

use std::ops::{Deref, DerefMut};

use memmap2::MmapMut;

/// From this size on, first-touch page faults cost more than the work, so ask for huge pages.
const HUGE_PAGE_BYTES: usize = 2 << 20;

/// Zeroed bytes that start on an 8-byte boundary.
pub(crate) struct Buffer {
    backing: Backing,
    len: usize,
}

enum Backing {
    Heap(Vec<u64>),
    Pages(MmapMut),
}

impl Buffer {
    /// Returns `None` if the host has no room.
    pub(crate) fn zeroed(len: usize) -> Option<Self> {
        let backing = if len < HUGE_PAGE_BYTES / 2 {
            Backing::Heap(vec![0; len.div_ceil(8)])
        } else {
            let pages = MmapMut::map_anon(len.checked_next_multiple_of(HUGE_PAGE_BYTES)?).ok()?;
            #[cfg(target_os = "linux")]
            let _ = pages.advise(memmap2::Advice::HugePage);
            Backing::Pages(pages)
        };
        Some(Self { backing, len })
    }
}

impl Deref for Buffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match &self.backing {
            Backing::Heap(words) => &bytemuck::cast_slice(words)[..self.len],
            Backing::Pages(pages) => &pages[..self.len],
        }
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        match &mut self.backing {
            Backing::Heap(words) => &mut bytemuck::cast_slice_mut(words)[..self.len],
            Backing::Pages(pages) => &mut pages[..self.len],
        }
    }
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        self
    }
}
