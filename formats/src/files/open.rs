//! Each file is opened once, so that its header and its data are of the same file whatever becomes of its name.

use std::collections::HashMap;
use std::fs::{File, Metadata};
use std::hash::{Hash, Hasher};
use std::io::{self, BufReader, ErrorKind, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use memmap2::MmapMut;
use prost::bytes::Bytes;
use sim::ShapeError;

use super::mapped;
use crate::error::require_bytes;
use crate::{FileError, Problem};

/// Up to this size, copying is as quick as mapping. A whole file of this size is read at once, and closed.
const SMALL_BYTES: u64 = 128 << 10;
/// A larger file is known by its size and time, since an estimate may never read it.
const MOST_BYTES_HASHED: u64 = 16 << 20;
const LFS_POINTER: &[u8] = b"version https://git-lfs.github.com/spec/";

/// The files that have been opened, by the names that they were given.
#[derive(Default)]
pub struct Files(Mutex<HashMap<PathBuf, Arc<OpenFile>>>);

impl Files {
    pub fn open(&self, path: &Path) -> Result<Arc<OpenFile>, Problem> {
        let mut opened = lock(&self.0);
        if !opened.contains_key(path) {
            opened.insert(path.into(), OpenFile::open(path)?.into());
        }
        Ok(opened[path].clone())
    }

    /// Fails if one has been written to. An open file keeps its contents when another takes its name, but
    /// `numpy.save` and `cp` write over the old one.
    pub fn check_unchanged(&self) -> Result<(), FileError> {
        lock(&self.0)
            .values()
            .try_for_each(|file| file.check().map_err(|problem| problem.at(file.path.display())))
    }
}

#[derive(Debug)]
pub struct OpenFile {
    path: PathBuf,
    stamp: Stamp,
    contents: Contents,
}

#[derive(Debug)]
enum Contents {
    Held(Bytes),
    Open(Mutex<File>),
}

/// What a write to a file changes.
#[derive(Debug, PartialEq, Hash)]
struct Stamp {
    len: u64,
    modified: Option<SystemTime>,
}

impl From<Metadata> for Stamp {
    fn from(metadata: Metadata) -> Self {
        Self { len: metadata.len(), modified: metadata.modified().ok() }
    }
}

impl OpenFile {
    fn open(path: &Path) -> Result<Self, Problem> {
        // Opening a pipe could block for ever.
        if !std::fs::metadata(path)?.is_file() {
            return Err(Problem::NotAFile);
        }
        let file = File::open(path)?;
        let stamp = file.metadata()?.into();
        let mut opened = Self { path: path.into(), stamp, contents: Contents::Open(file.into()) };
        if opened.len() <= SMALL_BYTES {
            let bytes = opened.whole()?;
            opened.check()?;
            if bytes.starts_with(LFS_POINTER) {
                return Err(Problem::LfsPointer);
            }
            opened.contents = Contents::Held(bytes);
        }
        Ok(opened)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Its length when it was opened.
    pub fn len(&self) -> u64 {
        self.stamp.len
    }

    pub fn whole(&self) -> Result<Bytes, Problem> {
        self.range(0, self.len())
    }

    pub fn range(&self, offset: u64, len: u64) -> Result<Bytes, Problem> {
        require_bytes(offset.saturating_add(len), self.len())?;
        let mut file = match &self.contents {
            Contents::Held(bytes) => return Ok(bytes.slice(offset as usize..(offset + len) as usize)),
            Contents::Open(file) => lock(file),
        };
        if len > SMALL_BYTES && mapped::is_allowed() {
            return mapped::map(&file, &self.path, offset, len as usize);
        }
        file.seek(SeekFrom::Start(offset))?;
        filled(len, |bytes| match file.read_exact(bytes) {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => Err(Problem::Changed),
            read => Ok(read?),
        })
    }

    /// Reads it from the start, for headers.
    pub fn reader(&self) -> impl Read + Seek {
        BufReader::new(Reader { file: self, at: 0 })
    }

    /// Feeds `hasher` what tells this file from another version of it.
    pub fn identify(&self, hasher: &mut impl Hasher) -> Result<(), Problem> {
        match self.len() {
            ..=MOST_BYTES_HASHED => self.whole()?.hash(hasher),
            _ => self.stamp.hash(hasher),
        }
        Ok(())
    }

    fn check(&self) -> Result<(), Problem> {
        match &self.contents {
            Contents::Open(file) if Stamp::from(lock(file).metadata()?) != self.stamp => {
                Err(Problem::Changed)
            }
            _ => Ok(()),
        }
    }
}

struct Reader<'f> {
    file: &'f OpenFile,
    at: u64,
}

impl Read for Reader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let start = self.at.min(self.file.len());
        let bytes = self.file.range(start, (self.file.len() - start).min(buffer.len() as u64));
        let bytes = bytes.map_err(io::Error::other)?;
        buffer[..bytes.len()].copy_from_slice(&bytes);
        self.at += bytes.len() as u64;
        Ok(bytes.len())
    }
}

impl Seek for Reader<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let at = match to {
            SeekFrom::Start(at) => Some(at),
            SeekFrom::End(by) => self.file.len().checked_add_signed(by),
            SeekFrom::Current(by) => self.at.checked_add_signed(by),
        };
        self.at = at.ok_or(ErrorKind::InvalidInput)?;
        Ok(self.at)
    }
}

/// `len` bytes that `fill` writes. Pages are backed only as they are written, so a false length costs nothing.
pub fn filled(len: u64, fill: impl FnOnce(&mut [u8]) -> Result<(), Problem>) -> Result<Bytes, Problem> {
    if len <= SMALL_BYTES {
        let mut bytes = vec![0; len as usize];
        return fill(&mut bytes).map(|()| bytes.into());
    }
    let mut pages = MmapMut::map_anon(len as usize).or(Err(ShapeError::HostMemory(len as usize)))?;
    #[cfg(target_os = "linux")]
    let _ = pages.advise(memmap2::Advice::HugePage);
    fill(&mut pages).map(|()| Bytes::from_owner(pages))
}

/// Nothing that these locks guard is left half changed by a panic.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
