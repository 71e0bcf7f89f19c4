//! `median_rows`: each worker selects the medians of whole rows.

use std::ops::Range;

use sim::BenchRun;
use sim::prelude::*;

use super::census::below;
use super::comparators::Network;
use super::counting::{Best, Column, Order, Test, Word, with_bit};
use super::find::find;
use super::{LONGEST_IN_LANES, ROWS_IN_A_GROUP, Windows, lanes, network, row_digits};
use crate::entry::{CheckError, Entry, Request, expect};
use crate::keys::{Bits, elements_each, result_words, words_each};
use crate::model;

/// Pointers and lengths of the fields, and the exit.
pub(crate) const STATE_SLOTS: usize = 10;

/// How the median's key is found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Selection {
    /// A network of minimums and maximums in registers, a row a trip. For tiny rows of up to 32 bits.
    Network,
    /// The same with a row in each of a vector's so many lanes. For halves that are compared as floats.
    Lanes(usize),
    /// Count the elements below each element.
    Ranks,
    /// Settle a bit of the key at a time, by counting the elements below a trial key.
    Bisection,
    /// Settle a digit at a time, in a table of counts of this type. For elements of 32 or 64 bits.
    Digits(DType),
}

/// Writes each row's elements of `ranks`, in [`words_each`] words each, and their indices under a stable sort.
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
    /// The positions in sorted order of the elements to select.
    pub ranks: Vec<usize>,
    /// How the rows lie in `data`, unless that is end to end.
    pub windows: Option<Windows>,
    /// The target's workers.
    pub workers: usize,
}

/// The fields `data`, `values` and `indices`.
pub(crate) fn row_fields(dtype: DType, elements: usize, results: usize) -> Vec<Field> {
    vec![
        Field::input("data", dtype).len(elements).random(),
        Field::output("values", dtype).len(results * elements_each(dtype)),
        Field::output("indices", DType::I32).len(results),
    ]
}

impl MedianRows {
    fn stores_keys(&self) -> bool {
        self.order.stores_keys() && matches!(self.selection, Selection::Ranks | Selection::Bisection)
    }

    /// Words that a worker needs for itself: for keys, for columns, or for a table and then a list of elements.
    fn scratch_len(&self) -> Option<usize> {
        match self.selection {
            Selection::Digits(_) => Some(row_digits::scratch_words(self.order, self.len)),
            Selection::Lanes(lanes) => {
                let rows = self.windows.as_ref().map_or(self.rows.div_ceil(self.workers), Windows::batch);
                Some(lanes::Columns::words(rows, self.len, lanes))
            }
            _ => self.stores_keys().then_some(self.len),
        }
    }

    /// Hands `found` the number of each rank, and the index of its element.
    fn select(
        &self,
        w: &mut Worker,
        row: Column,
        scratch: Option<Span<u32, Write>>,
        found: impl Fn(&mut Worker, usize, Reg<u32>),
    ) {
        if let Some(first) = first_nan(w, row) {
            return (0..self.ranks.len()).for_each(|number| found(w, number, first));
        }
        let ranks = Vec::from_iter(self.ranks.iter().map(|&rank| w.constant(rank as u32)));
        if let (Selection::Ranks, Bits::Pairs { .. }, Some(scratch)) = (self.selection, row.data, scratch) {
            for (number, &rank) in ranks.iter().enumerate() {
                let index = rank_pairs(w, row, rank, scratch);
                found(w, number, index);
            }
            return;
        }
        if let (Selection::Digits(counts), Some(scratch)) = (self.selection, scratch) {
            return row_digits::select(w, row, &ranks, counts, scratch, found);
        }
        let column = row.prepared(w, scratch);
        for (number, (mut best, &rank)) in self.keys(w, column, &ranks).into_iter().zip(&ranks).enumerate() {
            let mut column = column;
            if self.order.key_words() > 1 {
                let lows = Column { word: Word::Low(best.key), ..row }.prepared(w, scratch);
                let keys = [best.key, self.keys(w, lows, &[rank])[0].key];
                (column, best.key) = row.against(w, &keys);
                best.below = below(w, row, &keys);
            }
            let skip = w.isub(rank, best.below);
            let index = find(w, column, Test::Equal(best.key), skip);
            found(w, number, index);
        }
    }

    /// The key of each rank. Counting below an element serves every rank, but each has its own bits to settle.
    fn keys(&self, w: &mut Worker, column: Column, ranks: &[Reg<u32>]) -> Vec<Best> {
        let is_ranked = self.selection == Selection::Ranks;
        let (trials, together) =
            if is_ranked { (self.len, ranks.len()) } else { (self.order.key_bits() as usize, 1) };
        let mut all = vec![Best::lowest(w, self.order); ranks.len()];
        for (bests, ranks) in all.chunks_mut(together).zip(ranks.chunks(together)) {
            w.each((0..trials).rev(), |w, trial| {
                let pivot =
                    if is_ranked { column.key_at(w, trial) } else { with_bit(w, bests[0].key, trial as u32) };
                let below = column.count(w, Test::Below(pivot));
                bests
                    .iter_mut()
                    .zip(ranks)
                    .for_each(|(best, &rank)| *best = best.raised(w, pivot, below, rank));
            });
        }
        all
    }

    /// A network for each rank, if that is the method.
    fn networks(&self, target: &sim::Target) -> Vec<Network> {
        let registers = match self.selection {
            Selection::Network => target.aux_registers,
            Selection::Lanes(_) => lanes::vector_registers(target),
            _ => return Vec::new(),
        };
        self.ranks.iter().map(|&rank| Network::new(self.len, rank, registers)).collect()
    }

    /// Writes the results of some rows that lie end to end.
    fn select_rows(
        &self,
        w: &mut Worker,
        (data, networks): (Bits, &[Network]),
        scratch: Option<Span<u32, Write>>,
        [values, indices]: [Span<u32, Write>; 2],
    ) {
        let (rows, len, each) = (Column::new(self.order, data), self.len, self.ranks.len());
        if let (Selection::Lanes(_), Some(scratch)) = (self.selection, scratch) {
            return lanes::medians(w, rows, networks, scratch, [values, indices]);
        } else if self.selection == Selection::Network {
            for (number, network) in networks.iter().enumerate() {
                let [values, indices] =
                    [values, indices].map(|results| results.slice(number..).step_by(each));
                network::medians(w, rows, network, values, indices);
            }
            return;
        }
        w.each(0..data.len() / len, |w, row| {
            w.add_slots("find the row", 2);
            let column = rows.slice(row * len..(row + 1) * len);
            self.select(w, column, scratch, |w, number, index| {
                column.data.copy(w, index, values.row(row * each + number, words_each(self.order.dtype)));
                w.store(indices, row * each + number, index);
            });
        });
    }

    /// The elements of the windows that a worker copies out at a time, in whole words.
    fn unfolded_len(&self, windows: &Windows) -> usize {
        (windows.batch() * self.len).next_multiple_of(2)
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
        find(w, row, Test::Nan, none)
    })
}

impl Vertex for MedianRows {
    fn name(&self) -> &'static str {
        "median_rows"
    }

    fn fields(&self) -> Vec<Field> {
        let elements = self.windows.as_ref().map_or(self.rows * self.len, Windows::elements);
        let mut fields = row_fields(self.order.dtype, elements, self.rows * self.ranks.len());
        if matches!(self.selection, Selection::Lanes(_)) && self.windows.is_none() {
            fields[0] = fields[0].aligned();
        }
        let unfolded = |windows| self.workers.min(self.rows) * self.unfolded_len(windows);
        fields.extend(
            self.windows
                .iter()
                .map(|windows| Field::scratch("unfolded", self.order.dtype, unfolded(windows))),
        );
        let scratch = |len| Field::scratch("own", DType::U32, self.workers.min(self.rows) * len);
        fields.extend(self.scratch_len().map(scratch));
        fields
    }

    fn run(&self, tile: &mut Tile) {
        let (dtype, len) = (self.order.dtype, self.len);
        let (data, values, indices) = (
            Bits::input(tile, "data", dtype),
            result_words(tile, "values", dtype),
            tile.output::<i32>("indices"),
        );
        let (scratch, words) =
            (self.scratch_len().map(|len| (tile.output::<u32>("own"), len)), words_each(dtype));
        let windows = self.windows.as_ref().map(|windows| (windows, Bits::output(tile, "unfolded", dtype)));
        let networks = &self.networks(tile.target())[..];
        tile.each_worker(|w| {
            w.add_slots("load the vertex state and exit", STATE_SLOTS);
            let mine = w.my_part(
                self.rows,
                if matches!(self.selection, Selection::Lanes(_)) { ROWS_IN_A_GROUP } else { 1 },
            );
            if mine.is_empty() {
                return;
            }
            let scratch = scratch.map(|(all, len)| w.claim(all.row(w.id(), len)));
            let results = |w: &mut Worker, rows: Range<usize>| {
                let Range { start, end } = rows.start * self.ranks.len()..rows.end * self.ranks.len();
                [w.claim(values.slice(start * words..end * words)), w.claim(indices.slice(start..end)).cast()]
            };
            let Some((windows, unfolded)) = windows else {
                let results = results(w, mine.clone());
                return self.select_rows(
                    w,
                    (data.slice(mine.start * len..mine.end * len), networks),
                    scratch,
                    results,
                );
            };
            let room = self.unfolded_len(windows);
            let unfolded = unfolded.slice(w.id() * room..(w.id() + 1) * room).claim(w);
            w.each(windows.batches(mine), |w, batch| {
                let (rows, results) = (windows.unfold(w, data, batch.clone(), unfolded), results(w, batch));
                self.select_rows(w, (rows, networks), scratch, results);
            });
        });
    }
}

pub(crate) const ENTRY: Entry = Entry {
    name: "median_rows",
    summary: "the median of each row, a row to a worker, by network or by counting (rows: --regions)",
    dtypes: &crate::entry::ALL_BUT_F64,
    has_uint_form: true,
    check,
};

fn check(request: &Request) -> Result<BenchRun, CheckError> {
    let (order, len) = (request.order(), request.row_len()?);
    let suits_lanes = order.on_floats && order.key_bits() == 16 && request.regions > 8 && request.offset == 0;
    let selection = match len {
        ..=LONGEST_IN_LANES if suits_lanes => Selection::Lanes(request.target.lanes(DType::F16)),
        ..=9 if order.key_words() == 1 => Selection::Network,
        ..=16 => Selection::Ranks,
        64.. if order.key_bits() == 32 => Selection::Digits(request.count_type()),
        _ => Selection::Bisection,
    };
    check_rows(
        request,
        MedianRows {
            order,
            selection,
            rows: request.regions,
            len,
            ranks: vec![(len - 1) / 2],
            windows: None,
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
        super::ENTRY.sweep(&[
            (1, 3),
            (2, 7),
            (3, 7),
            (4, 7),
            (8, 20),
            (9, 20),
            (9, 999),
            (13, 7),
            (13, 30),
            (50, 7),
            (99, 7),
            (131, 30),
            (301, 2),
        ]);
    }
}
