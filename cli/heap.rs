//! Puts the start of the heap on huge pages.
//!
//! A full-chip graph is a few megabytes of small allocations, and faulting those in 4 KiB at a time is a
//! quarter of a short run. All of this does nothing but save time, and nothing at all where the allocator or
//! the system does not play along.

use std::ops::Range;
use std::sync::OnceLock;

const HUGE_PAGE: usize = 2 << 20;
const ARENA: usize = 8 * HUGE_PAGE;
/// About what a graph on a whole chip takes.
const FULL_CHIP: usize = 3 * HUGE_PAGE;

/// Where the main thread's huge pages start.
static MAIN: OnceLock<usize> = OnceLock::new();

pub fn use_huge_pages() {
    MAIN.get_or_init(new_arena);
}

/// Returns where this thread's next allocations will be.
fn new_arena() -> usize {
    // Once glibc has freed a block of some size, it takes smaller ones from its heap, and keeps them there.
    drop(std::hint::black_box(Vec::<u8>::with_capacity(ARENA + HUGE_PAGE)));
    let mut arena = Vec::<u8>::with_capacity(ARENA);
    let start = arena.as_ptr().addr().next_multiple_of(HUGE_PAGE);
    advise(start..start + ARENA - HUGE_PAGE, Advice::HugePages);
    // What is before the boundary stays allocated and untouched. The rest goes back for all to use.
    arena.shrink_to(start - arena.as_ptr().addr());
    std::mem::forget(arena);
    start
}

/// Has another thread fault in the pages that a large graph will need, and then set up its own.
pub fn prepare_for_a_chip() {
    let start = *MAIN.get_or_init(new_arena);
    sim::warm_up(move || {
        for page in (start + HUGE_PAGE..start + FULL_CHIP).step_by(HUGE_PAGE) {
            advise(page..page + HUGE_PAGE, Advice::FaultIn);
        }
        let own = new_arena();
        advise(own..own + HUGE_PAGE, Advice::FaultIn);
    });
}

enum Advice {
    HugePages,
    FaultIn,
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn advise(range: Range<usize>, advice: Advice) {
    let advice = match advice {
        Advice::HugePages => rustix::mm::Advice::LinuxHugepage,
        Advice::FaultIn => rustix::mm::Advice::LinuxPopulateWrite,
    };
    // SAFETY: neither advice changes any memory's contents, and both are refused for what is not mapped.
    #[allow(unsafe_code)]
    let _ =
        unsafe { rustix::mm::madvise(std::ptr::without_provenance_mut(range.start), range.len(), advice) };
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
fn advise(_: Range<usize>, _: Advice) {}
