//! `median_decide`: settles a digit of a long row's median from the whole row's counts.

use sim::prelude::*;
use sim::{BenchRun, HostTensor};

use super::counting::Order;
use super::digits::top_byte_counts;
use super::radix::{Digit, Table, finish};
use super::state::{State, settled_keys};
use crate::entry::{CheckError, Entry, Request, expect};
use crate::keys::LOWEST_KEY;
use crate::model;

/// Pointers of the fields, and the exit.
const STATE_SLOTS: usize = 6;

/// Finds the digit's value that holds element `rank`, from the summed `counts`, and writes `state` with it as
/// `new_state`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MedianDecide {
    /// The type of the row.
    pub order: Order,
    /// The digit.
    pub digit: Digit,
    /// The median's position in sorted order.
    pub rank: u32,
    /// The type of the counts of [`MedianDigits`](super::MedianDigits), or `None` for those of
    /// [`MedianPivots`](super::MedianPivots).
    pub table: Option<DType>,
}

impl MedianDecide {
    /// How many `counts` it takes.
    pub fn width(&self) -> usize {
        self.digit.bins() - usize::from(self.table.is_none())
    }
}

impl Vertex for MedianDecide {
    fn name(&self) -> &'static str {
        ENTRY.name
    }

    fn fields(&self) -> Vec<Field> {
        let counts = Field::input("counts", self.table.unwrap_or(DType::U32)).len(self.width());
        let mut fields = vec![
            if self.table == Some(DType::F32) { counts.aligned() } else { counts },
            Field::output("new_state", DType::U32).len(self.order.state_words()),
        ];
        fields.extend(State::field_before(self.order, self.digit));
        fields
    }

    fn workers(&self) -> Workers {
        Workers::One
    }

    fn run(&self, tile: &mut Tile) {
        let (Self { order, digit, .. }, in_floats) = (*self, self.table == Some(DType::F32));
        let bins = if in_floats { tile.input::<f32>("counts").cast() } else { tile.input("counts") };
        let (state, new_state) = (State::before(tile, order, digit), tile.output::<u32>("new_state"));
        tile.each_worker(|w| {
            w.add_slots("load the vertex state and exit", STATE_SLOTS);
            // Counts at pivots take in every element below them, and a table only those that match the state.
            let rank = match state.filter(|_| self.table.is_some()) {
                Some(state) => state.rank(w),
                None => w.constant(self.rank),
            };
            let (keys, table) = (settled_keys(w, state), (Table { bins, in_floats }, self.table.is_none()));
            let mut settled = digit.settle(w, (order, &keys), table, rank);
            if self.table.is_some() && digit.shift == 0 {
                settled = finish(w, order, settled);
            } else if let Some(state) = state.filter(|_| self.table.is_none()) {
                // The first count has more than the first value's elements, but that value changes no rank.
                let (floor, unchanged) = (digit.floor(w, order, &keys), state.rank(w));
                let is_first = w.ieq(settled[0], floor);
                settled[1] = w.select(is_first, unchanged, settled[1]);
            }
            let new_state = w.claim(new_state);
            let unsettled = std::iter::repeat_n(&settled[0], order.key_words() - digit.word);
            let words = keys[..digit.word].iter().chain(unsettled).chain([&settled[1]]);
            words.enumerate().for_each(|(at, &word)| w.store(new_state, at, word));
        });
    }
}

pub(crate) const ENTRY: Entry = Entry {
    name: "median_decide",
    summary: "picks the value of an 8-bit digit that holds a row's median, from the row's counts",
    dtypes: &[DType::F32, DType::I32, DType::U32],
    has_uint_form: true,
    check,
};

fn check(request: &Request) -> Result<BenchRun, CheckError> {
    let (data, len) = (request.data()?, request.row_len()? * request.regions);
    let top_of_key = |at: usize| {
        let bits = u32::from_ne_bytes(data.bytes()[4 * at..][..4].try_into().expect("a word"));
        let key = match request.dtype {
            DType::U32 => bits ^ LOWEST_KEY,
            DType::F32 if bits >= LOWEST_KEY => bits ^ !LOWEST_KEY,
            _ => bits,
        };
        key as i32 >> 24 << 24
    };
    let (rank, key) = ((len - 1) / 2, top_of_key(model::median(&data, 0..len)));
    let within = rank - (0..len).filter(|&at| top_of_key(at) < key).count();
    let (digit, counts) = (request.top_byte(), request.count_type());
    let vertex = MedianDecide { order: request.order(), digit, rank: rank as u32, table: Some(counts) };
    let run =
        Bench::new(vertex).target(&request.target).tensor("counts", top_byte_counts(&data, counts)).run()?;
    expect(run, "new_state", HostTensor::vector(&[key as u32, within as u32]))
}

#[cfg(test)]
mod tests {
    #[test]
    fn picks_the_top_byte_of_the_median() {
        super::ENTRY.sweep(&[(1, 1), (2, 1), (3, 1), (1000, 1)]);
    }
}
