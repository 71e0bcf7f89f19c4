//! Magnitudes.

use sim::HostTensor;
use sim::prelude::*;

use super::elementwise::{Wide, in_pieces, negate_if};
use crate::model;
use crate::registry::{Entry, expect};

/// Writes the magnitude of each element of `from` to `to`. The most negative integer stays as it is.
#[derive(Clone, Copy, Debug, Hash)]
pub struct Abs(pub DType);

pub(crate) const ENTRY: Entry = Entry {
    name: "abs",
    summary: "Takes the magnitude of each element",
    dtypes: &[DType::F16, DType::F32, DType::I32, DType::I64],
    has_uint_form: false,
    check: |request| {
        let data = request.data()?;
        let expected = match request.dtype {
            DType::F16 => HostTensor::vector(&model::map(&data, |x: f16| x.copysign(f16::ONE))),
            DType::F32 => HostTensor::vector(&model::map(&data, f32::abs)),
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
        match self.0 {
            DType::F16 => floats::<f16>(tile),
            DType::F32 => floats::<f32>(tile),
            DType::I32 => {
                in_pieces(tile, (tile.input::<i32>("from"), 1), (tile.output::<i32>("to"), 1), narrow)
            }
            _ => {
                let (from, to) = (tile.input::<i64>("from").cast(), tile.output::<i64>("to").cast());
                in_pieces(tile, (from, 2), (to, 2), wide);
            }
        }
    }
}

fn floats<T: Float>(tile: &mut Tile) {
    let (from, to) = (tile.input::<T>("from"), tile.output::<T>("to"));
    in_pieces(tile, (from, 1), (to, 1), |w, from, to| {
        let sign = w.constant(T::from_f32(-0.0));
        w.repeat_over(from, |op, x| {
            let magnitude = op.and_not(x, sign);
            op.store(to, magnitude);
        });
    });
}

fn narrow(w: &mut Worker, from: Span<i32>, to: Span<i32, Write>) {
    let zero = w.constant(0);
    w.repeat(from.len(), |op| {
        let x = op.load(from);
        let negated = op.isub(zero, x);
        let magnitude = op.imax(x, negated);
        op.store(to, magnitude);
    });
}

fn wide(w: &mut Worker, from: Span<u32>, to: Span<u32, Write>) {
    w.repeat(from.len() / 2, |op| {
        let x = Wide { low: op.load(from.step_by(2)), high: op.load(from.slice(1..).step_by(2)) };
        let sign = op.sar(x.high, 31);
        let Wide { low, high } = negate_if(op, x, sign);
        op.store(to.step_by(2), low);
        op.store(to.slice(1..).step_by(2), high);
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::registry::Request;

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
