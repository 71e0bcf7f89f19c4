//! Magnitudes.

use sim::HostTensor;
use sim::prelude::*;

use super::elementwise::in_pieces;
use crate::entry::{Entry, expect};
use crate::keys::Bits;
use crate::model;
use crate::number::{FloatKeys, Number};

/// Writes the magnitude of each element of `from` to `to`. The most negative integer stays as it is.
#[derive(Clone, Copy, Debug, Hash)]
pub struct Abs(pub DType);

pub(crate) const ENTRY: Entry = Entry {
    name: "abs",
    summary: "Takes the magnitude of each element",
    dtypes: &[DType::F16, DType::F32, DType::F64, DType::I32, DType::I64],
    has_uint_form: false,
    check: |request| {
        let data = request.data()?;
        let expected = match request.dtype {
            DType::F16 => HostTensor::vector(&model::map(&data, |x: f16| x.copysign(f16::ONE))),
            DType::F32 => HostTensor::vector(&model::map(&data, f32::abs)),
            DType::F64 => HostTensor::vector(&model::map(&data, f64::abs)),
            DType::I32 => HostTensor::vector(&model::map(&data, i32::wrapping_abs)),
            _ => HostTensor::vector(&model::map(&data, i64::wrapping_abs)),
        };
        let bench = Bench::new(Abs(request.dtype)).target(&request.target);
        expect(bench.tensor("from", data).run()?, "to", expected)
    },
};

impl Vertex for Abs {
    fn name(&self) -> &'static str {
        ENTRY.name
    }

    fn fields(&self) -> Vec<Field> {
        vec![Field::input("from", self.0).aligned(), Field::output("to", self.0).len_of("from", 0).aligned()]
    }

    fn run(&self, tile: &mut Tile) {
        in_pieces(tile, (self.0, self.0), |w, from, to| match self.0 {
            DType::F16 => in_vectors::<f16>(w, from, to),
            DType::F32 => in_vectors::<f32>(w, from, to),
            _ => {
                let floats = FloatKeys::new(w, self.0);
                w.repeat(from.len(), |op| {
                    let x = Number::next(op, from);
                    match floats {
                        Some(floats) => floats.magnitude(op, x),
                        None => x.magnitude(op),
                    }
                    .put(op, to);
                });
            }
        });
    }
}

fn in_vectors<T: Float>(w: &mut Worker, from: Bits, to: Bits<Write>) {
    let sign = w.constant(T::from_f32(-0.0));
    w.repeat_over(from.floats::<T>(), |op, x| {
        let magnitude = op.and_not(x, sign);
        op.store(to.floats::<T>(), magnitude);
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::entry::Request;

    #[test]
    fn every_type_and_length_agrees_with_the_host() {
        for &dtype in ENTRY.dtypes {
            for elements in (0..30).chain([301]) {
                ENTRY.run(&Request::new(dtype, elements)).unwrap();
            }
        }
    }

    #[test]
    fn the_carry_reaches_the_high_word() {
        let run = Bench::new(Abs(DType::I64)).input("from", &[-(1i64 << 32), 0, -1, i64::MIN]).run().unwrap();
        assert_eq!(run.output::<i64>("to"), [1 << 32, 0, 1, i64::MIN]);
    }
}
