//! `median_decide`: settles a digit of a long row's median from the whole row's counts.

use sim::prelude::*;
use sim::{BenchRun, HostTensor};

use super::counting::Order;
use super::digits::Digit;
use crate::entry::{CheckError, Entry, Request, expect};

/// Pointers of the fields, and the exit.
const STATE_SLOTS: usize = 6;

/// Finds the digit's value that holds element `rank`, from the summed `counts` of
/// [`MedianDigits`](super::digits::MedianDigits), and writes `keys` with it as `new_keys`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct MedianDecide {
    /// The type of the row.
    pub order: Order,
    /// The digit.
    pub digit: Digit,
    /// The median's position in sorted order.
    pub rank: u32,
}

impl Vertex for MedianDecide {
    fn name(&self) -> &'static str {
        "median_decide"
    }

    fn fields(&self) -> Vec<Field> {
        let counts = Field::input("counts", DType::U32).len((1 << self.digit.bits) - 1);
        [counts, Field::output("new_keys", DType::U32).len(self.order.key_words())]
            .into_iter()
            .chain(self.digit.state_field(self.order, 1))
            .collect()
    }

    fn workers(&self) -> Workers {
        Workers::One
    }

    fn run(&self, tile: &mut Tile) {
        let (counts, new_keys) = (tile.input::<u32>("counts"), tile.output::<u32>("new_keys"));
        let keys = (!self.digit.is_first(self.order)).then(|| tile.input::<u32>("keys"));
        tile.each_worker(|w| {
            w.add_slots("load the vertex state and exit", STATE_SLOTS);
            // The digit is the highest value, less one for each lower value that the rank is within.
            let mut state = (w.constant(self.rank), w.constant(counts.len() as u32));
            for piece in counts.chunks(w.target().max_repeat_count) {
                state = w.fold(piece.len(), state, |op, (left, digit)| {
                    let count = op.load(piece);
                    let left = op.isub(left, count);
                    let is_within = op.sar(left, 31);
                    (left, op.iadd(digit, is_within))
                });
            }
            let (digit, floor) =
                (w.shl(state.1, self.digit.shift as u16), self.digit.floor(w, self.order, keys));
            let (key, new_keys) = (w.iadd(floor, digit), w.claim(new_keys));
            for word in 0..new_keys.len() {
                let kept = keys.filter(|_| word < self.digit.word).map_or(key, |keys| w.load(keys, word));
                w.store(new_keys, word, kept);
            }
        });
    }
}

pub(crate) const ENTRY: Entry = Entry {
    name: "median_decide",
    summary: "picks the value of an 8-bit digit that holds a row's median, from the row's counts",
    dtypes: &[DType::I32],
    has_uint_form: false,
    check,
};

fn check(request: &Request) -> Result<BenchRun, CheckError> {
    let (data, len) = (request.data()?, request.row_len()?);
    let mut row = data.values::<i32>().unwrap_or_default()[..len].to_vec();
    let mut counts = [0u32; 256];
    row.iter().for_each(|&x| counts[((x >> 24) + 128) as usize] += 1);
    row.sort_unstable();
    let vertex = MedianDecide {
        order: request.order(),
        digit: Digit { word: 0, shift: 24, bits: 8 },
        rank: (len as u32 - 1) / 2,
    };
    let run = Bench::new(vertex)
        .target(&request.target)
        .input("counts", &counts[..255])
        .offset("counts", request.offset)
        .run()?;
    expect(run, "new_keys", HostTensor::vector(&[(row[(len - 1) / 2] >> 24 << 24) as u32]))
}

#[cfg(test)]
mod tests {
    #[test]
    fn picks_the_top_byte_of_the_median() {
        super::ENTRY.sweep(&[(1, 1), (2, 1), (3, 1), (1000, 1)]);
    }
}
