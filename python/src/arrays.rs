//! NumPy arrays in, and out.

use std::path::PathBuf;

use formats::{Array, ByteOrder, Data, Layout, Output};
use numpy::{PyArray1, PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use popops::StoredType;
use popops::workload::{Source, TensorType};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::error::Result;

/// An input's data, as `_data.py` hands it over. A type is spelled as for `--dtype`.
#[derive(FromPyObject)]
pub enum Given<'py> {
    Array(Bound<'py, PyUntypedArray>, String),
    Declared(Vec<usize>, String),
    Text(String),
    Path(PathBuf),
}

impl Given<'_> {
    pub fn all(named: Vec<(String, Self)>) -> Result<Vec<(String, Data)>> {
        named.into_iter().map(|(name, given)| Ok((name, given.data()?))).collect()
    }

    pub fn data(self) -> Result<Data> {
        Ok(match self {
            Self::Array(array, dtype) => borrow(array, dtype.parse()?)?.into(),
            Self::Declared(shape, dtype) => Data::Declared(TensorType { dtype: dtype.parse()?, shape }),
            Self::Text(text) => text.parse::<Source>()?.into(),
            Self::Path(path) => Source::File(path).into(),
        })
    }
}

/// The bytes from an array's lowest element to the end of its highest.
struct Span {
    _array: Py<PyUntypedArray>,
    address: usize,
    len: usize,
}

impl AsRef<[u8]> for Span {
    #[allow(unsafe_code)]
    fn as_ref(&self) -> &[u8] {
        // SAFETY: an array's elements lie in one allocation, which NumPy neither moves nor frees while we hold the
        // array. As with NumPy's own functions, the caller must not write to it from another thread meanwhile.
        unsafe { std::slice::from_raw_parts(std::ptr::with_exposed_provenance(self.address), self.len) }
    }
}

/// Shares the elements of `array`, which are `dtype`s.
pub fn borrow(array: Bound<PyUntypedArray>, dtype: StoredType) -> Result<Array> {
    let (shape, strides, described) = (array.shape().to_vec(), array.strides().to_vec(), array.dtype());
    if sim::element_count(&shape)? == 0 {
        return Ok(Array::new([], dtype, &shape));
    }
    let reaches = shape.iter().zip(&strides).map(|(&len, stride)| (len as isize - 1) * stride);
    let first = reaches.clone().filter(|&reach| reach < 0).sum::<isize>().unsigned_abs();
    let len = reaches.map(isize::unsigned_abs).sum::<usize>() + described.itemsize();
    // SAFETY: the pointer is that of a live array, and we hold the interpreter's lock.
    #[allow(unsafe_code)]
    let address = unsafe { (*array.as_array_ptr()).fields.data }.expose_provenance() - first;
    let mut shared = Array::new(Span { _array: array.unbind(), address, len }, dtype, &shape);
    shared.layout = Layout::Strided { first, strides };
    shared.byte_order = match described.byteorder() {
        b'<' => ByteOrder::Little,
        b'>' => ByteOrder::Big,
        _ => ByteOrder::NATIVE,
    };
    Ok(shared)
}

/// A new array of `bytes`, which are row-major elements of a type that NumPy has.
pub fn to_numpy<'py>(
    py: Python<'py>,
    bytes: &[u8],
    dtype: StoredType,
    shape: &[usize],
) -> PyResult<Bound<'py, PyAny>> {
    let code = match dtype {
        StoredType::Bool => "?".to_owned(),
        _ => format!("{}{}", &dtype.name()[..1], dtype.bytes()),
    };
    PyArray1::from_slice(py, bytes).call_method1("view", (code,))?.call_method1("reshape", (shape.to_vec(),))
}

/// A new array for each of `outputs`.
pub fn by_name<'py>(py: Python<'py>, outputs: &[Output]) -> PyResult<Bound<'py, PyDict>> {
    let arrays = PyDict::new(py);
    for output @ Output { name, tensor, .. } in outputs {
        let dtype = output.numpy_dtype();
        arrays.set_item(name, to_numpy(py, &formats::narrow(tensor, dtype), dtype, tensor.shape())?)?;
    }
    Ok(arrays)
}

/// The command's name for a type, if `name` is one of its spellings.
#[pyfunction]
pub fn type_name(name: &str) -> Option<&'static str> {
    name.parse().ok().map(StoredType::name)
}
