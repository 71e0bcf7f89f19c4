//! Maps large files into memory, for a program that would rather end than copy them.
//!
//! Touching a mapped page that its file no longer has raises SIGBUS, which only a handler for the whole process
//! can turn into a message.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::fs::File;
use std::io::ErrorKind;
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use memmap2::{Mmap, MmapOptions};
use prost::bytes::Bytes;
use sim::ShapeError;

use super::lock;
use crate::Problem;

static IS_ALLOWED: AtomicBool = AtomicBool::new(false);
/// For the address of each live map, its length and what to say if it faults.
static MAPS: Mutex<BTreeMap<usize, (usize, String)>> = Mutex::new(BTreeMap::new());

/// From now on, maps large files in place of reading them, which saves a copy. If one is then cut short while it
/// is in use, the whole process ends, with a message and exit status 2.
///
/// It installs a handler of SIGBUS, so it is for a program's `main` to call, and not for a library.
pub fn map_large_files() {
    // Windows refuses to shorten a file that is mapped.
    #[cfg(unix)]
    bus_error::install();
    IS_ALLOWED.store(true, Ordering::Release);
}

pub(super) fn is_allowed() -> bool {
    IS_ALLOWED.load(Ordering::Acquire)
}

pub(super) fn map(file: &File, path: &Path, offset: u64, len: usize) -> Result<Bytes, Problem> {
    // SAFETY: the map is read-only, and any bytes are valid elements. If the file changes, the results are thrown
    // away by `Files::check_unchanged`, or the handler below ends the process.
    let pages = match unsafe { MmapOptions::new().offset(offset).len(len).map(file) } {
        Err(error) if error.kind() == ErrorKind::OutOfMemory => {
            return Err(ShapeError::HostMemory(len).into());
        }
        pages => pages?,
    };
    let message = format!("error: {}\n", Problem::Changed.at(path.display()));
    lock(&MAPS).insert(pages.as_ptr().addr(), (len, message));
    Ok(Bytes::from_owner(Listed(pages)))
}

/// A map that is in [`MAPS`] for as long as it lives.
struct Listed(Mmap);

impl AsRef<[u8]> for Listed {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Drop for Listed {
    fn drop(&mut self) {
        lock(&MAPS).remove(&self.0.as_ptr().addr());
    }
}

#[cfg(unix)]
mod bus_error {
    use libc::{SIGBUS, c_int, c_void, siginfo_t};

    use super::{MAPS, lock};

    pub fn install() {
        // SAFETY: all zeros are a valid action, and the handler has the form that SA_SIGINFO asks for.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = handle as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
            libc::sigaction(SIGBUS, &action, std::ptr::null_mut());
        }
    }

    extern "C" fn handle(_: c_int, info: *mut siginfo_t, _: *mut c_void) {
        // No thread touches a map while it holds this lock. Keeping it stops a second fault from speaking too.
        let maps = lock(&MAPS);
        // SAFETY: the system passes a valid `info`, and these calls may all be made in a handler.
        unsafe {
            let address = (*info).si_addr().addr();
            match maps.range(..=address).next_back() {
                Some((start, (len, message))) if address - start < *len => {
                    libc::write(libc::STDERR_FILENO, message.as_ptr().cast(), message.len());
                    libc::_exit(2);
                }
                _ => {
                    libc::signal(SIGBUS, libc::SIG_DFL);
                    libc::raise(SIGBUS);
                }
            }
        }
    }
}
