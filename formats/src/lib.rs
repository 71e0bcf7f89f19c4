//! Tensor files, arrays in memory and ONNX models, and the jobs that run on them.
//!
//! A [`Job`] is a workload with its data. It comes from a file, or from one [`Operation`]:
//!
//! ```
//! use formats::{Array, Job, Operation, RunSettings};
//! use popops::StoredType;
//! use popops::workload::Axes;
//!
//! let pixels = Array::new([9u8, 200, 30], StoredType::U8, &[3]);
//! let median = Operation::Median { axes: Axes(None), keepdims: false, grad: None };
//! let job = Job::single(median, pixels.into())?;
//! let finished = job.prepare()?.run(RunSettings::default(), &mut |_, _| {})?;
//! let values = &finished.outputs[0];
//! assert_eq!((values.dtype, &*values.bytes()), (StoredType::U8, &[30][..]));
//! # Ok::<(), formats::Error>(())
//! ```

mod array;
mod checkpoint;
mod data;
mod error;
mod fields;
mod files;
mod job;
mod loader;
mod onnx;
mod operation;
mod output;
mod run;
mod single;

pub use array::{Array, ByteOrder, Converted, Layout, narrow};
pub use data::Data;
pub use error::{FileError, Problem};
pub use fields::{load_fields, written_fields};
pub use files::map_large_files;
pub use job::{Error, Job};
pub use loader::FileLoader;
pub use onnx::{NodeProblem, OnnxError};
pub use operation::Operation;
pub use output::Output;
pub use run::{Finished, Prepared, RunSettings, Session};
