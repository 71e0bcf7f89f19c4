//! Stops long work early, as when a user presses Ctrl-C.
//!
//! ```
//! use sim::{Engine, Error, Graph, Program, Target, interrupt};
//!
//! let graph = Graph::new(&Target::mk2())?;
//! let engine = Engine::new(&graph, &Program::from(Vec::new()).repeated(1000))?;
//! assert_eq!(interrupt::when(|| true, || engine.run(&[])), Err(Error::Interrupted));
//! assert!(engine.run(&[]).is_ok());
//! # Ok::<(), Error>(())
//! ```

use std::cell::Cell;

use crate::{Error, Result};

type Question = Box<dyn FnMut() -> bool>;

thread_local! {
    static SHOULD_STOP: Cell<Option<Question>> = const { Cell::new(None) };
}

/// Puts the outer question back, even after a panic.
struct Restore(Option<Question>);

impl Drop for Restore {
    fn drop(&mut self) {
        SHOULD_STOP.set(self.0.take());
    }
}

/// Runs `work`. Once `should_stop` has said so, whatever `work` compiles, runs or estimates on this thread fails
/// with [`Error::Interrupted`]. It is asked often, and only on this thread, so it should be quick.
pub fn when<T>(mut should_stop: impl FnMut() -> bool + 'static, work: impl FnOnce() -> T) -> T {
    let mut stopped = false;
    let question = move || {
        stopped = stopped || should_stop();
        stopped
    };
    let _outer = Restore(SHOULD_STOP.replace(Some(Box::new(question))));
    work()
}

/// Fails if this thread's work is to stop. Long loops call it as they go.
pub fn check() -> Result<()> {
    // It is taken out meanwhile, since asking it may start a run of its own.
    let mut question = Restore(SHOULD_STOP.take());
    if question.0.as_mut().is_some_and(|should_stop| should_stop()) {
        Err(Error::Interrupted)
    } else {
        Ok(())
    }
}
