//! One step of PopLibs' key-value sort on one tile. A swap costs more than leaving a pair alone.

use std::cmp::Ordering;
use std::ops::Range;

use sim::prelude::*;
use sim::{BenchRun, HostTensor};

use super::Comparisons;
use crate::entry::{CheckError, Entry, Request, expect};
use crate::keys::{Bits, result_words, words_each};
use crate::model;
use crate::number::{FloatKeys, Number};

pub(crate) const ENTRY: Entry = Entry {
    name: "compare_and_swap",
    summary: "Puts pairs of keys in order, with their indices: a step of a bitonic sort",
    dtypes: &[DType::F32, DType::F64, DType::I32, DType::U32, DType::I64, DType::U64],
    has_uint_form: true,
    check: |request| check(request, request.data()?, None),
};

/// Slots outside the loop over a run, besides the 4 in which a worker finds its number.
pub(crate) struct Overheads {
    pub(crate) worker: usize,
    segment: usize,
    /// Without the branch to the next run.
    run: usize,
}

/// With these, float keys take what Graphcore's assembly does, although that has no check for NaN.
const ASSEMBLY: Overheads = Overheads { worker: 16, segment: 3, run: 6 };
/// Graphcore's estimates for its compiled C++, less the five registers that a run spells out.
pub(crate) const COMPILED: Overheads = Overheads { worker: 39, segment: 12, run: 16 };
/// A worker that finds its list of work empty.
const IDLE_SLOTS: usize = 3;
const TURN_SLOTS: usize = 2;
/// From this many comparisons, where a tile's runs start and turn matters less to its time than which pairs swap.
const FEWEST_SAMPLED: usize = 128;

/// Orders each pair of `keys`, and moves `indices` with them.
///
/// A pair that holds a NaN becomes two copies of the NaN with the lower index. Every input of a sorting
/// network reaches every output, so a row's first NaN ends up everywhere in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CompareAndSwap {
    /// The type of the keys. Halves are sorted as `f32`.
    pub dtype: DType,
    /// Whether floats are compared as integer keys.
    pub uint: bool,
    /// Whether equal keys are ordered by their indices. PopLibs has only compiled C++ for that.
    pub stable: bool,
    /// The pairs and their directions.
    pub comparisons: Comparisons,
}

/// Some keys, as words, and their indices.
pub(crate) struct Side<A = Write> {
    pub(crate) keys: Span<u32, A>,
    pub(crate) indices: Span<i32, A>,
}

impl<A> Side<A> {
    #[inline(always)]
    fn slice(&self, start: usize, len: usize, width: usize) -> Self {
        let keys = self.keys.slice(start * width..(start + len) * width);
        Self { keys, indices: self.indices.slice(start..start + len) }
    }
}

impl Vertex for CompareAndSwap {
    fn name(&self) -> &'static str {
        ENTRY.name
    }

    fn fields(&self) -> Vec<Field> {
        let len = 2 * self.comparisons.count();
        vec![
            Field::in_out("keys", self.dtype).len(len).random(),
            Field::in_out("indices", DType::I32).len(len),
        ]
    }

    fn may_be_sampled(&self) -> bool {
        self.comparisons.count() >= FEWEST_SAMPLED
    }

    fn run(&self, tile: &mut Tile) {
        self.each_worker(tile, |w, all, part| {
            let (overheads, saw_nan) = if self.dtype == DType::F32 && !self.uint && !self.stable {
                self.each_run(w, all, part.clone(), &ASSEMBLY, order_floats);
                (&ASSEMBLY, Some(w.invalid_flag()))
            } else {
                let mut floats = FloatKeys::new(w, self.dtype).map(|keys| (keys, w.constant(0)));
                self.each_run(w, all, part.clone(), &COMPILED, |w, low, high, descending| {
                    self.order_integers(w, &mut floats, [low, high], descending);
                });
                (&COMPILED, floats.map(|(_, saw_nan)| saw_nan))
            };
            w.add_slots("set-up", overheads.worker);
            if saw_nan.is_some_and(|saw_nan| w.branch(saw_nan)) {
                let floats = FloatKeys::new(w, self.dtype).expect("only floats can be NaN");
                self.each_run(w, all, part, overheads, |w, low, high, _| {
                    spread_nan(w, self.dtype, floats, [low, high])
                });
            }
        });
    }
}

impl CompareAndSwap {
    /// Runs `body` on each worker that has a part of the comparisons.
    pub(crate) fn each_worker(
        &self,
        tile: &mut Tile,
        body: impl Fn(&mut Worker, &Side<Unclaimed>, Range<usize>) + Sync,
    ) {
        let all = Side { keys: result_words(tile, "keys", self.dtype), indices: tile.output("indices") };
        let count = self.comparisons.count();
        tile.each_worker(|w| {
            let share = count.div_ceil(w.count());
            let part = w.id() * share..count.min((w.id() + 1) * share);
            if part.is_empty() { w.add_slots("no work", IDLE_SLOTS) } else { body(w, &all, part) }
        });
    }

    /// Hands `visit` the low and high side of each run in `part`, and whether it is descending.
    #[inline(always)]
    pub(crate) fn each_run(
        &self,
        w: &mut Worker,
        all: &Side<Unclaimed>,
        part: Range<usize>,
        overheads: &Overheads,
        mut visit: impl FnMut(&mut Worker, &Side, &Side, bool),
    ) {
        let width = words_each(self.dtype);
        let claim = |w: &mut Worker, start, len| {
            let Side { keys, indices } = all.slice(start, len, width);
            Side { keys: w.claim(keys), indices: w.claim(indices) }
        };
        let (mut descending, mut next_turn) = self.comparisons.direction(part.start);
        w.each(self.comparisons.segments(part), |w, segment| {
            w.add_slots("next segment", overheads.segment);
            for runs in segment {
                // Whole runs are claimed together. In part of one, other workers' elements lie in between.
                let reach = (2 * runs.count - 1) * runs.len;
                let [lows, highs] = [0, runs.distance].map(|offset| claim(w, runs.low + offset, reach));
                w.add_slots("next run", runs.count * overheads.run);
                w.each(0..runs.count, |w, run| {
                    if runs.first + run * runs.len == next_turn {
                        w.add_slots("change direction", TURN_SLOTS);
                        (descending, next_turn) = self.comparisons.direction(next_turn);
                    }
                    let [low, high] =
                        [&lows, &highs].map(|side| side.slice(2 * run * runs.len, runs.len, width));
                    visit(w, &low, &high, descending);
                });
            }
        });
    }
}

/// 6 slots a pair, or 11 with a swap. A run's last pair is stored either way, as in Graphcore's assembly.
#[inline(always)]
fn order_floats(w: &mut Worker, low: &Side, high: &Side, descending: bool) {
    let (small, large) = if descending { (high, low) } else { (low, high) };
    let (small_keys, large_keys) = (small.keys.cast::<f32>(), large.keys.cast::<f32>());
    for at in 0..small_keys.len() {
        let (a, b) = (w.load(small_keys, at), w.load(large_keys, at));
        let (a_index, is_wrong) = w.bundle(|w| w.load(small.indices, at), |w| w.less_than(b, a));
        let is_wrong = w.to_main(is_wrong);
        let store = |w: &mut Worker, swaps: bool| {
            let (of_a, of_b) = ((a, a_index), (b, w.load(large.indices, at)));
            let (first, second) = if swaps { (of_b, of_a) } else { (of_a, of_b) };
            w.store(small_keys, at, first.0);
            w.store(large_keys, at, second.0);
            w.store(small.indices, at, first.1);
            w.store(large.indices, at, second.1);
        };
        if at + 1 == small_keys.len() {
            w.either(is_wrong, (), |w, ()| store(w, true), |w, ()| store(w, false));
        } else if at + 2 == small_keys.len() {
            // The assembly's loop for pairs that stay must jump over the other to reach the last pair.
            w.either(is_wrong, (), |w, ()| store(w, true), |w, ()| (0..2).for_each(|_| w.jump()));
        } else {
            w.when(is_wrong, (), |w, ()| store(w, true));
            w.jump();
        }
    }
}

impl CompareAndSwap {
    /// The loop as a compiler leaves it, with four pointers to step: 11 slots a pair, or 17 with a swap. Like
    /// PopLibs' C++, it swaps equal keys in a descending pair. Integer instructions set no flag, so `floats`
    /// carries whether any element was a NaN.
    fn order_integers(
        &self,
        w: &mut Worker,
        floats: &mut Option<(FloatKeys, Reg<u32>)>,
        sides: [&Side; 2],
        descending: bool,
    ) {
        let keys = sides.map(|side| Bits::in_words(side.keys, self.dtype));
        let (mut key_at, mut index_at) = ([0; 2].map(|at| w.constant(at)), [0; 2].map(|at| w.constant(at)));
        let end = w.constant(sides[0].indices.len() as u32);
        loop {
            let numbers = [0, 1].map(|side| Number::load(w, keys[side], key_at[side]));
            let [a, b] = numbers.map(|number| {
                let Some((keys, saw_nan)) = floats else { return number };
                let is_nan = keys.is_nan(w, number);
                *saw_nan = w.ior(*saw_nan, is_nan);
                keys.of(w, number)
            });
            let load_indices =
                |w: &mut Worker| [0, 1].map(|side| w.load(sides[side].indices, index_at[side]));
            let mut falls = b.is_below(w, a, self.dtype.is_unsigned());
            let known_indices = self.stable.then(|| load_indices(w));
            if let Some([first, second]) = known_indices {
                let (is_tied, by_index) = (a.equals(w, b), w.ult(second, first));
                falls = w.select(is_tied, by_index, falls);
            }
            let is_wrong = w.ixor(falls, u16::from(descending));
            w.when(is_wrong, (), |w, ()| {
                let indices = known_indices.unwrap_or_else(|| load_indices(w));
                for side in 0..2 {
                    numbers[1 - side].store(w, keys[side], key_at[side]);
                    w.store(sides[side].indices, index_at[side], indices[1 - side]);
                }
            });
            (key_at, index_at) = (key_at.map(|at| w.iadd(at, 1)), index_at.map(|at| w.iadd(at, 1)));
            let has_more = w.ine(key_at[0], end);
            if !w.branch(has_more) {
                return;
            }
        }
    }
}

/// The slow path.
fn spread_nan(w: &mut Worker, dtype: DType, floats: FloatKeys, sides: [&Side; 2]) {
    let places = sides.map(|side| Bits::in_words(side.keys, dtype));
    w.each(0..sides[0].indices.len(), |w, at| {
        let keys = places.map(|place| Number::load(w, place, at));
        let [a_is_nan, b_is_nan] = keys.map(|key| floats.is_nan(w, key));
        let either = w.ior(a_is_nan, b_is_nan);
        w.when(either, (), |w, ()| {
            let indices = sides.map(|side| w.load(side.indices, at));
            let (both, a_is_first) = (w.iand(a_is_nan, b_is_nan), w.ult(indices[0], indices[1]));
            let keeps_a = w.select(both, a_is_first, a_is_nan);
            let (key, index) =
                (keys[0].or_else(w, keeps_a, keys[1]), w.select(keeps_a, indices[0], indices[1]));
            for (place, side) in places.into_iter().zip(sides) {
                key.store(w, place, at);
                w.store(side.indices, at, index);
            }
        });
    });
}

/// A step from comparison 0 on. A last block that is short has its halves side by side.
fn check(request: &Request, keys: HostTensor, period: Option<usize>) -> Result<BenchRun, CheckError> {
    let (count, distance) = (keys.len() / 2, request.distance);
    if distance == 0 || !keys.len().is_multiple_of(2) {
        return Err(CheckError::BadRequest(
            "it needs an even number of elements, and a distance of 1 or more".into(),
        ));
    }
    let mut sources: Vec<usize> = (0..keys.len()).collect();
    for number in 0..count {
        let block = number - number % distance;
        let (low, high) = (block + number, block + number + distance.min(count - block));
        let descending = period.is_some_and(|period| (number / period).is_multiple_of(2));
        (sources[low], sources[high]) = match (model::compare(&keys, low, high), descending) {
            (None, _) if model::compare(&keys, low, low).is_none() => (low, low),
            (None, _) => (high, high),
            (Some(Ordering::Greater), false) | (Some(Ordering::Less), true) => (high, low),
            (Some(Ordering::Equal), true) if request.uint || request.dtype != DType::F32 => (high, low),
            _ => (low, high),
        };
    }
    let comparisons = Comparisons::new(0..count, distance, period);
    let expected = model::pick(&keys, &sources);
    let bench =
        Bench::new(CompareAndSwap { dtype: request.dtype, uint: request.uint, stable: false, comparisons })
            .target(&request.target)
            .tensor("indices", model::indices(0..keys.len()))
            .tensor("keys", keys)
            .offset("keys", request.offset);
    expect(expect(bench.run()?, "keys", expected)?, "indices", model::indices(sources))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ties_nan_and_both_directions_are_right_in_every_form() {
        for (&dtype, uint) in ENTRY.dtypes.iter().flat_map(|dtype| [(dtype, false), (dtype, true)]) {
            for (len, distance) in [(0, 1), (2, 1), (14, 2), (64, 1), (100, 8), (200, 3), (200, 1024)] {
                let request = Request { uint, distance, offset: distance % 2, ..Request::new(dtype, len) };
                for (period, with_nan) in [(None, false), (Some(distance), true), (Some(2 * distance), false)]
                {
                    check(&request, model::awkward(dtype, len, with_nan), period).unwrap();
                }
            }
        }
    }

    #[test]
    fn a_swap_costs_more_than_leaving_a_pair() {
        let slots_a_pair = |dtype, sign: i32| {
            let slots = |pairs: i32| {
                let request = Request { distance: 1024, ..Request::new(dtype, 0) };
                let keys: Vec<_> = (0..12 * pairs).map(|key| sign * key).collect();
                let floats: Vec<_> = keys.iter().map(|&key| key as f32).collect();
                let keys =
                    if dtype.is_float() { HostTensor::vector(&floats) } else { HostTensor::vector(&keys) };
                check(&request, keys, None).unwrap().worker_slots[0]
            };
            slots(11) - slots(10)
        };
        assert_eq!([slots_a_pair(DType::F32, 1), slots_a_pair(DType::F32, -1)], [6, 11]);
        assert_eq!([slots_a_pair(DType::I32, 1), slots_a_pair(DType::I32, -1)], [11, 17]);
    }
}
