//! Long work, done without the interpreter's lock but with an eye on its signals.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::{Duration, Instant};

use pyo3::prelude::*;

use crate::error::{Result, guarded};

/// Taking the lock can mean waiting 5 ms for another thread, so it is not done more often than this.
const BETWEEN_LOOKS: Duration = Duration::from_millis(50);

/// Runs `work` while other Python threads run.
pub fn detached<T: Send>(py: Python, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    py.detach(|| guarded(work))
}

/// [`detached`], for work that says how many of its items are done, and how many there are. Now and then `show` is
/// given those, and signal handlers run. An exception from either stops the work, and is raised.
pub fn watched<T: Send>(
    py: Python,
    show: Option<Py<PyAny>>,
    work: impl FnOnce(&mut dyn FnMut(u64, u64)) -> Result<T> + Send,
) -> Result<T> {
    detached(py, || {
        let (progress, raised) = (Rc::new(Cell::new((0, 0))), Rc::new(RefCell::new(None)));
        let (seen, stopped_by, mut last_look) = (Rc::clone(&progress), Rc::clone(&raised), Instant::now());
        let should_stop = move || {
            if last_look.elapsed() >= BETWEEN_LOOKS {
                let look = |py: Python| {
                    py.check_signals()?;
                    show.iter().try_for_each(|show| show.call1(py, seen.get()).map(drop))
                };
                stopped_by.replace(Python::try_attach(look).and_then(PyResult::err));
                last_look = Instant::now();
            }
            stopped_by.borrow().is_some()
        };
        let outcome = sim::interrupt::when(should_stop, || work(&mut |done, all| progress.set((done, all))));
        raised.take().map_or(outcome, |exception| Err(exception.into()))
    })
}
