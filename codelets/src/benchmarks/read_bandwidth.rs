//! Reads an array at one load a slot, with loads of three widths.

use sim::prelude::*;
use sim::{BenchRun, HostTensor};

use super::blocks::for_my_blocks;
use super::exact_data::whole_numbers;
use crate::entry::{CheckError, Entry, Request, expect};

pub(crate) const ENTRY: Entry = Entry {
    name: "read_bandwidth",
    summary: "Looks for a NaN or an infinity as fast as tile memory can be read.",
    dtypes: &[DType::F32],
    has_uint_form: false,
    check: |request| check(LoadWidth::TwoVectors, request),
};

/// What one load instruction reads.
#[derive(Clone, Copy, Debug, Hash)]
pub enum LoadWidth {
    /// 32 bits.
    Word,
    /// 64 bits on real chips.
    Vector,
    /// 128 bits on real chips.
    TwoVectors,
}

/// Sets each worker's element of `flags` to 1 if the sum of its part of `data` is not finite, else to 0.
#[derive(Clone, Hash)]
pub struct ReadBandwidth(pub LoadWidth);

impl Vertex for ReadBandwidth {
    fn name(&self) -> &'static str {
        ENTRY.name
    }

    fn fields(&self) -> Vec<Field> {
        let data = Field::input("data", DType::F32).aligned();
        vec![
            if matches!(self.0, LoadWidth::TwoVectors) { data.interleaved() } else { data },
            Field::output("flags", DType::U32),
        ]
    }

    fn run(&self, tile: &mut Tile) {
        let (data, flags) = (tile.input::<f32>("data"), tile.output::<u32>("flags"));
        let vector = tile.target().lanes(DType::F32);
        let lanes = match self.0 {
            LoadWidth::Word => 1,
            LoadWidth::Vector => vector,
            LoadWidth::TwoVectors => 2 * vector,
        };
        tile.each_worker(|w| {
            for_my_blocks(w, (data.len(), lanes), 2, |w, block| self.read(w, data.slice(block), vector));
            let flag = match self.0 {
                LoadWidth::TwoVectors => w.saw_non_finite(),
                _ => sum_is_not_finite(w),
            };
            let mine = w.claim(flags.row(w.id(), 1));
            w.store(mine, 0, flag);
        });
    }
}

impl ReadBandwidth {
    fn read(&self, w: &mut Worker, block: Span<f32>, vector: usize) {
        match self.0 {
            LoadWidth::Word => w.repeat(block.len(), |op| {
                let x = op.load(block);
                op.accumulate(x);
            }),
            LoadWidth::Vector => w.repeat_over(block, |op, x| op.accumulate(x)),
            LoadWidth::TwoVectors => {
                let whole = block.len() / (2 * vector) * (2 * vector);
                w.repeat_over(block.slice(..whole).wide(), |op, x| op.watch(x));
                w.jump();
                if whole < block.len() {
                    w.repeat_over(block.slice(whole..), |op, x| op.watch(x));
                }
            }
        }
    }
}

fn sum_is_not_finite(w: &mut Worker) -> Reg<u32> {
    let sum = w.take_sum();
    let zero_or_nan = w.sub(sum, sum);
    let mask = w.not_equal(zero_or_nan, zero_or_nan);
    let mask = w.to_main(mask);
    w.iand(mask, 1)
}

/// Only the first worker is given an infinity, near the end of its part.
fn check(width: LoadWidth, request: &Request) -> Result<BenchRun, CheckError> {
    let (mut data, workers) = (whole_numbers(request, 0)?, request.target.workers);
    let mut flags = vec![0u32; workers];
    if let Some(element) = data[..request.elements.div_ceil(workers)].last_mut() {
        (*element, flags[0]) = (f32::INFINITY, 1);
    }
    let bench = Bench::new(ReadBandwidth(width)).target(&request.target).offset("data", request.offset);
    expect(bench.input("data", &data).output("flags", workers).run()?, "flags", HostTensor::vector(&flags))
}

#[test]
fn every_width_takes_one_slot_a_load() {
    let word = Entry { check: |request| check(LoadWidth::Word, request), ..ENTRY };
    let vector = Entry { check: |request| check(LoadWidth::Vector, request), ..ENTRY };
    for (entry, slots_a_trip) in [(word, 1.0), (vector, 1.0), (ENTRY, 0.5)] {
        assert_eq!(super::exact_data::sweep(&entry, 1), Some(slots_a_trip));
    }
}
