//! `top_k_pairs`: one step of PopLibs' bitonic top-k on one tile, with indices as the second key.

use sim::prelude::*;
use sim::{BenchRun, HostTensor};

use super::Ranking;
use super::ranking::KeyMaker;
use crate::entry::{CheckError, Entry, Request, expect};
use crate::keys::Bits;
use crate::median::Comparisons;
use crate::median::compare_and_swap::{COMPILED, CompareAndSwap, Side};
use crate::model;
use crate::number::Number;

/// Compiled C++ steps four pointers, tests its count, and tests the direction of each pair.
const LOOP_SLOTS: usize = 6;

/// Puts the better of each pair of `keys` first, or last in a descending pair, and moves `indices` with them.
/// Of equal elements, the one with the lower index is better.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TopKPairs {
    /// Which are best. Halves are sorted as `f32`.
    pub ranking: Ranking,
    /// The pairs and their directions.
    pub comparisons: Comparisons,
}

impl TopKPairs {
    /// The sort's step, whose fields and lists of work are the same.
    fn step(self) -> CompareAndSwap {
        CompareAndSwap { dtype: self.ranking.dtype, uint: false, stable: true, comparisons: self.comparisons }
    }

    /// 16 slots a pair, or 20 with a swap. Making keys, if there is a `maker`, takes more.
    fn order(self, w: &mut Worker, maker: Option<KeyMaker>, first: &Side, second: &Side) {
        let (Ranking { dtype, smallest, .. }, sides) = (self.ranking, [first, second]);
        let places = sides.map(|side| Bits::in_words(side.keys, dtype));
        w.each(0..first.indices.len(), |w, at| {
            w.add_slots("step through the pairs", LOOP_SLOTS);
            if maker.is_none() && dtype.is_float() {
                let floats = places.map(|place| w.load(place.floats::<f32>(), at));
                let [a, b] = if smallest { floats } else { [floats[1], floats[0]] };
                let (a_index, is_tied) = w.bundle(|w| w.load(first.indices, at), |w| w.equal(a, b));
                let (b_index, falls) = w.bundle(|w| w.load(second.indices, at), |w| w.less_than(b, a));
                let tests = [is_tied, falls].map(|mask| w.to_main(mask));
                return swap_if_wrong(w, sides, at, [a_index, b_index], tests, |w, side| {
                    w.store(places[side].floats::<f32>(), at, floats[1 - side])
                });
            }
            let elements = places.map(|place| Number::load(w, place, at));
            let [a, b] = match maker {
                Some(maker) => elements.map(|element| maker.of(w, element)),
                None if smallest => elements,
                None => [elements[1], elements[0]],
            };
            let (indices, tests) = (
                sides.map(|side| w.load(side.indices, at)),
                [a.equals(w, b), b.is_below(w, a, dtype.is_unsigned())],
            );
            swap_if_wrong(w, sides, at, indices, tests, |w, side| {
                elements[1 - side].store(w, places[side], at)
            });
        });
    }
}

/// `swap` gives a side the other's element.
fn swap_if_wrong(
    w: &mut Worker,
    sides: [&Side; 2],
    at: usize,
    indices: [Reg<u32>; 2],
    [is_tied, falls]: [Reg<u32>; 2],
    swap: impl Fn(&mut Worker, usize) + Sync,
) {
    let by_index = w.ult(indices[1], indices[0]);
    let is_wrong = w.select(is_tied, by_index, falls);
    w.when(is_wrong, (), |w, ()| {
        for side in 0..2 {
            swap(w, side);
            w.store(sides[side].indices, at, indices[1 - side]);
        }
    });
}

impl Vertex for TopKPairs {
    fn name(&self) -> &'static str {
        ENTRY.name
    }

    fn fields(&self) -> Vec<Field> {
        self.step().fields()
    }

    fn may_be_sampled(&self) -> bool {
        self.step().may_be_sampled()
    }

    fn run(&self, tile: &mut Tile) {
        let (step, ranking) = (self.step(), self.ranking);
        step.each_worker(tile, |w, all, part| {
            w.add_slots("set-up", COMPILED.worker);
            let pass = |w: &mut Worker, maker| {
                step.each_run(w, all, part.clone(), &COMPILED, |w, low, high, descending| match descending {
                    true => self.order(w, maker, high, low),
                    false => self.order(w, maker, low, high),
                });
            };
            if ranking.on_floats || !ranking.dtype.is_float() {
                pass(w, None);
            }
            // A pair that holds a NaN has been left as it was.
            let saw_nan = ranking.on_floats.then(|| w.invalid_flag());
            if saw_nan.map_or(ranking.dtype.is_float(), |saw_nan| w.branch(saw_nan)) {
                let maker = ranking.key_maker(w);
                pass(w, Some(maker));
            }
        });
    }
}

pub(crate) const ENTRY: Entry = Entry {
    name: "top_k_pairs",
    summary: "puts the larger of each pair first, with its index: a step of a bitonic top-k",
    dtypes: &[DType::F32, DType::F64, DType::I32, DType::U32, DType::I64, DType::U64],
    has_uint_form: true,
    check: |request| check(request, request.data()?),
};

/// Pairs of neighbours.
fn check(request: &Request, keys: HostTensor) -> Result<BenchRun, CheckError> {
    let (ranking, count) = (request.ranking(), keys.len() / 2);
    if !keys.len().is_multiple_of(2) {
        return Err(CheckError::BadRequest("it needs an even number of elements".into()));
    }
    let sources = Vec::from_iter((0..count).flat_map(|pair| ranking.sorted(&keys, 2 * pair..2 * pair + 2)));
    let expected = model::pick(&keys, &sources);
    let bench = Bench::new(TopKPairs { ranking, comparisons: Comparisons::new(0..count, 1, None) });
    let bench =
        bench.target(&request.target).tensor("indices", model::indices(0..keys.len())).tensor("keys", keys);
    expect(expect(bench.run()?, "keys", expected)?, "indices", model::indices(sources))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ties_and_nan_are_ordered_in_every_form() {
        for (&dtype, form) in ENTRY.dtypes.iter().flat_map(|dtype| (0..8).map(move |form| (dtype, form))) {
            let [absolute, uint, with_nan] = [1, 2, 4].map(|bit| form & bit != 0);
            check(
                &Request { absolute, uint, ..Request::new(dtype, 0) },
                model::awkward(dtype, 200, with_nan),
            )
            .unwrap();
        }
    }
}
