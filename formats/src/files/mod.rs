//! Tensor files. Opening one reads headers alone; [`StoredTensor::load`] reads one tensor's data.

mod mapped;
pub mod npy;
mod npz;
pub mod onnx;
mod open;
mod safetensors;
mod stored;
mod tensor_file;
#[cfg(test)]
mod tests;
mod zip_member;

pub use mapped::map_large_files;
pub(crate) use open::lock;
pub use open::{Files, OpenFile};
use stored::Place;
pub use stored::StoredTensor;
pub use tensor_file::{Format, TensorFile};
