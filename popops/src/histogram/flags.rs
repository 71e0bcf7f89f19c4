//! PopLibs' two histogram options, and what they mean here.

use sim::DType;

use crate::options::{Arithmetic, CountType};
use crate::{Builder, Error, HistogramOptions, Plan, Result};

/// The options that PopLibs' `histogram` takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PoplibsHistogramFlags {
    /// `useFloatArithmetic`: sum in float and return floats. PopLibs deprecates it.
    pub use_float_arithmetic: bool,
    /// `useFloatArithmeticWithUnsignedIntOutput`: sum in float and return `u32`.
    pub use_float_arithmetic_with_unsigned_int_output: bool,
}

impl PoplibsHistogramFlags {
    /// The options that do the same under PopLibs' plan, or PopLibs' error. `output` is the type of the
    /// tensor to fill, or `None` for a new one. What PopLibs deprecates adds a warning to `builder`.
    pub fn options(self, builder: &mut Builder, output: Option<DType>) -> Result<HistogramOptions> {
        let flags = (self.use_float_arithmetic, self.use_float_arithmetic_with_unsigned_int_output);
        let (arithmetic, counts) = match (flags, output) {
            ((true, _), Some(_)) => {
                return Err(Error::InvalidOption("useFloatArithmetic cannot be used to fill an output"));
            }
            ((true, true), None) => {
                return Err(Error::InvalidOption(
                    "useFloatArithmetic and useFloatArithmeticWithUnsignedIntOutput cannot both be set",
                ));
            }
            ((true, false), None) => {
                builder.warn("PopLibs deprecates useFloatArithmetic");
                (Arithmetic::Float, CountType::F32)
            }
            ((false, true), None | Some(DType::U32)) => (Arithmetic::Float, CountType::U32),
            ((false, true), Some(found)) => {
                let what = "the output under useFloatArithmeticWithUnsignedIntOutput";
                return Err(Error::WrongType { what, allowed: "u32", found });
            }
            ((false, false), Some(DType::F32)) => {
                builder.warn("PopLibs deprecates filling a float histogram");
                (Arithmetic::Float, CountType::F32)
            }
            ((false, false), _) => (Arithmetic::Exact, CountType::U32),
        };
        Ok(HistogramOptions { arithmetic, counts, plan: Plan::Poplibs, ..HistogramOptions::default() })
    }
}
