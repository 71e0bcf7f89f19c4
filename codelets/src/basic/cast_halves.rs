//! Halves to floats and back, bit for bit. PopLibs sorts halves, and keeps their extremes, as floats.

use sim::prelude::*;
use sim::{BenchRun, HostTensor};

use super::casting::{cast_part, cast_workers};
use crate::entry::{CheckError, Entry, Request, expect};
use crate::model;

pub(crate) const WIDEN: Entry = Entry {
    name: "widen_halves",
    summary: "Casts halves to f32",
    dtypes: &[DType::F16],
    has_uint_form: false,
    check: |request| check(request, request.data()?, model::widened(request.data()?)),
};

pub(crate) const NARROW: Entry = Entry {
    name: "narrow_halves",
    summary: "Casts widened halves back to f16",
    dtypes: &[DType::F16],
    has_uint_form: false,
    check: |request| check(request, model::widened(request.data()?), request.data()?),
};

/// Casts `from` into `to`, two elements a trip.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CastHalves {
    narrows: bool,
    workers: Workers,
}

impl CastHalves {
    /// The vertex that makes `len` elements of `f16` from `f32`, or of `f32` from `f16`.
    pub fn to(dtype: DType, len: usize) -> Self {
        Self { narrows: dtype == DType::F16, workers: cast_workers(len) }
    }
}

impl Vertex for CastHalves {
    fn name(&self) -> &'static str {
        if self.narrows { NARROW.name } else { WIDEN.name }
    }

    fn fields(&self) -> Vec<Field> {
        let (from, to) = if self.narrows { (DType::F32, DType::F16) } else { (DType::F16, DType::F32) };
        vec![Field::input("from", from).aligned(), Field::output("to", to).len_of("from", 0).aligned()]
    }

    fn workers(&self) -> Workers {
        self.workers
    }

    fn run(&self, tile: &mut Tile) {
        if self.narrows { self.each_part(tile, narrow) } else { self.each_part(tile, widen) }
    }
}

impl CastHalves {
    fn each_part<A: Float, B: Float>(self, tile: &mut Tile, cast: fn(&mut Worker, Span<A>, Span<B, Write>)) {
        let (from, to) = (tile.input::<A>("from"), tile.output::<B>("to"));
        tile.each_worker(|w| {
            let part = cast_part(w, self.workers, from.len(), 2);
            let (to, longest) = (w.claim(to.slice(part.clone())), 2 * w.target().max_repeat_count);
            from.slice(part).chunks(longest).zip(to.chunks(longest)).for_each(|(from, to)| cast(w, from, to));
        });
    }
}

fn widen(w: &mut Worker, halves: Span<f16>, floats: Span<f32, Write>) {
    w.repeat_into(floats, |op| {
        let float = op.load_widened(halves);
        op.flag_nan(float);
        float
    });
    let saw_nan = w.invalid_flag();
    w.when(saw_nan, (), |w, ()| {
        w.each(0..halves.len(), |w, at| {
            let half = w.load(halves, at);
            let float = w.widen(half);
            let float = with_nan_payload(w, half, float);
            w.store(floats, at, float);
        });
    });
}

/// The chip's conversion gives one NaN for all, so this slow path moves a NaN's sign and payload by hand.
pub(crate) fn with_nan_payload(w: &mut Worker, half: Reg<f16>, float: Reg<f32>) -> Reg<f32> {
    let is_nan = w.not_equal(half, half);
    let is_nan = w.to_main(is_nan);
    w.when(is_nan, float, |w, _| {
        let bits = w.to_main(half);
        let top = w.shl(bits, 16);
        let spread = w.sar(top, 3);
        let bits = w.ior(spread, f32::INFINITY.to_bits());
        w.to_aux(bits)
    })
}

fn narrow(w: &mut Worker, floats: Span<f32>, halves: Span<f16, Write>) {
    let pairs = floats.len() / 2;
    let words = halves.slice(..2 * pairs).cast::<f32>();
    w.repeat(pairs, |op| {
        let [low, high] = op.load_pair(floats);
        // The aux pipe has a slot to spare, and a comparison flags a NaN.
        op.equal(low, high);
        let word = op.narrow_pair(low, high);
        op.store(words, word);
    });
    for last in 2 * pairs..floats.len() {
        let float = w.load(floats, last);
        w.equal(float, float);
        let half = w.narrow(float);
        w.store(halves, last, half);
    }
    let saw_nan = w.invalid_flag();
    w.when(saw_nan, (), |w, ()| restore_non_finite(w, floats, halves.cast()));
}

/// The chip narrows an infinity, and every NaN, to one NaN. This slow path moves their bits by hand.
fn restore_non_finite(w: &mut Worker, floats: Span<f32>, halves: Span<u16, Write>) {
    w.each(0..floats.len(), |w, at| {
        let bits = w.load(floats.cast::<u32>(), at);
        let unsigned = w.shl(bits, 1);
        let exponent = w.shr(unsigned, 24);
        let is_special = w.ieq(exponent, 0xff);
        w.when(is_special, (), |w, ()| {
            let (high, payload) = (w.shr(bits, 16), w.shr(bits, 13));
            let (sign, magnitude) = (w.iand(high, 0x8000), w.iand(payload, 0x7fff));
            let half = w.ior(sign, magnitude);
            w.store(halves, at, half);
        });
    });
}

fn check(request: &Request, from: HostTensor, to: HostTensor) -> Result<BenchRun, CheckError> {
    let bench = Bench::new(CastHalves::to(to.dtype(), to.len())).target(&request.target);
    expect(bench.tensor("from", from).offset("from", request.offset).run()?, "to", to)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_length_and_misalignment_is_right() {
        for (entry, len) in
            [WIDEN, NARROW].iter().flat_map(|entry| (0..30).chain([400]).map(move |len| (entry, len)))
        {
            let mut request = Request { offset: len % 4, ..Request::new(DType::F16, len) };
            request.target.max_repeat_count = 15;
            entry.run(&request).unwrap();
        }
    }

    #[test]
    fn every_half_comes_back_bit_for_bit() {
        let halves = HostTensor::vector(&(0..=u16::MAX).map(f16::from_bits).collect::<Vec<_>>());
        let there = Bench::new(CastHalves::to(DType::F32, halves.len()))
            .tensor("from", halves.clone())
            .run()
            .unwrap();
        check(&Request::new(DType::F16, halves.len()), there.outputs["to"].clone(), halves).unwrap();
    }
}
