//! What operations share, and those that have only one plan. Each is a method of [`Builder`](crate::Builder).

pub(crate) mod assembly;
pub(crate) mod axes;
mod elementwise;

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
