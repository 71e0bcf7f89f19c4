//! Spreads work over host threads.

use std::sync::{Mutex, OnceLock};

/// Starting a thread takes about as long as working through this many bytes.
const BYTES_FOR_A_THREAD: usize = 128 << 10;

/// How many threads are worth starting for `bytes` of work, of at most `allowed`, where 0 is all that
/// the host has. Asking the system takes time, so small runs never do.
pub(crate) fn useful(allowed: usize, bytes: usize) -> usize {
    static ON_HOST: OnceLock<usize> = OnceLock::new();
    match (bytes / BYTES_FOR_A_THREAD, allowed) {
        (0 | 1, _) => 1,
        (worth, 0) => {
            worth.min(*ON_HOST.get_or_init(|| std::thread::available_parallelism().map_or(1, usize::from)))
        }
        (worth, _) => worth.min(allowed),
    }
}

/// Runs `work` on each item, the first on this thread and each other on one of its own.
pub(crate) fn for_each<T: Send>(items: impl Iterator<Item = T>, work: impl Fn(T) + Sync) {
    let mut items = items.peekable();
    let Some(first) = items.next() else { return };
    if items.peek().is_none() {
        return work(first);
    }
    let (work, home) = (&work, cores::current());
    let outcome = crossbeam::scope(|scope| {
        for (number, item) in items.enumerate() {
            scope.spawn(move |_| {
                cores::leave(home, number);
                work(item);
            });
        }
        std::thread::yield_now();
        work(first);
    });
    outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
}

/// Has `threads` threads take items in turn until there are none.
pub(crate) fn share<T>(threads: usize, items: impl Iterator<Item = T> + Send, work: impl Fn(T) + Sync) {
    share_with(&mut vec![(); threads], items, |(), item| work(item));
}

/// [`share`], with a thread for each of `states`.
pub(crate) fn share_with<S: Send, T>(
    states: &mut [S],
    items: impl Iterator<Item = T> + Send,
    work: impl Fn(&mut S, T) + Sync,
) {
    let items = Mutex::new(items);
    for_each(states.iter_mut(), |state| {
        std::iter::from_fn(|| items.lock().ok()?.next()).for_each(|item| work(state, item))
    });
}

/// Linux can leave a new thread queued on its parent's core for milliseconds, which is as long as a
/// whole step takes. So the parent yields, and the thread moves itself to another core.
#[cfg(target_os = "linux")]
mod cores {
    use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};

    pub(super) fn current() -> usize {
        sched_getcpu()
    }

    /// Moves to the allowed core that is `number` on from `home`, and is then free to run on any again.
    pub(super) fn leave(home: usize, number: usize) {
        let (true, Ok(allowed)) = (current() == home, sched_getaffinity(None)) else { return };
        let others = (home + 1..CpuSet::MAX_CPU).chain(0..home.min(CpuSet::MAX_CPU));
        if let Some(core) = others.filter(|&core| allowed.is_set(core)).nth(number) {
            let mut only = CpuSet::new();
            only.set(core);
            // Failing to move only costs time.
            let _ = sched_setaffinity(None, &only).and_then(|()| sched_setaffinity(None, &allowed));
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod cores {
    pub(super) fn current() -> usize {
        0
    }

    pub(super) fn leave(_: usize, _: usize) {}
}
