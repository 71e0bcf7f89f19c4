//! One member of a zip archive, found once so that reading it needs no second look at the directory.

use std::io::Read;

use flate2::bufread::DeflateDecoder;
use prost::bytes::Bytes;
use zip::CompressionMethod;
use zip::read::ZipFile;

use super::OpenFile;
use super::open::filled;
use crate::Problem;
use crate::error::require_bytes;

/// Deflate spends at least two bits on a match of 258 bytes.
const BEST_DEFLATE_RATIO: u64 = 1032;

pub fn corrupt(cause: impl ToString) -> Problem {
    Problem::corrupt(".npz file", cause)
}

#[derive(Clone, Copy, Debug)]
pub struct ZipMember {
    offset: u64,
    packed_len: u64,
    len: u64,
    is_deflated: bool,
    checksum: u32,
}

impl ZipMember {
    /// Checks that an archive of `archive_len` bytes can hold what `entry` claims.
    pub fn locate(entry: &ZipFile<impl Read>, archive_len: u64) -> Result<Self, Problem> {
        let offset = entry.data_start().ok_or_else(|| corrupt("a member has no data"))?;
        let (packed_len, len) = (entry.compressed_size(), entry.size());
        // The archive opens no member that is packed in a third way.
        let is_deflated = entry.compression() != CompressionMethod::Stored;
        require_bytes(offset.saturating_add(packed_len), archive_len)?;
        require_bytes(len, packed_len.saturating_mul(if is_deflated { BEST_DEFLATE_RATIO } else { 1 }))?;
        Ok(Self { offset, packed_len, len, is_deflated, checksum: entry.crc32() })
    }

    /// The member's bytes, verified. A stored member is not copied.
    pub fn read(&self, archive: &OpenFile) -> Result<Bytes, Problem> {
        let packed = archive.range(self.offset, self.packed_len)?;
        let inflate = |bytes: &mut [u8]| DeflateDecoder::new(&packed[..]).read_exact(bytes).map_err(corrupt);
        let bytes = if self.is_deflated { filled(self.len, inflate)? } else { packed };
        if bytes.len() as u64 != self.len || crc32fast::hash(&bytes) != self.checksum {
            return Err(corrupt("a member does not match its checksum"));
        }
        Ok(bytes)
    }
}
