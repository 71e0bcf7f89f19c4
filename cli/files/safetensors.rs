//! The `.safetensors` format: a length, a JSON header, and the data.

use std::io::Read;
use std::path::Path;

use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};

use super::error::require_bytes;
use super::mapped::{map_range, open_regular};
use super::{Data, Problem, StoredTensor, StoredType};

/// The format's own limit.
const LONGEST_HEADER: u64 = 100_000_000;

fn corrupt(cause: impl ToString) -> Problem {
    Problem::corrupt(".safetensors file", cause)
}

pub fn open(path: &Path) -> Result<Vec<StoredTensor>, Problem> {
    let (mut file, file_len) = open_regular(path)?;
    let mut length = [0; 8];
    file.read_exact(&mut length).map_err(|_| corrupt("it is too short for a header"))?;
    let length = u64::from_le_bytes(length);
    if length > LONGEST_HEADER {
        return Err(corrupt("it does not start with the length of a header"));
    }
    let header: Metadata = serde_json::from_slice(&map_range(path, 8, length)?).map_err(corrupt)?;
    let data_start = 8 + length;
    require_bytes(data_start.saturating_add(header.data_len() as u64), file_len)?;
    let describe = |(name, info): (String, &TensorInfo)| {
        let (start, end) = info.data_offsets;
        let data = Data::File { offset: data_start + start as u64, len: (end - start) as u64 };
        StoredTensor::new(path, &name, stored_type(info.dtype), info.shape.clone(), data)
    };
    Ok(header.tensors().into_iter().map(describe).collect())
}

fn stored_type(dtype: Dtype) -> Result<StoredType, String> {
    Ok(match dtype {
        Dtype::BOOL => StoredType::Bool,
        Dtype::I8 => StoredType::I8,
        Dtype::U8 => StoredType::U8,
        Dtype::I16 => StoredType::I16,
        Dtype::U16 => StoredType::U16,
        Dtype::I32 => StoredType::I32,
        Dtype::U32 => StoredType::U32,
        Dtype::I64 => StoredType::I64,
        Dtype::U64 => StoredType::U64,
        Dtype::F16 => StoredType::F16,
        Dtype::BF16 => StoredType::Bf16,
        Dtype::F32 => StoredType::F32,
        Dtype::F64 => StoredType::F64,
        other => return Err(format!("{other:?}")),
    })
}
