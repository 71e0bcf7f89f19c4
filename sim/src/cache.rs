//! The host's cache lines.

pub(crate) const LINE_BYTES: usize = 64;
/// How far ahead of a loop its data is fetched. Workers' loops are too short for the host's own prefetcher.
pub(crate) const AHEAD_BYTES: usize = 2048;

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

/// How many of `words` come before the first that starts a line.
pub(crate) fn to_line(words: &[u64]) -> usize {
    words.as_ptr().addr().wrapping_neg() % LINE_BYTES / 8
}
