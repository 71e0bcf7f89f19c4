//! Casts between the 32-bit types that counts are kept in.

use sim::BenchRun;
use sim::prelude::*;

use super::casting::{cast_part, cast_workers, convert, spans};
use super::matrix::{counts_as, seeded_counts};
use crate::entry::{CheckError, Entry, Request, expect};

/// Casts `from` into `to`, each `f32`, `i32` or `u32`. Floats truncate and integers keep their bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CastCounts {
    from: DType,
    to: DType,
    workers: Workers,
}

pub(crate) const TO_INT: Entry = Entry {
    name: "cast_to_int",
    summary: "Casts counts to i32",
    dtypes: &[DType::F32, DType::U32],
    has_uint_form: false,
    check: |request| check(request, DType::I32),
};

pub(crate) const TO_UNSIGNED: Entry = Entry {
    name: "cast_to_unsigned",
    summary: "Casts counts to u32",
    dtypes: &[DType::F32, DType::I32],
    has_uint_form: false,
    check: |request| check(request, DType::U32),
};

pub(crate) const TO_FLOAT: Entry = Entry {
    name: "cast_to_float",
    summary: "Casts counts to f32",
    dtypes: &[DType::U32, DType::I32],
    has_uint_form: false,
    check: |request| check(request, DType::F32),
};

impl CastCounts {
    /// The vertex for `len` elements.
    pub fn new(from: DType, to: DType, len: usize) -> Self {
        Self { from, to, workers: cast_workers(len) }
    }
}

impl Vertex for CastCounts {
    fn name(&self) -> &'static str {
        match self.to {
            DType::I32 => TO_INT.name,
            DType::U32 => TO_UNSIGNED.name,
            _ => TO_FLOAT.name,
        }
    }

    fn fields(&self) -> Vec<Field> {
        vec![Field::input("from", self.from), Field::output("to", self.to).len_of("from", 0)]
    }

    fn workers(&self) -> Workers {
        self.workers
    }

    fn run(&self, tile: &mut Tile) {
        // Conversions work in the aux file, so every type is loaded and stored as a float.
        let (from, to) = spans::<f32, f32>(tile, self.from, self.to);
        tile.each_worker(|w| {
            let part = cast_part(w, self.workers, from.len(), 1);
            let (to, most) = (w.claim(to.slice(part.clone())), w.target().max_repeat_count);
            for (from, to) in from.slice(part).chunks(most).zip(to.chunks(most)) {
                w.repeat(from.len(), |op| {
                    let x = op.load(from);
                    let x = convert(op, x, self.from, self.to);
                    op.store(to, x);
                });
            }
        });
    }
}

fn check(request: &Request, to: DType) -> Result<BenchRun, CheckError> {
    let counts = seeded_counts(request)?;
    let from = counts_as(request.dtype, &counts);
    let bench = Bench::new(CastCounts::new(request.dtype, to, counts.len())).target(&request.target);
    expect(bench.tensor("from", from).offset("from", request.offset).run()?, "to", counts_as(to, &counts))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_cast_keeps_its_counts() {
        [TO_INT, TO_UNSIGNED, TO_FLOAT].iter().for_each(|entry| super::super::matrix::sweep(entry, &[1]));
    }

    #[test]
    fn a_large_count_rounds_to_even() {
        let bench = Bench::new(CastCounts::new(DType::U32, DType::F32, 2));
        let run = bench.input("from", &[(1 << 24) + 1, u32::MAX]).run().unwrap();
        assert_eq!(run.output::<f32>("to"), [16_777_216.0, 4_294_967_296.0]);
    }
}
