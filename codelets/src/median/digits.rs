//! `median_digits`: one tile's part of a round that settles a digit of a long row's median.

use sim::prelude::*;
use sim::{BenchRun, HostTensor};

use super::counting::{Column, Order, Test, Word, with_bit};
use super::rows::STATE_SLOTS;
use crate::entry::{CheckError, Entry, Request, expect};
use crate::histogram::tile_counts::{CountTypes, TileCounts};
use crate::keys::Bits;

/// Ranks that are counted in one pass. Each takes three of the main registers.
const RANKS_IN_A_PASS: usize = 2;

/// Some bits of one of an element's keys. Those above them are settled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Digit {
    /// 0 for the only or the high key, 1 for the low one.
    pub word: usize,
    /// The lowest of the bits.
    pub shift: u32,
    /// How many there are.
    pub bits: u32,
}

impl Digit {
    /// Whether nothing is settled before this digit, so that there is no state to read.
    pub(super) fn is_first(self, order: Order) -> bool {
        self.word == 0 && self.opens_word(order)
    }

    fn opens_word(self, order: Order) -> bool {
        self.shift + self.bits == order.key_bits()
    }

    /// The input field `keys`: what is settled of each key, with the other bits as in the lowest key.
    pub(crate) fn state_field(self, order: Order, ranks: usize) -> Option<Field> {
        (!self.is_first(order)).then(|| Field::input("keys", DType::U32).len(ranks * order.key_words()))
    }

    /// The least key that is still possible.
    pub(crate) fn floor(self, w: &mut Worker, order: Order, keys: Option<Span<u32>>) -> Reg<u32> {
        match keys {
            Some(keys) if !self.opens_word(order) => w.load(keys, self.word),
            _ => w.constant(order.lowest_key()),
        }
    }
}

/// Counts `data` by the value of a digit. Elements below every key still possible count as its lowest
/// value, and those above as its highest, so the rank that is sought never changes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct MedianDigits {
    /// The type and the arithmetic. Floats can only be compared for a digit of one bit.
    pub order: Order,
    /// The digit.
    pub digit: Digit,
    /// How many ranks are sought. Each has its own keys, and its own counts after those of the one before.
    pub ranks: usize,
    /// Where the counts go. For a digit of one bit, only the first is needed, and the second is 0.
    pub counts: TileCounts,
}

impl Vertex for MedianDigits {
    fn name(&self) -> &'static str {
        "median_digits"
    }

    fn fields(&self) -> Vec<Field> {
        let data = Field::input("data", self.order.dtype).random();
        [data]
            .into_iter()
            .chain(self.counts.fields())
            .chain(self.digit.state_field(self.order, self.ranks))
            .collect()
    }

    fn run(&self, tile: &mut Tile) {
        let (data, Digit { word, shift, bits }) = (Bits::input(tile, "data", self.order.dtype), self.digit);
        let keys = (!self.digit.is_first(self.order)).then(|| tile.input::<u32>("keys"));
        self.counts.run(tile, |w, bins| {
            w.add_slots("load the vertex state and exit", STATE_SLOTS);
            let column = super::shared::my_column(w, Column::new(self.order, data));
            // A low key depends on the high key that is sought, so each rank makes its own.
            let ranks = Vec::from_iter(self.each_rank(keys, bins));
            for ranks in ranks.chunks(if word == 1 || bits == 1 { 1 } else { RANKS_IN_A_PASS }) {
                let (keys, bins) = ranks[0];
                let word = keys.filter(|_| word == 1).map_or(Word::High, |keys| Word::Low(w.load(keys, 0)));
                let column = Column { word, ..column };
                if bits > 1 {
                    self.count_digits(w, column, ranks);
                    continue;
                }
                let floor = self.digit.floor(w, self.order, keys);
                let pivot = with_bit(w, floor, shift);
                let below = column.count(w, Test::Below(pivot));
                w.store(bins, 0, below);
            }
        });
    }
}

/// What is settled of one rank's keys, and its bins.
type Sought = (Option<Span<u32>>, Span<u32, Write>);

impl MedianDigits {
    pub(super) fn each_rank(
        &self,
        keys: Option<Span<u32>>,
        bins: Span<u32, Write>,
    ) -> impl Iterator<Item = Sought> {
        let sought = move |rank| {
            (keys.map(|keys| keys.row(rank, self.order.key_words())), bins.row(rank, 1 << self.digit.bits))
        };
        (0..self.ranks).map(sought)
    }

    /// One pass, which makes each element's key once for all of `ranks`.
    fn count_digits(&self, w: &mut Worker, column: Column, ranks: &[Sought]) {
        let (key_of, Digit { shift, bits, .. }) = (column.loader(w), self.digit);
        let counters = Vec::from_iter(ranks.iter().map(|&(keys, bins)| {
            let floor = self.digit.floor(w, self.order, keys);
            let lowest = w.sar(floor, shift as u16);
            (lowest, w.iadd(lowest, ((1 << bits) - 1) as u16), self.counts.types.incrementer(w, bins))
        }));
        w.each(column.data.repeats(w), |w, piece| {
            w.repeat(piece.len(), |op| {
                let key = key_of(op, piece);
                let digit = if shift > 0 { op.sar(key, shift as u16) } else { key };
                for &(lowest, highest, increment) in &counters {
                    let digit = op.imax(digit, lowest);
                    let digit = op.imin(digit, highest);
                    let bin = op.isub(digit, lowest);
                    increment(op, bin);
                }
            });
        });
    }
}

pub(crate) const ENTRY: Entry = Entry {
    name: "median_digits",
    summary: "counts elements by a digit of their keys: the sign here, or two bits in uint",
    dtypes: &[DType::F16, DType::F32, DType::I32, DType::I64],
    has_uint_form: true,
    check,
};

fn check(request: &Request) -> Result<BenchRun, CheckError> {
    let (order, data, bits) = (request.order(), request.data()?, if request.uint { 2 } else { 1 });
    let counts =
        TileCounts::new(&request.target, 1 << bits, CountTypes { inside: DType::U32, output: DType::U32 });
    let mut expected = vec![0u32; counts.width];
    for element in data.bytes().chunks(request.dtype.bytes()) {
        // The top two bits of an integer order it once the sign is flipped; a negative float's go backwards.
        let (top, is_zero) = (
            element[element.len() - 1] >> 6,
            element.iter().rev().skip(1).all(|&byte| byte == 0) && element[element.len() - 1] << 1 == 0,
        );
        let digit = if is_zero {
            2
        } else if request.dtype.is_float() && top >= 2 {
            3 - top
        } else {
            top ^ 2
        };
        expected[usize::from(digit) >> (2 - bits)] += u32::from(bits == 2 || digit < 2);
    }
    let vertex = MedianDigits {
        order,
        digit: Digit { word: 0, shift: order.key_bits() - bits, bits },
        ranks: 1,
        counts,
    };
    expect(request.bench(vertex, data).run()?, "counts", HostTensor::vector(&expected))
}

#[cfg(test)]
mod tests {
    #[test]
    fn counts_the_top_digit() {
        super::ENTRY.sweep(&[(1, 1), (7, 1), (200, 1)]);
    }
}
