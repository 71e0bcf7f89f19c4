//! ONNX's files, and the tensors in them.

pub mod proto;

use std::path::Path;

use popops::StoredType;
use prost::Message;
use prost::bytes::Bytes;

use super::{OpenFile, Place, StoredTensor};
use crate::Problem;

// `TensorProto.DataType`.
const FLOAT: i32 = 1;
const INT64: i32 = 7;
/// `TensorProto.DataLocation.EXTERNAL`.
const EXTERNAL: i32 = 1;

fn corrupt(cause: impl ToString) -> Problem {
    Problem::corrupt("ONNX tensor", cause)
}

/// The tensor of a `.pb` file.
pub fn open_tensor(file: &OpenFile) -> Result<StoredTensor, Problem> {
    let tensor = proto::Tensor::decode(file.whole()?).map_err(corrupt)?;
    if tensor.data_type == 0 {
        return Err(corrupt("it has no element type"));
    }
    describe(&tensor, file.path())
}

/// The graph of a model, and the operator sets that it imports.
pub struct ModelFile {
    pub graph: proto::Graph,
    pub opsets: Vec<proto::Opset>,
}

impl ModelFile {
    pub fn open(file: &OpenFile) -> Result<Self, Problem> {
        let corrupt = |cause: String| Problem::corrupt("ONNX model", cause);
        let model = proto::Model::decode(file.whole()?).map_err(|cause| corrupt(cause.to_string()))?;
        Ok(Self {
            graph: model.graph.ok_or_else(|| corrupt("it has no graph".into()))?,
            opsets: model.opset_import,
        })
    }

    /// Its initializers and the values of its `Constant` nodes, whatever its other operators.
    pub fn tensors(&self, path: &Path) -> Result<Vec<StoredTensor>, Problem> {
        let constants = self.graph.node.iter().filter_map(|node| constant(node, path));
        self.graph.initializer.iter().map(|tensor| describe(tensor, path)).chain(constants).collect()
    }
}

/// The value of `node`, if it is a `Constant` that is dense and numeric.
fn constant(node: &proto::Node, path: &Path) -> Option<Result<StoredTensor, Problem>> {
    use proto::Tensor;
    let name = node.output.first().filter(|_| node.standard_operator() == Some("Constant"))?.clone();
    let floats = |dims, float_data| Tensor { dims, data_type: FLOAT, float_data, ..Tensor::default() };
    let ints = |dims, int64_data| Tensor { dims, data_type: INT64, int64_data, ..Tensor::default() };
    let value = node.attribute.iter().find(|attribute| attribute.name.starts_with("value"))?;
    let tensor = match value.name.as_str() {
        "value" => value.t.as_ref()?,
        "value_float" => &floats(vec![], vec![value.f.unwrap_or_default()]),
        "value_int" => &ints(vec![], vec![value.i.unwrap_or_default()]),
        "value_floats" => &floats(vec![value.floats.len() as i64], value.floats.clone()),
        "value_ints" => &ints(vec![value.ints.len() as i64], value.ints.clone()),
        _ => return None,
    };
    Some(describe(tensor, path).map(|tensor| StoredTensor { name, ..tensor }))
}

/// The type with this `TensorProto.DataType` code.
pub fn stored_type(code: i64) -> Result<StoredType, Problem> {
    Ok(match code {
        1 => StoredType::F32,
        2 => StoredType::U8,
        3 => StoredType::I8,
        4 => StoredType::U16,
        5 => StoredType::I16,
        6 => StoredType::I32,
        7 => StoredType::I64,
        8 => return Err(Problem::Type("string".into())),
        9 => StoredType::Bool,
        10 => StoredType::F16,
        11 => StoredType::F64,
        12 => StoredType::U32,
        13 => StoredType::U64,
        14 | 15 => return Err(Problem::Type("complex".into())),
        16 => StoredType::Bf16,
        17 => StoredType::F8E4M3,
        18 => StoredType::F8E4M3Fnuz,
        19 => StoredType::F8E5M2,
        20 => StoredType::F8E5M2Fnuz,
        24 => StoredType::F8E8M0,
        _ => return Err(Problem::Type(format!("ONNX code {code}"))),
    })
}

/// A tensor of the file at `path`.
pub fn describe(tensor: &proto::Tensor, path: &Path) -> Result<StoredTensor, Problem> {
    let shape = tensor.dims.iter().map(|&len| usize::try_from(len)).collect::<Result<_, _>>();
    let shape = shape.map_err(|_| corrupt(format!("shape {:?} has a negative length", tensor.dims)))?;
    let stored = stored_type(tensor.data_type.into());
    let place = match stored {
        _ if tensor.data_location == EXTERNAL => external(&tensor.external_data)?,
        Ok(stored) if tensor.raw_data.is_empty() => Place::Memory(typed_field(tensor, stored)),
        _ => Place::Memory(tensor.raw_data.clone()),
    };
    Ok(StoredTensor::new(path, &tensor.name, stored, shape, place))
}

/// Little-endian bytes from the list that ONNX keeps for `stored`. Floats of 8 and 16 bits are held as bit patterns.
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
        _ if stored.bytes() == 2 => join(&tensor.int32_data, |x| (x as u16).to_le_bytes()),
        _ => join(&tensor.int32_data, |x| [x as u8]),
    }
}

fn external(entries: &[proto::Entry]) -> Result<Place, Problem> {
    let text = |key| entries.iter().find(|entry| entry.key == key).map(|entry| &entry.value);
    let number = |key| {
        text(key)
            .map(|text| text.parse())
            .transpose()
            .map_err(|_| corrupt(format!("its external {key} is not a number")))
    };
    let location = text("location").ok_or_else(|| corrupt("its external data has no location"))?.clone();
    Ok(Place::External { location, offset: number("offset")?.unwrap_or(0), len: number("length")? })
}
