//! NumPy's `.npy` format.
//!
//! The header is parsed here because `npyz` trusts its length and the product of its shape.

use std::io::Read;
use std::path::Path;

use sim::HostTensor;

use super::error::require_bytes;
use super::mapped::open_regular;
use super::{Data, Problem, StoredTensor, StoredType};

const MAGIC: &[u8] = b"\x93NUMPY";
const LONGEST_HEADER: u64 = 1 << 20;
const DATA_ALIGNMENT: usize = 64;
const TYPE_CODES: [(&str, StoredType); 12] = {
    use StoredType::*;
    [
        ("b1", Bool),
        ("i1", I8),
        ("u1", U8),
        ("i2", I16),
        ("u2", U16),
        ("i4", I32),
        ("u4", U32),
        ("i8", I64),
        ("u8", U64),
        ("f2", F16),
        ("f4", F32),
        ("f8", F64),
    ]
};

fn corrupt(cause: &str) -> Problem {
    Problem::corrupt(".npy file", cause)
}

pub fn open(path: &Path) -> Result<StoredTensor, Problem> {
    let (file, len) = open_regular(path)?;
    read_header(file, len, path, |offset, len| Data::File { offset, len })
}

/// Reads the header of `total` bytes of `.npy`. `locate` gets the data's offset and length.
pub fn read_header(
    mut reader: impl Read,
    total: u64,
    path: &Path,
    locate: impl FnOnce(u64, u64) -> Data,
) -> Result<StoredTensor, Problem> {
    let mut start = [0; 8];
    if total < 12 || reader.read_exact(&mut start).map(|()| !start.starts_with(MAGIC))? {
        return Err(corrupt("it does not start with NumPy's signature and a header"));
    }
    let length_bytes = match start[6] {
        1 => 2,
        2 | 3 => 4,
        version => return Err(corrupt(&format!("format version {version} is unknown"))),
    };
    let mut length = [0; 8];
    reader.read_exact(&mut length[..length_bytes])?;
    let length = u64::from_le_bytes(length);
    let offset = (start.len() + length_bytes) as u64 + length;
    require_bytes(offset, total)?;
    if length > LONGEST_HEADER {
        return Err(corrupt("its header is past the limit of 1 MiB"));
    }
    let mut text = vec![0; length as usize];
    reader.read_exact(&mut text)?;
    let text: String = String::from_utf8_lossy(&text).replace('"', "'").split_whitespace().collect();
    let (descr, column_major, shape) = parse(&text).ok_or_else(|| corrupt("its header is malformed"))?;
    let code = descr.trim_start_matches(['<', '>', '|', '=']);
    let stored = TYPE_CODES.iter().find(|(known, _)| *known == code).map(|&(_, stored)| stored);
    let stored = stored.ok_or_else(|| format!("`{}`", descr.escape_debug()));
    let tensor = StoredTensor::new(path, "", stored, shape, locate(offset, total - offset));
    Ok(StoredTensor { big_endian: descr.starts_with('>'), column_major, ..tensor })
}

/// Takes the type, the order and the shape from a Python dictionary with no white space.
fn parse(text: &str) -> Option<(&str, bool, Vec<usize>)> {
    let after = |key: &str| Some(text.rsplit_once(&format!("'{key}':"))?.1);
    let descr = match after("descr")? {
        fields if fields.starts_with('[') => "structured",
        code => code.strip_prefix('\'')?.split_once('\'')?.0,
    };
    let column_major = match after("fortran_order")?.split_once([',', '}'])?.0 {
        "True" => true,
        "False" => false,
        _ => return None,
    };
    let lengths = after("shape")?.strip_prefix('(')?.split_once(')')?.0.split_terminator(',');
    // Python 2 wrote long integers as `3L`.
    let shape = lengths.map(|len| len.trim_end_matches('L').parse().ok()).collect::<Option<_>>()?;
    Some((descr, column_major, shape))
}

/// The start of a `.npy` file, which [`HostTensor::bytes`] completes.
pub fn npy_header(tensor: &HostTensor) -> Vec<u8> {
    let order = if cfg!(target_endian = "big") { '>' } else { '<' };
    let (code, _) = TYPE_CODES
        .iter()
        .find(|(_, stored)| *stored == tensor.dtype().into())
        .expect("NumPy has every type of the chip");
    let shape: String = tensor.shape().iter().map(|len| format!("{len},")).collect();
    let text = format!("{{'descr': '{order}{code}', 'fortran_order': False, 'shape': ({shape}), }}");
    let before = MAGIC.len() + 4;
    let length = (before + text.len() + 1).next_multiple_of(DATA_ALIGNMENT) - before;
    let text = format!("{text:width$}\n", width = length - 1);
    [MAGIC, &[1, 0], &(length as u16).to_le_bytes(), text.as_bytes()].concat()
}
