//! Opens files, and maps them into memory.

use std::fs::File;
use std::path::Path;

use prost::bytes::Bytes;

use super::error::{Problem, require_bytes};

/// Opens a file and gives its length. Opening a pipe could block for ever, so those are refused first.
pub fn open_regular(path: &Path) -> Result<(File, u64), Problem> {
    let metadata = std::fs::metadata(path)?;
    if !metadata.is_file() {
        return Err(Problem::NotAFile);
    }
    Ok((File::open(path)?, metadata.len()))
}

/// Maps a whole file. Only the pages that are touched are read.
pub fn map_file(path: &Path) -> Result<Bytes, Problem> {
    map_range(path, 0, open_regular(path)?.1)
}

#[allow(unsafe_code)]
pub fn map_range(path: &Path, offset: u64, len: u64) -> Result<Bytes, Problem> {
    let (file, found) = open_regular(path)?;
    require_bytes(offset.saturating_add(len), found)?;
    if len == 0 {
        return Ok(Bytes::new());
    }
    // SAFETY: the map is read-only and within the file, and the manual asks that inputs not change during a run.
    let map = unsafe { memmap2::MmapOptions::new().offset(offset).len(len as usize).map(&file)? };
    Ok(Bytes::from_owner(map))
}
