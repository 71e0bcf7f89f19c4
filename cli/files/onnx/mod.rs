//! ONNX's files, and the tensors in them.

pub mod proto;

use std::path::Path;

use prost::Message;
use prost::bytes::Bytes;

use super::mapped::map_file;
use super::{Data, Problem, StoredTensor, StoredType};

/// `TensorProto.DataLocation.EXTERNAL`.
const EXTERNAL: i32 = 1;

fn corrupt(cause: impl ToString) -> Problem {
    Problem::corrupt("ONNX tensor", cause)
}

/// The tensor of a `.pb` file.
pub fn open_tensor(path: &Path) -> Result<StoredTensor, Problem> {
    let tensor = proto::Tensor::decode(map_file(path)?).map_err(corrupt)?;
    if tensor.data_type == 0 {
        return Err(corrupt("it has no element type"));
    }
    describe(&tensor, path)
}

/// The graph of a model, and the operator sets that it imports.
pub fn open_model(path: &Path) -> Result<(proto::Graph, Vec<proto::Opset>), Problem> {
    let model =
        proto::Model::decode(map_file(path)?).map_err(|cause| Problem::corrupt("ONNX model", cause))?;
    Ok((model.graph.ok_or_else(|| Problem::corrupt("ONNX model", "it has no graph"))?, model.opset_import))
}

/// The initializers of a model, whatever its operators.
pub fn open_initializers(path: &Path) -> Result<Vec<StoredTensor>, Problem> {
    open_model(path)?.0.initializer.iter().map(|tensor| describe(tensor, path)).collect()
}

/// The type with this `TensorProto.DataType` code.
pub fn stored_type(code: i64) -> Result<StoredType, String> {
    Ok(match code {
        1 => StoredType::F32,
        2 => StoredType::U8,
        3 => StoredType::I8,
        4 => StoredType::U16,
        5 => StoredType::I16,
        6 => StoredType::I32,
        7 => StoredType::I64,
        8 => return Err("string".into()),
        9 => StoredType::Bool,
        10 => StoredType::F16,
        11 => StoredType::F64,
        12 => StoredType::U32,
        13 => StoredType::U64,
        14 | 15 => return Err("complex".into()),
        16 => StoredType::Bf16,
        _ => return Err(format!("ONNX code {code}")),
    })
}

/// A tensor of the file at `path`.
pub fn describe(tensor: &proto::Tensor, path: &Path) -> Result<StoredTensor, Problem> {
    let shape = tensor.dims.iter().map(|&len| usize::try_from(len)).collect::<Result<_, _>>();
    let shape = shape.map_err(|_| corrupt(format!("shape {:?} has a negative length", tensor.dims)))?;
    let stored = stored_type(tensor.data_type.into());
    let data = match stored {
        _ if tensor.data_location == EXTERNAL => external(&tensor.external_data)?,
        Ok(stored) if tensor.raw_data.is_empty() => Data::Memory(typed_field(tensor, stored)),
        _ => Data::Memory(tensor.raw_data.clone()),
    };
    Ok(StoredTensor::new(path, &tensor.name, stored, shape, data))
}

/// Little-endian bytes from the list that ONNX keeps for `stored`. 16-bit floats are held as bit patterns.
fn typed_field(tensor: &proto::Tensor, stored: StoredType) -> Bytes {
    fn join<T: Copy, const N: usize>(list: &[T], bytes: impl Fn(T) -> [u8; N]) -> Bytes {
        Vec::from_iter(list.iter().map(|&x| bytes(x))).into_flattened().into()
    }
    match stored {
        StoredType::F32 => join(&tensor.float_data, f32::to_le_bytes),
        StoredType::F64 => join(&tensor.double_data, f64::to_le_bytes),
        StoredType::I64 => join(&tensor.int64_data, i64::to_le_bytes),
        StoredType::U64 => join(&tensor.uint64_data, u64::to_le_bytes),
        StoredType::U32 => join(&tensor.uint64_data, |x| (x as u32).to_le_bytes()),
        StoredType::I32 => join(&tensor.int32_data, i32::to_le_bytes),
        StoredType::I16 | StoredType::U16 | StoredType::F16 | StoredType::Bf16 => {
            join(&tensor.int32_data, |x| (x as u16).to_le_bytes())
        }
        StoredType::Bool | StoredType::I8 | StoredType::U8 => join(&tensor.int32_data, |x| [x as u8]),
    }
}

fn external(entries: &[proto::Entry]) -> Result<Data, Problem> {
    let text = |key| entries.iter().find(|entry| entry.key == key).map(|entry| &entry.value);
    let number = |key| {
        text(key)
            .map(|text| text.parse())
            .transpose()
            .map_err(|_| corrupt(format!("its external {key} is not a number")))
    };
    let location = text("location").ok_or_else(|| corrupt("its external data has no location"))?.clone();
    Ok(Data::External { location, offset: number("offset")?.unwrap_or(0), len: number("length")? })
}
