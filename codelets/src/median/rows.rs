//! `median_rows`: each worker selects the medians of whole rows.

use sim::BenchRun;
use sim::prelude::*;

use super::counting::{Column, Order, Test, Word, raise, with_bit};
use super::network;
use crate::keys::{Bits, elements_each, result_words, words_each};
use crate::model;
use crate::registry::{CheckError, Entry, Request, expect};

/// Pointers and lengths of the fields, and the exit.
pub(crate) const STATE_SLOTS: usize = 10;

/// How the median's key is found. None takes longer on any data than on other data without NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Selection {
    /// A network of minimums and maximums in registers, a row a trip. For tiny rows of up to 32 bits.
    Network,
    /// Count the elements below each element.
    Ranks,
    /// Settle a bit of the key at a time, by counting the elements below a trial key.
    Bisection,
}

/// Writes each row's element of `rank`, in [`words_each`] words, and its index under a stable sort.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct MedianRows {
    /// The type and the arithmetic.
    pub order: Order,
    /// The method.
    pub selection: Selection,
    /// Rows in `data`.
    pub rows: usize,
    /// Elements in each.
    pub len: usize,
    /// The position in sorted order of the element to select.
    pub rank: usize,
    /// The target's workers.
    pub workers: usize,
}

/// The fields `data`, `values` and `indices` for `rows` rows of `len`.
pub(crate) fn row_fields(dtype: DType, rows: usize, len: usize) -> Vec<Field> {
    vec![
        Field::input("data", dtype).len(rows * len).random(),
        Field::output("values", dtype).len(rows * elements_each(dtype)),
        Field::output("indices", DType::I32).len(rows),
    ]
}

impl MedianRows {
    fn stores_keys(&self) -> bool {
        self.order.stores_keys() && self.selection != Selection::Network
    }

    /// The index of a row's median.
    fn select(&self, w: &mut Worker, row: Column, scratch: Option<Span<u32, Write>>) -> Reg<u32> {
        if let Some(first) = first_nan(w, row) {
            return first;
        }
        let rank = w.constant(self.rank as u32);
        if let (Selection::Ranks, Bits::Pairs { .. }, Some(scratch)) = (self.selection, row.data, scratch) {
            return rank_pairs(w, row, rank, scratch);
        }
        let (mut keys, mut column) = (Vec::with_capacity(2), row);
        for _ in 0..self.order.key_words() {
            column = Column { word: keys.first().map_or(Word::High, |&high| Word::Low(high)), ..row }
                .prepared(w, scratch);
            let mut best = w.constant(self.order.lowest_key());
            let trials =
                if self.selection == Selection::Ranks { self.len } else { self.order.key_bits() as usize };
            w.each((0..trials).rev(), |w, trial| {
                let pivot = if self.selection == Selection::Ranks {
                    column.key_at(w, trial)
                } else {
                    with_bit(w, best, trial as u32)
                };
                let below = column.count(w, Test::Below(pivot));
                best = raise(w, best, pivot, below, rank);
            });
            keys.push(best);
        }
        let (column, key) = if keys.len() == 1 { column } else { row }.against(w, &keys);
        let below = column.count(w, Test::Below(key));
        let skip = w.isub(rank, below);
        column.position(w, Test::Equal(key), skip)
    }
}

/// The index of the 64-bit element that has `rank`. Comparing takes two words, so each pair is compared
/// once: an element moves up a place for each later one below it, which moves down a place in `moves`.
fn rank_pairs(w: &mut Worker, row: Column, rank: Reg<u32>, moves: Span<u32, Write>) -> Reg<u32> {
    let (Bits::Pairs { low, high }, len) = (row.data, row.data.len()) else {
        unreachable!("64-bit elements")
    };
    let (is_signed, most, zero) = (row.order.dtype == DType::I64, w.target().max_repeat_count, w.constant(0));
    let mut found = zero;
    w.each(0..len, |w, element| {
        let (our_low, our_high, index) =
            (w.load(low, element), w.load(high, element), w.constant(element as u32));
        let mut place = if element == 0 { zero } else { w.load(moves, element) };
        for start in (element + 1..len).step_by(most) {
            let later = start..len.min(start + most);
            place = w.fold(later.len(), place, |op, place| {
                let (low, high) = (op.load(low.slice(later.clone())), op.load(high.slice(later.clone())));
                let by_high = if is_signed { op.ilt(high, our_high) } else { op.ult(high, our_high) };
                let (same, by_low) = (op.ieq(high, our_high), op.ult(low, our_low));
                let is_below = op.select(same, by_low, by_high);
                let moved = if element == 0 { zero } else { op.load(moves.slice(later.clone())) };
                let moved = op.isub(moved, is_below);
                op.store(moves.slice(later.clone()), moved);
                op.iadd(place, is_below)
            });
        }
        let place = w.iadd(place, index);
        let is_median = w.ieq(place, rank);
        found = w.select(is_median, index, found);
    });
    found
}

/// The position of the first NaN, if there is one.
pub(crate) fn first_nan(w: &mut Worker, row: Column) -> Option<Reg<u32>> {
    let has_nan = row.order.dtype.is_float().then(|| row.has_nan(w))?;
    w.branch(has_nan).then(|| {
        let none = w.constant(0);
        row.position(w, Test::Nan, none)
    })
}

impl Vertex for MedianRows {
    fn name(&self) -> &'static str {
        "median_rows"
    }

    fn fields(&self) -> Vec<Field> {
        let mut fields = row_fields(self.order.dtype, self.rows, self.len);
        fields.extend(
            self.stores_keys()
                .then(|| Field::scratch("keys", DType::U32, self.workers.min(self.rows) * self.len)),
        );
        fields
    }

    fn run(&self, tile: &mut Tile) {
        let (dtype, len) = (self.order.dtype, self.len);
        let (data, values, indices) = (
            Bits::input(tile, "data", dtype),
            result_words(tile, "values", dtype),
            tile.output::<i32>("indices"),
        );
        let (scratch, words) = (self.stores_keys().then(|| tile.output::<u32>("keys")), words_each(dtype));
        tile.each_worker(|w| {
            w.add_slots("load the vertex state and exit", STATE_SLOTS);
            let mine = w.my_part(self.rows, 1);
            if mine.is_empty() {
                return;
            }
            let rows = Column::new(self.order, data.slice(mine.start * len..mine.end * len));
            let values = w.claim(values.slice(mine.start * words..mine.end * words));
            let indices = w.claim(indices.slice(mine.clone())).cast::<u32>();
            if self.selection == Selection::Network {
                return network::medians(w, rows, self.rank, values, indices);
            }
            let scratch = scratch.map(|scratch| w.claim(scratch.row(w.id(), len)));
            w.each(0..mine.len(), |w, row| {
                w.add_slots("find the row", 2);
                let column = rows.slice(row * len..(row + 1) * len);
                let index = self.select(w, column, scratch);
                column.data.copy(w, index, values.row(row, words));
                w.store(indices, row, index);
            });
        });
    }
}

pub(crate) const ENTRY: Entry = Entry {
    name: "median_rows",
    summary: "the median of each row, a row to a worker, by network or by counting (rows: --regions)",
    dtypes: &crate::registry::ALL_BUT_F64,
    has_uint_form: true,
    check,
};

fn check(request: &Request) -> Result<BenchRun, CheckError> {
    let (order, len) = (request.order(), request.row_len()?);
    let selection = match len {
        ..=9 if order.key_words() == 1 => Selection::Network,
        ..=16 => Selection::Ranks,
        _ => Selection::Bisection,
    };
    check_rows(
        request,
        MedianRows {
            order,
            selection,
            rows: request.regions,
            len,
            rank: (len - 1) / 2,
            workers: request.target.workers,
        },
    )
}

/// Compares a vertex's indices with those of a stable sort of each row.
pub(crate) fn check_rows(
    request: &Request,
    vertex: impl Vertex + Clone + 'static,
) -> Result<BenchRun, CheckError> {
    let (data, len) = (request.data()?, request.row_len()?);
    let median = |start: usize| model::median(&data, start..start + len);
    let expected = model::indices((0..data.len()).step_by(len).map(median));
    expect(request.bench(vertex, data).run()?, "indices", expected)
}

impl Request {
    pub(crate) fn order(&self) -> Order {
        Order { dtype: self.dtype, on_floats: self.dtype.is_float() && !self.uint }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn agrees_with_a_stable_sort() {
        super::ENTRY.sweep(&[(1, 3), (2, 7), (3, 7), (4, 7), (8, 20), (9, 20), (13, 7), (50, 7)]);
    }
}
