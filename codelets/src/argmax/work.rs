//! How the workers of `argmax_rows` go through their pieces of rows, and combine what they find.

use std::cell::Cell;
use std::ops::Range;

use sim::Parameter;
use sim::prelude::*;

use super::layout::{Extents, Rows, Sharing};
use super::rows::ArgmaxRows;
use super::scan::Scan;
use super::task::{More, Piece, Sink};
use super::{nan, tiny};
use crate::keys::{Bits, result_words, words_each};

/// Fetching the address of a piece, its length and the address of its winner, and going to the code that suits the length.
/// They are in the work list or, if workers take whole rows, in the vertex's state.
const PIECE_SLOTS: usize = 5;
/// Fetching the length of a piece's blocks, their number, the start of the last, and how many elements lie outside them.
const BLOCKS_SLOTS: usize = 4;
/// Stepping on to a further whole row, and to the place of its winner. For skewed rows, the second is spelled out.
const NEXT_ROW_SLOTS: usize = 2;
/// Workers go in step, so their times are known. The first reads how long it must wait for the slowest, and starts a
/// repeat of that many empty bundles.
const WAIT_SLOTS: usize = 3;
/// A worker that meets a NaN is late, so each place starts as a value that wins, and the first worker tries again if that
/// is what it finds. Where it tests its own invalid flag, that stands for these slots.
const LATENESS_SLOTS: usize = 3;
/// The first worker combines a second row too, with no meeting, if two partials take no more slots than this.
const CHEAP_PARTIALS_SLOTS: usize = 8;

#[derive(Clone, Copy)]
enum Data {
    Elements(Bits, Parameter),
    Partials(Span<u32>),
}

/// A running vertex, with its fields.
struct Run<'v> {
    vertex: &'v ArgmaxRows,
    data: Data,
    skew: Option<Parameter>,
    partials: Span<u32, Unclaimed>,
    indices: Span<u32, Unclaimed>,
    values: Option<Span<u32, Unclaimed>>,
}

pub(super) fn run(vertex: &ArgmaxRows, tile: &mut Tile) {
    let dtype = vertex.task.goal.dtype;
    let run = Run {
        vertex,
        data: match vertex.combines {
            true => Data::Partials(tile.input("data")),
            false => Data::Elements(Bits::input(tile, "data", dtype), tile.parameter("first_index")),
        },
        skew: vertex.rows.is_skewed().then(|| tile.parameter("skew")),
        partials: tile.output("partials"),
        indices: tile.output::<i32>("indices").cast(),
        values: vertex.task.keeps_values.then(|| result_words(tile, "values", dtype)),
    };
    match (vertex.rows, vertex.sharing) {
        (Rows::Consecutive { first, len }, Sharing::ByElement) => {
            run.by_element(tile, Extents { first, len, elements: vertex.elements });
        }
        _ => tile.each_worker(|w| run.by_row(w)),
    }
}

impl Run<'_> {
    /// Every `pitch`th element in `range`. The first has the index `origin`, and more if its row `continues` from
    /// another tile.
    fn piece(&self, range: Range<usize>, pitch: usize, origin: usize, continues: bool) -> Piece {
        match self.data {
            Data::Elements(data, first) => Piece::Elements {
                data: data.slice(range).column(0, pitch),
                origin: origin as u32,
                more: continues.then_some(More::Parameter(first)),
            },
            Data::Partials(words) => Piece::Partials { words: self.some_partials(words, range), pitch },
        }
    }

    fn some_partials<A>(&self, all: Span<u32, A>, range: Range<usize>) -> Span<u32, A> {
        let words = self.vertex.task.partial_words();
        all.slice(range.start * words..range.end * words)
    }

    /// Whether the first row may have started on another tile.
    fn continues(&self, row: usize) -> bool {
        row == 0 && !self.vertex.finished.contains(&0)
    }

    fn sink(&self, row: usize) -> Sink {
        let ArgmaxRows { task, finished, .. } = self.vertex;
        if !finished.contains(&row) {
            let partial = if row < finished.start { row } else { row - finished.len() };
            return Sink::Partial(self.partials.row(partial, task.partial_words()));
        }
        let result = row - finished.start;
        let value = self.values.map(|values| values.row(result, words_each(task.goal.dtype)));
        Sink::Result { index: self.indices.row(result, 1), value }
    }

    fn by_row(&self, w: &mut Worker) {
        let &ArgmaxRows { task, rows, elements, combines, .. } = self.vertex;
        let count = rows.count(elements);
        // Parts of rows at the two ends that are no more than a row together both go to the first worker. So equal shares
        // take about as long wherever their rows start.
        let has_spare = matches!(rows, Rows::Consecutive { len, .. } if count > elements.div_ceil(len));
        let dealt = count - usize::from(has_spare && count > w.count());
        let mine = if w.count() == 1 { 0..dealt } else { w.my_part(dealt, 1) };
        let cursor = Cell::new(None);
        let job = |w: &mut Worker, row: usize| match (rows, self.skew, self.data) {
            (Rows::Consecutive { first, len }, ..) => (
                self.piece(Extents { first, len, elements }.of(row), 1, 0, self.continues(row)),
                self.sink(row),
            ),
            (_, Some(skew), Data::Elements(data, first)) => {
                let previous = cursor.get().filter(|_| row != mine.start);
                let [place, index] = self.turn_to(w, row, previous, [skew, first]);
                cursor.set(Some([place, index]));
                let (data, more) = (data.slice(row..elements).column(0, count), Some(More::Register(index)));
                let partial = w.slice_at(self.partials, place, task.partial_words());
                (Piece::Elements { data, origin: 0, more }, Sink::Partial(partial))
            }
            _ => (self.piece(row..elements, count, 0, true), self.sink(row)),
        };
        let done = self.tiny_rows(w, mine.clone());
        let left = (mine.start..done.start)
            .chain(done.end..mine.end)
            .chain((dealt..count).filter(|_| mine.start == 0));
        // Only the first and the last row of the tile are unlike the others.
        let is_new = |row: usize| row == mine.start || row < 2 || row + 1 == count;
        w.each(left.clone(), |w, row| {
            let next_slots = NEXT_ROW_SLOTS - usize::from(rows.is_skewed());
            w.add_slots("find the piece", if is_new(row) { PIECE_SLOTS } else { next_slots });
            let (piece, sink) = job(w, row);
            task.search(w, piece, sink);
        });
        if !mine.is_empty() && task.may_meet_nan(combines) && nan::was_met(w) {
            let is_sure = done.is_empty() && left.clone().count() == 1;
            self.mend(w, left, is_sure, job);
            // Tiny rows are many, so only those of a group that has a NaN are gone over one by one.
            let each = done.len().isqrt().max(1);
            w.each(done.clone().step_by(each), |w, first| {
                let group = first..done.end.min(first + each);
                if self
                    .whole_rows(group.clone())
                    .is_some_and(|data| nan::is_in(w, task.goal, task.scan, data))
                {
                    self.mend(w, group, false, job);
                }
            });
        }
        w.add_slots("exit", 1);
    }

    /// Where the partial of a `column` of skewed data goes, and the index of its first element. The columns run on from
    /// the last row to the first, an index later. `previous` is the same for the column before.
    fn turn_to(
        &self,
        w: &mut Worker,
        column: usize,
        previous: Option<[Reg<u32>; 2]>,
        [skew, first]: [Parameter; 2],
    ) -> [Reg<u32>; 2] {
        let (words, end) = (self.vertex.task.partial_words() as u32, self.partials.len() as u32);
        let [place, index] = match previous {
            Some([place, index]) => [w.iadd(place, words), index],
            None => {
                let skew = w.parameter(skew);
                let row = w.iadd(skew, column as u32);
                [w.imul(row, words), w.parameter(first)]
            }
        };
        let (wrapped, last) = (w.isub(place, end), w.constant(end - 1));
        let is_past = w.ilt(last, place);
        [w.select(is_past, wrapped, place), w.iadd(index, is_past)]
    }

    /// The elements of some rows, if they lie one after another.
    fn whole_rows(&self, rows: Range<usize>) -> Option<Bits> {
        let (Rows::Consecutive { first, len }, Data::Elements(data, _)) = (self.vertex.rows, self.data)
        else {
            return None;
        };
        let extents = Extents { first, len, elements: self.vertex.elements };
        Some(data.slice(extents.start(rows.start)..extents.start(rows.end)))
    }

    /// Does the finished ones of `rows` a row to a trip, if they are tiny. Returns those that it did.
    fn tiny_rows(&self, w: &mut Worker, rows: Range<usize>) -> Range<usize> {
        let ArgmaxRows { task, finished, .. } = self.vertex;
        let whole = rows.start.max(finished.start)..rows.end.min(finished.end);
        let data = (whole.len() > 1).then(|| self.whole_rows(whole.clone())).flatten();
        let Some(data) =
            data.filter(|data| tiny::suits(w.target(), task.goal, task.scan, data.len() / whole.len()))
        else {
            return rows.start..rows.start;
        };
        let mut results = |all: Span<u32, Unclaimed>| {
            w.claim(all.slice(whole.start - finished.start..whole.end - finished.start))
        };
        let (indices, values) = (results(self.indices), self.values.map(results));
        tiny::extremes(w, task.goal, data, values, indices);
        whole
    }

    fn by_element(&self, tile: &mut Tile, extents: Extents) {
        let &ArgmaxRows { task, workers, combines, .. } = self.vertex;
        let cuts = task.cuts(tile.target(), extents, workers);
        let workers_of = |row: usize| {
            let worker_of = |element: usize| cuts.partition_point(|&cut| cut <= element) - 1;
            worker_of(extents.of(row).start)..worker_of(extents.of(row).end - 1) + 1
        };
        // Worker `w` leaves what it found in row `r` in place `r + w`, which no other pair shares.
        let scratch = tile.output::<u32>("worker_partials");
        let cut_rows = Vec::from_iter((0..extents.count()).filter(|&row| workers_of(row).len() > 1));
        tile.each_worker(|w| {
            let (id, mine) = (w.id(), cuts[w.id()]..cuts[w.id() + 1]);
            let rows = if mine.is_empty() {
                0..0
            } else {
                extents.row_of(mine.start)..extents.row_of(mine.end - 1) + 1
            };
            let is_late = self.work(w, combines, rows, |_, row| {
                let whole = extents.of(row);
                let range = whole.start.max(mine.start)..whole.end.min(mine.end);
                let sink = match range == whole {
                    true => self.sink(row),
                    false => Sink::Partial(scratch.row(row + id, task.partial_words())),
                };
                (self.piece(range.clone(), 1, range.start - whole.start, self.continues(row)), sink)
            });
            if is_late {
                w.add_slots("be polled by the first worker", 2 * workers);
            }
        });
        let combine = |w: &mut Worker, nth: usize| {
            let (row, Range { start, end }) = (cut_rows[nth], workers_of(cut_rows[nth]));
            let words = w.share(self.some_partials(scratch, row + start..row + end));
            (Piece::Partials { words, pitch: 1 }, self.sink(row))
        };
        if cut_rows.len() > 1 + usize::from(task.slots_for_two_partials() <= CHEAP_PARTIALS_SLOTS) {
            tile.each_worker(|w| {
                let id = w.id();
                self.work(w, true, id..cut_rows.len().min(id + 1), combine);
            });
        } else if !cut_rows.is_empty() {
            tile.join(|w| {
                let is_untested = task.may_meet_nan(combines) && !task.may_meet_nan(true);
                w.add_slots("wait for the others", WAIT_SLOTS + if is_untested { LATENESS_SLOTS } else { 0 });
                self.work(w, true, 0..cut_rows.len(), combine);
            });
        }
    }

    /// Does some pieces of the work list. Returns whether it met a NaN.
    fn work(
        &self,
        w: &mut Worker,
        are_partials: bool,
        pieces: Range<usize>,
        job: impl Fn(&mut Worker, usize) -> (Piece, Sink),
    ) -> bool {
        let task = self.vertex.task;
        let each = self.vertex.elements.div_ceil(w.count());
        let has_blocks = !are_partials && matches!(task.scan, Scan::Vectors(block) if block < each);
        w.each(pieces.clone(), |w, at| {
            w.add_slots("find the piece", PIECE_SLOTS + if has_blocks { BLOCKS_SLOTS } else { 0 });
            let (piece, sink) = job(w, at);
            task.search(w, piece, sink);
        });
        let met_nan = !pieces.is_empty() && task.may_meet_nan(are_partials) && nan::was_met(w);
        if met_nan {
            self.mend(w, pieces.clone(), pieces.len() == 1, job);
        }
        w.add_slots("exit, or go on to combine", 1);
        met_nan
    }

    /// Goes over pieces again for their NaNs. `is_sure` says that each has one.
    fn mend(
        &self,
        w: &mut Worker,
        pieces: impl Iterator<Item = usize>,
        is_sure: bool,
        job: impl Fn(&mut Worker, usize) -> (Piece, Sink),
    ) {
        w.each(pieces, |w, at| {
            w.add_slots("find the piece", PIECE_SLOTS);
            let (piece, sink) = job(w, at);
            self.vertex.task.mend(w, piece, sink, is_sure);
        });
    }
}
