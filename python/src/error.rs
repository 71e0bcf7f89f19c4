//! From Rust's errors and panics to Python's exceptions.

use std::panic::{AssertUnwindSafe, catch_unwind};

use pyo3::exceptions::PyException;
use pyo3::prelude::*;

pyo3::create_exception!(ipusim, Error, PyException, "Bad input, or a program that cannot be run.");
pyo3::create_exception!(ipusim, InternalError, Error, "A bug in ipusim. Later calls are not affected.");

/// Any error. Python's own are raised as they are, and the rest as [`Error`].
pub struct Failure(anyhow::Error);

pub type Result<T> = std::result::Result<T, Failure>;

impl<E: Into<anyhow::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

impl From<Failure> for PyErr {
    fn from(Failure(error): Failure) -> Self {
        error.downcast().unwrap_or_else(|error| Error::new_err(format!("{error:#}")))
    }
}

/// Runs `work`. PyO3 would raise a panic as a `BaseException`, which ends most programs and a pool's workers.
pub fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
        Err(InternalError::new_err(format!("this is a bug in ipusim: {}", text.unwrap_or("a panic"))).into())
    })
}
