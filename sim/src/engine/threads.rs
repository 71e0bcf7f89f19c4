//! Spreads work over host threads.

/// Starting a thread takes about as long as working through this many bytes.
const BYTES_FOR_A_THREAD: usize = 128 << 10;

/// How many of `threads` are worth starting for `bytes` of work.
pub(crate) fn useful(threads: usize, bytes: usize) -> usize {
    threads.min(bytes / BYTES_FOR_A_THREAD).max(1)
}

/// Runs `work` on each item, the first on this thread and each other on one of its own.
pub(crate) fn for_each<T: Send>(items: impl Iterator<Item = T>, work: impl Fn(T) + Sync) {
    let mut items = items.peekable();
    let Some(first) = items.next() else { return };
    if items.peek().is_none() {
        return work(first);
    }
    let outcome = crossbeam::scope(|scope| {
        for item in items {
            scope.spawn(|_| work(item));
        }
        work(first);
    });
    outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
}
