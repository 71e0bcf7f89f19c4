//! Casts between any two element types.

use sim::prelude::*;
use sim::{BenchRun, HostTensor};

use super::elementwise::in_pieces;
use super::unpacked::Unpacked;
use crate::entry::{CheckError, Entry, Request, expect};
use crate::keys::Bits;
use crate::model;
use crate::number::{FloatKeys, Number};

/// From this magnitude on, a float rounds to infinity as a half.
const HALF_OVERFLOW: f32 = 65520.0;

/// Casts `from` into `to`. Floats round to nearest. They truncate to integers and saturate, and a NaN gives 0.
/// Integers wrap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cast {
    /// The type of `from`.
    pub from: DType,
    /// The type of `to`.
    pub to: DType,
    /// The bits of the type that `to` stands for: 8 or 16 for a narrow integer, and 1 for a boolean.
    pub bits: u16,
}

pub(crate) const ENTRY: Entry = Entry {
    name: "cast",
    summary: "Casts between any two types; on the bench, f32 to f16, i32 to i64 and the rest to f32",
    dtypes: &DType::ALL,
    has_uint_form: false,
    check: |request| {
        let to = match request.dtype {
            DType::F32 => DType::F16,
            DType::I32 => DType::I64,
            _ => DType::F32,
        };
        check(request, request.data()?, Cast::new(request.dtype, to))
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
        in_pieces(tile, (self.from, self.to), |w, from, to| match (self.from, self.to) {
            _ if self.bits == 1 => self.to_truth(w, from, to),
            _ if !self.from.is_float() && !self.to.is_float() => self.between_integers(w, from, to),
            _ if self.from.bytes() == 8 || self.to.bytes() == 8 => self.unpacking(w, from, to),
            (DType::F16, _) => self.in_aux::<f16>(w, from.floats(), to),
            _ => self.in_aux::<f32>(w, from.floats(), to),
        });
    }
}

impl Cast {
    /// The cast to all of the type `to`.
    pub fn new(from: DType, to: DType) -> Self {
        Self { from, to, bits: 8 * to.bytes() as u16 }
    }

    fn to_truth(self, w: &mut Worker, from: Bits, to: Bits<Write>) {
        let (floats, zero) = (FloatKeys::new(w, self.from), w.constant(0));
        w.repeat(from.len(), |op| {
            let x = Number::next(op, from);
            let Number { high, low } = floats.map_or(x, |floats| floats.magnitude(op, x));
            let any = low.map_or(high, |low| op.ior(high, low));
            Number { high: op.ine(any, zero), low: None }.put(op, to);
        });
    }

    fn between_integers(self, w: &mut Worker, from: Bits, to: Bits<Write>) {
        let zero = w.constant(0);
        w.repeat(from.len(), |op| {
            let x = Number::next(op, from);
            let low = x.low.unwrap_or(x.high);
            match self.bits {
                64 if x.low.is_some() => x,
                64 => Number::pair(if self.from.is_unsigned() { zero } else { op.sar(low, 31) }, low),
                32 => Number { high: low, low: None },
                bits => {
                    let top = op.shl(low, 32 - bits);
                    let high =
                        if self.to.is_unsigned() { op.shr(top, 32 - bits) } else { op.sar(top, 32 - bits) };
                    Number { high, low: None }
                }
            }
            .put(op, to);
        });
    }

    fn unpacking(self, w: &mut Worker, from: Bits, to: Bits<Write>) {
        w.each(0..from.len(), |w, at| {
            let x = Number::load(w, from, at);
            let x = Unpacked::new(w, x, self.from);
            match self.to.is_float() {
                true => x.to_float(w, self.to),
                false => x.to_integer(w, self.to, self.bits),
            }
            .store(w, to, at);
        });
    }

    /// Types of 32 bits or fewer, which the aux pipe converts. Integers travel as the bits of an `f32`.
    fn in_aux<F: Float>(self, w: &mut Worker, from: Span<F>, to: Bits<Write>) {
        let next = |op: &mut Body| {
            let x = op.load(from);
            let x = op.widen(x);
            match self.from {
                DType::I32 => op.int_to_float(x),
                DType::U32 => op.uint_to_float(x),
                _ => x,
            }
        };
        match self.to {
            DType::F32 => w.repeat(from.len(), |op| {
                let x = next(op);
                op.store(to.floats::<f32>(), x);
            }),
            DType::F16 => {
                // The chip's conversion never gives infinity, so that is put in afterwards.
                let (overflow, infinity) = (w.constant(HALF_OVERFLOW), w.constant(0x7c00));
                w.repeat(from.len(), |op| {
                    let x = next(op);
                    let (half, magnitude) = (op.narrow(x), op.abs(x));
                    let overflows = op.less_equal(overflow, magnitude);
                    let (half, overflows, bits) = (op.to_main(half), op.to_main(overflows), op.to_main(x));
                    let sign = op.shr(bits, 31);
                    let sign = op.shl(sign, 15);
                    let infinity = op.ior(infinity, sign);
                    Number { high: op.select(overflows, infinity, half), low: None }.put(op, to);
                });
            }
            _ => self.saturating(w, next, to),
        }
    }

    fn saturating(self, w: &mut Worker, next: impl Fn(&mut Body) -> Reg<f32> + Sync, to: Bits<Write>) {
        let largest = u32::MAX >> (32 - self.bits + u16::from(!self.to.is_unsigned()));
        let least = w.constant(if self.to.is_unsigned() { 0.0 } else { -1.0 - largest as f32 });
        let (beyond, largest) = (w.constant((f64::from(largest) + 1.0) as f32), w.constant(largest));
        w.repeat(to.len(), |op| {
            let x = next(op);
            let (is_number, is_beyond, x) = (op.equal(x, x), op.less_equal(beyond, x), op.max(x, least));
            let whole = if self.to.is_unsigned() { op.float_to_uint(x) } else { op.float_to_int(x) };
            let whole = op.and(whole, is_number);
            let (whole, is_beyond) = (op.to_main(whole), op.to_main(is_beyond));
            Number { high: op.select(is_beyond, largest, whole), low: None }.put(op, to);
        });
    }
}

/// Compares with Rust's `as`.
fn check(request: &Request, data: HostTensor, cast: Cast) -> Result<BenchRun, CheckError> {
    let float = |x: f64| (x as i128, x, x as f32);
    let whole = |x: i128| (x, x as f64, x as f32);
    let numbers = match data.dtype() {
        DType::F16 => model::map(&data, |x: f16| float(x.into())),
        DType::F32 => model::map(&data, |x: f32| float(x.into())),
        DType::F64 => model::map(&data, float),
        DType::I32 => model::map(&data, |x: i32| whole(x.into())),
        DType::U32 => model::map(&data, |x: u32| whole(x.into())),
        DType::I64 => model::map(&data, |x: i64| whole(x.into())),
        DType::U64 => model::map(&data, |x: u64| whole(x.into())),
    };
    let least = if cast.to.is_unsigned() { 0 } else { -1i128 << (cast.bits - 1) };
    let integers = numbers.iter().map(|&(whole, double, _)| match cast.bits {
        1 => i128::from(double != 0.0),
        bits if cast.from.is_float() => whole.clamp(least, least + (1 << bits) - 1),
        bits => (whole - least).rem_euclid(1 << bits) + least,
    });
    let expected = match cast.to {
        DType::F16 => HostTensor::vector(&Vec::from_iter(numbers.iter().map(|x| sim::nearest_f16(x.1)))),
        DType::F32 => HostTensor::vector(&Vec::from_iter(numbers.iter().map(|x| x.2))),
        DType::F64 => HostTensor::vector(&Vec::from_iter(numbers.iter().map(|x| x.1))),
        DType::I32 => HostTensor::vector(&Vec::from_iter(integers.map(|x| x as i32))),
        DType::U32 => HostTensor::vector(&Vec::from_iter(integers.map(|x| x as u32))),
        DType::I64 => HostTensor::vector(&Vec::from_iter(integers.map(|x| x as i64))),
        DType::U64 => HostTensor::vector(&Vec::from_iter(integers.map(|x| x as u64))),
    };
    let mut run =
        Bench::new(cast).target(&request.target).tensor("from", data).offset("from", request.offset).run()?;
    run.outputs.insert("to", model::with_one_nan(&run.outputs["to"]));
    expect(run, "to", model::with_one_nan(&expected))
}

#[cfg(test)]
mod tests {
    use sim::random::{self, Distribution};

    use super::*;

    fn casts_from(from: DType) -> impl Iterator<Item = Cast> {
        let narrow = [(DType::U32, 1), (DType::U32, 8), (DType::I32, 8), (DType::U32, 16), (DType::I32, 16)];
        let whole = DType::ALL.into_iter().filter(move |&to| to != from).map(move |to| Cast::new(from, to));
        whole.chain(narrow.map(|(to, bits)| Cast { from, to, bits }))
    }

    fn check_all(data: &HostTensor, offset: usize) {
        for cast in casts_from(data.dtype()) {
            let request = Request { offset, ..Request::new(cast.from, data.len()) };
            check(&request, data.clone(), cast).unwrap_or_else(|error| panic!("{cast:?}: {error}"));
        }
    }

    #[test]
    fn every_pair_of_types_agrees_with_the_host() {
        for from in DType::ALL {
            for (elements, offset) in [(0, 0), (1, 1), (7, 0), (301, 3)] {
                check_all(&Request::new(from, elements).data().unwrap(), offset);
                check_all(&model::awkward(from, elements, true), offset);
            }
            // Random bits reach every exponent.
            let noise = random::tensor(DType::U64, &[2000], Distribution::Uniform, 0).unwrap();
            let bits = HostTensor::build(from, &[2000], |bytes| {
                bytes.copy_from_slice(&noise.bytes()[..bytes.len()])
            });
            check_all(&bits.unwrap(), 0);
        }
    }

    #[test]
    fn ties_and_the_ends_of_each_type_are_exact() {
        let powers = (-1074..1024).filter(|exponent: &i32| exponent.abs() < 160 || exponent.abs() > 1019);
        let steps = [
            0.0,
            0.5,
            2f64.powi(-11),
            3.0 * 2f64.powi(-11),
            2f64.powi(-24),
            -(2f64.powi(-12)),
            -(2f64.powi(-25)),
        ];
        let centres = powers.flat_map(|exponent| steps.map(|step| (1.0 + step) * f64::from(exponent).exp2()));
        let doubles = Vec::from_iter(centres.flat_map(|x| [x, -x, x.next_up(), -x.next_down()]));
        check_all(&HostTensor::vector(&doubles), 0);
        check_all(&HostTensor::vector(&Vec::from_iter(doubles.iter().map(|&x| x as f32))), 0);
        let near = |x: i64| [x, x.wrapping_add(1), x.wrapping_sub(1)];
        let ties = [(1 << 60) + (1 << 7), (1 << 60) + (3 << 7), (1 << 60) + (1 << 36), -(1 << 53) - 1];
        let integers = Vec::from_iter(doubles.iter().map(|&x| x as i64).chain(ties).flat_map(near));
        check_all(&HostTensor::vector(&integers), 0);
        check_all(&HostTensor::vector(&Vec::from_iter(integers.iter().map(|&x| x as u64))), 0);
    }
}
