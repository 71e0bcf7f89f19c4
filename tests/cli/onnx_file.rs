//! Writes small ONNX models, by the numbers of the fields in `onnx.proto`.

// `TensorProto.DataType`.
pub const F32: i64 = 1;
pub const U8: i64 = 2;
pub const I8: i64 = 3;
pub const I64: i64 = 7;
pub const F64: i64 = 11;

fn varint(mut value: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    while value >= 0x80 {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    [bytes, vec![value as u8]].concat()
}

fn number(tag: u64, value: i64) -> Vec<u8> {
    [varint(tag << 3), varint(value as u64)].concat()
}

fn field(tag: u64, body: impl AsRef<[u8]>) -> Vec<u8> {
    [varint(tag << 3 | 2), varint(body.as_ref().len() as u64), body.as_ref().to_vec()].concat()
}

fn names(tag: u64, names: &str) -> Vec<u8> {
    names.split_whitespace().flat_map(|name| field(tag, name)).collect()
}

/// A model of the parts of a graph that the functions below make.
pub fn model(parts: &[Vec<u8>]) -> Vec<u8> {
    field(7, parts.concat())
}

/// `line` is as in `y = ArgMax x`, or `values indices = ai.graphcore.ReduceMedian x`.
pub fn node(line: &str, attributes: &[Vec<u8>]) -> Vec<u8> {
    let (outputs, call) = line.split_once(" = ").unwrap();
    let (operator, inputs) = call.split_once(' ').unwrap_or((call, ""));
    let (domain, operator) = operator.rsplit_once('.').unwrap_or(("", operator));
    field(
        1,
        [names(1, inputs), names(2, outputs), field(4, operator), attributes.concat(), field(7, domain)]
            .concat(),
    )
}

pub fn int(name: &str, value: i64) -> Vec<u8> {
    field(5, [field(1, name), number(3, value)].concat())
}

pub fn ints(name: &str, values: &[i64]) -> Vec<u8> {
    field(5, [field(1, name), values.iter().flat_map(|&value| number(8, value)).collect()].concat())
}

pub fn floats(name: &str, values: &[f32]) -> Vec<u8> {
    field(5, [field(1, name), field(7, bytemuck::cast_slice::<_, u8>(values))].concat())
}

/// An input of the graph. An axis of `shape` is a number or a symbol.
pub fn input(name: &str, dtype: i64, shape: &str) -> Vec<u8> {
    let axis = |axis: &str| field(1, axis.parse().map_or_else(|_| field(2, axis), |len| number(1, len)));
    let shape = field(2, Vec::from_iter(shape.split_whitespace().flat_map(axis)));
    field(11, [field(1, name), field(2, field(1, [number(1, dtype), shape].concat()))].concat())
}

pub fn outputs(names: &str) -> Vec<u8> {
    names.split_whitespace().flat_map(|name| field(12, field(1, name))).collect()
}

fn tensor(name: &str, dtype: i64, shape: &[i64], data: Vec<u8>) -> Vec<u8> {
    let dims = shape.iter().flat_map(|&len| number(1, len)).collect();
    field(5, [dims, number(2, dtype), field(8, name), data].concat())
}

pub fn initializer<T: bytemuck::Pod>(name: &str, dtype: i64, shape: &[i64], values: &[T]) -> Vec<u8> {
    tensor(name, dtype, shape, field(9, bytemuck::cast_slice::<_, u8>(values)))
}

/// An initializer of floats that are in the file `location`.
pub fn external(name: &str, shape: &[i64], location: &str) -> Vec<u8> {
    tensor(
        name,
        F32,
        shape,
        [field(13, [field(1, "location"), field(2, location)].concat()), number(14, 1)].concat(),
    )
}

/// A `Constant` node that holds a list of integers.
pub fn list(name: &str, values: &[i64]) -> Vec<u8> {
    node(&format!("{name} = Constant"), &[ints("value_ints", values)])
}
