//! Shares with a second thread the system's work of paging a large input in and out.
//!
//! If the file is cached in small pages, that is half of a run that only passes over it once.

use std::ops::Range;
use std::time::{Duration, Instant};

use sim::HostTensor;

/// About how long planning takes, after which the thread has other work.
const IDLE: Duration = Duration::from_micros(700);
/// One fault maps this much.
const FAULT_BYTES: usize = 64 << 10;

/// A tensor that is a read-only map of its file.
#[derive(Clone)]
pub struct Mapped(pub(super) HostTensor);

impl Mapped {
    /// Maps as many pages as there is time for.
    pub fn page_in(&self) {
        let start = Instant::now();
        for byte in self.0.bytes().iter().step_by(FAULT_BYTES).take_while(|_| start.elapsed() < IDLE) {
            std::hint::black_box(*byte);
        }
    }

    /// Unmaps half of the pages on each of two threads. The end of the process would do them all on one.
    pub fn page_out(self) {
        let (other, len) = (self.clone(), self.0.bytes().len());
        sim::threads::in_background(move || other.drop_pages(len / 2..len));
        self.drop_pages(0..len / 2);
    }

    #[cfg(target_os = "linux")]
    fn drop_pages(&self, range: Range<usize>) {
        let bytes = &self.0.bytes()[range];
        let bytes = bytes.get(bytes.as_ptr().align_offset(FAULT_BYTES)..).unwrap_or_default();
        let (start, len) = (bytes.as_ptr().cast_mut().cast(), bytes.len() / FAULT_BYTES * FAULT_BYTES);
        // SAFETY: these whole pages are a shared map of a file, so reading them again gives the same bytes.
        #[allow(unsafe_code)]
        let _ = unsafe { rustix::mm::madvise(start, len, rustix::mm::Advice::LinuxDontNeed) };
    }

    #[cfg(not(target_os = "linux"))]
    fn drop_pages(&self, _: Range<usize>) {}
}
