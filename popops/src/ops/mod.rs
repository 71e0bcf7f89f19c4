//! The operations, as methods of [`Builder`](crate::Builder): they check their arguments and hand a job to the planner.

pub(crate) mod arg_extreme;
pub(crate) mod assembly;
pub(crate) mod axes;
mod elementwise;
pub(crate) mod histogram;
pub(crate) mod histogram_flags;
pub(crate) mod median;
mod median_grad;

use sim::Tensor;

use crate::options::Arithmetic;
use crate::{Error, Result};

fn check_float(what: &'static str, tensor: &Tensor) -> Result<()> {
    match tensor.dtype() {
        found if found.has_float_instructions() => Ok(()),
        found => Err(Error::WrongType { what, allowed: "f16 or f32", found }),
    }
}

pub(crate) fn check_arithmetic(input: &Tensor, arithmetic: Arithmetic) -> Result<()> {
    match arithmetic {
        Arithmetic::Float => check_float("the input to float arithmetic", input),
        Arithmetic::Exact | Arithmetic::Uint => Ok(()),
    }
}
