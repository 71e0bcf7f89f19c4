//! Casts between any two element types.

use sim::prelude::*;
use sim::{BenchRun, HostTensor};

use super::casting::{convert, spans};
use super::elementwise::{Wide, in_pieces, negate_if, words};
use crate::model;
use crate::registry::{CheckError, Entry, Request, expect};

const TWO_TO_32: f32 = 4_294_967_296.0;
/// The bits of an `f32` below its exponent.
const FRACTION_BITS: u16 = 23;

/// Casts `from` into `to`. Floats round to nearest, and truncate to integers; integers wrap. As in
/// ONNX, a float outside an integer type's range gives no particular value.
#[derive(Clone, Copy, Debug, Hash)]
#[allow(missing_docs)]
pub struct Cast {
    pub from: DType,
    pub to: DType,
}

pub(crate) const ENTRY: Entry = Entry {
    name: "cast",
    summary: "Casts between any two types; on the bench, f32 to f16, i32 to i64 and the rest to f32",
    dtypes: &[DType::F16, DType::F32, DType::I32, DType::U32, DType::I64, DType::U64],
    has_uint_form: false,
    check: |request| {
        let to = match request.dtype {
            DType::F32 => DType::F16,
            DType::I32 => DType::I64,
            _ => DType::F32,
        };
        check(request, request.data()?, to)
    },
};

impl Vertex for Cast {
    fn name(&self) -> &'static str {
        ENTRY.name
    }

    fn fields(&self) -> Vec<Field> {
        vec![Field::input("from", self.from), Field::output("to", self.to).len_of("from", 0).aligned()]
    }

    fn run(&self, tile: &mut Tile) {
        match (self.from, self.to) {
            (from, to) if !from.is_float() && !to.is_float() => self.between_integers(tile),
            (DType::F16, DType::I64 | DType::U64) => self.float_to_wide::<f16>(tile),
            (_, DType::I64 | DType::U64) => self.float_to_wide::<f32>(tile),
            (DType::I64 | DType::U64, DType::F16) => self.wide_to_float::<f16>(tile, |w, x| w.narrow(x)),
            (DType::I64 | DType::U64, _) => self.wide_to_float::<f32>(tile, |_, x| x),
            (DType::F16, DType::F16) => self.in_aux::<f16, f16>(tile, |op, x| op.narrow(x)),
            (DType::F16, _) => self.in_aux::<f16, f32>(tile, |_, x| x),
            (_, DType::F16) => self.in_aux::<f32, f16>(tile, |op, x| op.narrow(x)),
            _ => self.in_aux::<f32, f32>(tile, |_, x| x),
        }
    }
}

impl Cast {
    /// Types of 32 bits or fewer, which the aux pipe converts. Integers travel as the bits of an `f32`.
    fn in_aux<F: Float, T: Float>(
        &self,
        tile: &mut Tile,
        stored: impl Fn(&mut Body, Reg<f32>) -> Reg<T> + Sync,
    ) {
        let (from, to) = spans::<F, T>(tile, self.from, self.to);
        in_pieces(tile, (from, 1), (to, 1), |w, from, to| {
            w.repeat(from.len(), |op| {
                let x = op.load(from);
                let x = op.widen(x);
                let x = convert(op, x, self.from, self.to);
                let x = stored(op, x);
                op.store(to, x);
            });
        });
    }

    fn between_integers(&self, tile: &mut Tile) {
        let (from, to) = spans::<u32, u32>(tile, self.from, self.to);
        let (from_words, to_words) = (words(self.from), words(self.to));
        in_pieces(tile, (from, from_words), (to, to_words), |w, from, to| {
            let zero = w.constant(0);
            w.repeat(to.len() / to_words, |op| {
                let low = op.load(from.step_by(from_words));
                op.store(to.step_by(to_words), low);
                if to_words == 2 {
                    let high = match self.from {
                        DType::I32 => op.sar(low, 31),
                        DType::U32 => zero,
                        _ => op.load(from.slice(1..).step_by(2)),
                    };
                    op.store(to.slice(1..).step_by(2), high);
                }
            });
        });
    }

    /// Splits the magnitude at 2^32. Both parts are exact.
    fn float_to_wide<F: Float>(&self, tile: &mut Tile) {
        let (from, to) = spans::<F, u32>(tile, self.from, self.to);
        in_pieces(tile, (from, 1), (to, 2), |w, from, to| {
            let (down, up) = (w.constant(1.0 / TWO_TO_32), w.constant(TWO_TO_32));
            w.each(0..from.len(), |w, index| {
                let x = w.load(from, index);
                let x = w.widen(x);
                let magnitude = w.abs(x);
                let high = w.mul(magnitude, down);
                let high = w.float_to_uint(high);
                let taken = w.uint_to_float(high);
                let taken = w.mul(taken, up);
                let low = w.sub(magnitude, taken);
                let low = w.float_to_uint(low);
                let [low, high, bits] = [low, high, x].map(|value| w.to_main(value));
                let sign = w.sar(bits, 31);
                let Wide { low, high } = negate_if(w, Wide { low, high }, sign);
                w.store(to, 2 * index, low);
                w.store(to, 2 * index + 1, high);
            });
        });
    }

    fn wide_to_float<T: Float>(
        &self,
        tile: &mut Tile,
        stored: impl Fn(&mut Worker, Reg<f32>) -> Reg<T> + Sync,
    ) {
        let (from, to) = spans::<u32, T>(tile, self.from, self.to);
        in_pieces(tile, (from, 2), (to, 1), |w, from, to| {
            w.each(0..to.len(), |w, index| {
                let wide = Wide { low: w.load(from, 2 * index), high: w.load(from, 2 * index + 1) };
                let x = nearest_f32(w, wide, self.from == DType::I64);
                let x = stored(w, x);
                w.store(to, index, x);
            });
        });
    }
}

/// Converts the magnitude's top 32 bits, with the lowest set if any below them is, then scales.
fn nearest_f32(w: &mut Worker, mut wide: Wide, signed: bool) -> Reg<f32> {
    // The sign and exponent of the power of two to scale by.
    let mut scale = w.constant(1f32.to_bits() >> FRACTION_BITS);
    if signed {
        let sign = w.sar(wide.high, 31);
        wide = negate_if(w, wide, sign);
        let sign = w.iand(sign, 1 << 8);
        scale = w.ior(scale, sign);
    }
    let mut top = wide.low;
    if w.branch(wide.high) {
        let zeros = w.leading_zeros(wide.high);
        let (upper, lost) = (w.shl(wide.high, zeros), w.shl(wide.low, zeros));
        // A shift by 32 takes two.
        let (lower, further) = (w.shr(wide.low, 1), w.ixor(zeros, 31));
        let (lower, sticky) = (w.shr(lower, further), w.ine(lost, 0));
        top = w.ior(upper, lower);
        top = w.ior(top, sticky);
        scale = w.iadd(scale, further);
        scale = w.iadd(scale, 1);
    }
    let scale = w.shl(scale, FRACTION_BITS);
    let (top, scale) = (w.to_aux(top), w.to_aux(scale));
    let top = w.uint_to_float(top);
    w.mul(top, scale)
}

/// Compares with Rust's `as`.
fn check(request: &Request, data: HostTensor, to: DType) -> Result<BenchRun, CheckError> {
    let whole = |x: i128| (x, x as f32);
    let numbers = match data.dtype() {
        DType::F16 => model::map(&data, |x: f16| (x.to_f32() as i128, x.to_f32())),
        DType::F32 => model::map(&data, |x: f32| (x as i128, x)),
        DType::I32 => model::map(&data, |x: i32| whole(x.into())),
        DType::U32 => model::map(&data, |x: u32| whole(x.into())),
        DType::I64 => model::map(&data, |x: i64| whole(x.into())),
        DType::U64 => model::map(&data, |x: u64| whole(x.into())),
    };
    let numbers = numbers.into_iter();
    let expected = match to {
        DType::F16 => HostTensor::vector(&Vec::from_iter(numbers.map(|x| f16::from_f32(x.1)))),
        DType::F32 => HostTensor::vector(&Vec::from_iter(numbers.map(|x| x.1))),
        DType::I32 => HostTensor::vector(&Vec::from_iter(numbers.map(|x| x.0 as i32))),
        DType::U32 => HostTensor::vector(&Vec::from_iter(numbers.map(|x| x.0 as u32))),
        DType::I64 => HostTensor::vector(&Vec::from_iter(numbers.map(|x| x.0 as i64))),
        DType::U64 => HostTensor::vector(&Vec::from_iter(numbers.map(|x| x.0 as u64))),
    };
    let bench = Bench::new(Cast { from: data.dtype(), to }).target(&request.target);
    expect(bench.tensor("from", data).offset("from", request.offset).run()?, "to", expected)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pair_of_types_agrees_with_the_host() {
        for (&from, &to) in ENTRY.dtypes.iter().flat_map(|from| ENTRY.dtypes.iter().map(move |to| (from, to)))
        {
            for (elements, offset) in [(0, 0), (1, 1), (7, 0), (50, 1), (301, 3)] {
                let request = Request { offset, ..Request::new(from, elements) };
                // Negative floats are outside the unsigned types.
                let data = match to {
                    DType::U32 | DType::U64 if from.is_float() => {
                        sim::random::tensor(from, &[elements], sim::random::Distribution::Uniform, 0).unwrap()
                    }
                    _ => request.data().unwrap(),
                };
                check(&request, data, to).unwrap_or_else(|error| panic!("{from} to {to}: {error}"));
            }
        }
    }

    #[test]
    fn wide_integers_round_once_and_split_exactly() {
        let request = Request::new(DType::I64, 0);
        let tie = (1i64 << 40) + (1 << 16);
        let integers = [0, -1, 2049, 1 << 32, -(1 << 32), tie, tie + 1, -tie - 1, i64::MIN, i64::MAX];
        for to in [DType::F16, DType::F32] {
            check(&request, HostTensor::vector(&integers), to).unwrap();
        }
        let floats = [0.9f32, 3e9, 4_294_967_296.0, 7.7e12, 9e18];
        check(&request, HostTensor::vector(&floats), DType::U64).unwrap();
        check(&request, HostTensor::vector(&floats.map(|x| -x)), DType::I64).unwrap();
    }
}
