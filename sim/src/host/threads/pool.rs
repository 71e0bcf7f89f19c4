//! Threads that last from step to step. A step can be over in the time that it takes to start or wake one.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, OnceLock, RwLock};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crossbeam::channel::{Receiver, Sender, TryRecvError, unbounded};

/// How long a thread keeps looking before it sleeps.
const PATIENCE: Duration = Duration::from_millis(1);

type Job = Box<dyn FnOnce() + Send>;

/// The threads end when their queue is empty and its sender is gone.
struct Pool {
    queue: (Sender<Job>, Receiver<Job>),
    threads: Vec<JoinHandle<()>>,
}

/// One process's pool. A forked child has none of its parent's threads, and may find its lock held, so it leaves
/// that pool alone and adds its own.
#[derive(Default)]
struct OfProcess {
    id: OnceLock<u32>,
    pool: Mutex<Option<Pool>>,
    child: OnceLock<Box<OfProcess>>,
}

fn own_pool() -> MutexGuard<'static, Option<Pool>> {
    static FIRST: LazyLock<OfProcess> = LazyLock::new(OfProcess::default);
    let (id, mut process) = (std::process::id(), &*FIRST);
    while *process.id.get_or_init(|| id) != id {
        process = process.child.get_or_init(Box::default);
    }
    process.pool.lock().expect("no panic holds the lock")
}

/// Queues `jobs`, and starts threads until there are `threads` or the host refuses one.
pub(super) fn submit(threads: usize, jobs: impl IntoIterator<Item = impl FnOnce() + Send + 'static>) {
    let mut pool = own_pool();
    let Pool { queue: (sender, receiver), threads: started } =
        pool.get_or_insert_with(|| Pool { queue: unbounded(), threads: Vec::new() });
    while started.len() < threads {
        let (home, number, receiver) = (cores::current(), started.len(), receiver.clone());
        let serve = move || {
            cores::leave(home, number);
            let attempt = || {
                Some(receiver.try_recv())
                    .filter(|found| !matches!(found, Err(TryRecvError::Empty)))
                    .map(Result::ok)
            };
            while let Some(job) = patiently(attempt, || receiver.recv().ok()) {
                job();
            }
        };
        let Ok(thread) = std::thread::Builder::new().spawn(serve) else { break };
        started.push(thread);
        std::thread::yield_now();
    }
    jobs.into_iter().take(started.len()).for_each(|job| _ = sender.send(Box::new(job)));
}

/// Has the threads finish what they have been given, and waits for them to end. Later work starts new ones.
///
/// A short-lived process should call this last, on its main thread. Linux gives its memory to the core of the last thread to end,
/// so otherwise the next process finds no warm huge pages on its own.
#[doc(hidden)]
pub fn finish() {
    let Some(Pool { queue, threads }) = own_pool().take() else { return };
    drop(queue);
    threads.into_iter().for_each(|thread| _ = thread.join());
}

fn patiently<T>(attempt: impl Fn() -> Option<T>, wait: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    while start.elapsed() < PATIENCE {
        match attempt() {
            None => std::thread::yield_now(),
            Some(found) => return found,
        }
    }
    wait()
}

/// Work that helpers may join for as long as it is there. Each holds a read lock while it does.
struct Offer {
    work: RwLock<Option<&'static (dyn Fn() + Sync)>>,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

/// Runs `own`, while up to `helpers` threads run `theirs`. One that has not begun when `own` ends never does.
pub(super) fn with_help(helpers: usize, theirs: &(dyn Fn() + Sync), own: impl FnOnce()) {
    if helpers == 0 {
        return own();
    }
    // SAFETY: helpers use the reference only under the read lock. Nothing below returns or unwinds before it
    // has been taken away under the write lock.
    #[allow(unsafe_code)]
    let theirs: &'static (dyn Fn() + Sync) = unsafe { std::mem::transmute(theirs) };
    let offer = Arc::new(Offer { work: RwLock::new(Some(theirs)), panic: Mutex::new(None) });
    let help = |offer: Arc<Offer>| {
        move || {
            if let Ok(Some(work)) = offer.work.read().as_deref()
                && let Err(panic) = catch_unwind(AssertUnwindSafe(work))
            {
                *offer.panic.lock().expect("no panic holds the lock") = Some(panic);
            }
        }
    };
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        submit(helpers, std::iter::repeat_n(Arc::clone(&offer), helpers).map(help));
        own();
    }));
    // Only a panic under the write lock could poison it, and this is the only one.
    patiently(|| offer.work.try_write().ok(), || offer.work.write().expect("not poisoned")).take();
    let theirs = offer.panic.lock().expect("no panic holds the lock").take();
    if let Some(panic) = outcome.err().or(theirs) {
        resume_unwind(panic);
    }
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
