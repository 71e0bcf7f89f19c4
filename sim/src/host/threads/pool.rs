//! Threads that last from step to step. A step can be over in the time that it takes to start or wake one.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, OnceLock, RwLock};
use std::time::{Duration, Instant};

use crossbeam::channel::{Receiver, Sender, TryRecvError, unbounded};

/// How long a thread keeps looking before it sleeps.
const PATIENCE: Duration = Duration::from_millis(1);

type Job = Box<dyn FnOnce() + Send>;

/// The threads last as long as the process.
struct Pool {
    queue: (Sender<Job>, Receiver<Job>),
    threads: usize,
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
        pool.get_or_insert_with(|| Pool { queue: unbounded(), threads: 0 });
    while *started < threads {
        let receiver = receiver.clone();
        let serve = move || {
            let attempt = || {
                Some(receiver.try_recv())
                    .filter(|found| !matches!(found, Err(TryRecvError::Empty)))
                    .map(Result::ok)
            };
            while let Some(job) = patiently(attempt, || receiver.recv().ok()) {
                job();
            }
        };
        let Ok(_) = std::thread::Builder::new().spawn(serve) else { break };
        *started += 1;
    }
    jobs.into_iter().take(*started).for_each(|job| _ = sender.send(Box::new(job)));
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
