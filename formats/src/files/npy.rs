//! NumPy's `.npy` format.
//!
//! The header is parsed here because `npyz` trusts its length and the product of its shape.

use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use popops::StoredType;

use super::{OpenFile, Place, StoredTensor};
use crate::error::require_bytes;
use crate::{ByteOrder, Layout, Problem};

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

pub fn open(file: &Arc<OpenFile>) -> Result<StoredTensor, Problem> {
    let place = |offset, len| Place::File { file: file.clone(), offset, len };
    let tensor = read_header(file.reader(), file.len(), file.path(), place)?;
    // `numpy.save` appends to a file that is already open.
    if let (Place::File { offset, .. }, Ok((_, len))) = (&tensor.place, tensor.promised())
        && file.range(offset + len, MAGIC.len() as u64).is_ok_and(|next| next == MAGIC)
    {
        return Err(Problem::SeveralArrays);
    }
    Ok(tensor)
}

/// Reads the header of `total` bytes of `.npy`. `locate` gets the data's offset and length.
pub fn read_header(
    mut reader: impl Read,
    total: u64,
    path: &Path,
    locate: impl FnOnce(u64, u64) -> Place,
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
    let (descr, layout, shape) = parse(&text).ok_or_else(|| corrupt("its header is malformed"))?;
    let code = descr.trim_start_matches(['<', '>', '|', '=']);
    let stored = TYPE_CODES.iter().find(|(known, _)| *known == code).map(|&(_, stored)| stored);
    let stored = stored.ok_or_else(|| match code {
        "V2" => Problem::Untyped { descr: descr.to_owned(), likely: "bfloat16" },
        "V1" | "f1" => Problem::Untyped { descr: descr.to_owned(), likely: "8-bit floats" },
        _ => Problem::Type(format!("`{}`", descr.escape_debug())),
    });
    let byte_order = if descr.starts_with('>') { ByteOrder::Big } else { ByteOrder::Little };
    let tensor = StoredTensor::new(path, "", stored, shape, locate(offset, total - offset));
    Ok(StoredTensor { byte_order, layout, ..tensor })
}

/// Takes the type, the order and the shape from a Python dictionary with no white space.
fn parse(text: &str) -> Option<(&str, Layout, Vec<usize>)> {
    let after = |key: &str| Some(text.rsplit_once(&format!("'{key}':"))?.1);
    let descr = match after("descr")? {
        fields if fields.starts_with('[') => "structured",
        code => code.strip_prefix('\'')?.split_once('\'')?.0,
    };
    let layout = match after("fortran_order")?.split_once([',', '}'])?.0 {
        "True" => Layout::ColumnMajor,
        "False" => Layout::RowMajor,
        _ => return None,
    };
    let lengths = after("shape")?.strip_prefix('(')?.split_once(')')?.0.split_terminator(',');
    // Python 2 wrote long integers as `3L`.
    let shape = lengths.map(|len| len.trim_end_matches('L').parse().ok()).collect::<Option<_>>()?;
    Some((descr, layout, shape))
}

/// `dtype` if NumPy has it, and otherwise the wider type that holds it.
pub fn nearest_type(dtype: StoredType) -> StoredType {
    if TYPE_CODES.iter().any(|&(_, known)| known == dtype) { dtype } else { dtype.on_chip().into() }
}

/// The start of a `.npy` file of the [`nearest_type`], which row-major elements in the host's byte order complete.
pub fn header(dtype: StoredType, shape: &[usize]) -> Vec<u8> {
    let order = match ByteOrder::NATIVE {
        _ if nearest_type(dtype).bytes() == 1 => '|',
        ByteOrder::Little => '<',
        ByteOrder::Big => '>',
    };
    let (code, _) = TYPE_CODES
        .iter()
        .find(|&&(_, known)| known == nearest_type(dtype))
        .expect("NumPy has every type of the chip");
    let shape: String = shape.iter().map(|len| format!("{len},")).collect();
    let text = format!("{{'descr': '{order}{code}', 'fortran_order': False, 'shape': ({shape}), }}");
    let before = MAGIC.len() + 4;
    let length = (before + text.len() + 1).next_multiple_of(DATA_ALIGNMENT) - before;
    let text = format!("{text:width$}\n", width = length - 1);
    [MAGIC, &[1, 0], &(length as u16).to_le_bytes(), text.as_bytes()].concat()
}
