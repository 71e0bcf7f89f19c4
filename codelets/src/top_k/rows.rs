//! `top_k_rows`: the list of each row, or of one part of a row.

use std::ops::Range;

use sim::prelude::*;
use sim::{BenchRun, HostTensor, Parameter};

use super::Ranking;
use super::lists::{List, fold, gather, merge};
use super::tournament::Tournament;
use crate::entry::{CheckError, Entry, Request, expect};
use crate::keys::Bits;
use crate::model;

/// Pointers and lengths of the fields, and the exit.
const STATE_SLOTS: usize = 12;
/// A worker's pointers into a row and its list, or into two lists and their merge.
const PLACE_SLOTS: usize = 6;

/// What `data` holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    /// Consecutive elements. Each row's indices start at the parameter `first_index`.
    Elements,
    /// Elements that were kept from a longer row, as whole words. Their indices are in `kept_indices`.
    Kept,
}

/// Writes the list of each row's best `k` elements.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TopKRows {
    /// Which are best.
    pub ranking: Ranking,
    /// What the rows are made of.
    pub source: Source,
    /// Rows in `data`.
    pub rows: usize,
    /// Elements in each.
    pub len: usize,
    /// From 1 to `len`. Unless workers go `by_row`, `k` times their number is below 2^15.
    pub k: usize,
    /// Elements in a block, below 2^15. Each selection searches the best of every block, and then one block.
    pub block: usize,
    /// Whether workers take whole rows. Otherwise each lists a part of every row, and they merge their lists.
    pub by_row: bool,
    /// The target's workers.
    pub workers: usize,
}

/// The fields, as a worker reaches them.
struct Spans {
    data: Bits,
    first_index: Option<Parameter>,
    kept_indices: Option<Span<u32>>,
    out: List,
    tournaments: Span<u32, Unclaimed>,
}

impl Vertex for TopKRows {
    fn name(&self) -> &'static str {
        ENTRY.name
    }

    fn fields(&self) -> Vec<Field> {
        let (elements, words) = (self.rows * self.len, self.ranking.words());
        let mut fields = List::fields(self.ranking, self.rows * self.k);
        fields.extend(match self.source {
            Source::Elements => [
                Field::input("data", self.ranking.dtype).len(elements).random(),
                Field::parameter("first_index"),
            ],
            Source::Kept => [
                Field::input("data", DType::U32).len(elements * words).random(),
                Field::input("kept_indices", DType::U32).len(elements),
            ],
        });
        let busy = if self.is_by_row() { self.workers.min(self.rows) } else { self.workers };
        fields.push(Field::scratch("tournaments", DType::U32, busy * self.tournament().scratch_words()));
        if !self.is_by_row() {
            let entries = self.workers * self.list_len(1);
            fields.push(Field::scratch("list_keys", DType::U32, 2 * entries * words));
            fields.push(Field::scratch("list_positions", DType::U32, 2 * entries));
        }
        fields
    }

    fn run(&self, tile: &mut Tile) {
        let (dtype, is_kept) = (self.ranking.dtype, self.source == Source::Kept);
        let spans = &Spans {
            data: if is_kept {
                Bits::in_words(tile.input("data"), dtype)
            } else {
                Bits::input(tile, "data", dtype)
            },
            first_index: (!is_kept).then(|| tile.parameter("first_index")),
            kept_indices: is_kept.then(|| tile.input("kept_indices")),
            out: List::new(tile, self.ranking),
            tournaments: tile.output("tournaments"),
        };
        if !self.is_by_row() {
            return tile.each(0..self.rows, |tile, row| self.share_row(tile, spans, row));
        }
        tile.each_worker(|w| {
            w.add_slots("load the vertex state and exit", STATE_SLOTS);
            let mine = w.my_part(self.rows, 1);
            w.each(mine, |w, row| {
                let out = spans.out.claim(w, self.ranking, row * self.k..(row + 1) * self.k);
                self.select(w, spans, row, 0..self.len, out.keys, out.indices);
                self.finish(w, spans, row, out);
            });
        });
    }
}

impl TopKRows {
    fn is_by_row(&self) -> bool {
        self.by_row || self.workers == 1
    }

    /// The most elements that one worker selects from.
    fn share(&self) -> usize {
        if self.is_by_row() { self.len } else { self.len.div_ceil(self.workers) }
    }

    /// The most entries in the list of so many workers' shares.
    fn list_len(&self, workers: usize) -> usize {
        self.k.min(workers * self.share())
    }

    fn tournament(&self) -> Tournament {
        // Blocks of kept halves are not vectors.
        let on_floats = self.ranking.on_floats && self.source == Source::Elements;
        Tournament {
            ranking: Ranking { on_floats, ..self.ranking },
            len: self.share(),
            block: self.block.min(self.share()),
        }
    }

    fn select(
        &self,
        w: &mut Worker,
        spans: &Spans,
        row: usize,
        part: Range<usize>,
        keys: Span<u32, Write>,
        positions: Span<u32, Write>,
    ) {
        w.add_slots("find the row and its list", PLACE_SLOTS);
        let tournament = self.tournament();
        let scratch = w.claim(spans.tournaments.row(w.id(), tournament.scratch_words()));
        let data = spans.data.slice(row * self.len + part.start..row * self.len + part.end);
        tournament.select(w, data, part.start, scratch, self.ranking.keys_in(keys), positions);
    }

    /// Turns the positions in `out.indices` into values and indices.
    fn finish(&self, w: &mut Worker, spans: &Spans, row: usize, out: List<Write>) {
        let elements = row * self.len..(row + 1) * self.len;
        gather(w, spans.data.slice(elements.clone()), out.indices, out.values);
        if let Some(indices) = spans.kept_indices {
            gather(w, Bits::Words(indices.slice(elements)), out.indices, out.indices);
        }
        if let Some(first) = spans.first_index.map(|first| w.parameter(first)) {
            fold(w, out.indices.len(), (), |op, ()| {
                let position = op.load(out.indices);
                let index = op.iadd(position, first);
                op.store(out.indices, index);
            });
        }
    }

    /// Each worker lists its share. Then lists are merged in pairs, each by the workers whose shares it covers.
    fn share_row(&self, tile: &mut Tile, spans: &Spans, row: usize) {
        let (ranking, words, pitch) = (self.ranking, self.ranking.words(), self.list_len(1));
        let (keys, positions) = (tile.output::<u32>("list_keys"), tile.output::<u32>("list_positions"));
        // Rounds write to two boards in turn.
        let board = |round: usize| {
            (keys.row(round % 2, keys.len() / 2), positions.row(round % 2, positions.len() / 2))
        };
        let entries = |w: &mut Worker, round, entries: Range<usize>| {
            let (keys, positions) = board(round);
            (
                w.claim(keys.slice(entries.start * words..entries.end * words)),
                w.claim(positions.slice(entries)),
            )
        };
        let shares = |first: usize, count: usize| {
            self.len.min(first * self.share())..self.len.min((first + count) * self.share())
        };
        let list =
            |first: usize, count| first * pitch..first * pitch + self.k.min(shares(first, count).len());
        tile.each_worker(|w| {
            w.add_slots("load the vertex state and exit", if row == 0 { STATE_SLOTS } else { 1 });
            if !shares(w.id(), 1).is_empty() {
                let (keys, positions) = entries(w, 0, list(w.id(), 1));
                self.select(w, spans, row, shares(w.id(), 1), keys, positions);
            }
        });
        let rounds = self.workers.next_power_of_two().ilog2() as usize;
        for round in 1..=rounds {
            tile.each_worker(|w| {
                w.add_slots("find two lists and a slice of their merge", PLACE_SLOTS);
                let (group, first) = (1 << round, w.id() >> round << round);
                let merged = list(first, group);
                let each = merged.len().div_ceil(group.min(self.workers - first));
                let mine = (w.id() - first) * each..merged.len().min((w.id() - first + 1) * each);
                if mine.is_empty() {
                    return;
                }
                let out = (round == rounds)
                    .then(|| spans.out.claim(w, ranking, row * self.k + mine.start..row * self.k + mine.end));
                let (new_keys, order) = match &out {
                    Some(out) => (out.keys, out.indices),
                    None => entries(w, round, merged.start + mine.start..merged.start + mine.end),
                };
                let (keys, positions) = board(round - 1);
                let keys = ranking.keys_in(w.share(keys));
                let positions = Bits::Words(w.share(positions));
                merge(
                    w,
                    keys,
                    [first, first + group / 2].map(|first| list(first, group / 2)),
                    mine.start,
                    order,
                );
                gather(w, keys, order, new_keys);
                gather(w, positions, order, order);
                if let Some(out) = out {
                    self.finish(w, spans, row, out);
                }
            });
        }
    }
}

pub(crate) const ENTRY: Entry = Entry {
    name: "top_k_rows",
    summary: "the largest elements of each row, in order (rows: --regions; K: --levels; smallest: --absolute)",
    dtypes: &DType::ALL,
    has_uint_form: true,
    check: |request| {
        let len = request.row_len()?;
        check(request, request.data()?, len.isqrt().div_ceil(3), request.regions >= request.target.workers)
    },
};

pub(super) fn check(
    request: &Request,
    data: HostTensor,
    block: usize,
    by_row: bool,
) -> Result<BenchRun, CheckError> {
    let (ranking, rows, len, workers) =
        (request.ranking(), request.regions, request.row_len()?, request.target.workers);
    let k = request.levels.clamp(1, len);
    if k * workers >= 1 << 15 {
        return Err(CheckError::BadRequest("K times the workers must be below 32,768".into()));
    }
    let best = |row: usize| {
        ranking.sorted(&data, row * len..(row + 1) * len).into_iter().take(k).map(move |at| at - row * len)
    };
    let expected = model::indices((0..rows).flat_map(best));
    let vertex = TopKRows { ranking, source: Source::Elements, rows, len, k, block, by_row, workers };
    expect(request.bench(vertex, data).parameter("first_index", 0).run()?, "indices", expected)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_a_stable_sort() {
        ENTRY.sweep(&[(1, 1), (5, 2), (50, 7), (201, 3)]);
    }

    #[test]
    fn ties_nan_and_the_ends_of_each_type_keep_their_order() {
        for (dtype, form) in DType::ALL.into_iter().flat_map(|dtype| (0..8).map(move |form| (dtype, form))) {
            let [absolute, with_nan, by_row] = [1, 2, 4].map(|bit| form & bit != 0);
            for (len, levels, block) in [(7, 7, 1), (47, 47, 3), (100, 9, 5), (100, 95, 200)] {
                let request = Request { absolute, levels, ..Request::new(dtype, len) };
                check(&request, model::awkward(dtype, len, with_nan), block, by_row).unwrap();
            }
        }
    }
}
