//! A file that has been written in full, but has not yet taken its name.

use std::io::{self, Write};
use std::path::Path;
#[cfg(target_os = "linux")]
use std::path::PathBuf;

use atomic_write_file::AtomicWriteFile;

/// Dropping one leaves nothing behind.
pub enum Staged {
    /// It has no name at all, so even a process that is killed leaves nothing.
    #[cfg(target_os = "linux")]
    Unnamed {
        file: std::fs::File,
        path: PathBuf,
    },
    /// It has a hidden name in its folder.
    #[cfg(target_os = "linux")]
    Beside {
        hidden: Hidden,
        path: PathBuf,
    },
    Portable(AtomicWriteFile),
}

impl Staged {
    pub fn write(path: &Path, parts: &[impl AsRef<[u8]>]) -> io::Result<Self> {
        let fill = |file: &mut dyn Write| parts.iter().try_for_each(|part| file.write_all(part.as_ref()));
        // `AtomicWriteFile` waits for the disk three times, which can take longer than a whole run. Some file
        // systems lack unnamed files; any other failure to open one recurs below, and is reported.
        #[cfg(target_os = "linux")]
        if let Ok(mut file) = open_unnamed(path) {
            fill(&mut file)?;
            return Ok(Self::Unnamed { file, path: path.to_owned() });
        }
        let mut file = AtomicWriteFile::open(path)?;
        fill(&mut file)?;
        file.sync_all()?;
        Ok(Self::Portable(file))
    }

    /// Does whatever may still fail for lack of room, so that only a rename is left. `number` is one that no
    /// other file of this process has.
    #[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
    pub fn ready(self, number: usize) -> io::Result<Self> {
        #[cfg(target_os = "linux")]
        if let Self::Unnamed { file, path } = self {
            use rustix::fs::{AtFlags, CWD, linkat};
            let hidden = path.with_file_name(format!(".ipusim-{}-{number}", std::process::id()));
            linkat(CWD, proc_path(&file), CWD, &hidden, AtFlags::SYMLINK_FOLLOW)?;
            return Ok(Self::Beside { hidden: Hidden(hidden), path });
        }
        Ok(self)
    }

    /// Replaces whatever has its name.
    pub fn commit(self) -> io::Result<()> {
        match self {
            #[cfg(target_os = "linux")]
            Self::Unnamed { .. } => self.ready(0)?.commit(),
            #[cfg(target_os = "linux")]
            Self::Beside { hidden, path } => std::fs::rename(&hidden.0, path),
            Self::Portable(file) => file.commit(),
        }
    }
}

/// A name that is removed, unless it has been renamed.
#[cfg(target_os = "linux")]
pub struct Hidden(PathBuf);

#[cfg(target_os = "linux")]
impl Drop for Hidden {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.0);
    }
}

/// A file in the folder of `path`, with the permissions of any that is there.
#[cfg(target_os = "linux")]
fn open_unnamed(path: &Path) -> io::Result<std::fs::File> {
    use std::os::unix::fs::OpenOptionsExt;

    let unnamed = rustix::fs::OFlags::TMPFILE.bits() as i32;
    let file =
        std::fs::OpenOptions::new().write(true).custom_flags(unnamed).open(path.parent().unwrap_or(path))?;
    // Without /proc, it could never be given a name.
    std::fs::metadata(proc_path(&file))?;
    if let Ok(old) = std::fs::metadata(path) {
        file.set_permissions(old.permissions())?;
    }
    Ok(file)
}

#[cfg(target_os = "linux")]
fn proc_path(file: &std::fs::File) -> String {
    format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(file))
}
