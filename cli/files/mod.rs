//! Tensor files. Opening one reads headers alone; [`StoredTensor::load`] reads one tensor's data.

mod convert;
mod error;
mod loader;
mod mapped;
mod npy;
mod npz;
pub mod onnx;
mod paging;
mod reorder;
mod safetensors;
mod stored;
mod stored_type;
mod tensor_file;
#[cfg(test)]
mod tests;
mod zip_member;

pub use error::{FileError, Problem};
pub use loader::FileLoader;
pub use npy::npy_header;
use stored::Data;
pub use stored::StoredTensor;
pub use stored_type::StoredType;
use tensor_file::TensorFile;
