//! The `.safetensors` format: a length, a JSON header, and the data. A checkpoint may be several such
//! files, its shards, with an index that says which holds each tensor.

use std::collections::{BTreeMap, HashMap};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use popops::StoredType;
use prost::bytes::Bytes;
use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};

use super::{Files, OpenFile, Place, StoredTensor};
use crate::Problem;
use crate::error::require_bytes;

const INDEX_SUFFIX: &str = ".safetensors.index.json";
/// The format's own limit.
const LONGEST_HEADER: u64 = 100_000_000;

fn corrupt(cause: impl ToString) -> Problem {
    Problem::corrupt(".safetensors file", cause)
}

pub fn open(file: &Arc<OpenFile>) -> Result<Vec<StoredTensor>, Problem> {
    let start = file.range(0, file.len().min(8))?;
    let length =
        u64::from_le_bytes(start[..].try_into().map_err(|_| corrupt("it is too short for a header"))?);
    if length > LONGEST_HEADER {
        return Err(corrupt("it does not start with the length of a header"));
    }
    let header: Metadata = serde_json::from_slice(&file.range(8, length)?).map_err(corrupt)?;
    let data_start = 8 + length;
    require_bytes(data_start.saturating_add(header.data_len() as u64), file.len())?;
    let describe = |(name, info): (String, &TensorInfo)| {
        let (start, end) = info.data_offsets;
        let place =
            Place::File { file: file.clone(), offset: data_start + start as u64, len: (end - start) as u64 };
        StoredTensor::new(file.path(), &name, stored_type(info.dtype), info.shape.clone(), place)
    };
    Ok(header.tensors().into_iter().map(describe).collect())
}

#[derive(serde::Deserialize)]
struct Index {
    /// The shard of each tensor.
    weight_map: BTreeMap<String, String>,
}

/// The tensors that an index lists. A shard that cannot be read spoils only its own.
pub fn open_index(index: &OpenFile, files: &Files) -> Result<Vec<StoredTensor>, Problem> {
    let not_an_index = |cause| Problem::corrupt("index of a sharded checkpoint", cause);
    if index.len() > LONGEST_HEADER {
        return Err(not_an_index("it is past the limit of 100 MB".to_owned()));
    }
    let text = index.whole()?;
    let Index { weight_map } =
        serde_json::from_slice(text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text))
            .map_err(|cause| not_an_index(cause.to_string()))?;
    let mut shards = HashMap::new();
    let tensors = weight_map.iter().map(|(name, shard)| {
        let found = match shards.entry(shard).or_insert_with(|| open_shard(index.path(), shard, files)) {
            Ok(tensors) => {
                tensors.remove(name).ok_or_else(|| not_an_index(format!("{shard} has no such tensor")))
            }
            Err(problem) => Err(problem.clone()),
        };
        let nowhere = Place::Memory(Bytes::new());
        found.unwrap_or_else(|problem| {
            StoredTensor::new(index.path(), name, Err(problem), Vec::new(), nowhere)
        })
    });
    Ok(tensors.collect())
}

fn open_shard(index: &Path, shard: &str, files: &Files) -> Result<HashMap<String, StoredTensor>, Problem> {
    if !Path::new(shard).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
        return Err(Problem::Outside(shard.to_owned()));
    } else if shard.ends_with(".bin") {
        return Err(Problem::Pickle);
    }
    let path = index.with_file_name(shard);
    let tensors =
        files.open(&path).and_then(|file| open(&file)).map_err(|problem| problem.at(path.display()))?;
    Ok(tensors.into_iter().map(|tensor| (tensor.name.clone(), tensor)).collect())
}

/// The index of the checkpoint in `folder`, or else its only file.
pub fn checkpoint_in(folder: &Path) -> Result<PathBuf, Problem> {
    let mut names = Vec::new();
    for entry in std::fs::read_dir(folder)? {
        // macOS keeps a file's attributes in a hidden one of the same extension.
        names.extend(entry?.file_name().into_string().ok().filter(|name| !name.starts_with('.')));
    }
    let suffix =
        if names.iter().any(|name| name.ends_with(INDEX_SUFFIX)) { INDEX_SUFFIX } else { ".safetensors" };
    names.retain(|name| name.ends_with(suffix));
    names.sort();
    match &names[..] {
        [only] => Ok(folder.join(only)),
        [] => Err(Problem::Folder(String::new())),
        several => Err(Problem::Folder(format!("; name one of {}", several.join(", ")))),
    }
}

fn stored_type(dtype: Dtype) -> Result<StoredType, Problem> {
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
        Dtype::F8_E4M3 => StoredType::F8E4M3,
        Dtype::F8_E4M3FNUZ => StoredType::F8E4M3Fnuz,
        Dtype::F8_E5M2 => StoredType::F8E5M2,
        Dtype::F8_E5M2FNUZ => StoredType::F8E5M2Fnuz,
        Dtype::F8_E8M0 => StoredType::F8E8M0,
        Dtype::F16 => StoredType::F16,
        Dtype::BF16 => StoredType::Bf16,
        Dtype::F32 => StoredType::F32,
        Dtype::F64 => StoredType::F64,
        other => return Err(Problem::Type(format!("{other:?}"))),
    })
}
