//! From what a user asks of a built-in vertex to a request that the registry can run.

use codelets::registry::{self, CheckError, Entry, Request};
use sim::{DType, Target};

use crate::options::Arithmetic;

/// The most elements, levels or regions. A Mk2 tile holds less than a tenth as many halves.
const MAX_COUNT: usize = 1 << 22;
/// The most that elements and regions, times levels, may come to: the work of a histogram.
const MAX_WORK: usize = 1 << 29;
/// Enough for every loop to reach its pace, and divisible in many ways.
pub const USUAL_ELEMENTS: usize = 1440;

/// The flags of `ipusim vertex run`.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Options {
    pub dtype: Option<DType>,
    pub elements: usize,
    pub levels: usize,
    pub regions: usize,
    pub absolute: bool,
    pub distance: usize,
    pub offset: usize,
    pub arithmetic: Arithmetic,
    pub seed: u64,
}

impl Default for Options {
    fn default() -> Self {
        let (dtype, absolute, offset, arithmetic, seed) = Default::default();
        let (elements, levels, regions, distance) = (USUAL_ELEMENTS, 1, 1, 1);
        Self { dtype, elements, levels, regions, absolute, distance, offset, arithmetic, seed }
    }
}

impl Options {
    /// The vertex called `name`, and what to run it with on a tile of `target`.
    pub fn request(self, name: &str, target: Target) -> Result<(&'static Entry, Request), CheckError> {
        let Self { dtype, elements, levels, regions, absolute, distance, offset, arithmetic, seed } = self;
        let refuse = |cause| Err(CheckError::BadRequest(cause));
        let Some(entry) = registry::find(name) else {
            return refuse(format!(
                "there is no vertex {name:?}; `ipusim vertex list` names them all, and assembly needs a .ron file"
            ));
        };
        for (flag, count, least) in [
            ("elements", elements, 0),
            ("levels", levels, 1),
            ("regions", regions, 1),
            ("distance", distance, 1),
        ] {
            if !(least..=MAX_COUNT).contains(&count) {
                return refuse(format!("--{flag} must be from {least} to {MAX_COUNT}, not {count}"));
            }
        }
        if (elements + regions) * levels > MAX_WORK {
            return refuse(format!(
                "{elements} elements in {regions} regions, times {levels} levels, is past the limit of {MAX_WORK}"
            ));
        }
        let usual = if entry.dtypes.contains(&DType::F32) { DType::F32 } else { entry.dtypes[0] };
        let (dtype, uint) = (dtype.unwrap_or(usual), arithmetic == Arithmetic::Uint);
        if uint && dtype.is_float() && !entry.has_uint_form {
            return refuse(format!("{} has no uint form", entry.name));
        } else if arithmetic == Arithmetic::Float && !dtype.is_float() {
            return refuse(format!("float arithmetic needs float data, not {dtype}"));
        }
        let offset = offset % target.lanes(dtype);
        Ok((
            entry,
            Request { target, dtype, elements, levels, regions, absolute, uint, distance, offset, seed },
        ))
    }
}

/// The bench runs any size, so that a loop's pace can be seen, but a real tile would not.
pub fn warnings(Request { target, elements, dtype, .. }: &Request) -> Vec<String> {
    let fits = (elements * dtype.bytes()) as u64 <= target.tile_bytes;
    Vec::from_iter((!fits).then(|| format!("the data does not fit in a tile's {} bytes", target.tile_bytes)))
}
