//! NumPy's `.npz` format: a zip archive of `.npy` files.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use memmap2::MmapMut;
use prost::bytes::Bytes;
use zip::{CompressionMethod, ZipArchive};

use super::{Data, Problem, StoredTensor, npy, open_regular, require_bytes};

/// Deflate spends at least two bits on a match of 258 bytes.
const BEST_DEFLATE_RATIO: u64 = 1032;

fn corrupt(cause: impl ToString) -> Problem {
    Problem::corrupt(".npz file", cause)
}

fn archive(path: &Path) -> Result<(ZipArchive<BufReader<File>>, u64), Problem> {
    let (file, len) = open_regular(path)?;
    Ok((ZipArchive::new(BufReader::new(file)).map_err(corrupt)?, len))
}

pub fn open(path: &Path) -> Result<Vec<StoredTensor>, Problem> {
    let (mut archive, file_len) = archive(path)?;
    let mut tensors = Vec::new();
    for index in 0..archive.len() {
        let member = archive.by_index(index).map_err(corrupt)?;
        let name = member.name().map_err(corrupt)?.into_owned();
        let Some(name) = name.strip_suffix(".npy") else { continue };
        let ratio = if member.compression() == CompressionMethod::Stored { 1 } else { BEST_DEFLATE_RATIO };
        let size = member.size();
        require_bytes(member.compressed_size(), file_len)?;
        require_bytes(size, member.compressed_size().saturating_mul(ratio))?;
        let tensor = npy::read_header(member, size, path, |skip, len| Data::Zipped { index, skip, len });
        let tensor = tensor.map_err(|cause| corrupt(format!("member {name:?}: {cause}")))?;
        tensors.push(StoredTensor { name: name.to_owned(), ..tensor });
    }
    Ok(tensors)
}

/// Unpacks the `len` bytes that follow a member's header.
pub fn extract(path: &Path, index: usize, skip: u64, len: u64) -> Result<Bytes, Problem> {
    let (mut archive, _) = archive(path)?;
    let mut member = archive.by_index(index).map_err(corrupt)?;
    io::copy(&mut member.by_ref().take(skip), &mut io::sink()).map_err(corrupt)?;
    // Pages are backed only as they are written, so a member that lies about its size costs nothing.
    let mut data = MmapMut::map_anon(len as usize)?;
    member.read_exact(&mut data).map_err(corrupt)?;
    // Reaching the end checks the CRC.
    match member.read(&mut [0]).map_err(corrupt)? {
        0 => Ok(Bytes::from_owner(data)),
        _ => Err(corrupt("a member is longer than its header says")),
    }
}
