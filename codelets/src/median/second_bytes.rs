//! `median_second_bytes`: the second digit of several ranks of a long row, in one pass over a tile's part.

use sim::prelude::*;
use sim::{BenchRun, HostTensor};

use super::board::my_piece;
use super::counting::{Column, Order};
use super::digits::add_tables;
use super::radix::{Digit, Table, top};
use super::rows::STATE_SLOTS;
use crate::entry::{CheckError, Entry, Request, expect};
use crate::keys::{Bits, result_words};

const BITS: u16 = 8;
const BINS: usize = 1 << BITS;

/// Does for all of `ranks` what [`MedianDigits`](super::MedianDigits) does for one, when a byte is settled and the
/// digit is the next. `state` and `counts` have those of each rank in turn.
///
/// An element's first byte picks a word of a map, whose exclusive or with its first two bytes is its bin. So the pass
/// takes as long for any number of ranks. Those that share a first byte share a table, and a last one takes the rest.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct MedianSecondBytes {
    /// The type, of at most 32 bits, and the arithmetic.
    pub order: Order,
    /// The type of the counts: `f32` or `u32`.
    pub counts: DType,
    /// How many ranks are sought, which is fewer than 256.
    pub ranks: usize,
    /// The target's workers.
    pub workers: usize,
}

impl MedianSecondBytes {
    /// The digit that it counts, if it takes the type.
    pub fn digit(order: Order) -> Option<Digit> {
        let bits = u32::from(BITS);
        (order.key_words() == 1).then(|| Digit { word: 0, shift: order.key_bits() - 2 * bits, bits })
    }

    fn own_words(&self) -> usize {
        (self.ranks + 1) * BINS
    }

    /// The first byte of one rank's elements, and that over the byte which puts their second in order.
    fn pattern(&self, w: &mut Worker, states: Span<u32>, rank: usize) -> [Reg<u32>; 2] {
        let (digit, key) =
            (Self::digit(self.order).expect("one word"), w.load(states, rank * self.order.state_words()));
        let pattern = digit.pattern(w, self.order, &[key]).high;
        let both = w.shr(pattern, digit.shift as u16);
        [w.shr(both, BITS), both]
    }
}

impl Vertex for MedianSecondBytes {
    fn name(&self) -> &'static str {
        ENTRY.name
    }

    fn fields(&self) -> Vec<Field> {
        vec![
            Field::input("data", self.order.dtype).random(),
            Field::input("state", DType::U32).len(self.ranks * self.order.state_words()),
            Field::output("counts", self.counts).len(self.ranks * BINS).aligned(),
            Field::scratch("tables", DType::U32, self.workers * self.own_words()),
            Field::scratch("map", DType::U32, BINS),
        ]
    }

    fn run(&self, tile: &mut Tile) {
        let row = Column::new(self.order, Bits::input(tile, "data", self.order.dtype));
        let (states, counts) = (tile.input::<u32>("state"), result_words(tile, "counts", self.counts));
        let [tables, map] = ["tables", "map"].map(|name| tile.output::<u32>(name));
        let (in_floats, most_trips) = (self.counts == DType::F32, tile.target().max_repeat_count);
        let own = |w: &mut Worker| Table { bins: w.claim(tables.row(w.id(), self.own_words())), in_floats };
        tile.each_worker(|w| {
            w.add_slots("load the vertex state and exit", STATE_SLOTS);
            own(w).clear(w);
            let mine = w.my_part(BINS, 1);
            let (first, map) = (w.constant((mine.start * BINS) as u32), w.claim(map.slice(mine)));
            w.fold(map.len(), first, |op, byte| {
                if map.len() > most_trips {
                    op.long();
                }
                let to_the_rest = op.ixor(byte, (self.ranks * BINS) as u32);
                op.store(map, to_the_rest);
                op.iadd(byte, BINS as u16)
            });
        });
        tile.each_worker(|w| {
            w.each((0..self.ranks).take(if w.id() == 0 { self.ranks } else { 0 }), |w, rank| {
                let ([byte, pattern], map) = (self.pattern(w, states, rank), w.claim(map));
                let to_its_own = w.ixor(pattern, (rank * BINS) as u32);
                w.store(map, byte, to_its_own);
            });
        });
        tile.each_worker(|w| {
            let (data, map, increment) = (my_piece(w, row).data, w.share(map), own(w).incrementer(w));
            let (bytes, halves) = top::<u8, _>(data).zip(top::<u16, _>(data)).expect("one word");
            w.repeat(data.len(), |op| {
                if data.len() > most_trips {
                    op.long();
                }
                let (byte, half) = (op.load(bytes), op.load(halves));
                let to_bin = op.load_at(map, byte);
                let bin = op.ixor(half, to_bin);
                increment(op, bin);
            });
        });
        tile.each_worker(|w| {
            let (map, tables) = (w.share(map), w.share(tables));
            w.each(0..self.ranks, |w, rank| {
                let [byte, pattern] = self.pattern(w, states, rank);
                let to_bin = w.load(map, byte);
                let start = w.ixor(to_bin, pattern);
                let tables = w.slice_at(tables, start, tables.len() - self.ranks * BINS);
                add_tables(w, (tables, self.own_words()), counts.row(rank, BINS), in_floats);
            });
        });
    }
}

pub(crate) const ENTRY: Entry = Entry {
    name: "median_second_bytes",
    summary: "counts by their second byte the elements that have each of some first bytes (how many: --levels)",
    dtypes: &[DType::I32],
    has_uint_form: false,
    check,
};

fn check(request: &Request) -> Result<BenchRun, CheckError> {
    let (order, data, len) = (request.order(), request.data()?, request.row_len()?);
    let (elements, ranks) = (data.values::<i32>().unwrap_or_default(), request.levels.clamp(1, 16));
    let (mut states, mut expected) = (Vec::new(), vec![0u32; ranks * BINS]);
    for (rank, counts) in expected.chunks_mut(BINS).enumerate() {
        let byte = elements[rank % len] >> 24;
        states.extend([(byte << 24) as u32, 0]);
        elements.iter().filter(|&x| x >> 24 == byte).for_each(|x| counts[(x >> 16) as usize % BINS] += 1);
    }
    let vertex = MedianSecondBytes { order, counts: DType::U32, ranks, workers: request.target.workers };
    expect(
        request.bench(vertex, data).input("state", &states).run()?,
        "counts",
        HostTensor::vector(&expected),
    )
}

#[cfg(test)]
mod tests {
    #[test]
    fn counts_for_each_first_byte() {
        super::ENTRY.sweep(&[(1, 1), (2, 5), (3000, 3)]);
    }
}
