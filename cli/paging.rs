//! Saves a short run most of its page faults, which are otherwise a fifth of its time.

use std::time::{Duration, Instant};

use sim::HostTensor;

/// About how long planning takes, after which a second thread has other work.
const IDLE: Duration = Duration::from_micros(700);
/// One fault maps this much of a file.
const FAULT_BYTES: usize = 64 << 10;

/// What a second thread does while the first plans: it maps as much of an `input` as there is time for.
pub fn warm_up(input: Option<HostTensor>) {
    let start = Instant::now();
    use_huge_pages();
    let pages = input.iter().flat_map(|input| input.bytes().iter().step_by(FAULT_BYTES));
    pages.take_while(|_| start.elapsed() < IDLE).for_each(|byte| _ = std::hint::black_box(*byte));
}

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
