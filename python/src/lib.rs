//! `ipusim._native`, the extension module under the Python package.
//!
//! It only carries arguments in and results out. The package's own files add signatures and documentation, and
//! `ipusim/_native.pyi` gives this module's types.

mod arrays;
mod bench;
mod error;
mod job;
mod keywords;
mod profile;
mod session;
mod study;
mod watch;

#[pyo3::pymodule]
mod _native {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::arrays::type_name;
    #[pymodule_export]
    use crate::bench::{Assembly, built_in, vertex_names};
    #[pymodule_export]
    use crate::error::{Error, InternalError};
    #[pymodule_export]
    use crate::job::{Finished, Job};
    #[pymodule_export]
    use crate::profile::{Diff, Profile};
    #[pymodule_export]
    use crate::session::{Session, step_results};
    #[pymodule_export]
    use crate::study::Results;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// Runs the `ipusim` command, and gives its exit status. It takes over the process's signals and logging.
    #[pyfunction]
    fn command(py: Python, arguments: Vec<OsString>) -> u8 {
        py.detach(|| ipusim::command(arguments))
    }

    /// Panics, so that a test can see what becomes of that.
    #[pyfunction]
    fn panic(py: Python, message: &str) -> crate::error::Result<()> {
        crate::watch::detached(py, || panic!("{message}"))
    }
}
