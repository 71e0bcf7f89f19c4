//! Host threads. Runs, random tensors and a caller's own conversions share one pool of them.

mod pool;

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Mutex, OnceLock};

/// Handing work to a thread takes about as long as working through this many bytes.
const BYTES_FOR_A_THREAD: usize = 128 << 10;

/// How many threads are worth using for `bytes` of work: no more than the host has cores, nor than `allowed`
/// unless that is 0. Asking the system takes time, so small runs never do.
pub(crate) fn useful(allowed: usize, bytes: usize) -> usize {
    static CORES: OnceLock<usize> = OnceLock::new();
    let limits = [allowed, THREADS.get()].into_iter().filter(|&limit| limit > 0);
    match limits.fold(bytes / BYTES_FOR_A_THREAD, usize::min) {
        0 | 1 => 1,
        wanted => {
            wanted.min(*CORES.get_or_init(|| std::thread::available_parallelism().map_or(1, usize::from)))
        }
    }
}

thread_local! {
    /// The most threads that this one may share its work between; 0 for all.
    static THREADS: Cell<usize> = const { Cell::new(0) };
}

/// Runs `work`, with all that it has this crate do kept to `threads` host threads; 0 takes all.
pub fn at_most<T>(threads: usize, work: impl FnOnce() -> T) -> T {
    let before = THREADS.replace(threads);
    let outcome = catch_unwind(AssertUnwindSafe(work));
    THREADS.set(before);
    outcome.unwrap_or_else(|panic| resume_unwind(panic))
}

/// Calls `work` with the index and the items of each `chunk_len` items, on the host's cores.
///
/// # Panics
/// If `chunk_len` is 0.
pub fn for_each_chunk<T: Send>(items: &mut [T], chunk_len: usize, work: impl Fn(usize, &mut [T]) + Sync) {
    let threads = useful(0, size_of_val(items)).min(items.len().div_ceil(chunk_len));
    share(threads, items.chunks_mut(chunk_len).enumerate(), |(index, chunk)| work(index, chunk));
}

/// Has one of the threads that runs use do `job`, if the host has a core to spare. Called before a run, it also
/// starts that thread in good time.
#[doc(hidden)]
pub fn in_background(job: impl FnOnce() + Send + 'static) {
    pool::submit(
        1,
        [|| {
            if useful(0, usize::MAX) > 1 {
                _ = catch_unwind(AssertUnwindSafe(job))
            }
        }],
    );
}

/// Has `threads` threads, this among them, take items in turn until there are none.
pub(crate) fn share<T>(threads: usize, items: impl Iterator<Item = T> + Send, work: impl Fn(T) + Sync) {
    share_with(&mut vec![(); threads.max(1)], items, |(), item| work(item));
}

/// [`share`], with a thread for each of `states`.
pub(crate) fn share_with<S: Send, T>(
    states: &mut [S],
    items: impl Iterator<Item = T> + Send,
    work: impl Fn(&mut S, T) + Sync,
) {
    let (first, others) = states.split_first_mut().expect("a state for this thread");
    let (helpers, others, items) = (others.len(), Mutex::new(others.iter_mut()), Mutex::new(items));
    let take_turns = |state: &mut S| std::iter::from_fn(|| next(&items)).for_each(|item| work(state, item));
    pool::with_help(helpers, &|| next(&others).into_iter().for_each(take_turns), || take_turns(first));
}

fn next<T>(items: &Mutex<impl Iterator<Item = T>>) -> Option<T> {
    items.lock().ok()?.next()
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    #[test]
    fn a_helper_takes_a_turn_and_its_panic_comes_home() {
        let (both, home) = (Barrier::new(2), std::thread::current().id());
        let outcome = std::panic::catch_unwind(|| {
            share(2, 0..2, |_| {
                both.wait();
                assert!(std::thread::current().id() == home, "on a helper");
            })
        });
        assert_eq!(outcome.unwrap_err().downcast_ref(), Some(&"on a helper"));
    }
}
