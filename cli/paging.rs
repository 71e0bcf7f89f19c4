//! Saves a short run most of its page faults, which are otherwise a tenth of its time.

/// Puts the start of this thread's heap on huge pages. A full-chip graph is a few megabytes of small allocations.
///
/// Does nothing but save time, and nothing at all where the allocator or the system does not play along.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub fn use_huge_pages() {
    const HUGE_PAGE: usize = 2 << 20;
    const ARENA: usize = 8 * HUGE_PAGE;
    // Once glibc has freed a block of some size, it takes smaller ones from its heap, and keeps them there.
    drop(std::hint::black_box(Vec::<u8>::with_capacity(ARENA + HUGE_PAGE)));
    let mut arena = Vec::<u8>::with_capacity(ARENA);
    let before_boundary = arena.as_ptr().addr().wrapping_neg() % HUGE_PAGE;
    // SAFETY: the range is inside `arena`, and this advice changes no memory's contents.
    #[allow(unsafe_code)]
    let _ = unsafe {
        let start = arena.as_mut_ptr().add(before_boundary).cast();
        rustix::mm::madvise(start, ARENA - HUGE_PAGE, rustix::mm::Advice::LinuxHugepage)
    };
    // What is before the boundary stays allocated and untouched. The rest goes back for all to use.
    arena.shrink_to(before_boundary);
    std::mem::forget(arena);
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn use_huge_pages() {}
